"""Every run's figures, and the file that keeps them."""

import json
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self


@dataclass
class Cell:
    """One contender in one workload. After a failure it has no figures, whatever ran before."""

    runs: list[dict[str, float]] = field(default_factory=list)
    failure: str = ""

    def values(self, figure: str) -> list[float]:
        return [] if self.failure else [run[figure] for run in self.runs if figure in run]

    def median(self, figure: str) -> float | None:
        values = self.values(figure)
        return statistics.median(values) if values else None


@dataclass
class Results:
    runs: int
    seconds: float
    machine: str = ""
    versions: dict[str, str] = field(default_factory=dict)
    workloads: dict[str, dict[str, Cell]] = field(default_factory=dict)
    times: dict[str, float] = field(default_factory=dict)

    @property
    def failures(self) -> dict[str, str]:
        return {
            f"{workload} {name}": cell.failure
            for workload, cells in self.workloads.items()
            for name, cell in cells.items()
            if cell.failure
        }

    def save(self, file: Path) -> None:
        file.parent.mkdir(parents=True, exist_ok=True)
        partial = file.with_suffix(".partial")
        partial.write_text(json.dumps(asdict(self), indent=1))
        partial.replace(file)

    @classmethod
    def load(cls, file: Path) -> Self:
        saved = json.loads(file.read_text())
        saved["workloads"] = {
            workload: {name: Cell(**cell) for name, cell in cells.items()}
            for workload, cells in saved["workloads"].items()
        }
        return cls(**saved)

    def update(self, later: "Results") -> None:
        """Takes whole workloads, so that contenders are compared only within one run."""
        self.workloads |= later.workloads
        self.times |= later.times
        self.versions |= later.versions
