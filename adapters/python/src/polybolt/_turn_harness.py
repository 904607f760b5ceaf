"""What the harnesses of keyed bolts and window bolts share: the host's part in a turn."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import timedelta
from decimal import Decimal
from typing import Any, NamedTuple, Self

from ._codecs import decode_list
from ._decimals import digits_by_id, exact
from ._harness import Harness, Input
from ._link import Fault, Outputs, TurnTaker
from ._recording import Emit, RecordingLink, with_decimals
from ._tuple import Layout
from ._turns import NO_TASK, TurnDriver
from ._values import MAX_INTEGER, MIN_INTEGER
from .exceptions import InvalidState, Reject

MAX_VALUE_BYTES = 1_000_000
"""About what the state topic takes, at Kafka's default settings."""


def milliseconds(name: str, span: timedelta) -> int:
    if not isinstance(span, timedelta) or span < timedelta(milliseconds=1):
        raise ValueError(f"{name} is a timedelta of 1 ms or more, not {span!r}")
    return span // timedelta(milliseconds=1)


def canonical(key: Any) -> Any:
    """The one form that equal keys share."""
    if isinstance(key, (list, tuple)):
        return [canonical(each) for each in key]
    if isinstance(key, dict):
        return {name: canonical(key[name]) for name in sorted(key)}
    if isinstance(key, Decimal) or id(key) in digits_by_id:
        number = exact(key)
        key = int(number) if number == number.to_integral_value() else float(number)
    if isinstance(key, float) and key.is_integer() and MIN_INTEGER <= key <= MAX_INTEGER:
        return int(key)
    return key


def identity(key: Any) -> str:
    """Unlike ==, it tells 1 from True, and takes NaN for itself."""
    return repr(canonical(key))


def shown(value: Any) -> Any:
    """A copy for a test to look at, with each decimal as a Decimal."""
    return with_decimals(value, value, Decimal)


Entries = dict[str, tuple[Any, Any]]
"""A list's or a map's keys and values, by each key's `identity`."""


@dataclass
class Kept:
    """A key's timers, lists and maps. A turn changes a copy."""

    timers: dict[str, tuple[int, str]] = field(default_factory=dict)
    collections: dict[str, Entries] = field(default_factory=dict)
    lists: frozenset[str] = frozenset()
    """Which of the collections are lists."""
    firing: tuple[str, int, str] | None = None
    """The name, time and clock of the timer whose turn it is."""

    def copy(self) -> "Kept":
        collections = {name: {**each} for name, each in self.collections.items()}
        return replace(self, timers={**self.timers}, collections=collections)

    def entries(self, name: str) -> list[tuple[Any, Any]]:
        def order(entry: tuple[Any, Any]) -> tuple[bool, Any]:
            is_counted = type(entry[0]) is int and entry[0] >= 0
            return not is_counted, entry[0] if is_counted else repr(entry[0])

        return sorted(self.collections.get(name, {}).values(), key=order)

    def apply(self, effect: list[Any]) -> None:
        match effect:
            case ["timer", name, time, clock]:
                if self.firing and self.firing[::2] == (name, clock) and time <= self.firing[1]:
                    raise Reject(f"the timer {name!r} sets itself again, for no later time")
                self.timers.pop(name, None)  # Of equal times, the one that was set first is first.
                self.timers[name] = time, clock
            case ["cancel", name]:
                self.timers.pop(name, None)
            case ["append", name, value]:
                entries = self._open(name, is_list=True)
                entries[identity(len(entries))] = len(entries), value
            case ["put", name, key, value]:
                self._open(name, is_list=False)[identity(key)] = canonical(key), value
            case ["remove", name, key]:
                self._open(name, is_list=False).pop(identity(key), None)
            case ["drop", name]:
                self.collections.pop(name, None)
            case ["clear"]:
                self.timers, self.collections = {}, {}

    def _open(self, name: str, *, is_list: bool) -> Entries:
        entries = self.collections.setdefault(name, {})
        if entries and is_list != (name in self.lists):
            raise Reject(f"{name!r} cannot be both a list and a map")
        self.lists = self.lists | {name} if is_list else self.lists - {name}
        return entries


class _HarnessLink(RecordingLink, TurnTaker):
    kept: Kept
    effects: list[list[Any]]

    def begin(self, kept: Kept) -> None:
        self.kept, self.effects, self.results = kept.copy(), [], []

    def apply(self, effects: list[list[Any]]) -> None:
        self.effects += effects
        for effect in effects:
            if effect[0] in ("append", "put"):
                self.check_size(effect[-1])
            self.kept.apply(effect)

    def check_size(self, value: object) -> None:
        if (size := len(self.codec.pack([value]))) > MAX_VALUE_BYTES:
            raise Reject(f"a value of {size} bytes is too large for the state topic")

    def fetch(self, request: bytes) -> list[Any]:
        _, effects, name, kind, argument = decode_list(self.codec, request)
        self.apply(effects)
        entries = self.kept.collections.get(name, {})
        found = self.kept.entries(name) if kind == "page" else []
        if kind == "get" and identity(argument) in entries:
            found = [entries[identity(argument)]]
        return self.as_input([len(entries), found, None])[0]


class Arrival(NamedTuple):
    fed: Input
    key: list[Any]
    time: int
    call: list[Any]


class TurnHarness(Harness):
    """Each call is a turn of its own, so the state passes through the codec after every one."""

    _link_type = _HarnessLink
    _link: _HarnessLink

    def __init__(
        self,
        driver: TurnDriver,
        key: Sequence[str] | str,
        *,
        conf: Mapping[str, Any] | None = None,
        outputs: Sequence[str] | Outputs | None = None,
        codec: str | None = None,
        now: float = 0.0,
    ) -> None:
        offer = {"exactly_once": True, "inputs": {}, driver.kind: {"inputs": []}}
        super().__init__(driver, conf, outputs, codec, now, offer)
        self._driver = driver
        self._key_fields = [key] if isinstance(key, str) else list(key)
        self._inputs: dict[tuple[str, ...], int] = {}
        self._has_ended = False
        self.watermark: int | None = None
        """In epoch milliseconds. There is none until `advance_watermark`."""
        self.late: list[Input] = []
        """The inputs that came too late, as they were fed."""

    def feed(
        self,
        *inputs: Mapping[str, Any],
        time: int | None = None,
        source: str = "source",
        stream: str = "default",
        origin: Mapping[str, Any] | None = None,
    ) -> Self:
        """Sends each input, a dict of fields, with this event time in epoch milliseconds.

        Left out, the time is the watermark, or 0. Feeding does not move the watermark.
        """
        self._refuse_after_the_end()
        time = (self.watermark or 0) if time is None else time
        for fed in inputs:
            if not isinstance(fed, Mapping) or any(each not in fed for each in self._key_fields):
                raise ValueError(f"an input is a dict with the key {self._key_fields}, not {fed!r}")
            tup, _ = self._as_tuple(0, fed, source, stream, origin)
            layouts = self._driver.layouts
            index = self._inputs.setdefault((source, stream, *fed), len(layouts))
            if index == len(layouts):
                layouts.append(Layout(source, stream, NO_TASK, list(fed)))
            call = [index, time, list(tup.values), *([] if origin is None else [dict(origin)])]
            key = canonical([tup[each] for each in self._key_fields])
            self._arrive(Arrival(fed, key, time, call))
        self._fire()
        return self

    def advance_watermark(self, time: int) -> Self:
        """Moves event time to `time`, in epoch milliseconds, and runs what is then due."""
        self._refuse_after_the_end()
        if self.watermark is not None and time < self.watermark:
            raise ValueError(f"the watermark cannot fall from {self.watermark} to {time}")
        self.watermark = time
        self._fire()
        return self

    def advance(self, seconds: float) -> Self:
        """Moves the fake clock on. It is the `batch` clock, and what `self.now()` reads."""
        self._refuse_after_the_end()
        if not seconds >= 0:
            raise ValueError(f"the clock cannot advance by {seconds} seconds")
        self._elapsed += seconds
        self._fire()
        return self

    def finish(self) -> Self:
        """Ends the input for good, as `--flush` does: all that waits for event time is due."""
        self._refuse_after_the_end()
        self._has_ended = True
        self._fire()
        return self

    def _arrive(self, arrival: Arrival) -> None:
        raise NotImplementedError

    def _fire(self) -> None:
        """Runs what is due."""
        raise NotImplementedError

    def _has_passed(self, time: int) -> bool:
        return self.watermark is not None and time < self.watermark

    def _refuse_after_the_end(self) -> None:
        if self._has_ended:
            raise RuntimeError("the input has ended for good")

    def _take_turn(
        self, cause: object, key: list[Any], value: Any, calls: list[list[Any]], kept: Kept
    ) -> tuple[Any, Kept] | None:
        """The new value and what else is kept; or None, having noted `cause` as failed."""
        link = self._link
        number = len(link.inputs)
        link.inputs[number] = cause
        link.take(number)
        link.begin(kept)
        with self._capturing_logs():
            self._driver.take_turns(number, [link.as_input([key, value, calls])[0]])
        if not link.results:
            return None
        try:
            _, value, *more = decode_list(link.codec, link.results[0])
            link.check_size(value)
            link.apply(more[1] if more else [])
        except (InvalidState, Reject) as error:
            link.fail((number,), Fault(str(error), reject=isinstance(error, Reject)))
            return None
        for _, _, stream, values in (each for each in link.effects if each[0] == "emit"):
            self.emits.append(Emit(shown(values), stream, [cause]))
        if isinstance(cause, Mapping):
            link.ack((number,))
        return value, link.kept
