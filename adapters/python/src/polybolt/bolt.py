"""Bolts: components that take tuples and emit others."""

from collections.abc import Awaitable, Hashable, Iterable, Sequence
from typing import Any

from ._batches import Batches
from ._link import Fault
from ._outcomes import fault_of
from ._tuple import Tuple, TupleId
from ._values import as_list
from .component import Component
from .exceptions import Retry

__all__ = ["BatchingBolt", "Bolt", "TicklessBatchingBolt", "Tuple"]

_is_ascii, _encode = str.isascii, str.encode


def _id_of(tup: Tuple | TupleId) -> TupleId:
    return tup.id if isinstance(tup, Tuple) else tup


def _text(why: object) -> str | None:
    return None if why is None else str(why)


def _ids_of(anchors: Iterable[Tuple | TupleId]) -> Sequence[TupleId]:
    if type(anchors) is not list and isinstance(anchors, (Tuple, int, str)):
        return [_id_of(anchors)]
    ids = []
    for each in anchors:  # A comprehension costs a call in Python 3.11.
        ids.append(each.id if isinstance(each, Tuple) else each)
    return ids


class Bolt(Component):
    """Override `process`. Returning acks the tuple, raising fails it, and emits are anchored to it.

    The `auto_` settings are read once, after `initialize`.
    """

    auto_ack = True
    auto_anchor = True
    auto_fail = True

    def process(self, tup: Tuple, /) -> Awaitable[None] | None:
        """Handles one tuple. It may be `async def`, as may a bolt's other hooks."""
        raise NotImplementedError(f"{type(self).__name__} must define process(self, tup)")

    def process_tick(self, tup: Tuple, /) -> Awaitable[None] | None:
        """Runs at each tick, while no other handler does."""
        return None

    def emit(
        self,
        tup: Sequence[Any],
        stream: str | None = None,
        anchors: Iterable[Tuple | TupleId] | None = None,
        direct_task: int | None = None,
        need_task_ids: bool = False,
    ) -> list[int] | None:
        """Sends a list of values, one for each field of the stream, or raises InvalidEmit.

        `anchors` replaces the inputs being handled; `[]` sends the tuple untracked, except under
        `exactly_once`, where a handler's emit always belongs to its input.
        Only the classic dialect can answer `need_task_ids`. Otherwise the result is None.
        """
        link = self._link
        if type(tup) is not list:
            tup = as_list(tup)
        if anchors is link.text_anchors and stream is None and direct_task is None:
            try:
                [text] = tup
                # The first call refuses what is not text, and the second a lone surrogate.
                size = len(text if _is_ascii(text) else _encode(text)) or 1
                link.size = size = link.size + size
                if size < link.limit:
                    link.texts.append(text)
                    return None
            except (TypeError, ValueError):
                pass  # The long way takes other values, and names a fault.
        elif stream is None and direct_task is None and len(tup) == link.width:
            pack = link.pack_quickly
            try:
                data = pack(tup)
            except Exception:
                pass  # The long way knows more types, and names the field at fault.
            else:
                link.size = size = link.size + len(data)
                if size < link.limit:
                    if anchors is link.implied:
                        link.quick.append(data)
                        return None
                    anchors = named = () if anchors is None else _ids_of(anchors)
                    if (len(named) == 1 and type(named[0]) is int) or not (
                        named or link.exactly_once
                    ):
                        link.has_named_anchors = True
                        link.quick.append((data, named))
                        if link.limit < 0:  # Another thread's frame has ended meanwhile.
                            link.flush()
                        return None

        if anchors is None:
            ids = link.current_anchors() if self.auto_anchor else ()
        else:
            ids = _ids_of(anchors)
        if not ids and link.exactly_once:
            ids = link.own_anchors()
        stream = "default" if stream is None else stream
        return link.emit(tup, stream, ids, direct_task, need_task_ids)

    def ack(self, tup: Tuple | TupleId) -> None:
        """Finishes a tuple. Only its first ack or fail counts."""
        self._link.ack_one(tup.id if isinstance(tup, Tuple) else tup)

    def fail(self, tup: Tuple | TupleId, why: str | BaseException | None = None) -> None:
        """Fails a tuple, so that its record is retried. An exception counts as if raised."""
        if isinstance(why, BaseException):
            self._fail(tup, fault_of(self, why))
        else:
            self._fail(tup, Fault(_text(why)))

    def reject(self, tup: Tuple | TupleId, why: str) -> None:
        """Fails a tuple as a bad record, which goes to the dead letters with no retry."""
        self._fail(tup, Fault(_text(why), reject=True))

    def retry_tuple(self, tup: Tuple | TupleId, after: float, why: str | None = None) -> None:
        """Has a tuple's record replayed after that many seconds, with no attempt charged."""
        self._fail(tup, fault_of(self, Retry(after, why)))

    @staticmethod
    def is_tick(tup: Tuple) -> bool:
        return tup.component == "__system" and tup.stream == "__tick"

    def _fail(self, tup: Tuple | TupleId, fault: Fault) -> None:
        counted = self._link.fail((_id_of(tup),), fault)
        if counted is False and not (isinstance(tup, Tuple) and Bolt.is_tick(tup)):
            self._link.log(
                "warn",
                f"tuple {_id_of(tup)!r} is finished and cannot be failed; "
                "to keep tuples past their handler, set auto_ack = False",
            )


class BatchingBolt(Bolt):
    """Override `process_batch`, and `group_key` to keep several batches.

    Returning acks the batch, raising fails it, and emits are anchored to all of it.
    The topology's `batch: {size, age}` overrides the settings here.
    """

    batch_size: int | None = None
    """A group is handled when it has this many tuples: 100 if not set."""
    batch_age: float | None = None
    """A group is handled when its oldest tuple is this many seconds old: 1 if not set."""
    ticks_between_batches: int | None = None
    """As in pystorm, lets this many ticks pass between batches, with no default size or age."""

    _pending_batches: Batches
    _ticks_passed = 0

    def group_key(self, tup: Tuple, /) -> Hashable:
        """Tuples with equal keys share a batch."""
        return None

    def process_batch(self, key: Any, tups: list[Tuple], /) -> Awaitable[None] | None:
        """Handles one group's tuples. It may be `async def`."""
        raise NotImplementedError(
            f"{type(self).__name__} must define process_batch(self, key, tups)"
        )

    def process_batches(self) -> None:
        """Has every partial batch handled, as soon as the calling handler returns."""
        self._pending_batches.request_all()

    def process(self, tup: Tuple, /) -> None:
        """Puts the tuple in its batch."""
        self._pending_batches.add(self.group_key(tup), tup)

    def process_tick(self, tup: Tuple, /) -> Awaitable[None] | None:
        if self.ticks_between_batches is not None:
            self._ticks_passed += 1
            if self._ticks_passed > self.ticks_between_batches and self._pending_batches:
                self._ticks_passed = 0
                self.process_batches()
        return None

    def _default_batch_limits(self) -> tuple[float, float]:
        """The size and the age."""
        by_ticks = self.ticks_between_batches is not None
        return (float("inf"), float("inf")) if by_ticks else (100, 1.0)


class TicklessBatchingBolt(BatchingBolt):
    """pystorm's timed batches: a group waits `secs_between_batches`, with no default size."""

    secs_between_batches: float = 2

    def _default_batch_limits(self) -> tuple[float, float]:
        return float("inf"), self.secs_between_batches
