"""One checked run of one contender, in a process of its own."""

import time
from pathlib import Path

from benches import latency
from benches.checks import RunFailed, check_commits, check_totals
from benches.contenders.adapter import AdapterAlone
from benches.contenders.host import Polybolt
from benches.contenders.libraries import start_library
from benches.contenders.running import Running
from benches.marks import Marks, Tail
from benches.programs.job import Job
from benches.records import CYCLE, WORDS_IN_A_SENTENCE, Totals, expected
from benches.stage import Stage, cycles_for
from benches.usage import Usage
from benches.watch import Figures, throughput, watch
from benches.workloads import Entry, Workload
from tests.support import Host

# All of an adapter's answers are held in memory, to be checked after its run.
MAX_READY_MADE_FRAMES = 3000


def measure(stage: Stage, workload: Workload, entry: Entry, rate: float, seconds: float) -> Figures:
    """`rate` is what the contender is expected to reach."""
    folder = stage.new_folder()
    cycles = cycles_for(workload.records, entry.size or rate * seconds)
    if workload.logic == "latency":
        job = stage.empty_job("latency", latency.PARTITIONS)
        return _latency(stage, entry, job, folder, seconds)
    if workload.logic == "fan-out":
        return _fan_out(stage, workload, entry, folder)
    if entry.system.endswith("-adapter"):
        language = entry.system.removesuffix("-adapter")
        cycles = min(cycles, MAX_READY_MADE_FRAMES)
        with AdapterAlone(language, workload.records.cycle, cycles, folder) as adapter:
            return _drain(adapter, workload, cycles, folder)
    job = stage.backlog_job(
        workload.logic, workload.records, cycles, entry.partitions, entry.processes
    )
    if workload.logic == "slow":
        return _slow_bolt(stage, job, folder, seconds)
    try:
        with _start(stage, entry, job, folder) as running:
            figures = _drain(running, workload, cycles, folder)
            if job.output:
                stage.check_output(job, workload.records, cycles)
            return figures
    finally:
        stage.drop_output(job)


def _start(stage: Stage, entry: Entry, job: Job, folder: Path) -> Running:
    if entry.system.startswith("polybolt-"):
        return Polybolt(entry.system.removeprefix("polybolt-"), stage.kafka, job, folder)
    return start_library(entry.system, stage.kafka, job, folder)


def finish_backlog(running: Running, marks: Marks, wanted: Totals, records: int) -> Usage:
    usage = watch(running, marks, wanted)
    running.finish(records, wanted)
    # A duplicate may come after the totals were right.
    marks.update()
    check_totals(marks.totals, wanted)
    return usage


def until_exit(running: Running, host: Host, marks: Marks, wanted: Totals, records: int) -> Figures:
    """Times a host from its logic's first record to its exit, so that its last writes count."""
    usage = watch(running, marks, wanted)
    host.wait()
    seconds = time.monotonic() - marks.first_time
    running.finish(records, wanted)
    return throughput(marks, usage, records) | {"rate": records / seconds}


def _drain(running: Running, workload: Workload, cycles: int, folder: Path) -> Figures:
    marks = Marks(folder)
    wanted = expected(workload.logic, workload.records.cycle, cycles)
    usage = finish_backlog(running, marks, wanted, cycles * CYCLE)
    return {
        **throughput(marks, usage, cycles * CYCLE),
        **running.own_figures(usage),
        "startup": marks.first_time - running.started_at,
    }


def _latency(stage: Stage, entry: Entry, job: Job, folder: Path, seconds: float) -> Figures:
    with _start(stage, entry, job, folder) as running:
        pacer = latency.Pacer(stage.kafka, job, folder, running)
        figures = pacer.measure(seconds)
        running.finish(pacer.records_sent, Totals(pacer.records_sent, 0))
        return figures


def _fan_out(stage: Stage, workload: Workload, entry: Entry, folder: Path) -> Figures:
    sentence, times = workload.records.cycle[0], entry.size // WORDS_IN_A_SENTENCE
    job = stage.empty_job("fan-out", 1)
    stage.kafka.produce(job.topic, [f"{times} {sentence}"])
    with _start(stage, entry, job, folder) as running:
        usage = finish_backlog(running, Marks(folder), expected("fan-out", [sentence], times), 1)
        return {**running.own_figures(usage), "memory": usage.peak_mb}


def _slow_bolt(stage: Stage, job: Job, folder: Path, seconds: float) -> Figures:
    tail = Tail(folder, "handled")
    with Polybolt("python", stage.kafka, job, folder) as running:
        handled = running.host.wait_until(lambda: list(tail.new_rows()), "the first tuple")
        time.sleep(seconds)
        usage = Usage(running.pids)
        usage.sample()
        if not (later := list(tail.new_rows())):
            raise RunFailed(f"the bolt got no more tuples\n{running.log[-3000:]}")
        summary = running.host.stop().summary
    places = [row for _, row in (*handled, *later, *tail.new_rows())]
    check_commits(stage.kafka.committed(job.group, job.topic), job.start, set(places))
    repeats = len(places) - len(set(places))
    return {
        "replays": max(repeats, summary["spouts"]["records"]["failed"]),
        **running.own_figures(usage),
    }
