"""The Kafka sink."""

import json
import subprocess
from operator import attrgetter

import pytest

from tests.e2e.topologies import group_of, numbers, pipeline, relay, totals
from tests.support import Record, json_lines

# What Java's Utils.murmur2 returns, as a signed integer.
JAVA_MURMUR2 = {
    "21": -973932308,
    "foobar": -790332482,
    "a-little-bit-long-string": -985981536,
    "a-little-bit-longer-string": -1486304829,
    "abc": 479470107,
}


def copying(kafka, source, sink, **options):
    topology = pipeline(kafka, source, **options)
    topology["sinks"]["out"] = {"inputs": topology["sinks"]["out"]["inputs"], "kafka": sink}
    return topology


def test_keys_go_where_a_java_producer_would_put_them(kafka, run_host):
    source, target = kafka.new_topic(), kafka.new_topic(13)
    kafka.produce(source, JAVA_MURMUR2)

    run_host(copying(kafka, source, {"topic": target, "key": "value"}), "--until-end")

    assert {message.key().decode(): message.partition() for message in kafka.consume(target)} == {
        key: (murmur2 & 0x7FFFFFFF) % 13 for key, murmur2 in JAVA_MURMUR2.items()
    }


def test_with_no_value_field_the_whole_tuple_is_a_json_object(kafka, run_host):
    source, target = kafka.new_topic(), kafka.new_topic()
    kafka.produce(source, ['{"name": "Zoë", "scores": [1, 2.5, null]}'])
    options = {"format": "json", "outputs": ["value.name", "value.scores"]}

    run_host(copying(kafka, source, {"topic": target}, **options), "--until-end")

    [message] = kafka.consume(target)
    assert message.key() is None
    assert json.loads(message.value()) == {"name": "Zoë", "scores": [1, 2.5, None]}


def test_keys_and_bytes_are_copied_exactly_and_in_order(kafka, run_host):
    source, target = kafka.new_topic(), kafka.new_topic()
    sent = [(f"clé {n % 7}".encode(), b"\xff\x00%d" % n) for n in range(20_000)]
    kafka.produce(source, (Record(value, key) for key, value in sent))
    sink = {"topic": target, "key": "key", "value": "value"}
    options = {"format": "bytes", "outputs": ["key", "value"], "bolt": relay()}

    host = run_host(copying(kafka, source, sink, **options), "--until-end")

    assert [(message.key(), message.value()) for message in kafka.consume(target)] == sent
    assert host.summary["sinks"] == {"out": {"written": len(sent)}}
    assert kafka.lag(group_of(source), source) == 0


def test_a_topic_that_takes_only_small_batches_gets_every_record(kafka, run_host):
    source, target = kafka.new_topic(), kafka.new_topic(2, {"max.message.bytes": "20000"})
    sent = [number * 10 for number in numbers(5000)]
    kafka.produce(source, sent)

    run_host(copying(kafka, source, {"topic": target, "value": "value"}), "--until-end")

    assert sorted(message.value().decode() for message in kafka.consume(target)) == sent


def test_a_record_that_the_broker_refuses_is_the_only_dead_letter(kafka, run_host):
    source, target = kafka.new_topic(), kafka.new_topic(config={"max.message.bytes": "20000"})
    kafka.produce(source, [*numbers(5), "x" * 50_000, *numbers(5, 10)])
    dead = {"file": {"path": "dead.jsonl"}}
    topology = copying(kafka, source, {"topic": target, "value": "value"}, dead_letters=dead)

    host = run_host(topology, "--until-end")

    assert sorted(message.value().decode() for message in kafka.consume(target)) == numbers(10)
    assert [letter["offset"] for letter in json_lines(host.folder / "dead.jsonl")] == [5]
    assert totals(host, "acked", "dead") == (10, 1)


@pytest.mark.parametrize(
    ("config", "bad"),
    [
        ({"max.message.bytes": "20000"}, Record("x" * 50_000, "key")),
        ({"cleanup.policy": "compact"}, Record("no key")),
    ],
    ids=["too large", "invalid"],
)
def test_a_key_keeps_its_order_when_the_broker_refuses_batches(kafka, run_host, config, bad):
    source, target = kafka.new_topic(), kafka.new_topic(2, config)
    sent = [Record(number * 10, f"key {int(number) % 5}") for number in numbers(30_000)]
    kafka.produce(source, [*sent[:5000], bad, *sent[5000:20_000], bad, *sent[20_000:]])
    sink = {"topic": target, "key": "key", "value": "value"}
    options = {"outputs": ["key", "value"], "dead_letters": {"file": {"path": "dead.jsonl"}}}

    host = run_host(copying(kafka, source, sink, **options), "--until-end")

    written = [Record(it.value().decode(), it.key().decode()) for it in kafka.consume(target)]
    assert sorted(written, key=attrgetter("key")) == sorted(sent, key=attrgetter("key"))
    assert totals(host, "acked", "dead") == (len(sent), 2)


# It runs after the exit handlers, as a client's thread may that is still closing.
LATE_USE_OF_OPENSSL = """
#include <openssl/rand.h>
#include <unistd.h>
__attribute__((destructor)) static void late(void) {
    unsigned char byte;
    _exit(RAND_priv_bytes(&byte, 1) == 1 ? 42 : 43);
}
"""


def test_openssl_outlasts_the_threads_that_use_it(kafka, run_host, tmp_path):
    source, target, late = kafka.new_topic(), kafka.new_topic(), tmp_path / "late.so"
    kafka.produce(source, ["one"])
    compiler = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", late, "-lcrypto"]
    subprocess.run(compiler, input=LATE_USE_OF_OPENSSL, text=True, check=True)

    topology = copying(kafka, source, {"topic": target})
    run_host(topology, "--until-end", env={"LD_PRELOAD": str(late)}, code=42)
