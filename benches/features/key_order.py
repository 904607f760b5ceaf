"""What it costs that a sink with a key gets each key's records in order."""

import os
import random
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benches.checks import check_equal, check_key_order, check_summary
from benches.contenders.running import Hosted
from benches.marks import Marks
from benches.measure import until_exit
from benches.records import CYCLE, TEXT_100, Totals, expected
from benches.stage import PARTITIONS, Stage, cycles_for
from benches.targets import Target, ratio
from benches.watch import Figures
from benches.workloads import Entry, Workload
from tests.support import Record

NAME = "key-order"
MANY, ONE, UNORDERED = "many-keys", "one-key", "unordered"
KEYS = {MANY: 100_000, ONE: 1}
EXPECTED_RATE = 400_000
SERIAL_DIGITS = 10

METHOD = """\
A Python bolt relays keyed 100-byte records from one topic to a Kafka sink with `key`, with the \
default settings and with `ordered: none`. The keys are drawn at random from 100,000, or are all \
the same, and then the topic has one partition. A run is timed from the bolt's first record until \
the host has exited. A reader then checks that the output has every record once, and by default \
each key's in order."""


def _records(count: int, keys: int) -> Iterator[Record]:
    """Each value begins with its serial number."""
    rng = random.Random(keys)
    tails = [value[SERIAL_DIGITS:].encode() for value in TEXT_100.cycle]
    for serial in range(count):
        key, value = rng.randrange(keys), b"%0*d%s" % (SERIAL_DIGITS, serial, tails[serial % CYCLE])
        yield Record(value, b"user-%d" % key, key % PARTITIONS)


@cache
def _topic(stage: Stage, count: int, keys: int) -> str:
    topic = stage.kafka.new_topic(min(keys, PARTITIONS))
    stage.kafka.produce(topic, _records(count, keys), {"linger.ms": 200})
    os.sync()
    return topic


class Relay(Hosted):
    def __init__(self, stage: Stage, entry: Entry, source: str, output: str, folder: Path) -> None:
        fields = ["key", "value"]
        reading = {"topics": [source], "group": f"{NAME}-{folder.name}"}
        order = {"ordered": "none"} if entry.variant == UNORDERED else {}
        command = [sys.executable, "-m", "polybolt", "benches.programs.bolts.KeyedRelay"]
        writing = {"topic": output, "key": "key", "value": "value"}
        plan = {
            "name": "bench",
            "kafka": {"brokers": stage.kafka.address},
            "spouts": {"records": {"kafka": reading, "outputs": fields, **order}},
            "bolts": {"relay": {"command": command, "inputs": ["records"], "outputs": fields}},
            "sinks": {"out": {"inputs": ["relay"], "kafka": writing}},
        }
        super().__init__(folder, plan, "--until-end")

    def finish(self, records: int, totals: Totals) -> None:
        check_summary(self.host.finish().summary, records, {"relay": records})


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    cycles, folder = cycles_for(TEXT_100, EXPECTED_RATE * seconds), stage.new_folder()
    wanted, count = expected("copy", TEXT_100.cycle, cycles), cycles * CYCLE
    source, output = _topic(stage, count, KEYS[entry.system]), stage.kafka.new_topic(PARTITIONS)
    try:
        with Relay(stage, entry, source, output, folder) as running:
            figures = until_exit(running, running.host, Marks(folder), wanted, count)
        written = [
            (message.key(), int((message.value() or b"")[:SERIAL_DIGITS]))
            for message in stage.kafka.consume(output)
        ]
        check_equal("records written", len(written), count)
        check_equal("different records written", len({serial for _, serial in written}), count)
        if entry.variant != UNORDERED:
            check_key_order(written)
        return figures
    finally:
        stage.kafka.delete_topic(output)


WORKLOADS = [
    Workload(
        NAME,
        "Kafka to a Kafka sink with `key`",
        method=METHOD,
        trial=trial,
        entries=[Entry(keys, variant=variant) for keys in KEYS for variant in ("", UNORDERED)],
        columns=("rate", "cpu", "memory"),
    )
]
TARGETS = [
    Target(NAME, f"{text}: in order ÷ `ordered: none`", "≥", 0.85, ratio(of, f"{of}-{UNORDERED}"))
    for of, text in {MANY: "100,000 keys", ONE: "One key"}.items()
]
