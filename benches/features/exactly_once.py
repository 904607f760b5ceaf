"""Kafka to Kafka under `exactly_once`, beside our at-least-once and Quix Streams' exactly-once."""

import sys
from dataclasses import replace
from pathlib import Path

from benches.checks import RunFailed, check_equal
from benches.contenders.host import Polybolt, topology
from benches.contenders.libraries import start_library
from benches.contenders.running import Hosted
from benches.marks import Marks
from benches.measure import finish_backlog, until_exit
from benches.programs.bolts import FAILING_SHARE
from benches.programs.job import Job
from benches.records import CYCLE, TEXT_100, Totals, expected
from benches.stage import PARTITIONS, Stage, cycles_for, run_librdkafka
from benches.targets import Target, ratio
from benches.watch import Figures, throughput
from benches.workloads import Entry, Workload
from tests.support import wait_until

NAME = "exactly-once"
BATCHED, PLAIN, QUIX = "polybolt-exactly-once", "polybolt-at-least-once", "quix-exactly-once"
FLAKY = "polybolt-flaky"
BATCH_SIZE = 100_000

METHOD = f"""\
A Python bolt relays 100-byte records from one topic to another, with `batch_size: {BATCH_SIZE}`. \
In `{FLAKY}` {FAILING_SHARE:.0%} of its calls raise at random, with `retry: {{backoff: 0}}`. \
polybolt's runs are timed from the bolt's first record until the host has exited, so the \
last commits count. Quix Streams, with `processing_guarantee="exactly-once"` and its default \
checkpoints, is timed over its steady part only. A `read_committed` reader then counts the output \
and sums its bytes."""


class Flaky(Hosted):
    def __init__(self, job: Job, folder: Path) -> None:
        plan = topology(job, "python")
        plan["spouts"]["records"]["retry"] = {"backoff": 0}
        (bolt,) = plan["bolts"].values()
        bolt["command"] = [sys.executable, "-m", "polybolt", "benches.programs.bolts.FlakyRelay"]
        super().__init__(folder, plan, "--until-end")

    def finish(self, records: int, totals: Totals) -> None:
        summary = self.host.finish().summary
        check_equal("records acked", summary["spouts"]["records"]["acked"], records)
        (bolt,) = summary["bolts"].values()
        if not 0.5 < bolt["failed"] / records / FAILING_SHARE < 2:
            raise RunFailed(f"{bolt['failed']:,} calls failed, for {records:,} records")


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    cycles, folder = cycles_for(TEXT_100, entry.guess * seconds), stage.new_folder()
    job = stage.backlog_job("copy", TEXT_100, cycles, PARTITIONS, entry.processes)
    job = replace(job, batch_size=0 if entry.system == PLAIN else BATCH_SIZE)
    wanted, count = expected("copy", TEXT_100.cycle, cycles), cycles * CYCLE
    run = {QUIX: _quix, FLAKY: _flaky}.get(entry.system, _polybolt)
    try:
        figures = run(stage, job, folder, wanted, count)
        byte_sum = int(run_librdkafka("sum", job.brokers, job.output, PARTITIONS, count))
        check_equal("the sum of the bytes written", byte_sum, TEXT_100.byte_sum * cycles)
        check_equal("records written", sum(1 for _ in stage.kafka.consume(job.output)), count)
        return figures
    finally:
        stage.drop_output(job)


def _polybolt(stage: Stage, job: Job, folder: Path, wanted: Totals, count: int) -> Figures:
    with Polybolt("python", stage.kafka, job, folder) as running:
        return until_exit(running, running.host, Marks(folder), wanted, count)


def _flaky(stage: Stage, job: Job, folder: Path, wanted: Totals, count: int) -> Figures:
    with Flaky(job, folder) as running:
        return until_exit(running, running.host, Marks(folder), wanted, count)


def _quix(stage: Stage, job: Job, folder: Path, wanted: Totals, count: int) -> Figures:
    marks = Marks(folder)
    with start_library("quix", stage.kafka, job, folder) as running:
        usage = finish_backlog(running, marks, wanted, count)
        wait_until(lambda: stage.kafka.lag(job.group, job.topic) == 0, "its last checkpoint")
    return throughput(marks, usage, count)


WORKLOADS = [
    Workload(
        NAME,
        "Exactly once, Kafka to Kafka",
        method=METHOD,
        trial=trial,
        entries=[
            Entry(BATCHED, 400_000),
            Entry(PLAIN, 400_000),
            Entry(FLAKY, 400_000),
            Entry(QUIX, 25_000),
            Entry(QUIX, 40_000, processes=2),
        ],
        columns=("rate", "cpu", "memory"),
        share=2,
    )
]
TARGETS = [
    Target(NAME, "Exactly once ÷ at least once", "≥", 0.7, ratio(BATCHED, PLAIN)),
    Target(NAME, "With 1% of calls raising ÷ with none", "≥", 0.5, ratio(FLAKY, BATCHED)),
    Target(
        NAME, "Exactly once ÷ Quix Streams' best", "≥", 4, lambda of: of(BATCHED) / of.best(QUIX)
    ),
]
