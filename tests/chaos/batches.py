"""Drives a chaos run under `exactly_once`: each kill comes while a slice of the input commits."""

import contextlib
import logging
import random
import time
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.chaos.brokers import OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Brokers, through_elections
from tests.chaos.order import KeyOrder, keyed_records
from tests.chaos.report import faults_in
from tests.chaos.run import PARTITIONS, STALL_SECONDS, TRIES_PER_KILL
from tests.chaos.totals import Totals, committed_values
from tests.support import Host, Kafka, Record
from tests.support.system import command_line

log = logging.getLogger(__name__)

# What tells each bolt's command line from the others'.
PROGRAMS = {"ruby": "totals.rb", "python": "totals.py", "csharp": "Totals.dll", "keyed": "keyed.py"}
BATCHES_PER_SLICE = 10
# About as long as a batch takes to commit, so that kills fall on all of its steps.
JITTER_SECONDS = 0.1


@dataclass(frozen=True)
class BatchReport:
    records: int
    faults: list[str]
    # Kills by victim: those made, and those that met records in flight.
    made: Counter[str]
    landed: Counter[str]
    success: str

    def __str__(self) -> str:
        table = [
            ("victim", "kills", "in flight"),
            *((victim, self.made[victim], self.landed[victim]) for victim in sorted(self.made)),
            ("all", self.made.total(), self.landed.total()),
        ]
        verdicts = [f"FAILED: {fault}" for fault in self.faults]
        verdict = "\n".join(verdicts) or self.success
        lines = ("{:8}{:>7}{:>11}".format(*row) for row in table)
        return "\n".join([*lines, f"{self.records:,} records", verdict])


def order_faults(kafka: Kafka, topic: str, records: int) -> list[str]:
    """How a keyed topic differs from each record once, in its key's order. No host may run."""
    order, written = KeyOrder(), list(map(int, committed_values(kafka, topic)))
    for number in written:
        order.note(number)
    sent, arrived = Counter(range(records)), Counter(written)
    found = {
        "records are missing from the keyed output": list(sent - arrived),
        "records are in the keyed output too often": list(arrived - sent),
    }
    return faults_in(found | order.findings())


class SliceChaos(ABC):
    """One run. The seed fixes the order of the victims, and how far each slice gets first."""

    programs: Mapping[str, str]
    success: str
    _group: str
    # The topics that the run writes, whose leaders are killed.
    _topics: list[str]

    def __init__(self, brokers: Brokers, folder: Path, seed: int, slice_size: int) -> None:
        self._kafka = Kafka(brokers.address)
        self._input = self._kafka.new_topic(PARTITIONS)
        self._brokers = brokers
        self._folder = folder
        self._random = random.Random(seed)
        self._slice_size = slice_size
        self._sent = 0
        self._made: Counter[str] = Counter()
        self._landed: Counter[str] = Counter()
        self._leftovers: list[str] = []
        self._cleanup = contextlib.ExitStack()

    def run(self, planned: Counter[str]) -> BatchReport:
        with self._cleanup:
            self._start_host()
            for _ in range(TRIES_PER_KILL):
                victims = sorted((planned - self._landed).elements())
                self._random.shuffle(victims)
                for victim in victims:
                    self._kill_in_flight(victim)
            self._finish()
        self._brokers.heal()
        found = {
            "processes were left behind": self._leftovers,
            "kills never met records in flight": sorted((planned - self._landed).elements()),
        }
        faults = faults_in(found) + self._faults()
        return BatchReport(self._sent, faults, self._made, self._landed, self.success)

    @abstractmethod
    def _records(self, numbers: range) -> Iterable[Record]: ...

    @abstractmethod
    def _topology(self, tasks: int, batch_size: int) -> dict[str, Any]: ...

    @abstractmethod
    def _counted(self) -> int:
        """The records that are committed. It must answer while Kafka is down."""

    @abstractmethod
    def _faults(self) -> list[str]:
        """Judges the results, once no host runs."""

    def _finish(self) -> None:
        self._settle()
        self._host.stop()

    def _is_host(self, victim: str) -> bool:
        return victim == "host"

    def _kill_in_flight(self, victim: str) -> None:
        is_kafka = not self._is_host(victim) and victim not in self.programs
        if is_kafka:
            self._brokers.heal()
        cue = self._sent + self._random.randint(1, max(1, self._slice_size // 3))
        records = self._records(range(self._sent, self._sent + self._slice_size))
        self._kafka.produce(self._input, records, self._brokers.producer_settings)
        self._sent += self._slice_size
        self._await_count(cue)
        time.sleep(self._random.uniform(0, JITTER_SECONDS))
        self._made[victim] += 1
        log.info("kill %d: %s", self._made.total(), victim)
        self._kill(victim)
        self._landed[victim] += self._counted() < self._sent
        if is_kafka:
            self._brokers.resume()
            self._settle()
        elif self._is_host(victim):
            self._leftovers += map(command_line, self._host.survivors())
            self._host.close()
            self._start_host()

    def _kill(self, victim: str) -> None:
        if self._is_host(victim):
            self._host.kill()
        elif victim in self.programs:
            program = self.programs[victim]
            bolts = self._host.wait_until(lambda: self._host.children(program), victim)
            self._random.choice(bolts).kill()
        else:
            topics = [TRANSACTIONS_TOPIC, OFFSETS_TOPIC, *self._topics, self._input]
            self._brokers.strike(victim, topics)

    def _settle(self) -> None:
        self._await_count(self._sent)
        self._host.wait_until(self._has_no_lag, "the last commit", STALL_SECONDS)

    def _await_count(self, count: int) -> None:
        counted = self._counted
        self._host.wait_until(lambda: counted() >= count, f"a count of {count}", STALL_SECONDS)

    def _has_no_lag(self) -> bool:
        return through_elections(lambda: self._kafka.lag(self._group, self._input)) == 0

    def _start_host(self, *flags: str) -> None:
        batch_size = max(1, self._slice_size // BATCHES_PER_SLICE)
        # Each run has its own number of tasks, so shards and keys move too.
        topology = self._topology(self._random.randint(1, 2), batch_size)
        self._host = self._cleanup.enter_context(Host(self._folder, topology, *flags))


class BatchChaos(SliceChaos):
    """Against a state with a database in each language, and a sink with a key."""

    programs = PROGRAMS
    success = "each is once in every store, and each key is in order"

    def __init__(self, brokers: Brokers, folder: Path, seed: int, slice_size: int) -> None:
        super().__init__(brokers, folder, seed, slice_size)
        self.totals = Totals(self._kafka, folder, self._input, ("python", "ruby", "csharp"))
        self._keyed_output = self._kafka.new_topic(2)
        self._group = self.totals.group
        self._topics = [self.totals.journal, self._keyed_output]

    def _records(self, numbers: range) -> Iterable[Record]:
        return keyed_records(numbers)

    def _topology(self, tasks: int, batch_size: int) -> dict[str, Any]:
        topology = self.totals.topology(8, tasks, batch_size=batch_size)
        # Shuffled tasks overtake one another, and the sink with a key must undo that.
        topology["bolts"]["keyed"]["parallelism"] = 2
        target = {"topic": self._keyed_output, "key": "key", "value": "n"}
        topology["sinks"]["by-key"] = {"inputs": ["keyed"], "kafka": target}
        return topology

    def _counted(self) -> int:
        return self.totals.counted()

    def _faults(self) -> list[str]:
        disorder = order_faults(self._kafka, self._keyed_output, self._sent)
        return self.totals.faults(range(self._sent)) + disorder
