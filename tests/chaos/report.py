"""What a chaos run found."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass


def faults_in(found: Mapping[str, Sequence[object]]) -> list[str]:
    """A line for each kind of fault that has cases."""
    return [f"{len(cases)} {what}: {cases[:5]}" for what, cases in found.items() if cases]


@dataclass(frozen=True)
class Report:
    records: int
    repeats: int
    missing: list[int]
    garbled: list[bytes]
    disorder: dict[str, list[int]]
    leftovers: list[str]
    # Kills by victim: those asked for, those made, those that met records in flight,
    # and those whose slice was in part done twice.
    planned: Counter[str]
    made: Counter[str]
    landed: Counter[str]
    replayed: Counter[str]

    @property
    def faults(self) -> list[str]:
        found: dict[str, Sequence[object]] = {
            "records are missing": self.missing,
            "outputs are garbled": self.garbled,
            **self.disorder,
            "processes were left behind": self.leftovers,
            "kills never met records in flight": sorted((self.planned - self.landed).elements()),
        }
        return faults_in(found)

    def __str__(self) -> str:
        columns = (self.made, self.landed, self.replayed)
        table = [
            ("victim", "kills", "in flight", "replayed"),
            *((victim, *(column[victim] for column in columns)) for victim in sorted(self.made)),
            ("all", *(column.total() for column in columns)),
        ]
        return "\n".join(
            [
                *("{:8}{:>7}{:>11}{:>10}".format(*row) for row in table),
                f"{self.records:,} records, {len(self.missing):,} missing, "
                f"{self.repeats:,} outputs repeated, {len(self.leftovers)} processes left",
                *(f"FAILED: {fault}" for fault in self.faults),
            ]
        )
