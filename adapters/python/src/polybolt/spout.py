"""Spouts: components that bring tuples into a topology."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, Self

from ._values import as_list
from .component import Component

__all__ = ["ReliableSpout", "Spout"]


class Spout(Component):
    """Override `next_tuple`. A tuple emitted with a `tup_id` comes back to `ack` or `fail`."""

    _emit_count = 0
    _has_finished = False

    def next_tuple(self) -> None:
        """Emits something, if there is anything. It should return soon either way."""
        raise NotImplementedError(f"{type(self).__name__} must define next_tuple(self)")

    def ack(self, tup_id: Any, /) -> None:
        """Called when a tuple, and all that was anchored to it, is finished."""

    def fail(self, tup_id: Any, /) -> None:
        """Called when a tuple has failed. Emitting it again is the spout's job."""

    def activate(self) -> None:
        """Called before the first `next_tuple`."""

    def deactivate(self) -> None:
        """Called when the run is ending. `ack` and `fail` may still follow."""

    def finish(self) -> None:
        """Says that there is nothing more to emit. A run ends when all its spouts have finished.

        In a spout with its own `fail`, a failure undoes this, so that `next_tuple` can retry.
        """
        self._has_finished = True

    def emit(
        self,
        tup: Sequence[Any],
        tup_id: Any = None,
        stream: str | None = None,
        direct_task: int | None = None,
        need_task_ids: bool = False,
    ) -> list[int] | None:
        """Sends a list of values, or raises InvalidEmit. `tup_id` may be any object but None.

        Only the classic dialect can answer `need_task_ids`. Otherwise the result is None.
        """
        values = tup if type(tup) is list else as_list(tup)
        stream = "default" if stream is None else stream
        if tup_id is None:
            tasks = self._link.emit(values, stream, (), direct_task, need_task_ids)
        else:
            tasks = self._link.emit_tracked(values, stream, tup_id, direct_task, need_task_ids)
        self._emit_count += 1
        return tasks


class ReliableSpout(Spout):
    """Emits a failed tuple again, up to `max_fails` times, then logs it and calls `ack`."""

    max_fails = 3

    unacked_tuples: dict[Any, tuple[Sequence[Any], str | None, int | None, bool]]
    failed_tuples: Counter[Any]

    def __new__(cls, *args: Any, **kwargs: Any) -> Self:
        spout = super().__new__(cls)
        spout.unacked_tuples, spout.failed_tuples = {}, Counter()
        return spout

    def emit(
        self,
        tup: Sequence[Any],
        tup_id: Any = None,
        stream: str | None = None,
        direct_task: int | None = None,
        need_task_ids: bool = False,
    ) -> list[int] | None:
        if tup_id is None:
            raise ValueError("a ReliableSpout needs a tup_id with each emit")
        # Kept first: an emit from another thread can be settled before it returns.
        self.unacked_tuples[tup_id] = (as_list(tup), stream, direct_task, need_task_ids)
        try:
            return super().emit(tup, tup_id, stream, direct_task, need_task_ids)
        except Exception:
            del self.unacked_tuples[tup_id]
            raise

    def ack(self, tup_id: Any, /) -> None:
        self.unacked_tuples.pop(tup_id, None)
        self.failed_tuples.pop(tup_id, None)

    def fail(self, tup_id: Any, /) -> None:
        if tup_id not in self.unacked_tuples:
            self.logger.error("tuple %r failed, but is not waiting for an answer", tup_id)
        elif self.failed_tuples[tup_id] >= self.max_fails:
            self.logger.warning("dropping tuple %r after %d retries", tup_id, self.max_fails)
            self.ack(tup_id)
        else:
            self.failed_tuples[tup_id] += 1
            values, stream, task, asks = self.unacked_tuples[tup_id]
            self.emit(values, tup_id=tup_id, stream=stream, direct_task=task, need_task_ids=asks)
