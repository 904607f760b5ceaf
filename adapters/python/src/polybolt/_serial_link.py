"""The output of a framed bolt that handles one tuple at a time.

`Bolt.emit` adds to one list, and the loop adds a step to it when the handler returns. Acks, anchors
and progress are worked out from those for a whole report, by whichever thread writes it.
"""

from collections.abc import Sequence
from threading import get_ident
from time import perf_counter
from typing import Any

from ._codecs import Codec
from ._framed_link import FramedLink
from ._link import SHUT, Outputs
from ._report import Run
from ._tuple import Tuple, TupleId

MOST_DETOURS = 8
TEXT_MARKERS = frozenset([*range(0xA0, 0xC0), 0xD9, 0xDA, 0xDB])


class SerialLink(FramedLink):
    """A FramedLink that, once `go_fast` is called, reads its progress from `running`."""

    def __init__(
        self, codec: Codec, outputs: Outputs | None, descriptor: int, max_bytes: int
    ) -> None:
        super().__init__(codec, outputs, descriptor, max_bytes)
        self.current: Any = None
        self.emits: list[Any] = self.quick
        """Whichever of `quick` and `texts` is in use."""
        self.step: bytes | None = codec.null
        self.host_takes_values = False
        self._may_defer = self._saw_text = False
        self._fast = self._auto_ack = False
        self._loop_thread: int | None = None
        self._detours = 0  # Emits of this frame that `texts` could not take, though `quick` might.
        self._stepped = 0  # The input that `emits` starts at.
        self._following = 0  # The frame's end.
        self._handled = 0  # As of the start of the frame.
        self._acked_below = 0
        self._answered: set[int] = set()  # The gaps in the next ranges of automatic acks.

    @property
    def running(self) -> int | None:
        current = self.current
        return None if current is None else max(int(current.id), self._handled)

    def refill(self, tup: Tuple, last_id: TupleId) -> Any:
        """Makes `tup` the Tuple that the loop refills."""
        tup.id = last_id
        self.current = tup
        return tup

    def go_fast(self, *, auto_ack: bool, auto_anchor: bool) -> None:
        with self.lock:
            self._fast, self._auto_ack = True, auto_ack
            self._loop_thread = get_ident()
            self.implied = None if auto_anchor else SHUT
            if self._outputs and "default" in self._outputs:
                self.width = len(self._outputs["default"])
            self._may_defer = self.host_takes_values and auto_anchor and self.width == 1

    def begin(self, first: int, count: int, *, is_tick: bool = False) -> None:
        with self.lock:
            self._collect()
            self.pack_quickly = self.codec.quick_packer()
            self._may_defer &= self._detours <= MOST_DETOURS
            self._detours = 0
            if (self._may_defer and self._saw_text) != (self.emits is self.texts):
                self._switch_lists()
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

    def emit(
        self,
        values: list[Any],
        stream: str,
        anchors: Sequence[Any],
        task: int | None,
        need_task_ids: bool,
    ) -> None:
        self._detours += stream == "default" and self.emits is self.texts and self.size < self.limit
        super().emit(values, stream, anchors, task, need_task_ids)

    def current_anchors(self) -> Sequence[TupleId]:
        if not self._fast:
            return super().current_anchors()
        running = self.running
        return () if running is None else (running,)

    def own_anchors(self) -> Sequence[TupleId]:
        is_loop = get_ident() == self._loop_thread
        return self.current_anchors() if is_loop else super().own_anchors()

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

    def _switch_lists(self) -> None:
        """A bolt that emits lone texts has them encoded together, until it often emits others."""
        if self.emits is self.quick:
            self.emits, self.step, self.width, self.text_anchors = self.texts, None, -1, None
        else:
            self.emits, self.step = self.quick, self.codec.null
            self.width, self.text_anchors = 1, SHUT

    def _collect(self) -> None:
        # Another thread's emit may straddle a switch, and land in the list that is out of use.
        if self.texts:
            self._cut(self.texts, None)
        if self.quick:
            self._cut(self.quick, self.codec.null)

    def _cut(self, items: list[Any], step: bytes | None) -> None:
        # Other threads may be adding to the end meanwhile, so the list is cut, never replaced.
        count, run = len(items), Run("default")
        run.tuples, run.first_anchor, run.is_bare = items[:count], self._stepped, step is None
        if self._handled >= self._following and items is self.emits:
            steps = self._following - self._stepped
        else:
            steps = run.tuples.count(step)
        stepped = self._stepped + steps
        unfinished = run.tuples[-1] is not step
        read = max(self._read, min(stepped + unfinished, self._following))
        if self.has_named_anchors or (unfinished and stepped == self._following):
            run.spell_anchors(self.codec, unsent=self._following)
        elif self._may_defer and not self._saw_text and steps < count:
            first = next(item for item in run.tuples if item is not step)
            self._saw_text = first[1] in TEXT_MARKERS
        # No call from here on, so a signal handler cannot come between these.
        del items[:count]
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
        self._count_busy_time()
        return read, handled

    def _ack_up_to(self, handled: int) -> None:
        first, self._acked_below = self._acked_below, handled
        gaps = sorted(each for each in self._answered if each < handled)
        self._answered.difference_update(gaps)
        for gap in [*gaps, handled]:
            if gap > first:
                self._report.setdefault("acks", []).append([first, gap - first])
            first = gap + 1
