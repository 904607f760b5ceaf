"""The scenario with Storm's Kafka spout and bolt. Its group and output topic come from a filter."""

from tests.storm.scenarios import canonical, recorder, stream
from tests.support import Record
from tests.support.storm import call, kafka_spout

PARTITIONS = 3
EACH = 20
SERIALIZER = "org.apache.kafka.common.serialization.StringSerializer"


class Resume:
    name = "kafka"

    def __init__(self, kafka):
        self.kafka = kafka
        self.files = {}
        self.topic = kafka.new_topic(PARTITIONS)
        self.group = self.copies = None
        self.end = 0
        self.produce_more()

    def produce_more(self):
        """Adds records, with nil keys and a tombstone among them. Only these are then expected."""
        self.latest = [
            [self.topic, partition, offset, f"key {offset}" if offset % 4 else None, value]
            for partition in range(PARTITIONS)
            for offset in range(self.end, self.end + EACH)
            for value in [None if offset == self.end + 5 else f"é {partition} {offset}"]
        ]
        self.end += EACH
        records = [Record(value, key, partition) for _, partition, _, key, value in self.latest]
        self.kafka.produce(self.topic, records)

    def flags(self, workspace, group):
        """Starts a run in this group, and gives the flags that Flux and `import` both take."""
        self.group, self.copies = group, self.kafka.new_topic(PARTITIONS)
        path = workspace.folder / "run.properties"
        path.write_text(f"group={group}\ncopies={self.copies}\n")
        return "--filter", str(path)

    def flux(self):
        flux = kafka_spout("records", self.kafka.address, self.topic, "${group}")
        settings = {
            "bootstrap.servers": self.kafka.address,
            "key.serializer": SERIALIZER,
            "value.serializer": SERIALIZER,
        }
        producer = {
            "id": "producer",
            "className": "java.util.Properties",
            "configMethods": [call("put", name, value) for name, value in settings.items()],
        }
        mapper = {
            "id": "mapper",
            "className": "org.apache.storm.kafka.bolt.mapper.FieldNameBasedTupleToKafkaMapper",
            "constructorArgs": ["key", "value"],
        }
        copy = {
            "id": "copy",
            "className": "org.apache.storm.kafka.bolt.KafkaBolt",
            "configMethods": [
                call("withProducerProperties", {"ref": "producer"}),
                call("withTopicSelector", "${copies}"),
                call("withTupleToKafkaMapper", {"ref": "mapper"}),
            ],
        }
        return {
            "components": [*flux["components"], producer, mapper],
            "spouts": flux["spouts"],
            "bolts": [recorder("read"), copy],
            "streams": [stream("records", "read"), stream("records", "copy")],
        }

    def finished(self, journal):
        read = len(journal.of("read", "tuple")) >= len(self.latest)
        return read and self.kafka.lag(self.group, self.topic) == 0

    def outcome(self, journal):
        def text(part):
            return None if part is None else part.decode()

        copies = self.kafka.consume(self.copies)
        return {
            "tuples": canonical(one["values"] for one in journal.of("read", "tuple")),
            "copies": canonical([text(copy.key()), text(copy.value())] for copy in copies),
            "committed": self.kafka.committed(self.group, self.topic),
        }

    def expected(self):
        return {
            "tuples": canonical(self.latest),
            "copies": canonical(values[3:] for values in self.latest),
            "committed": dict.fromkeys(range(PARTITIONS), self.end),
        }
