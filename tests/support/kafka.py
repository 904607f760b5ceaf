"""An independent client: makes topics, writes and reads records, and looks at groups."""

import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from typing import Any

from confluent_kafka import (
    OFFSET_BEGINNING,
    Consumer,
    KafkaError,
    KafkaException,
    Message,
    Producer,
    TopicCollection,
    TopicPartition,
)
from confluent_kafka.admin import AdminClient, OffsetSpec
from confluent_kafka.cimpl import NewPartitions, NewTopic

from tests.support.system import wait_until

TIMEOUT = 60


@dataclass(frozen=True, slots=True)
class Record:
    """A record to write. A value of None is a tombstone; a timestamp of 0 is the time now."""

    value: bytes | str | None
    key: bytes | str | None = None
    partition: int = -1
    timestamp: int = 0
    headers: Sequence[tuple[str, bytes | None]] = ()


class Kafka:
    """Offsets go in and out as {partition: offset}."""

    def __init__(self, address: str) -> None:
        self.address = address
        self._settings: dict[str, Any] = {
            "bootstrap.servers": address,
            "log_level": 0,
            "reconnect.backoff.max.ms": 300,
        }
        self.admin = AdminClient(self._settings)

    def is_serving(self) -> bool:
        """Whether every partition has a leader and the group coordinator answers."""
        cluster = self.admin.list_topics(timeout=1)
        leaders = [p.leader for t in cluster.topics.values() for p in t.partitions.values()]
        if not cluster.brokers or -1 in leaders:
            return False
        # The first question about a group also makes the broker create its offsets topic.
        with closing(self.consumer("probe")) as consumer:
            consumer.committed([TopicPartition("probe", 0)], timeout=2)
        return True

    def create_topic(
        self, name: str, partitions: int = 1, config: Mapping[str, str] | None = None
    ) -> str:
        topic = NewTopic(name, partitions, config=dict(config or {}))
        self.admin.create_topics([topic])[name].result(TIMEOUT)
        self._await_partitions(name, partitions)
        return name

    def new_topic(self, partitions: int = 1, config: Mapping[str, str] | None = None) -> str:
        """Makes a topic with a name of its own, so that tests can share a broker."""
        return self.create_topic(f"topic-{uuid.uuid4().hex[:12]}", partitions, config)

    def grow_topic(self, topic: str, partitions: int) -> None:
        self.admin.create_partitions([NewPartitions(topic, partitions)])[topic].result(TIMEOUT)
        self._await_partitions(topic, partitions)

    def delete_topic(self, topic: str) -> None:
        self.admin.delete_topics([topic])[topic].result(TIMEOUT)

    def delete_records(self, topic: str, before: Mapping[int, int]) -> None:
        for deletion in self.admin.delete_records(_positions(topic, before)).values():
            deletion.result(TIMEOUT)

    def partitions(self, topic: str) -> list[int]:
        found = self.admin.list_topics(topic, timeout=TIMEOUT).topics[topic]
        if found.error:
            raise KafkaException(found.error)
        return sorted(found.partitions)

    def topic_id(self, topic: str) -> str:
        """As Kafka's tools print it."""
        found = self.admin.describe_topics(TopicCollection([topic]))[topic].result(TIMEOUT)
        return str(found.topic_id).replace("+", "-").replace("/", "_")

    def producer(self, settings: Mapping[str, object] | None = None) -> Producer:
        # One request at a time keeps the order, without the slow start of an idempotent producer.
        return Producer({**self._settings, "max.in.flight": 1, **(settings or {})})

    def produce(
        self,
        topic: str,
        records: Iterable[Record | bytes | str],
        settings: Mapping[str, object] | None = None,
    ) -> None:
        """Writes records, and raises unless the broker has taken them all.

        A bare value goes to the partitions in turn, so that each gets its share.
        """
        failures: list[KafkaError] = []
        producer = self.producer(
            {
                "delivery.report.only.error": True,
                "on_delivery": lambda error, _: failures.append(error),
                **(settings or {}),
            }
        )
        count = len(self.partitions(topic))
        for index, record in enumerate(records):
            while not _offer(producer, topic, record, index % count):
                producer.poll(0.05)
        unsent = producer.flush(TIMEOUT)
        if failures:
            raise KafkaException(failures[0])
        if unsent:
            raise TimeoutError(f"{unsent} records did not reach {topic}")

    def consume(self, topic: str) -> Iterator[Message]:
        """Yields every committed record that the topic holds now, each partition's in order."""
        unfinished = set(self.partitions(topic))
        consumer = self.consumer("reader", {"enable.partition.eof": True})
        try:
            consumer.list_topics(topic, timeout=TIMEOUT)
            consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in unfinished])
            while unfinished:
                for message in wait_until(lambda: consumer.consume(10_000, 0.02), topic, TIMEOUT):
                    error = message.error()
                    if error is None:
                        yield message
                    elif error.code() == KafkaError._PARTITION_EOF:
                        unfinished -= {message.partition()}
                    else:
                        raise KafkaException(error)
        finally:
            consumer.close()

    def consume_decided(self, topic: str) -> Iterator[Message]:
        """The same, once every transaction in the topic has ended."""
        with closing(self.consumer("reader")) as reader:

            def is_decided() -> bool:
                ends = [(TopicPartition(topic, p), at) for p, at in self.end_offsets(topic).items()]
                return all(reader.get_watermark_offsets(p, TIMEOUT)[1] == at for p, at in ends)

            wait_until(is_decided, f"the transactions in {topic} to end")
        return self.consume(topic)

    def consumer(self, group: str, settings: Mapping[str, object] | None = None) -> Consumer:
        """A consumer that commits nothing by itself. The caller closes it."""
        return Consumer(
            {
                **self._settings,
                "group.id": group,
                "enable.auto.commit": False,
                "fetch.wait.max.ms": 10,
                "fetch.queue.backoff.ms": 10,
                **(settings or {}),
            }
        )

    def end_offsets(self, topic: str) -> dict[int, int]:
        """The log's ends, past any open transaction."""
        asked = {TopicPartition(topic, p): OffsetSpec.latest() for p in self.partitions(topic)}
        answers = self.admin.list_offsets(asked, request_timeout=TIMEOUT)
        return {where.partition: answer.result().offset for where, answer in answers.items()}

    def committed(self, group: str, topic: str) -> dict[int, int]:
        """A group's offsets. Partitions that have none are left out."""
        # Not through the admin client, which crashes when told that the coordinator has moved.
        asked = [TopicPartition(topic, partition) for partition in self.partitions(topic)]
        with closing(self.consumer(group)) as consumer:
            found = _checked(consumer.committed(asked, timeout=TIMEOUT))
        return {where.partition: where.offset for where in found if where.offset >= 0}

    def commit(
        self, group: str, topic: str, offsets: Mapping[int, int], metadata: str = ""
    ) -> None:
        """Sets the offsets of a group, which must have no members."""
        positions = [TopicPartition(topic, p, offset, metadata) for p, offset in offsets.items()]
        with closing(self.consumer(group)) as consumer:
            _checked(consumer.commit(offsets=positions, asynchronous=False))

    def lag(self, group: str, topic: str) -> int:
        """Offsets between the group and the log's ends. No offset counts as 0."""
        committed = self.committed(group, topic)
        return sum(end - committed.get(p, 0) for p, end in self.end_offsets(topic).items())

    def assignments(self, group: str) -> list[list[int]]:
        """The partitions that each member of a group holds."""
        answer = self.admin.describe_consumer_groups([group], request_timeout=TIMEOUT)[group]
        try:
            members = answer.result().members
        except KafkaException as error:
            if error.args[0].code() != KafkaError.GROUP_ID_NOT_FOUND:
                raise
            members = []
        return [sorted(p.partition for p in m.assignment.topic_partitions) for m in members]

    def _await_partitions(self, topic: str, count: int) -> None:
        def all_led() -> bool:
            try:
                return len(self.end_offsets(topic)) == count
            except KafkaException:
                return False

        wait_until(all_led, f"{count} partitions of {topic}")


def metadata_of(position: TopicPartition) -> str:
    """A commit's metadata, if it is a flat JSON object. The client reads on past its end."""
    try:
        text = position.metadata or ""
    except UnicodeDecodeError as error:
        text = error.object.decode(errors="replace")
    return text[: text.find("}") + 1]


def _positions(topic: str, offsets: Mapping[int, int]) -> list[TopicPartition]:
    return [TopicPartition(topic, partition, offset) for partition, offset in offsets.items()]


def _checked(positions: list[TopicPartition]) -> list[TopicPartition]:
    for position in positions:
        if position.error:
            raise KafkaException(position.error)
    return positions


def _offer(producer: Producer, topic: str, record: Record | bytes | str, turn: int) -> bool:
    """Queues a record, unless the producer's queue is full."""
    try:
        if isinstance(record, Record):
            producer.produce(
                topic,
                record.value,
                record.key,
                record.partition,
                timestamp=record.timestamp,
                headers=list(record.headers),
            )
        else:
            producer.produce(topic, record, None, turn)
    except BufferError:
        return False
    return True
