"""Both ways between polybolt and confluent-kafka's own serializers, keys too."""

import json
import shutil

import pytest
from confluent_kafka.schema_registry import (
    Schema,
    SchemaReference,
    SchemaRegistryClient,
    header_schema_id_serializer,
    prefix_schema_id_serializer,
)
from confluent_kafka.schema_registry.avro import AvroDeserializer, AvroSerializer
from confluent_kafka.schema_registry.json_schema import JSONDeserializer, JSONSerializer
from confluent_kafka.schema_registry.protobuf import ProtobufDeserializer, ProtobufSerializer
from confluent_kafka.serialization import SerializationContext
from google.protobuf.json_format import ParseDict

from tests.e2e.topologies import pipeline, rows
from tests.formats.samples import DEAD, PROTOS, letter_errors, messages, record, saved, writing
from tests.support import Record

FRAMINGS = {
    "confluent": prefix_schema_id_serializer,
    "confluent_header": header_schema_id_serializer,
}
DRAFT = "http://json-schema.org/draft-07/schema#"
LINE = {"sku": "tea", "price": {"currency": "EUR", "cents": -250}}
OLD = {
    "id": 2**62,
    "state": "PAID",
    "lines": [LINE],
    "stock": {"tea": 3},
    "placed": "2026-01-31T12:00:00.500Z",
    "coupon": None,
}
# Their Avro deserializer refuses a key of under six bytes, even with its id in a header.
NEW_ID = 2**40
NEW = OLD | {"id": NEW_ID, "coupon": "", "note": "by the door"}
MONEY = record("shop.Money", currency="string", cents="long")
ORDER_FIELDS = {
    "id": "long",
    "state": {"type": "enum", "name": "State", "symbols": ["NEW", "PAID"]},
    "lines": {"type": "array", "items": record("Line", sku="string", price="shop.Money")},
    "stock": {"type": "map", "values": "int"},
    "placed": "string",
    "coupon": ["null", "string"],
}


class Avro:
    """Each format's schemas are those of the key, of the old value and of the new."""

    name = "avro"

    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        client.register_schema("money", Schema(json.dumps(MONEY)))
        self.schemas = [
            record("OrderKey", id="long"),
            record("shop.Order", **ORDER_FIELDS),
            record("shop.Order", **ORDER_FIELDS, note=("string", "")),
        ]

    def serialize(self, index, value, context, settings):
        references = [SchemaReference("shop.Money", "money", 1)] if index else []
        schema = Schema(json.dumps(self.schemas[index]), "AVRO", references)
        return AvroSerializer(self.client, schema, conf=settings)(value, context)

    def assert_holds(self, index, value, data, context):
        assert AvroDeserializer(self.client)(data, context) == value

    def file(self, index):
        whole = json.dumps(self.schemas[index]).replace('"shop.Money"', json.dumps(MONEY))
        return {"schema": saved(self.folder, json.loads(whole), f"{index}.avsc")}


class Json:
    name = "json"

    def __init__(self, client, folder):
        self.client, self.folder = client, folder
        self.schemas = [
            {"$schema": DRAFT, "title": "Order", "type": "object", "required": list(value)}
            for value in (["id"], OLD, NEW)
        ]

    def serialize(self, index, value, context, settings):
        schema = json.dumps(self.schemas[index])
        return JSONSerializer(schema, self.client, conf=settings)(value, context)

    def assert_holds(self, index, value, data, context):
        assert JSONDeserializer(None, schema_registry_client=self.client)(data, context) == value

    def file(self, index):
        return {"schema": saved(self.folder, self.schemas[index], f"{index}.json")}


class Protobuf:
    name = "protobuf"

    def __init__(self, client, folder):
        self.client = client
        changed = shutil.copytree(PROTOS, folder / "changed")
        order = changed / "shop/order.proto"
        order.write_text(order.read_text().replace("= 6;", "= 6; string note = 7;"))
        self.roots = [PROTOS, PROTOS, changed]
        old, new = messages(PROTOS, folder), messages(changed, folder)
        self.classes = [old["shop.OrderKey"], old["shop.Order"], new["shop.Order"]]

    def serialize(self, index, value, context, settings):
        kind = self.classes[index]
        return ProtobufSerializer(kind, self.client, settings)(ParseDict(value, kind()), context)

    def assert_holds(self, index, value, data, context):
        kind = self.classes[index]
        assert ProtobufDeserializer(kind, {}, self.client)(data, context) == ParseDict(
            value, kind()
        )

    def file(self, index):
        root = self.roots[index]
        name = self.classes[index].DESCRIPTOR.name
        return {"file": root / "shop/order.proto", "import_paths": [root], "message": name}


@pytest.fixture
def framing():
    return "confluent"


@pytest.fixture
def registry(request, framing):
    """Only newer registries than Apicurio's have the GUIDs that go in a header."""
    return request.getfixturevalue("apicurio" if framing == "confluent" else "stand_in")


@pytest.fixture
def client(registry):
    with SchemaRegistryClient({"url": registry.url}) as opened:
        yield opened


@pytest.fixture(params=[Avro, Protobuf, Json])
def kind(request, client, tmp_path):
    return request.param(client, tmp_path)


def serialized(kind, topic, index, value, framing="confluent"):
    headers, settings = [], {"schema.id.serializer": FRAMINGS[framing]}
    key_context, context = (SerializationContext(topic, part, headers) for part in ("key", "value"))
    key = kind.serialize(0, {"id": value["id"]}, key_context, settings)
    return Record(kind.serialize(index, value, context, settings), key, headers=headers)


def assert_holds(kind, message, index, value):
    def context(part):
        return SerializationContext(message.topic(), part, message.headers())

    kind.assert_holds(0, {"id": value["id"]}, message.key(), context("key"))
    kind.assert_holds(index, value, message.value(), context("value"))


@pytest.mark.parametrize("framing", FRAMINGS)
def test_what_their_serializers_write_is_read(kafka, registry, run_host, kind, framing):
    topic = kafka.new_topic()
    sent = [
        serialized(kind, topic, index, value, framing)
        for index, value in [(1, OLD), (2, NEW), (1, OLD | {"id": 13})]
    ]
    kafka.produce(topic, [*sent, Record(None, sent[1].key, headers=sent[1].headers)])
    found = {"framing": "confluent"} if kind.name == "json" else {"registry": registry.url}
    formats = {"format": {kind.name: found}, "key_format": {kind.name: found}}
    outputs = ["key", "key.id", "value", "value.lines[0].price.cents"]
    topology = pipeline(kafka, topic, outputs=outputs, where={"key.id": {"not": 13}}, **formats)

    host = run_host(topology, "--until-end")

    def row(number, value, cents):
        if value and kind.name == "protobuf":
            value = value | {"placed": "2026-01-31T12:00:00.5Z"}
        return {"key": {"id": number}, "id": number, "value": value, "cents": cents}

    assert rows(host) == [row(2**62, OLD, -250), row(NEW_ID, NEW, -250), row(NEW_ID, None, None)]


@pytest.mark.parametrize("framing", FRAMINGS)
def test_what_is_written_their_deserializers_read(kafka, registry, run_host, kind, framing):
    topic = kafka.new_topic()
    versions = [(1, OLD), (2, NEW)]
    for index, value in versions:
        key, own = (
            {kind.name: {"registry": registry.url, "framing": framing, **kind.file(part)}}
            for part in (0, index)
        )
        tuples = [{"k": {"id": value["id"]}, **value}]
        sink = {"topic": topic, "key": "k"}
        if kind.name == "json":
            tuples, sink = [{"k": tuples[0]["k"], "v": value}], sink | {"value": "v"}
        run_host(writing(kafka, tuples, sink, format=own, key_format=key), "--until-end")

    for message, (index, value) in zip(kafka.consume(topic), versions, strict=True):
        assert_holds(kind, message, index, value)
        assert bool(message.headers()) == (framing == "confluent_header")
    assert [len(registry.versions(f"{topic}-{part}")) for part in ("key", "value")] == [1, 2]


def test_with_no_file_a_sink_writes_the_latest_version(kafka, apicurio, run_host, kind):
    topic = kafka.new_topic()
    theirs = [serialized(kind, topic, 1, OLD), serialized(kind, topic, 2, NEW)][-1]
    key, value = ({kind.name: {"registry": apicurio.url}} for _ in range(2))
    if kind.name == "protobuf":
        value["protobuf"]["message"] = "shop.Order"
    tuples = [{"k": {"id": NEW_ID}, "v": NEW}, {"k": {"id": NEW_ID}, "v": None}]
    sink = {"topic": topic, "key": "k", "value": "v"}

    run_host(writing(kafka, tuples, sink, format=value, key_format=key), "--until-end")

    message, tombstone = kafka.consume(topic)
    assert_holds(kind, message, 2, NEW)
    assert message.value()[:5] == theirs.value[:5]
    assert (tombstone.key(), tombstone.value()) == (message.key(), None)


def test_a_nested_message_is_found_by_its_indexes(kafka, apicurio, client, run_host, tmp_path):
    source, target = kafka.new_topic(), kafka.new_topic()
    protobuf = Protobuf(client, tmp_path)
    protobuf.classes.append(protobuf.classes[1].Line)
    context = SerializationContext(source, "value")
    sent = [protobuf.serialize(3, LINE, context, {}), protobuf.serialize(1, OLD, context, {})]
    kafka.produce(source, sent)
    lines = {"registry": apicurio.url, **protobuf.file(2), "message": "Order.Line"}
    topology = pipeline(kafka, source, format={"protobuf": lines}, dead_letters=DEAD)
    copy = {"topic": target, "value": "value"}
    topology["sinks"]["copy"] = {"inputs": "in", "kafka": copy, "format": {"protobuf": lines}}

    host = run_host(topology, "--until-end")

    assert rows(host) == [{"value": LINE}]
    assert "it is a `shop.Order`, not a `shop.Order.Line`" in letter_errors(host)[1]
    [message] = kafka.consume(target)
    assert message.value()[5:] == sent[0][5:]
    protobuf.assert_holds(3, LINE, message.value(), SerializationContext(target, "value"))


def test_protobuf_is_read_by_a_registrys_source_text_or_by_a_file(
    kafka, apicurio, run_host, tmp_path
):
    money, order = ((PROTOS / f"shop/{name}.proto").read_text() for name in ("money", "order"))
    apicurio.add("money-as-text", money, schemaType="PROTOBUF")
    imports = [{"name": "shop/money.proto", "subject": "money-as-text", "version": 1}]
    number = apicurio.add("orders", order, schemaType="PROTOBUF", references=imports)
    body = ParseDict(OLD, messages(PROTOS, tmp_path)["shop.Order"]()).SerializeToString()
    framed, bare = kafka.new_topic(), kafka.new_topic()
    kafka.produce(framed, [b"\0" + number.to_bytes(4) + b"\x02\x02" + body])
    kafka.produce(bare, [body])
    by_file = {"file": PROTOS / "shop/order.proto", "import_paths": PROTOS, "message": "shop.Order"}

    for topic, found in [(framed, {"registry": apicurio.url}), (bare, by_file)]:
        spout = {"format": {"protobuf": found}, "outputs": ["value.lines", "value.stock.tea"]}
        host = run_host(pipeline(kafka, topic, **spout), "--until-end")

    assert rows(host) == [{"lines": [LINE], "tea": 3}] * 2
