"""Judges a run by its output topic alone: it believes nothing that the host says."""

from dataclasses import dataclass

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from tests.chaos.order import KeyOrder
from tests.support import Kafka, wait_until

PARTS_PER_RECORD = 2
# What the Ruby, Python and C# bolts have each added to a part that went the whole way.
TRAIL = b"rpc"


@dataclass
class Progress:
    """How far one slice of the input has come."""

    absent_parts: int
    # When the latest of its parts first reached the output, in epoch milliseconds.
    last_arrival: int = 0
    repeats: int = 0


class Checker:
    """Expects both parts of each record, for records numbered from 0 and sent in equal slices."""

    def __init__(self, kafka: Kafka, topic: str, slice_size: int) -> None:
        self.slices: list[Progress] = []
        self.garbled: list[bytes] = []
        self.order = KeyOrder()
        self._kafka = kafka
        self._topic = topic
        self._slice_parts = slice_size * PARTS_PER_RECORD
        self._seen = bytearray()
        self.outputs = 0
        self._consumer = kafka.consumer("checker")
        partitions = kafka.partitions(topic)
        self._consumer.assign([TopicPartition(topic, p, OFFSET_BEGINNING) for p in partitions])

    def close(self) -> None:
        self._consumer.close()

    def expect_slice(self) -> Progress:
        self._seen.extend(bytes(self._slice_parts))
        self.slices.append(Progress(self._slice_parts))
        return self.slices[-1]

    def read(self) -> int:
        """Takes in a little of the output, and returns how many outputs it has read in all."""
        for message in self._consumer.consume(2000, 0.005):
            # An error here is the broker's absence, which the client waits out.
            if message.error() is None:
                self._note(message.value() or b"", message.timestamp()[1])
        return self.outputs

    def read_to_end(self) -> None:
        total = sum(self._kafka.end_offsets(self._topic).values())
        while (before := self.outputs) < total:
            wait_until(lambda: self.read() > before, "the rest of the output")

    def missing_records(self) -> list[int]:
        absent = (part for part, seen in enumerate(self._seen) if not seen)
        return sorted({part // PARTS_PER_RECORD for part in absent})

    def _note(self, line: bytes, arrival: int) -> None:
        self.outputs += 1
        trail, number = line[: len(TRAIL)], line[len(TRAIL) :]
        if trail != TRAIL or not number.isdigit() or (part := int(number)) >= len(self._seen):
            self.garbled.append(line)
            return
        progress = self.slices[part // self._slice_parts]
        self.order.note(part // PARTS_PER_RECORD, is_repeat=bool(self._seen[part]))
        if self._seen[part]:
            progress.repeats += 1
        else:
            self._seen[part] = 1
            progress.absent_parts -= 1
            progress.last_arrival = max(progress.last_arrival, arrival)
