"""The harness of keyed bolts."""

import builtins
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any, Literal, NamedTuple

from ._turn_harness import Arrival, Kept, TurnHarness, identity, milliseconds, shown
from ._turns import KeyedDriver
from .keyed import KeyedBolt

MOST_FIRINGS = 100_000


class Timer(NamedTuple):
    """A timer that has fired, where `failed` or an emit's `anchors` would have an input."""

    key: list[Any]
    name: str
    time: int


@dataclass
class _Key:
    key: list[Any]
    value: Any = None
    kept: Kept = field(default_factory=Kept)
    latest: int | None = None
    """The time of its latest tuple."""


class KeyedHarness(TurnHarness):
    """Starts a keyed bolt. `key` has the grouping's fields, and is empty for `global`.

    `order` and `ttl` are the topology's. The other options are `conf`, `outputs`, `codec` and
    `now`. A call that raises is undone, is added to `failed` or `rejected`, and is not tried again.
    """

    def __init__(
        self,
        bolt: KeyedBolt,
        key: Sequence[str] | str,
        *,
        order: Literal["time"] | None = None,
        ttl: timedelta | None = None,
        **options: Any,
    ) -> None:
        if order not in (None, "time"):
            raise ValueError(f'order is "time" or None, not {order!r}')
        self._by_time = order == "time"
        self._ttl = None if ttl is None else milliseconds("ttl", ttl)
        self._keys: dict[str, _Key] = {}
        self._held: list[Arrival] = []
        super().__init__(KeyedDriver(bolt), key, **options)

    @property
    def held(self) -> list[Any]:
        """The inputs that wait for the watermark, under `order="time"`."""
        return [arrival.fed for arrival in self._held]

    @property
    def keys(self) -> list[list[Any]]:
        """Each key that has a value, a timer or an entry."""
        return [shown(each.key) for each in self._keys.values()]

    def value(self, *key: Any) -> Any:
        return shown(self._find(key).value)

    def timers(self, *key: Any) -> dict[str, int]:
        """The time of each of the key's timers."""
        return {name: time for name, (time, _) in self._find(key).kept.timers.items()}

    def list(self, name: str, *key: Any) -> builtins.list[Any]:
        return [shown(value) for _, value in self._find(key).kept.entries(name)]

    def map(self, name: str, *key: Any) -> dict[Any, Any]:
        """A key of the map that is a list is shown as a tuple."""
        entries = self._find(key).kept.entries(name)
        return {_hashable(each): shown(value) for each, value in entries}

    def _find(self, key: Sequence[Any]) -> _Key:
        if len(key) != len(self._key_fields):
            raise ValueError(f"give one value for each of the key's fields, {self._key_fields}")
        return self._keys.get(identity(key)) or _Key([*key])

    def _arrive(self, arrival: Arrival) -> None:
        if not self._by_time:
            self._process(arrival)
        elif self._has_passed(arrival.time):
            self.late.append(arrival.fed)
        else:
            self._held.append(arrival)
            self._held.sort(key=lambda each: each.time)

    def _fire(self) -> None:
        for _ in range(MOST_FIRINGS + len(self._held)):
            timer, held = self._first_due_timer("event"), self._held
            is_due = held and (self._has_ended or self._has_passed(held[0].time))
            if is_due and (timer is None or held[0].time <= timer.time):
                self._process(held.pop(0))
            elif timer := timer or self._first_due_timer("batch"):
                self._on_timer(timer)
            else:
                break
        else:
            raise AssertionError(f"timers are still due after {MOST_FIRINGS} have fired")
        for name, state in [*self._keys.items()]:
            if self._has_expired(state, self.watermark):
                del self._keys[name]

    def _has_expired(self, state: _Key, reached: int | None) -> bool:
        if self._ttl is None or state.latest is None or reached is None or state.kept.timers:
            return False
        return reached >= state.latest + self._ttl

    def _first_due_timer(self, clock: str) -> Timer | None:
        timers = (
            Timer(state.key, name, time)
            for state in self._keys.values()
            for name, (time, its_clock) in state.kept.timers.items()
            if its_clock == clock
        )
        first = min(timers, key=lambda timer: timer.time, default=None)
        if first and clock == "batch":
            return first if first.time <= round(self.now * 1000) else None
        return first if first and (self._has_ended or self._has_passed(first.time)) else None

    def _process(self, arrival: Arrival) -> None:
        state = self._find(arrival.key)
        is_behind = not self._by_time and self._has_passed(arrival.time)
        reached = self.watermark or 0 if is_behind else arrival.time
        if self._has_expired(state, reached):
            state = _Key(state.key)
        if self._call_with(state, arrival.fed, arrival.call):
            state.latest = reached if state.latest is None else max(reached, state.latest)
        self._keep(state)

    def _on_timer(self, timer: Timer) -> None:
        state = self._find(timer.key)
        state.kept.firing = (timer.name, *state.kept.timers.pop(timer.name))
        before = dict(state.kept.timers)
        self._call_with(state, timer, [timer.name, timer.time])
        state.kept.firing = None
        if self._has_ended:  # A timer that sets itself again would otherwise never stop.
            for name, new in [*state.kept.timers.items()]:
                if new is not before.get(name) and new[1] == "event":
                    del state.kept.timers[name]
        self._keep(state)

    def _call_with(self, state: _Key, cause: object, call: builtins.list[Any]) -> bool:
        outcome = self._take_turn(cause, state.key, state.value, [call], state.kept)
        if outcome:
            state.value, state.kept = outcome
        return outcome is not None

    def _keep(self, state: _Key) -> None:
        if state.value is not None or state.kept.timers or any(state.kept.collections.values()):
            self._keys[identity(state.key)] = state
        else:
            self._keys.pop(identity(state.key), None)


def _hashable(key: Any) -> Any:
    return tuple(map(_hashable, key)) if isinstance(key, list) else key
