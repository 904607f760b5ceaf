"""A real Apache Kafka broker on free loopback ports.

`python -m tests.support.broker` runs one until Ctrl-C, for trying things by hand.
"""

import base64
import contextlib
import signal
import subprocess
import tempfile
import uuid
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from confluent_kafka import KafkaException

from tests.support.kafka import Kafka
from tests.support.project import ROOT, kafka_classpath
from tests.support.system import DIE_WITH_PARENT, free_port, wait_until

SASL_USER = "tester"
SASL_PASSWORD = "right-horse-battery"

ONE_NODE = {
    "process.roles": "broker,controller",
    "controller.listener.names": "CONTROLLER",
    "listener.security.protocol.map": (
        "CONTROLLER:PLAINTEXT,PLAINTEXT:PLAINTEXT,SASL_PLAINTEXT:SASL_PLAINTEXT"
    ),
    "sasl.enabled.mechanisms": "PLAIN",
    "listener.name.sasl_plaintext.plain.sasl.jaas.config": (
        "org.apache.kafka.common.security.plain.PlainLoginModule required "
        f'user_{SASL_USER}="{SASL_PASSWORD}";'
    ),
    "auto.create.topics.enable": "false",
    "offsets.topic.replication.factor": 1,
    "offsets.topic.num.partitions": 1,
    "transaction.state.log.replication.factor": 1,
    "transaction.state.log.min.isr": 1,
    "transaction.state.log.num.partitions": 1,
    "group.initial.rebalance.delay.ms": 0,
    # Records with old timestamps must not expire under a test.
    "log.retention.ms": -1,
}

# Makes takeovers, compaction, retention and a restart after a kill take seconds.
QUICK_TIMEOUTS = {
    "group.min.session.timeout.ms": 1000,
    "group.consumer.session.timeout.ms": 6000,
    "group.consumer.min.session.timeout.ms": 6000,
    "group.consumer.heartbeat.interval.ms": 300,
    "group.consumer.min.heartbeat.interval.ms": 300,
    "log.cleaner.backoff.ms": 200,
    "log.cleaner.dedupe.buffer.size": 8 << 20,
    "log.retention.check.interval.ms": 500,
    "log.initial.task.delay.ms": 500,
    "transaction.abort.timed.out.transaction.cleanup.interval.ms": 500,
    "broker.session.timeout.ms": 4000,
    "broker.heartbeat.interval.ms": 300,
}

# No JMX, and no empty record in the controller's log twice a second.
LESS_IDLE_WORK = {"metric.reporters": "", "metadata.max.idle.interval.ms": 0}

# The client's side of a quick takeover in a classic group.
QUICK_SESSION = {"session.timeout.ms": "3000", "heartbeat.interval.ms": "300"}

# Gives up peak speed, and most of the log, for a short start.
QUICK_JVM = (
    "-XX:TieredStopAtLevel=1",
    "-XX:+UseSerialGC",
    "-XX:MetaspaceSize=256m",
    "-Dorg.slf4j.simpleLogger.defaultLogLevel=warn",
    # What `fence` waits for, and who joins and leaves each group.
    "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.controller.ClusterControlManager=info",
    "-Dorg.slf4j.simpleLogger.log.org.apache.kafka.coordinator.group.GroupMetadataManager=info",
)
# `make test-host` writes it. Java passes over one that other jars or another Java made.
CLASS_ARCHIVE = ROOT / ".tools/kafka/classes.jsa"


@dataclass(frozen=True)
class Quorum:
    """What the nodes of one cluster share: its id, and each one's controller address."""

    cluster_id: str
    controllers: Mapping[int, str]

    @classmethod
    def of(cls, nodes: int) -> Self:
        cluster_id = base64.urlsafe_b64encode(uuid.uuid4().bytes).decode().rstrip("=")
        return cls(cluster_id, {node: f"127.0.0.1:{free_port()}" for node in range(1, nodes + 1)})


class Broker:
    """One node that keeps its ports and its data in `folder` across restarts.

    `address` is a plain listener. `sasl_address` takes SASL_USER and SASL_PASSWORD by PLAIN.
    Topics are never made implicitly. Benchmarks pass `quick=False`, for Kafka's own timeouts and
    the optimising compiler. With `archive_to`, `stop` writes a class archive there.
    It is a cluster by itself, unless it is a `node` of a `quorum`.
    The broker dies with the thread that started it.
    """

    def __init__(
        self,
        folder: Path,
        *,
        quick: bool = True,
        settings: Mapping[str, object] | None = None,
        more_listeners: Sequence[str] = (),
        archive_to: Path | None = None,
        quorum: Quorum | None = None,
        node: int = 1,
    ) -> None:
        self._quorum = quorum = quorum or Quorum.of(1)
        self.address = f"127.0.0.1:{free_port()}"
        self.sasl_address = f"127.0.0.1:{free_port()}"
        self.log_file = folder / "broker.log"
        self._data = folder / "data"
        self._properties = folder / "server.properties"
        self._java = ["java", "-Xmx1g", *(QUICK_JVM if quick else ()), "-cp", kafka_classpath()]
        if archive_to:
            self._java.append(f"-XX:ArchiveClassesAtExit={archive_to}")
        elif quick and CLASS_ARCHIVE.exists():
            self._java.append(f"-XX:SharedArchiveFile={CLASS_ARCHIVE}")
        self._quick = quick
        self._process: subprocess.Popen[bytes] | None = None
        self._controller = controller = quorum.controllers[node]
        voters = (f"{voter}@{address}" for voter, address in quorum.controllers.items())
        listeners = [f"PLAINTEXT://{self.address}", f"SASL_PLAINTEXT://{self.sasl_address}"]
        properties = {
            **ONE_NODE,
            **(QUICK_TIMEOUTS | LESS_IDLE_WORK if quick else {}),
            "log.dirs": self._data,
            "node.id": node,
            "controller.quorum.voters": ",".join(voters),
            "listeners": ",".join([*listeners, f"CONTROLLER://{controller}", *more_listeners]),
            **(settings or {}),
        }
        folder.mkdir(parents=True, exist_ok=True)
        self._properties.write_text("".join(f"{k}={v}\n" for k, v in properties.items()))

    def __enter__(self) -> Self:
        self.start()
        return self

    def __exit__(self, *_: object) -> None:
        self.kill()

    @property
    def pid(self) -> int:
        assert self._process, "the broker is not running"
        return self._process.pid

    @property
    def is_running(self) -> bool:
        return self._process is not None

    def start(self) -> None:
        self.launch()
        self.await_ready()

    def launch(self) -> None:
        assert self._process is None, "the broker is running already"
        if not self._data.exists():
            self.format()
        self._process = self._run("kafka.Kafka", str(self._properties))

    def await_ready(self) -> None:
        """Waits until the broker serves both partitions and groups."""
        process = self._process
        assert process, "the broker is not running"
        try:
            wait_until(lambda: self._is_ready(process), f"the broker (see {self.log_file})", 180)
        except BaseException:
            self.kill()
            raise

    def stop(self) -> None:
        """Shuts the broker down in good order."""
        self._end(signal.SIGTERM)

    def kill(self) -> None:
        self._end(signal.SIGKILL)

    def restart(self) -> None:
        """Kills the broker, and starts it again on the same ports and data."""
        self.kill()
        self.start()

    def fence(self) -> None:
        """Runs a killed broker's controller alone, until it has noticed the death.

        In a cluster the controllers outlive a broker. A lone node instead comes back as the leader
        that it was, and if it is fenced while it ends a transaction, Kafka drops the markers.
        """
        seen = self.log_file.stat().st_size
        alone = (
            "process.roles=controller",
            f"listeners=CONTROLLER://{self._controller}",
            "broker.session.timeout.ms=600",
        )
        overrides = (word for setting in alone for word in ("--override", setting))
        self._process = self._run("kafka.Kafka", str(self._properties), *overrides)
        try:
            wait_until(lambda: b"fenced=1" in self.log_file.read_bytes()[seen:], "the fence", 180)
        finally:
            self.stop()

    def signal(self, number: int) -> None:
        if self._process:
            self._process.send_signal(number)

    def await_exit(self) -> None:
        if self._process:
            self._process.wait(120)
            self._process = None

    def format(self) -> None:
        options = (f"--cluster-id={self._quorum.cluster_id}", f"--config={self._properties}")
        if self._run("kafka.tools.StorageTool", "format", *options).wait() != 0:
            raise self._failure("could not format its folder")

    def _end(self, how: int) -> None:
        self.signal(how)
        self.await_exit()

    def _run(self, *arguments: str) -> subprocess.Popen[bytes]:
        with self.log_file.open("ab") as log:
            return subprocess.Popen(
                [*DIE_WITH_PARENT, *self._java, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                # Linux shares the processors out by session, and tests' timeouts are short.
                start_new_session=self._quick,
            )

    def _is_ready(self, process: subprocess.Popen[bytes]) -> bool:
        if process.poll() is not None:
            raise self._failure(f"exited with {process.returncode}")
        try:
            return Kafka(self.address).is_serving()
        except KafkaException:
            return False

    def _failure(self, what: str) -> RuntimeError:
        return RuntimeError(f"the broker {what}:\n{self.log_file.read_text()[-4000:]}")


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, Broker(Path(folder)) as broker:
        print(f"KAFKA_BROKERS={broker.address}", flush=True)
        with contextlib.suppress(KeyboardInterrupt):
            signal.pause()


if __name__ == "__main__":
    main()
