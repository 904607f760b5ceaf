"""The project's targets for speed and memory, each judged from one run's medians."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

from benches.contenders.host import CONCURRENCY, WAIT_MS
from benches.results import Cell, Results
from benches.workloads import CSHARP, PYSTORM, PYTHON, RUBY

IDEAL_CONCURRENT_RATE = CONCURRENCY * 1000 / WAIT_MS
# How far two figures may differ and still count as the same.
SAME = 0.1


class NoFigure(Exception):
    """Its argument says why: `not run` or `failed`."""


class Lookup:
    def __init__(self, results: Results, workload: str) -> None:
        self._results = results
        self._cells = results.workloads.get(workload, {})

    def __call__(self, name: str, figure: str = "rate") -> float:
        return statistics.median(self.values(name, figure))

    def values(self, name: str, figure: str) -> list[float]:
        cell = self._cells.get(name, Cell())
        if not (values := cell.values(figure)):
            raise NoFigure("failed" if cell.failure else "not run")
        return values

    def best(self, system: str) -> float:
        """The rate at the better parallelism."""
        return max(self(system), self(f"{system}-x2"))

    def any_start(self, system: str) -> float:
        """The median start-up over all workloads, since Storm starts only once for each."""
        cells = [cells[system] for cells in self._results.workloads.values() if system in cells]
        if not (times := [time for cell in cells for time in cell.values("startup")]):
            raise NoFigure("failed" if any(cell.failure for cell in cells) else "not run")
        return statistics.median(times)


@dataclass(frozen=True)
class Target:
    workload: str
    text: str
    relation: Literal["≥", ">", "≤", "<"]
    bound: float
    measure: Callable[[Lookup], float]

    def judge(self, results: Results) -> tuple[float | None, str]:
        """The measured value, and `met`, `missed`, `failed` or `not run`."""
        try:
            value = self.measure(Lookup(results, self.workload))
        except NoFigure as why:
            return None, str(why)
        verdicts = {
            "≥": value >= self.bound,
            ">": value > self.bound,
            "≤": value <= self.bound,
            "<": value < self.bound,
        }
        return value, "met" if verdicts[self.relation] else "missed"


def ratio(top: str, bottom: str, figure: str = "rate") -> Callable[[Lookup], float]:
    return lambda of: of(top, figure) / of(bottom, figure)


def _of_ideal(system: str) -> Callable[[Lookup], float]:
    return lambda of: of(system) / IDEAL_CONCURRENT_RATE


SMALL, LARGE = f"{PYTHON}-100mb", f"{PYTHON}-1gb"

# fmt: off
COMPARISON_TARGETS = [
    Target("relay", "Python ÷ Storm at its best", "≥", 35,
           lambda of: of(PYTHON) / of.best("storm")),
    Target("relay", "Python ÷ Quix Streams at its best", "≥", 5,
           lambda of: of(PYTHON) / of.best("quix")),
    Target("relay", "Python ÷ one Bytewax worker", "≥", 2.5, ratio(PYTHON, "bytewax")),
    Target("relay", "Python ÷ one Pathway worker", "≥", 2, ratio(PYTHON, "pathway")),
    Target("relay", "Python ÷ the bare loop", "≥", 0.9, ratio(PYTHON, "bare")),
    Target("relay", "Ruby ÷ its adapter alone", "≥", 0.8, ratio(RUBY, "ruby-adapter")),
    Target("relay", "C# ÷ librdkafka alone", "≥", 0.8, ratio(CSHARP, "librdkafka")),
    Target("relay", "Python ÷ a pystorm bolt under the same host", "≥", 20,
           ratio(PYTHON, PYSTORM)),
    Target("relay", "pystorm bolts ÷ the same on Storm, each at its best", "≥", 1.8,
           lambda of: of.best(PYSTORM) / of.best("storm")),
    Target("relay", "Memory ÷ Storm's", "≤", 1 / 3, ratio(PYTHON, "storm", "memory")),
    Target("relay", "Time to the first record ÷ Storm's", "≤", 0.1,
           lambda of: of(PYTHON, "startup") / of.any_start("storm")),
    Target("filter", "Python ÷ the bare loop", "≥", 2, ratio(PYTHON, "bare")),
    Target("wordcount", "Python ÷ Storm", "≥", 40, ratio(PYTHON, "storm")),
    Target("wordcount", "Python ÷ Quix Streams at its best", ">", 1,
           lambda of: of(PYTHON) / of.best("quix")),
    Target("wordcount", "Python ÷ one Bytewax worker", ">", 1, ratio(PYTHON, "bytewax")),
    Target("kafka-to-kafka", "Python ÷ the better of one Quix Streams and one Bytewax", "≥", 3,
           lambda of: of(PYTHON) / max(of("quix"), of("bytewax"))),
    Target("kafka-to-kafka", "Python ÷ the bare loop", "≥", 0.9, ratio(PYTHON, "bare")),
    Target("latency", "p99 ÷ Storm's", "≤", 1, ratio(PYTHON, "storm", "p99")),
    Target("latency", "p99 above the bare loop's, in ms", "≤", 2,
           lambda of: of(PYTHON, "p99") - of("bare", "p99")),
    Target("latency", "Idle CPU, in % of a core", "<", 1, lambda of: of(PYTHON, "idle")),
    Target("partitions", "Rate over 512 ÷ over 8", "≥", 0.8,
           ratio(f"{PYTHON}-512", f"{PYTHON}-8")),
    Target("backlog", "Rate at 1 GB ÷ at 100 MB", "≥", 1 - SAME, ratio(LARGE, SMALL)),
    Target("backlog", "Memory at 1 GB ÷ at 100 MB", "≤", 1 + SAME, ratio(LARGE, SMALL, "memory")),
    Target("backlog", "The host's memory at either size, in MB", "<", 200,
           lambda of: max(of(SMALL, "host_memory"), of(LARGE, "host_memory"))),
    Target("concurrency", "Python ÷ the ideal 12,800/s", "≥", 0.8, _of_ideal(PYTHON)),
    Target("concurrency", "Ruby ÷ the ideal", "≥", 0.8, _of_ideal(RUBY)),
    Target("concurrency", "C# ÷ the ideal", "≥", 0.8, _of_ideal(CSHARP)),
    Target("slow-bolt", "Replays, in all runs", "≤", 0,
           lambda of: sum(of.values(SMALL, "replays") + of.values(LARGE, "replays"))),
    Target("slow-bolt", "The host's memory at 1 GB ÷ at 100 MB", "≤", 1 + SAME,
           ratio(LARGE, SMALL, "host_memory")),
    Target("fan-out", "The host's memory at 10,000,000 ÷ at 100,000", "≤", 1 + SAME,
           ratio(f"{PYTHON}-10m", f"{PYTHON}-100k", "host_memory")),
]
# fmt: on
