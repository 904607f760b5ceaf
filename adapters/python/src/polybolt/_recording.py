"""A link that writes down what a component says, checking each emit as the host would."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from decimal import Decimal
from typing import Any

from ._codecs import Codec
from ._decimals import digits_by_id, exact, read, text_of
from ._link import Fault, Link, Outputs
from ._tuple import TupleId
from .exceptions import InvalidEmit

TICK_ID = -1


@dataclass(frozen=True)
class Emit:
    """One emit in full. `anchors` holds the inputs, as they were fed."""

    values: list[Any]
    stream: str = "default"
    anchors: list[Any] = field(default_factory=list)
    direct_task: int | None = None
    tup_id: Any = None


@dataclass
class Record:
    """All that a component has said so far. Inputs appear as they were fed."""

    emits: list[Emit] = field(default_factory=list)
    acked: list[Any] = field(default_factory=list)
    failed: list[Any] = field(default_factory=list)
    transient: list[Any] = field(default_factory=list)
    """Those of `failed` whose error waiting may cure."""
    rejected: list[Any] = field(default_factory=list)
    retried: list[tuple[Any, float]] = field(default_factory=list)
    """Each input that is to be tried later, and after how many seconds."""
    errors: list[str] = field(default_factory=list)
    """The reason of each failure or rejection, and each error outside a tuple's handler."""
    logs: list[tuple[str, str]] = field(default_factory=list)
    """The level and the text."""
    counters: dict[str, float] = field(default_factory=dict)
    gauges: dict[str, float] = field(default_factory=dict)
    histograms: dict[str, list[float]] = field(default_factory=dict)
    extensions: list[float] = field(default_factory=list)
    """The seconds of each `extend_timeout`."""

    @property
    def emitted(self) -> list[list[Any]]:
        """The values of each tuple emitted on the default stream."""
        return self.emitted_on("default")

    def emitted_on(self, stream: str) -> list[list[Any]]:
        return [emit.values for emit in self.emits if emit.stream == stream]


def with_decimals(sent: Any, got: Any, show: Callable[[Decimal], Any]) -> Any:
    """Puts each decimal that was sent in its place in what came out. JSON makes floats of some."""
    if isinstance(got, list):
        return [with_decimals(*pair, show) for pair in zip(sent, got, strict=True)]
    if isinstance(got, dict):
        return dict(zip(got, with_decimals(sent.values(), [*got.values()], show), strict=True))
    is_decimal = sent.is_finite() if isinstance(sent, Decimal) else id(sent) in digits_by_id
    return show(exact(sent)) if is_decimal else got


class RecordingLink(Link):
    def __init__(self, codec: Codec, outputs: Outputs | None, record: Record) -> None:
        super().__init__(codec, outputs)
        self.inputs: dict[TupleId, Any] = {}
        self.unsettled: list[Any] = []
        self._record = record

    def as_input(self, values: list[Any]) -> tuple[list[Any], int]:
        """The values as a component would receive them, and their size in bytes."""
        data = self.codec.pack(values)
        return self._through_codec(values, data, lambda number: read(text_of(number))), len(data)

    def emit(
        self,
        values: list[Any],
        stream: str,
        anchors: Sequence[TupleId],
        task: int | None,
        need_task_ids: bool,
    ) -> None:
        with self.lock:
            anchors = [each for each in anchors if each != TICK_ID]
            if finished := [each for each in anchors if each not in self._unanswered]:
                raise InvalidEmit(f"the anchors {finished} are finished or unknown")
            inputs = [self.inputs[each] for each in anchors]
            delivered = self._deliver(values, stream, task)
            self._record.emits.append(Emit(delivered, stream, inputs, task))

    def emit_tracked(
        self, values: list[Any], stream: str, message_id: Any, task: int | None, need_task_ids: bool
    ) -> None:
        with self.lock:
            delivered = self._deliver(values, stream, task)
            self._record.emits.append(Emit(delivered, stream, [], task, message_id))
            self.unsettled.append(message_id)

    def log(self, level: str, text: str) -> None:
        self._record.logs.append((level, text))

    def error(self, text: str) -> None:
        self._record.errors.append(text)

    def measure(self, kind: str, name: str, value: float) -> None:
        with self.lock:
            if kind == "counter":
                self._record.counters[name] = self._record.counters.get(name, 0) + value
            elif kind == "gauge":
                self._record.gauges[name] = value
            else:
                self._record.histograms.setdefault(name, []).append(value)

    def extend(self, milliseconds: int) -> None:
        self._record.extensions.append(milliseconds / 1000)

    def held(self) -> list[Any]:
        return [fed for tuple_id, fed in self.inputs.items() if tuple_id in self._unanswered]

    def _deliver(self, values: list[Any], stream: str, task: int | None) -> list[Any]:
        data = self._pack(values, stream, task)
        self._check(values, stream)
        return self._through_codec(values, data, Decimal)

    def _through_codec(
        self, values: list[Any], data: bytes, show: Callable[[Decimal], Any]
    ) -> list[Any]:
        message = self.codec.decode(self.codec.encode_with({}, "tuple", data), "tuple")
        delivered: list[Any] = with_decimals(values, message["tuple"], show)
        return delivered

    def _send_acks(self, ids: list[Any]) -> None:
        self._record.acked += [self.inputs[each] for each in ids]

    def _send_fails(self, ids: list[Any], fault: Fault) -> None:
        inputs = [self.inputs[each] for each in ids]
        if fault.retry_ms is not None:
            self._record.retried += [(fed, fault.retry_ms / 1000) for fed in inputs]
            return
        outcome = self._record.rejected if fault.reject else self._record.failed
        outcome += inputs
        if fault.transient:
            self._record.transient += inputs
        self._record.errors.append(fault.error or "failed by the bolt")
