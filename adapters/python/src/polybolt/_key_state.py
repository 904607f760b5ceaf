"""What a keyed bolt's call sees of its key: the value, timers, lists and maps."""

from collections.abc import ItemsView, Iterator, MutableMapping, ValuesView
from operator import itemgetter
from typing import TYPE_CHECKING, Any, Literal

if TYPE_CHECKING:
    from ._turn import Turn

_EXPIRED = "this state's call has returned: use the state that each call is given"
_ABSENT = object()
_UNKNOWN = object()
# Only these are remembered: 1.0 and True would equal 1 in a dict, and a list may be changed.
_PLAIN_KEYS = (str, int)
_PLAIN_VALUES = (str, int, float, bool, bytes, type(None), object)


def _bad_name(name: object) -> TypeError:
    return TypeError(f"the name of a timer, a list or a map is text, not {name!r}")


class KeyState:
    """One key's state, for the length of one call."""

    __slots__ = ("_turn", "key", "value")

    key: list[Any]
    """The values of the grouping's fields. It is empty under `global`."""
    value: Any
    """Any value that a tuple may hold, and None at first. Assign it, or change it in place."""

    def __init__(self, turn: "Turn") -> None:
        self._turn = turn

    @property
    def time(self) -> int:
        """The event time of the tuple, or the time of the timer, in epoch milliseconds."""
        time: int = self._turn.call[1]
        return time

    def set_timer(self, name: str, time: int, clock: Literal["event", "batch"] = "event") -> None:
        """Has `on_timer` called once the clock has passed `time`, in epoch milliseconds.

        It replaces any timer of that name. The `event` clock is the watermark, and the `batch`
        clock is the wall clock as each batch is cut.
        """
        if not isinstance(name, str):
            raise _bad_name(name)
        if type(time) is not int:
            if not (isinstance(time, float) and time % 1 == 0):
                raise TypeError(f"a timer's time is whole epoch milliseconds, not {time!r}")
            time = int(time)
        if not -(2**62) < time < 2**62:
            raise ValueError(f"a timer's time is within 2^62 ms of the epoch, not {time}")
        if clock not in ("event", "batch"):
            raise ValueError(f'a timer\'s clock is "event" or "batch", not {clock!r}')
        self._turn.set_timer(name, time, clock)

    def cancel_timer(self, name: str) -> None:
        """Removes the timer of that name, if there is one."""
        if not isinstance(name, str):
            raise _bad_name(name)
        self._turn.cancel_timer(name)

    def clear(self) -> None:
        """Removes all that the key has: its value, timers, lists and maps."""
        self.value = None
        self._turn.clear()

    def list(self, name: str) -> "StateList":
        """The key's list of that name. A list and a map cannot share a name."""
        return StateList(self, name)

    def map(self, name: str) -> "StateMap":
        """The key's map of that name."""
        return StateMap(self, name)

    def __repr__(self) -> str:
        return f"KeyState(key={self.key!r}, value={self.value!r})"


class ExpiredState(KeyState):
    """What a state becomes if the bolt keeps it, since the next turn is another key's."""

    __slots__ = ()

    def __getattribute__(self, name: str) -> Any:
        if name.startswith("__"):
            return object.__getattribute__(self, name)
        raise RuntimeError(_EXPIRED)

    def __setattr__(self, name: str, value: object) -> None:
        raise RuntimeError(_EXPIRED)

    def __repr__(self) -> str:
        return "KeyState(expired)"


class _Collection:
    __slots__ = ("_name", "_state")

    def __init__(self, state: KeyState, name: str) -> None:
        if not isinstance(name, str):
            raise _bad_name(name)
        self._state, self._name = state, name

    def __len__(self) -> int:
        turn = self._state._turn
        if self._name not in turn.sizes:
            turn.fetch(self._name, "size", None)
        return turn.sizes[self._name]

    def clear(self) -> None:
        """Removes every entry."""
        turn = self._state._turn
        turn.write(["drop", self._name])
        turn.known.pop(self._name, None)

    def _page(self, cursor: object) -> tuple[list[Any], object]:
        return self._state._turn.fetch(self._name, "page", cursor)

    def _entries(self) -> Iterator[Any]:
        def rest(entries: list[Any], cursor: object) -> Iterator[Any]:
            yield from entries
            while cursor is not None:
                entries, cursor = self._page(cursor)
                yield from entries

        # The first page is read at once, so that it answers the `len` that `list()` then asks.
        return rest(*self._page(None))

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self._name!r})"


class StateList(_Collection):
    """A list of any length. `append` and `clear` make no read; `len` and iteration ask the host."""

    __slots__ = ()

    def append(self, value: Any) -> None:
        """Adds a copy of the value to the end."""
        self._state._turn.write(["append", self._name, value])

    def __iter__(self) -> Iterator[Any]:
        return map(itemgetter(1), self._entries())


class StateMap(_Collection, MutableMapping[Any, Any]):
    """A map of any size, whose keys are any values. It stores copies, and gives copies.

    Assigning, `del` and `clear` make no read, so `del` takes a key that is absent too.
    """

    __slots__ = ()

    def __getitem__(self, key: Any) -> Any:
        if (value := self.get(key, _ABSENT)) is _ABSENT:
            raise KeyError(key)
        return value

    def get(self, key: Any, default: Any = None) -> Any:
        turn, value = self._state._turn, _UNKNOWN
        if type(key) in _PLAIN_KEYS and self._name in turn.known:
            value = turn.known[self._name].get(key, _UNKNOWN)
        if value is _UNKNOWN:
            entries, _ = turn.fetch(self._name, "get", key)
            self._remember(key, value := entries[0][1] if entries else _ABSENT)
        return default if value is _ABSENT else value

    def __setitem__(self, key: Any, value: Any) -> None:
        self._state._turn.write(["put", self._name, key, value])
        self._remember(key, value)

    def __delitem__(self, key: Any) -> None:
        self._state._turn.write(["remove", self._name, key])
        self._remember(key, _ABSENT)

    def __iter__(self) -> Iterator[Any]:
        return map(itemgetter(0), self._entries())

    def items(self) -> ItemsView[Any, Any]:
        return _Items(self)

    def values(self) -> ValuesView[Any]:
        return _Values(self)

    def _page(self, cursor: object) -> tuple[list[Any], object]:
        entries, cursor = super()._page(cursor)
        self._state._turn.known[self._name] = {
            key: value
            for key, value in entries
            if type(key) in _PLAIN_KEYS and type(value) in _PLAIN_VALUES
        }
        return entries, cursor

    def _remember(self, key: Any, value: Any) -> None:
        """Spares the turn's later reads of this entry a round trip."""
        known = self._state._turn.known.setdefault(self._name, {})
        if type(key) not in _PLAIN_KEYS:
            known.clear()
        elif type(value) in _PLAIN_VALUES:
            known[key] = value
        else:
            known.pop(key, None)


class _Items(ItemsView[Any, Any]):
    _mapping: StateMap

    def __iter__(self) -> Iterator[Any]:
        return map(tuple, self._mapping._entries())


class _Values(ValuesView[Any]):
    _mapping: StateMap

    def __iter__(self) -> Iterator[Any]:
        return map(itemgetter(1), self._mapping._entries())
