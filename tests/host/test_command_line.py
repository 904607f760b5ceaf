"""`check`, exit codes, the summary, and what a component is started with."""

import json
import subprocess

import pytest

from tests.host.topologies import (
    BOLTS,
    attempts,
    both_dialects,
    chain,
    journal,
    numbers,
    shape,
    sink,
    step,
    values,
)
from tests.support import polybolt_binary

TWO_MISTAKES = """\
name: test
spouts:
  lines:
    file: {path: in.txt}
bolts:
  split:
    command: [python3, split.py]
    paralelism: 2
    inputs: [line]
"""


@pytest.mark.parametrize("arguments", [[], ["fly"], ["run"], ["check", "absent.yaml"]])
def test_bad_usage_is_exit_2_with_nothing_on_stdout(tmp_path, arguments):
    result = subprocess.run([polybolt_binary(), *arguments], capture_output=True, cwd=tmp_path)
    assert (result.returncode, result.stdout) == (2, b"")
    assert result.stderr


@pytest.mark.parametrize("command", ["check", "run"])
def test_every_mistake_is_reported_with_its_place_and_a_suggestion(run_host, given, command):
    given(["a"])
    log = run_host(TWO_MISTAKES, command=command, code=2).log
    for expected in (":8:5", "parallelism", ":9:14", "lines"):
        assert expected in log


def test_a_cycle_is_refused(run_host, given):
    given(["a"])
    topology = chain(first=step(inputs=["in", "second"]), second=step())
    assert "cycle" in run_host(topology, command="check", code=2).log


def test_variables_are_replaced_inside_strings_and_an_unset_one_is_refused(run_host, given):
    given(["a"])
    topology = chain() | {"sinks": {"out": sink("in", "${TARGET}-${SUFFIX:-x}.jsonl")}}
    assert "TARGET" in run_host(topology, code=2).log
    assert values(run_host(topology, env={"TARGET": "a: [b"}), "a: [b-x.jsonl") == ["a"]


def test_check_starts_components_only_when_asked_and_moves_no_data(run_host, given):
    given(["a"])
    topology = chain(step=step(config={"journal": True}))
    assert journal(run_host(topology, command="check")) == []
    host = run_host(topology, "--start", command="check")
    assert ([entry[1] for entry in journal(host)], values(host)) == (["start"], [])


def test_check_with_start_shows_why_a_component_cannot_start(run_host, given):
    given(["a"])
    topology = chain(step=step(config={"at_start": "error"}))
    assert "planned failure" in run_host(topology, "--start", command="check", code=1).log


def test_a_missing_program_is_named(start_host, given):
    given(["a"])
    host = start_host(chain(step={"command": ["no-such-interpreter", "x"]}))
    assert host.wait() in (1, 2)
    assert "no-such-interpreter" in host.log


def test_a_missing_input_file_is_named(start_host):
    host = start_host(chain())
    assert host.wait() in (1, 2)
    assert "in.txt" in host.log


@both_dialects
def test_a_component_gets_its_config_environment_and_folder(run_host, given, tmp_path, library):
    given(["a"])
    (tmp_path / "a folder").mkdir()
    (tmp_path / "a folder" / "my bolt.py").symlink_to(BOLTS / "shapes.py")
    bolt = shape("Describe", library, env={"MARK": "x y"}, cwd="a folder", config={"setting": 2})
    bolt["command"] = "python3 'my bolt.py' ; touch a-shell-ran"
    host = run_host(chain(step=bolt) | {"config": {"setting": 1}})
    assert values(host) == [[2, "x y", str(tmp_path / "a folder"), "in", "a"]]
    assert not list(tmp_path.rglob("a-shell-ran"))


def test_the_summary_counts_records_once_and_executions_each(run_host, given):
    given(numbers(10))
    host = run_host(chain(attempts(3), step=step(on={"3": "error", "5": "bad_record"})))
    summary = host.summary
    spout = summary["spouts"]["in"]
    for latency in (spout.pop("complete_latency_ms"), spout.pop("end_to_end_latency_ms")):
        assert 0 <= latency["p50"] <= latency["p99"]
    assert spout.items() >= {"read": 10, "acked": 8, "failed": 4, "dead": 2, "skipped": 0}.items()
    expected = {"executed": 12, "emitted": 8, "acked": 8, "failed": 4, "lost": 0, "restarts": 0}
    assert summary["bolts"]["step"].items() >= expected.items()
    assert summary["sinks"]["out"]["written"] == 8
    assert summary["seconds"] > 0


def test_stdout_holds_only_data(run_host, given):
    given(["a"])
    topology = chain(step=step(on={"a": "print_everywhere"}))
    host = run_host(topology | {"sinks": {"out": sink("step", "-")}})
    assert [json.loads(line) for line in host.stdout.splitlines()] == [{"value": "a"}]


def test_the_runtime_folder_is_made_if_missing(run_host, given, tmp_path):
    given(["a"])
    env = {"POLYBOLT_RUNTIME_DIR": str(tmp_path / "not" / "yet")}
    assert values(run_host(chain(step=step("pystorm")), env=env)) == ["a"]
