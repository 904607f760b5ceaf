"""The framed dialect's output: everything gathers into the next report."""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

from ._codecs import Codec, Message
from ._link import Fault, Outputs
from ._reentry import postponed_on_reentry
from ._report import Run, frame, ranges, small_frames
from ._wire_link import WireLink
from .exceptions import InvalidEmit

NUMBER_BYTES = 9


class FramedLink(WireLink):
    def __init__(
        self, codec: Codec, outputs: Outputs | None, descriptor: int, max_bytes: int
    ) -> None:
        super().__init__(codec, outputs, descriptor, max_bytes)
        self.host_can_retry = False
        self._runs: list[Run] = []
        self._report: Message = {}
        self._acks: list[int] = []
        self._metrics: dict[tuple[str, str], Message] = {}
        self._busy_seconds = 0.0
        self._busy_since: float | None = None  # For a loop that does not time each handler.
        self._read = 0
        self._in_handlers: dict[int, None] = {}  # An ordered set, so the lowest id is first.
        self._reported = (0, 0)

    @postponed_on_reentry
    def emit(
        self,
        values: list[Any],
        stream: str,
        anchors: Sequence[Any],
        task: int | None,
        need_task_ids: bool,
    ) -> None:
        for anchor in anchors:
            if type(anchor) is not int or not 0 <= anchor < 2**53:
                raise InvalidEmit(f"an anchor is an input tuple or its id, not {anchor!r}")
        with self.lock:
            data = self._pack(values, stream, task)
            self._collect()
            run = self._runs[-1] if self._runs else None
            listed = run is not None and run.first_id is None and run.first_anchor is None
            if not (run and listed and run.stream == stream and run.task == task):
                self._runs.append(run := Run(stream, task))
            run.tuples.append(data)
            run.anchors.append(anchors[0] if len(anchors) == 1 else anchors or None)
            self._gathered(len(data) + NUMBER_BYTES * len(anchors))

    @postponed_on_reentry
    def emit_tracked(
        self, values: list[Any], stream: str, message_id: Any, task: int | None, need_task_ids: bool
    ) -> None:
        with self.lock:
            data = self._pack(values, stream, task)
            number = self._number(message_id)
            run = self._runs[-1] if self._runs else None
            if not (run and run.stream == stream and run.task == task and run.first_id is not None):
                self._runs.append(run := Run(stream, task, number))
            run.tuples.append(data)
            self._gathered(len(data))

    @postponed_on_reentry
    def log(self, level: str, text: str) -> None:
        with self.lock:
            self._report.setdefault("logs", []).append({"level": level, "text": self._fit(text)})
            self.flush()  # The last line before a crash is the one that matters.

    @postponed_on_reentry
    def measure(self, kind: str, name: str, value: float) -> None:
        with self.lock:
            metric = self._metrics.get((kind, name))
            if metric is None:
                metric = self._metrics[kind, name] = {"name": self._fit(name), "kind": kind}
            if kind == "histogram":
                metric.setdefault("values", []).append(value)
            else:
                total = value + metric.get("value", 0) if kind == "counter" else value
                metric["value"] = total if abs(total) < 2**53 else float(total)
            self._gathered(NUMBER_BYTES if kind == "histogram" else 0)

    @postponed_on_reentry
    def extend(self, milliseconds: int) -> None:
        self._say(extend_ms=milliseconds)

    def fatal(self, text: str) -> None:
        self._say(fatal=self._fit(text))

    def ready(self, kind: str | None) -> None:
        self._say(ready=True, **({"kind": kind} if kind else {}))

    def sync(self) -> None:
        self._say(synced=True)

    def sync_ended(self) -> None:
        self._say(synced=True, ended=True)

    def take(self, tuple_id: Any) -> None:
        with self.lock:
            self._unanswered.add(tuple_id)
            self._in_handlers[tuple_id] = None
            self._read = tuple_id + 1

    def take_tick(self, tick_id: Any) -> None:
        with self.lock:
            self._in_handlers[tick_id] = None
            self._read = tick_id + 1

    def returned(self, ids: Sequence[Any], seconds: float) -> None:
        with self.lock:
            for each in ids:
                self._in_handlers.pop(each, None)
            self._busy_seconds += seconds

    def _say(self, **entries: Any) -> None:
        with self.lock:
            self._report.update(entries)
            self.flush()

    def _send_acks(self, ids: list[Any]) -> None:
        self._acks += ids
        self._gathered(len(ids))

    def _send_fails(self, ids: list[Any], fault: Fault) -> None:
        self._gathered(self._note_failure(ids, fault))

    def _note_failure(self, ids: list[Any], fault: Fault) -> int:
        """Returns about how many bytes that adds to the report."""
        error = self._fit(fault.error or "failed by the bolt")
        failure: Message = {"ids": ranges(ids), "error": error}
        if fault.call is not None:
            failure["call"] = fault.call
        if fault.reject:
            failure["reject"] = True
        if fault.transient:
            failure["transient"] = True
        if fault.retry_ms is not None and self.host_can_retry:
            failure["retry_after_ms"] = fault.retry_ms
        self._report.setdefault("fails", []).append(failure)
        return len(error)

    def _count_busy_time(self) -> None:
        if self._busy_since is not None:
            now = perf_counter()
            self._busy_seconds += now - self._busy_since
            self._busy_since = now

    def _write(self, data: bytes) -> None:
        super()._write(data)
        if self._busy_since is not None:
            self._busy_since = perf_counter()  # Back-pressure is not the handler's time.

    def _collect(self) -> None:
        """Moves emits that were made without the lock into the runs."""

    def _progress(self) -> tuple[int, int]:
        """Brings the next report up to date, and returns `read` and `handled`."""
        return self._read, next(iter(self._in_handlers), self._read)

    def _drain(self) -> bytes:
        # Acks may be added without the lock. They are cut first, so none overtakes an emit.
        acks = self._acks[:]
        del self._acks[: len(acks)]
        progress = self._progress()
        runs, report, self._runs, self._report = self._runs, self._report, [], {}
        if acks:
            report.setdefault("acks", []).extend(ranges(acks))
        if self._metrics:
            report["metrics"], self._metrics = list(self._metrics.values()), {}
        # A stuck handler must be silent, so time alone is no news.
        if not (runs or report or progress != self._reported):
            return b""
        if progress[0]:
            report["read"], report["handled"] = progress
        if busy_us := round(self._busy_seconds * 1e6):
            report["busy_us"], self._busy_seconds = busy_us, 0.0
        (_, handled_before), self._reported = self._reported, progress
        data = frame(self.codec, runs, report)
        if len(data) > self._max_bytes:
            return small_frames(self.codec, runs, report, handled_before)
        return data
