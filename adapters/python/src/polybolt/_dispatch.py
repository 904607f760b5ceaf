"""Decides which handler runs when: key order, batches, and ticks that run alone. No I/O.

It serves every bolt but those on the fast path. Handlers run wherever the `start` callback puts
them. Only `run` may be called from several threads at once.
"""

import enum
import math
import time
from collections import deque
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from typing import Any

from ._batches import Batch, Batches
from ._link import handling
from ._outcomes import refuse_awaitable, resolve, settle_error
from ._tuple import Tuple, TupleId
from .bolt import BatchingBolt, Bolt

WAITING_PER_HANDLER = 4


class Kind(enum.Enum):
    TUPLE = enum.auto()
    TICK = enum.auto()
    HEARTBEAT = enum.auto()
    FLUSH = enum.auto()


Input = tuple[Kind, Any, int | None, int]
"""What it is, its Tuple if it has one, its key and its size in bytes."""


class Job:
    """One call of a handler."""

    __slots__ = ("arguments", "blocked_keys", "handler", "ids", "is_tick", "keys", "started")

    def __init__(
        self,
        handler: Callable[..., Any],
        arguments: tuple[Any, ...],
        ids: Sequence[TupleId],
        keys: Collection[Hashable] = (),
    ) -> None:
        self.handler, self.arguments, self.ids, self.keys = handler, arguments, ids, keys
        self.is_tick = False
        self.blocked_keys = 0
        self.started = 0.0


class Dispatcher:
    def __init__(
        self,
        bolt: Bolt,
        start: Callable[[Job], None],
        *,
        concurrency: int,
        batch: Mapping[str, float],
        clock: Callable[[], float] = time.monotonic,
        wake: Callable[[], None] = lambda: None,
    ) -> None:
        self.inputs: deque[Input] = deque()
        self.unfinished_jobs = 0
        self._bolt, self._link, self._start = bolt, bolt._link, start
        self._auto_ack = bolt.auto_ack
        self._concurrency = concurrency
        self._ready: deque[Job] = deque()
        self._by_key: dict[Hashable, deque[Job]] = {}
        self._running = 0
        self._ticking = False
        self._batches: Batches | None = None
        if isinstance(bolt, BatchingBolt):
            self._process_batch = bolt.process_batch
            size, age = _batch_limits(bolt, batch)
            self._batches = bolt._pending_batches = Batches(size, age, clock, wake)

    def next_due(self) -> float:
        """When `advance` has work to do even if nothing else happens."""
        return self._batches.next_due() if self._batches else math.inf

    def advance(self, *, tuples_only: bool = False) -> None:
        """Starts every handler that may start, taking inputs while there is room.

        With `tuples_only` it calls none of the user's code, such as a tick or `group_key`.
        """
        self._queue_due_batches()
        while not self._ticking:
            if self._ready and self._running < self._concurrency:
                self._running += 1
                self._start(self._ready.popleft())
            elif not (self.inputs and self._take_input(tuples_only)):
                return

    def finished(self, job: Job) -> None:
        self._running -= 1
        self.unfinished_jobs -= 1
        self._ticking = False
        for key in job.keys:
            queue = self._by_key[key]
            queue.popleft()
            if not queue:
                del self._by_key[key]
                continue
            queue[0].blocked_keys -= 1
            if not queue[0].blocked_keys:
                self._ready.append(queue[0])
        self._queue_due_batches()

    def run(self, job: Job) -> None:
        """Calls a plain handler on this thread."""
        self.enter(job)
        try:
            refuse_awaitable(job.handler(*job.arguments))
        except Exception as error:
            self.leave(job, error)
        else:
            self.leave(job, None)

    async def run_async(self, job: Job) -> None:
        """Calls a handler of either kind in this asyncio task."""
        self.enter(job)
        try:
            await resolve(job.handler(*job.arguments))
        except Exception as error:
            self.leave(job, error)
        else:
            self.leave(job, None)

    def enter(self, job: Job) -> None:
        handling.set(job.ids)
        if self._concurrency == 1:
            self._link.fallback_anchors = job.ids
        job.started = time.perf_counter()

    def leave(self, job: Job, error: BaseException | None) -> None:
        seconds = time.perf_counter() - job.started
        handling.set(())
        self._link.fallback_anchors = ()
        if error is not None:
            settle_error(self._bolt, job.ids, error)
        elif self._auto_ack:
            self._link.ack(job.ids)
        self._link.returned(job.ids, seconds)

    def _take_input(self, tuples_only: bool) -> bool:
        kind, tup, key, size = self.inputs[0]
        if tuples_only and (kind is not Kind.TUPLE or self._batches is not None):
            return False
        if kind is Kind.TUPLE:
            waiting = self.unfinished_jobs - self._running
            concurrency = self._concurrency
            if self._running >= concurrency or waiting >= WAITING_PER_HANDLER * concurrency:
                return False
        elif kind is not Kind.FLUSH and self.unfinished_jobs:
            return False

        self.inputs.popleft()
        if kind is Kind.TUPLE:
            self._link.take(tup.id)
            if self._batches is None:
                self._queue(
                    Job(self._bolt.process, (tup,), (tup.id,), () if key is None else (key,))
                )
            else:
                self._gather(self._batches, tup, key, size)
        elif kind is Kind.TICK:
            self._link.take_tick(tup.id)
            job = Job(self._bolt.process_tick, (tup,), (tup.id,))
            job.is_tick = self._ticking = True
            self.unfinished_jobs = self._running = 1
            self._start(job)
        elif kind is Kind.HEARTBEAT:
            self._link.sync()
        elif self._batches:
            self._queue_batches(self._batches.take_all())
        return True

    def _gather(self, batches: Batches, tup: Tuple, key: int | None, size: int) -> None:
        """Goes through `process`, which a bolt may override to keep some tuples out of batches."""
        batches.latest = None
        token = handling.set((tup.id,))
        try:
            refuse_awaitable(self._bolt.process(tup))
        except Exception as error:
            settle_error(self._bolt, (tup.id,), error)
        else:
            if batches.latest is None and self._auto_ack:
                self._link.ack((tup.id,))
        handling.reset(token)
        if batches.latest is None:
            self._link.returned((tup.id,), 0)
        elif full := batches.weigh(batches.latest, key, size):
            self._queue_batches(full)

    def _queue_due_batches(self) -> None:
        if self._batches is not None:
            self._queue_batches(self._batches.take_due())

    def _queue_batches(self, batches: list[Batch]) -> None:
        for batch in batches:
            ids = [tup.id for tup in batch.tuples]
            keys = [("group", batch.group), *batch.keys]
            self._queue(Job(self._process_batch, (batch.group, batch.tuples), ids, keys))

    def _queue(self, job: Job) -> None:
        self.unfinished_jobs += 1
        for key in job.keys:
            queue = self._by_key.setdefault(key, deque())
            job.blocked_keys += bool(queue)
            queue.append(job)
        if not job.blocked_keys:
            self._ready.append(job)


def _batch_limits(bolt: BatchingBolt, offer: Mapping[str, float]) -> tuple[float, float]:
    size, age = bolt._default_batch_limits()
    size = offer.get("size", size if bolt.batch_size is None else bolt.batch_size)
    if "age_ms" in offer:
        return size, offer["age_ms"] / 1000
    return size, age if bolt.batch_age is None else bolt.batch_age
