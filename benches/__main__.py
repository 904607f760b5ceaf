"""Measures polybolt beside its peers, on one real broker. docs/benchmarks.md has the method."""

import argparse
import signal
import sys
import tempfile
import time
from collections.abc import Sequence
from dataclasses import astuple
from pathlib import Path

from benches import setting
from benches.catalog import WORKLOADS, contender_patterns, select
from benches.headline import publish_headline
from benches.publish import publish
from benches.results import Results
from benches.schedule import Schedule
from benches.stage import BROKER_FOLDER, Sizes, Stage
from benches.tables import target_rows, targets_table, times_table, workload_tables
from benches.workloads import Workload
from tests.support import ROOT, Broker, Kafka

PAGE = ROOT / "docs/benchmarks.md"
LEAST_PUBLISHED_RUNS = 3
LEAST_SIZE = 1000
# A deleted topic frees its pages at once, before the kernel spends time on writing them.
BROKER_SETTINGS = {"log.segment.delete.delay.ms": 0, "log.initial.task.delay.ms": 0}


def parser() -> argparse.ArgumentParser:
    flags = argparse.ArgumentParser(prog="python -m benches", description=__doc__)
    add = flags.add_argument
    add("--only", nargs="+", default=[], metavar="NAME", help="workloads and contenders, or globs")
    add("--list", action="store_true", help="list the workloads and their contenders")
    add("--runs", type=int, default=3, help="runs of each contender (3)")
    add("--seconds", type=float, default=2, help="how long a backlog should last (2)")
    add("--users", type=int, default=Sizes.users, help="keys in `state` (%(default)s)")
    add("--keys", type=int, default=Sizes.keys, help="keys in `large-state` (%(default)s)")
    add("--events", type=int, default=Sizes.events, help="events in `nexmark` (%(default)s)")
    add("--pathway", action="store_true", help="run Pathway too, a 1.6 GB install")
    add("--publish", action="store_true", help="write the figures to the docs and the README")
    add(
        "--report",
        nargs="+",
        type=Path,
        metavar="FILE",
        help="run nothing, and report saved results; a later file's workloads replace earlier ones",
    )
    return flags


def run(workloads: Sequence[Workload], runs: int, seconds: float, sizes: Sizes) -> Results:
    started = time.monotonic()
    setting.prepare({entry.system for workload in workloads for entry in workload.entries})
    results = Results(runs, seconds, setting.machine(), setting.versions())
    file = ROOT / "benches/results" / f"{time.strftime('%Y%m%d-%H%M%S')}.json"
    print(f"Results go to {file.relative_to(ROOT)}", flush=True)
    with (
        tempfile.TemporaryDirectory(prefix="polybolt-bench-") as folder,
        Broker(Path(folder, BROKER_FOLDER), quick=False, settings=BROKER_SETTINGS) as broker,
    ):
        results.times["set-up"] = time.monotonic() - started
        stage = Stage(Kafka(broker.address), Path(folder), sizes)
        Schedule(stage, results, file).run(workloads)
    return results


def main() -> int:
    flags = parser()
    args = flags.parse_args()
    if args.list:
        for workload in WORKLOADS:
            print(f"{workload.name}: {' '.join(entry.name for entry in workload.entries)}")
        return 0
    if args.runs < 1 or not 0 < args.seconds <= 600:
        flags.error("--runs must be 1 or more, and --seconds above 0 and at most 600")
    sizes = Sizes(args.users, args.keys, args.events)
    if min(astuple(sizes)) < LEAST_SIZE:
        flags.error(f"--users, --keys and --events must be {LEAST_SIZE:,} or more")
    patterns = [name for names in args.only for name in names.split(",")]
    if args.publish and (contender_patterns(patterns) or args.runs < LEAST_PUBLISHED_RUNS):
        flags.error(f"--publish takes whole workloads, and at least {LEAST_PUBLISHED_RUNS} runs")
    if args.publish and (sizes.users, sizes.keys) != (Sizes.users, Sizes.keys):
        flags.error("--publish takes the default --users and --keys, for which the targets are set")
    try:
        workloads = select(patterns, pathway=args.pathway)
        saved = [Results.load(file) for file in args.report or ()]
    except (OSError, ValueError) as error:
        flags.error(str(error))
    if saved:
        results = saved[0]
        for later in saved[1:]:
            results.update(later)
        print(workload_tables(results), end="\n\n")
    else:
        # Unwinds as Ctrl-C does, so that the frozen JVMs and the scratch folder go.
        signal.signal(signal.SIGTERM, signal.default_int_handler)
        results = run(workloads, args.runs, args.seconds, sizes)
    print(targets_table(target_rows(results)), times_table(results), sep="\n\n")
    for where, failure in results.failures.items():
        print(f"FAILED {where}: {failure.splitlines()[0]}")
    if args.publish:
        publish(results, PAGE)
        publish_headline(results, ROOT / "README.md")
    return 1 if results.failures else 0


if __name__ == "__main__":
    try:
        sys.exit(main())
    except KeyboardInterrupt:
        sys.exit(130)
