"""Where reading begins: `start`, offsets that others committed, `seek`, and lost records."""

import json
import re
from contextlib import closing
from datetime import UTC, datetime

import pytest
from confluent_kafka import TopicPartition

from tests.e2e.topologies import (
    SHORT_SESSION,
    await_commit,
    await_values,
    group_of,
    holder,
    numbers,
    pipeline,
    values,
)
from tests.support import Record

NOON = datetime(2024, 5, 1, 12, tzinfo=UTC)


@pytest.fixture
def topic(kafka):
    """Two partitions, a and b, of five records: one a minute from NOON."""
    topic = kafka.new_topic(2)
    noon = int(NOON.timestamp() * 1000)
    kafka.produce(
        topic,
        (
            Record(f"{name}{n}", partition=partition, timestamp=noon + n * 60_000)
            for partition, name in enumerate("ab")
            for n in range(5)
        ),
    )
    return topic


EVERYTHING = "a0 a1 a2 a3 a4 b0 b1 b2 b3 b4"


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ({}, EVERYTHING),
        ({"start": "earliest"}, EVERYTHING),
        ({"start": "latest"}, ""),
        ({"start": "2024-05-01T12:03:00Z"}, "a3 a4 b3 b4"),
        ({"start": "2024-05-01T14:03:01+02:00"}, "a4 b4"),
        ({"start": "2025-01-01T00:00:00Z"}, ""),
        ({"start": {0: 4, 1: 2}}, "a4 b2 b3 b4"),
        ({"start": {1: 5}}, "a0 a1 a2 a3 a4"),
    ],
)
def test_start_places_a_new_group(kafka, run_host, topic, source, expected):
    host = run_host(pipeline(kafka, topic, source=source), "--until-end")

    assert values(host) == expected.split()
    skipped = len(EVERYTHING.split()) - len(expected.split())
    assert re.findall(r"passes over up to (\d+)", host.log) == ([str(skipped)] if skipped else [])
    assert kafka.committed(group_of(topic), topic) == {0: 5, 1: 5}


def test_a_start_that_another_host_overwrites_is_committed_again(kafka, start_host, topic):
    """Two hosts that begin together each find their own `latest`, and commit it for all."""
    group, starts = group_of(topic), {0: 5, 1: 5}
    with closing(kafka.consumer(group, {"heartbeat.interval.ms": 100})) as rival:
        rival.subscribe([kafka.new_topic()])
        host = start_host(pipeline(kafka, topic, source={"start": "latest"}))

        def is_settled():
            rival.poll(0.05)
            return rival.assignment() and kafka.committed(group, topic) == starts

        host.wait_until(is_settled, "both to join, and the commit of the starts")
        rival.commit(offsets=[TopicPartition(topic, 0, 8)], asynchronous=False)
        host.stop()

    assert kafka.committed(group, topic) == starts


def test_start_is_ignored_where_the_group_has_an_offset(kafka, run_host, topic):
    kafka.commit(group_of(topic), topic, {0: 3, 1: 4})

    host = run_host(pipeline(kafka, topic, source={"start": "latest"}), "--until-end")

    assert values(host) == ["a3", "a4", "b4"]


def test_latest_is_committed_at_once_so_a_crash_skips_nothing(kafka, start_host, run_host, topic):
    topology = pipeline(kafka, topic, source=SHORT_SESSION | {"start": "latest"})
    first = start_host(topology)
    await_commit(first, kafka, topic, {0: 5, 1: 5})
    first.kill()
    kafka.produce(topic, ["written while down"])

    assert values(run_host(topology, "--until-end")) == ["written while down"]


def test_the_start_is_committed_before_anything_is_delivered(kafka, start_host, topic):
    source = {"start": {0: 2, 1: 3}}
    host = start_host(pipeline(kafka, topic, source=source, bolt=holder("a2", "b3")))

    await_values(host, ["a2", "b3"])

    assert kafka.committed(group_of(topic), topic) == {0: 2, 1: 3}


def test_a_group_that_storm_committed_resumes_where_storm_stopped(kafka, run_host, topic):
    metadata = {"topologyId": "old-3-1700000000", "taskId": 3, "threadName": "Thread-9-in[3, 3]"}
    kafka.commit(group_of(topic), topic, {0: 2, 1: 5}, json.dumps(metadata))

    assert values(run_host(pipeline(kafka, topic), "--until-end")) == ["a2", "a3", "a4"]


@pytest.mark.parametrize(
    ("to", "offset", "expected"),
    [("earliest", 0, EVERYTHING), ("latest", 5, ""), ("2024-05-01T12:04:00Z", 4, "a4 b4")],
)
def test_seek_moves_a_stopped_topology(kafka, run_host, topic, to, offset, expected):
    kafka.commit(group_of(topic), topic, {0: 2, 1: 3})
    topology = pipeline(kafka, topic)

    run_host(topology, "in", "--to", to, command="seek")

    assert kafka.committed(group_of(topic), topic) == {0: offset, 1: offset}
    assert values(run_host(topology, "--until-end")) == expected.split()


def test_seek_refuses_a_running_topology(kafka, start_host, run_host, topic):
    topology = pipeline(kafka, topic)
    running = start_host(topology)
    await_commit(running, kafka, topic, {0: 5, 1: 5})

    seek = run_host(topology, "in", "--to", "earliest", command="seek", code=1)

    assert group_of(topic) in seek.log
    assert kafka.committed(group_of(topic), topic) == {0: 5, 1: 5}


def test_seek_names_a_spout_that_does_not_exist(kafka, run_host, topic):
    seek = run_host(pipeline(kafka, topic), "lines", "--to", "earliest", command="seek", code=2)

    assert "lines" in seek.log


@pytest.fixture
def overtaken(kafka):
    """A topic whose group is at 10, and whose oldest record is now 83."""
    topic = kafka.new_topic()
    kafka.produce(topic, numbers(100))
    kafka.commit(group_of(topic), topic, {0: 10})
    kafka.delete_records(topic, {0: 83})
    return topic


def test_an_offset_out_of_range_stops_the_run(kafka, run_host, overtaken):
    host = run_host(pipeline(kafka, overtaken), code=1)

    assert overtaken in host.log
    assert "on_out_of_range" in host.log
    assert values(host) == []
    assert kafka.committed(group_of(overtaken), overtaken) == {0: 10}


def test_an_offset_out_of_range_can_move_to_the_earliest_and_count_the_loss(
    kafka, run_host, overtaken
):
    topology = pipeline(kafka, overtaken, source={"on_out_of_range": "earliest"})

    host = run_host(topology, "--until-end")

    assert values(host) == numbers(83, 100)
    assert re.search(rf"{overtaken}.*\b73\b|\b73\b.*{overtaken}", host.log)
    assert kafka.committed(group_of(overtaken), overtaken) == {0: 100}


def test_an_offset_past_the_end_stops_the_run(kafka, run_host, topic):
    kafka.commit(group_of(topic), topic, {0: 5, 1: 500})

    assert topic in run_host(pipeline(kafka, topic), code=1).log


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_an_offset_past_the_end_can_move_to_the_earliest(kafka, run_host, topic, protocol):
    kafka.commit(group_of(topic), topic, {0: 5, 1: 500})
    source = {"on_out_of_range": "earliest", "properties": {"group.protocol": protocol}}

    host = run_host(pipeline(kafka, topic, source=source), "--until-end")

    assert values(host) == ["b0", "b1", "b2", "b3", "b4"]
    assert kafka.committed(group_of(topic), topic) == {0: 5, 1: 5}


def test_a_new_group_starts_at_the_oldest_record_that_is_left(kafka, run_host, topic):
    kafka.delete_records(topic, {0: 4, 1: 5})

    assert values(run_host(pipeline(kafka, topic), "--until-end")) == ["a4"]
    assert kafka.lag(group_of(topic), topic) == 0
