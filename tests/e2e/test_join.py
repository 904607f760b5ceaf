"""The join example, against a comparison of every order with every payment."""

import json
import random

from tests.e2e.examples import await_read, copy_of, on_broker
from tests.support import Record, json_lines

WINDOW = 600_000


def expected_pairs(orders, payments):
    return in_order(
        {"order_id": order["order_id"], "order": order, "payment": payment}
        for order in orders
        for payment in payments
        if order["order_id"] == payment["order_id"] and abs(order["ts"] - payment["ts"]) <= WINDOW
    )


def in_order(pairs):
    return sorted(json.dumps(pair, sort_keys=True) for pair in pairs)


def random_records(count):
    """Each topic is in order. An order has up to two payments, early, in time or too late."""
    chance = random.Random(1)
    orders = [{"order_id": f"é-{n}", "ts": 1767225600000 + n * 10_000} for n in range(count)]
    payments = [
        order | {"ts": order["ts"] + chance.randrange(-WINDOW, 2 * WINDOW), "part": part}
        for order in orders
        for part in range(chance.randrange(3))
    ]
    return orders, sorted(payments, key=lambda payment: payment["ts"])


def test_the_sample_is_joined_and_a_second_run_says_what_to_delete(run_host, tmp_path):
    topology = copy_of("join", tmp_path)
    orders, payments = (topology.with_name(f"{name}.jsonl") for name in ("orders", "payments"))
    flags = ["--local", "--feed", f"orders={orders}", "--feed", f"payments={payments}"]

    lines = run_host(topology, *flags).stdout.splitlines()

    pairs = expected_pairs(json_lines(orders), json_lines(payments))
    assert in_order(map(json.loads, lines)) == pairs
    assert any(line in topology.with_name("README.md").read_text() for line in lines)
    assert "join.db was filled from another journal" in run_host(topology, *flags, code=1).log


def test_each_pair_reaches_kafka_once_across_a_crash(kafka, start_host, run_host, tmp_path):
    topics = {"orders": kafka.new_topic(2), "payments": kafka.new_topic(3)}
    records, paid = dict(zip(topics, random_records(900), strict=True)), kafka.new_topic(2)
    topology = on_broker("join", kafka, **topics)
    topology["config"]["database"] = tmp_path / "join.db"
    topology["exactly_once"] = {"batch_size": 100, "interval": "200ms"}
    topology["sinks"]["paid"]["kafka"]["topic"] = paid
    for spout in topology["spouts"].values():
        spout["event_time"]["idle"] = "1h"

    def produce(part):
        for side, topic in topics.items():
            kafka.produce(topic, map(json.dumps, records[side][part]))

    produce(slice(300))
    kafka.produce(topics["orders"], [Record('{"ts": 1}')])
    host = start_host(topology)
    await_read(host, kafka, topology)
    printed = host.stdout
    produce(slice(300, None))
    # The screen gets a batch after the state has stored it, and before Kafka has committed it.
    host.wait_until(lambda: host.stdout != printed, "a further commit")
    host.kill()
    topology["bolts"]["join"]["parallelism"] = 3
    run_host(topology, "--until-end")

    results = [(each.key().decode(), json.loads(each.value())) for each in kafka.consume(paid)]
    assert in_order(pair for _, pair in results) == expected_pairs(*records.values())
    assert all(key == pair["order_id"] for key, pair in results)
    assert len(json_lines(tmp_path / "dead-orders.jsonl")) == 1
