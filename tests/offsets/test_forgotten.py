"""Kafka drops a group's offsets, or the records that they point at."""

import pytest

from tests.batches.helpers import send
from tests.offsets.relays import Relay, both_guarantees


@both_guarantees
def test_a_backlog_is_read_if_the_journal_knows_of_it_and_else_logged(
    kafka, run_host, exactly_once
):
    relay = Relay(kafka, exactly_once, 2, start="latest")
    relay.send(range(4))
    passes_over = f"no offsets in {relay.source}, so `start` passes over up to %d records"
    assert passes_over % 4 in run_host(relay.topology, "--until-end").log
    relay.send(range(4, 10))
    kafka.admin.delete_consumer_groups([relay.group])[relay.group].result()

    log = run_host(relay.topology, "--until-end").log

    if exactly_once:
        assert (relay.copied(), "passes over" in log) == (list(range(4, 10)), False)
    else:
        assert passes_over % 10 in log


def test_a_commit_in_one_topic_shows_that_another_has_lost_its_offsets(kafka, run_host):
    relay, other = Relay(kafka, False, start="latest"), kafka.new_topic()
    run_host(relay.topology, "--until-end")
    relay.topology["spouts"]["numbers"]["kafka"]["topics"].append(other)
    send(kafka, other, [1])
    assert f"no offsets in {other}" in run_host(relay.topology, "--until-end").log
    relay.recreate()
    relay.send([2, 3])

    log = run_host(relay.topology, "--until-end").log

    assert f"has lost its offsets in {relay.source}" in log
    assert relay.copied() == [2, 3]


@both_guarantees
@pytest.mark.parametrize("policy", ["fail", "earliest"])
def test_records_are_deleted_ahead_of_a_running_host(kafka, start_host, exactly_once, policy):
    relay = Relay(kafka, exactly_once, on_out_of_range=policy)
    relay.topology["kafka"]["properties"] |= {
        "session.timeout.ms": "30000",
        "partition.assignment.strategy": "cooperative-sticky",
    }
    relay.send(range(5))
    host = start_host(relay.topology)
    relay.await_no_lag(host)

    with host.frozen():
        # A fetch that the broker is holding takes the first of these.
        relay.send([5])
        relay.send(range(6, 20))
        kafka.delete_records(relay.source, {0: 15})

    if policy == "fail":
        assert "is out of range" in host.finish(1).log
        assert relay.committed()[0] <= 6
    else:
        relay.await_no_lag(host)
        assert host.stop().log.count("were deleted before they were read") == 1
        assert set(relay.copied()) - {5} == {*range(5), *range(15, 20)}


@both_guarantees
def test_nothing_is_committed_for_an_offset_out_of_range(kafka, run_host, exactly_once):
    relay = Relay(kafka, exactly_once)
    relay.send(range(10))
    kafka.commit(relay.group, relay.source, {0: 2})
    kafka.delete_records(relay.source, {0: 5})

    assert "offset 2 of" in run_host(relay.topology, code=1).log

    offset, _, metadata = relay.last_commit()
    assert (offset, metadata) == (2, None)
