"""When to write: the part that both dialects share."""

import _thread
import contextlib
import threading
import time
from abc import abstractmethod
from collections import deque
from collections.abc import Callable
from typing import Any

from ._codecs import Codec
from ._link import Link, Outputs
from ._pipes import write_all
from ._reentry import postponed_on_reentry
from .exceptions import InvalidEmit

FLUSH_BYTES = 256 * 1024
FLUSH_SECONDS = 0.05
MAX_TEXT_CHARACTERS = 64 * 1024
ENVELOPE_BYTES = 200
"""Room for the keys around one tuple."""


class WireLink(Link):
    """Gathers output while the component is busy, and writes at once while it is idle.

    A thread writes what has gathered every 50 ms, so that the loops need read no clock, and a
    handler that turns slow does not hold back the work done before it.
    """

    def __init__(
        self, codec: Codec, outputs: Outputs | None, descriptor: int, max_bytes: int
    ) -> None:
        super().__init__(codec, outputs)
        self._descriptor = descriptor
        self._max_bytes = max_bytes
        self._busy_limit = min(FLUSH_BYTES, max_bytes // 4)
        self._flushing = False
        self.is_mine: Callable[[], bool] = self.lock._is_owned  # type: ignore[attr-defined]
        """Whether this thread holds the lock."""
        self._postponed: deque[Callable[[], object]] = deque()
        self._pacing = threading.Event()
        threading.Thread(target=self._pace, name="polybolt-flush", daemon=True).start()

    @abstractmethod
    def fatal(self, text: str) -> None: ...

    @abstractmethod
    def _drain(self) -> bytes:
        """Takes all that has gathered, as bytes for the wire."""

    def ready(self, kind: str | None) -> None:
        """The start-up hook has returned. An aggregator or a state names its kind."""

    ack = postponed_on_reentry(Link.ack)
    fail = postponed_on_reentry(Link.fail)

    def postpone(self, call: Callable[[], object]) -> None:
        """Has the next flush make the call. It takes no lock, since this thread may hold any."""
        self._postponed.append(call)
        if len(self._postponed) == 1:
            with contextlib.suppress(RuntimeError):  # No thread starts while Python exits.
                _thread.start_new_thread(self.flush, ())

    def busy(self) -> None:
        self.limit = self._busy_limit
        if not self._pacing.is_set():
            self._pacing.set()

    def idle(self) -> None:
        self.limit = -1
        self.flush()

    def flush(self) -> None:
        with self.lock:
            if self._flushing:  # A postponed call is being made.
                return
            self._flushing = True
            try:
                self._make_postponed_calls()
                self.size = 0
                if data := self._drain():
                    self._write(data)
            finally:
                self._flushing = False

    def _make_postponed_calls(self) -> None:
        while self._postponed:
            try:
                self._postponed.popleft()()
            except InvalidEmit as error:
                self.error(f"an emit from a signal handler or a finalizer was refused: {error}")

    def _write(self, data: bytes) -> None:
        write_all(self._descriptor, data)

    def _gathered(self, size: int) -> None:
        self.size += size
        if self.size >= self.limit:
            self.flush()

    def _pace(self) -> None:
        while True:
            self._pacing.wait()
            time.sleep(FLUSH_SECONDS)
            self._pacing.clear()
            if self.limit >= 0:
                self._pacing.set()
            self.flush()

    def _pack(self, values: list[Any], stream: str, task: int | None) -> bytes:
        data = super()._pack(values, stream, task)
        if len(data) + ENVELOPE_BYTES > self._max_bytes:
            raise InvalidEmit(
                f"the tuple takes {len(data)} bytes, "
                f"too many for max_frame_bytes ({self._max_bytes})"
            )
        return data

    def _fit(self, text: str) -> str:
        """Makes any text safe to send. A long one keeps both ends, where a trace's news is."""
        half = min(MAX_TEXT_CHARACTERS, self._max_bytes // 8) // 2
        if len(text) > 2 * half:
            text = f"{text[:half]} [{len(text) - 2 * half} characters cut] {text[-half:]}"
        return text.encode(errors="backslashreplace").decode()
