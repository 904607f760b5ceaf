"""`run --debug BOLT`, at a real terminal."""

import contextlib
import signal
import termios
import time

import psutil
import pytest

from tests.builders.shapes import program
from tests.builders.terminal import Terminal
from tests.support import json_lines

PYTHON = """
import readline
from polybolt import Bolt

class Stop(Bolt):
    def process(self, tup):
        word = tup["value"]
        if word == "two":
            breakpoint()
        self.emit([word])

Stop().run()
"""
RUBY = """
require "polybolt"

class Stop < Polybolt::Bolt
  def process(tuple)
    word = tuple[:value]
    STOP if word == "two"
    emit [word]
  end
end

Stop.run
"""
PDB = ["python3", "-c", PYTHON]
IRB = ["ruby", "-e", RUBY.replace("STOP", "binding.irb")]
DEBUG_GEM = ["ruby", "-rdebug", "-e", RUBY.replace("STOP", "binding.break")]
WORDS = [{"word": word} for word in ["one", "two", "three"]]
# Many times the bolt's timeouts.
PAUSE = 1


@pytest.fixture
def terminal(start_host):
    with contextlib.closing(Terminal(start_host)) as opened:
        yield opened


@pytest.fixture
def topology(tmp_path):
    (tmp_path / "in.txt").write_text("one\ntwo\nthree\n")

    def make(command, **top):
        brief = dict.fromkeys(["timeout", "hold_timeout", "startup_timeout"], "50ms")
        bolt = {"command": command, "parallelism": 3, "inputs": "in", "outputs": ["word"], **brief}
        return {
            "name": "debugged",
            "spouts": {"in": {"file": {"path": "in.txt"}}},
            "bolts": {"middle": bolt},
            "sinks": {"out": {"inputs": "middle", "file": {"path": "out.jsonl"}}},
            "drain_timeout": "50ms",
            **top,
        }

    return make


def assert_undisturbed(host):
    assert json_lines(host.folder / "out.jsonl") == WORDS
    totals = host.summary["bolts"]["middle"]
    assert (totals["executed"], totals["failed"], totals["restarts"]) == (3, 0, 0)


@pytest.mark.parametrize(
    ("command", "prompt", "question", "go_on", "top"),
    [
        (PDB, r"\(Pdb\) ", "word.upper()", "continue", {}),
        (PDB, r"\(Pdb\) ", "word.upper()", "continue", {"exactly_once": True}),
        (IRB, r"irb\(.*> ", "word.upcase", "exit", {}),
        (DEBUG_GEM, r"\(rdbg\)", "word.upcase", "continue", {}),
    ],
    ids=["pdb", "pdb-in-a-batch", "irb", "debug-gem"],
)
def test_a_bolt_waits_at_its_prompt_and_then_goes_on(
    terminal, topology, command, prompt, question, go_on, top
):
    host = terminal.start(topology(command, **top), "--debug", "middle")
    terminal.expect(prompt)
    assert len(host.children("class Stop")) == 1

    time.sleep(PAUSE)
    terminal.type(f"{question}\r")
    terminal.expect("TWO")
    terminal.expect(prompt)
    terminal.type(f"{go_on}\r")

    terminal.expect("in: read 3")
    assert_undisturbed(host.finish())


def test_a_csharp_bolt_waits_for_a_debugger_and_may_be_frozen(terminal, topology):
    given = topology(["dotnet", program("csharp")])
    given["bolts"]["middle"]["env"] = {"SHAPE": "hosts", "POLYBOLT_TOPOLOGY": "serve:split"}
    host = terminal.start(given, "--debug", "middle")
    bolt = psutil.Process(int(terminal.expect(r"Attach a debugger to process (\d+), or")[1]))
    assert host.children("Shapes.dll") == [bolt]

    bolt.suspend()
    time.sleep(PAUSE)
    bolt.resume()
    assert json_lines(host.folder / "out.jsonl") == []
    terminal.type("\r")

    assert_undisturbed(host.finish())


def test_ctrl_c_goes_to_the_host_and_a_second_gives_the_terminal_back(terminal, topology):
    modes = terminal.modes
    host = terminal.start(topology(PDB), "--debug", "middle")
    terminal.expect(r"\(Pdb\) ")
    assert host.children("class Stop")
    assert not terminal.modes[3] & termios.ECHO

    terminal.type("\x03")
    terminal.expect("stopping: finishing what is in flight")
    time.sleep(PAUSE)
    terminal.type("word.upper()\r")
    terminal.expect(r"(?s)TWO.*\(Pdb\) ")
    terminal.type("\x03")

    host.finish()
    assert terminal.modes == modes


def test_a_stopped_bolt_dies_with_its_host(terminal, topology):
    host = terminal.start(topology(PDB), "--debug", "middle")
    terminal.expect(r"\(Pdb\) ")
    assert host.children("class Stop")

    host.signal(signal.SIGKILL)

    host.finish(-signal.SIGKILL)


def test_quitting_pdb_ends_the_run(terminal, topology):
    host = terminal.start(topology(PDB), "--debug", "middle")
    terminal.expect(r"\(Pdb\) ")

    terminal.type("quit\r")

    terminal.expect("the debugger has quit")
    host.finish(1)


def test_with_no_terminal_the_process_is_named_for_a_debugger_to_attach(start_host, topology):
    frozen = PYTHON.replace("breakpoint()", "import os; os.kill(os.getpid(), 19)")
    host = start_host(topology(["python3", "-c", frozen]), "--debug", "middle")
    bolt = psutil.Process(int(host.wait_for_log(r"debugging process (\d+)")[1]))
    host.wait_until(lambda: bolt.status() == psutil.STATUS_STOPPED, "the bolt to stop")

    time.sleep(PAUSE)
    bolt.resume()

    assert_undisturbed(host.finish())


def test_without_the_flag_no_bolt_waits_and_a_breakpoint_ends_the_run(run_host, topology):
    tell = PYTHON.replace("import readline", "import os; print(os.getenv('POLYBOLT_DEBUG'), 'set')")
    given = topology(["python3", "-c", tell])
    given["bolts"]["middle"] |= dict.fromkeys(["timeout", "hold_timeout", "startup_timeout"], "1m")

    host = run_host(given, env={"POLYBOLT_DEBUG": "1"}, code=1)

    assert "None set" in host.log
    assert "a prompt only under `--debug BOLT`" in host.log


def test_only_a_bolt_can_be_debugged(run_host, topology):
    host = run_host(topology(PDB), "--debug", "out", code=2)

    assert "no bolt named `out`; it has: middle" in host.log
