"""The fast path: a framed bolt that handles one tuple at a time.

For each tuple the loop refills one Tuple, `current`. `Bolt.emit` adds to one list, and the loop
adds a null to it when the handler returns. Acks, anchors and progress are worked out from those
for a whole report, by whichever thread writes it.
"""

from collections.abc import Iterable, Sequence
from sys import getrefcount
from time import perf_counter
from typing import Any

from ._codecs import Codec, Message
from ._framed_link import FramedLink
from ._link import Outputs
from ._outcomes import refuse_awaitable, settle_error
from ._report import Run
from ._tuple import Layout, Layouts, Tuple, TupleId, tick_tuple
from .bolt import Bolt


class SerialLink(FramedLink):
    """A FramedLink that, once `go_fast` is called, reads its progress from `running`."""

    def __init__(
        self, codec: Codec, outputs: Outputs | None, descriptor: int, max_bytes: int
    ) -> None:
        super().__init__(codec, outputs, descriptor, max_bytes)
        self.current: Any = None
        self._fast = self._auto_ack = False
        self._stepped = self._following = (
            0  # The input that `quick` starts at, and the frame's end.
        )
        self._handled = 0  # As of the start of the frame.
        self._acked_below = 0
        self._answered: set[int] = set()  # The gaps in the next ranges of automatic acks.
        self._busy_since: float | None = None

    @property
    def running(self) -> int | None:
        current = self.current
        return None if current is None else int(current.id)

    def refill(self, tup: Tuple, last_id: TupleId) -> Any:
        """Makes `tup` the Tuple that the loop refills."""
        tup.id = last_id
        self.current = tup
        return tup

    def go_fast(self, *, auto_ack: bool, auto_anchor: bool) -> None:
        with self.lock:
            self._fast, self._auto_ack = True, auto_ack
            self.implied = None if auto_anchor else object()
            if self._outputs and "default" in self._outputs:
                self.width = len(self._outputs["default"])

    def begin(self, first: int, count: int, *, is_tick: bool = False) -> None:
        with self.lock:
            self._collect()
            self._handled = self._acked_below = self._stepped = first
            self._following = first if is_tick else first + count
            self._read = first + is_tick
            if is_tick and self._auto_ack:
                self._answered.add(first)
            elif not (is_tick or self._auto_ack):
                self._unanswered.update(range(first, first + count))
            self._busy_since = perf_counter()
            self.busy()

    def end(self, following: int) -> None:
        with self.lock:
            self._handled = self._read = following
            self.current = None
            self.idle()
            self._busy_since = None

    def current_anchors(self) -> Sequence[TupleId]:
        if not self._fast:
            return super().current_anchors()
        running = self.running
        return () if running is None else (running,)

    def ack_one(self, tuple_id: Any) -> None:
        if self._auto_ack or self.limit < 0:
            self.ack((tuple_id,))
            return
        try:
            self._unanswered.remove(tuple_id)  # Of two threads, only one can succeed.
        except KeyError:
            return
        self._acks.append(tuple_id)
        if self.limit < 0:  # The loop has gone idle meanwhile, and would not send it.
            self.flush()

    def _answer(self, ids: Sequence[Any]) -> list[TupleId]:
        if not self._auto_ack:
            return super()._answer(ids)
        running = self.running
        if running is None or running not in ids or running in self._answered:
            return []
        self._answered.add(running)
        return [running]

    def _collect(self) -> None:
        # Other threads may be adding to the end meanwhile, so the list is cut, never replaced.
        if count := len(self.quick):
            run, null = Run("default"), self.codec.null
            run.tuples, run.first_anchor = self.quick[:count], self._stepped
            stepped = self._stepped + (steps := run.tuples.count(null))
            unfinished = run.tuples[-1] is not null
            read = max(self._read, min(stepped + unfinished, self._following))
            if self.has_named_anchors or (unfinished and stepped == self._following):
                run.spell_anchors(null, unsent=self._following)
            # No call from here on, so a signal handler cannot come between these.
            del self.quick[:count]
            self._stepped, self._read = stepped, read
            self._runs += [run] if steps < count else []

    def _progress(self) -> tuple[int, int]:
        if not self._fast:
            return super()._progress()
        # The loop may be moving on. What is acked is fixed before the emits are collected, so no
        # ack overtakes an emit; `read` is fixed after, so it covers every anchor.
        running = self.running
        handled = self._handled if running is None else running
        self._collect()
        running = self.running
        read = self._read if running is None else max(self._read, running + 1)
        if self._auto_ack and handled > self._acked_below:
            self._ack_up_to(handled)
        if self._busy_since is not None:
            now = perf_counter()
            self._busy_seconds += now - self._busy_since
            self._busy_since = now
        return read, handled

    def _ack_up_to(self, handled: int) -> None:
        first, self._acked_below = self._acked_below, handled
        gaps = sorted(each for each in self._answered if each < handled)
        self._answered.difference_update(gaps)
        for gap in [*gaps, handled]:
            if gap > first:
                self._report.setdefault("acks", []).append([first, gap - first])
            first = gap + 1

    def _write(self, data: bytes) -> None:
        super()._write(data)
        if self._busy_since is not None:
            self._busy_since = perf_counter()  # Back-pressure is not the handler's time.


def serve(
    bolt: Bolt,
    link: SerialLink,
    frames: Iterable[Message],
    layouts: Layouts,
    tick_period: float | None,
) -> None:
    link.go_fast(auto_ack=bolt.auto_ack, auto_anchor=bolt.auto_anchor)
    for message in frames:
        op = message.get("op")
        if op == "tuples":
            first, rows = message["id"], message["tuples"]
            layout = layouts[message["source"], message["stream"], message["task"]]
            link.begin(first, len(rows))
            if origins := message.get("origins"):
                ids = range(first, first + len(rows))
                _handle_each(bolt, link, map(layout.make, ids, rows, origins))
            else:
                handle = _handle_eager if layout.wants_values else _handle_lazy
                handle(bolt, link, layout, first, rows)
            link.end(first + len(rows))
        elif op == "tick":
            link.begin(message["id"], 1, is_tick=True)
            try:
                refuse_awaitable(bolt.process_tick(tick_tuple(message["id"], tick_period)))
            except Exception as error:
                settle_error(bolt, (), error)
            link.end(message["id"] + 1)


def _handle_lazy(bolt: Bolt, link: SerialLink, layout: Layout, first: int, rows: list[Any]) -> None:
    """Refills one Tuple for as long as nothing else refers to it, as `zip` does with its own."""
    process, quick, null = bolt.process, link.quick, link.codec.null
    tup = layout.lazy()
    unshared = getrefcount(tup) + 1  # The link holds it too.
    link.refill(tup, first)
    for tup.id, tup._row in enumerate(rows, first):
        try:
            if (result := process(tup)) is not None:
                refuse_awaitable(result)
        except Exception as error:
            settle_error(bolt, (tup.id,), error)
        quick.append(null)
        if getrefcount(tup) != unshared:
            tup = link.refill(layout.lazy(), tup.id)


def _handle_eager(
    bolt: Bolt, link: SerialLink, layout: Layout, first: int, rows: list[Any]
) -> None:
    """The same loop, for a bolt that reads `tup.values`."""
    process, quick, null = bolt.process, link.quick, link.codec.null
    tup = layout.eager()
    unshared = getrefcount(tup) + 1  # The link holds it too.
    link.refill(tup, first)
    for tup.id, tup.values in enumerate(map(layout.values_type, rows), first):
        tup._row = tup.values
        try:
            if (result := process(tup)) is not None:
                refuse_awaitable(result)
        except Exception as error:
            settle_error(bolt, (tup.id,), error)
        quick.append(null)
        if getrefcount(tup) != unshared:
            tup = link.refill(layout.eager(), tup.id)


def _handle_each(bolt: Bolt, link: SerialLink, tuples: Iterable[Tuple]) -> None:
    """The same loop, for tuples with origins, which are made one by one."""
    for tup in tuples:
        link.current = tup
        try:
            refuse_awaitable(bolt.process(tup))
        except Exception as error:
            settle_error(bolt, (tup.id,), error)
        link.quick.append(link.codec.null)
