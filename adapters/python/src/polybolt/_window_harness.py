"""The harness of window bolts."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Any

from ._turn_harness import Arrival, Kept, TurnHarness, identity, milliseconds
from ._turns import WindowDriver
from .keyed import Window, WindowBolt


@dataclass
class _Part:
    """A session, or a pane: the stretch of time that neighbouring hopping windows share."""

    start: int
    end: int
    wrapped: list[Any] | None = None
    """Its accumulator, in a list."""


class WindowHarness(TurnHarness):
    """Starts a window bolt. `key` has the grouping's fields, and is empty for `global`.

    `size` and `every`, or `gap`, are the topology's. The other options are `conf`, `outputs`,
    `codec` and `now`. An input or a Window whose hook raises is added to `failed` or `rejected`.
    """

    def __init__(
        self,
        bolt: WindowBolt,
        key: Sequence[str] | str,
        *,
        size: timedelta | None = None,
        every: timedelta | None = None,
        gap: timedelta | None = None,
        **options: Any,
    ) -> None:
        if (size is None) == (gap is None) or (every is not None and size is None):
            raise ValueError("give `size`, with `every` for hopping windows, or else `gap`")
        self._gap = 0 if gap is None else milliseconds("gap", gap)
        self._size = 0 if size is None else milliseconds("size", size)
        self._every = self._size if every is None else milliseconds("every", every)
        if self._every > self._size:
            raise ValueError("`every` cannot be longer than `size`")
        self._parts: dict[str, tuple[list[Any], list[_Part]]] = {}
        self._closed_up_to: float = -math.inf
        super().__init__(WindowDriver(bolt), key, **options)

    @property
    def open_windows(self) -> list[Window]:
        """Those that have a tuple and have not closed, in the order in which they will."""
        windows = [
            Window(key, *span)
            for key, parts in self._parts.values()
            for span in {span for part in parts for span in self._spans(part)}
        ]
        return sorted(windows, key=lambda window: window.end)

    def _spans(self, part: _Part) -> Iterator[tuple[int, int]]:
        """The open windows that have this part."""
        if self._gap:
            spans = [(part.start, part.end)]
        else:
            last = part.start - part.start % self._every
            starts = range(last, part.start - self._size, -self._every)
            spans = [(start, start + self._size) for start in starts]
        return (span for span in spans if span[1] > self._closed_up_to)

    def _arrive(self, arrival: Arrival) -> None:
        fed, key, time, call = arrival
        pane = math.gcd(self._size, self._every)
        start = time if self._gap else time - time % pane
        new = _Part(start, start + (self._gap or pane))
        if self._has_passed(time) if self._gap else not any(self._spans(new)):
            self.late.append(fed)
            return
        _, parts = self._parts.setdefault(identity(key), (key, []))
        met = [part for part in parts if part.start < new.end and new.start < part.end]
        if outcome := self._fold(fed, key, met, call):
            new.start = min(part.start for part in [new, *met])
            new.end = max(part.end for part in [new, *met])
            new.wrapped = outcome[0]
            parts[:] = [part for part in parts if part not in met]
            parts.append(new)
            parts.sort(key=lambda part: part.start)

    def _fire(self) -> None:
        reached = math.inf if self._has_ended else self.watermark
        if reached is None:
            return
        for window in self.open_windows:
            if window.end <= reached:
                _, parts = self._parts[identity(window.key)]
                within = [part for part in parts if window.start <= part.start < window.end]
                self._fold(window, window.key, within, ["result", window.start, window.end])
        self._closed_up_to = reached
        for _, parts in self._parts.values():
            parts[:] = [part for part in parts if any(self._spans(part))]

    def _fold(
        self, cause: object, key: list[Any], parts: list[_Part], call: list[Any]
    ) -> tuple[Any, Kept] | None:
        """Merges the parts, and then makes the call."""
        first, *others = [part.wrapped for part in parts] or [None]
        merges = [["merge", *wrapped] for wrapped in others if wrapped]
        return self._take_turn(cause, key, first, [*merges, call], Kept())
