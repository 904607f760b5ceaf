"""Hosts that join and leave a group while records flow."""

from contextlib import closing

import pytest

from tests.e2e.topologies import (
    SHORT_SESSION,
    await_commit,
    await_no_lag,
    await_values,
    group_of,
    holder,
    load,
    numbers,
    pipeline,
    relay,
    rows,
    totals,
    values,
)
from tests.support.broker import QUICK_SESSION

# A classic member hears of a rebalance at its next heartbeat.
HEARTBEAT = {"heartbeat.interval.ms": "300"}
STYLES = {
    "eager": HEARTBEAT | {"partition.assignment.strategy": "range"},
    "cooperative": HEARTBEAT | {"partition.assignment.strategy": "cooperative-sticky"},
    "kip-848": {"group.protocol": "consumer"},
}


in_each_style = pytest.mark.parametrize("properties", STYLES.values(), ids=STYLES)


def await_more(host, out):
    enough = len(rows(host, out)) + 200
    host.wait_until(lambda: len(rows(host, out)) >= enough, f"more rows in {out}")


@in_each_style
def test_clean_joins_and_leaves_under_load_lose_and_repeat_nothing(kafka, start_host, properties):
    topic = kafka.new_topic(6)

    def join(out):
        # The bolt is slower than the load, so each rebalance meets records in flight.
        options = {"bolt": relay(seconds=0.001), "max_pending": 200, "out": out}
        host = start_host(pipeline(kafka, topic, source={"properties": properties}, **options))
        await_more(host, out)
        return host

    with load(kafka, topic) as sent:
        first, second = join("1"), join("2")
        await_more(first, "1")
        first.stop()
        third = join("3")
        second.stop()
        await_more(third, "3")
    third.stop()
    rest = pipeline(kafka, topic, source={"properties": properties}, out="4")
    last = start_host(rest, "--until-end").finish()

    assert sorted(value for out in "1234" for value in values(last, out)) == sent
    assert kafka.lag(group_of(topic), topic) == 0


@pytest.mark.parametrize("properties", [QUICK_SESSION, STYLES["kip-848"]], ids=["classic", "848"])
def test_the_partitions_of_a_killed_host_pass_to_the_other(kafka, start_host, properties):
    topic = kafka.new_topic(4)
    options = {"source": {"properties": properties}, "bolt": relay()}

    with load(kafka, topic) as sent:
        doomed = start_host(pipeline(kafka, topic, out="1", **options))
        survivor = start_host(pipeline(kafka, topic, out="2", **options))
        await_more(survivor, "2")
        await_more(doomed, "1")
        doomed.kill()
    await_no_lag(survivor, kafka, topic)

    assert sorted({*values(doomed, "1"), *values(survivor.stop(), "2")}) == sent


@in_each_style
def test_an_ack_from_before_a_revoke_does_not_finish_the_redelivery(kafka, start_host, properties):
    topic = kafka.new_topic(2)
    kafka.produce(topic, ["a0", "b0", "a1", "b1", "a2", "b2"])
    topology = pipeline(kafka, topic, source={"properties": properties}, bolt=holder("a1", "b1"))
    host = start_host(topology | {"drain_timeout": "500ms"})
    await_commit(host, kafka, topic, {0: 1, 1: 1})
    await_values(host, ["a2", "b2"])

    # A member that reads nothing takes one partition away, and gives it back.
    with closing(kafka.consumer(group_of(topic), properties)) as rival:
        rival.subscribe([topic])
        host.wait_until(lambda: rival.poll(0) or rival.assignment(), "a rebalance")
        [taken] = rival.assignment()
    name = "ab"[taken.partition]
    host.wait_until(lambda: values(host).count(f"{name}1") >= 2, "the redelivery")

    # The bolt acks its two oldest tuples: those from before the rebalance.
    for _ in range(2):
        (host.folder / "release").touch()
        host.wait_until(lambda: not (host.folder / "release").exists(), "the late ack")
    host.stop()

    assert kafka.committed(group_of(topic), topic)[taken.partition] == 1


def test_a_host_that_wakes_from_a_freeze_does_not_move_the_commit_back(kafka, start_host, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, ["first", "held", "third"])
    sleeper = start_host(pipeline(kafka, topic, source=SHORT_SESSION, bolt=holder("held")))
    await_commit(sleeper, kafka, topic, {0: 1})

    with sleeper.frozen():
        (sleeper.folder / "release").touch()
        kafka.produce(topic, numbers(7))
        run_host(pipeline(kafka, topic, out="successor"), "--until-end")
        assert kafka.committed(group_of(topic), topic) == {0: 10}

    def rejoined():
        assert kafka.committed(group_of(topic), topic) == {0: 10}
        released = not (sleeper.folder / "release").exists()
        return released and kafka.assignments(group_of(topic)) == [[0]]

    sleeper.wait_until(rejoined, "the late ack and a new assignment")
    sleeper.stop()
    assert kafka.committed(group_of(topic), topic) == {0: 10}


def test_a_bolt_slower_than_the_poll_interval_keeps_its_partitions(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, numbers(2))
    source = {"properties": QUICK_SESSION | {"max.poll.interval.ms": "3000"}}
    topology = pipeline(kafka, topic, source=source, bolt=relay(seconds=4), max_pending=1)

    host = run_host(topology, "--until-end")

    assert values(host) == numbers(2)
    assert totals(host, "read", "acked", "failed") == (2, 2, 0)
    assert kafka.lag(group_of(topic), topic) == 0
