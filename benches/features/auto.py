"""`parallelism: auto` and `concurrency: auto` against fixed settings."""

import os
import sys
import time
from collections.abc import Callable

from benches.checks import RunFailed, check_equal
from benches.contenders.host import topology
from benches.marks import Marks, Point
from benches.records import TEXT_100
from benches.stage import PARTITIONS, Stage, cycles_for, environment
from benches.targets import Lookup, Target
from benches.watch import Figures
from benches.workloads import Entry, Workload
from tests.support import Host

CORES = len(os.sched_getaffinity(0))
# For each kind of bolt: its class, the key that is varied, and the fixed settings to beat.
KINDS = {
    "async": ("async_bolts.Wait", "concurrency", [512, 1024]),
    "sleep": ("paced_bolts.Sleep", "parallelism", [16]),
    "crunch": ("paced_bolts.Crunch", "parallelism", [CORES]),
}
# What 1,024 handlers that each wait 20 ms could do in half a minute.
BACKLOG = 1_500_000
ALLOWED_SECONDS = 60
# What the host logs as a change begins, and when new tasks have taken over.
BEGUN, SCALED = "auto` goes to", "(it had "
WARM_UP_SECONDS = 0.5
# `auto` judges a size within 4.5 s, so one that has stood for longer is its choice.
SETTLED_SECONDS = 5


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    program, key, _ = KINDS[entry.system]
    job = stage.backlog_job("wait", TEXT_100, cycles_for(TEXT_100, BACKLOG), PARTITIONS)
    plan = topology(job, "python")
    bolt = plan["bolts"]["Wait"]
    bolt["command"] = [sys.executable, "-m", "polybolt", f"benches.programs.{program}"]
    bolt |= {"concurrency": 1, key: entry.variant}
    folder = stage.new_folder()
    marks, started = Marks(folder), time.monotonic()
    if entry.variant == "auto":
        seconds = max(seconds, SETTLED_SECONDS - WARM_UP_SECONDS)

    with Host(folder, plan, env=environment(folder)) as host:
        host.wait_until(marks.update, "the first tuple")
        changed_at = time.monotonic()
        while (rate := _rate_if_unchanged(host, marks, seconds)) is None:
            host.wait_until(lambda: _is_scaled(host.log), "the new tasks")
            if (changed_at := time.monotonic()) > started + ALLOWED_SECONDS:
                raise RunFailed(f"`auto` had not settled after {ALLOWED_SECONDS} s:\n{host.log}")
        spout = host.stop().summary["spouts"]["records"]
    marks.update()
    check_equal("records handled", marks.totals.items, spout["acked"])
    check_equal("records failed or left", spout["failed"] + spout["read"] - spout["acked"], 0)
    return {"rate": rate, "changes": host.log.count(BEGUN), "settled": changed_at - started}


def _is_scaled(log: str) -> bool:
    return log.count(f"parallelism: {BEGUN}") == log.count(SCALED)


def _rate_if_unchanged(host: Host, marks: Marks, seconds: float) -> float | None:
    """Gives up as soon as the bolt's size changes."""
    changes, points = host.log.count(BEGUN), []
    for span in WARM_UP_SECONDS, seconds:
        until = time.monotonic() + span
        while time.monotonic() < until:
            time.sleep(0.1)
            if host.log.count(BEGUN) > changes:
                return None
        marks.update()
        points.append(Point(marks.last_time, marks.totals.items))
    first, last = points
    return (last.items - first.items) / (last.time - first.time)


def _of_best_fixed(kind: str) -> Callable[[Lookup], float]:
    return lambda of: of(f"{kind}-auto") / max(of(f"{kind}-{fixed}") for fixed in KINDS[kind][2])


WORKLOADS = [
    Workload(
        "auto",
        "`auto` against fixed settings",
        method=(
            "Three Python bolts behind a backlog. `async` awaits 20 ms, and its `concurrency` is "
            "varied; `sleep` blocks for 20 ms and `crunch` computes, and their `parallelism` is. "
            "`auto` starts from 1, and the fixed settings keep to its default bounds. It is timed "
            "once a size has stood for 5 s, and fails if that size comes later than a minute "
            "after the host's start. Every record read must be handled exactly once."
        ),
        trial=trial,
        entries=[
            Entry(kind, variant=str(setting))
            for kind, (_, _, fixed) in KINDS.items()
            for setting in (*fixed, "auto")
        ],
        columns=("rate", "changes", "settled"),
        headings={"changes": "Changes made", "settled": "Settled after, s"},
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
