"""Processes as they really behave: output, descendants, limits and namespaces."""

import os
import re
import signal

import psutil
import pytest

from tests.host.topologies import (
    BOLTS,
    await_event,
    await_rows,
    both_dialects,
    chain,
    go,
    journal,
    numbers,
    restarts,
    shape,
    spout_totals,
    step,
    values,
)

# In a user namespace of its own, the host has no privileges but can still reach the test's files.
UNPRIVILEGED = ("unshare", "--map-user=65534", "--map-group=65534")
AS_PID_1 = ("unshare", "--map-root-user", "--pid", "--fork", "--kill-child")


def test_what_a_bolt_prints_is_logged_under_its_name(run_host, given):
    given("ab")
    host = run_host(chain(talker=step(on={"a": "print_everywhere"})))
    for text in ("printed by Python", "written to the descriptor", "by a child", "no newline"):
        assert re.search(f"talker.*{text}", host.log)
    assert (values(host), restarts(host, "talker")) == (["a", "b"], 0)


def test_a_child_s_control_characters_do_not_reach_the_terminal(run_host, given):
    given("a")
    log = run_host(chain(step=step(on={"a": "print_escapes"}))).log
    assert re.search("before .* after", log)
    assert "\x1b" not in log


@both_dialects
def test_a_flood_on_stderr_blocks_nothing_and_is_cut_short_in_the_log(run_host, given, library):
    lines = given([f"{number:01000}" for number in range(500)])
    bolt = step(library, {lines[100]: "flood_stderr"})
    bolt["command"] = [
        "sh",
        "-c",
        'head -c 1000000 /dev/zero >&2; exec "$@"',
        "sh",
        *bolt["command"],
    ]
    host = run_host(chain(step=bolt))
    assert (values(host), restarts(host)) == (lines, 0)
    assert len(host.log) < 10_000_000
    assert "left out" in host.log


def test_an_exit_is_noticed_though_a_grandchild_keeps_the_pipes_open(run_host, given):
    given("a")
    bolt = step("pystorm", {"a": "exit_leaving_grandchild"}, config={"once": True}, timeout="1h")
    host = run_host(chain(step=bolt), timeout=30)
    assert (values(host), restarts(host)) == (["a"], 1)


def test_a_host_that_dies_as_a_child_starts_leaves_no_grandchild(run_host, given):
    given("a")
    bolt = step() | {"command": ["sh", "-c", "sleep 1002 & kill -9 $PPID; wait"]}
    # On one core, the child often runs before the host has learnt its id.
    one_core = ["taskset", "--cpu-list", str(min(os.sched_getaffinity(0))), "chrt", "--batch", "0"]
    for _ in range(20):
        run_host(chain(step=bolt), wrapper=one_core, code=-signal.SIGKILL)


def test_children_have_their_own_groups_and_the_end_takes_grandchildren_too(start_endless):
    host = start_endless(chain(step=step(config={"at_start": "start_grandchild"})), "a")
    await_rows(host, 1)
    (grandchild,) = host.children("sleep 1001")
    assert os.getpgid(grandchild.pid) == grandchild.ppid() != host.pid
    host.stop()


@both_dialects
def test_kill_9_of_the_host_leaves_no_child_idle_busy_or_grand(start_endless, tmp_path, library):
    topology = chain(
        idle=step(library),
        parent=step(library, config={"at_start": "start_grandchild"}),
        busy=step(library, {"a": "hang_deaf"}),
    )
    env = {"POLYBOLT_RUNTIME_DIR": str(tmp_path / "run")}
    host = start_endless(topology, "a", env=env)
    await_event(host, "hanging")
    assert len(host.children("step.py") + host.children("sleep 1001")) == 4
    host.kill()
    host.assert_no_process_left()

    successor = start_endless(chain(step=step(library)), "b", env=env)
    successor.process.stdin.close()
    assert values(successor.finish()) == ["b"]


def test_a_stopped_child_does_not_outlive_the_run(start_endless):
    host = start_endless(chain(step=step()) | {"drain_timeout": "200ms"}, "a")
    await_rows(host, 1)
    host.children("step.py")[0].suspend()
    assert values(host.stop(timeout=20)) == ["a"]


def test_512_tasks_run_unprivileged_under_a_soft_limit_of_1024_descriptors(run_host, given):
    given(numbers(3))
    inputs = [{"from": "in", "grouping": "all"}]
    bolt = {"command": ["sh", BOLTS / "tiny.sh"], "parallelism": 512, "inputs": inputs}
    host = run_host(chain(step=bolt), wrapper=(*UNPRIVILEGED, "prlimit", "--nofile=1024:"))
    assert (host.summary["bolts"]["step"]["acked"], restarts(host)) == (3 * 512, 0)


def test_too_few_descriptors_is_a_clear_error(start_host, given):
    given("a")
    bolt = {"command": ["sh", BOLTS / "tiny.sh"], "parallelism": 64}
    host = start_host(chain(step=bolt), wrapper=(*UNPRIVILEGED, "prlimit", "--nofile=64:64"))
    assert host.wait() in (1, 2)
    host.assert_no_process_left()
    assert re.search("(?i)open files|descriptors", host.log)


def test_as_pid_1_the_host_reaps_orphans_and_obeys_sigterm(start_endless):
    host = start_endless(chain(step=step(on={"*": "leave_orphan"})), numbers(5), wrapper=AS_PID_1)
    await_rows(host, 5)
    (init,) = psutil.Process(host.pid).children()

    def orphans():
        return [child for child in init.children() if child.name() in ("sleep", "sh")]

    def none_left():
        try:
            return not orphans()
        except psutil.NoSuchProcess:
            return False

    host.wait_until(none_left, "the orphans to be reaped", timeout=20)
    init.send_signal(signal.SIGTERM)
    assert restarts(host.finish()) == 0


@pytest.mark.parametrize("limit", [{"max_pending": 20}, {"max_pending_bytes": 200_000}])
def test_a_stuck_bolt_stops_the_spout_at_its_bound(start_host, given, limit):
    given([f"{number:010000}" for number in range(500)])
    topology = chain(limit, step=step(on={"*": "gate"}))
    topology["bolts"]["clock"] = shape("Tally", inputs=["in"], tick="20ms", outputs=["value", "n"])
    host = start_host(topology)
    await_event(host, "waiting")
    await_event(host, "tick", len(journal(host, "tick")) + 10)
    host.signal(signal.SIGTERM)
    host.wait_for_log("SIGTERM|stopping")
    go(host)
    assert 0 < len(values(host.finish())) <= 21
    assert spout_totals(host, "failed") == (0,)
