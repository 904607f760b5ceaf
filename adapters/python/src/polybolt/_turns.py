"""Makes the calls of a keyed bolt's or a window bolt's turns.

As in `_serial`, the loops refill their Tuples and their state for as long as nothing else refers to
those, and share no code.
"""

from collections.abc import Callable, Iterable
from sys import getrefcount
from typing import Any

from ._codecs import Message
from ._driver import Driver
from ._key_state import ExpiredState, KeyState
from ._link import TurnTaker
from ._outcomes import is_async, settle_error
from ._tuple import Layout, Tuple
from ._turn import Turn
from ._turn_link import TurnLink
from .exceptions import Fatal, ProtocolError
from .keyed import KeyedBolt, Window, WindowBolt, _refuse_emit

NO_TASK = 0
"""A call does not say which task sent its tuple."""


class TurnDriver(Driver):
    _link: TurnTaker
    _place_of_key: str

    def initialize(self, conf: dict[str, Any], context: dict[str, Any], /) -> None:
        offered = self._require(self.kind, self._place_of_key)
        if not isinstance(self._link, TurnTaker):
            raise ProtocolError(f"{self.name} knows none of the host's versions or codecs")
        fields = context["polybolt"]["inputs"]
        self.layouts = [
            Layout(source, stream, NO_TASK, fields[source][stream])
            for source, stream in offered["inputs"]
        ]
        self._turn = Turn(self._link)
        self._start(self._part)

    def serve(self, link: TurnLink, frames: Iterable[Message]) -> None:
        for frame in frames:
            if frame.get("op") == "turns":
                link.begin(frame["id"] + len(frame["turns"]))
                self.take_turns(frame["id"], frame["turns"])
                link.end()
            elif frame.get("op") == "tick":
                link.take_tick(frame["id"])

    def take_turns(self, first: int, turns: list[Any]) -> None:
        rest = iter(turns)
        self._turn.begin_frame((first + len(turns) - 1, rest))
        try:
            self._loop(first, rest, [self._blank(layout) for layout in self.layouts])
        finally:
            self._turn.end_frame()

    def close(self) -> None:
        self._finish(self._part.close())
        super().close()

    def _loop(self, number: int, turns: Iterable[Any], blanks: list[Any]) -> None:
        """`blanks` has a Tuple to refill for each input."""
        raise NotImplementedError

    def _blank(self, layout: Layout) -> Any:
        tup = layout.lazy()
        tup._place = self._turn.place
        return tup

    def _replace(self, blanks: list[Any], source: int) -> None:
        """Leaves a Tuple to whoever else refers to it."""
        blanks[source].id = self._turn.id()
        blanks[source] = self._blank(self.layouts[source])

    def _with_origin(self, call: list[Any]) -> Tuple:
        source, time, row, origin = call[:4]
        tup: Tuple = self.layouts[source].make(self._turn.id(), row, origin)
        tup.time = time
        return tup

    def _fail_turn(self, error: Exception, blanks: list[Any], call: int | None) -> None:
        for source in range(len(blanks)):
            self._replace(blanks, source)
        self._turn.reset()
        settle_error(self, (self._turn.id(),), error, call)

    def _end_turn(self, number: int, what: str, value: object, done: int) -> None:
        try:
            self._turn.finish(number, what, value, done)
        except ValueError as error:
            self._fail_turn(error, [], None)


def _references_to_a_blank() -> int:
    """What the loops count for a Tuple that only they hold, however this Python counts."""
    blanks = [object()]
    tup = blanks[0]
    return getrefcount(tup)


_UNSHARED = _references_to_a_blank()


class KeyedDriver(TurnDriver):
    kind, title = "keyed", "keyed bolt"
    _part: KeyedBolt
    _place_of_key = "in its part of the topology, such as `keyed: true`"

    def initialize(self, conf: dict[str, Any], context: dict[str, Any], /) -> None:
        super().initialize(conf, context)
        self._part._emit = self._turn.emit

    def _loop(self, number: int, turns: Iterable[Any], blanks: list[Any]) -> None:
        process, on_timer, turn = self._part.process, self._part.on_timer, self._turn
        pack, add_result = self._link.codec.quick_packer(), self._link.results.append
        state = KeyState(turn)
        unshared, state_unshared = _UNSHARED, getrefcount(state)
        for state.key, state.value, calls in turns:
            turn.calls, done = calls, 0
            try:
                for call in calls:
                    turn.call = call
                    if turn.may_stop and turn.would_overtake(call[1]):
                        done = turn.index()
                        break
                    if len(call) == 3:
                        tup = blanks[call[0]]
                        source, tup.time, tup._row = call
                        if (result := process(tup, state)) is not None:
                            self._finish(result)
                        if getrefcount(tup) != unshared:
                            self._replace(blanks, source)
                    elif len(call) > 3:
                        if (result := process(self._with_origin(call), state)) is not None:
                            self._finish(result)
                    elif (result := on_timer(call[0], state)) is not None:
                        self._finish(result)
            except Exception as error:
                self._fail_turn(error, blanks, turn.index())
            else:
                if turn.is_plain:
                    try:
                        add_result(pack([number, state.value]))
                    except Exception:  # The long way knows more types, and names the fault.
                        self._end_turn(number, "state.value", state.value, len(calls))
                else:
                    self._end_turn(number, "state.value", state.value, done or len(calls))
            number += 1
            if getrefcount(state) != state_unshared:
                state.__class__ = ExpiredState
                state = KeyState(turn)
        state.__class__ = ExpiredState


class WindowDriver(TurnDriver):
    kind, title = "window", "window bolt"
    _part: WindowBolt
    _place_of_key = "in its part of the topology, such as `window: {size: 1m}`"

    def _loop(self, number: int, turns: Iterable[Any], blanks: list[Any]) -> None:
        bolt, turn, unshared = self._part, self._turn, _UNSHARED
        hooks: list[Callable[..., Any]] = [bolt.init, bolt.add, bolt.merge]
        init, add, merge = map(self._waiting_for, hooks)
        pack, add_result = self._link.codec.quick_packer(), self._link.results.append
        for key, part, calls in turns:
            turn.calls, call = calls, calls[0]
            try:
                accumulator = init() if part is None else part[0]
                for call in calls:
                    source = call[0]
                    if type(source) is int and len(call) == 3:
                        tup = blanks[source]
                        _, tup.time, tup._row = call
                        changed = add(accumulator, tup)
                        if getrefcount(tup) != unshared:
                            self._replace(blanks, source)
                    elif source == "merge":
                        changed = merge(accumulator, call[1])
                    elif source == "result":
                        turn.call, changed = call, None
                        self._result(accumulator, Window(key, call[1], call[2]))
                        accumulator = None
                    else:
                        changed = add(accumulator, self._with_origin(call))
                    if changed is None and isinstance(accumulator, (list, dict)):
                        hook = "merge" if source == "merge" else "add"
                        raise Fatal(f"{self.name}.{hook} must return the accumulator, not None")
                    accumulator = changed
            except Exception as error:
                turn.call = call
                self._fail_turn(error, blanks, turn.index())
            else:
                if turn.is_plain:
                    try:
                        add_result(pack([number, [accumulator]]))
                    except Exception:  # The long way knows more types, and names the fault.
                        self._end_turn(number, "the accumulator", [accumulator], len(calls))
                else:
                    self._end_turn(number, "the accumulator", None, len(calls))
            number += 1

    def _result(self, accumulator: object, window: Window) -> None:
        self._part._emit = self._turn.emit
        try:
            if (result := self._part.result(accumulator, window)) is not None:
                self._finish(result)
        finally:
            self._part._emit = _refuse_emit

    def _waiting_for(self, hook: Callable[..., Any]) -> Callable[..., Any]:
        return (lambda *arguments: self._awaited(hook(*arguments))) if is_async(hook) else hook
