"""Kafka records that become dead letters, and come back by `redrive`."""

import pytest

from tests.e2e.topologies import group_of, numbers, pipeline, relay, rows, totals, values
from tests.support import Record, json_lines

RETRY = {"attempts": 3, "backoff": "1ms"}


def headers(message):
    return {name: value.decode() for name, value in message.headers()}


def test_a_letter_in_kafka_keeps_the_record_its_origin_and_the_error(kafka, run_host):
    topic, dead = kafka.new_topic(2), kafka.new_topic()
    bad = Record("bad", b"key", 1, 1234, [("trace", b"abc")])
    kafka.produce(topic, [Record("good", partition=1), bad])
    options = {"bolt": relay(fail=["bad"]), "retry": RETRY}
    topology = pipeline(kafka, topic, dead_letters={"kafka": {"topic": dead}}, **options)

    host = run_host(topology, "--until-end")

    [letter] = kafka.consume(dead)
    described = headers(letter)
    assert (letter.key(), letter.value()) == (b"key", b"bad")
    assert "bad went wrong" in described.pop("polybolt.error")
    assert int(described.pop("polybolt.failed_at")) > 1234
    assert described == {
        "trace": "abc",
        "polybolt.version": "1",
        "polybolt.spout": "in",
        "polybolt.topic": topic,
        "polybolt.partition": "1",
        "polybolt.offset": "1",
        "polybolt.timestamp": "1234",
        "polybolt.component": "step",
        "polybolt.attempts": "3",
    }
    assert values(host) == ["good"]
    assert totals(host, "read", "acked", "failed", "dead") == (2, 1, 3, 1)
    assert kafka.lag(group_of(topic), topic) == 0


def test_a_letter_too_large_for_its_topic_keeps_its_origin_and_says_so(kafka, run_host):
    topic, dead = kafka.new_topic(), kafka.new_topic(config={"max.message.bytes": "10000"})
    kafka.produce(topic, ["1", "{" * 50_000])
    topology = pipeline(kafka, topic, format="json", dead_letters={"kafka": {"topic": dead}})

    run_host(topology, "--until-end")

    [letter] = kafka.consume(dead)
    assert letter.value() is None
    assert headers(letter)["polybolt.offset"] == "1"
    assert "too large" in headers(letter)["polybolt.omitted"]
    assert kafka.lag(group_of(topic), topic) == 0


def test_a_record_is_not_committed_until_its_letter_is_stored(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, ["bad", "good"])
    nowhere = {"kafka": {"topic": "no-such-topic"}}
    topology = pipeline(kafka, topic, bolt=relay(reject=["bad"]), dead_letters=nowhere)

    assert "no-such-topic" in run_host(topology, "--until-end", code=1).log
    assert kafka.lag(group_of(topic), topic) == 2


@pytest.mark.parametrize("store", ["kafka", "file"])
def test_redrive_sends_each_letter_through_again_until_it_passes(kafka, run_host, store):
    topic = kafka.new_topic()
    sent = numbers(10)
    kafka.produce(topic, (Record(value, f"key {value}") for value in sent))
    place = {"topic": kafka.new_topic()} if store == "kafka" else {"path": "dead.jsonl"}

    def rejecting(out, *rejects):
        options = {"dead_letters": {store: place}, "outputs": ["value", "key", "topic", "offset"]}
        return pipeline(kafka, topic, bolt=relay(reject=rejects), out=out, **options)

    def row(offset):
        value = sent[offset]
        return {"value": value, "key": f"key {value}", "topic": topic, "offset": offset}

    run = run_host(rejecting("run", sent[2], sent[7]), "--until-end")
    assert totals(run, "acked", "dead") == (8, 2)
    kafka.produce(topic, ["not a dead letter"])

    assert rows(run_host(rejecting("half", sent[7]), command="redrive"), "half") == [row(2)]
    assert rows(run_host(rejecting("rest"), command="redrive"), "rest") == [row(7)]
    assert rows(run_host(rejecting("none"), command="redrive"), "none") == []

    assert json_lines(run.folder / "dead.jsonl") == []
    assert kafka.committed(group_of(topic), topic) == {0: 10}
