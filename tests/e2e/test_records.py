"""From a Kafka record to a tuple: topics, compression, formats, picks and filters."""

import base64
import json
import time

import pytest

from tests.e2e.topologies import group_of, numbers, pipeline, relay, rows, totals, values
from tests.support import Record, json_lines


def as_json(data):
    """Bytes, as a file sink writes them."""
    return base64.b64encode(data).decode()


def test_one_spout_reads_and_commits_several_topics(kafka, run_host):
    first, second = kafka.new_topic(3), kafka.new_topic(2)
    kafka.produce(first, numbers(300))
    kafka.produce(second, numbers(300, 500))
    topology = pipeline(
        kafka, first, source={"topics": [first, second]}, outputs=["value", "topic"]
    )

    host = run_host(topology, "--until-end")

    assert sorted((row["value"], row["topic"]) for row in rows(host)) == [
        *((value, first) for value in numbers(300)),
        *((value, second) for value in numbers(300, 500)),
    ]
    assert kafka.committed(group_of(first), first) == {0: 100, 1: 100, 2: 100}
    assert kafka.committed(group_of(first), second) == {0: 100, 1: 100}


def test_the_group_is_named_after_the_topology_and_the_spout(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, numbers(3))
    topology = pipeline(kafka, topic) | {"name": topic}
    del topology["spouts"]["in"]["kafka"]["group"]

    run_host(topology, "--until-end")

    assert kafka.committed(f"{topic}-in", topic) == {0: 3}


@pytest.mark.parametrize("codec", ["gzip", "snappy", "lz4", "zstd"])
def test_compressed_batches_are_read(kafka, run_host, codec):
    # The broker compresses what the client would leave alone as too small to gain.
    topic = kafka.new_topic(config={"compression.type": codec})
    sent = [number * 20 for number in numbers(1000)]
    kafka.produce(topic, sent, {"compression.type": codec})

    assert values(run_host(pipeline(kafka, topic), "--until-end")) == sent


def test_a_partition_keeps_its_order_through_a_bolt(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, numbers(20_000))

    host = run_host(pipeline(kafka, topic, bolt=relay()), "--until-end")

    assert [row["value"] for row in rows(host)] == numbers(20_000)


def test_every_part_of_a_record_can_be_picked(kafka, run_host):
    topic = kafka.new_topic(2)
    headers = [("trace", b"\x00\xff"), ("from", b"here")]
    kafka.produce(topic, [Record("first", None, 1, 5), Record("été 🌊", "clé", 1, 1234, headers)])
    picks = ["value", "key", "topic", "partition", "offset", "timestamp", "headers", "attempt"]

    before = int(time.time() * 1000)
    host = run_host(pipeline(kafka, topic, outputs=[*picks, "received_at"]), "--until-end")

    plain, full = rows(host)
    assert before <= full.pop("received_at") <= time.time() * 1000
    assert full == {
        "value": "été 🌊",
        "key": "clé",
        "topic": topic,
        "partition": 1,
        "offset": 1,
        "timestamp": 1234,
        "headers": {"trace": as_json(b"\x00\xff"), "from": as_json(b"here")},
        "attempt": 1,
    }
    assert (plain["key"], plain["headers"], plain["offset"]) == (None, {}, 0)


def test_bytes_pass_through_a_bolt_untouched(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, [bytes(range(256)), b""])

    host = run_host(pipeline(kafka, topic, format="bytes", bolt=relay()), "--until-end")

    assert rows(host) == [{"value": as_json(bytes(range(256)))}, {"value": as_json(b"")}]


def test_parts_of_json_are_picked_and_renamed_and_absent_ones_are_nil(kafka, run_host):
    topic = kafka.new_topic()
    event = {"user": {"id": 2**64 - 1, "tags": ["a"]}, "http://a.b/c": 1413404322.1652811}
    kafka.produce(topic, [json.dumps(event), '{"user": 5}', Record(None)])
    picks = ["value.user.id", {"who": "value.user"}, {"link": 'value["http://a.b/c"]'}]

    host = run_host(pipeline(kafka, topic, format="json", outputs=picks), "--until-end")

    assert rows(host) == [
        {"id": 2**64 - 1, "who": event["user"], "link": 1413404322.1652811},
        {"id": None, "who": 5, "link": None},
        {"id": None, "who": None, "link": None},
    ]


def test_a_tombstone_is_nil_and_an_empty_value_is_not(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, [Record("", ""), Record("x", None), Record(None, "gone")])

    host = run_host(pipeline(kafka, topic, outputs=["value", "key"], bolt=relay()), "--until-end")

    assert rows(host) == [
        {"value": "", "key": ""},
        {"value": "x", "key": None},
        {"value": None, "key": "gone"},
    ]
    assert kafka.lag(group_of(topic), topic) == 0


EVENTS = [
    {"n": 0, "name": "click", "user": "ann"},
    {"n": 1, "name": "view"},
    {"n": 2, "name": "buy", "user": "bob"},
    {"n": 3},
]


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ({"value.name": ["click", "buy"]}, [0, 2]),
        ({"value.name": {"not": ["click", "buy"]}}, [1, 3]),
        ({"value.user": {"exists": True}}, [0, 2]),
        ({"value.name": {"matches": "^(v|b)"}, "value.user": {"exists": False}}, [1]),
        ({"value.name": ["nothing"]}, []),
    ],
)
def test_where_skips_records_and_commits_past_them(kafka, run_host, where, kept):
    topic = kafka.new_topic()
    kafka.produce(topic, map(json.dumps, EVENTS))
    topology = pipeline(kafka, topic, format="json", outputs=["value.n"], where=where)

    host = run_host(topology, "--until-end")

    assert [row["n"] for row in rows(host)] == kept
    assert totals(host, "skipped") == (len(EVENTS) - len(kept),)
    assert kafka.committed(group_of(topic), topic) == {0: len(EVENTS)}


def test_a_test_of_the_whole_value_runs_before_decoding(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, ["not json at all", '{"wanted": 1}'])
    topology = pipeline(kafka, topic, format="json", where={"value": {"matches": "wanted"}})

    assert rows(run_host(topology, "--until-end")) == [{"value": {"wanted": 1}}]


UNDECODABLE = pytest.mark.parametrize(("form", "bad"), [("json", b'{"a":'), ("text", b"\xbe")])


@UNDECODABLE
def test_an_undecodable_record_can_be_skipped(kafka, run_host, form, bad):
    topic = kafka.new_topic()
    kafka.produce(topic, ["1", bad, "2", bad])

    host = run_host(pipeline(kafka, topic, format=form, on_decode_error="skip"), "--until-end")

    assert [str(value) for value in values(host)] == ["1", "2"]
    assert totals(host, "skipped", "dead") == (2, 0)
    assert kafka.committed(group_of(topic), topic) == {0: 4}


@UNDECODABLE
def test_an_undecodable_record_is_a_dead_letter_by_default(kafka, run_host, form, bad):
    topic = kafka.new_topic()
    kafka.produce(topic, ["1", bad, "2"])
    topology = pipeline(kafka, topic, format=form, dead_letters={"file": {"path": "dead.jsonl"}})

    host = run_host(topology, "--until-end")

    assert [str(value) for value in values(host)] == ["1", "2"]
    assert [letter["offset"] for letter in json_lines(host.folder / "dead.jsonl")] == [1]
    assert totals(host, "skipped", "dead") == (0, 1)
    assert kafka.committed(group_of(topic), topic) == {0: 3}


def test_an_undecodable_record_with_nowhere_to_go_stops_the_run_before_it(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, ["1", "2", "{", "3"])

    host = run_host(pipeline(kafka, topic, format="json"), "--until-end", code=1)

    assert f"{topic} partition 0 offset 2" in host.log
    assert kafka.committed(group_of(topic), topic)[0] <= 2
