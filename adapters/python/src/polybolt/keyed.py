"""Keyed bolts and window bolts: those whose state the host keeps."""

from collections.abc import Awaitable, Callable, Sequence
from typing import Any, NamedTuple, NoReturn

from ._key_state import KeyState, StateList, StateMap
from ._tuple import Tuple
from .component import Component
from .exceptions import InvalidEmit

__all__ = ["KeyState", "KeyedBolt", "StateList", "StateMap", "Window", "WindowBolt"]


class Window(NamedTuple):
    """One key's window, from `start` up to but not including `end`, in epoch milliseconds."""

    key: list[Any]
    start: int
    end: int


def _refuse_emit(*arguments: object) -> NoReturn:
    raise InvalidEmit(
        "an emit here would belong to no call: a keyed bolt emits in process and on_timer, and a "
        "window bolt in result, on the thread that runs them"
    )


class _TurnComponent(Component):
    _emit: Callable[..., None] = _refuse_emit

    def emit(self, tup: Sequence[Any], stream: str | None = None) -> None:
        """Sends a list of values once the call has returned, or raises InvalidEmit."""
        self._emit(tup, stream)


class KeyedBolt(_TurnComponent):
    """A state machine for each key. The host keeps the state, so the bolt must keep none itself.

    Returning keeps a call's changes and emits, and raising drops them. A call may be repeated,
    from the same state. Any hook may be `async def`; calls still run one at a time.
    """

    def process(self, tup: Tuple, state: KeyState, /) -> Awaitable[None] | None:
        """Handles one tuple. `tup.time` is its event time."""
        raise self._must_define("process(self, tup, state)")

    def on_timer(self, name: str, state: KeyState, /) -> Awaitable[None] | None:
        """Runs when a timer of the key is due. `state.time` is the time that it was set for."""
        raise self._must_define("on_timer(self, name, state)")


class WindowBolt(_TurnComponent):
    """Folds the tuples of each window into an accumulator, which is a value as in a tuple.

    The host assigns and closes the windows. Any hook may be `async def`.
    """

    def init(self) -> Any:
        """Returns an empty accumulator."""
        raise self._must_define("init(self)")

    def add(self, accumulator: Any, tup: Tuple, /) -> Any:
        """Returns the accumulator with one more tuple. It may change the one that it is given."""
        raise self._must_define("add(self, accumulator, tup)")

    def merge(self, first: Any, second: Any, /) -> Any:
        """Returns two accumulators as one. Hopping windows and sessions are kept in parts."""
        raise self._must_define("merge(self, first, second)")

    def result(self, accumulator: Any, window: Window, /) -> Awaitable[None] | None:
        """Emits a window's result."""
        raise self._must_define("result(self, accumulator, window)")
