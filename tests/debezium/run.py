"""One source, through Debezium and Kafka, into a replica whose host is killed again and again."""

import json
import logging
from collections.abc import Mapping
from contextlib import closing
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml
from confluent_kafka import TopicPartition

from tests.debezium.source import TABLE, Source
from tests.support import ROOT, Host, Kafka
from tests.support.broker import QUICK_SESSION
from tests.support.connect import Connect
from tests.support.databases import PASSWORD, USER, Server
from tests.support.system import wait_until

EXAMPLE = ROOT / "examples/cdc"
KILLS = 5
PARTITIONS = 4
PATIENCE = 900
# All that is set beyond what a connector needs to connect.
TRUNCATES_ON = {"skipped.operations": "none"}

log = logging.getLogger(__name__)


@dataclass(frozen=True)
class Variant:
    """What is added to the connector's settings, and what is changed in the example's topology."""

    connector: Mapping[str, str]
    format: object
    sql: Mapping[str, object]
    exactly_once: bool


class Replication:
    def __init__(
        self, folder: Path, kafka: Kafka, connect: Connect, server: Server, seed: int
    ) -> None:
        self._folder, self._kafka, self._connect, self._server = folder, kafka, connect, server
        self._source = Source(server.new_database(), seed)
        self._replica = server.new_database()
        self._name = server.product
        schema = "public" if server.product == "postgres" else self._source.database.name
        self._topic = f"{self._name}.{schema}.{TABLE}"

    def run(self, changes: int, variant: Variant) -> bool:
        """Whether the replica equalled its source, both before the truncate and at the end."""
        source, topology = self._source, self._topology(variant)
        for database in (source.database, self._replica):
            source.create_table(database)
        self._kafka.create_topic(self._topic, PARTITIONS)
        source.fill(1 + changes // 50)
        self._connect.start(self._name, self._connector() | TRUNCATES_ON | dict(variant.connector))
        self._await_debezium()

        equal = True
        for turn in range(KILLS):
            share = (changes + turn) // KILLS
            source.change(share // 2)
            if turn == KILLS // 2:
                source.truncate()
            source.change(share - share // 2)
            self._await_debezium()
            self._kill_midway(topology)
            if turn + 1 in (KILLS // 2, KILLS):
                equal &= self._finish_and_compare(topology)
        self._connect.remove(self._name)
        log.info("%s", ", ".join(f"{count:,} {kind}" for kind, count in source.done.items()))
        return equal

    def _connector(self) -> dict[str, str]:
        settings = {
            "database.hostname": "127.0.0.1",
            "database.port": str(self._server.port),
            "database.user": USER,
            "database.password": PASSWORD,
            "topic.prefix": self._name,
        }
        if self._name == "postgres":
            return settings | {
                "connector.class": "io.debezium.connector.postgresql.PostgresConnector",
                "database.dbname": self._source.database.name,
                "plugin.name": "pgoutput",
            }
        return settings | {
            "connector.class": "io.debezium.connector.mysql.MySqlConnector",
            "database.server.id": "2",
            "database.include.list": self._source.database.name,
            "schema.history.internal.kafka.bootstrap.servers": self._kafka.address,
            "schema.history.internal.kafka.topic": "schema-history",
        }

    def _topology(self, variant: Variant) -> dict[str, Any]:
        topology: dict[str, Any] = yaml.safe_load((EXAMPLE / "topology.yaml").read_text())
        topology["name"] = self._name
        topology["exactly_once"] = variant.exactly_once
        topology["kafka"] = {"brokers": self._kafka.address, "properties": QUICK_SESSION}
        topology["spouts"]["changes"] |= {
            "kafka": {"topics": [self._topic], "group": self._name},
            "format": {"debezium": variant.format},
        }
        sql = {"url": self._replica.url, "table": TABLE, **variant.sql}
        topology["sinks"]["replica"]["sql"] |= sql
        return topology

    def _await_debezium(self) -> None:
        def has_all() -> bool:
            self._connect.check(self._name)
            return sum(self._kafka.end_offsets(self._topic).values()) >= self._source.records

        wait_until(has_all, f"Debezium (see {self._connect.log_file})", PATIENCE)

    def _kill_midway(self, topology: dict[str, Any]) -> None:
        ends = self._kafka.end_offsets(self._topic)
        partitions = [TopicPartition(self._topic, partition) for partition in ends]
        # A client for each look would take a fifth of the machine.
        with closing(self._kafka.consumer(self._name)) as group:

            def lag() -> int:
                committed = group.committed(partitions, timeout=60)
                return sum(ends[it.partition] - max(it.offset, 0) for it in committed)

            backlog = lag()
            with Host(self._folder, topology) as host:
                host.wait_until(lambda: lag() < backlog * 2 / 3, "a third of the backlog", PATIENCE)
                host.kill()
            log.info("killed the host with %s of %s records uncommitted", lag(), backlog)

    def _finish_and_compare(self, topology: dict[str, Any]) -> bool:
        with Host(self._folder, topology, "--until-end") as host:
            host.finish(timeout=PATIENCE)
        rows, differences = self._source.differences(self._replica)
        log.info("%s rows in %s, %s differences", rows, self._name, len(differences))
        for difference in differences[:20]:
            log.error("%s", difference)
        return rows > 0 and not differences


def example_settings() -> dict[str, str]:
    """Those of the example's connector that say neither where nor what to read."""
    config: dict[str, str] = json.loads((EXAMPLE / "connector.json").read_text())["config"]
    places = ("connector.", "database.", "topic.", "table.", "plugin.")
    return {key: value for key, value in config.items() if not key.startswith(places)}
