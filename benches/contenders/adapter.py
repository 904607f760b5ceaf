"""An adapter alone: its relay bolt on ready-made frames, with no host and no broker."""

import contextlib
import fcntl
import json
import os
import struct
import threading
import time
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import msgpack

from benches.checks import RunFailed, check_equal
from benches.contenders.bolts import command, steps
from benches.contenders.running import Processes
from benches.records import Totals

PIPE_BYTES = 1 << 20
END = b"\nend\n"


def handshake(folder: Path) -> bytes:
    inputs = {"records": {"default": ["value"]}}
    context = {
        "componentid": "relay",
        "taskid": 2,
        "task->component": {"1": "records", "2": "relay"},
        "streams": ["default"],
        "stream->outputfields": {"default": ["value"]},
        "stream->target->grouping": {},
        "source->stream->fields": inputs,
        "source->stream->grouping": {"records": {"default": {"type": "SHUFFLE"}}},
        "polybolt": {
            "versions": [1],
            "codecs": ["msgpack"],
            "role": "bolt",
            "inputs": inputs,
            "concurrency": 1,
            "values": True,
            "max_frame_bytes": 64 << 20,
        },
    }
    greeting = {"pidDir": str(folder), "conf": {"topology.name": "bench"}, "context": context}
    return json.dumps(greeting).encode() + END


def frames(cycle: Sequence[str], cycles: int, *, bare: bool) -> Iterator[bytes]:
    """One frame for each cycle. Only its id is encoded afresh."""
    packer = msgpack.Packer()
    fields = {"op": "tuples", "source": "records", "stream": "default", "task": 1}
    head = packer.pack_map_header(len(fields) + 2)
    head += b"".join(packer.pack(part) for field in fields.items() for part in field)
    key, items = ("values", cycle) if bare else ("tuples", [[record] for record in cycle])
    tuples = packer.pack(key) + packer.pack(items)
    for first in range(0, cycles * len(cycle), len(cycle)):
        body = head + packer.pack("id") + packer.pack(first)
        yield struct.pack(">I", len(body) + len(tuples)) + body + tuples


def reports(output: bytes) -> Iterator[dict[bytes, Any]]:
    view, position = memoryview(output), 0
    while position < len(output):
        (size,) = struct.unpack_from(">I", view, position)
        position += 4 + size
        yield msgpack.unpackb(view[position - size : position], raw=True, use_list=False)


def check_reports(output: bytes, records: int) -> None:
    acked = emitted = 0
    for report in reports(output):
        if failures := report.get(b"fails"):
            raise RunFailed(f"the adapter failed a tuple: {failures[0]}")
        acked += sum(count for _, count in report.get(b"acks", ()))
        for run in report.get(b"emits", ()):
            if b"anchors" in run or b"from" in run:
                items = run.get(b"values") or run[b"tuples"]
                emitted += len(items) - items.count(None)
    check_equal("tuples acked", acked, records)
    check_equal("anchored tuples emitted", emitted, records)


class AdapterAlone(Processes):
    def __init__(self, language: str, cycle: Sequence[str], cycles: int, folder: Path) -> None:
        super().__init__(folder)
        (step,) = steps("relay", language)
        argv = command(step)
        self.started_at = time.monotonic()
        self._process = self.start(argv, piped=True)
        self._greeted = threading.Event()
        self._output: list[bytes] = []
        self._reader = threading.Thread(target=self._read, daemon=True)
        self._reader.start()
        feed = (handshake(folder), cycle, cycles)
        threading.Thread(target=self._write, args=feed, daemon=True).start()

    def finish(self, records: int, totals: Totals) -> None:
        check_equal("the exit status", self._process.wait(30), 0)
        self._reader.join(30)
        check_reports(b"".join(self._output).partition(END)[2], records)

    def _read(self) -> None:
        assert self._process.stdout
        with self._process.stdout as pipe:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            while chunk := os.read(pipe.fileno(), PIPE_BYTES):
                self._output.append(chunk)
                self._greeted.set()
        self._greeted.set()

    def _write(self, greeting: bytes, cycle: Sequence[str], cycles: int) -> None:
        assert self._process.stdin
        # The watcher reports an adapter that has died.
        with contextlib.suppress(BrokenPipeError), self._process.stdin as pipe:
            fcntl.fcntl(pipe, fcntl.F_SETPIPE_SZ, PIPE_BYTES)
            pipe.write(greeting)
            pipe.flush()
            self._greeted.wait()
            answer = b"".join(self._output).partition(END)[0]
            pipe.writelines(frames(cycle, cycles, bare=b'"values"' in answer))
