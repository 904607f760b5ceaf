"""Reads the marks that the logic writes, and finds a run's steady part."""

from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from benches.checks import RunFailed
from benches.records import Totals

STEADY_FROM = 0.10
STEADY_TO = 0.95
# With fewer, a contender that works in bursts could show any rate at all.
LEAST_STEADY_MARKS = 5


class TooShort(RunFailed):
    """The backlog was gone before it could be timed."""


class Point(NamedTuple):
    time: float
    items: int


class Tail:
    """Follows the files with one suffix in a folder."""

    def __init__(self, folder: Path, suffix: str) -> None:
        self._folder = folder
        self._suffix = suffix
        self._read: dict[Path, int] = {}

    def new_rows(self) -> Iterator[tuple[Path, tuple[int, ...]]]:
        """The whole lines, of integers, that have been added since the last call."""
        for path in self._folder.glob(f"*.{self._suffix}"):
            with path.open("rb") as file:
                file.seek(self._read.get(path, 0))
                *lines, unfinished = file.read().split(b"\n")
                self._read[path] = file.tell() - len(unfinished)
            for line in lines:
                yield path, tuple(map(int, line.split()))


class Marks:
    """The progress of all of a contender's processes together."""

    def __init__(self, folder: Path) -> None:
        self._tail = Tail(folder, "marks")
        self._latest: dict[Path, Totals] = {}
        self._steps: list[Point] = []
        self.totals = Totals(0, 0)

    def update(self) -> bool:
        """Reads new marks, and says whether there were any."""
        known = len(self._steps)
        for path, (nanoseconds, items, checksum) in self._tail.new_rows():
            now = Totals(items, checksum)
            step = now.minus(self._latest.get(path, Totals(0, 0)))
            self._latest[path] = now
            self._steps.append(Point(nanoseconds / 1e9, step.items))
            self.totals = Totals(
                self.totals.items + step.items, self.totals.checksum + step.checksum
            )
        return len(self._steps) > known

    def restart(self) -> None:
        """Counts from here, for a contender that lives through several runs."""
        self.update()
        self._steps.clear()
        self.totals = Totals(0, 0)

    @property
    def first_time(self) -> float:
        return min(self._steps).time

    @property
    def last_time(self) -> float:
        return max(self._steps).time

    def steady(self) -> tuple[Point, Point]:
        """The marks at which the steady part begins and ends."""
        points: list[Point] = []
        for time, step in sorted(self._steps):
            points.append(Point(time, step + (points[-1].items if points else 0)))
        total = points[-1].items
        # A first mark of nothing comes from Tally.begin: only the whole run is a fair sample.
        low, high = (0.0, 1.0) if points[0].items == 0 else (STEADY_FROM, STEADY_TO)
        first = next(point for point in points if point.items >= low * total)
        last = next(point for point in points if point.items >= high * total)
        if points.index(last) - points.index(first) + 1 < LEAST_STEADY_MARKS:
            raise TooShort("the run was too short to time: raise --seconds")
        return first, last
