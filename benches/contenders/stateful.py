"""polybolt with state in the host: its settings, its clock, and what it has stored."""

import json
import re
import subprocess
import time
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from pathlib import Path
from typing import Any

from benches.checks import RunFailed, check_summary
from benches.contenders.running import Hosted
from benches.usage import Usage
from benches.watch import SAMPLE_SECONDS, Figures
from tests.support import Kafka, polybolt_binary

BATCHES = {"batch_size": 500_000, "batch_bytes": "256MiB", "interval": "4s"}
STATE_FOLDER = "state"
LONGEST_RUN_SECONDS = 1800


def stateful_topology(name: str, kafka: Kafka, parts: Mapping[str, Any]) -> dict[str, Any]:
    common = {"name": name, "kafka": {"brokers": kafka.address}, "exactly_once": BATCHES}
    return {**common, "state_dir": STATE_FOLDER, **parts}


@dataclass(frozen=True)
class Finished:
    """A run to the end of its input. Times are in seconds since the epoch."""

    file: Path
    launched: float
    began: float
    """When a spout got its partitions, and had yet to fetch."""
    exited: float
    usage: Usage

    def figures(self, records: int, ended: float) -> Figures:
        return {
            "rate": records / (ended - self.began),
            "memory": self.usage.peak_mb,
            "host_memory": self.usage.first_root_peak_mb,
            "records": records,
        }

    def dump(self, bolt: str) -> Iterator[Any]:
        """Each key of a bolt's state with its value, as the host prints them."""
        command: list[str | Path] = [polybolt_binary(), "state", "dump", self.file, bolt]
        with subprocess.Popen(command, cwd=self.file.parent, stdout=subprocess.PIPE) as dump:
            assert dump.stdout
            while lines := dump.stdout.readlines(1 << 20):
                yield from json.loads(b"[%b]" % b",".join(lines))
        if dump.returncode != 0:
            raise RunFailed(f"`polybolt state dump` exited with {dump.returncode}")


def run_to_end(folder: Path, plan: Mapping[str, Any], records: int) -> Finished:
    launched = time.time()
    with Hosted(folder, plan, "--until-end") as running:
        usage, discovery_due = Usage(running.pids), 0.0
        while running.alive and time.time() < launched + LONGEST_RUN_SECONDS:
            if usage.sample() > discovery_due:
                usage.discover()
                discovery_due = time.monotonic() + 1
            time.sleep(SAMPLE_SECONDS)
        exited = time.time()
        check_summary(running.host.finish(timeout=1).summary, records, {})
    if not (assigned := re.search(r"^(\S+) .* is assigned ", running.log, re.MULTILINE)):
        raise RunFailed(f"its log does not say when it began to read\n{running.log[-3000:]}")
    began = datetime.fromisoformat(assigned[1]).timestamp()
    return Finished(running.host.topology, launched, began, exited, usage)
