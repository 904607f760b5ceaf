"""A topology that keeps totals of numbered records exactly once, and a judge of its results.

The judge reads the databases and the output topics, and believes nothing that the host says.
"""

import sqlite3
from collections import Counter
from collections.abc import Iterable, Sequence
from contextlib import closing
from pathlib import Path
from typing import Any

from tests.chaos.order import key_of
from tests.chaos.report import faults_in
from tests.support import Kafka, dotnet_command

BOLTS = Path(__file__).parent / "bolts"
SCHEMA = """
    PRAGMA journal_mode = WAL;
    CREATE TABLE shards(shard INTEGER PRIMARY KEY, journal_id TEXT NOT NULL, txid INTEGER NOT NULL);
    CREATE TABLE totals(key TEXT PRIMARY KEY, count INTEGER NOT NULL, sum INTEGER NOT NULL);
"""
# A new host leads only when the dead one's session has expired.
SESSION = {"session.timeout.ms": "2000", "heartbeat.interval.ms": "200"}


def state_command(language: str) -> Sequence[object]:
    if language == "csharp":
        return dotnet_command(BOLTS / "Totals/Totals.csproj")
    return ["ruby", BOLTS / "totals.rb"] if language == "ruby" else ["python3", BOLTS / "totals.py"]


class Totals:
    """A state in each language, with a database and an output topic of its own."""

    def __init__(
        self, kafka: Kafka, folder: Path, source: str, languages: Sequence[str] = ("python",)
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.kafka = kafka
        self.input = source
        self.outputs = {language: kafka.new_topic(2) for language in languages}
        self.output = self.outputs[languages[0]]
        self.name = f"to-{self.output}"
        self.group = f"{self.name}-numbers"
        self.journal = f"{self.name}-journal"
        self.databases = {language: folder / f"{language}.db" for language in languages}
        for database in self.databases.values():
            with closing(sqlite3.connect(database)) as db:
                db.executescript(SCHEMA)

    def send(self, numbers: Iterable[int]) -> None:
        self.kafka.produce(self.input, map(str, numbers))

    def topology(self, shards: int = 4, tasks: int = 1, **batches: object) -> dict[str, Any]:
        states = {
            language: {
                "command": state_command(language),
                "state": {"shards": shards},
                "parallelism": tasks,
                "config": {"database": database},
                "inputs": [{"from": "keyed", "grouping": {"fields": ["key"]}}],
                "outputs": ["n"],
            }
            for language, database in self.databases.items()
        }
        keyed = {
            "command": ["python3", BOLTS / "keyed.py"],
            "inputs": ["numbers"],
            "outputs": ["key", "n"],
        }
        return {
            "name": self.name,
            "kafka": {"brokers": self.kafka.address, "properties": dict(SESSION)},
            "exactly_once": {"interval": "200ms", **batches},
            "spouts": {"numbers": {"kafka": {"topics": [self.input]}}},
            "bolts": {"keyed": keyed, **states},
            "sinks": {
                f"from-{language}": {"inputs": [language], "kafka": {"topic": topic, "value": "n"}}
                for language, topic in self.outputs.items()
            },
        }

    def rows(self, query: str, language: str = "python") -> list[Any]:
        with closing(sqlite3.connect(self.databases[language], timeout=60)) as db:
            return db.execute(query).fetchall()

    def counted(self) -> int:
        """The records that every database has."""
        query = "SELECT total(count) FROM totals"
        return min(int(self.rows(query, language)[0][0]) for language in self.databases)

    def faults(self, numbers: Iterable[int]) -> list[str]:
        """How the results differ from those of exactly these records. No host may be running."""
        sent = Counter(numbers)
        wanted: dict[str, tuple[int, int]] = {}
        for number in sent.elements():
            count, total = wanted.get(key := key_of(number), (0, 0))
            wanted[key] = (count + 1, total + number)
        found: dict[str, list[Any]] = {}
        for language in self.databases:
            stored = {row[0]: row[1:] for row in self.rows("SELECT * FROM totals", language)}
            wrong = [key for key in wanted | stored if wanted.get(key) != stored.get(key)]
            found[f"totals are wrong in {language}"] = wrong
            written = Counter(map(int, committed_values(self.kafka, self.outputs[language])))
            found[f"records are missing from the output of {language}"] = list(sent - written)
            found[f"records are in the output of {language} too often"] = list(written - sent)
        return faults_in(found)


def committed_values(kafka: Kafka, topic: str) -> list[bytes]:
    """What a `read_committed` reader sees once every transaction in the topic has ended."""
    return [message.value() or b"" for message in kafka.consume_decided(topic)]
