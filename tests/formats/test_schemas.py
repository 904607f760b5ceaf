"""Schemas as registries hold them, and as Java's Avro and Kafka Connect write them."""

import io
import json

import fastavro
import pytest

from tests.e2e.topologies import pipeline, rows
from tests.formats.samples import DEAD, avro, framed, letter_errors, record, saved, writing

CONNECT = """syntax = "proto3"; package db;
option (acme.owner) = "billing";
message Value {
  option (confluent.message_meta) = { doc: "a row" };
  int32 id = 1 [(confluent.field_meta) = { params: [{ key: "connect.type", value: "int16" }] }];
  repeated int32 flags = 2 [deprecated = true, (confluent.field_meta).doc = "bits"];
  enum State { NEW = 0 [(confluent.enum_value_meta) = { doc: "fresh" }]; }
}"""
MAP = "map<string, int32> stock = 1;"
# What Confluent's registry makes of a descriptor that has that map.
SPELT_OUT = """repeated StockEntry stock = 1;
  message StockEntry { option map_entry = true; string key = 1; int32 value = 2; }"""
OUTER = 'syntax = "proto3"; message Outer {{ {} message Inner {{ string name = 1; }} }}'
GOOGLE_TYPES = {
    "calendar_period": "CalendarPeriod",
    "color": "Color",
    "datetime": "DateTime",
    "dayofweek": "DayOfWeek",
    "decimal": "Decimal",
    "expr": "Expr",
    "fraction": "Fraction",
    "interval": "Interval",
    "month": "Month",
    "phone_number": "PhoneNumber",
    "postal_address": "PostalAddress",
    "quaternion": "Quaternion",
}
JAVAS = """// A "fault", as Java's tools write one.
{"type": "error", "name": "Fault", "doc": null, "fields": [
  {"name": "größe", "type": "int", "doc": null}, /* not // a line */
  {"name": "level", "type": {"type": "enum", "name": "Level", "symbols": ["höch", "low"]}},
  {"name": "inner", "type": {"type": "record", "name": "Inner", "namespace": "a.b", "fields": [
    {"name": "again", "type": "Level", "doc": "see http://example.com/*"},
    {"name": "ratio", "type": "double", "default": "NaN"}]}}]}"""


def read(kafka, run_host, records, format):
    topic = kafka.new_topic()
    kafka.produce(topic, records)
    host = run_host(pipeline(kafka, topic, format=format, dead_letters=DEAD), "--until-end")
    return [row["value"] for row in rows(host)], letter_errors(host)


def written(kafka, run_host, value, format):
    topic = kafka.new_topic()
    sink = {"topic": topic, "value": "v"}
    run_host(writing(kafka, [{"v": value}], sink, format=format), "--until-end")
    [message] = kafka.consume(topic)
    return message.value()


def add_proto(registry, subject, text, **rest):
    return registry.add(subject, text, schemaType="PROTOBUF", **rest)


def test_custom_options_need_no_import(kafka, apicurio, run_host):
    sent = framed(add_proto(apicurio, "connect", CONNECT), b"\0\x08\x05\x12\x02\x01\x02")
    format = {"protobuf": {"registry": apicurio.url, "subject": "connect"}}

    assert read(kafka, run_host, [sent], format) == ([{"id": 5, "flags": [1, 2]}], {})
    assert written(kafka, run_host, {"id": 5, "flags": [1, 2]}, format) == sent


@pytest.mark.parametrize(("stock", "index"), [(MAP, 0), (SPELT_OUT, 1)], ids=["map", "entry"])
def test_indexes_count_the_messages_that_are_written_in_the_text(
    kafka, apicurio, run_host, stock, index
):
    number = add_proto(apicurio, f"outer-{index}", OUTER.format(stock))
    inner, entry = (framed(number, bytes([4, 0, 2 * n]) + b"\n\x01a") for n in (index, 1 - index))
    outer = framed(number, b"\0\n\x05\n\x01a\x10\x01")
    found = {"registry": apicurio.url, "subject": f"outer-{index}"}

    got, dead = read(kafka, run_host, [inner, outer, entry], {"protobuf": found})

    assert got == [{"name": "a"}, {"stock": {"a": 1}}]
    assert "has no message at the indexes" in dead[2]
    assert (
        written(kafka, run_host, got[0], {"protobuf": found | {"message": "Outer.Inner"}}) == inner
    )


def test_a_files_nested_message_has_its_index_in_the_text(kafka, apicurio, run_host, tmp_path):
    (tmp_path / "outer.proto").write_text(OUTER.format(MAP))
    found = {"registry": apicurio.url}
    own = {"protobuf": found | {"file": "outer.proto", "message": "Outer.Inner"}}

    sent = written(kafka, run_host, {"name": "a"}, own)

    assert sent[5:] == b"\x04\0\0\n\x01a"
    assert read(kafka, run_host, [sent], {"protobuf": found}) == ([{"name": "a"}], {})


def test_googles_common_types_need_no_file(kafka, apicurio, run_host):
    imports = "".join(f'import "google/type/{name}.proto";' for name in GOOGLE_TYPES)
    fields = "".join(
        f"google.type.{kind} {name} = {number};"
        for number, (name, kind) in enumerate(GOOGLE_TYPES.items(), 1)
    )
    number = add_proto(apicurio, "common", f'syntax = "proto3"; {imports} message A {{ {fields} }}')
    sent = framed(number, b"\0\x20\x07\x2a\x05\n\x031.5")

    [got], _ = read(kafka, run_host, [sent], {"protobuf": {"registry": apicurio.url}})

    assert (got["dayofweek"], got["decimal"], got["color"]) == ("SUNDAY", {"value": "1.5"}, None)


def test_a_file_with_only_a_public_import_stands_for_it(kafka, apicurio, run_host):
    add_proto(apicurio, "moved", 'syntax = "proto3"; package p; message Moved { int32 id = 1; }')
    references = [{"name": "moved.proto", "subject": "moved", "version": 1}]
    wrapper = 'syntax = "proto3"; import public "moved.proto";'
    sent = framed(add_proto(apicurio, "wrapper", wrapper, references=references), b"\0\x08\x01")
    format = {"protobuf": {"registry": apicurio.url, "subject": "wrapper"}}

    assert read(kafka, run_host, [sent], format) == ([{"id": 1}], {})
    assert written(kafka, run_host, {"id": 1}, format) == sent


def test_the_error_for_an_edition_says_so(kafka, stand_in, run_host, tmp_path):
    text, said = 'edition = "2023";\nmessage A { int32 id = 1; }', "uses Protobuf editions"
    (tmp_path / "a.proto").write_text(text)
    sent = framed(add_proto(stand_in, "a", text), b"\0")
    by_file = pipeline(kafka, "a", format={"protobuf": {"file": "a.proto"}})

    assert said in read(kafka, run_host, [sent], {"protobuf": {"registry": stand_in.url}})[1][0]
    assert said in run_host(by_file, command="check", code=2).log


def test_an_error_after_a_map_has_its_own_line(kafka, run_host, tmp_path):
    lines = ['syntax = "proto3";', "message A {", MAP, "message B {", "Missing it = 1;", "}}"]
    (tmp_path / "a.proto").write_text("\n".join(lines))
    by_file = pipeline(kafka, "a", format={"protobuf": {"file": "a.proto"}})

    assert "a.proto:5:1" in run_host(by_file, command="check", code=2).log


@pytest.mark.parametrize("place", ["registry", "schema"])
def test_what_javas_avro_takes_is_read(kafka, apicurio, run_host, tmp_path, place):
    (tmp_path / "fault.avsc").write_text(JAVAS)
    sent = framed(apicurio.add("faults", JAVAS), b"\x02\0\x02" + avro("double", 0.5))
    found = {"registry": apicurio.url, "schema": "fault.avsc"}[place]

    got = read(kafka, run_host, [sent], {"avro": {place: found, "framing": "confluent"}})

    assert got == ([{"größe": 1, "level": "höch", "inner": {"again": "low", "ratio": 0.5}}], {})


def test_types_may_be_split_over_files(kafka, apicurio, run_host, tmp_path):
    schemas = {
        "order": record("shop.Order", total="Money", lines={"type": "array", "items": "Line"}),
        "line": record("shop.Line", price="shop.Money"),
        "money": record("shop.Money", cents="long"),
    }
    order, *imports = (saved(tmp_path, schema, f"{name}.avsc") for name, schema in schemas.items())
    value, own = {"total": {"cents": 5}, "lines": [{"price": {"cents": 5}}]}, {"schema": order}
    alone = pipeline(kafka, "orders", format={"avro": own})
    own = own | {"imports": imports, "registry": apicurio.url}

    sent = written(kafka, run_host, value, {"avro": own})

    _, registered = apicurio.ask("GET", f"/schemas/ids/{int.from_bytes(sent[1:5])}")
    assert (
        fastavro.schemaless_reader(io.BytesIO(sent[5:]), json.loads(registered["schema"])) == value
    )
    log = run_host(alone, command="check", code=2).log
    assert "the type `shop.Money` is not defined" in log
    assert "`imports`" in log


def test_a_decimal_alone_has_no_length_and_bytes_may_follow_a_datum(kafka, apicurio, run_host):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 9}
    amount = framed(apicurio.add("amounts", decimal), (517).to_bytes(2))
    padded = framed(apicurio.add("counts", '"long"'), b"\x02\0\0")
    format = {"avro": {"registry": apicurio.url, "subject": "amounts"}}

    assert read(kafka, run_host, [amount, padded], format) == (["517", 1], {})
    assert written(kafka, run_host, "517", format) == amount


def test_under_a_file_bytes_after_a_datum_are_an_error(kafka, run_host, tmp_path):
    by_file = {"avro": {"schema": saved(tmp_path, "long"), "framing": "confluent"}}

    assert "2 bytes are left over" in read(kafka, run_host, [framed(1, b"\x02\0\0")], by_file)[1][0]


def test_a_file_that_was_registered_as_text_is_found(kafka, apicurio, run_host, tmp_path):
    (tmp_path / "row.proto").write_text(CONNECT)
    number = add_proto(apicurio, "as-text", CONNECT)
    own = {"registry": apicurio.url, "file": "row.proto", "subject": "as-text", "register": False}

    assert written(kafka, run_host, {"id": 5}, {"protobuf": own}) == framed(number, b"\0\x08\x05")
