"""A commit never passes unfinished work, and never sticks at an offset that holds no record."""

import pytest

from tests.e2e.topologies import (
    SHORT_SESSION,
    await_commit,
    await_no_lag,
    await_values,
    group_of,
    holder,
    numbers,
    pipeline,
    relay,
    rows,
    totals,
    values,
)
from tests.support import Record, wait_until
from tests.support.broker import QUICK_SESSION


def test_an_unacked_record_holds_back_its_partition_across_a_kill(kafka, start_host, run_host):
    topic = kafka.new_topic(2)
    sent = numbers(200)
    kafka.produce(topic, sent)
    first = start_host(pipeline(kafka, topic, source=SHORT_SESSION, bolt=holder(sent[40])))
    await_values(first, sent)
    await_commit(first, kafka, topic, {0: 20, 1: 100})

    first.kill()
    first.assert_no_process_left()
    second = run_host(pipeline(kafka, topic, bolt=relay(), out="again.jsonl"), "--until-end")

    assert values(second, "again.jsonl") == sent[40::2]


def test_killing_a_bolt_and_then_the_host_loses_no_record_and_leaves_no_process(
    kafka, start_host, run_host
):
    topic = kafka.new_topic(4)
    sent = numbers(20_000)
    kafka.produce(topic, sent)
    first = start_host(pipeline(kafka, topic, source=SHORT_SESSION, bolt=relay(seconds=0.005)))
    first.wait_until(lambda: rows(first), "the first output")

    [bolt] = first.children("relay.py")
    bolt.kill()
    first.wait_until(lambda: set(first.children("relay.py")) - {bolt}, "a new bolt")
    done = len(rows(first))
    first.wait_until(lambda: len(rows(first)) > done + 100, "output from the new bolt")
    first.kill()
    first.assert_no_process_left()
    assert len(rows(first)) < len(sent)

    same_machine = {"POLYBOLT_RUNTIME_DIR": str(first.runtime_dir)}
    second = run_host(pipeline(kafka, topic, bolt=relay()), "--until-end", env=same_machine)

    assert set(values(second)) == set(sent)
    assert kafka.lag(group_of(topic), topic) == 0


def test_the_commit_jumps_when_the_oldest_record_is_acked_last(kafka, start_host):
    topic = kafka.new_topic()
    sent = numbers(100)
    kafka.produce(topic, sent)
    host = start_host(pipeline(kafka, topic, bolt=holder(sent[3], sent[60])))
    await_commit(host, kafka, topic, {0: 3})

    for offset in (60, 100):
        host.wait_until(lambda: not (host.folder / "release").exists(), "the bolt's last ack")
        (host.folder / "release").touch()
        await_commit(host, kafka, topic, {0: offset})

    assert values(host.stop()) == sent


def test_what_is_unfinished_at_the_drain_deadline_stays_uncommitted(kafka, start_host):
    topic = kafka.new_topic()
    sent = numbers(10)
    kafka.produce(topic, sent)
    host = start_host(pipeline(kafka, topic, bolt=holder(sent[7])) | {"drain_timeout": "500ms"})
    await_values(host, sent)

    host.stop()

    assert totals(host, "read", "acked") == (10, 9)
    assert kafka.committed(group_of(topic), topic) == {0: 7}


def test_a_stop_under_load_commits_exactly_what_was_done(kafka, start_host, run_host):
    topic = kafka.new_topic(4)
    sent = numbers(3000)
    kafka.produce(topic, sent)
    first = start_host(pipeline(kafka, topic, bolt=relay(seconds=0.005), max_pending=100))
    first.wait_until(lambda: rows(first), "the first output")

    first.stop()
    assert kafka.lag(group_of(topic), topic) == len(sent) - len(rows(first)) > 0

    assert values(run_host(pipeline(kafka, topic), "--until-end")) == sent


@pytest.fixture(params=["until-end", "live"])
def read_all(request, kafka, start_host):
    """Runs a host until the group's lag is 0, once with --until-end and once without."""

    def read(topic):
        if request.param == "until-end":
            host = start_host(pipeline(kafka, topic), "--until-end").finish()
        else:
            host = start_host(pipeline(kafka, topic))
            await_no_lag(host, kafka, topic)
            host.stop()
        assert kafka.lag(group_of(topic), topic) == 0
        return values(host)

    return read


def test_gaps_left_by_compaction_are_committed_past(kafka, read_all):
    compacted = {"cleanup.policy": "compact", "segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.new_topic(config=compacted)
    keys = ["a", "c", "c", "c", "c", "b", "c", "c", "c", "c"]
    kafka.produce(topic, (Record(f"{key}{n}", key, timestamp=1000) for n, key in enumerate(keys)))
    # A record that is later by more than segment.ms closes the segment, so it can be cleaned.
    kafka.produce(topic, [Record("d10", "d", timestamp=2000)])
    wait_until(lambda: [m.offset() for m in kafka.consume(topic)] == [0, 5, 9, 10], "compaction")

    assert read_all(topic) == ["a0", "b5", "c9", "d10"]


def begin(kafka, topic, records):
    producer = kafka.producer({"transactional.id": topic})
    producer.init_transactions(60)
    return extend(producer, topic, records)


def extend(producer, topic, records):
    producer.begin_transaction()
    for record in records:
        producer.produce(topic, record)
    assert producer.flush(60) == 0
    return producer


def await_end(kafka, topic, offset):
    """A transaction's marker is written only after the call that ends it has returned."""
    wait_until(lambda: kafka.end_offsets(topic) == {0: offset}, "the transaction's marker")


def test_a_marker_at_the_end_leaves_no_lag(kafka, read_all):
    topic = kafka.new_topic()
    begin(kafka, topic, ["a", "b"]).commit_transaction(60)
    await_end(kafka, topic, 3)

    assert read_all(topic) == ["a", "b"]


def test_aborted_records_are_never_delivered_and_leave_no_lag(kafka, read_all):
    topic = kafka.new_topic()
    producer = begin(kafka, topic, ["aborted first"])
    producer.abort_transaction(60)
    extend(producer, topic, ["kept"]).commit_transaction(60)
    extend(producer, topic, ["aborted", "last"]).abort_transaction(60)
    await_end(kafka, topic, 7)

    assert read_all(topic) == ["kept"]


def test_until_end_stops_at_an_open_transaction_and_loses_none_of_it(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, ["before"])
    producer = begin(kafka, topic, ["inside"])
    kafka.produce(topic, ["later"])

    assert values(run_host(pipeline(kafka, topic), "--until-end")) == ["before"]
    assert kafka.committed(group_of(topic), topic) == {0: 1}

    producer.commit_transaction(60)
    await_end(kafka, topic, 4)
    assert values(run_host(pipeline(kafka, topic), "--until-end")) == ["before", "inside", "later"]


def test_until_end_leaves_what_is_written_after_it_starts(kafka, start_host):
    topic = kafka.new_topic()
    kafka.produce(topic, ["held", "old"])
    host = start_host(pipeline(kafka, topic, bolt=holder("held"), max_pending=1), "--until-end")
    await_values(host, ["held"])

    kafka.produce(topic, ["new"])
    (host.folder / "release").touch()

    assert values(host.finish()) == ["held", "old"]
    assert kafka.committed(group_of(topic), topic) == {0: 2}


def test_until_end_ends_on_an_empty_topic(kafka, run_host):
    host = run_host(pipeline(kafka, kafka.new_topic(3), bolt=relay()), "--until-end")

    assert totals(host, "read") == (0,)


def test_a_new_partition_is_read_from_its_beginning_even_with_start_latest(kafka, start_host):
    topic = kafka.new_topic()
    kafka.produce(topic, ["too old"])
    refresh = QUICK_SESSION | {"topic.metadata.refresh.interval.ms": "500"}
    host = start_host(pipeline(kafka, topic, source={"start": "latest", "properties": refresh}))
    await_commit(host, kafka, topic, {0: 1})

    # Frozen, the host cannot meet the new partitions while they are still empty.
    with host.frozen():
        kafka.grow_topic(topic, 3)
        kafka.produce(topic, numbers(3))

    await_commit(host, kafka, topic, {0: 2, 1: 1, 2: 1})
    assert values(host.stop()) == numbers(3)
