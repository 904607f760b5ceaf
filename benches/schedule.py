"""Runs the workloads one after another, with their contenders taking turns."""

import contextlib
import math
import time
from collections.abc import Sequence
from pathlib import Path

from benches.marks import TooShort
from benches.measure import measure
from benches.results import Cell, Results
from benches.stage import Stage
from benches.tables import run_line, title, workload_table
from benches.warm_storm import WarmStorm
from benches.watch import Figures
from benches.workloads import Entry, Workload

# A first run shorter than this share of its time only serves to size the next.
LEAST_SHARE = 0.35
# Two processes that reach less than this share of the rate of one get no second run.
WORTH_REPEATING = 0.95
# The broker compiles its code for small requests only as they come, at the first contender's cost.
BROKER_WARM_UP_SECONDS = 20


class Schedule:
    def __init__(self, stage: Stage, results: Results, file: Path) -> None:
        self._stage = stage
        self._results = results
        self._file = file
        self._storms: dict[tuple[str, int], WarmStorm] = {}

    def run(self, workloads: Sequence[Workload]) -> None:
        try:
            for index, workload in enumerate(workloads):
                started = time.monotonic()
                self._run_workload(workload)
                self._release(workloads[index + 1 :])
                self._results.times[workload.name] = time.monotonic() - started
                self._results.save(self._file)
                figures = workload_table(self._results, workload)
                print(f"\n{title(workload)}\n\n{figures}\n", flush=True)
        finally:
            self._release([])

    def _run_workload(self, workload: Workload) -> None:
        cells = self._results.workloads[workload.name] = {e.name: Cell() for e in workload.entries}
        if workload.logic == "latency":
            measure(self._stage, workload, Entry("bare"), 0, BROKER_WARM_UP_SECONDS)
        runs = math.ceil(self._results.runs / (3 if workload.is_long else 1))
        for round_number in range(1, runs + 1):
            for entry in workload.entries:
                cell = cells[entry.name]
                if cell.failure or (round_number == 2 and _loses(entry, cells)):
                    continue
                if len(cell.runs) == round_number - 1:
                    started = time.monotonic()
                    self._take_turn(workload, entry, cell)
                    label = f"{workload.name} {round_number}/{runs} {entry.name}"
                    print(run_line(label, workload, cell, time.monotonic() - started), flush=True)
                    self._results.save(self._file)

    def _take_turn(self, workload: Workload, entry: Entry, cell: Cell) -> None:
        seconds = self._results.seconds * workload.share
        try:
            if workload.trial:
                cell.runs.append(workload.trial(self._stage, entry, seconds))
                return
            figures = self._measure_enough(
                workload, entry, cell.median("rate") or entry.guess, seconds
            )
            too_short = figures.get("steady_seconds", seconds) < seconds * LEAST_SHARE
            if too_short and not cell.runs and not entry.size:
                figures |= self._measure_enough(workload, entry, figures["rate"], seconds)
            cell.runs.append(figures)
        except Exception as error:
            # Whatever went wrong, the others still run.
            cell.failure = f"{type(error).__name__}: {error}"
            if entry.system == "storm":
                self._close_storm((workload.logic, entry.processes))

    def _measure_enough(
        self, workload: Workload, entry: Entry, rate: float, seconds: float
    ) -> Figures:
        for longer in (1, 3):
            with contextlib.suppress(TooShort):
                return self._measure(workload, entry, rate * longer, seconds)
        return self._measure(workload, entry, rate * 9, seconds)

    def _measure(self, workload: Workload, entry: Entry, rate: float, seconds: float) -> Figures:
        if entry.system != "storm":
            return measure(self._stage, workload, entry, rate, seconds)
        key = (workload.logic, entry.processes)
        if key not in self._storms:
            self._storms[key] = WarmStorm(self._stage, workload, entry, self._results.seconds)
        return self._storms[key].measure(workload, rate, seconds)

    def _release(self, remaining: Sequence[Workload]) -> None:
        """Lets go of the JVMs and the topics that no remaining workload needs."""
        needed = {
            (w.logic, e.processes) for w in remaining for e in w.entries if e.system == "storm"
        }
        for key in self._storms.keys() - needed:
            self._close_storm(key)
        if remaining:
            self._stage.drop_shared()
            self._stage.drop_backlogs(
                keep={(w.records.name, e.partitions) for w in remaining for e in w.entries}
            )

    def _close_storm(self, key: tuple[str, int]) -> None:
        if storm := self._storms.pop(key, None):
            storm.close()


def _loses(entry: Entry, cells: dict[str, Cell]) -> bool:
    """Whether a second process is plainly no help. Storm's JVM is paid for, so it runs on."""
    if entry.processes == 1 or entry.system == "storm" or entry.system not in cells:
        return False
    one, two = cells[entry.system].median("rate"), cells[entry.name].median("rate")
    return one is not None and two is not None and two < one * WORTH_REPEATING
