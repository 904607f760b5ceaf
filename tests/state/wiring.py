"""Topologies in which each stream under test is written to a file of its own."""

import json
import uuid
from pathlib import Path

from tests.support import Record, json_lines
from tests.support.broker import QUICK_SESSION

SECOND, MINUTE, HOUR, DAY = 1000, 60_000, 3_600_000, 86_400_000
# 2025-03-28T00:00:00Z. Two days later, Europe's clocks go forward.
START = 1_743_120_000_000


def by(component, *fields):
    return {"from": component, "grouping": {"fields": fields} if fields else "global"}


def process(name, **keys):
    return {"command": ["python3", Path(__file__).parent / "bolts/parts.py", name], **keys}


def record(value, partition=0, key=None):
    return Record(json.dumps(value), key, partition)


class Wiring:
    def __init__(self, folder, kafka=None, **exactly_once):
        self.folder, self.kafka, self.topics = folder, kafka, {}
        self.topology = {
            "name": f"state-{uuid.uuid4().hex[:12]}",
            "exactly_once": {"interval": "50ms", **exactly_once},
            "state_dir": folder / "state",
            "spouts": {},
            "bolts": {},
            "sinks": {},
        }
        if kafka:
            self.topology["kafka"] = {"brokers": kafka.address, "properties": dict(QUICK_SESSION)}

    def spout(self, name, fields, partitions=1, event_time=None, topic=None, **keys):
        """Reads a new topic, or with no broker `NAME.txt`. Its event time is the field `ts`."""
        if self.kafka:
            self.topics[name] = topic or self.kafka.new_topic(partitions)
            keys["kafka"] = {"topics": [self.topics[name]]}
        else:
            keys["file"] = {"path": self.folder / f"{name}.txt"}
        if "ts" in fields:
            keys["event_time"] = {"field": "value.ts", **(event_time or {})}
        outputs = [f"value.{field}" for field in fields]
        self.topology["spouts"][name] = {"format": "json", "outputs": outputs, **keys}

    def send(self, spout, records):
        if self.kafka:
            self.kafka.produce(self.topics[spout], records)
        else:
            lines = "".join(f"{each.value}\n" for each in records)
            (self.folder / f"{spout}.txt").write_text(lines)

    def bolt(self, name, *inputs, written=("default",), **keys):
        self.topology["bolts"][name] = {"inputs": inputs, **keys}
        for stream in written:
            self.topology["sinks"][f"{name} {stream}"] = {
                "inputs": [{"from": name, "stream": stream}],
                "file": {"path": self._file(name, stream)},
            }

    def rows(self, bolt, stream="default"):
        """The values of each tuple that has been written so far."""
        return [list(line.values()) for line in json_lines(self._file(bolt, stream))]

    def _file(self, bolt, stream):
        return self.folder / f"{self.topology['name']}.{bolt}.{stream}.jsonl"
