"""The PostgreSQL sink, beside psql's `\\copy` of the same rows."""

import json
import os
import random
import subprocess
import time
from datetime import UTC, datetime
from pathlib import Path

from benches.checks import RunFailed, check_summary
from benches.records import CYCLE, Records
from benches.stage import PARTITIONS, Stage, cycles_for
from benches.targets import Target, ratio
from benches.watch import Figures
from benches.workloads import Entry, Workload
from tests.support import Host
from tests.support.databases import Database, Postgres, program

COLUMNS = "part int, place bigint, at timestamptz, customer int, amount numeric(9, 2), note text"
TOTALS = "count(*), sum(customer), sum(amount * 100), sum(length(note)), count(DISTINCT at)"
NOON_MS = 1_769_860_800_000


def _sales(rng: random.Random) -> list[str]:
    sales = (
        {
            "at": NOON_MS + 1001 * number,
            "customer": rng.randrange(10**6),
            "amount": f"{rng.randrange(1000)}.{rng.randrange(100):02}",
            "note": rng.randbytes(rng.randrange(10, 30)).hex(),
        }
        for number in range(CYCLE)
    )
    return list(map(json.dumps, sales))


SALES = Records("sales", _sales)


def _copy(folder: Path, database: Database, cycles: int) -> float:
    lines = [
        "{}\t{customer}\t{amount}\t{note}\n".format(
            datetime.fromtimestamp(sale["at"] / 1000, UTC), **sale
        )
        for sale in map(json.loads, SALES.cycle)
    ]
    with (folder / "rows").open("w") as rows:
        for number in range(cycles * CYCLE):
            rows.write(f"{number % PARTITIONS}\t{number // PARTITIONS}\t{lines[number % CYCLE]}")
    os.sync()
    started = time.monotonic()
    command = [
        program("psql"),
        "--no-psqlrc",
        "--quiet",
        "-c",
        r"\copy sales FROM rows",
        database.url,
    ]
    subprocess.run(command, cwd=folder, check=True)
    elapsed = time.monotonic() - started
    (folder / "rows").unlink()
    return elapsed


def _sink(stage: Stage, database: Database, cycles: int, key: list[str]) -> float:
    job = stage.backlog_job("relay", SALES, cycles, PARTITIONS)
    picks = [f"value.{field}" for field in ("at", "customer", "amount", "note")]
    spout = {
        "kafka": {"brokers": job.brokers, "topics": [job.topic], "group": job.group},
        "format": "json",
        "outputs": [{"part": "partition", "place": "offset"}, *picks],
    }
    table = {"url": database.url, "table": "sales", "key": key, "cast": {"at": "epoch_ms"}}
    sink = {"inputs": ["sales"], "sql": table}
    topology = {"name": "bench", "spouts": {"sales": spout}, "sinks": {"table": sink}}
    os.sync()
    started = time.monotonic()
    with Host(stage.new_folder(), topology, "--until-end") as host:
        host.wait(600)
        elapsed = time.monotonic() - started
        check_summary(host.finish().summary, cycles * CYCLE, {})
    return elapsed


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    cycles = cycles_for(SALES, entry.guess * seconds)
    key = ["part", "place"] if entry.variant else []
    with Postgres(durable=True) as server:
        database = server.new_database()
        database.run(f"CREATE TABLE sales ({COLUMNS}{', PRIMARY KEY (part, place)' * bool(key)})")
        if entry.system == "psql":
            elapsed = _copy(stage.new_folder(), database, cycles)
        else:
            elapsed = _sink(stage, database, cycles, key)
        (totals,) = database.run(f"SELECT {TOTALS} FROM sales")
    sales = list(map(json.loads, SALES.cycle))
    parts = [(1, s["customer"], int(s["amount"].replace(".", "")), len(s["note"])) for s in sales]
    wanted = (*(cycles * sum(column) for column in zip(*parts, strict=True)), CYCLE)
    if totals != wanted:
        raise RunFailed(f"the table's totals are {totals}, not {wanted}")
    return {"rate": cycles * CYCLE / elapsed}


WORKLOADS = [
    Workload(
        "sql",
        "Rows into PostgreSQL",
        method=(
            "Rows of three integers, a time, a decimal and 40 bytes of text go into a new server "
            "that syncs its commits. `psql` sends a ready file by one `\\copy`. polybolt reads "
            "JSON from Kafka, decodes and casts it, and commits as it goes. Each is timed from "
            "its start to its exit, and the table's totals are checked. With `keyed` the table "
            "has a primary key, and polybolt upserts."
        ),
        trial=trial,
        entries=[
            Entry(system, guess, variant=variant)
            for variant, guess in (("", 800_000), ("keyed", 250_000))
            for system in ("polybolt", "psql")
        ],
        columns=("rate",),
    )
]
TARGETS = [Target("sql", "The sink ÷ `\\copy`", "≥", 0.5, ratio("polybolt", "psql"))]
