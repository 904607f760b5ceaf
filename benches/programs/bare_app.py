"""A bare confluent-kafka loop. It joins no group, and tracks and commits nothing."""

import json
from collections.abc import Iterator
from typing import Any

from confluent_kafka import Consumer, KafkaException, Producer, TopicPartition

from benches.programs.job import CONSUMER_TUNING, PRODUCER_TUNING, Job
from benches.programs.logic import KEPT_TYPE, Delays, Tally


def batches(consumer: Consumer) -> Iterator[list[Any]]:
    while True:
        yield consumer.consume(1000, 0.05)


def relay(consumer: Consumer, job: Job) -> None:
    tally = Tally()
    for batch in batches(consumer):
        for message in batch:
            if message.error():
                raise KafkaException(message.error())
            tally.relay(message.value().decode())


def parse_and_filter(consumer: Consumer, job: Job) -> None:
    tally = Tally()
    for batch in batches(consumer):
        for message in batch:
            if message.error():
                raise KafkaException(message.error())
            event = json.loads(message.value().decode())
            if event["type"] == KEPT_TYPE:
                tally.purchase(event["user"]["id"], event["amount"])


def count(consumer: Consumer, job: Job) -> None:
    tally = Tally()
    for batch in batches(consumer):
        for message in batch:
            if message.error():
                raise KafkaException(message.error())
            for word in message.value().decode().split():
                tally.word(word)


def copy(consumer: Consumer, job: Job) -> None:
    tally = Tally()
    producer = Producer(
        {"bootstrap.servers": job.brokers, "delivery.report.only.error": True, **PRODUCER_TUNING}
    )
    output = job.output
    for batch in batches(consumer):
        # The producer's queue holds 100,000.
        while len(producer) > 90_000:
            producer.poll(0.002)
        for message in batch:
            if message.error():
                raise KafkaException(message.error())
            producer.produce(output, tally.relay(message.value().decode()))
        producer.poll(0)


def latency(consumer: Consumer, job: Job) -> None:
    """Polls for one record at a time, since `consume` waits to fill its batch."""
    delays = Delays()
    while True:
        message: Any = consumer.poll(1)
        if message is not None:
            if message.error():
                raise KafkaException(message.error())
            delays.relay(message.value().decode())


def main(job: Job) -> None:
    consumer = Consumer(
        {
            "bootstrap.servers": job.brokers,
            "group.id": job.group,
            "enable.auto.commit": False,
            "enable.auto.offset.store": False,
            **CONSUMER_TUNING,
        }
    )
    consumer.list_topics(job.topic, timeout=30)
    share = range(job.index, job.partitions, job.processes)
    consumer.assign([TopicPartition(job.topic, partition, job.start) for partition in share])
    loops = {
        "relay": relay,
        "filter": parse_and_filter,
        "count": count,
        "copy": copy,
        "latency": latency,
    }
    loops[job.logic](consumer, job)


if __name__ == "__main__":
    main(Job.from_argument())
