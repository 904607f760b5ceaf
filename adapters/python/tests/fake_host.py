"""Plays the host to a component in a real process."""

import json
import os
import select
import subprocess
import sys
import textwrap
from pathlib import Path

import msgpack

SOURCE = Path(__file__).parents[1] / "src"
PRELUDE = "import asyncio, logging, os, sys, threading, time\nfrom polybolt import *\n"


def expand(ranges):
    return [each for first, count in ranges for each in range(first, first + count)]


def spelled(report):
    """The report with `anchors` in place of each `from`, and `tuples` in place of `values`."""
    for run in report.get("emits", []):
        if "values" in run:
            run["tuples"] = [None if value is None else [value] for value in run["values"]]
        if "from" in run:
            items, anchor = run["tuples"], run.pop("from")
            run["tuples"], run["anchors"] = [], []
            for item in items:
                if item is None:
                    anchor += 1
                else:
                    run["tuples"].append(item)
                    run["anchors"].append(anchor)
    return report


class FakeHost:
    """Runs the class `Subject` in `code`. With `framed=False` it makes no offer, like Storm."""

    def __init__(
        self,
        folder,
        code,
        *,
        codec="msgpack",
        framed=True,
        greeting="json",
        conf=None,
        env=None,
        arguments=("subject.py",),
        prelude=PRELUDE,
        **offer,
    ):
        self.folder, self.codec, self.framed = folder, codec, framed
        self.seen, self.next_id = [], 0
        self._buffer = b""
        ending = "\nif __name__ == '__main__':\n    Subject().run()\n"
        (folder / "subject.py").write_text(prelude + textwrap.dedent(code) + ending)
        environment = {**os.environ, "PYTHONPATH": str(SOURCE), **(env or {})}
        environment.pop("PYTHONUNBUFFERED", None)
        with (folder / "stderr").open("wb") as stderr:
            self.process = subprocess.Popen(
                [sys.executable, *arguments],
                cwd=folder,
                env=environment,
                stdin=subprocess.PIPE,
                stdout=subprocess.PIPE,
                stderr=stderr,
            )
        inputs = {"source": {"default": ["value"]}}
        context = {
            "componentid": "subject",
            "taskid": 3,
            "stream->outputfields": {"default": ["out"], "other": ["a", "b"]},
            "source->stream->fields": inputs,
        }
        if framed:
            offer.setdefault("values", True)
            context["polybolt"] = {"versions": [1], "codecs": [codec], "inputs": inputs, **offer}
        self._classic_codec = greeting if framed else codec
        self._write_classic({"pidDir": str(folder), "conf": conf or {}, "context": context})

    def start(self):
        self.answer = self._read_classic()
        self.framed = "polybolt" in self.answer
        if self.framed:
            self.codec = self.answer["polybolt"]["codec"]
            self.until(lambda: self.has("ready"))
        return self

    def send(self, **message):
        if not self.framed:
            return self._write_classic(message)
        body = msgpack.packb(message) if self.codec == "msgpack" else json.dumps(message).encode()
        return self.write(len(body).to_bytes(4) + body)

    def write(self, data):
        self.process.stdin.write(data)
        self.process.stdin.flush()

    def tuples(self, *values, **more):
        first, self.next_id = self.next_id, self.next_id + len(values)
        origin = {"stream": "default", "task": 2}
        if self.framed:
            is_bare = self.answer["polybolt"].get("values")
            items = {"values": values} if is_bare else {"tuples": [[value] for value in values]}
            self.send(op="tuples", source="source", id=first, **items, **origin, **more)
        else:
            for number, value in enumerate(values, first):
                self.send(id=str(number), comp="source", tuple=[value], **origin)
        return self

    def tick(self):
        if self.framed:
            self.send(op="tick", id=self.next_id)
        else:
            self.send(id=str(self.next_id), comp="__system", stream="__tick", task=-1, tuple=[1])
        self.next_id += 1
        return self

    def release(self):
        """Creates the file `go`, for which a subject may be waiting."""
        (self.folder / "go").touch()

    def until(self, condition):
        while not condition():
            self.seen.append(spelled(self._read_frame()) if self.framed else self._read_classic())
        return self

    def finish(self, status=0):
        self.process.stdin.close()
        try:
            self.until(lambda: False)
        except EOFError:
            assert self._buffer == b""
        assert self.process.wait(20) == status, self.stderr
        return self

    def kill(self):
        with self.process:
            self.process.kill()

    @property
    def stderr(self):
        return (self.folder / "stderr").read_text()

    def has(self, key):
        return [message[key] for message in self.seen if key in message]

    def all_of(self, key):
        return [item for items in self.has(key) for item in items]

    def commands(self, name):
        return [message for message in self.seen if message["command"] == name]

    @property
    def emits(self):
        """Each emit's stream, values and anchors."""
        if not self.framed:
            return [
                (m.get("stream", "default"), m["tuple"], [int(a) for a in m.get("anchors", [])])
                for m in self.commands("emit")
            ]
        return [
            (run["stream"], values, [anchor] if isinstance(anchor, int) else anchor or [])
            for run in self.all_of("emits")
            for values, anchor in zip(
                run["tuples"], run.get("anchors", [None] * len(run["tuples"])), strict=True
            )
        ]

    @property
    def emitted(self):
        return [values[0] for _, values, _ in self.emits]

    @property
    def acked(self):
        if self.framed:
            return sorted(expand(self.all_of("acks")))
        return sorted(int(message["id"]) for message in self.commands("ack"))

    @property
    def failed(self):
        if self.framed:
            return sorted(each for fail in self.all_of("fails") for each in expand(fail["ids"]))
        return sorted(int(message["id"]) for message in self.commands("fail"))

    @property
    def errors(self):
        if self.framed:
            return [fail["error"] for fail in self.all_of("fails")]
        return [message["msg"] for message in self.commands("error")]

    @property
    def progress(self):
        reports = [report for report in self.seen if "read" in report]
        return (reports[-1]["read"], reports[-1]["handled"]) if reports else (0, 0)

    def _write_classic(self, message):
        is_json = self._classic_codec == "json"
        self.write(json.dumps(message).encode() + b"\nend\n" if is_json else msgpack.packb(message))

    def _fill(self):
        descriptor = self.process.stdout.fileno()
        assert select.select([descriptor], [], [], 20)[0], f"silence after {self.seen[-5:]}"
        data = os.read(descriptor, 1 << 20)
        if not data:
            raise EOFError(self.stderr)
        self._buffer += data

    def _read_frame(self):
        while len(self._buffer) < (end := 4 + int.from_bytes(self._buffer[:4])):
            self._fill()
        body, self._buffer = self._buffer[4:end], self._buffer[end:]
        report = msgpack.unpackb(body) if self.codec == "msgpack" else json.loads(body)
        return report | {"frame_bytes": len(body)}

    def _read_classic(self):
        while self._classic_codec == "msgpack":
            unpacker = msgpack.Unpacker()
            unpacker.feed(self._buffer)
            for message in unpacker:
                self._buffer = self._buffer[unpacker.tell() :]
                return message
            self._fill()
        while b"\nend\n" not in self._buffer:
            self._fill()
        body, self._buffer = self._buffer.split(b"\nend\n", 1)
        return json.loads(body)
