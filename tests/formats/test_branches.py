"""What a plain value cannot show: a union's branch, a message's type, a field's presence."""

import json
from pathlib import Path

import pytest

from tests.e2e.topologies import pipeline, rows
from tests.formats.samples import (
    DEAD,
    avro,
    framed,
    letter_errors,
    messages,
    record,
    saved,
    writing,
)
from tests.support import Record

CREATED = record("shop.Created", id="long", note=(["null", "string"], None))
DELETED = record("shop.Deleted", id="long")
ARCHIVED = record("shop.Archived", id="long")
EVENT = [CREATED, DELETED]
PROTO2 = """syntax = "proto2"; package shop;
message Payment {
  optional int32 retries = 1 [default = 3];
  oneof payer { string card = 2 [default = "none"]; int32 account = 3 [default = 7]; }
  optional string note = 4;
  optional string secret = 5;
}
message Refund { optional string note = 4; }
message Chargeback { optional string note = 4; }
"""


def edit(**config):
    command = ["python3", Path(__file__).parent / "bolts/edit.py"]
    return {"command": command, "config": config, "outputs": ["value", "origin"]}


def relayed(kafka, run_host, records, read, written=None, bolt=None, sink=None, **spout):
    """The host, whose file sink has each tuple, and the records that its Kafka sink wrote."""
    source, target = kafka.new_topic(), kafka.new_topic()
    kafka.produce(source, records)
    topology = pipeline(kafka, source, format=read, bolt=bolt, dead_letters=DEAD, **spout)
    topology["sinks"]["copy"] = {
        "inputs": "step" if bolt else "in",
        "kafka": {"topic": target, "value": "value", **(sink or {})},
        "format": written or read,
    }
    if "key_format" in spout:
        topology["sinks"]["copy"]["key_format"] = spout["key_format"]
    return run_host(topology, "--until-end"), list(kafka.consume(target))


def values(records):
    return [each.value() for each in records]


@pytest.fixture
def shop(tmp_path):
    (tmp_path / "shop.proto").write_text(PROTO2)
    return {name[5:]: kind for name, kind in messages(tmp_path, tmp_path, "shop.proto").items()}


def test_a_deleted_event_stays_one_and_a_pick_names_it(kafka, run_host, tmp_path):
    by_file = {"avro": {"schema": saved(tmp_path, EVENT)}}
    created, deleted = (avro(EVENT, (it["name"], {"id": 1})) for it in EVENT)
    sent = [Record(deleted, created), Record(created, deleted), Record(None, deleted)]
    spout = {"key_format": by_file, "outputs": ["key", "value", "type", "key_type"]}

    host, got = relayed(kafka, run_host, sent, by_file, sink={"key": "key"}, **spout)

    assert [(it.key(), it.value()) for it in got] == [(it.key, it.value) for it in sent]
    assert [(row["value"], row["type"], row["key_type"]) for row in rows(host)] == [
        ({"id": 1}, "shop.Deleted", "shop.Created"),
        ({"id": 1, "note": None}, "shop.Created", "shop.Deleted"),
        (None, None, "shop.Deleted"),
    ]


def test_records_of_their_own_schemas_are_tested_by_type_and_join_a_union(
    kafka, apicurio, run_host, tmp_path
):
    kinds = [DELETED, ARCHIVED, CREATED]
    sent = [framed(apicurio.add(it["name"], it), avro(it, {"id": 1})) for it in kinds]
    spout = {"outputs": ["value", "type"], "where": {"type": {"not": "Archived"}}}
    read, union = {"registry": apicurio.url}, {"schema": saved(tmp_path, EVENT)}

    _, got = relayed(
        kafka, run_host, sent, {"avro": read}, {"avro": union}, sink={"type": "type"}, **spout
    )

    assert values(got) == [avro(EVENT, (it["name"], {"id": 1})) for it in (DELETED, CREATED)]


def test_a_sink_guesses_no_branch_and_says_how_to_name_one(kafka, run_host, tmp_path):
    topic = kafka.new_topic()
    tuples = [
        {"v": {"id": 1}},
        {"v": {"id": 1}, "t": "Purged"},
        {"v": {"id": 1}, "t": 5},
        {"v": {"id": 1}, "t": "Deleted"},
        {"v": {"shop.Deleted": {"id": 1}}},
        {"v": {"id": 1, "note": "new"}},
    ]
    sink, by_file = {"topic": topic, "value": "v", "type": "t"}, {"schema": saved(tmp_path, EVENT)}

    host = run_host(writing(kafka, tuples, sink, format={"avro": by_file}), "--until-end")

    assert values(kafka.consume(topic)) == [b"\x02\x02", b"\x02\x02", b"\0\x02\x02\x06new"]
    dead = letter_errors(host)
    assert 'fits both `shop.Created` and `shop.Deleted`. Name its branch, as in {"shop.' in dead[0]
    assert 'its type is "Purged", and the schema has only `shop.Created` or' in dead[1]
    assert "type must hold text, not this integer" in dead[2]


def test_a_part_that_a_bolt_leaves_alone_keeps_its_branch(kafka, run_host, tmp_path):
    schema = record("Entry", seen="boolean", event=EVENT, a=["int", "long"], b=["int", "long"])
    value = {"event": ("shop.Deleted", {"id": 1}), "a": ("long", 5), "b": ("int", 5)}
    sent = [avro(schema, value | {"seen": False})]
    by_file, bolt = {"avro": {"schema": saved(tmp_path, schema)}}, edit(set={"seen": True})

    host, got = relayed(kafka, run_host, sent, by_file, bolt=bolt, carry=["offset"])

    assert values(got) == [avro(schema, value | {"seen": True})]
    assert rows(host)[0]["origin"] == "{'offset': 0}"


def test_equal_items_of_a_list_that_has_changed_are_not_guessed(kafka, run_host, tmp_path):
    schema = record("Log", events={"type": "array", "items": [ARCHIVED, DELETED]})

    def log(*events):
        return avro(schema, {"events": [(f"shop.{name}", {"id": n}) for name, n in events]})

    sent = [log(("Archived", 1), ("Deleted", 1)), log(("Archived", 1), ("Deleted", 2))]
    by_file = {"avro": {"schema": saved(tmp_path, schema)}}

    host, got = relayed(kafka, run_host, sent, by_file, bolt=edit(behead=["events"]))

    assert values(got) == [log(("Deleted", 2))]
    assert "at `events[0]`: it fits both" in letter_errors(host)[0]
    assert {row["origin"] for row in rows(host)} == {"None"}


def test_a_tuple_of_several_records_takes_the_branch_of_none(kafka, run_host, tmp_path):
    union = [ARCHIVED, DELETED]
    sent = [avro(union, (it["name"], {"id": 1})) for it in union]
    by_file = {"avro": {"schema": saved(tmp_path, union)}}

    host, got = relayed(kafka, run_host, sent, by_file, bolt=edit(hold=2))

    assert got == []
    assert "it fits both" in (host.folder / "dead.jsonl").read_text()


def test_avro_fields_that_the_spouts_file_drops_are_named(kafka, apicurio, run_host, tmp_path):
    wider = record("shop.Deleted", id="long", reason="string")
    sent = [framed(apicurio.add("wider", wider), avro(wider, {"id": 1, "reason": "old"}))]
    by_file = {"schema": saved(tmp_path, DELETED)}

    host, got = relayed(
        kafka, run_host, sent, {"avro": by_file | {"registry": apicurio.url}}, {"avro": by_file}
    )

    assert values(got) == [b"\x02"]
    assert "the spout's `schema` lacks, and no sink gets them: reason" in host.log


@pytest.mark.parametrize("change", [{}, {"note": "changed"}])
def test_an_absent_field_with_a_default_stays_absent(kafka, run_host, shop, change):
    given = [{}, {"retries": 3}, {"card": "none"}, {"account": 7}, {"card": "visa"}]
    sent = [shop["Payment"](**fields).SerializeToString() for fields in given]
    by_file = {"protobuf": {"file": "shop.proto", "message": "Payment"}}

    host, got = relayed(kafka, run_host, sent, by_file, bolt=edit(set=change))

    assert [shop["Payment"].FromString(it) for it in values(got)] == [
        shop["Payment"](**fields, **change) for fields in given
    ]
    assert rows(host)[0]["value"]["retries"] == 3


def test_unknown_fields_go_only_with_an_unchanged_value(kafka, run_host, shop, tmp_path):
    (tmp_path / "narrow.proto").write_text(PROTO2.replace("optional string secret = 5;", ""))
    wide, narrow = (
        {"protobuf": {"file": f"{name}.proto", "message": "Payment"}} for name in ("shop", "narrow")
    )
    sent = [shop["Payment"](note="a", secret="hunter2").SerializeToString()]

    host, unchanged = relayed(kafka, run_host, sent, narrow, bolt=edit())
    _, changed = relayed(kafka, run_host, sent, narrow, bolt=edit(set={"note": "b"}))
    _, redacted = relayed(kafka, run_host, sent, wide, narrow, bolt=edit(remove=["secret"]))

    assert values(unchanged) == sent
    assert "the field 5 of `shop.Payment`, which the spout's schema lacks" in host.log
    assert values(changed + redacted) == [
        shop["Payment"](note=it).SerializeToString() for it in "ba"
    ]


def test_a_message_is_named_by_a_pick_and_by_a_sinks_field(kafka, apicurio, run_host, shop):
    number = apicurio.add("payments", PROTO2, schemaType="PROTOBUF")
    by_registry = {"protobuf": {"registry": apicurio.url, "subject": "payments"}}
    chargeback = framed(number, b"\x02\x04" + shop["Chargeback"](note="a").SerializeToString())
    topic = kafka.new_topic()
    tuples = [{"t": "Chargeback", "note": "a"}, {"t": "shop.Gift", "note": "a"}]

    picked, _ = relayed(kafka, run_host, [chargeback], by_registry, outputs=["value", "type"])
    assert rows(picked) == [{"value": {"note": "a"}, "type": "shop.Chargeback"}]

    named = writing(kafka, tuples, {"topic": topic, "type": "t"}, format=by_registry)
    assert 'its type is "shop.Gift"' in letter_errors(run_host(named, "--until-end"))[1]
    assert values(kafka.consume(topic)) == [chargeback]

    host, got = relayed(kafka, run_host, [chargeback], by_registry, bolt=edit(set={"note": "b"}))
    assert got == []
    assert "it fits both `shop.Payment` and `shop.Chargeback`" in letter_errors(host)[0]


def test_a_test_for_a_type_that_the_file_lacks_is_an_error(kafka, run_host, tmp_path):
    by_file, where = {"avro": {"schema": saved(tmp_path, EVENT)}}, {"type": ["Created", "Deletd"]}

    check = run_host(
        pipeline(kafka, "events", format=by_file, where=where), command="check", code=2
    )

    assert check.log.count("the schema has no type") == 1
    assert "the schema has no type `Deletd`" in check.log


def test_only_avro_and_protobuf_have_types(kafka, run_host):
    topology = writing(kafka, [{"t": "a"}], {"topic": "out", "type": "t"}, format="json")
    topology["spouts"]["in"]["where"] = {"type": "a"}

    log = run_host(topology, command="check", code=2).log

    assert "`type` needs a `format` that is Avro or Protobuf" in log
    assert "`value.type`" in log
    assert "a format that is Avro or Protobuf" in log


def test_a_json_number_keeps_its_digits_in_either_language(kafka, run_host, tmp_path):
    decimal = {"type": "bytes", "logicalType": "decimal", "precision": 38, "scale": 18}
    schema = record("Sale", exact=decimal, whole="long", double="double")
    (tmp_path / "sale.proto").write_text(
        'syntax = "proto3"; import "confluent/type/decimal.proto";'
        "message Sale { confluent.type.Decimal exact = 1; int64 whole = 2; double double = 3; }"
    )
    amounts = ["90071992547409.93", "1.234567890123456789", "1234567890123.456"]
    sent = [f'{{"exact": {it}, "whole": 9007199254740993.0, "double": 19.90}}' for it in amounts]

    for written in [
        {"avro": {"schema": saved(tmp_path, schema)}},
        {"protobuf": {"file": "sale.proto"}},
    ]:
        _, encoded = relayed(kafka, run_host, sent, "json", written)
        _, decoded = relayed(kafka, run_host, values(encoded), written, "json")

        sales = [json.loads(it) for it in values(decoded)]
        assert [sale["exact"].rstrip("0") for sale in sales] == amounts
        assert {(sale["whole"], sale["double"]) for sale in sales} == {(9007199254740993, 19.9)}
