"""Turns the host's messages, in either dialect, into a dispatcher's inputs."""

import math
import time
from itertools import count, repeat

from ._codecs import Message
from ._dispatch import Dispatcher, Kind
from ._handshake import Connection
from ._tuple import rows_of, tick_tuple


class Feeder:
    def __init__(self, connection: Connection, dispatcher: Dispatcher) -> None:
        self._connection, self._dispatcher = connection, dispatcher
        self._inputs = dispatcher.inputs
        self._add = self._add_frame if connection.is_framed else self._add_classic
        self._ended = self._is_busy = False

    @property
    def wants_input(self) -> bool:
        return not (self._inputs or self._ended)

    def seconds_to_wait(self) -> float | None:
        due = self._dispatcher.next_due()
        return None if due == math.inf else max(0, due - time.monotonic())

    def step(self) -> bool:
        """Does all that needs no waiting. Returns false when all is done."""
        link, inbox, dispatcher = self._connection.link, self._connection.inbox, self._dispatcher
        link.busy()
        dispatcher.advance()
        while self.wants_input:
            ended = inbox.ended
            if taken := inbox.take():
                self._add(*taken)
            elif ended:
                self._ended = True
                self._inputs.append((Kind.FLUSH, None, None, 0))
            else:
                break
            dispatcher.advance()
        self._is_busy = bool(dispatcher.unfinished_jobs)
        return self._is_busy or not self._ended

    def report(self) -> None:
        """Comes between a step and the wait after it."""
        if self._is_busy:
            self._connection.link.flush()
        else:
            self._connection.link.idle()

    def _add_frame(self, frame: Message, size: int) -> None:
        op = frame.get("op")
        if op == "tuples" and (rows := list(rows_of(frame))):
            make = self._connection.layouts[frame["source"], frame["stream"], frame["task"]].make
            keys = frame.get("keys") or [None] * len(rows)
            size //= len(rows)
            origins = frame.get("origins") or repeat(None)
            for tup, key in zip(map(make, count(frame["id"]), rows, origins), keys, strict=True):
                self._inputs.append((Kind.TUPLE, tup, key, size))
        elif op == "tick":
            tick = tick_tuple(frame["id"], self._connection.tick_period)
            self._inputs.append((Kind.TICK, tick, None, 0))
        elif op == "flush":
            self._inputs.append((Kind.FLUSH, None, None, 0))

    def _add_classic(self, message: Message, size: int) -> None:
        source, stream, task = message["comp"], message["stream"], message["task"]
        if stream == "__heartbeat" and task == -1:
            self._inputs.append((Kind.HEARTBEAT, None, None, 0))
        else:
            layout = self._connection.layouts[source, stream, task]
            kind = Kind.TICK if (source, stream) == ("__system", "__tick") else Kind.TUPLE
            tup = layout.make(message["id"], message["tuple"] or ())
            self._inputs.append((kind, tup, None, size))
