"""The orderly end, and signals."""

import os
import signal

import pytest

from tests.host.topologies import (
    attempts,
    await_event,
    await_rows,
    both_dialects,
    chain,
    go,
    journal,
    letters,
    numbers,
    restarts,
    rows,
    shape,
    spout_totals,
    step,
    values,
)
from tests.support.system import wait_until

# The tests themselves may run under nohup.
HEARS_HANGUPS = ["env", "--default-signal=HUP"]


def await_draining(host):
    host.wait_for_log("(?i)SIGTERM|SIGINT|signal|stopping|drain")


def insist(host):
    def is_heard():
        host.process.send_signal(signal.SIGTERM)
        return "stopping at once" in host.log

    host.wait_until(is_heard, "a second signal to count")


@both_dialects
def test_final_ticks_run_upstream_first(run_host, given, library):
    given(["a"] * 100)
    tally = shape("Tally", library, tick="1h", outputs=["value", "count"])
    host = run_host(chain(z=tally | {"parallelism": 2}, y=tally, x=tally))
    assert rows(host) == [{"value": "a", "count": 100}]


@both_dialects
def test_the_final_tick_repeats_while_a_bolt_holds_tuples(run_host, given, library):
    lines = given(numbers(5))
    host = run_host(chain(step=shape("Drip", library, tick="1h")))
    assert (values(host), spout_totals(host, "acked")) == (lines, (5,))


def test_bolts_close_upstream_first_and_what_they_emit_then_is_delivered(run_host, given):
    given("a")
    host = run_host(chain(z=shape("Farewell"), y=shape("Farewell"), x=shape("Farewell")))
    assert [name for name, _ in journal(host, "closed")] == ["z", "y", "x"]
    assert values(host) == ["a", "bye from z", "bye from y", "bye from x"]


def test_no_bolt_closes_while_a_retry_may_need_it(run_host, given):
    given("a")
    late = step(on={"a": "error"}, config={"once": True})
    host = run_host(chain({"retry": {"backoff": "300ms"}}, first=shape("Farewell"), step=late))
    assert values(host) == ["a", "bye from first"]


def test_a_tuple_that_fails_after_a_final_tick_is_still_retried(run_host, given):
    given("a")
    late = step(on={"a": "error"}, config={"once": True})
    assert values(run_host(chain(drip=shape("Drip", tick="1h"), step=late))) == ["a"]


@pytest.mark.parametrize(
    ("library", "number"),
    [("polybolt", signal.SIGINT), ("pystorm", signal.SIGTERM), ("polybolt", signal.SIGHUP)],
)
def test_a_signal_to_the_group_lets_work_in_flight_finish(start_endless, library, number):
    bolt = step(library, {"0": "gate"})
    host = start_endless(
        chain(step=bolt, last=shape("Farewell")), numbers(100), wrapper=HEARS_HANGUPS
    )
    await_event(host, "waiting")
    os.killpg(host.pid, number)
    await_draining(host)
    go(host)
    host.finish()
    read, acked = spout_totals(host, "read", "acked")
    assert (acked, restarts(host)) == (read, 0)
    assert values(host) == [*numbers(read), "bye from last"]


def test_a_signal_flushes_partial_batches(start_endless):
    batches = shape("Batches", batch={"size": 100, "age": "5m"})
    host = start_endless(chain(first=step(config={"journal": True}), step=batches), "ab")
    await_event(host, "got", 2)
    assert [value for batch in values(host.stop()) for value in batch] == ["a", "b"]


def test_no_retry_starts_after_a_signal(start_endless):
    bolt = step(on={"a": "gate", "b": "error"}, config={"journal": True})
    host = start_endless(chain(attempts(5), step=bolt), "ab")
    await_event(host, "waiting")
    host.signal(signal.SIGTERM)
    await_draining(host)
    go(host)
    host.finish()
    assert journal(host, "got").count(["step", "got", "b"]) == 1
    assert (letters(host), spout_totals(host, "read", "acked")) == ([], (2, 1))


def test_work_unfinished_at_drain_timeout_is_reported(start_endless):
    topology = chain(step=step(on={"b": "hang_deaf"})) | {"drain_timeout": "200ms"}
    host = start_endless(topology, "ab")
    await_event(host, "hanging")
    await_rows(host, 1)
    host.stop(timeout=20)
    assert spout_totals(host, "read", "acked") == (2, 1)
    assert "unfinished" in host.log


def test_a_close_hook_that_hangs_does_not_keep_the_host(start_host, given):
    given("a")
    bolt = shape("Farewell", config={"linger": True}, timeout="1s")
    host = start_host(chain(step=bolt) | {"drain_timeout": "1s"})
    host.wait(20)
    host.assert_no_process_left()
    assert (values(host), journal(host, "closed")) == (["a"], [])


def test_a_close_hook_that_talks_for_ever_fails_the_run(start_host, given):
    given("a")
    host = start_host(chain(step=shape("Farewell", config={"chatter": True}, hold_timeout="2s")))
    assert "still closing after 2s" in host.finish(1).log


def test_a_failure_is_said_at_once_and_outlasts_a_second_signal(start_endless):
    topology = chain(step=step(on={"a": "bad_record", "b": "hang"})) | {"drain_timeout": "1h"}
    host = start_endless(topology, "ab")
    host.wait_for_log("stopping the run: .* was rejected by step")
    await_event(host, "hanging")
    host.signal(signal.SIGTERM)
    host.wait_for_log("a second signal stops at once")
    insist(host)
    assert "planned rejection" in host.finish(1).log


def test_a_second_signal_exits_at_once(start_endless):
    host = start_endless(chain(step=step(on={"a": "hang_deaf"})) | {"drain_timeout": "1h"}, "a")
    await_event(host, "hanging")
    host.signal(signal.SIGTERM)
    await_draining(host)
    insist(host)
    host.wait(20)
    host.assert_no_process_left()


def test_signals_that_come_together_are_one(start_endless):
    host = start_endless(chain(step=step(on={"a": "gate"})), "a")
    await_event(host, "waiting")
    with host.frozen():
        host.signal(signal.SIGTERM)
        host.signal(signal.SIGINT)
    await_draining(host)
    go(host)
    assert spout_totals(host.finish(), "read", "acked") == (1, 1)


def test_a_hangup_does_not_cut_a_drain_short(start_endless):
    bolt = step(on={"a": "sleep"}, config={"seconds": 0.5, "journal": True})
    host = start_endless(chain(step=bolt), "a", wrapper=HEARS_HANGUPS)
    await_event(host, "got")

    def has_ended():
        host.process.send_signal(signal.SIGHUP)
        return not host.running

    wait_until(has_ended, "the host to end")
    assert spout_totals(host.finish(), "read", "acked") == (1, 1)


def test_under_nohup_a_hangup_is_ignored(start_endless):
    host = start_endless(chain(), "a", wrapper=["nohup"])
    await_rows(host, 1)
    host.signal(signal.SIGHUP)
    host.process.stdin.write(b"b\n")
    host.process.stdin.close()
    assert values(host.finish()) == ["a", "b"]
    assert "stopping" not in host.log


def test_a_signal_during_start_up_ends_the_run(start_endless):
    host = start_endless(chain(step=step(config={"at_start": "hang"})), "a")
    await_event(host, "hanging")
    assert values(host.stop(timeout=20)) == []
