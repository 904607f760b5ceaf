"""examples/unpaid."""

import json
import random

import pytest

from tests.e2e.examples import on_broker
from tests.support import ROOT, dotnet_command, json_lines

EXAMPLE = ROOT / "examples/unpaid"
START, MINUTE = 1767258000000, 60_000


@pytest.fixture(scope="module", autouse=True)
def built():
    dotnet_command(EXAMPLE / "Unpaid.csproj")


def by_order(reminders):
    return sorted(reminders, key=lambda reminder: reminder["order"])


def random_records(count):
    """An order has up to two payments of half its price. Both topics are a little out of order."""
    chance = random.Random(1)
    orders = [{"order": f"o-{n}", "ts": START + n * 10_000, "cents": 100} for n in range(count)]
    payments = [
        order | {"ts": order["ts"] + chance.randrange(-1, 20) * MINUTE, "cents": 50}
        for order in orders
        for _ in range(chance.randrange(3))
    ]
    return {
        topic: sorted(records, key=lambda record: record["ts"] + chance.randrange(4 * MINUTE))
        for topic, records in {"orders": orders, "payments": payments}.items()
    }


def expected_reminders(orders, payments):
    for order in orders:
        name, due = order["order"], order["ts"] + 15 * MINUTE
        paid = sum(it["cents"] for it in payments if it["order"] == name and it["ts"] <= due)
        if paid < order["cents"]:
            yield {"order": name, "owed": order["cents"] - paid, "due": due}


def test_the_sample_gives_what_the_readme_says(run_host):
    feeds = [f"--feed={name}={EXAMPLE / name}.jsonl" for name in ("orders", "payments")]

    lines = run_host(EXAMPLE / "topology.yaml", "--local", *feeds).stdout.splitlines()

    owed = [(it["order"], it["owed"]) for it in by_order(map(json.loads, lines))]
    assert owed == [("order-2", 4500), ("order-3", 800), ("order-7", 4000), ("order-8", 1500)]
    assert any(line in (EXAMPLE / "README.md").read_text() for line in lines)


def test_accounts_and_timers_last_from_one_run_to_the_next(kafka, run_host, tmp_path):
    topics = {"orders": kafka.new_topic(2), "payments": kafka.new_topic(3)}
    records, unpaid = random_records(600), kafka.new_topic(2)
    topology = on_broker("unpaid", kafka, **topics)
    topology["sinks"]["reminders"]["kafka"]["topic"] = unpaid
    for spout in topology["spouts"].values():
        spout["event_time"]["idle"] = "never"

    def produce(part):
        for name, topic in topics.items():
            kafka.produce(topic, map(json.dumps, records[name][part]))

    produce(slice(300))
    first = run_host(topology, "--until-end").stdout.splitlines()
    produce(slice(300, None))
    bad = {"order": "o-599", "ts": START + 100 * MINUTE, "cents": "all"}
    kafka.produce(topics["orders"], [json.dumps(bad)])
    run_host(topology, "--until-end", "--flush")

    reminders = by_order(json.loads(each.value()) for each in kafka.consume(unpaid))
    assert reminders == by_order(expected_reminders(**records))
    assert 0 < len(first) < len(reminders)
    assert len(json_lines(tmp_path / "dead-orders.jsonl")) == 1
