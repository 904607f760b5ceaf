"""As much of Azure's Table service as examples/breaches uses, with every answer 20 ms late.

usage: python -m benches.programs.slow_table PORT. It counts each leak that it stores.
It shares the cores with its client, so it is a bare epoll loop.
"""

import json
import re
import select
import socket
import sys
import time
from collections import deque
from urllib.parse import unquote

from benches.programs.logic import Tally

DELAY_SECONDS = 0.02
MOST_CHANGES = 100
LENGTH = re.compile(rb"Content-Length: (\d+)")
CHANGE = re.compile(rb"(?:If-Match: (\d+)\r\n)?Content-Type: application/json\r\n.*\r\n\r\n(.*)\r")


def reply(status: int, body: bytes = b"", etag: int = 0) -> bytes:
    return b"HTTP/1.1 %d X\r\nETag: %d\r\nContent-Length: %d\r\n\r\n%b" % (
        status,
        etag,
        len(body),
        body,
    )


NOT_FOUND = reply(404)
CREATED = reply(201)


class Table:
    """A row's ETag is the number of its leaks."""

    def __init__(self) -> None:
        self._rows: dict[str, tuple[int, bytes]] = {}
        self._tally = Tally()

    def answer(self, head: bytes, body: bytes) -> bytes:
        if head.startswith(b"GET"):
            start = head.index(b"RowKey='") + len(b"RowKey='")
            row = self._rows.get(unquote(head[start : head.index(b"') ", start)]))
            return reply(200, row[1], row[0]) if row else NOT_FOUND
        return reply(202, b"HTTP/1.1 %d X" % self._transact(body)) if body[:2] == b"--" else CREATED

    def _transact(self, body: bytes) -> int:
        changes = [(int(etag or 0), text, json.loads(text)) for etag, text in CHANGE.findall(body)]
        if len(changes) > MOST_CHANGES or len({row["PartitionKey"] for *_, row in changes}) != 1:
            return 400
        for etag, _, row in changes:
            if self._rows.get(row["RowKey"], (0,))[0] != etag:
                return 412 if etag else 409
        for etag, text, row in changes:
            leaks = json.loads(row["Leaks"])
            self._rows[row["RowKey"]] = (len(leaks), text)
            for leak in leaks[etag:]:
                self._tally.relay(row["RowKey"] + leak)
        return 204


def serve(listener: socket.socket) -> None:
    table, poller = Table(), select.epoll()
    poller.register(listener, select.EPOLLIN)
    clients: dict[int, socket.socket] = {}
    partial: dict[int, bytes] = {}
    due: deque[tuple[float, socket.socket, bytes]] = deque()
    while True:
        for number, _ in poller.poll(max(0, due[0][0] - time.monotonic()) if due else None):
            if number not in clients:
                client, _ = listener.accept()
                client.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                clients[client.fileno()] = client
                poller.register(client, select.EPOLLIN)
                continue
            if not (received := clients[number].recv(65536)):
                clients.pop(number).close()
                continue
            request = partial.pop(number, b"") + received
            head, whole, body = request.partition(b"\r\n\r\n")
            length = LENGTH.search(head) if head.startswith(b"POST") else None
            if not whole or (length and len(body) < int(length[1])):
                partial[number] = request
            else:
                at = time.monotonic() + DELAY_SECONDS
                due.append((at, clients[number], table.answer(head, body)))
        now = time.monotonic()
        while due and due[0][0] <= now:
            _, client, answer = due.popleft()
            client.sendall(answer)


if __name__ == "__main__":
    with socket.create_server(("127.0.0.1", int(sys.argv[1])), backlog=1024) as listening:
        print("listening", flush=True)
        serve(listening)
