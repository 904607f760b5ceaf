"""The change capture example. CDC_CHANGES sets the size of the runs with failures."""

import datetime as dt
import json
import os
import random
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import yaml
from confluent_kafka.schema_registry import SchemaRegistryClient
from confluent_kafka.schema_registry.avro import AvroSerializer
from confluent_kafka.serialization import MessageField, SerializationContext

from tests.support import ROOT, Kafka, Record
from tests.support.broker import QUICK_SESSION
from tests.support.databases import sqlite_database
from tests.support.registry import Registry

EXAMPLE = ROOT / "examples/cdc"
CHANGES = int(os.environ.get("CDC_CHANGES", "8000"))
KEYS = 1000
EPOCH = dt.datetime(1970, 1, 1)


def history(count, keys, source):
    """Makes `count` changes to the dict `source`, and yields the key and envelope of each event."""
    chance = random.Random(12)
    for lsn in range(count):
        id = chance.randrange(keys)
        before, after = source.pop(id, None), None
        micros = 1_767_225_600_000_000 + lsn * 1_000_003
        if not before or chance.random() > 0.1:
            source[id] = after = {
                "id": id,
                "handle": f"user-{id}-{lsn}",
                "balance": Decimal(chance.randrange(-(10**4), 10**7)).scaleb(-2),
                "joined": chance.choice([None, 20_000 + id]),
                "updated_at": micros,
            }
        op = "d" if not after else "u" if before else "r" if lsn < keys // 2 else "c"
        place = {"table": "customers", "lsn": lsn}
        envelope = {"before": before, "after": after, "source": place, "op": op}
        # Compaction leaves only the tombstone of some deletes.
        if after or chance.random() < 0.8:
            yield {"id": id}, envelope | {"ts_ms": micros // 1000}
        if not after:
            yield {"id": id}, None


def as_rows(source):
    def row(id, handle, balance, joined, updated_at):
        day = joined and EPOCH.date() + dt.timedelta(days=joined)
        return id, handle, Decimal(balance), day, EPOCH + dt.timedelta(microseconds=updated_at)

    return [row(**source[id]) for id in sorted(source)]


def with_table(database):
    database.run((EXAMPLE / "tables.sql").read_text())
    return database


def replica(database):
    return database.run("SELECT * FROM customers ORDER BY id")


def test_the_sample_leaves_each_keys_last_row(postgres, run_host, tmp_path):
    sample = EXAMPLE / "changes.jsonl"
    events = [json.loads(line) for line in sample.read_text().splitlines()]
    assert {(event["value"] or {}).get("op") for event in events} == {"r", "c", "u", "d", None}
    last = {event["key"]["id"]: (event["value"] or {}).get("after") for event in events}
    expected = as_rows({id: row for id, row in last.items() if row})

    server, file = postgres.new_database(), sqlite_database(tmp_path / "replica.db")
    for database in map(with_table, (server, file)):
        feed = ("--local", "--feed", f"shop.public.customers={sample}")
        run_host(EXAMPLE / "topology.yaml", *feed, env={"DATABASE_URL": database.url})
    assert replica(server) == expected
    assert [row[:2] for row in replica(file)] == [row[:2] for row in expected]


@pytest.fixture(scope="module")
def changed(broker):
    """A topic of changes, the registry that has their schemas, and the rows of their source."""
    kafka = Kafka(broker.address)
    topic, source = kafka.new_topic(4), {}
    with Registry() as registry:
        client = SchemaRegistryClient({"url": registry.url})

        def encoder(file, part):
            serializer = AvroSerializer(client, (EXAMPLE / file).read_text())
            return lambda value: serializer(value, SerializationContext(topic, part))

        key, value = (
            encoder("key.avsc", MessageField.KEY),
            encoder("envelope.avsc", MessageField.VALUE),
        )
        kafka.produce(topic, (Record(value(v), key(k)) for k, v in history(CHANGES, KEYS, source)))
        yield topic, registry.url, as_rows(source)


def through_failing_tasks(kafka, topic, group, *, ordered):
    """The example's topology, with a bolt between its spout and its sink."""
    topology = yaml.safe_load((EXAMPLE / "topology.yaml").read_text())
    topology["kafka"] = {"brokers": kafka.address, "properties": QUICK_SESSION}
    spout = topology["spouts"]["changes"]
    spout["kafka"] = {"topics": [topic], "group": group}
    for format in (spout["key_format"]["avro"], spout["format"]["avro"]):
        format["schema"] = EXAMPLE / format["schema"]
    if ordered:
        spout["ordered"] = ordered
    bolt = {
        "command": [sys.executable, Path(__file__).with_name("flaky.py")],
        "parallelism": 4,
        # Even so, a key's changes are in order but for retries.
        "inputs": [{"from": "changes", "grouping": {"fields": ["id"]}}],
        "outputs": [pick.rpartition(".")[2] for pick in spout["outputs"]],
    }
    topology["sinks"]["replica"]["inputs"] = ["flaky"]
    return topology | {"bolts": {"flaky": bolt}}


@pytest.mark.parametrize("ordered", [None, "key", "none"])
def test_the_table_equals_its_source_through_failures_and_kills_unless_order_is_off(
    kafka, postgres, changed, start_host, ordered
):
    topic, registry, source = changed
    database, group = with_table(postgres.new_database()), f"{topic}-{ordered}"
    env = {"DATABASE_URL": database.url, "REGISTRY_URL": registry}
    topology = through_failing_tasks(kafka, topic, group, ordered=ordered)
    patience = 60 + CHANGES / 200
    handles = [v["after"]["handle"] for _, v in history(CHANGES, KEYS, {}) if v and v["after"]]

    def reached():
        """How far the table's rows have come, on average, as a share of all changes."""
        total = database.run("SELECT sum(split_part(handle, '-', 3)::int) FROM customers")[0][0]
        return (total or 0) / KEYS / CHANGES

    for share in (0.2, 0.5):
        # However fast the host is, one change is unfinished when it is killed.
        stuck = {"config": {"stuck": handles[int(share * len(handles))]}}
        host = start_host(topology | stuck, env=env)
        host.wait_for_log("planned failure", patience)
        host.wait_until(lambda share=share: reached() > share, f"{share:.0%} of it", patience)
        host.kill()
        print(f"killed with {(lag := kafka.lag(group, topic))} events uncommitted")
        assert lag > 0
    last = start_host(topology, "--until-end", env=env).finish(timeout=patience)
    assert last.summary["bolts"]["flaky"]["failed"] > 0
    assert kafka.lag(group, topic) == 0

    wrong = {row[0] for row in set(replica(database)) ^ set(source)}
    print(f"{len(wrong)} of {KEYS} keys are wrong")
    assert wrong if ordered == "none" else not wrong
