"""Bolts that die, hang or are slow, and the three timeouts."""

from collections import Counter

import pytest

from tests.host.topologies import (
    attempts,
    await_event,
    await_rows,
    both_dialects,
    chain,
    dead,
    journal,
    letters,
    numbers,
    restarts,
    shape,
    spout_totals,
    step,
    values,
)

ONCE = {"once": True}


@both_dialects
def test_a_crash_restarts_one_child_and_loses_nothing(run_host, given, library):
    lines = given(numbers(200))
    host = run_host(
        chain(attempts(1), step=step(library, {"50": "exit"}, config=ONCE), calm=step())
    )
    assert (set(values(host)), dead(host)) == (set(lines), [])
    assert (restarts(host), restarts(host, "calm")) == (1, 0)


@both_dialects
def test_one_segfaulting_record_in_100_000_is_the_only_dead_letter(run_host, given, library):
    lines = given(numbers(100_000))
    host = run_host(chain(attempts(2), step=step(library, {"61803": "segfault"})), timeout=180)
    assert dead(host) == ["61803"]
    assert "SEGV" in letters(host)[0]["error"]
    assert set(values(host)) == set(lines) - {"61803"}


def test_a_killer_among_concurrent_handlers_is_the_only_dead_letter(run_host, given):
    lines = given(numbers(200))
    host = run_host(chain(attempts(1), step=step(on={"77": "segfault"}, concurrency=8)))
    assert (dead(host), set(values(host))) == (["77"], set(lines) - {"77"})


def test_a_bolt_killed_while_idle_comes_back(start_endless):
    host = start_endless(chain(attempts(1), step=step()), ["a"])
    await_rows(host, 1)
    host.children("step.py")[0].kill()
    host.process.stdin.write(b"b\n")
    host.process.stdin.close()
    assert (set(values(host.finish())), restarts(host)) == ({"a", "b"}, 1)


def test_untracked_tuples_that_die_with_a_task_are_counted_as_lost(run_host, given):
    given("a")
    loose = shape("FanOut", config={"copies": 1, "loose": True})
    host = run_host(chain(loose=loose, step=step(on={"a": "exit"})))
    assert host.summary["bolts"]["step"]["lost"] == 1


def test_a_component_that_keeps_dying_before_it_is_ready_stops_the_run(run_host, given):
    given("a")
    host = run_host(chain(attempts(1), step=step("pystorm", config={"at_start": "error"})), code=1)
    assert "ValueError: planned failure" in host.log
    assert letters(host) == []


def test_a_slow_start_is_not_silence(run_host, given):
    given("a")
    slow = step(config={"at_start": "sleep", "seconds": 1.5}, timeout="700ms")
    slow_classic = step("pystorm", config={"at_start": "sleep", "seconds": 1.5}, timeout="700ms")
    host = run_host(chain(step=slow, classic=slow_classic))
    assert (values(host), restarts(host), restarts(host, "classic")) == (["a"], 0, 0)


def test_a_start_that_hangs_is_ended_by_startup_timeout(run_host, given):
    given("a")
    host = run_host(chain(step=step(config={"at_start": "hang", **ONCE}, startup_timeout="2s")))
    assert (values(host), len(journal(host, "start"))) == (["a"], 2)
    assert "startup_timeout" in host.log


@pytest.mark.parametrize(("library", "fault"), [("polybolt", "freeze"), ("pystorm", "hang_deaf")])
def test_silence_with_unread_work_is_ended_by_timeout(run_host, given, library, fault):
    lines = given(numbers(50))
    host = run_host(chain(attempts(1), step=step(library, {"5": fault}, config=ONCE, timeout="1s")))
    assert (set(values(host)), restarts(host)) == (set(lines), 1)
    assert "timeout" in host.log


def test_a_handler_that_chatters_but_never_returns_is_ended_by_hold_timeout(run_host, given):
    given("a")
    host = run_host(
        chain(step=step(on={"a": "hang_chattering"}, config=ONCE, hold_timeout="700ms"))
    )
    assert (values(host), restarts(host)) == (["a"], 1)
    assert "hold_timeout" in host.log


@both_dialects
def test_a_forgotten_tuple_is_replayed_with_no_restart(start_endless, library):
    join = shape("Join", library, config={"lose": "a"}, hold_timeout="700ms")
    host = start_endless(chain(step=join), "a")
    host.wait_for_log("hold_timeout")
    host.process.stdin.write(b"b\nc\n")
    host.process.stdin.close()
    assert (values(host.finish()), restarts(host)) == (["abc"], 0)


def test_extend_timeout_covers_a_long_call_even_one_that_holds_the_interpreter(run_host, given):
    lines = given(numbers(10))
    limits = {"config": {"seconds": 2}, "timeout": "700ms", "hold_timeout": "700ms"}
    sleeper = step(on={"2": "sleep_extended"}, **limits)
    native = step(on={"2": "hold_interpreter_extended"}, inputs=["in"], **limits)
    host = run_host(chain(sleeper=sleeper, native=native))
    assert (values(host), spout_totals(host, "acked", "failed")) == (lines, (10, 0))
    assert (restarts(host, "sleeper"), restarts(host, "native")) == (0, 0)


@both_dialects
def test_a_bolt_that_turns_slow_behind_a_backlog_is_never_replayed(run_host, given, library):
    lines = given(numbers(3000))
    slow = dict.fromkeys(lines[2000:2040], "sleep")
    bolt = step(library, slow, config={"seconds": 0.05}, timeout="1s")
    host = run_host(chain(first=step(timeout="1s", hold_timeout="1s"), step=bolt))
    assert Counter(values(host)) == Counter(lines)
    assert (restarts(host, "first"), restarts(host)) == (0, 0)


def test_time_spent_behind_a_full_queue_counts_toward_no_timeout(run_host, given):
    given(["x" * 1000, "y", "z"])
    fan = shape("FanOut", config={"copies": 40_000}, timeout="700ms", hold_timeout="700ms")
    stalling = step(on={"x" * 1000: "nap_once"}, config={"seconds": 2})
    topology = chain(fan=fan, step=stalling)
    del topology["sinks"]
    host = run_host(topology)
    assert spout_totals(host, "acked", "failed") == (3, 0)
    assert host.summary["bolts"]["step"]["executed"] == 120_000


def test_a_host_that_was_frozen_blames_no_child(start_endless):
    bolt = step(on={"a": "sleep"}, config={"seconds": 0.2}, timeout="1s", hold_timeout="1s")
    clock = step(on={"a": "nap_once"}, config={"seconds": 2, "journal": True}, inputs=["in"])
    host = start_endless(chain(clock=clock, step=bolt | {"inputs": ["in"]}), "aaa")
    await_event(host, "got")
    with host.frozen():
        await_event(host, "woke")
    host.process.stdin.write(b"b\n")
    host.process.stdin.close()
    assert (restarts(host.finish()), spout_totals(host, "failed")) == (0, (0,))
