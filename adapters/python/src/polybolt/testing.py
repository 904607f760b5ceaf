"""Tests a bolt or a spout in this process, with no host, no broker and no waiting.

Values pass through the real codec both ways, and each emit gets the host's checks.
Handlers run one at a time, and `Fatal` comes out of the call that caused it.
"""

import asyncio
import contextlib
import logging
import math
from collections.abc import Callable, Iterator, Mapping, Sequence
from typing import Any, Self

from . import _spout_loop
from ._codecs import choose_codec
from ._dispatch import Dispatcher, Job, Kind
from ._link import Outputs
from ._logging import LinkHandler, configured_level
from ._outcomes import has_async_hook, refuse_awaitable, resolve
from ._recording import TICK_ID, Emit, Record, RecordingLink
from ._tuple import Tuple, tick_tuple
from ._values import as_list, check_values
from .bolt import Bolt
from .component import Component
from .spout import Spout

__all__ = ["BoltHarness", "Emit", "SpoutHarness", "feed"]

Input = Mapping[str, Any] | Sequence[Any]
"""A tuple's values by field name, or as a list."""


class _Harness(Record):
    def __init__(
        self,
        component: Component,
        conf: Mapping[str, Any] | None,
        outputs: Sequence[str] | Outputs | None,
        codec: str | None,
        now: float,
    ) -> None:
        super().__init__()
        chosen = choose_codec([codec] if codec else ["msgpack", "json"])
        if chosen is None:
            raise ValueError(f"the codec {codec!r} is unknown or not installed")
        streams = {"default": outputs} if isinstance(outputs, Sequence) else outputs
        self._link = RecordingLink(chosen, streams, self)
        self._component = component
        is_async = isinstance(component, Bolt) and has_async_hook(component)
        self._runner = asyncio.Runner() if is_async else None
        self._closed = False
        self._started_at, self._elapsed = now, 0.0

        name = type(component).__name__
        self._conf = {"topology.name": "test", **(conf or {})}
        self._context = {
            "componentid": name,
            "taskid": 1,
            "task->component": {"1": name},
            "streams": list(streams or ()),
            "stream->outputfields": streams or {},
        }
        component._attach(self._link, self._conf, self._context)
        component._clock = lambda: self.now
        with self._capturing_logs():
            self._call(component.initialize, self._conf, self._context)

    @property
    def now(self) -> float:
        """The fake clock, which the component reads with `self.now()`."""
        return self._started_at + self._elapsed

    def close(self) -> Self:
        """Ends the component as the host would, with its `close` hook last."""
        if not self._closed:
            try:
                self._wind_down()
                with self._capturing_logs():
                    self._call(self._component.close)
            finally:
                self._closed = True
                if self._runner:
                    self._runner.close()
        return self

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wind_down(self) -> None:
        raise NotImplementedError

    def _call(self, hook: Callable[..., object], *arguments: Any) -> None:
        """Calls a hook and sees it to its end. One event loop serves all of an async bolt's."""

        async def call() -> None:
            await resolve(hook(*arguments))

        if self._runner:
            self._runner.run(call())
        else:
            refuse_awaitable(hook(*arguments))

    @contextlib.contextmanager
    def _capturing_logs(self) -> Iterator[None]:
        if self._closed:
            raise RuntimeError("the harness is closed")
        root, handler = logging.getLogger(), LinkHandler(self._link)
        level = root.level
        root.addHandler(handler)
        root.setLevel(configured_level(self._conf) or min(level, logging.INFO))
        try:
            yield
        finally:
            root.setLevel(level)
            root.removeHandler(handler)


class BoltHarness(_Harness):
    """Starts a bolt. Its methods drive the bolt, and its attributes show what the bolt has done.

    `outputs` is as in a topology file; with it, emits are checked for their stream and length.
    `tick` is a period in seconds, and `now` is where the fake clock starts.
    """

    def __init__(
        self,
        bolt: Bolt,
        *,
        conf: Mapping[str, Any] | None = None,
        outputs: Sequence[str] | Outputs | None = None,
        tick: float | None = None,
        codec: str | None = None,
        now: float = 0.0,
    ) -> None:
        if tick is not None and not tick > 0:
            raise ValueError(f"tick is a period in seconds, above 0, not {tick}")
        super().__init__(bolt, conf, outputs, codec, now)
        self._tick_period = tick
        self._ticks_due = 0
        self._dispatcher = Dispatcher(
            bolt, self._run, concurrency=1, batch={}, clock=lambda: self._elapsed
        )

    @property
    def held(self) -> list[Any]:
        """The inputs that are neither acked nor failed."""
        return self._link.held()

    def feed(self, *inputs: Input, source: str = "source", stream: str = "default") -> Self:
        """Hands the bolt each input in turn."""
        link = self._link
        for fed in inputs:
            fields = list(fed) if isinstance(fed, Mapping) else []
            values = as_list(list(fed.values()) if isinstance(fed, Mapping) else fed)
            check_values(values, fields)
            data = link.codec.pack(values)
            values = link.through_codec(data)
            named = dict(zip(fields, values, strict=True)) if fields else values
            tup = Tuple(len(link.inputs), source, stream, 0, named)
            link.inputs[tup.id] = fed
            self._send(Kind.TUPLE, tup, len(data))
        return self

    def tick(self) -> Self:
        """Sends one tick now."""
        return self._send(Kind.TICK, tick_tuple(TICK_ID, self._tick_period))

    def flush(self) -> Self:
        """Has a batching bolt handle its partial batches."""
        return self._send(Kind.FLUSH)

    def advance(self, seconds: float) -> Self:
        """Moves the fake clock on, through each tick and batch that falls due on the way."""
        if not 0 <= seconds < math.inf:
            raise ValueError(f"the clock cannot advance by {seconds} seconds")
        end = self._elapsed + seconds
        while True:
            next_tick = (self._ticks_due + 1) * (self._tick_period or math.inf)
            due = min(next_tick, self._dispatcher.next_due())
            if due > end + 1e-9:  # Ten steps of 0.1 must reach 1.
                break
            self._elapsed = due
            with self._capturing_logs():
                self._dispatcher.advance()
            if due == next_tick:
                self._ticks_due += 1
                self.tick()
        self._elapsed = max(end, self._elapsed)
        return self

    def _wind_down(self) -> None:
        self.flush()
        if self._tick_period:
            self.tick()

    def _send(self, kind: Kind, tup: Tuple | None = None, size: int = 0) -> Self:
        with self._capturing_logs():
            self._dispatcher.inputs.append((kind, tup, None, size))
            self._dispatcher.advance()
        return self

    def _run(self, job: Job) -> None:
        try:
            if self._runner:
                self._runner.run(self._dispatcher.run_async(job))
            else:
                self._dispatcher.run(job)
        finally:
            self._dispatcher.finished(job)


class SpoutHarness(_Harness):
    """Starts and activates a spout. The options are those of `BoltHarness`."""

    def __init__(
        self,
        spout: Spout,
        *,
        conf: Mapping[str, Any] | None = None,
        outputs: Sequence[str] | Outputs | None = None,
        codec: str | None = None,
        now: float = 0.0,
    ) -> None:
        super().__init__(spout, conf, outputs, codec, now)
        self._spout = spout
        with self._capturing_logs():
            _spout_loop.call_hook(spout, spout.activate)

    @property
    def finished(self) -> bool:
        return self._spout._has_finished

    @property
    def pending(self) -> list[Any]:
        """The ids of the tuples that await `ack` or `fail`."""
        return list(self._link.unsettled)

    def next(self, count: int = 1) -> Self:
        """Calls `next_tuple` until it has emitted `count` tuples, emits nothing, or finishes."""
        with self._capturing_logs():
            _spout_loop.ask_for_tuples(self._spout, count, clock=lambda: self._elapsed)
        return self

    def ack(self, tup_id: Any) -> Self:
        return self._settle(tup_id, self.acked)

    def fail(self, tup_id: Any) -> Self:
        return self._settle(tup_id, self.failed)

    def advance(self, seconds: float) -> Self:
        """Moves the fake clock on."""
        self._elapsed += seconds
        return self

    def _settle(self, tup_id: Any, outcomes: list[Any]) -> Self:
        if tup_id not in self._link.unsettled:
            raise ValueError(f"no tuple {tup_id!r} is pending, only {self._link.unsettled}")
        self._link.unsettled.remove(tup_id)
        outcomes.append(tup_id)
        with self._capturing_logs():
            _spout_loop.settle(self._spout, tup_id, failed=outcomes is self.failed)
        return self

    def _wind_down(self) -> None:
        with self._capturing_logs():
            _spout_loop.call_hook(self._spout, self._spout.deactivate)


def feed(bolt: Bolt, *inputs: Input, **options: Any) -> BoltHarness:
    """Runs a bolt over the inputs, from its start to its close. Options go to `BoltHarness`."""
    with BoltHarness(bolt, **options) as harness:
        return harness.feed(*inputs)
