"""The command's output, exit statuses and clean-up."""

import signal
import subprocess
from xml.etree import ElementTree

import psutil
import pytest

from tests.conformance.kit import having, kit_command, reference, results, run_kit, with_grandchild
from tests.support import wait_until
from tests.support.system import is_alive


def assert_all_gone(pids):
    def gone(pid):
        try:
            return not is_alive(psutil.Process(int(pid)))
        except psutil.NoSuchProcess:
            return True

    assert pids.read_text().split()
    wait_until(lambda: all(map(gone, pids.read_text().split())), "the subjects to be gone", 10)


def test_a_failure_names_the_rule_and_shows_the_frames_and_stderr():
    done = run_kit(reference("dies_of_an_unknown_op"), "--only", "unknown-ops")
    assert done.returncode == 1
    assert "FAILED framing/unknown-ops-and-keys (framed json)" in done.stdout
    assert "rule: A component ignores keys and ops" in done.stdout
    assert '> {"op":"future"' in done.stdout
    assert "unknown op future" in done.stdout
    assert "0 passed, 1 failed, 1 not supported" in done.stdout


def test_a_missing_ability_is_not_a_pass():
    report = results(reference(), "--only", "bolt/task-ids")
    assert (report["passed"], report["unsupported"]) == (0, 2)
    assert having(report, "unsupported")[0]["message"] == "needs classic, task_ids"
    assert "batching" in report["abilities"]


def test_junit_tells_passes_failures_and_missing_abilities_apart(tmp_path):
    path = tmp_path / "results.xml"
    report = results(reference("rounded_integer"), "--only", "values/", "--junit", path)
    cases = ElementTree.parse(path).findall("testsuite/testcase")
    assert len(cases) == len(report["results"])
    assert sum(case.find("skipped") is not None for case in cases) == report["unsupported"]
    assert sum(len(case) == 0 for case in cases) == report["passed"] > 0
    (failed,) = (case for case in cases if case.find("failure") is not None)
    assert (failed.get("name"), failed.get("classname")) == ("values/integers", "framed json")
    assert "Integers from -2^63" in failed.find("failure").text


@pytest.mark.parametrize(
    ("command", "flags", "words"),
    [
        (reference(), ["--only", "nothing-like-it"], "values/integers"),
        (reference(), ["--classic", "--only", "concurrency/"], "no case's name contains"),
        (["./no-such-program"], [], "cannot start"),
        ([], [], "COMMAND"),
    ],
)
def test_bad_usage_is_status_2(command, flags, words):
    done = run_kit(command, *flags)
    assert done.returncode == 2
    assert words in done.stderr


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("exec cat", "no integer `pid`"),
        ("exec yes", "without answering the handshake"),
        ("printf '{\"pid\": 1}\\nend\\n'; exec sleep 600", "test it with --classic"),
        ('[ "$POLYBOLT_CHILD $POLYBOLT_SUBJECT" = "1 bolt" ] && exit 7', "exit status: 7"),
    ],
)
def test_a_program_that_is_no_subject_is_refused_and_ended(script, words, tmp_path):
    (failure,) = having(results(with_grandchild(tmp_path / "pids", script)), "failed")
    assert words in failure["message"]
    assert_all_gone(tmp_path / "pids")


def test_a_mute_program_is_refused_after_one_start(tmp_path):
    pids = tmp_path / "pids"
    kit = run_kit(with_grandchild(pids, "exec sleep 600"))
    assert "timed out waiting for the answer to the handshake" in kit.stdout
    assert kit.returncode == 1
    assert len(pids.read_text().splitlines()) == 1
    assert_all_gone(pids)


def test_a_passing_subject_leaves_no_process(tmp_path):
    command = [*with_grandchild(tmp_path / "pids", 'exec "$@"'), *reference()]
    assert results(command, "--only", "life/")["passed"] == 3
    assert_all_gone(tmp_path / "pids")


def test_an_interrupted_kit_leaves_no_process(tmp_path):
    pids = tmp_path / "pids"
    with subprocess.Popen(kit_command(with_grandchild(pids, "exec sleep 600"))) as kit:
        wait_until(lambda: pids.exists() and pids.read_text(), "the subject to start", 60)
        kit.send_signal(signal.SIGINT)
    assert kit.returncode == 1
    assert_all_gone(pids)
