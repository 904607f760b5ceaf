"""Calls an aggregator's or a state's hooks for each share of a batch.

To the rest of the adapter a driver is a plain bolt, so it runs on the fast path. Its `process`
changes as a share goes on, and the `complete` frame reaches it as one more tuple.
"""

from collections.abc import Callable, Iterable, Iterator
from typing import Any

from ._codecs import Message
from ._driver import Driver
from ._outcomes import describe
from ._tuple import Tuple
from .exactly_once import Aggregator, Batch, State, _refuse_emit
from .exceptions import Fatal

_AS_A_TUPLE = {"op": "tuples", "source": "", "stream": "", "task": -1, "tuples": [[]]}


def _outside_a_share(tup: Tuple) -> None:
    raise Fatal("the host sent a tuple or a `complete` with no `begin` before it")


class ShareDriver(Driver):
    process: Callable[[Tuple], None]

    def __init__(self, component: Aggregator | State) -> None:
        super().__init__(component)
        self.process = _outside_a_share

    def begin(self, batch: Batch) -> None:
        """Drops any unfinished share, and points `process` at the new one."""
        raise NotImplementedError

    def complete(self) -> None:
        """Ends the share, and raises the first error of its hooks."""
        raise NotImplementedError

    def forget(self) -> None:
        """Another host may have committed meanwhile."""

    def as_tuples(self, frames: Iterable[Message]) -> Iterator[Message]:
        """Obeys the frames that take no id, and passes on the rest."""
        for frame in frames:
            match frame.get("op"):
                case "begin":
                    sent = frame["batch"]
                    self.begin(Batch(**{key: sent[key] for key in Batch._fields if key in sent}))
                case "forget":
                    self.forget()
                case "complete":
                    if self.process is not _outside_a_share:
                        self.process = lambda _: self.complete()
                    yield _AS_A_TUPLE | {"id": frame["id"]}
                    self.process = _outside_a_share
                case _:
                    yield frame


class AggregatorDriver(ShareDriver):
    kind = title = "aggregator"

    def __init__(self, aggregator: Aggregator) -> None:
        super().__init__(aggregator)
        self._aggregator = aggregator
        self._accumulator: Any = None
        self._error: Exception | None = None

    def initialize(self, conf: dict[str, Any], context: dict[str, Any], /) -> None:
        self._require("exactly_once", "at the top of the topology")
        self._start(self._aggregator)

    def begin(self, batch: Batch) -> None:
        aggregator = self._aggregator
        aggregator._emit, self.process = _refuse_emit, self._aggregate
        self._accumulator = self._error = None
        try:
            self._accumulator = self._awaited(aggregator.init(batch))
        except Exception as error:
            self._keep(error)
        if isinstance(self._accumulator, (int, float, str, bytes)):
            raise Fatal(
                f"{self.name}.init returned {type(self._accumulator).__name__}, which aggregate "
                "cannot change in place: keep it in a list, a dict or an object"
            )
        aggregator._emit = self.emit

    def complete(self) -> None:
        accumulator, self._accumulator = self._accumulator, None
        try:
            if self._error is not None:
                raise self._error
            self._finish(self._aggregator.complete(accumulator))
        finally:
            self._aggregator._emit, self._error = _refuse_emit, None

    def close(self) -> None:
        self._aggregator._emit = _refuse_emit
        self._finish(self._aggregator.close())
        super().close()

    def _aggregate(self, tup: Tuple) -> None:
        if self._error is None:
            try:
                if (result := self._aggregator.aggregate(self._accumulator, tup)) is not None:
                    self._finish(result)
            except Exception as error:
                self._keep(error)

    def _keep(self, error: Exception) -> None:
        if isinstance(error, Fatal):
            raise error
        self._error = error


class StateDriver(ShareDriver):
    kind = title = "state"

    def __init__(self, pattern: State) -> None:
        super().__init__(pattern)
        self._make_state = pattern._make_twin
        self._states: dict[int, State] = {}
        self._last_txids: dict[int, int] = {}
        self._tuples: list[Tuple] = []
        self._has_warned = False

    def initialize(self, conf: dict[str, Any], context: dict[str, Any], /) -> None:
        self._require("state", "in its part of the topology, such as `state: {shards: 64}`")

    def begin(self, batch: Batch) -> None:
        self._batch, self._tuples = batch, []
        self.process = self._tuples.append

    def complete(self) -> None:
        batch, tuples, self._tuples = self._batch, self._tuples, []
        shard = batch.shard or 0
        if self._last_txids.get(shard) != batch.txid - 1:
            self._discard(shard)
        if (state := self._states.get(shard)) is None:
            state = self._make_state()
            state.shard = shard
            self._states[shard] = self._start(state)
        self._part, state._emit = state, self.emit
        has_tuples = bool(tuples)
        try:
            self._finish(state.begin_commit(batch))
            self._finish(state.update(tuples))
            self._finish(state.commit(batch))
        except Exception:
            self._discard(shard)
            raise
        state._emit = _refuse_emit
        self._last_txids[shard] = batch.txid
        if has_tuples and not (batch._was_checked or self._has_warned):
            self._has_warned = True
            self._link.log(
                "warn",
                f"{self.name} committed without checking its stored txid, so a store that has lost "
                "data would go unnoticed: write only if "
                "batch.is_new(stored_journal_id, stored_txid)",
            )

    def forget(self) -> None:
        for shard in list(self._states):
            self._discard(shard)

    def close(self) -> None:
        self.forget()
        super().close()

    def _discard(self, shard: int) -> None:
        if (state := self._states.pop(shard, None)) is None:
            return
        state._emit = _refuse_emit
        try:
            self._finish(state.close())
        except Fatal:
            raise
        except Exception as error:
            self._link.error(f"closing shard {shard} raised {describe(error)}")


def driver_for(component: Aggregator | State) -> ShareDriver:
    return StateDriver(component) if isinstance(component, State) else AggregatorDriver(component)
