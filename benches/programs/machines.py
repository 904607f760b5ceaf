"""One run of the `hosts` workload, in a network of its own: prints the rate of that many hosts."""

import contextlib
import math
import sys
from pathlib import Path
from typing import Any

from benches.checks import check_equal, check_totals
from benches.marks import Marks
from benches.records import CYCLE, TEXT_100, expected
from benches.stage import environment
from tests.support import Host, Kafka, Record, wait_until
from tests.support.network import HUB_BROKERS, Network

PARTITIONS = 48
CONCURRENCY = 64
WAIT_MS = 20
GROUPS = ("bench-records", "bench-hop-wait")


def topology(topic: str) -> dict[str, Any]:
    wait = {
        "command": [sys.executable, "-m", "polybolt", "benches.programs.async_bolts.Wait"],
        "inputs": [{"from": "records", "grouping": {"fields": ["key"]}}],
        "outputs": ["value"],
        "concurrency": CONCURRENCY,
        "config": {"wait_ms": WAIT_MS},
    }
    return {
        "name": "bench",
        "kafka": {"brokers": HUB_BROKERS},
        "cluster": {"partitions": PARTITIONS},
        "spouts": {"records": {"kafka": {"topics": [topic]}, "outputs": ["key", "value"]}},
        "bolts": {"wait": wait},
    }


def rate_of(count: int, seconds: float, folder: Path) -> float:
    cycles = math.ceil(count * seconds * CONCURRENCY * 1000 / WAIT_MS / CYCLE)
    wanted, marks = expected("wait", TEXT_100.cycle, cycles), Marks(folder)
    with Network(folder / "broker", count) as network, contextlib.ExitStack() as stack:
        kafka = Kafka(network.broker.address)
        plan = topology(topic := kafka.new_topic(PARTITIONS))
        hosts = [
            stack.enter_context(Host(folder, plan, env=environment(folder), wrapper=each.wrapper))
            for each in network.machines
        ]

        def are_settled() -> bool:
            shares = [len(share) for group in GROUPS for share in kafka.assignments(group)]
            return shares == [PARTITIONS // count] * count * len(GROUPS)

        def are_done() -> bool:
            marks.update()
            return marks.totals.items >= wanted.items

        hosts[0].wait_until(are_settled, "the hosts to share both topics")
        values = enumerate(list(TEXT_100.cycle) * cycles)
        kafka.produce(topic, (Record(value, str(index)) for index, value in values))
        wait_until(are_done, "every record", 60 + 10 * seconds)
        acked = sum(host.stop().summary["spouts"]["wait.hop"]["acked"] for host in hosts)
    marks.update()
    check_totals(marks.totals, wanted)
    check_equal("tuples acked after the hop", acked, cycles * CYCLE)
    first, last = marks.steady()
    return (last.items - first.items) / (last.time - first.time)


if __name__ == "__main__":
    print(rate_of(int(sys.argv[1]), float(sys.argv[2]), Path(sys.argv[3])))
