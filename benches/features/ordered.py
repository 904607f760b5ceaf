"""What `ordered: key` costs, and that a stuck key holds up no other."""

import random
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path

from benches.checks import check_equal
from benches.contenders.running import Hosted
from benches.marks import Marks
from benches.measure import finish_backlog
from benches.programs.paced_bolts import HOT
from benches.records import CYCLE, TEXT_100, Totals, expected
from benches.stage import PARTITIONS, Stage, cycles_for
from benches.targets import Target, ratio
from benches.watch import Figures, throughput
from benches.workloads import Entry, Workload
from tests.support import Record

KEYS = 100_000
# A quarter of the default `max_pending`, so that there is room.
HOT_RECORDS = 25_000
EXPECTED_RATE = 1_000_000


def _records(count: int) -> Iterator[Record]:
    rng = random.Random(KEYS)
    values = [value.encode() for value in TEXT_100.cycle]
    for index in range(count):
        key = rng.randrange(KEYS)
        yield Record(values[index % CYCLE], b"user-%d" % key, key % PARTITIONS)


@cache
def _topics(stage: Stage, cycles: int) -> tuple[str, str]:
    """One with many keys, and one with the hot key."""
    many, hot = stage.kafka.new_topic(PARTITIONS), stage.kafka.new_topic()
    stage.kafka.produce(many, _records(cycles * CYCLE), {"linger.ms": 200})
    stage.kafka.produce(hot, [Record(HOT, HOT.encode())] * HOT_RECORDS)
    return many, hot


class Relay(Hosted):
    def __init__(self, stage: Stage, entry: Entry, cycles: int, folder: Path) -> None:
        self._hot = entry.system == "hot-key"
        many, hot = _topics(stage, cycles)
        reading = {"topics": [many, hot] if self._hot else [many], "group": f"keyed-{folder.name}"}
        order = {} if entry.system == "unordered" else {"ordered": "key"}
        command = [sys.executable, "-m", "polybolt", "benches.programs.paced_bolts.RelayAllButHot"]
        plan = {
            "name": "bench",
            "kafka": {"brokers": stage.kafka.address},
            "spouts": {"records": {"kafka": reading, **order}},
            "bolts": {"relay": {"command": command, "inputs": ["records"], "outputs": ["value"]}},
        }
        super().__init__(folder, plan)

    def finish(self, records: int, totals: Totals) -> None:
        spout = self.host.stop().summary["spouts"]["records"]
        check_equal("records acked", spout["acked"], records)
        check_equal("hot records tried", spout["failed"], int(self._hot))
        check_equal("hot records read", spout["read"] - records, HOT_RECORDS * self._hot)


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    cycles, folder = cycles_for(TEXT_100, EXPECTED_RATE * seconds), stage.new_folder()
    marks, wanted = Marks(folder), expected("relay", TEXT_100.cycle, cycles)
    with Relay(stage, entry, cycles, folder) as running:
        usage = finish_backlog(running, marks, wanted, cycles * CYCLE)
    return throughput(marks, usage, cycles * CYCLE)


WORKLOADS = [
    Workload(
        "ordered",
        "Relay over 100,000 keys with `ordered: key`",
        method=(
            "A Python relay of 100-byte records whose keys are drawn at random. In `hot-key` the "
            "spout also reads 25,000 records of one key, whose first asks to be retried in an "
            "hour: no second one may reach the bolt, and the rate is that of the other keys."
        ),
        trial=trial,
        entries=[Entry("unordered"), Entry("by-key"), Entry("hot-key")],
        columns=("rate", "cpu", "memory"),
    )
]
TARGETS = [
    Target("ordered", "`ordered: key` ÷ unordered", "≥", 0.7, ratio("by-key", "unordered")),
    Target("ordered", "Beside a stuck key ÷ without", "≥", 0.9, ratio("hot-key", "by-key")),
]
