"""A relay between a host and the test broker, which sees each step of the host's transactions."""

import queue
import re
import socket
import struct
import threading
from contextlib import suppress

CALLS = {
    0: "Produce",
    22: "InitProducerId",
    24: "AddPartitionsToTxn",
    25: "AddOffsetsToTxn",
    26: "EndTxn",
    28: "TxnOffsetCommit",
}
LOOPBACK = "127.0.0.1"


class Tap:
    """Calls `on_step(step)` before it passes on a request or its answer. True cuts the connection.

    A step reads like "final EndTxn answered". The `takeover` transaction is a producer's first.
    After it come `entry` transactions, and `final` ones, which hold output or offsets.
    """

    def __init__(self, broker_address, output):
        self.on_step = lambda _step: False
        self._port = int(broker_address.rpartition(":")[2])
        # The journal and the groups are named after it.
        self._output = re.compile(b"(?<!to-)" + output.encode())
        self._stage = "takeover"
        self._listener = socket.create_server((LOOPBACK, 0))
        self._own_port = self._listener.getsockname()[1]
        self.address = f"{LOOPBACK}:{self._own_port}"
        start(self._accept)

    def close(self):
        self._listener.shutdown(socket.SHUT_RDWR)
        self._listener.close()

    def _accept(self):
        with suppress(OSError):
            while True:
                start(self._connect, self._listener.accept()[0])

    def _connect(self, client):
        with suppress(OSError), client, socket.create_connection((LOOPBACK, self._port)) as broker:
            asked = queue.SimpleQueue()
            start(relay, broker, client, lambda frame: self._answer(frame, asked.get()))
            relay(client, broker, lambda frame: self._request(frame, asked))

    def _request(self, frame, asked):
        call = CALLS.get(struct.unpack_from(">h", frame, 4)[0])
        if call == "InitProducerId":
            self._stage = "takeover"
        elif call and self._stage == "entry" and (self._output.search(frame) or "Offset" in call):
            self._stage = "final"
        step = call and f"{self._stage} {call}"
        asked.put(step)
        return None if step and self.on_step(f"{step} sent") else frame

    def _answer(self, frame, step):
        if step and self.on_step(f"{step} answered"):
            return None
        if step and step.endswith("EndTxn"):
            self._stage = "entry"
        # The broker names itself in its answers, and the client must go on coming here.
        theirs, ours = (LOOPBACK.encode() + p.to_bytes(4) for p in (self._port, self._own_port))
        return frame.replace(theirs, ours)


def start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def relay(source, target, edit):
    with suppress(OSError), source.makefile("rb") as frames:
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        while len(head := frames.read(4)) == 4:
            body = frames.read(size := int.from_bytes(head))
            if len(body) < size or (frame := edit(head + body)) is None:
                break
            target.sendall(frame)
    for end in (source, target):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
