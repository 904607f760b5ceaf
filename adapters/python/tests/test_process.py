"""Starting, standard output, codecs on offer, and the exit."""

import os
import subprocess
import sys

import pytest
from fake_host import SOURCE

RELAY = """
class Subject(Bolt):
    def process(self, tup):
        self.emit([tup["value"]])
"""
NO_MSGPACK = "import sys\nsys.modules['msgpack'] = None\nfrom polybolt import *\n"


def python(*arguments, **env):
    return subprocess.run(
        [sys.executable, *arguments],
        env={**os.environ, "PYTHONPATH": str(SOURCE), **env},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )


def test_importing_leaves_stdout_alone_and_loads_nothing_heavy():
    heavy = "{'asyncio', 'inspect', 'msgpack', 'subprocess'} & set(sys.modules)"
    assert python("-c", f"import sys, polybolt, polybolt._main; print({heavy})").stdout == "set()\n"


def test_under_the_host_importing_takes_stdout_but_not_from_a_grandchild():
    code = (
        "import polybolt, subprocess, sys\n"
        "print(subprocess.check_output([sys.executable, '-c', 'import polybolt; print(1)']))"
    )
    result = python("-c", code, POLYBOLT_CHILD="1")
    assert (result.stdout, result.stderr) == ("", "b'1\\n'\n")


@pytest.mark.parametrize("env", [{}, {"POLYBOLT_CHILD": "1"}])
def test_nothing_printed_reaches_the_wire(start, env):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                print("handler", end=" ")
                os.write(1, b"native ")
                os.system("echo child; cat")
    """
    prelude = "print('early', end=' ')\nimport os\nfrom polybolt import *\n"
    host = start(code, env=env, prelude=prelude).tuples("a", "b").finish()
    assert host.acked == [0, 1]
    assert set(host.stderr.split()) == {"early", "handler", "native", "child"}


def test_a_class_runs_by_name_and_may_print_as_it_loads(start):
    code = "print('loading', flush=True)" + RELAY
    host = start(code, arguments=("-m", "polybolt", "subject.Subject"))
    assert host.tuples("a").finish().emitted == ["a"]
    assert (host.folder / str(host.process.pid)).exists()


@pytest.mark.parametrize(
    ("name", "complaint"),
    [("Split", "usage"), ("absent.Split", "no module 'absent'"), ("os.path", "no bolt or spout")],
)
def test_a_wrong_name_is_explained(name, complaint):
    result = python("-m", "polybolt", name)
    assert result.returncode == 2
    assert complaint in result.stderr


def test_running_with_no_host_is_explained():
    result = python("-m", "polybolt.conformance")
    assert result.returncode == 1
    assert "polybolt run" in result.stderr


@pytest.mark.parametrize(
    ("options", "codec"),
    [
        ({}, "msgpack"),
        ({"prelude": NO_MSGPACK}, "json"),
        ({"env": {"MSGPACK_PUREPYTHON": "1"}}, "json"),
        ({"env": {"MSGPACK_PUREPYTHON": "1"}, "codecs": ["msgpack"]}, "msgpack"),
        ({"greeting": "msgpack", "codecs": ["msgpack"]}, "msgpack"),
    ],
)
def test_the_fastest_codec_at_hand_is_chosen(start, options, codec):
    host = start(RELAY, **{"codecs": ["msgpack", "json"], **options})
    assert host.answer["polybolt"].items() >= {"version": 1, "codec": codec}.items()
    assert host.tuples("é").finish().emitted == ["é"]


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ({"greeting": "msgpack", "prelude": NO_MSGPACK}, "pip install msgpack"),
        ({"role": "spout"}, "this is a bolt, but the topology has it as a spout"),
    ],
)
def test_a_mismatch_with_the_host_is_one_sentence(spawn, options, complaint):
    host = spawn(RELAY, **options).finish(1)
    assert complaint in host.stderr
    assert len(host.stderr.splitlines()) == 1


def test_a_failing_initialize_is_never_ready(spawn):
    host = spawn("class Subject(Bolt):\n  def initialize(self, conf, context): 1 / 0")
    with pytest.raises(EOFError, match="ZeroDivisionError"):
        host.start()
    assert host.process.wait(20) == 1


def test_a_thread_that_never_ends_does_not_keep_the_process(start):
    host = start("threading.Thread(target=threading.Event().wait).start()" + RELAY)
    assert host.tuples("a").finish().acked == [0]


def test_a_forked_worker_logs_to_stderr_and_stays_off_the_wire(start):
    code = """
        class Subject(Bolt):
            def process(self, tup):
                self.emit(["once"])
                if not (pid := os.fork()):
                    logging.warning("from the fork")
                    sys.exit()
                os.waitpid(pid, 0)
    """
    host = start(code).tuples("a").finish()
    assert (host.emitted, host.acked) == (["once"], [0])
    assert "from the fork" in host.stderr
