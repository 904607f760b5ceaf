"""Counters, gauges and histograms. Get them from a component; any thread may use them."""

from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .component import Component

# Far above real use, and low enough that no sum of them overflows to infinity.
_LARGEST = 1e100


class _Metric:
    __slots__ = ("_component", "name")

    def __init__(self, component: "Component", name: str) -> None:
        if not isinstance(name, str) or not name:
            raise ValueError(f"a metric's name is text, not {name!r}")
        self._component = component
        self.name = name

    def _record(self, kind: str, value: float) -> None:
        if not -_LARGEST < value < _LARGEST:
            raise ValueError(f"the {kind} {self.name!r} takes numbers within 1e100, not {value!r}")
        is_exact = type(value) is int and abs(value) < 2**53
        self._component._link.measure(kind, self.name, value if is_exact else float(value))


class Counter(_Metric):
    """A total that only rises."""

    __slots__ = ()

    def inc(self, amount: float = 1) -> None:
        if amount < 0:
            raise ValueError(f"the counter {self.name!r} cannot fall; use a gauge")
        self._record("counter", amount)


class Gauge(_Metric):
    """A level, of which the latest counts."""

    __slots__ = ()

    def set(self, value: float) -> None:
        self._record("gauge", value)


class Histogram(_Metric):
    """A distribution."""

    __slots__ = ()

    def observe(self, value: float) -> None:
        self._record("histogram", value)
