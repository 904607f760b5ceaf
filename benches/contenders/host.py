"""polybolt, with its default settings."""

import time
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from benches.checks import check_equal, check_summary
from benches.contenders.bolts import command, steps
from benches.contenders.running import Running
from benches.programs.job import Job
from benches.programs.logic import KEPT_TYPE
from benches.records import Totals
from benches.stage import environment
from benches.usage import Usage
from tests.support import Host, Kafka

CONCURRENCY = 256
WAIT_MS = 20
# A pystorm bolt gets the same tuples from both hosts.
STORM_FIELDS = ["topic", "partition", "offset", "key", "value"]
# These runs are stopped by a signal, so that the host is still there to be measured at their end.
OPEN_ENDED = ("latency", "slow", "fan-out")


def topology(job: Job, language: str) -> dict[str, Any]:
    spout: dict[str, Any] = {"kafka": {"topics": [job.topic], "group": job.group}}
    plan: dict[str, Any] = {
        "name": "bench",
        "kafka": {"brokers": job.brokers},
        "spouts": {"records": spout},
        "bolts": {},
    }
    if job.batch_size:
        plan["exactly_once"] = {"batch_size": job.batch_size, "topic": f"{job.group}-journal"}
    source = "records"
    for step in steps(job.logic, language):
        grouping = {"fields": ["word"]} if step.by_word else "shuffle"
        plan["bolts"][step.name] = bolt = {
            "command": command(step),
            "parallelism": job.processes,
            "inputs": [{"from": source, "grouping": grouping}],
            **({"outputs": step.outputs} if step.outputs else {}),
        }
        source = step.name
    if language == "pystorm":
        spout["outputs"] = STORM_FIELDS
    elif job.logic == "filter":
        spout["format"] = "json"
        spout["where"] = {"value.type": [KEPT_TYPE]}
        spout["outputs"] = [{"user": "value.user.id"}, "value.amount"]
    if job.logic == "copy":
        sink = {"inputs": [source], "kafka": {"topic": job.output, "value": "value"}}
        plan["sinks"] = {"out": sink}
    if job.logic == "wait":
        bolt |= {"concurrency": CONCURRENCY, "config": {"wait_ms": WAIT_MS}}
    if job.logic == "slow":
        spout["outputs"] = ["partition", "offset", "value"]
        # Shorter than the run, so that a timeout that counted time in a queue would strike.
        bolt |= {"timeout": "1s", "hold_timeout": "1s"}
        plan["drain_timeout"] = "500ms"
    return plan


class Polybolt(Running):
    def __init__(
        self, language: str, kafka: Kafka, job: Job, folder: Path, extra_flags: Sequence[str] = ()
    ) -> None:
        self._kafka = kafka
        self._job = job
        self._steps = steps(job.logic, language)
        plan = topology(job, language)
        flags = () if job.logic in OPEN_ENDED else ("--until-end",)
        self.started_at = time.monotonic()
        self.host = Host(folder, plan, *flags, *extra_flags, env=environment(folder))
        self.pids = [self.host.pid]

    @property
    def alive(self) -> bool:
        return self.host.running

    @property
    def log(self) -> str:
        return self.host.log

    def finish(self, records: int, totals: Totals) -> None:
        if self._job.logic in OPEN_ENDED:
            self.host.stop()
        else:
            self.host.finish()
        emitted = {step.name: totals.items if step.outputs else 0 for step in self._steps}
        check_summary(self.host.summary, records, emitted)
        check_equal("the group's lag", self._kafka.lag(self._job.group, self._job.topic), 0)

    def own_figures(self, usage: Usage) -> dict[str, float]:
        return {"host_memory": usage.first_root_peak_mb}

    def close(self) -> None:
        self.host.close()
