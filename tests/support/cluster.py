"""Three real Kafka nodes that replicate every topic, so that any one may be down."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Self

from confluent_kafka import ElectionType, KafkaException
from confluent_kafka.admin import PartitionMetadata

from tests.support.broker import Broker, Quorum
from tests.support.kafka import TIMEOUT, Kafka
from tests.support.system import wait_until

NODES = 3
REPLICATED = {
    "default.replication.factor": NODES,
    "min.insync.replicas": 2,
    "offsets.topic.replication.factor": NODES,
    "transaction.state.log.replication.factor": NODES,
    "transaction.state.log.min.isr": 2,
    # `heal` moves the leaders back, so that they move only when a test wants it.
    "auto.leader.rebalance.enable": "false",
}
FEW_THREADS = {"num.network.threads": 1, "num.io.threads": 2, "background.threads": 2}


class Cluster:
    """Each node is a broker and a controller. `brokers` has them by id."""

    def __init__(self, folder: Path) -> None:
        quorum = Quorum.of(NODES)
        settings = REPLICATED | FEW_THREADS
        self.brokers = {
            node: Broker(folder / str(node), settings=settings, quorum=quorum, node=node)
            for node in quorum.controllers
        }
        self.address = ",".join(broker.address for broker in self.brokers.values())
        self._kafka = Kafka(self.address)

    def __enter__(self) -> Self:
        try:
            with ThreadPoolExecutor() as pool:
                list(pool.map(Broker.format, self.brokers.values()))
            self.heal()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_: object) -> None:
        for broker in self.brokers.values():
            broker.kill()

    def heal(self) -> None:
        """Starts the nodes that are down, and waits until they are in sync and lead again."""
        down = [broker for broker in self.brokers.values() if not broker.is_running]
        for broker in down:
            broker.launch()
        for broker in down:
            broker.await_ready()
        wait_until(self._is_whole, f"{NODES} replicas of every partition to be in sync", 180)

    def leader(self, topic: str, partition: int = 0) -> int:
        def known() -> int | None:
            found = self._kafka.admin.list_topics(timeout=TIMEOUT).topics[topic]
            leader: int = found.partitions[partition].leader
            return leader if leader in self.brokers else None

        return wait_until(known, f"a leader of {topic}")

    def _is_whole(self) -> bool:
        with suppress(KafkaException):
            partitions = self._partitions()
            if all(len(partition.isrs) == NODES for partition in partitions):
                if all(partition.leader == partition.replicas[0] for partition in partitions):
                    return True
                election = self._kafka.admin.elect_leaders(ElectionType.PREFERRED)
                election.result(TIMEOUT)
        return False

    def _partitions(self) -> list[PartitionMetadata]:
        """As each broker tells them, since one that is catching up tells of the past."""
        views = (Kafka(broker.address) for broker in self.brokers.values())
        topics = (t for view in views for t in view.admin.list_topics(timeout=5).topics.values())
        return [partition for topic in topics for partition in topic.partitions.values()]
