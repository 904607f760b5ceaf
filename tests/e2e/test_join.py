"""The join example, against a comparison of every order with every payment."""

import json
import random

from tests.e2e.examples import await_read, copy_of, on_broker
from tests.support import Record, json_lines

WITHIN = 600_000
TOPICS = ("users", "orders", "payments")


def expected_pairs(users, orders, payments):
    countries = {user["user"]: user["country"] for user in users}
    return in_order(
        {key: order[key] for key in ("order_id", "user", "cents")}
        | {"country": countries.get(order["user"]), "paid_cents": payment["cents"]}
        for order in orders
        for payment in payments
        if order["order_id"] == payment["order_id"] and abs(order["ts"] - payment["ts"]) <= WITHIN
    )


def in_order(pairs):
    return sorted(json.dumps(pair, sort_keys=True) for pair in pairs)


def random_records(count):
    """Each topic is in order. An order has up to two payments, early, in time or too late."""
    chance = random.Random(1)
    users = [{"user": n, "country": chance.choice(["DE", "FR"])} for n in range(40)]
    orders = [
        {"order_id": f"é-{n}", "ts": 1735689600000 + n * 10_000, "user": n % 50, "cents": n}
        for n in range(count)
    ]
    payments = [
        order | {"ts": order["ts"] + chance.randrange(-WITHIN, 2 * WITHIN), "cents": part}
        for order in orders
        for part in range(chance.randrange(3))
    ]
    return users, orders, sorted(payments, key=lambda payment: payment["ts"])


def test_the_sample_is_joined(run_host, tmp_path):
    topology = copy_of("join", tmp_path)
    files = {name: topology.with_name(f"{name}.jsonl") for name in TOPICS}
    feeds = [f"--feed={name}={file}" for name, file in files.items()]

    lines = run_host(topology, "--local", *feeds).stdout.splitlines()

    assert in_order(map(json.loads, lines)) == expected_pairs(*map(json_lines, files.values()))
    assert any(line in topology.with_name("README.md").read_text() for line in lines)


def test_each_pair_reaches_kafka_once_across_a_crash(kafka, start_host, run_host, tmp_path):
    topics = {name: kafka.new_topic(count) for count, name in enumerate(TOPICS, 1)}
    records, paid = dict(zip(TOPICS, random_records(900), strict=True)), kafka.new_topic(2)
    topology = on_broker("join", kafka, **topics)
    topology["state_dir"] = tmp_path / "state"
    topology["exactly_once"] = {"batch_size": 100, "interval": "200ms"}
    topology["sinks"]["topic"]["kafka"]["topic"] = paid
    for name in ("orders", "payments"):
        topology["spouts"][name]["event_time"]["idle"] = "never"

    def produce(part):
        for name, topic in topics.items():
            kafka.produce(topic, map(json.dumps, records[name][part]))

    produce(slice(300))
    kafka.produce(topics["orders"], [Record('{"order_id": "with no time"}')])
    host = start_host(topology)
    await_read(host, kafka, topology)
    printed = host.stdout
    produce(slice(300, None))
    # The screen gets a batch before Kafka has committed it.
    host.wait_until(lambda: host.stdout != printed, "a further commit")
    host.kill()
    run_host(topology, "--until-end")

    results = [(each.key().decode(), json.loads(each.value())) for each in kafka.consume(paid)]
    assert in_order(pair for _, pair in results) == expected_pairs(*records.values())
    assert all(key == pair["order_id"] for key, pair in results)
    assert len(json_lines(tmp_path / "dead-orders.jsonl")) == 1
