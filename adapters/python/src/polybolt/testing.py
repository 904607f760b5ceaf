"""Tests a component in this process, with no host, no broker and no waiting.

Values pass through the real codec both ways, and each emit gets the host's checks.
Handlers run one at a time, and `Fatal` comes out of the call that caused it.
"""

import math
from collections.abc import Mapping, Sequence
from typing import Any, Self

from . import _spout_loop
from ._dispatch import Dispatcher, Job, Kind
from ._harness import Harness, Input
from ._keyed_harness import KeyedHarness, Timer
from ._link import Outputs
from ._recording import TICK_ID, Emit
from ._share_harness import AggregatorHarness, StateHarness
from ._tuple import Tuple, tick_tuple
from ._window_harness import WindowHarness
from .bolt import Bolt
from .spout import Spout

__all__ = [
    "AggregatorHarness",
    "BoltHarness",
    "Emit",
    "KeyedHarness",
    "SpoutHarness",
    "StateHarness",
    "Timer",
    "WindowHarness",
    "feed",
]


class BoltHarness(Harness):
    """Starts a bolt. Its methods drive the bolt, and its attributes show what the bolt has done.

    `outputs` is as in a topology file; with it, emits are checked for their stream and length.
    `tick` is a period in seconds, and `now` is where the fake clock starts.
    With `exactly_once`, a handler's emits are all anchored, as in such a topology.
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
        exactly_once: bool = False,
    ) -> None:
        if tick is not None and not tick > 0:
            raise ValueError(f"tick is a period in seconds, above 0, not {tick}")
        offer = {"exactly_once": True} if exactly_once else None
        super().__init__(bolt, conf, outputs, codec, now, offer)
        self._tick_period = tick
        self._ticks_due = 0
        self._dispatcher = Dispatcher(
            bolt, self._run, concurrency=1, batch={}, clock=lambda: self._elapsed
        )

    @property
    def held(self) -> list[Any]:
        """The inputs that are neither acked nor failed."""
        return self._link.held()

    def feed(
        self,
        *inputs: Input,
        source: str = "source",
        stream: str = "default",
        origin: Mapping[str, Any] | None = None,
    ) -> Self:
        """Hands the bolt each input in turn. `origin` is what a spout with `carry` would give."""
        link = self._link
        for fed in inputs:
            tup, size = self._as_tuple(len(link.inputs), fed, source, stream, origin)
            link.inputs[tup.id] = fed
            self._send(Kind.TUPLE, tup, size)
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


class SpoutHarness(Harness):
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
