"""A topic is deleted and created again, and soon holds more records than had been read."""

import json

import pytest

from tests.batches.helpers import kill_at, stored_journal
from tests.chaos.totals import Totals
from tests.offsets.relays import Relay, both_guarantees

OLD, NEW = list(range(100)), list(range(1000, 1300))
RECREATED = "was deleted and created again"


def read_and_recreate(relay, start_host, partitions=1):
    """The host is frozen meanwhile, so it never finds its offset past the new topic's end."""
    if relay.exactly_once:
        relay.topology["kafka"]["properties"]["session.timeout.ms"] = "30000"
        # With no empty batches, it is not frozen in the middle of a transaction.
        relay.topology["exactly_once"] = {"interval": "1m", "batch_size": len(OLD)}
    relay.send(OLD)
    host = start_host(relay.topology)
    relay.await_no_lag(host)
    with host.frozen():
        relay.recreate(partitions)
        relay.send(NEW)
    return host


@both_guarantees
def test_a_commit_names_its_topic_id_and_leader_epoch(kafka, run_host, exactly_once):
    relay = Relay(kafka, exactly_once)
    relay.send(OLD)
    kafka.commit(relay.group, relay.source, {0: 90})
    metadata = {"polybolt": 1, "topic_id": relay.topic_id()}

    run_host(relay.topology, "--until-end")
    assert relay.copied() == OLD[90:]
    assert relay.last_commit() == (100, 0, metadata)

    run_host(relay.topology, "numbers", "--to", "earliest", command="seek")
    assert relay.last_commit() == (0, 0, metadata)


@both_guarantees
def test_a_running_host_stops_and_commits_nothing(kafka, start_host, run_host, exactly_once):
    relay = Relay(kafka, exactly_once)

    host = read_and_recreate(relay, start_host).finish(1)

    assert f"the topic {relay.source} {RECREATED}" in host.log
    assert relay.committed() == {}
    if exactly_once:
        assert RECREATED in run_host(relay.topology, code=1).log
        assert (relay.copied(), relay.committed()) == (OLD, {})
    else:
        # Kafka has dropped the group's offsets with the topic.
        run_host(relay.topology, "--until-end")
        assert sorted(set(relay.copied())) == OLD + NEW


@pytest.mark.parametrize(
    ("exactly_once", "partitions", "protocol"),
    [(False, 1, "classic"), (False, 2, "consumer"), (True, 1, "classic"), (True, 2, "classic")],
)
def test_a_running_host_can_move_to_the_oldest_record(
    kafka, start_host, exactly_once, partitions, protocol
):
    relay = Relay(kafka, exactly_once, partitions, on_out_of_range="earliest")
    if protocol == "consumer":
        relay.topology["kafka"]["properties"] = {}
        relay.topology["spouts"]["numbers"]["kafka"]["properties"] = {"group.protocol": protocol}

    host = read_and_recreate(relay, start_host)
    host.wait_until(lambda: set(relay.copied()) == {*OLD, *NEW}, "the new topic's records")
    relay.await_no_lag(host)

    assert host.stop().log.count(RECREATED) == 1
    assert relay.last_commit()[2]["topic_id"] == relay.topic_id()
    assert not exactly_once or relay.copied() == OLD + NEW


def test_a_running_host_finds_a_new_topic_that_is_shorter(kafka, start_host):
    relay = Relay(kafka, exactly_once=False)
    relay.send(OLD)
    host = start_host(relay.topology)
    relay.await_no_lag(host)

    kafka.delete_topic(relay.source)
    host.wait_for_log("does not exist")
    kafka.create_topic(relay.source)

    assert RECREATED in host.finish(1).log
    assert relay.committed() == {}


def read_stop_and_recreate(relay, run_host):
    relay.send(OLD)
    run_host(relay.topology, "--until-end")
    offset, _, metadata = relay.last_commit()
    relay.recreate()
    relay.send(NEW)
    if not relay.exactly_once:
        # A commit that was under way arrives in the new topic.
        relay.kafka.commit(relay.group, relay.source, {0: offset}, json.dumps(metadata))


@both_guarantees
def test_a_stopped_host_fails_at_every_start_until_it_is_moved(kafka, run_host, exactly_once):
    relay = Relay(kafka, exactly_once)
    read_stop_and_recreate(relay, run_host)

    for _ in range(2):
        assert RECREATED in run_host(relay.topology, "--until-end", code=1).log
    assert relay.copied() == OLD

    run_host(relay.topology, "numbers", "--to", "earliest", command="seek")
    run_host(relay.topology, "--until-end")
    assert relay.copied() == OLD + NEW


@both_guarantees
def test_a_stopped_host_can_move_to_the_oldest_record(kafka, run_host, exactly_once):
    relay = Relay(kafka, exactly_once, on_out_of_range="earliest")
    read_stop_and_recreate(relay, run_host)

    assert RECREATED in run_host(relay.topology, "--until-end").log

    assert relay.copied() == OLD + NEW
    if exactly_once:
        logs = stored_journal(kafka, relay.journal)["logs"][relay.group]
        assert logs == {relay.source: {"id": relay.topic_id(), "leader_epochs": {"0": 0}}}


def test_an_unfinished_batch_is_not_replayed_from_a_new_topic(kafka, run_host, tmp_path):
    totals = Totals(kafka, tmp_path, kafka.new_topic())
    topology = totals.topology(shards=1, interval="1m", batch_size=100)
    topology["spouts"]["numbers"]["kafka"]["on_out_of_range"] = "earliest"
    totals.send(OLD)
    kill_at("before the state stores", totals, topology, tmp_path)
    kafka.delete_topic(totals.input)
    kafka.create_topic(totals.input)
    totals.send(NEW)

    assert "it needs offsets 0 to 99" in run_host(topology, code=1).log
    assert totals.counted() == 0


def test_a_redrive_begins_again_in_a_new_topic_of_letters(kafka, run_host):
    relay, letters = Relay(kafka, exactly_once=True), kafka.new_topic()
    spout = relay.topology["spouts"]["numbers"]
    spout["dead_letters"] = {"kafka": {"topic": letters}}

    # These are numbers as text, and not as JSON.
    for records in (["01"], ["02", "03"]):
        kafka.delete_topic(letters)
        kafka.create_topic(letters)
        relay.send(records)
        spout["format"] = "json"
        run_host(relay.topology, "--until-end")
        spout["format"] = "text"
        redrive = run_host(relay.topology, command="redrive")

    assert f"the topic {letters} {RECREATED}" in redrive.log
    assert relay.copied() == [1, 2, 3]
