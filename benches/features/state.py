"""A durable running total for each user, beside Kafka Streams, Quix Streams and Bytewax."""

import math
import os
import pickle
import random
import re
import sqlite3
import subprocess
import time
from array import array
from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from pathlib import Path

from benches.checks import check_each_total
from benches.contenders.java import start_java
from benches.contenders.libraries import start_library
from benches.contenders.running import Running
from benches.contenders.stateful import BATCHES, run_to_end
from benches.features._totals import AMOUNTS, PARTITIONS, dumped_totals, payment, totals_topology
from benches.marks import Marks
from benches.measure import finish_backlog
from benches.programs.job import COMMIT_SECONDS, Job
from benches.records import Totals
from benches.stage import Stage
from benches.targets import Lookup, Target
from benches.watch import Figures, throughput
from benches.workloads import PYTHON, Entry, Workload
from tests.support import ROOT, Kafka, Record, wait_until

NAME = "state"
BUILT_IN = "polybolt-aggregate"

METHOD = f"""\
JSON records of about 65 bytes, keyed by user over {PARTITIONS} partitions, add to the totals of \
200,000 users who are drawn uniformly. Each contender starts with no state, and commits at least \
every {COMMIT_SECONDS} s. `{PYTHON}` is a `KeyedBolt` and `{BUILT_IN}` the built-in `aggregate`, \
with `batch_size: {BATCHES["batch_size"]}`; they are timed from their first fetch until the host \
has exited. The peers are timed over their steady part only. Kafka Streams and Quix Streams run \
exactly once. Bytewax keeps snapshots in local files, and writes nothing to Kafka. Every user's \
total is then read back: by `polybolt state dump`, from the changelog, or from the snapshots."""


class Payments:
    """A topic that grows as it is needed. Record `n` is in partition `n % PARTITIONS`."""

    def __init__(self, stage: Stage) -> None:
        self.topic = stage.kafka.new_topic(PARTITIONS)
        self.users, self.amounts = array("i"), array("i")
        self._stage = stage
        self._random = random.Random(NAME)

    def grow_to(self, count: int) -> None:
        if (first := len(self.users)) >= count:
            return
        rows = self._random.choices(range(self._stage.sizes.users // PARTITIONS), k=count - first)
        self.users.extend(row * PARTITIONS + at % PARTITIONS for at, row in enumerate(rows))
        self.amounts.extend(self._random.choices(AMOUNTS, k=len(rows)))
        records = (
            Record(payment(user, amount), str(user), user % PARTITIONS)
            for user, amount in zip(self.users[first:], self.amounts[first:], strict=True)
        )
        self._stage.kafka.produce(self.topic, records, {"linger.ms": 200, "batch.size": 262_144})
        os.sync()


@dataclass(frozen=True)
class Backlog:
    job: Job
    tally: Totals
    totals: Sequence[int]


def _backlog(stage: Stage, payments: Payments, count: int, processes: int) -> Backlog:
    """The topic's last `count` records."""
    payments.grow_to(count)
    stage.warm(payments.topic, count / len(payments.users))
    users, amounts = payments.users[-count:], payments.amounts[-count:]
    totals = [0] * stage.sizes.users
    for user, amount in zip(users, amounts, strict=True):
        totals[user] += amount
    start = (len(payments.users) - count) // PARTITIONS
    job = stage.job("totals", payments.topic, PARTITIONS, start, processes)
    return Backlog(job, Totals(count, sum(users) + sum(amounts)), totals)


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    count = math.ceil(entry.guess * seconds / PARTITIONS) * PARTITIONS
    backlog = _backlog(stage, stage.shared(Payments), count, entry.processes)
    folder = stage.new_folder()
    with stage.scratch_topics():
        if entry.system in (PYTHON, BUILT_IN):
            plan = totals_topology(stage.kafka, backlog.job, built_in=entry.system == BUILT_IN)
            run = run_to_end(folder, plan, count)
            check_each_total(dumped_totals(run), backlog.totals)
            return run.figures(count, run.exited)
        with _start_peer(stage, entry.system, backlog.job, folder, seconds) as running:
            marks = Marks(folder)
            usage = finish_backlog(running, marks, backlog.tally, count)
            if entry.system == "bytewax":
                stored = _snapshot_totals(folder)
            else:
                stored = _changelog_totals(stage.kafka, backlog.job)
            check_each_total(stored, backlog.totals)
        return throughput(marks, usage, count)


def _start_peer(stage: Stage, system: str, job: Job, folder: Path, seconds: float) -> Running:
    if system == "streams":
        settings = {
            "group": job.group,
            "input": job.topic,
            "threads": job.processes,
            "commit": COMMIT_SECONDS,
            "warmUp": seconds / 2,
        }
        return start_java(stage, system, "Totals", folder, settings)
    if system == "bytewax":
        init = [ROOT / ".tools/bytewax/bin/python", "-m", "bytewax.recovery", folder, job.processes]
        subprocess.run(list(map(str, init)), check=True)
    return start_library(system, stage.kafka, replace(job, batch_size=1), folder)


def _changelog_totals(kafka: Kafka, job: Job) -> Iterator[tuple[int, int]]:
    """Both libraries begin a key with the user, and write the total's digits."""
    wait_until(lambda: kafka.lag(job.group, job.topic) == 0, "its last commit")
    own = re.compile(rf"{job.group}-totals-changelog|changelog__{job.group}--.*")
    (changelog,) = filter(own.fullmatch, kafka.admin.list_topics(timeout=60).topics)
    latest = {record.key(): record.value() for record in kafka.consume_decided(changelog)}
    for key, total in latest.items():
        yield int((key or b"").partition(b"|")[0]), int(total or 0)


def _snapshot_totals(folder: Path) -> Iterator[tuple[int, int]]:
    # It shows no sign of a commit, but the next is due within one interval.
    time.sleep(2 * COMMIT_SECONDS)
    latest = """SELECT state_key, ser_change, max(snap_epoch) FROM snaps
                WHERE step_id LIKE '%.totals' GROUP BY state_key"""
    for file in folder.glob("part-*.sqlite3"):
        with closing(sqlite3.connect(file, timeout=60)) as db:
            yield from ((int(user), pickle.loads(total)) for user, total, _ in db.execute(latest))


def _over(peer: str) -> Callable[[Lookup], float]:
    return lambda of: of.best(PYTHON) / of.best(peer)


WORKLOADS = [
    Workload(
        NAME,
        "A durable total for each user",
        method=METHOD,
        trial=trial,
        entries=[
            Entry(PYTHON, 500_000),
            Entry(PYTHON, 500_000, processes=2),
            Entry(BUILT_IN, 500_000),
            Entry("streams", 250_000),
            Entry("streams", 250_000, processes=2),
            Entry("quix", 40_000),
            Entry("quix", 60_000, processes=2),
            Entry("bytewax", 40_000),
            Entry("bytewax", 60_000, processes=2),
        ],
        columns=("rate", "memory", "records"),
        headings={"records": "Records"},
        share=7,
        is_long=True,
    )
]
TARGETS = [
    Target(NAME, "Python ÷ Kafka Streams, each at its best", "≥", 4, _over("streams")),
    Target(NAME, "Python ÷ Quix Streams, each at its best", "≥", 10, _over("quix")),
    Target(NAME, "Python ÷ Bytewax, each at its best", "≥", 10, _over("bytewax")),
]
