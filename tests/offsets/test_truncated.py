"""A broker comes back without its last records, and new ones take their offsets."""

import os
from contextlib import ExitStack, closing

from confluent_kafka import TopicPartition

from tests.offsets.relays import Relay
from tests.support import Kafka

KEPT, CUT, NEW = list(range(5)), list(range(5, 10)), list(range(100, 110))


def segment(folder, relay):
    return folder / f"broker/data/{relay.source}-0/{0:020}.log"


def commit_past_an_aborted_transaction(relay):
    """What a host commits that read its last record before the leader changed."""
    producer = relay.kafka.producer({"transactional.id": relay.source})
    producer.init_transactions()
    producer.begin_transaction()
    producer.produce(relay.source, "666")
    producer.flush()
    producer.abort_transaction()
    relay.send(NEW)
    assert relay.copied() == []
    with closing(relay.kafka.consumer(relay.group)) as consumer:
        place = TopicPartition(relay.source, 0, len(KEPT) + 2, leader_epoch=0)
        consumer.commit(offsets=[place], asynchronous=False)


def test_every_record_after_a_truncation_arrives(own_broker, start_host, run_host, tmp_path):
    """One restart serves every guarantee, policy and state of the host, as it takes so long."""
    kafka = Kafka(own_broker.address)
    running = [Relay(kafka, exactly_once) for exactly_once in (False, True)]
    stopped = [Relay(kafka, False), Relay(kafka, True, on_out_of_range="earliest")]
    untouched = Relay(kafka, False)
    untouched.send(KEPT)
    sizes, hosts = {}, {}
    for relay in running + stopped:
        # The running ones keep their place in their groups, and so find the truncation by fetching.
        relay.topology["kafka"]["properties"]["session.timeout.ms"] = "40000"
        if relay.exactly_once:
            # With no empty batches, it is not frozen in the middle of a transaction.
            relay.topology["exactly_once"] = {"interval": "1m", "batch_size": len(KEPT)}
        relay.send(KEPT)
        sizes[relay] = segment(tmp_path, relay).stat().st_size
        relay.send(CUT)
        hosts[relay] = start_host(relay.topology)
    for relay, host in hosts.items():
        relay.await_no_lag(host)
    for relay in stopped:
        hosts[relay].stop()

    with ExitStack() as frozen:
        for relay in running:
            frozen.enter_context(hosts[relay].frozen())
        own_broker.stop()
        for relay, size in sizes.items():
            os.truncate(segment(tmp_path, relay), size)
            for index in segment(tmp_path, relay).parent.glob("*index"):
                index.unlink()
        own_broker.start()
        for relay in sizes:
            relay.send(NEW)
    for relay in stopped:
        hosts[relay] = start_host(relay.topology)

    for relay, host in hosts.items():
        relay.await_no_lag(host)
        assert relay.copied() == KEPT + CUT + NEW
        assert host.stop().log.count("was truncated: Kafka has lost offsets 5 to 9") == 1
        assert relay.last_commit()[1] > 0

    commit_past_an_aborted_transaction(untouched)
    assert "truncated" not in run_host(untouched.topology, "--until-end").log
    assert untouched.copied() == NEW
