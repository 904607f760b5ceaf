"""Aggregators and states: the bolts that see where a batch of `exactly_once` begins and ends."""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import Any, NamedTuple, NoReturn, Self

from ._tuple import Tuple
from .component import Component
from .exceptions import Fatal, InvalidEmit

__all__ = ["Aggregator", "Batch", "State"]

_BEGIN_AGAIN = "or begin again with a new topology `name` and empty stores"


class _BatchFields(NamedTuple):
    txid: int
    """Its number, from 1."""
    attempt: int
    """From 1, and higher at each replay."""
    time: int
    """When it was cut, in epoch milliseconds."""
    watermark: int
    """The event time that every partition has reached, in epoch milliseconds; 0 at first."""
    journal_id: str
    """Random for each journal. Txids of different journals cannot be compared."""
    shard: int | None = None
    """For a state, whose share this is, from 0."""
    last_written: int = 0
    """For a state, the last finished batch that gave this shard tuples; 0 if none has."""
    durable: bool = True
    """For a state, whether the journal outlives the run. With `--local` or files it does not."""
    final: bool = False
    """Whether the input has ended for good, so that no batch will follow."""


class Batch(_BatchFields):
    """A batch as one task sees it. A replay differs only in `attempt`."""

    _was_checked = False

    def is_new(self, stored_journal_id: str | None, stored_txid: int | None) -> bool:
        """Whether a state must apply this batch, given what its shard stored with the last one.

        Both are None for an empty store. Read them inside the transaction that writes.
        It raises Fatal if a durable journal shows that the store has lost data, or is another's.
        """
        self._was_checked = True
        txid = 0 if stored_txid is None else stored_txid
        is_empty = stored_journal_id is None and txid == 0
        if not (is_empty or (isinstance(stored_journal_id, str) and isinstance(txid, int))):
            raise Fatal(
                "is_new takes the stored journal id as str and the stored txid as int, or None for "
                f"both, not {type(stored_journal_id).__name__} and {type(stored_txid).__name__}"
            )
        if not is_empty and stored_journal_id != self.journal_id:
            if not self.durable:
                return True
            raise Fatal(
                f"the store of shard {self.shard} belongs to another journal ({stored_journal_id}, "
                f"not {self.journal_id}). Use this journal's store, {_BEGIN_AGAIN}"
            )
        if self.durable and txid < self.last_written:
            found = f"ends at batch {txid}" if txid else "is empty"
            raise Fatal(
                f"the store of shard {self.shard} has lost data: it {found}, but batch "
                f"{self.last_written} was written to it. Use the store that has that batch, "
                f"{_BEGIN_AGAIN}"
            )
        return txid < self.txid


def _refuse_emit(*arguments: object) -> NoReturn:
    raise InvalidEmit(
        "an emit here would belong to no batch: an aggregator emits in aggregate and complete, "
        "and a state in begin_commit, update and commit"
    )


class _BatchComponent(Component):
    _emit: Callable[..., object] = _refuse_emit

    def emit(
        self, tup: Sequence[Any], stream: str | None = None, direct_task: int | None = None
    ) -> None:
        """Adds a list of values to the batch, or raises InvalidEmit."""
        self._emit(tup, stream, None, direct_task)


class Aggregator(_BatchComponent):
    """Reduces this task's share of each batch. It must keep nothing from one batch to the next.

    Any hook may be `async def`. Raising has the share sent again.
    """

    def init(self, batch: Batch, /) -> Any:
        """Returns the share's accumulator."""
        raise self._must_define("init(self, batch)")

    def aggregate(self, accumulator: Any, tup: Tuple, /) -> Awaitable[None] | None:
        """Adds one tuple to the accumulator, in place."""
        raise self._must_define("aggregate(self, accumulator, tup)")

    def complete(self, accumulator: Any, /) -> Awaitable[None] | None:
        """Emits the result. It runs for an empty share too."""
        raise self._must_define("complete(self, accumulator)")


class State(_BatchComponent):
    """One shard's data, which takes each batch once although a commit may be repeated.

    The object that is run is only a pattern: each shard gets its own, made with the same
    arguments. One is closed and replaced whenever its memory may differ from its store.
    Any hook may be `async def`. Raising has the share sent again.
    """

    shard: int
    """Which shard this is, from 0. It is set before `initialize` runs."""

    _make_twin: Callable[[], "State"]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        state = super().__new__(cls)
        state._make_twin = partial(cls, *args, **kwargs)
        return state

    def begin_commit(self, batch: Batch, /) -> Awaitable[None] | None:
        """Starts a commit. Every shard commits every batch, empty or not."""
        return None

    def update(self, tuples: list[Tuple], /) -> Awaitable[None] | None:
        """Takes the shard's whole share, once, in the same order at each replay."""
        raise self._must_define("update(self, tuples)")

    def commit(self, batch: Batch, /) -> Awaitable[None] | None:
        """Stores the data, the journal id and the txid atomically, and only if `batch.is_new`.

        A repeated commit must emit what the first did.
        """
        raise self._must_define("commit(self, batch)")
