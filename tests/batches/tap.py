"""A proxy before the test broker, which sees transactions and slows or drops requests."""

import queue
import re
import socket
import struct
import threading
import time
from collections import Counter
from contextlib import suppress

# The requests that are steps of a transaction.
CALLS = {
    0: "Produce",
    22: "InitProducerId",
    24: "AddPartitionsToTxn",
    25: "AddOffsetsToTxn",
    26: "EndTxn",
    28: "TxnOffsetCommit",
}
KINDS = CALLS | {
    1: "Fetch",
    2: "ListOffsets",
    3: "Metadata",
    8: "OffsetCommit",
    9: "OffsetFetch",
    10: "FindCoordinator",
    11: "JoinGroup",
    12: "Heartbeat",
    13: "LeaveGroup",
    14: "SyncGroup",
    15: "DescribeGroups",
    17: "SaslHandshake",
    18: "ApiVersions",
    19: "CreateTopics",
    23: "OffsetForLeaderEpoch",
    32: "DescribeConfigs",
    36: "SaslAuthenticate",
    69: "ConsumerGroupDescribe",
    71: "GetTelemetrySubscriptions",
}
LOOPBACK = "127.0.0.1"


class Tap:
    """Calls `on_step(step)` before it passes on a request or its answer. True cuts the connection.

    A step reads like "final EndTxn answered". The `takeover` transaction is a producer's first.
    After it come `entry` transactions, and `final` ones, which hold output or offsets.

    These are by kind of request. As at a broker, what follows on a connection waits its turn.
    - `delays`: the seconds for which each request is held, from when it came.
    - `throttles`: the seconds for which its connection is not read afterwards, as under a quota.
    - `drops`: how many more cut their connection, in turn in place of the answer and the request.
    - `seen` counts them, and `latest` has the last of each.
    """

    def __init__(self, broker_address, output):
        self.on_step = lambda _step: False
        self.delays, self.throttles, self.drops = {}, {}, Counter()
        self.seen, self.latest = Counter(), {}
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

    def deliver_late(self, request):
        """Sends a request on a connection of its own, as a network may. Returns the answer."""
        with socket.create_connection((LOOPBACK, self._port)) as broker:
            broker.sendall(request)
            return next(frames_from(broker))

    def _accept(self):
        with suppress(OSError):
            while True:
                start(self._connect, self._listener.accept()[0])

    def _connect(self, client):
        with suppress(OSError), client, socket.create_connection((LOOPBACK, self._port)) as broker:
            asked = queue.SimpleQueue()
            answers = (self._answer(frame, *asked.get()) for frame in frames_from(broker))
            start(relay, answers, broker, client)
            relay((self._request(frame, asked) for frame in self._slowed(client)), client, broker)

    def _slowed(self, client):
        arrivals = queue.SimpleQueue()

        def read():
            for frame in frames_from(client):
                arrivals.put((time.monotonic(), frame))
            arrivals.put(None)

        start(read)
        for came_at, frame in iter(arrivals.get, None):
            kind = kind_of(frame)
            self.seen[kind] += 1
            self.latest[kind] = frame
            if kind in self.delays:
                time.sleep(max(0, came_at + self.delays[kind] - time.monotonic()))
            yield frame
            if kind in self.throttles:
                time.sleep(self.throttles[kind])

    def _request(self, frame, asked):
        kind = kind_of(frame)
        call = kind if kind in CALLS.values() else None
        if call == "InitProducerId":
            self._stage = "takeover"
        elif call and self._stage == "entry" and (self._output.search(frame) or "Offset" in call):
            self._stage = "final"
        step = call and f"{self._stage} {call}"
        drops = self.drops[kind]
        self.drops[kind] = max(0, drops - 1)
        asked.put((step, drops > 0))
        return None if drops % 2 or (step and self.on_step(f"{step} sent")) else frame

    def _answer(self, frame, step, is_dropped):
        if is_dropped or (step and self.on_step(f"{step} answered")):
            return None
        if step and step.endswith("EndTxn"):
            self._stage = "entry"
        # The broker names itself in its answers, and the client must go on coming here.
        theirs, ours = (LOOPBACK.encode() + p.to_bytes(4) for p in (self._port, self._own_port))
        return frame.replace(theirs, ours)


def start(work, *arguments):
    threading.Thread(target=work, args=arguments, daemon=True).start()


def kind_of(request):
    [key] = struct.unpack_from(">h", request, 4)
    return KINDS.get(key, f"request {key}")


def frames_from(source):
    with suppress(OSError), source.makefile("rb") as stream:
        while len(head := stream.read(4)) == 4:
            body = stream.read(size := int.from_bytes(head))
            if len(body) < size:
                return
            yield head + body


def relay(frames, source, target):
    """Passes frames on until they end or one is None, and then cuts the connection."""
    with suppress(OSError):
        target.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        for frame in frames:
            if frame is None:
                break
            target.sendall(frame)
    for end in (source, target):
        with suppress(OSError):
            end.shutdown(socket.SHUT_RDWR)
