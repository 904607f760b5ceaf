"""Avro decoded by the host, beside fastavro in the bolt."""

import io
import json
import sys
from functools import cache
from pathlib import Path
from typing import Any

import fastavro

from benches.checks import check_summary
from benches.contenders.running import Hosted
from benches.marks import Marks
from benches.measure import finish_backlog
from benches.records import CYCLE, EVENTS, Totals
from benches.stage import PARTITIONS, Stage, cycles_for
from benches.targets import Target, ratio
from benches.watch import Figures, throughput
from benches.workloads import Entry, Workload
from tests.support import Record, Registry


def _record(name: str, /, **fields: object) -> dict[str, Any]:
    listed = [{"name": field, "type": kind} for field, kind in fields.items()]
    return {"type": "record", "name": name, "fields": listed}


SCHEMA = _record(
    "Event",
    id="string",
    type="string",
    time="long",
    user=_record("User", id="long", country="string", new="boolean"),
    amount="long",
    page="string",
    tags={"type": "array", "items": "string"},
    score="double",
)


@cache
def _topic(stage: Stage, schema_id: int, cycles: int) -> str:
    def encoded(line: str) -> bytes:
        body = io.BytesIO()
        fastavro.schemaless_writer(body, SCHEMA, json.loads(line))
        return b"\0" + schema_id.to_bytes(4) + body.getvalue()

    cycle = [Record(encoded(line), None, n % PARTITIONS) for n, line in enumerate(EVENTS.cycle)]
    topic = stage.kafka.new_topic(PARTITIONS)
    stage.kafka.produce(topic, cycle * cycles, {"linger.ms": 200})
    return topic


class Decoder(Hosted):
    def __init__(self, stage: Stage, entry: Entry, topic: str, registry: str, folder: Path) -> None:
        picks = [{"user": "value.user.id"}, "value.amount"]
        decoding: dict[str, object]
        if entry.system == "host":
            decoding, bolt = (
                {"format": {"avro": {"registry": registry}}, "outputs": picks},
                "Picked",
            )
        else:
            decoding, bolt = {"format": "bytes"}, "Decoding"
        reading = {"topics": [topic], "group": f"avro-{folder.name}"}
        command = [sys.executable, "-m", "polybolt", f"benches.programs.avro_bolts.{bolt}"]
        step = {"command": command, "inputs": ["records"], "outputs": ["user", "amount"]}
        plan = {
            "name": "bench",
            "kafka": {"brokers": stage.kafka.address},
            "config": {"schema": json.dumps(SCHEMA)},
            "spouts": {"records": {"kafka": reading, **decoding}},
            "bolts": {"step": step},
        }
        super().__init__(folder, plan, "--until-end")

    def finish(self, records: int, totals: Totals) -> None:
        check_summary(self.host.finish().summary, records, {"step": records})


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    cycles, folder = cycles_for(EVENTS, entry.guess * seconds), stage.new_folder()
    checksum = sum(event["user"]["id"] + event["amount"] for event in map(json.loads, EVENTS.cycle))
    marks, wanted = Marks(folder), Totals(cycles * CYCLE, cycles * checksum)
    with Registry() as registry:
        topic = _topic(stage, registry.add("events-value", SCHEMA), cycles)
        with Decoder(stage, entry, topic, registry.url, folder) as running:
            usage = finish_backlog(running, marks, wanted, cycles * CYCLE)
    return throughput(marks, usage, cycles * CYCLE)


WORKLOADS = [
    Workload(
        "avro",
        "Decoding Avro, and using two fields",
        method=(
            "Records of ten fields, with a nested record and a list, are in Confluent's framing. "
            "One Python bolt adds up two of the fields of every record, and emits them. In `host` "
            "the spout decodes by a registry's schema and picks the two. In `fastavro` the spout "
            "passes bytes, and the bolt decodes them with a schema that it parsed beforehand."
        ),
        trial=trial,
        entries=[Entry("host", 700_000), Entry("fastavro", 100_000)],
        columns=("rate", "cpu", "memory"),
    )
]
TARGETS = [
    Target("avro", "Decoding in the host ÷ fastavro in the bolt", "≥", 3, ratio("host", "fastavro"))
]
