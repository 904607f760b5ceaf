"""Generated Avro and Protobuf records go from Kafka to Kafka, and come back equal."""

import pytest

from tests.conformance.kit import subject
from tests.e2e.topologies import await_no_lag, pipeline
from tests.formats.generated_avro import AvroRecords
from tests.formats.generated_protobuf import ProtobufRecords
from tests.formats.samples import framed
from tests.support import Record

SEED, COUNT = 20, 400
KINDS = ["avro", "proto2", "proto3"]


class Relay:
    """A spout of generated records, and a sink for each sender. Both have only the registry."""

    def __init__(self, kind, seed, kafka, registry, folder):
        is_avro = kind == "avro"
        self.kafka, self.registry, self.source = kafka, registry, kafka.new_topic()
        self.records = AvroRecords(seed) if is_avro else ProtobufRecords(seed, kind, folder)
        language = "avro" if is_avro else "protobuf"
        self.id = registry.add(self.source, self.records.schema, schemaType=language.upper())
        self.format = {language: {"registry": registry.url, "subject": self.source}}
        self.sent = [self.records.sample() for _ in range(COUNT)]
        # Every conformance subject emits the `arg` of a tuple whose `do` is `echo`.
        kafka.produce(self.source, (Record(framed(self.id, it), "echo") for it in self.sent))
        outputs = [{"do": "key"}, {"arg": "value"}]
        self.topology = pipeline(kafka, self.source, format=self.format, outputs=outputs)
        self.topology |= {"bolts": {}, "sinks": {}}
        self.targets = []

    def add_bolt(self, name, language, **settings):
        bolt = {"command": subject(language), "inputs": ["in"], "outputs": ["arg"]}
        self.topology["bolts"][name] = bolt | settings
        self.add_sink(name)

    def add_sink(self, sender):
        self.targets.append(self.kafka.new_topic())
        to = {"topic": self.targets[-1], "value": "arg"}
        self.topology["sinks"][f"from_{sender}"] = {
            "inputs": sender,
            "kafka": to,
            "format": self.format,
        }

    def assert_equal(self, order=list):
        for target in self.targets:
            got = [record.value() for record in self.kafka.consume(target)]
            assert {record[:5] for record in got} == {framed(self.id, b"")}
            contents = order(self.records.content(record[5:]) for record in got)
            for content, sent in zip(
                contents, order(map(self.records.content, self.sent)), strict=True
            ):
                assert content == sent


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("turn", "language"), list(enumerate([None, "python", "ruby", "csharp"])))
def test_a_relay_changes_nothing(kafka, apicurio, run_host, tmp_path, kind, turn, language):
    relay = Relay(kind, SEED + turn, kafka, apicurio, tmp_path)
    if language:
        for codec in ("msgpack", "json"):
            relay.add_bolt(codec, language, serializer=codec)
    else:
        relay.add_sink("in")

    run_host(relay.topology, "--until-end")

    relay.assert_equal()


@pytest.mark.parametrize("kind", KINDS[:2])
def test_nor_does_one_in_transactions(kafka, apicurio, run_host, tmp_path, kind):
    relay = Relay(kind, SEED, kafka, apicurio, tmp_path)
    relay.add_bolt("echo", "python")
    relay.topology["exactly_once"] = {"topic": f"{relay.source}-journal", "interval": "50ms"}

    run_host(relay.topology, "--until-end")

    relay.assert_equal(sorted)


@pytest.mark.parametrize("kind", KINDS[:2])
def test_nor_does_one_through_a_repartition_topic(kafka, apicurio, start_host, tmp_path, kind):
    relay = Relay(kind, SEED, kafka, apicurio, tmp_path)
    relay.add_bolt("echo", "python", inputs=[{"from": "in", "grouping": {"fields": ["do"]}}])
    relay.topology["cluster"] = {"partitions": 1, "topic_prefix": f"{relay.source}-"}

    host = start_host(relay.topology)
    await_no_lag(host, kafka, relay.source)
    host.wait_until(lambda: kafka.end_offsets(relay.targets[0]) == {0: COUNT}, "every record")
    host.stop()

    relay.assert_equal(sorted)
