"""The job of `state` and `large-state`: a running total of each user's payments."""

from collections.abc import Iterator
from typing import Any

from benches.contenders.bolts import command, steps
from benches.contenders.stateful import Finished, stateful_topology
from benches.programs.job import Job
from tests.support import Kafka

PARTITIONS = 8
AMOUNTS = range(1, 10_000)
BOLT = "totals"


def payment(user: int, amount: int) -> str:
    return f'{{"user":{user},"amount":{amount},"type":"purchase","currency":"EUR"}}'


def totals_topology(kafka: Kafka, job: Job, *, built_in: bool = False) -> dict[str, Any]:
    spout = {
        "kafka": {"topics": [job.topic], "group": job.group},
        "format": "json",
        "outputs": ["value.user", "value.amount"],
    }
    bolt: dict[str, Any] = {"inputs": [{"from": "payments", "grouping": {"fields": ["user"]}}]}
    if built_in:
        bolt["aggregate"] = {"total": {"sum": "amount"}}
    else:
        (step,) = steps(job.logic, "python")
        bolt |= {"command": command(step), "keyed": True, "parallelism": job.processes}
    parts = {"spouts": {"payments": spout}, "bolts": {BOLT: bolt}}
    return stateful_topology(job.group, kafka, parts)


def dumped_totals(run: Finished) -> Iterator[tuple[int, int]]:
    for line in run.dump(BOLT):
        (user,), value = line["key"], line["value"]
        yield user, value["total"] if isinstance(value, dict) else value
