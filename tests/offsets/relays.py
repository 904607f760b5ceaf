"""A topology that copies one topic to another, under either guarantee."""

import json
from contextlib import closing

import pytest
from confluent_kafka import TopicPartition

from tests.batches.helpers import group_of, journal_of, numbers_in, relay, send
from tests.support.kafka import metadata_of

both_guarantees = pytest.mark.parametrize("exactly_once", [False, True], ids=["plain", "exact"])


class Relay:
    """`keys` add to the spout's `kafka` section."""

    def __init__(self, kafka, exactly_once, partitions=1, **keys):
        self.kafka, self.exactly_once = kafka, exactly_once
        self.source, self.output = kafka.new_topic(partitions), kafka.new_topic()
        self.group, self.journal = group_of(self.output), journal_of(self.output)
        self.topology = relay(kafka, self.source, self.output, keys)
        if not exactly_once:
            self.topology["exactly_once"] = False

    def send(self, numbers):
        send(self.kafka, self.source, numbers)

    def copied(self):
        return numbers_in(self.kafka, self.output)

    def committed(self):
        return self.kafka.committed(self.group, self.source)

    def await_no_lag(self, host):
        ends = self.kafka.end_offsets(self.source)
        host.wait_until(lambda: self.committed() == ends, f"the commit of {ends}")

    def recreate(self, partitions=1):
        self.kafka.delete_topic(self.source)
        self.kafka.create_topic(self.source, partitions)

    def topic_id(self):
        return self.kafka.topic_id(self.source)

    def last_commit(self):
        """The offset, leader epoch and metadata of partition 0."""
        with closing(self.kafka.consumer(self.group)) as consumer:
            (found,) = consumer.committed([TopicPartition(self.source, 0)], timeout=60)
        return found.offset, found.leader_epoch, json.loads(metadata_of(found) or "null")
