"""A batching bolt's tuples, gathered by group until each group is due."""

import math
from collections.abc import Callable, Hashable

from ._tuple import Tuple

MAX_HELD_BYTES = 16 * 1024 * 1024


class Batch:
    __slots__ = ("due", "group", "keys", "size", "tuples")

    def __init__(self, group: Hashable, due: float) -> None:
        self.group, self.due = group, due
        self.tuples: list[Tuple] = []
        self.keys: set[int] = set()
        self.size = 0


class Batches:
    def __init__(
        self, size: float, age: float, clock: Callable[[], float], wake: Callable[[], None]
    ) -> None:
        self._size, self._age, self._clock, self._wake = size, age, clock, wake
        self._open: dict[Hashable, Batch] = {}  # The oldest is first.
        self._held_bytes = 0
        self._all_requested = False
        self.latest: Batch | None = None
        """The batch that was last added to."""

    def __len__(self) -> int:
        return len(self._open)

    def add(self, group: Hashable, tup: Tuple) -> None:
        batch = self._open.get(group)
        if batch is None:
            batch = self._open[group] = Batch(group, self._clock() + self._age)
        batch.tuples.append(tup)
        self.latest = batch

    def weigh(self, batch: Batch, key: int | None, size: int) -> list[Batch]:
        """Notes the key and size of the tuple just added, and takes the batches now full."""
        if key is not None:
            batch.keys.add(key)
        batch.size += size
        self._held_bytes += size
        if self._held_bytes >= MAX_HELD_BYTES:
            return self.take_all()
        return [self._take(batch)] if len(batch.tuples) >= self._size else []

    def request_all(self) -> None:
        self._all_requested = True
        self._wake()

    def take_all(self) -> list[Batch]:
        self._all_requested = False
        return [self._take(batch) for batch in list(self._open.values())]

    def take_due(self) -> list[Batch]:
        if self._all_requested:
            return self.take_all()
        now, due = self._clock(), []
        for batch in self._open.values():
            if batch.due > now:
                break
            due.append(batch)
        return [self._take(batch) for batch in due]

    def next_due(self) -> float:
        return next((batch.due for batch in self._open.values()), math.inf)

    def _take(self, batch: Batch) -> Batch:
        self._held_bytes -= batch.size
        return self._open.pop(batch.group)
