"""Groupings, streams, anchors and ticks."""

import json
from collections import Counter, defaultdict

import pytest

from tests.host.topologies import (
    await_event,
    await_rows,
    both_dialects,
    chain,
    go,
    journal,
    numbers,
    rows,
    shape,
    sink,
    spout_totals,
    step,
    values,
)


def where(source, grouping, library="polybolt"):
    inputs = [{"from": source, "grouping": grouping}]
    return shape("Where", library, parallelism=3, inputs=inputs, outputs=["value", "task"])


def tasks_by_value(host):
    tasks = defaultdict(list)
    for row in rows(host):
        tasks[row["value"]].append(row["task"])
    return tasks


@pytest.mark.parametrize("grouping", ["shuffle", "none", "local_or_shuffle"])
def test_shuffle_delivers_each_tuple_once(run_host, given, grouping):
    lines = given(numbers(1000))
    assert Counter(values(run_host(chain(where=where("in", grouping))))) == Counter(lines)


def test_shuffle_goes_round_a_task_that_is_stuck(start_host, given):
    given(numbers(1000))
    host = start_host(chain(step=step(on={"0": "gate"}, parallelism=2)))
    await_rows(host, 900)
    go(host)
    assert len(values(host.finish())) == 1000


@both_dialects
def test_fields_sends_equal_keys_to_one_task(run_host, given, library):
    given(numbers(60) * 5)
    tasks = tasks_by_value(run_host(chain(where=where("in", {"fields": ["value"]}, library))))
    assert all(found == found[:1] * 5 for found in tasks.values())
    assert len({found[0] for found in tasks.values()}) == 3


def test_keys_that_are_equal_as_values_meet_whatever_their_form(run_host, given):
    forms = [[n, float(n)] for n in range(20)] + [
        [{"a": n, "b": 0}, {"b": -0.0, "a": n}] for n in range(20)
    ]
    given([json.dumps(form) for pair in forms for form in pair])
    found = rows(run_host(chain({"format": "json"}, where=where("in", {"fields": ["value"]}))))
    for pair in forms:
        first, second = (row["task"] for row in found if row["value"] == pair[0])
        assert first == second


def test_partial_key_spreads_a_hot_key_over_at_most_two_tasks(run_host, given):
    given(numbers(10) * 300)
    tasks = tasks_by_value(run_host(chain(where=where("in", {"partial_key": ["value"]}))))
    assert {len(found) for found in tasks.values()} == {300}
    assert max(len(set(found)) for found in tasks.values()) == 2


def test_all_copies_to_every_task(run_host, given):
    lines = given(numbers(50))
    host = run_host(chain(where=where("in", "all")))
    assert {value: sorted(tasks) for value, tasks in tasks_by_value(host).items()} == {
        line: [3, 4, 5] for line in lines
    }
    assert spout_totals(host, "acked") == (50,)


def test_global_goes_to_the_first_task_in_order(run_host, given):
    lines = given(numbers(500))
    host = run_host(chain(where=where("in", "global")))
    assert rows(host) == [{"value": line, "task": 3} for line in lines]


@both_dialects
def test_direct_goes_to_the_named_task(run_host, given, library):
    lines = given(numbers(30))
    host = run_host(chain(aim=shape("Aim", library), where=where("aim", "direct")))
    assert tasks_by_value(host) == {line: [4 + int(line) % 3] for line in lines}


@both_dialects
def test_named_streams_reach_their_own_subscribers_and_need_none(run_host, given, library):
    given(numbers(4))
    outputs = {"default": ["value"], "odd": ["value", "why"], "unheard": ["value"]}
    topology = chain(step=shape("Parity", library, outputs=outputs))
    topology["sinks"]["odd"] = sink({"from": "step", "stream": "odd"}, "odd.jsonl")
    host = run_host(topology)
    assert values(host) == [0, 2]
    assert rows(host, "odd.jsonl") == [{"value": 1, "why": "odd"}, {"value": 3, "why": "odd"}]
    assert spout_totals(host, "acked", "failed") == (4, 0)


@both_dialects
def test_a_failure_replays_every_record_that_the_tuple_was_anchored_to(run_host, given, library):
    given("abcdef")
    picky = step(on={"abc": "error"}, config={"once": True})
    host = run_host(chain(join=shape("Join", library), step=picky))
    assert sorted(values(host)) == ["abc", "def"]
    assert spout_totals(host, "read", "acked", "failed") == (6, 6, 3)


def test_an_unanchored_tuple_is_delivered_but_not_tracked(run_host, given):
    given("ab")
    loose = shape("FanOut", config={"copies": 1, "loose": True})
    host = run_host(chain(loose=loose, step=step(on={"a": "error"})))
    assert (values(host), spout_totals(host, "acked", "failed")) == (["b"], (2, 0))


def test_a_classic_emit_gets_its_task_ids(run_host, given):
    given(numbers(3))
    asking = shape("FanOut", "pystorm", config={"copies": 3, "task_ids": True})
    host = run_host(chain(fan=asking, step=step()))
    assert len(values(host)) == 9
    assert journal(host, "fanned") == [["fan", "fanned", [4]]] * 3


@both_dialects
def test_ticks_come_by_themselves(start_endless, library):
    tally = shape("Tally", library, tick="50ms", outputs=["value", "count"])
    host = start_endless(chain(step=tally), ["a"])
    await_rows(host, 1)
    await_event(host, "tick", 3)
    assert rows(host.stop()) == [{"value": "a", "count": 1}]


def test_a_stuck_bolt_s_ticks_merge_and_hold_up_no_other_s(start_endless):
    topology = chain(
        stuck=shape("Tally", env={"STUCK": "1"}, tick="10ms", outputs=["value", "count"]),
        free=shape("Tally", tick="10ms", outputs=["value", "count"], inputs=["in"]),
    )
    host = start_endless(topology, [])

    def ticks(name):
        return journal(host, "tick").count([name, "tick"])

    host.wait_until(lambda: ticks("stuck"), "a first tick")
    (stuck,) = [each for each in host.children("shapes.py") if "STUCK" in each.environ()]
    stuck.suspend()
    frozen_at, target = ticks("stuck"), ticks("free") + 60
    host.wait_until(lambda: ticks("free") >= target, "the other bolt's ticks")
    host.process.stdin.close()
    stuck.resume()
    host.finish()
    assert ticks("stuck") - frozen_at < 20


def test_task_ids_come_back_through_back_pressure(run_host, given):
    (line,) = given(["x" * 100_000])
    asking = shape("FanOut", "pystorm", config={"copies": 400, "task_ids": True})
    stalling = step(on={line: "nap_once"}, config={"seconds": 0.5})
    topology = chain(fan=asking, step=stalling)
    del topology["sinks"]
    host = run_host(topology)
    assert journal(host, "fanned") == [["fan", "fanned", [3]]]
    assert host.summary["bolts"]["step"]["acked"] == 400
