"""Reading Avro that fastavro has written."""

import datetime
import json
import uuid
from decimal import Decimal

import pytest

from tests.e2e.topologies import pipeline, rows, totals
from tests.formats.samples import DEAD, USER, avro, framed, letter_errors, record, saved, user
from tests.support import Record

UUID = uuid.UUID(int=0x1234 << 100)
NOON = datetime.datetime(2026, 1, 31, 12, tzinfo=datetime.UTC)
NOON_S = int(NOON.timestamp())


def logical(kind, name, /, **rest):
    return {"type": kind, "logicalType": name, **rest}


# Each field's type, what fastavro is given, and what a bolt is to see.
KINDS = {
    "nothing": ("null", None, None),
    "flag": ("boolean", True, True),
    "least": ("long", -(2**63), -(2**63)),
    "small": ("int", 2**31 - 1, 2**31 - 1),
    "single": ("float", 0.5, 0.5),
    "double": ("double", 0.1, 0.1),
    "text": ("string", "Zoë 🙂", "Zoë 🙂"),
    "raw": ("bytes", b"\0\xff", "AP8="),
    "pair": ({"type": "fixed", "name": "Pair", "size": 2}, b"\0\xff", "AP8="),
    "suit": ({"type": "enum", "name": "Suit", "symbols": ["A", "B"]}, "B", "B"),
    "list": ({"type": "array", "items": ["null", "Suit"]}, [None, "A"] * 40, [None, "A"] * 40),
    "map": ({"type": "map", "values": USER}, {"a.b": user(1)}, {"a.b": user(1)}),
    "either": (["string", "null", "User"], user(2), user(2)),
    "price": (logical("bytes", "decimal", precision=9, scale=3), Decimal("-1.5"), "-1.500"),
    "huge": (
        logical("fixed", "decimal", name="Huge", size=20, precision=45, scale=1),
        Decimal("9" * 44 + ".5"),
        "9" * 44 + ".5",
    ),
    "uuid": (logical("string", "uuid"), UUID, str(UUID)),
    "uuid16": (logical("fixed", "uuid", name="Id", size=16), UUID.bytes, str(UUID)),
    "day": (logical("int", "date"), NOON.date(), NOON_S // 86400),
    "time": (logical("int", "time-millis"), NOON.time(), 12 * 3600_000),
    "millis": (logical("long", "timestamp-millis"), NOON, NOON_S * 1000),
    "micros": (logical("long", "timestamp-micros"), NOON, NOON_S * 10**6),
    "span": (
        logical("fixed", "duration", name="Span", size=12),
        bytes([1, 0, 0, 0, 2, 0, 0, 0, 3, 0, 0, 0]),
        {"months": 1, "days": 2, "millis": 3},
    ),
    "unknown": (logical("long", "furlongs"), 7, 7),
}
EVERYTHING = record("Everything", **{name: kind for name, (kind, _, _) in KINDS.items()})
GIVEN = {name: given for name, (_, given, _) in KINDS.items()}
SEEN = {name: seen for name, (_, _, seen) in KINDS.items()}


def test_every_type_is_read_whole_or_picked_and_written_back(kafka, run_host, tmp_path):
    source, target, datum = kafka.new_topic(), kafka.new_topic(), avro(EVERYTHING, GIVEN)
    kafka.produce(source, [datum])
    by_file = {"avro": {"schema": saved(tmp_path, EVERYTHING), "framing": "none"}}
    topology = pipeline(kafka, source, format=by_file)
    picks = ['value.map["a.b"].name', "value.list[1]", "value.either.id", "value.unknown"]
    topology["spouts"]["some"] = {"kafka": {"topics": source}, "format": by_file, "outputs": picks}
    topology["sinks"]["picked"] = {"inputs": "some", "file": {"path": "picked.jsonl"}}
    copy = {"topic": target, "value": "value"}
    topology["sinks"]["copy"] = {"inputs": "in", "kafka": copy, "format": by_file}

    host = run_host(topology, "--until-end")

    assert rows(host) == [{"value": SEEN}]
    assert rows(host, "picked.jsonl") == [{"name": "user-1", "list": "A", "id": 2, "unknown": 7}]
    assert [message.value() for message in kafka.consume(target)] == [datum]


@pytest.mark.parametrize("on_decode_error", ["dead_letter", "skip"])
def test_where_picks_and_bad_records_are_as_for_json(kafka, apicurio, run_host, on_decode_error):
    topic, known = kafka.new_topic(), apicurio.add("people", USER)
    nulls = apicurio.add("nulls", {"type": "array", "items": "null"})
    chain = apicurio.add("chain", record("Link", next=["null", "Link"]))
    other = apicurio.add("other", 'syntax = "proto3"; message A {}', schemaType="PROTOBUF")
    good = framed(known, avro(USER, user(1)))
    bad = {
        b"": "does not start with a schema id in Confluent's framing",
        b'{"id": 1}': "does not start with a schema id",
        good[:-1]: "at `name`: it ends too soon",
        framed(999, b""): f"the schema registry at {apicurio.url} does not have schema 999",
        framed(999, b"x"): "does not have schema 999",
        framed(2**31, b""): "does not start with a schema id",
        b"\1" + bytes(16): "does not have schema 00000000-",
        framed(known, b"\x02" + avro("long", 2**62)): "it ends too soon",
        framed(nulls, avro("long", 2**62)): "expands past the limit",
        framed(chain, b"\x02" * 500_000): "nest more than 64 deep",
        framed(other, b"\0"): "is for Protobuf",
    }
    kept = Record(good, "k", timestamp=1234, headers=[("h", b"\xff")])
    missed = framed(known, avro(USER, user(2)))
    kafka.produce(topic, [*bad, kept, missed, Record(None, "gone"), kept])
    topology = pipeline(
        kafka,
        topic,
        format={"avro": {"registry": apicurio.url}},
        outputs=[{"n": "value.id"}, "value.no", "key", "offset", "timestamp", "headers", "attempt"],
        where={"value.name": {"matches": "-1$"}, "value.id": [1.0], "value.no": {"exists": False}},
        on_decode_error=on_decode_error,
        dead_letters=DEAD,
    )

    host = run_host(topology, "--until-end")

    rest = {"key": "k", "timestamp": 1234, "headers": {"h": "/w=="}, "attempt": 1}
    assert rows(host) == [{"n": 1, "no": None, "offset": len(bad) + n, **rest} for n in (0, 3)]
    dead = letter_errors(host)
    assert len(dead) == (0 if on_decode_error == "skip" else len(bad))
    assert totals(host, "skipped") == (2 + len(bad) - len(dead),)
    for offset, error in dead.items():
        assert list(bad.values())[offset] in error


def test_each_version_is_read_in_the_shape_of_the_readers_file(kafka, apicurio, run_host, tmp_path):
    old = record("User", id="int", nick="string", dropped={"type": "array", "items": "string"})
    newer = record("User", extra="double", name="string", id="long", tier=["null", "string"])
    reader = record("User", id="long", name="string", tier=(["string", "null"], "free"))
    reader["fields"][1]["aliases"] = ["nick"]
    topic = kafka.new_topic()
    sent = [
        (old, {"id": 1, "nick": "a", "dropped": ["x"]}),
        (newer, {"extra": 0.5, "name": "b", "id": 2, "tier": None}),
        (record("User", id="string", name="string"), {"id": "3", "name": "c"}),
    ]
    kafka.produce(topic, [framed(apicurio.add("u", old), avro(old, value)) for old, value in sent])
    both = {"avro": {"registry": apicurio.url, "schema": saved(tmp_path, reader)}}

    host = run_host(pipeline(kafka, topic, format=both, dead_letters=DEAD), "--until-end")

    assert [row["value"] for row in rows(host)] == [
        {"id": 1, "name": "a", "tier": "free"},
        {"id": 2, "name": "b", "tier": None},
    ]
    assert (
        "at `id`: it is written as `string`, which cannot be read as `long`"
        in letter_errors(host)[2]
    )


def test_linkedins_framing_is_read_and_written(kafka, stand_in, run_host, tmp_path):
    source, target = kafka.new_topic(), kafka.new_topic()
    good = b"\0" + stand_in.add_linkedin(json.dumps(USER)) + avro(USER, user(1))
    kafka.produce(source, [good, bytes(17) + avro(USER, user(2))])
    linkedin = {"registry": stand_in.url, "framing": "linkedin"}
    topology = pipeline(kafka, source, format={"avro": linkedin}, dead_letters=DEAD)
    topology["sinks"]["copy"] = {
        "inputs": "in",
        "kafka": {"topic": target, "value": "value"},
        "format": {"avro": linkedin | {"schema": saved(tmp_path, USER)}},
    }

    host = run_host(topology, "--until-end")

    assert rows(host) == [{"value": user(1)}]
    assert f"does not have schema {'0' * 32}" in letter_errors(host)[1]
    assert [message.value() for message in kafka.consume(target)] == [good]


@pytest.mark.parametrize("store", ["file", "kafka"])
def test_a_redrive_waits_for_the_registry_and_decodes_anew(kafka, stand_in, start_host, store):
    topic = kafka.new_topic()
    kafka.produce(topic, [framed(1, avro(USER, user(n))) for n in range(3)])
    dead = DEAD if store == "file" else {"kafka": {"topic": kafka.new_topic()}}
    topology = pipeline(
        kafka, topic, format={"avro": {"registry": stand_in.url}}, dead_letters=dead
    )
    assert totals(start_host(topology, "--until-end").finish(), "dead") == (3,)
    stand_in.add("users", USER)
    stand_in.trouble = (503, "")

    stopped = start_host(topology, command="redrive")
    stopped.wait_for_log("cannot reach the schema registry")
    stopped.stop()
    host = start_host(topology, command="redrive")
    host.wait_for_log("cannot reach the schema registry")
    stand_in.trouble = None

    assert rows(host.finish()) == [{"value": user(n)} for n in range(3)]
    assert letter_errors(host) == {}


def test_an_event_time_is_read_from_inside_a_record(kafka, apicurio, run_host):
    timed = record("Timed", at=["null", "long", "string"])
    topic, times = kafka.new_topic(), [1000, "2026-01-31T12:00:00Z", None, -1]
    kafka.produce(
        topic, [framed(apicurio.add("t", timed), avro(timed, {"at": at})) for at in times]
    )
    spout = {"format": {"avro": {"registry": apicurio.url}}, "event_time": {"field": "value.at"}}
    topology = pipeline(kafka, topic, outputs=["offset"], dead_letters=DEAD, **spout)
    topology["exactly_once"] = {"topic": f"{topic}-journal", "interval": "50ms"}

    host = run_host(topology, "--until-end")

    assert rows(host) == [{"offset": 0}, {"offset": 1}]
    assert [error.split(",")[0] for error in letter_errors(host).values()] == [
        "it cannot be decoded: the event time is null",
        "it cannot be decoded: the event time is -1",
    ]
