"""Apache Storm with pystorm bolts, in a JVM that is warmed once and frozen between its turns."""

import contextlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benches.contenders.bolts import command, steps
from benches.contenders.running import Running
from benches.programs.job import PRODUCER_TUNING, Job
from benches.records import Totals
from benches.stage import environment
from tests.support import Kafka
from tests.support.storm import DAY, Storm, call, kafka_spout, shell_bolt

TUNING = {
    "topology.workers": 1,
    "topology.acker.executors": 1,
    "topology.max.spout.pending": 2000,
    "topology.disable.loadaware.messaging": True,
    "topology.stats.sample.rate": 0.001,
}

# Nothing may take a frozen cluster for a dead one.
PATIENCE = {
    "storm.zookeeper.session.timeout": DAY * 1000,
    "nimbus.task.timeout.secs": DAY,
    "nimbus.task.launch.secs": DAY,
    "nimbus.supervisor.timeout.secs": DAY,
    "supervisor.worker.timeout.secs": DAY,
    "worker.max.timeout.secs": DAY,
    "supervisor.localizer.update.blob.interval.secs": DAY,
}


def flux(job: Job) -> dict[str, Any]:

    parts = kafka_spout("records", job.brokers, job.topic, job.group)
    bolts, streams = [], []
    source = "records"
    for step in steps(job.logic, "pystorm"):
        # Flux wants a field even of a bolt that emits nothing.
        bolts.append(shell_bolt(step.name, command(step), step.outputs or ["none"], job.processes))
        grouping = {"type": "FIELDS", "args": ["word"]} if step.by_word else {"type": "SHUFFLE"}
        streams.append({"from": source, "to": step.name, "grouping": grouping})
        source = step.name
    if job.logic == "copy":
        parts["components"].append(_producer_properties(job))
        bolts.append(
            {
                "id": "out",
                "className": "org.apache.storm.kafka.bolt.KafkaBolt",
                "configMethods": [
                    call("withProducerProperties", {"ref": "producer"}),
                    call("withTopicSelector", job.output),
                    call("withTupleToKafkaMapper", {"ref": "mapper"}),
                ],
            }
        )
        mapper = "org.apache.storm.kafka.bolt.mapper.FieldNameBasedTupleToKafkaMapper"
        parts["components"].append(
            {"id": "mapper", "className": mapper, "constructorArgs": ["key", "value"]}
        )
        streams.append({"from": source, "to": "out", "grouping": {"type": "SHUFFLE"}})
    return {"name": "bench", "config": TUNING, **parts, "bolts": bolts, "streams": streams}


def _producer_properties(job: Job) -> dict[str, Any]:
    serializer = "org.apache.kafka.common.serialization.StringSerializer"
    properties = {
        "bootstrap.servers": job.brokers,
        "key.serializer": serializer,
        "value.serializer": serializer,
        **PRODUCER_TUNING,
    }
    return {
        "id": "producer",
        "className": "java.util.Properties",
        "configMethods": [call("setProperty", key, value) for key, value in properties.items()],
    }


class StormCluster(Running):
    def __init__(self, kafka: Kafka, job: Job, folder: Path) -> None:
        self._kafka = kafka
        self._job = job
        self._storm = Storm(folder, flux(job), env=environment(folder), settings=PATIENCE)
        self._storm.start()
        self.started_at = self._storm.started_at
        self.pids = self._storm.pids

    @property
    def alive(self) -> bool:
        return self._storm.running

    @property
    def log(self) -> str:
        return self._storm.log

    @contextlib.contextmanager
    def turn(self) -> Iterator[None]:
        """Outside its turns it is frozen, since even an idle Storm takes CPU from the others."""
        for process in reversed(self._storm.processes()):
            process.resume()
        try:
            yield
        finally:
            for process in self._storm.processes():
                process.suspend()

    def finish(self, records: int, totals: Totals) -> None:
        def committed() -> bool:
            return self._kafka.lag(self._job.group, self._job.topic) == 0

        self._storm.wait_until(committed, "Storm to commit every record", 20)

    def close(self) -> None:
        self._storm.stop()
