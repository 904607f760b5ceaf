"""What a chaos run does to Kafka: to a lone broker, or to a cluster."""

import itertools
import logging
import signal
from collections.abc import Callable, Mapping, Sequence
from typing import Protocol, TypeVar

from confluent_kafka import KafkaException

from tests.support import Broker, wait_until
from tests.support.cluster import NODES, Cluster

log = logging.getLogger(__name__)
T = TypeVar("T")

OFFSETS_TOPIC = "__consumer_offsets"
TRANSACTIONS_TOPIC = "__transaction_state"


class Brokers(Protocol):
    address: str
    # How the input is written, so that it holds each record once.
    producer_settings: Mapping[str, object]

    def victims(self, kills: int) -> list[str]:
        """Kafka's share of that many kills."""

    def heal(self) -> None:
        """Brings back whatever is still down."""

    def strike(self, victim: str, topics: Sequence[str]) -> None:
        """Returns at once. `topics` are those that the run depends on."""

    def resume(self) -> None:
        """Does the least that lets work go on after a strike."""


class LoneBroker:
    """The victim `broker` is killed, and started again. With `fenced`, see `Broker.fence`."""

    def __init__(self, broker: Broker, *, fenced: bool = False) -> None:
        self.address = broker.address
        self.producer_settings: Mapping[str, object] = {}
        self._broker = broker
        self._fenced = fenced

    def victims(self, kills: int) -> list[str]:
        return ["broker"] * max(1, kills // 50)

    def heal(self) -> None:
        pass

    def strike(self, victim: str, topics: Sequence[str]) -> None:
        self._broker.kill()

    def resume(self) -> None:
        if self._fenced:
            self._broker.fence()
        self._broker.start()


class ThreeBrokers:
    """`leader` kills the leader of each topic in turn, and `rolling` stops each broker in turn.

    That broker stays down until the next one's turn, so hosts also start and die without it.
    """

    def __init__(self, cluster: Cluster) -> None:
        self.address = cluster.address
        self.producer_settings: Mapping[str, object] = {"enable.idempotence": True}
        self._cluster = cluster
        self._rolling = itertools.cycle(cluster.brokers)
        self._leaders_killed = 0
        self._struck: Broker | None = None

    def victims(self, kills: int) -> list[str]:
        return ["leader"] * max(3, kills // 12) + ["rolling"] * NODES * max(1, kills // 50)

    def heal(self) -> None:
        if self._struck:
            self._struck.await_exit()
            self._struck = None
        self._cluster.heal()

    def strike(self, victim: str, topics: Sequence[str]) -> None:
        if victim == "leader":
            topic = topics[self._leaders_killed % len(topics)]
            self._leaders_killed += 1
            node, how = self._cluster.leader(topic), signal.SIGKILL
            log.info("broker %d leads %s", node, topic)
        else:
            node, how = next(self._rolling), signal.SIGTERM
        self._struck = self._cluster.brokers[node]
        self._struck.signal(how)

    def resume(self) -> None:
        pass


def through_elections(ask: Callable[[], T]) -> T:
    """Kafka's answer, once the partitions that it concerns have leaders."""

    def answer() -> tuple[T] | None:
        try:
            return (ask(),)
        except KafkaException as error:
            log.debug("asking again: %s", error)
            return None

    return wait_until(answer, "Kafka to elect leaders", 120)[0]
