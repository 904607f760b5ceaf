"""examples/breaches against a slow table service."""

import json
import runpy
import sys
from pathlib import Path
from typing import Any

from benches.checks import check_equal, check_summary
from benches.contenders.running import Hosted, Processes
from benches.marks import Marks
from benches.records import Totals
from benches.stage import Stage
from benches.targets import Target, ratio
from benches.watch import Figures, throughput, watch
from benches.workloads import Entry, Workload
from tests.support import ROOT, dotnet_command, free_port, wait_until
from tests.support.databases import sqlite_database

EXAMPLE = ROOT / "examples/breaches"
BARE_PROJECT = ROOT / "benches/programs/BareLookup/BareLookup.csproj"
AT_ONCE = 256
BARE, SINGLE, BATCHED = "bare-csharp", "one-by-one", "by-domain"
# With so many lanes, only events for one address wait for each other.
ONE_BY_ONE = {"BATCH_SIZE": "1", "CONCURRENCY": str(AT_ONCE), "LANES": "1000000"}
# The runtime compiles its HTTP client as it goes, which must be over early in a run.
LENGTH = 3


class Example(Hosted):
    def summary(self) -> Any:
        return self.host.finish().summary


def run_bare(folder: Path, url: str, lines: list[str], wanted: Totals) -> Figures:
    (folder / "events.jsonl").write_text("\n".join(lines))
    marks = Marks(folder)
    with Processes(folder) as bare:
        bare.start([*dotnet_command(BARE_PROJECT), url, "events.jsonl", AT_ONCE])
        return throughput(marks, watch(bare, marks, wanted), len(lines))


def run_example(
    stage: Stage, folder: Path, env: dict[str, str], lines: list[str], wanted: Totals
) -> Figures:
    dotnet_command(EXAMPLE / "lookup/Lookup.csproj")
    database = sqlite_database(folder / "breaches.db")
    database.run((EXAMPLE / "schema.sql").read_text())
    topic = stage.kafka.new_topic(4)
    stage.kafka.produce(topic, lines)
    env |= {
        "KAFKA_BROKERS": stage.kafka.address,
        "TOPIC": topic,
        "TABLE_ACCOUNT_KEY": "a2V5",
        "DATABASE_URL": database.url,
        "DEAD_LETTERS": str(folder / "dead.jsonl"),
    }
    marks = Marks(folder)
    with Example(folder, EXAMPLE / "topology.yaml", "--until-end", env=env) as example:
        usage = watch(example, marks, wanted)
        summary = example.summary()
    stage.kafka.delete_topic(topic)
    addresses = len({json.loads(line)["address"] for line in lines})
    check_summary(summary, len(lines), {"lookup": addresses})
    check_equal("rows in SQL", database.count("addresses"), addresses)
    return throughput(marks, usage, len(lines))


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    generator = runpy.run_path(str(EXAMPLE / "generate.py"))
    count = int(entry.guess * seconds * LENGTH)
    lines = list(generator["lines"](count))
    leaks = {address + leak for address, leak in generator["events"](count)}
    wanted = Totals(len(leaks), sum(len(leak) + ord(leak[-1]) for leak in leaks))
    folder, port = stage.new_folder(), free_port()
    url = f"http://127.0.0.1:{port}/breaches/addresses"
    with Processes(folder) as server:
        server.start([sys.executable, "-m", "benches.programs.slow_table", port])
        wait_until(lambda: "listening" in server.log, "the table server")
        if entry.system == BARE:
            return run_bare(folder, url, lines, wanted)
        env = {"TABLE_URL": url} | (ONE_BY_ONE if entry.system == SINGLE else {})
        return run_example(stage, folder, env, lines, wanted)


WORKLOADS = [
    Workload(
        "breaches",
        "The leaked-address job, with a table service that takes 20 ms a call",
        method=(
            "`examples/breaches` runs in one C# process, from Kafka to the table and on to SQLite. "
            "An event takes a read and a write, and a fifth of the addresses are known already. "
            f"`{SINGLE}` has {AT_ONCE} events in hand. `{BARE}` makes the same calls from a file "
            f"with as many workers, and no Kafka or SQL. `{BATCHED}` is the example as it comes: "
            "batches of 100 in one of 20 domains, with one write each. The server shares the "
            "cores and is not counted in CPU. It must end up with every leak of every address, "
            "and SQL with every address."
        ),
        trial=trial,
        entries=[Entry(BARE, 6000), Entry(SINGLE, 6000), Entry(BATCHED, 14_000)],
        columns=("rate", "cpu", "memory"),
    )
]
TARGETS = [
    Target("breaches", "One by one ÷ the bare loop", "≥", 0.8, ratio(SINGLE, BARE)),
    Target("breaches", "By domain, in records/s", ">", 10_000, lambda of: of(BATCHED)),
]
