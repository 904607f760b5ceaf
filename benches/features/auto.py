"""`parallelism: auto` and `concurrency: auto` against fixed settings."""

import os
import sys
import time
from collections.abc import Callable

from benches.checks import check_equal
from benches.contenders.host import topology
from benches.marks import Marks
from benches.records import TEXT_100
from benches.stage import PARTITIONS, Stage, cycles_for, environment
from benches.targets import Lookup, Target
from benches.watch import Figures
from benches.workloads import Entry, Workload
from tests.support import Host

CORES = len(os.sched_getaffinity(0))
# For each kind of bolt: its class, the key that is varied, and the fixed settings to beat.
KINDS = {
    "async": ("async_bolts.Wait", "concurrency", [256, 1024]),
    "sleep": ("paced_bolts.Sleep", "parallelism", [16]),
    "crunch": ("paced_bolts.Crunch", "parallelism", [CORES, 2 * CORES]),
}
# What 1,024 handlers that each wait 20 ms could do.
HIGHEST_RATE = 52_000
# In units of --seconds. `auto` is judged well within the minute that it is allowed.
TIME_TO_SETTLE = 6
LONGEST_SETTLING_SECONDS = 50


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    program, key, _ = KINDS[entry.system]
    auto = entry.variant == "auto"
    settling = min(TIME_TO_SETTLE * seconds, LONGEST_SETTLING_SECONDS) if auto else 1
    cycles = cycles_for(TEXT_100, HIGHEST_RATE * (settling + seconds + 1))
    plan = topology(stage.backlog_job("wait", TEXT_100, cycles, PARTITIONS), "python")
    bolt = plan["bolts"]["Wait"]
    bolt["command"] = [sys.executable, "-m", "polybolt", f"benches.programs.{program}"]
    bolt |= {"concurrency": 1, key: entry.variant}
    folder = stage.new_folder()
    marks = Marks(folder)

    def progress() -> tuple[float, int]:
        marks.update()
        return marks.last_time, marks.totals.items

    with Host(folder, plan, env=environment(folder)) as host:
        host.wait_until(marks.update, "the first tuple")
        time.sleep(settling)
        began, before = progress()
        time.sleep(seconds)
        ended, after = progress()
        spout = host.stop().summary["spouts"]["records"]
    check_equal("records handled", progress()[1], spout["acked"])
    check_equal("records failed or left", spout["failed"] + spout["read"] - spout["acked"], 0)
    return {"rate": (after - before) / (ended - began), "changes": host.log.count("auto` goes to")}


def _of_best_fixed(kind: str) -> Callable[[Lookup], float]:
    return lambda of: of(f"{kind}-auto") / max(of(f"{kind}-{fixed}") for fixed in KINDS[kind][2])


WORKLOADS = [
    Workload(
        "auto",
        "`auto` against fixed settings",
        method=(
            "Three Python bolts behind a backlog. `async` awaits 20 ms, and its `concurrency` is "
            "varied; `sleep` blocks for 20 ms and `crunch` computes, and their `parallelism` is. "
            "`auto` starts from 1 within its default bounds, and is timed after six times "
            "`--seconds`. Every record read must be handled exactly once."
        ),
        trial=trial,
        entries=[
            Entry(kind, variant=str(setting))
            for kind, (_, _, fixed) in KINDS.items()
            for setting in (*fixed, "auto")
        ],
        columns=("rate", "changes"),
        headings={"changes": "Changes made"},
    )
]
TARGETS = [
    Target("auto", f"{what}: `auto` ÷ the best fixed", "≥", 0.8, _of_best_fixed(kind))
    for kind, what in [
        ("async", "Waiting, by concurrency"),
        ("sleep", "Waiting, by parallelism"),
        ("crunch", "CPU-bound, by parallelism"),
    ]
]
