"""Programs that misbehave, and the commands that take one."""

import json
import shutil
import signal

import pytest

from tests.builders.shapes import PROGRAMS
from tests.support import ROOT, json_lines

START = "import os, sys, time\nfrom polybolt import Bolt, Reject, Topology\n"
SMALL = 't = Topology("small"); t.spout("in", file={"path": "in.txt"})\n'


@pytest.fixture
def write(tmp_path):
    def write(text, name="topology.py"):
        path = tmp_path / name
        path.parent.mkdir(exist_ok=True)
        path.write_text(text, encoding="utf-8", newline="")
        return path

    return write


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (SMALL, "ended without running a topology"),
        (SMALL + "t.run(); t.run()", "it runs 2 topologies"),
        ("x = 1\n1 / 0", 'topology.py", line 4, in <module>'),
        ("def broken(:", 'topology.py", line 3'),
        (SMALL + "t.run(); sys.exit(3)", "gave no topology: it exited with status 3"),
        ("while True: print('x' * 9999)", "printed more than 16 MiB"),
        ("input()", "EOFError"),
        (SMALL + 't.bolt("b", Bolt())', "after 'b' comes a bolt's or spout's class"),
        (SMALL + 't.spout("in", file={"path": "x"}); t.run()', "4:10: error: `in` is given twice"),
        ("Bolt().run()", "no handshake came"),
    ],
)
def test_a_program_that_gives_no_one_topology_is_refused(run_host, write, body, expected):
    host = run_host(write(START + body), command="check", code=2)

    assert expected in host.log
    assert host.stdout == ""


def test_a_program_that_hangs_is_shown_where_and_leaves_no_process(run_host, write):
    body = "import subprocess; subprocess.Popen(['sleep', '600'])\ntime.sleep(600)\n"

    env = {"POLYBOLT_PROGRAM_TIMEOUT": "5s"}
    deaf = ["env", "--ignore-signal=INT"]
    host = run_host(write(START + body), command="check", env=env, wrapper=deaf, code=2)

    assert "did not finish in 5s (POLYBOLT_PROGRAM_TIMEOUT)" in host.log
    assert 'topology.py", line 4' in host.log


def test_a_program_dies_with_a_host_that_is_interrupted(start_host, write, tmp_path):
    body = "import subprocess; subprocess.Popen(['sleep', '600']); time.sleep(600)\n"
    host = start_host(write(START + body))
    host.wait_until(lambda: host.children("sleep 600"), "the program's child")

    host.signal(signal.SIGTERM)

    host.finish(-signal.SIGTERM)


def test_what_a_program_prints_goes_to_the_log_as_text(run_host, write):
    early = "print('early', end='', flush=True)\n"
    body = "os.write(1, b'\\x1b[2J\\xff\\n')\n" + SMALL + "t.run(); print('late')"

    host = run_host(write(early + START + body), command="check")

    assert host.stdout.endswith("topology.py: ok\n")
    assert all(f"topology.py: {said}" in host.log for said in ["early", r"\u{1b}[2J", "late"])


@pytest.mark.parametrize(
    ("body", "code"),
    [
        ("print(os.environ['DB_PASSWORD']); 1 / 0", 2),
        ("dict(password='horse-battery')['x']", 2),
        (SMALL + "t.set(drain_timeout=os.environ['DB_PASSWORD']).run()", 2),
        (SMALL + "k = 'horse-' + 'battery'; print(k); t.set(config={'api_key': k}).run()", 0),
        (SMALL + "t.set(config={'dsn': os.environ['DB_PASSWORD']}).run()", 0),
        (SMALL + "t.set(config={'secret': 'horse\"battery'}).run()", 0),
    ],
)
def test_a_programs_secrets_are_not_shown(run_host, write, body, code):
    body = body.replace(".run()", ".bolt('b', Bolt, inputs='in'); t.run()")
    env = {"DB_PASSWORD": "horse-staple"}

    host = run_host(write(START + body), "--plan", command="check", env=env, code=code)

    shown = host.log + host.stdout
    assert "horse" not in shown
    assert "***" in shown or "[redacted]" in shown


def test_a_program_saved_by_windows_runs_from_an_odd_folder(run_host, write):
    bolt = "class Echo(Bolt):\n    def process(self, tup): self.emit(tup.values)\n"
    wiring = 't.bolt("echo", Echo, inputs="in", outputs=["line"])\n'
    wiring += 't.sink("out", inputs="echo", file={"path": "-"})\nt.run()\n'
    text = "\ufeff#!/usr/bin/env python3\n" + START + bolt + SMALL + wiring
    path = write(text.replace("\n", "\r\n"), "a ${b} c/topology.py")
    path.chmod(0o755)
    write("one\n", "a ${b} c/in.txt")

    assert json.loads(run_host(path).stdout) == {"line": "one"}


def test_a_task_of_a_program_that_has_changed_says_so(run_host, write):
    write("one\n", "in.txt")
    body = SMALL + 't.bolt(f"b{os.getpid()}", Bolt, inputs="in"); t.run()'

    assert "same topology at every start" in run_host(write(START + body), code=1).log


def test_the_specs_builder_in_another_language_runs(run_host, write):
    spec = (ROOT / "protocol/builders.md").read_text()
    path = write(spec.split("```sh\n")[1].split("```")[0], "topology.sh")
    path.chmod(0o755)
    write("one\n", "in.txt")

    assert json.loads(run_host(path).stdout) == {"value": "one"}


@pytest.mark.parametrize(("language", "name"), [("python", "words.py"), ("ruby", "words.rb")])
def test_the_manuals_programs_run(run_host, write, tmp_path, language, name):
    page = (ROOT / "docs/topologies-in-code.md").read_text()
    path = write(page.split(f"```{language}\n")[1].split("```")[0], name)
    write("a b\n", "in.txt")
    for other in PROGRAMS.glob("shout.*"):
        shutil.copy(other, tmp_path)

    assert sorted(run_host(path).stdout.split()) == ['{"word":"A"}', '{"word":"B"}']


def test_executable_yaml_is_still_yaml(run_host, write):
    text = "#!/usr/bin/env -S polybolt run\nname: y\nspouts: {in: {file: {path: in.txt}}}\n"
    path = write(text, "job")
    path.chmod(0o755)

    assert run_host(path, command="check").stdout.endswith("job: ok\n")


def test_a_missing_program_or_interpreter_is_named(run_host, write, tmp_path):
    assert "cannot read" in run_host(tmp_path / "absent.rb", code=2).log
    path = write("#!/absent/python\n")
    path.chmod(0o755)
    assert "cannot run `/absent/python`" in run_host(path, code=2).log


def test_redrive_and_seek_take_a_program(run_host, write, kafka, tmp_path):
    topic = kafka.new_topic(1)
    kafka.produce(topic, ["good", "bad"])
    path = write(f"""{START}
class Picky(Bolt):
    def process(self, tup):
        if tup["value"] == os.environ.get("REFUSE"): raise Reject("no")
        self.emit(tup.values)

t = Topology("{topic}", kafka={{"brokers": "{kafka.address}"}})
dead = {{"file": {{"path": "dead.jsonl"}}}}
t.spout("in", kafka={{"topics": ["{topic}"]}}, dead_letters=dead)
t.bolt("picky", Picky, inputs="in", outputs=["line"])
t.sink("out", inputs="picky", file={{"path": "out.jsonl"}})
t.run()
""")

    run_host(path, "--until-end", env={"REFUSE": "bad"})
    run_host(path, command="redrive")
    assert json_lines(tmp_path / "out.jsonl") == [{"line": "good"}, {"line": "bad"}]

    assert kafka.lag(f"{topic}-in", topic) == 0
    run_host(path, "in", "--to", "earliest", command="seek")
    assert kafka.lag(f"{topic}-in", topic) == 2
