"""Spouts that are child processes, in both dialects."""

import itertools

import pytest

from tests.host.topologies import (
    attempts,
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


def spout(library, count, name="Numbers", config=None, **settings):
    config = {"count": count, **(config or {})}
    return shape(name, library, script="spouts.py", outputs=["value"], config=config, **settings)


def end(host, library):
    """A framed spout finishes by itself. A classic one cannot."""
    return host.finish() if library == "polybolt" else host.stop()


@both_dialects
def test_a_spout_hears_each_outcome_under_its_own_id_and_owns_its_retries(start_host, library):
    bolt = step(on={"3": "error"}, config={"once": True})
    host = start_host(chain(spout(library, 10), step=bolt))
    await_event(host, "ack", 10)
    end(host, library)
    assert sorted(values(host)) == numbers(10)
    assert journal(host, "fail") == [["in", "fail", [3, {"of": "any type"}]]]
    assert sorted(entry[2][0] for entry in journal(host, "ack")) == list(range(10))
    events = [event for name, event, *_ in journal(host) if name == "in"]
    assert (events[0], events.count("deactivate")) == ("activate", 1)


@both_dialects
def test_a_reliable_spout_replays_by_itself(start_host, library):
    bolt = step(on={"3": "error"}, config={"once": True})
    host = start_host(chain(spout(library, 10, "Reliable"), step=bolt))
    await_rows(host, 10)
    assert sorted(values(host.stop())) == numbers(10)


@pytest.mark.parametrize("serializer", ["json", "msgpack"])
def test_untracked_tuples_are_all_delivered_before_the_end(run_host, serializer):
    untracked = spout("polybolt", 500, config={"untracked": True}, serializer=serializer)
    host = run_host(chain(untracked, step=step()))
    assert (values(host), journal(host, "ack")) == (numbers(500), [])


@both_dialects
def test_max_pending_bounds_a_spout_s_unfinished_tuples(start_host, library):
    host = start_host(chain(spout(library, 50, max_pending=5), step=step(on={"0": "gate"})))
    await_event(host, "emit", 5)
    go(host)
    await_event(host, "ack", 50)
    changes = [{"emit": 1, "ack": -1}.get(entry[1], 0) for entry in journal(end(host, library))]
    assert max(itertools.accumulate(changes)) == 5


def test_each_task_of_a_spout_must_finish(run_host):
    host = run_host(chain(spout("polybolt", 20, parallelism=3)))
    assert sorted(values(host)) == sorted(numbers(20) * 3)
    assert spout_totals(host, "read", "acked") == (60, 60)


@pytest.mark.parametrize(("library", "fault"), [("polybolt", "hang"), ("pystorm", "exit")])
def test_a_spout_that_dies_or_hangs_is_restarted(start_host, library, fault):
    host = start_host(chain(spout(library, 5, config={"fault": fault}, timeout="1s")))
    await_event(host, "ack", 5)
    assert values(end(host, library)) == numbers(5)
    assert len(journal(host, "activate")) == 2


def test_a_signal_while_a_spout_restarts_is_a_clean_end(start_host):
    crashing = spout("polybolt", 5, config={"fault": "exit", "hang_at_restart": True})
    host = start_host(chain(crashing, step=step()))
    await_event(host, "hanging")
    assert restarts(host.stop(), "step") == 0


def test_a_redrive_starts_no_command_spout(run_host, given):
    given("ab")
    topology = chain(attempts(1), step=step(on={"b": "bad_record"}))
    run_host(topology)
    topology = chain(attempts(1), step=step())
    topology["spouts"]["live"] = spout("pystorm", 5)
    topology["bolts"]["step"]["inputs"].append("live")
    assert values(run_host(topology, command="redrive")) == ["a", "b"]
