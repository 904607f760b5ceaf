"""What a component says to the outside, whichever dialect or test harness is listening."""

import threading
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from contextvars import ContextVar
from typing import Any, NamedTuple

from ._codecs import Codec
from ._tuple import TupleId
from ._values import check_values
from .exceptions import InvalidEmit

Outputs = Mapping[str, Sequence[str]]

handling: ContextVar[Sequence[TupleId]] = ContextVar("handling")
"""The ids of the inputs that this thread or asyncio task is handling."""
SHUT = object()
"""What no caller passes as `anchors`."""


class Fault(NamedTuple):
    """Why tuples failed, and what the host is to do about it."""

    error: str | None
    reject: bool = False
    retry_ms: int | None = None
    transient: bool = False
    call: int | None = None
    """Of a turn, the index of the call that raised."""


class Link(ABC):
    """Any thread may call it. Each input gets one answer, and later ones are dropped."""

    # What Bolt.emit reads. Python looks up a slot faster than one of so many attributes.
    __slots__ = (
        "__dict__",
        "implied",
        "limit",
        "pack_quickly",
        "quick",
        "size",
        "text_anchors",
        "texts",
        "width",
    )  # fmt: skip

    def __init__(self, codec: Codec, outputs: Outputs | None) -> None:
        self.codec = codec
        self.lock = threading.RLock()
        self.fallback_anchors: Sequence[TupleId] = ()
        """What the user's own threads anchor to: the one handler that is running, if any."""
        self.exactly_once = False
        """Whether an emit with no anchors gets `own_anchors`, to be dropped if they fail."""
        self._outputs = outputs
        self._unanswered: set[TupleId] = set()
        self._message_ids: dict[int, Any] = {}
        self._tracked = 0

        # Bolt.emit's fast path, open only while `width` is that of the default stream.
        self.width = -1
        self.pack_quickly: Callable[[list[Any]], bytes] = codec.quick_packer()
        self.quick: list[Any] = []
        """Encoded tuples, and `codec.null` after each input. One `append` needs no lock."""
        self.implied: object = None
        """What `anchors` is when it means the input being handled."""
        self.has_named_anchors = False
        """Whether `quick` may also hold pairs of an encoded tuple and its own anchors."""
        self.texts: list[str | None] = []
        """The texts of one-field tuples, not yet encoded, and None after each input."""
        self.text_anchors: object = SHUT
        """None while `texts` takes the place of `quick`."""
        self.size = 0
        self.limit = -1

    @abstractmethod
    def emit(
        self,
        values: list[Any],
        stream: str,
        anchors: Sequence[TupleId],
        task: int | None,
        need_task_ids: bool,
    ) -> list[int] | None: ...

    @abstractmethod
    def emit_tracked(
        self, values: list[Any], stream: str, message_id: Any, task: int | None, need_task_ids: bool
    ) -> list[int] | None: ...

    @abstractmethod
    def log(self, level: str, text: str) -> None: ...

    @abstractmethod
    def measure(self, kind: str, name: str, value: float) -> None: ...

    @abstractmethod
    def extend(self, milliseconds: int) -> None: ...

    @abstractmethod
    def _send_acks(self, ids: list[Any]) -> None: ...

    @abstractmethod
    def _send_fails(self, ids: list[Any], fault: Fault) -> None: ...

    def error(self, text: str) -> None:
        """Reports an error that fails no tuple."""
        self.log("error", text)

    def take(self, tuple_id: TupleId) -> None:
        """A tuple has been taken from the input."""
        self._unanswered.add(tuple_id)

    def take_tick(self, tick_id: TupleId) -> None:  # noqa: B027
        """A tick has been taken from the input."""

    def returned(self, ids: Sequence[TupleId], seconds: float) -> None:  # noqa: B027
        """The handler of these tuples, or of this tick, has returned."""

    def flush(self) -> None:  # noqa: B027
        """Sends what has gathered."""

    def sync(self) -> None:  # noqa: B027
        """Answers a heartbeat, or a spout's command."""

    def ack(self, ids: Sequence[TupleId]) -> None:
        with self.lock:
            if first_answers := self._answer(ids):
                self._send_acks(first_answers)

    def ack_one(self, tuple_id: TupleId) -> None:
        self.ack((tuple_id,))

    def fail(self, ids: Sequence[TupleId], fault: Fault) -> bool | None:
        """Returns False if every one of them had its answer already."""
        with self.lock:
            if first_answers := self._answer(ids):
                self._send_fails(first_answers, fault)
            return bool(first_answers)

    def current_anchors(self) -> Sequence[TupleId]:
        unanswered = self._unanswered
        return [each for each in handling.get(self.fallback_anchors) if each in unanswered]

    def own_anchors(self) -> Sequence[TupleId]:
        """What the caller itself is handling. Another thread's emit may be for any tuple."""
        return self.current_anchors() if handling.get(()) else ()

    def message_id(self, wire_id: Any) -> Any:
        """The id that the spout gave a settled tuple, or None if there is no such tuple."""
        return self._message_ids.pop(wire_id, None)

    def _number(self, message_id: Any) -> int:
        number = self._tracked
        self._tracked += 1
        self._message_ids[number] = message_id
        return number

    def _answer(self, ids: Sequence[TupleId]) -> list[TupleId]:
        first_answers = []
        for each in ids:
            try:
                self._unanswered.remove(each)
            except KeyError:
                continue
            first_answers.append(each)
        return first_answers

    def _check(self, values: list[Any], stream: str) -> None:
        check_values(values, (self._outputs or {}).get(stream, ()), self.codec.has_decimals)

    def _pack(self, values: list[Any], stream: str, task: int | None) -> bytes:
        """Encodes a tuple, or raises InvalidEmit having changed nothing. The lock must be held."""
        if not isinstance(stream, str):
            raise InvalidEmit(f"a stream's name is text, not {stream!r}")
        if task is not None and (type(task) is not int or not 0 <= task < 2**31):
            raise InvalidEmit(f"direct_task is a task id, not {task!r}")
        if self._outputs is not None:
            fields = self._outputs.get(stream)
            if fields is None:
                raise InvalidEmit(
                    f"the stream {stream!r} is not declared in outputs, "
                    f"which has {list(self._outputs)}"
                )
            if len(values) != len(fields):
                raise InvalidEmit(
                    f"the stream {stream!r} has the fields {list(fields)}, "
                    f"but emit got {len(values)} value{'' if len(values) == 1 else 's'}"
                )
        try:
            return self.codec.pack(values)
        except (TypeError, ValueError, OverflowError, RecursionError) as error:
            refusal = error
        self._check(values, stream)
        raise InvalidEmit(f"cannot encode the tuple: {refusal}") from refusal


class TurnTaker(Link):
    """What a link must also do for a keyed bolt or a window bolt."""

    results: list[bytes]
    """Encoded. The loop adds the short ones itself."""

    def add_result(self, result: bytes) -> None:
        self.results.append(result)

    @abstractmethod
    def fetch(self, request: bytes) -> list[Any]:
        """Returns the size, the entries and the cursor."""
