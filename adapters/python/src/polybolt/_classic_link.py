"""Storm's dialect: one message for each thing said, and never one that Storm would die of."""

from collections.abc import Sequence
from typing import Any

from ._codecs import Codec, Message
from ._link import Fault, Outputs
from ._pipes import Inbox
from ._readers import JSON_END
from ._reentry import postponed_on_reentry
from ._tuple import TupleId
from ._wire_link import WireLink

LEVELS = {"trace": 0, "debug": 1, "info": 2, "warn": 3, "error": 4}


class ClassicLink(WireLink):
    def __init__(
        self, codec: Codec, outputs: Outputs | None, descriptor: int, max_bytes: int, inbox: Inbox
    ) -> None:
        super().__init__(codec, outputs, descriptor, max_bytes)
        self._inbox = inbox
        self._ending = JSON_END if codec.name == "json" else b""
        self._messages: list[bytes] = []

    @postponed_on_reentry
    def emit(
        self,
        values: list[Any],
        stream: str,
        anchors: Sequence[TupleId],
        task: int | None,
        need_task_ids: bool,
    ) -> list[int] | None:
        data = self._pack(values, stream, task)
        return self._emit({"anchors": anchors}, data, stream, task, need_task_ids)

    @postponed_on_reentry
    def emit_tracked(
        self, values: list[Any], stream: str, message_id: Any, task: int | None, need_task_ids: bool
    ) -> list[int] | None:
        data = self._pack(values, stream, task)
        # Only text and small integers are sure to come back as they went; the rest stay here.
        is_plain = (type(message_id) is str and message_id.isascii()) or (
            type(message_id) is int and abs(message_id) < 2**53
        )
        with self.lock:
            wire_id = message_id if is_plain else [self._number(message_id)]
        return self._emit({"id": wire_id}, data, stream, task, need_task_ids)

    def message_id(self, wire_id: Any) -> Any:
        return super().message_id(wire_id[0]) if isinstance(wire_id, list) else wire_id

    @postponed_on_reentry
    def log(self, level: str, text: str) -> None:
        self._send({"command": "log", "msg": self._fit(text), "level": LEVELS[level]})
        self.flush()

    @postponed_on_reentry
    def error(self, text: str) -> None:
        self._send_error(text)

    def fatal(self, text: str) -> None:
        self.error(text)

    def measure(self, kind: str, name: str, value: float) -> None:
        """Storm dies of a metric that its JVM side has not registered, so none is sent."""

    def extend(self, milliseconds: int) -> None:
        """The dialect has no way to ask."""

    def sync(self) -> None:
        self._send({"command": "sync"})

    def take_tick(self, tick_id: TupleId) -> None:
        self._send_acks([tick_id])  # Storm keeps a tick until it is answered.

    def _pack(self, values: list[Any], stream: str, task: int | None) -> bytes:
        with self.lock:
            data = super()._pack(values, stream, task)
        if self.codec.name == "msgpack":  # It packs any key at any depth, and Storm checks nothing.
            self._check(values, stream)
        return data

    def _emit(
        self, tracking: Message, data: bytes, stream: str, task: int | None, need_task_ids: bool
    ) -> list[int] | None:
        # A postponed emit runs inside a flush, and has nobody to give the ids to.
        asks = bool(need_task_ids) and task is None and not self.is_mine()
        message: Message = {"command": "emit", **tracking, "need_task_ids": asks}
        if stream != "default":
            message["stream"] = stream
        if task is not None:
            message["task"] = task

        def send() -> None:
            with self.lock:
                if live := [a for a in message.pop("anchors", ()) if a in self._unanswered]:
                    message["anchors"] = live
                self._add(self.codec.encode_with(message, "tuple", data))
                if asks:
                    self.flush()

        if asks:
            return self._inbox.ask(send, lambda message: isinstance(message, list)) or []
        send()
        return [task] if need_task_ids and task is not None else None

    def _send_acks(self, ids: list[Any]) -> None:
        for each in ids:
            self._send({"command": "ack", "id": each})

    def _send_fails(self, ids: list[Any], fault: Fault) -> None:
        if fault.error:
            self._send_error(fault.error)
        for each in ids:
            self._send({"command": "fail", "id": each})

    def _send_error(self, text: str) -> None:
        self._send({"command": "error", "msg": self._fit(text)})

    def _send(self, message: Message) -> None:
        with self.lock:
            self._add(self.codec.encode(message))

    def _add(self, encoded: bytes) -> None:
        self._messages += (encoded, self._ending)
        self._gathered(len(encoded))

    def _drain(self) -> bytes:
        messages, self._messages = self._messages, []
        return b"".join(messages)
