"""The contenders that are one program: the Python libraries, and librdkafka alone."""

import sys
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from dataclasses import replace
from pathlib import Path

from benches.checks import RunFailed
from benches.contenders.running import Processes, Running
from benches.programs.job import Job
from benches.stage import librdkafka_program
from tests.support import ROOT, Kafka, free_port, wait_until

PEERS = ("quix", "bytewax", "pathway")
IN_A_GROUP = ("quix", "pathway")


def start_library(system: str, kafka: Kafka, job: Job, folder: Path) -> Running:
    with ExitStack() as on_failure:
        running = on_failure.enter_context(Processes(folder))
        if system in IN_A_GROUP and job.processes > 1:
            with _one_rebalance(kafka, job, running):
                _start_all(system, job, folder, running)
        else:
            _start_all(system, job, folder, running)
        on_failure.pop_all()
    return running


def _start_all(system: str, job: Job, folder: Path, running: Processes) -> None:
    if system == "librdkafka":
        place = (job.brokers, job.topic, job.partitions, job.start)
        running.start([librdkafka_program(), "relay", *place, folder])
        return
    python = ROOT / f".tools/{system}/bin/python" if system in PEERS else sys.executable
    ports = [free_port() for _ in range(job.processes)]
    for index in range(job.processes):
        command = [
            python,
            "-m",
            f"benches.programs.{system}_app",
            replace(job, index=index).argument(),
        ]
        env = {}
        if system == "bytewax":
            command += [f"127.0.0.1:{port}" for port in ports]
        if system == "pathway" and job.processes > 1:
            # What `pathway spawn` sets.
            env = {
                "PATHWAY_PROCESSES": str(job.processes),
                "PATHWAY_PROCESS_ID": str(index),
                "PATHWAY_FIRST_PORT": str(ports[0]),
                "PATHWAY_RUN_ID": job.group,
            }
        running.start(command, env)


@contextmanager
def _one_rebalance(kafka: Kafka, job: Job, running: Processes) -> Iterator[None]:
    """Holds the group's rebalance open until every process has asked to join.

    Otherwise the first would start on all partitions, and hand half over in the middle of its run.
    """
    with closing(kafka.consumer(job.group)) as holder:
        holder.subscribe([job.topic])
        wait_until(lambda: holder.poll(0.02) or holder.assignment(), "the group to form")
        holder.pause(holder.assignment())
        running.started_at = time.monotonic()
        yield

        def all_joined() -> bool:
            if not running.alive:
                raise RunFailed(f"it exited\n{running.log[-3000:]}")
            return len(kafka.assignments(job.group)) > job.processes

        wait_until(all_joined, "every process to join the group")
