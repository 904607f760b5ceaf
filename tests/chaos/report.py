"""What a chaos run found."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Report:
    records: int
    repeats: int
    missing: list[int]
    garbled: list[bytes]
    leftovers: list[str]
    # Kills by victim: those asked for, those made, and those that met records in flight.
    planned: Counter[str]
    made: Counter[str]
    landed: Counter[str]

    @property
    def faults(self) -> list[str]:
        found: dict[str, Sequence[object]] = {
            "records are missing": self.missing,
            "outputs are garbled": self.garbled,
            "processes were left behind": self.leftovers,
            "kills never met records in flight": sorted((self.planned - self.landed).elements()),
        }
        return [f"{len(cases)} {what}: {cases[:5]}" for what, cases in found.items() if cases]

    def __str__(self) -> str:
        return "\n".join(
            [
                f"{'victim':8}{'kills':>7}{'in flight':>11}",
                *(f"{v:8}{n:7}{self.landed[v]:11}" for v, n in sorted(self.made.items())),
                f"{'all':8}{self.made.total():7}{self.landed.total():11}",
                f"{self.records:,} records, {len(self.missing):,} missing, "
                f"{self.repeats:,} outputs repeated, {len(self.leftovers)} processes left",
                *(f"FAILED: {fault}" for fault in self.faults),
            ]
        )
