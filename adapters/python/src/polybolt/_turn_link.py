"""The output of a keyed bolt or a window bolt.

The loop adds each result to one list, with no lock. Progress is counted from those, by whichever
thread writes a report.
"""

from collections.abc import Sequence
from time import perf_counter
from typing import Any

from ._codecs import Codec
from ._framed_link import FramedLink
from ._link import Fault, Outputs, TurnTaker
from ._pipes import Inbox
from ._report import with_length
from ._tuple import TupleId
from ._wire_link import ENVELOPE_BYTES
from .exceptions import InvalidState, ProtocolError


class TurnLink(FramedLink, TurnTaker):
    def __init__(
        self, codec: Codec, outputs: Outputs | None, descriptor: int, max_bytes: int, inbox: Inbox
    ) -> None:
        super().__init__(codec, outputs, descriptor, max_bytes)
        self.results = []
        self._inbox = inbox
        self._finished = 0  # Ids, but for those in `results`.
        self._following = 0  # The frame's end.

    def begin(self, following: int) -> None:
        with self.lock:
            self._following, self._busy_since = following, perf_counter()
            self.busy()

    def end(self) -> None:
        with self.lock:
            self.idle()
            self._busy_since = None

    def take_tick(self, tick_id: Any) -> None:
        with self.lock:
            self._finished = self._following = tick_id + 1
            self.flush()

    def add_result(self, result: bytes) -> None:
        self.results.append(result)
        self.size += len(result)
        if self.size >= self.limit:
            self.flush()

    def fetch(self, request: bytes) -> list[Any]:
        if len(request) + ENVELOPE_BYTES > self._max_bytes:
            raise InvalidState(self._too_large(request))

        def send() -> None:
            with self.lock:
                self.size = 0
                asking = with_length(self.codec.encode_with({}, "fetch", request))
                self._write(self._drain() + asking)

        frame = self._inbox.ask(send, lambda message: message.get("op") == "entries")
        if frame is None:
            raise ProtocolError("the input ended before the host had answered a read")
        answer: list[Any] = frame["answer"]
        return answer

    def _answer(self, ids: Sequence[TupleId]) -> list[TupleId]:
        self._finished += len(ids)
        return list(ids)

    def _progress(self) -> tuple[int, int]:
        self._count_busy_time()
        return min(self._finished + 1, self._following), self._finished

    def _drain(self) -> bytes:
        results = self.results[:]
        del self.results[: len(results)]
        if not results:
            return super()._drain()
        self._finished += len(results)
        # `handled` moves in the report that follows, which has the failures among these turns.
        progress = {"read": self._progress()[0], "handled": self._reported[1]}
        return self._frames(results, progress) + super()._drain()

    def _frames(self, results: list[bytes], progress: dict[str, int]) -> bytes:
        body = self.codec.encode_listing(progress, "results", results)
        if len(body) <= self._max_bytes:
            return with_length(body)
        if half := len(results) // 2:
            return self._frames(results[:half], progress) + self._frames(results[half:], progress)
        turn_id = self.codec.first_item(results[0])
        self._note_failure([turn_id], Fault(self._too_large(results[0]), reject=True))
        return b""

    def _too_large(self, data: bytes) -> str:
        return (
            f"the value, emits and writes take {len(data)} bytes, "
            f"too many for max_frame_bytes ({self._max_bytes})"
        )
