"""The change capture example. CDC_CHANGES sets the size of the runs with failures."""

import datetime as dt
import os
import random
import sys
from decimal import Decimal
from pathlib import Path

import pytest
import yaml

from tests.sql.events import DECIMAL, UNAVAILABLE, Log, in_base64, typed
from tests.support import ROOT, Kafka
from tests.support.broker import QUICK_SESSION
from tests.support.databases import sqlite_database

EXAMPLE = ROOT / "examples/cdc"
CHANGES = int(os.environ.get("CDC_CHANGES", "8000"))
KEYS = 1000
EPOCH = dt.datetime(1970, 1, 1)
COLUMNS = {
    "balance": typed("bytes", DECIMAL, scale="2"),
    "joined": typed("int32", "Date"),
    "updated_at": typed("int64", "MicroTimestamp"),
}


def history(source, handles):
    """Changes the rows in the dict `source`, lists each new handle, and yields the records."""
    chance, log = random.Random(12), Log(COLUMNS)
    for step in range(CHANGES):
        if step == CHANGES // 10:
            source.clear()
            yield log.truncate()
        id, other = chance.randrange(KEYS), chance.randrange(KEYS)
        before, roll = source.pop(id, None), chance.random()
        if before and roll < 0.1:
            # Compaction leaves only the tombstone of some deletes.
            yield from [log.delete(id)] * (roll < 0.08) + [log.tombstone(id)]
            continue
        cents, micros = chance.randrange(-(10**4), 10**7), 1_767_225_600_000_000 + step * 1_000_003
        handles.append(f"user-{id}-{step}")
        row = {
            "handle": handles[-1],
            "balance": in_base64(cents),
            "notes": UNAVAILABLE if before else f"since {step}",
            "joined": 20_000 + id,
            "updated_at": micros,
        }
        if before and roll < 0.2 and other != id and other not in source:
            yield from log.move(id, other, **row)
            id = other
        else:
            yield log.write("u" if before else "c", id, **row)
        source[id] = (
            id,
            row["handle"],
            Decimal(cents).scaleb(-2),
            before[3] if before else row["notes"],
            EPOCH.date() + dt.timedelta(days=row["joined"]),
            EPOCH + dt.timedelta(microseconds=micros),
        )


def with_table(database):
    database.run((EXAMPLE / "tables.sql").read_text())
    return database


def replica(database):
    return database.run("SELECT * FROM customers ORDER BY id")


def test_the_sample_leaves_the_rows_that_its_page_shows(postgres, run_host, tmp_path):
    server, file = postgres.new_database(), sqlite_database(tmp_path / "replica.db")
    for database in map(with_table, (server, file)):
        feed = ("--local", "--feed", f"shop.public.customers={EXAMPLE / 'changes.jsonl'}")
        run_host(EXAMPLE / "topology.yaml", *feed, env={"DATABASE_URL": database.url})
        shown = "".join(f"| {' | '.join(map(str, row))} |\n" for row in replica(database))
        assert f"---|\n{shown}\n" in (EXAMPLE / "README.md").read_text()


@pytest.fixture(scope="module")
def changed(broker):
    """A topic of changes, the handles in them, and the rows of their source."""
    kafka = Kafka(broker.address)
    topic, source, handles = kafka.new_topic(4), {}, []
    kafka.produce(topic, history(source, handles))
    return topic, handles, source.values()


def through_failing_tasks(kafka, topic, group, *, ordered):
    """The example's topology, with a bolt between its spout and its sink."""
    topology = yaml.safe_load((EXAMPLE / "topology.yaml").read_text())
    topology["kafka"] = {"brokers": kafka.address, "properties": QUICK_SESSION}
    spout = topology["spouts"]["changes"]
    spout["kafka"] = {"topics": [topic], "group": group}
    if ordered:
        spout["ordered"] = ordered
    bolt = {
        "command": [sys.executable, Path(__file__).with_name("flaky.py")],
        "parallelism": 4,
        "inputs": ["changes"],
        "outputs": ["key", "change"],
    }
    topology["sinks"]["replica"]["inputs"] = ["flaky"]
    return topology | {"bolts": {"flaky": bolt}}


@pytest.mark.parametrize("ordered", [None, "key"])
def test_the_table_equals_its_source_through_failures_and_kills(
    kafka, postgres, changed, start_host, ordered
):
    topic, handles, source = changed
    database, group = with_table(postgres.new_database()), f"{topic}-{ordered}"
    env = {"DATABASE_URL": database.url}
    topology = through_failing_tasks(kafka, topic, group, ordered=ordered)
    patience = 60 + CHANGES / 200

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
    assert replica(database) == sorted(source)
