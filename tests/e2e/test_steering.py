"""Steering a topology that reads from the broker."""

import json

import pytest

from tests.e2e.topologies import (
    await_no_lag,
    await_values,
    group_of,
    numbers,
    pipeline,
    relay,
    totals,
    values,
)
from tests.observe.watching import command, start_command, status


def test_a_pause_keeps_the_partitions_and_lets_nothing_in_until_resume(kafka, start_host):
    topic, other = kafka.new_topic(2), kafka.new_topic()
    topology = pipeline(kafka, topic, bolt=relay())
    topology["spouts"]["other"] = {"kafka": {"topics": [other], "group": group_of(other)}}
    topology["bolts"]["step"]["inputs"].append("other")
    kafka.produce(topic, numbers(10))
    host = start_host(topology)
    await_values(host, numbers(10))

    assert command(host, "pause", "test", "in") == "paused in\n"
    await_no_lag(host, kafka, topic)
    kafka.produce(topic, numbers(10, 20))
    host.wait_until(lambda: status(host)["spouts"]["in"]["lag"] == 10, "the lag")
    kafka.produce(other, ["passing"])
    await_no_lag(host, kafka, other)
    assert values(host) == [*numbers(10), "passing"]
    assert kafka.assignments(group_of(topic)) == [[0, 1]]

    command(host, "resume", "test")
    await_no_lag(host, kafka, topic)
    command(host, "pause", "test")
    assert values(host.stop()) == [*numbers(20), "passing"]


@pytest.mark.parametrize("exactly_once", [False, True])
def test_steering_a_backlog_causes_no_rebalance_and_no_repeat(kafka, start_host, exactly_once):
    topic, count = kafka.new_topic(4), 0
    by_value = {"inputs": [{"from": "in", "grouping": {"fields": ["value"]}}]}
    topology = pipeline(kafka, topic, bolt=relay(seconds=0.002) | by_value | {"parallelism": 2})
    if exactly_once:
        topology["exactly_once"] = {"topic": f"{topic}-journal", "batch_size": 100}

    def keep_busy():
        nonlocal count
        if count - len(values(host)) < 500:
            kafka.produce(topic, numbers(count, count + 500))
            count += 500

    def under_load(verb, *arguments):
        keep_busy()
        with start_command(host, verb, "test", "step", *arguments) as process:
            host.wait_until(lambda: keep_busy() or process.poll() is not None, verb)
            assert process.returncode == 0, process.stderr.read()
            return process.stdout.read()

    host = start_host(topology)
    host.wait_until(lambda: keep_busy() or values(host), "the first rows")
    before = host.children("relay.py")

    assert under_load("restart") == "step has restarted 2 tasks\n"
    assert not set(before) & set(host.children("relay.py"))
    assert under_load("scale", 3) == "step has 3 tasks (it had 2)\n"
    tapped = [json.loads(line)["value"] for line in under_load("tap", "-n", 3).splitlines()]
    assert under_load("scale", 1) == "step has 1 task (it had 3)\n"
    await_no_lag(host, kafka, topic)

    assert "handing back" not in host.log
    assert values(host.stop()) == numbers(count)
    assert totals(host, "read", "failed") == (count, 0)
    assert len(set(tapped) & set(numbers(count))) == 3
