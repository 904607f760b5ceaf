"""The turn under way: which call it is at, and what its calls have done."""

import math
from collections.abc import Iterable, Sequence
from operator import length_hint
from threading import get_ident
from typing import Any

from ._codecs import decode_list
from ._link import TurnTaker
from ._values import as_list, fault_in
from .exceptions import InvalidState
from .keyed import _refuse_emit


class Turn:
    """One object serves every turn. A turn that only changes its value never touches it."""

    __slots__ = (
        "_earliest", "_effects", "_index", "_link", "_pack", "_thread", "_timers",
        "_widths", "call", "calls", "is_plain", "known", "may_stop", "place", "sizes",
    )  # fmt: skip

    call: list[Any]
    calls: list[list[Any]]
    place: tuple[int, Iterable[Any]]
    """The frame's last id, and the turns that come after this one."""

    def __init__(self, link: TurnTaker) -> None:
        self._link = link
        self._widths = {stream: len(fields) for stream, fields in (link._outputs or {}).items()}
        self._pack = link.codec.quick_packer()
        self._thread: int | None = None
        self._effects: list[bytes] = []
        self._timers: dict[str, int] = {}  # The `event` timers that the turn has set.
        self.sizes: dict[str, int] = {}
        """Of the lists and maps that have been read, until they are written."""
        self.known: dict[str, dict[Any, Any]] = {}
        """Some entries of each map."""
        self.is_plain = True
        """Whether the short form of a result says all."""
        self.may_stop = False
        self._earliest: float = math.inf  # No `event` timer that the turn has set is earlier.
        self._index = 0

    def begin_frame(self, place: tuple[int, Iterable[Any]]) -> None:
        self.place, self._thread = place, get_ident()
        self._pack = self._link.codec.quick_packer()

    def end_frame(self) -> None:
        self._thread = None

    def reset(self) -> None:
        self._effects.clear()
        self._timers.clear()
        if self.sizes or self.known:
            self.sizes, self.known = {}, {}
        self.is_plain, self.may_stop = True, False
        self._earliest, self._index = math.inf, 0

    def id(self) -> int:
        last, rest = self.place
        return last - length_hint(rest)

    def index(self) -> int:
        """That of the call under way. It is found when asked, so that the loops need not count."""
        self.is_plain = False
        while self.calls[self._index] is not self.call:
            self._index += 1
        return self._index

    def emit(self, values: Any, stream: str | None) -> None:
        if get_ident() != self._thread:
            _refuse_emit()
        if type(values) is not list:
            values = as_list(values)
        effect: list[Any] = ["emit", self.index(), "default" if stream is None else stream, values]
        try:
            if len(values) == self._widths[effect[2]]:
                self._effects.append(self._pack(effect))
                return
        except Exception:
            pass  # The long way knows more types, and names the fault.
        with self._link.lock:
            self._link._pack(values, effect[2], None)
            self._effects.append(self._link.codec.pack(effect))

    def write(self, effect: list[Any]) -> None:
        """Changes a list or a map."""
        self.is_plain = False
        self._add(effect)
        self.sizes.pop(effect[1], None)

    def set_timer(self, name: str, time: int, clock: str) -> None:
        self.is_plain = False
        self._add(["timer", name, time, clock])
        if clock != "event":
            self._timers.pop(name, None)
            return
        self._timers[name] = time
        if time < self._earliest:
            self._earliest, self.may_stop = time, True

    def cancel_timer(self, name: str) -> None:
        self.is_plain = False
        self._add(["cancel", name])
        self._timers.pop(name, None)

    def clear(self) -> None:
        self.is_plain = False
        self._effects.append(self._pack(["clear"]))
        self._timers.clear()
        self.sizes.clear()
        self.known.clear()

    def would_overtake(self, time: int) -> bool:
        """Whether a call at this time must wait for a timer that the turn has set."""
        if time <= self._earliest:
            return False
        self._earliest = min(self._timers.values(), default=math.inf)
        return time > self._earliest

    def fetch(self, name: str, request: str, argument: object) -> tuple[list[Any], object]:
        """Asks the host, and returns the entries and the cursor."""
        if get_ident() != self._thread:
            raise RuntimeError("a list or a map is read on the thread that runs its call")
        self.is_plain = False
        what, codec = f"a key of {name!r}", self._link.codec
        data = self._encode(what, [self.id()], self._effects, [name, request, argument])
        # The host can fail a bad result, but could not answer a bad fetch.
        if self._effects or request == "get":
            decode_list(codec, data)
        self.sizes[name], entries, cursor = self._link.fetch(data)
        self._effects.clear()
        self._pack = codec.quick_packer()
        return entries, cursor

    def finish(self, number: int, what: str, value: object, done: int) -> None:
        """Sends the long form of a result. `what` is the user's name for the value."""
        link, head = self._link, [number, value, done]
        try:
            result = link.codec.pack_around(self._pack, head, self._effects, ())
        except Exception:  # The long way knows more types, and names the fault.
            result = self._encode(what, head, self._effects)
        link.add_result(result)
        self.reset()

    def _add(self, effect: list[Any]) -> None:
        try:
            data = self._pack(effect)
        except Exception:
            data = self._encode(f"the {effect[0]} of {effect[1]!r}", effect)
        self._effects.append(data)

    def _encode(
        self,
        what: str,
        before: list[Any],
        effects: Sequence[bytes] | None = None,
        after: Sequence[Any] = (),
    ) -> bytes:
        codec = self._link.codec
        try:
            with self._link.lock:
                if effects is None:
                    return codec.pack(before)
                return codec.pack_around(codec.pack, before, effects, after)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            faults = (fault_in(each, codec.has_decimals) for each in [*before, *after])
            fault = next(filter(None, faults), f"what cannot be encoded: {error}")
            raise InvalidState(f"{what} holds {fault}") from None
