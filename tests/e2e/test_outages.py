"""Brokers that are absent, restart, lack a topic or refuse a password."""

import re
import socket
from subprocess import PIPE

import pytest

from tests.e2e.topologies import (
    await_commit,
    await_no_lag,
    await_values,
    group_of,
    numbers,
    pipeline,
    relay,
    totals,
    values,
)
from tests.support import Kafka, json_lines
from tests.support.broker import SASL_PASSWORD, SASL_USER


def test_hosts_say_that_the_broker_is_away_and_carry_on_when_it_returns(own_broker, start_host):
    """One restart serves three hosts, as it takes seconds."""
    kafka = Kafka(own_broker.address)
    reading, copied, waiting, written = (kafka.new_topic(2) for _ in range(4))
    kafka.produce(reading, numbers(100))
    kafka.produce(waiting, numbers(10))
    strict = {"retry": {"attempts": 1}, "dead_letters": {"file": {"path": "dead.jsonl"}}}

    copy = pipeline(kafka, reading, bolt=relay(), **strict)
    copy["sinks"]["out"] = {"inputs": ["step"], "kafka": {"topic": copied, "value": "value"}}
    copier = start_host(copy)
    await_no_lag(copier, kafka, reading)

    write = pipeline(kafka, written, **strict)
    write["spouts"]["in"] = {"file": {"path": "-"}, **strict}
    write["sinks"]["out"] = {"inputs": ["in"], "kafka": {"topic": written, "value": "value"}}
    writer = start_host(write, stdin=PIPE)
    writer.process.stdin.write(b"before\n")
    writer.process.stdin.flush()
    writer.wait_until(lambda: list(kafka.consume(written)), "the first record")

    own_broker.kill()
    try:
        writer.process.stdin.write(b"during\n")
        writer.process.stdin.close()
        latecomer = start_host(pipeline(kafka, waiting))
        for host in (copier, writer, latecomer):
            host.wait_for_log(rf"(WARN|ERROR).*{re.escape(own_broker.address)}", timeout=15)
    finally:
        own_broker.start()

    kafka.produce(reading, numbers(100, 200))
    await_commit(copier, kafka, reading, {0: 100, 1: 100})
    assert {message.value().decode() for message in kafka.consume(copied)} == set(numbers(200))
    assert totals(copier.stop(), "failed", "dead") == (0, 0)

    assert totals(writer.finish(), "acked", "failed", "dead") == (2, 0, 0)
    assert [message.value() for message in kafka.consume(written)].count(b"during") == 1
    assert json_lines(writer.folder / "dead.jsonl") == []

    await_values(latecomer, numbers(10))
    assert len(latecomer.stop().log.splitlines()) < 50


@pytest.mark.parametrize("peer", ["refuses", "never answers"])
def test_a_broker_that_was_never_reached_is_named_and_a_signal_still_stops(kafka, start_host, peer):
    with socket.socket() as port:
        port.bind(("127.0.0.1", 0))
        if peer == "never answers":
            port.listen()
        address = f"127.0.0.1:{port.getsockname()[1]}"
        host = start_host(pipeline(kafka, "any", bolt=relay()) | {"kafka": {"brokers": address}})

        host.wait_for_log(rf"(WARN|ERROR).*{re.escape(address)}", timeout=15)

        assert totals(host.stop(timeout=20), "read") == (0,)


@pytest.mark.parametrize("protocol", ["classic", "consumer"])
def test_a_missing_topic_is_named_and_stops_the_run(kafka, run_host, protocol):
    present = kafka.new_topic()
    source = {"topics": [present, "no-such-topic"], "properties": {"group.protocol": protocol}}

    host = run_host(pipeline(kafka, present, source=source), code=1)

    assert "no-such-topic" in host.log


def test_a_sink_with_a_missing_topic_stops_the_run_and_commits_nothing(kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, numbers(5))
    topology = pipeline(kafka, topic)
    topology["sinks"]["out"] = {"inputs": ["in"], "kafka": {"topic": "no-such-topic"}}

    assert "no-such-topic" in run_host(topology, code=1).log
    assert kafka.lag(group_of(topic), topic) == 5


def sasl(broker):
    properties = {
        "security.protocol": "SASL_PLAINTEXT",
        "sasl.mechanism": "PLAIN",
        "sasl.username": SASL_USER,
        "sasl.password": "${PASSWORD}",
    }
    return {"brokers": broker.sasl_address, "properties": properties}


def test_the_right_password_reads_and_stays_out_of_the_log(broker, kafka, run_host):
    topic = kafka.new_topic()
    kafka.produce(topic, numbers(5))
    topology = pipeline(kafka, topic) | {"kafka": sasl(broker)}

    host = run_host(topology, "--until-end", env={"PASSWORD": SASL_PASSWORD})

    assert values(host) == numbers(5)
    assert SASL_PASSWORD not in host.log


@pytest.mark.parametrize("refused", ["spout", "sink"])
def test_a_wrong_password_stops_the_run_and_stays_out_of_the_log(broker, kafka, run_host, refused):
    topic = kafka.new_topic()
    kafka.produce(topic, numbers(5))
    topology = pipeline(kafka, topic)
    if refused == "spout":
        topology["kafka"] = sasl(broker)
    else:
        topology["sinks"]["out"] = {"inputs": ["in"], "kafka": {"topic": topic, **sasl(broker)}}

    host = run_host(topology, env={"PASSWORD": "wrong-horse-staple"}, code=1, timeout=30)

    assert re.search("authentic|credentials", host.log, re.IGNORECASE)
    assert "wrong-horse-staple" not in host.log + host.stdout
    assert kafka.lag(group_of(topic), topic) == 5
