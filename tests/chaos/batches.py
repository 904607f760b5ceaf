"""Drives a chaos run under `exactly_once`: each kill comes while a slice of the input commits."""

import contextlib
import logging
import random
import time
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from tests.chaos.brokers import OFFSETS_TOPIC, TRANSACTIONS_TOPIC, Brokers, through_elections
from tests.chaos.order import KeyOrder, keyed_records
from tests.chaos.report import faults_in
from tests.chaos.run import PARTITIONS, STALL_SECONDS, TRIES_PER_KILL
from tests.chaos.totals import Totals, committed_values
from tests.support import Host, Kafka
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

    def __str__(self) -> str:
        table = [
            ("victim", "kills", "in flight"),
            *((victim, self.made[victim], self.landed[victim]) for victim in sorted(self.made)),
            ("all", self.made.total(), self.landed.total()),
        ]
        verdicts = [f"FAILED: {fault}" for fault in self.faults]
        verdict = "\n".join(verdicts) or "each is once in every store, and each key is in order"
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


class BatchChaos:
    """One run. The seed fixes the order of the victims, and how far each slice gets first."""

    def __init__(self, brokers: Brokers, folder: Path, seed: int, slice_size: int) -> None:
        kafka = Kafka(brokers.address)
        languages = ("python", "ruby", "csharp")
        self.totals = Totals(kafka, folder, kafka.new_topic(PARTITIONS), languages)
        self._keyed_output = kafka.new_topic(2)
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
            self._settle()
            self._host.stop()
        self._brokers.heal()
        found = {
            "processes were left behind": self._leftovers,
            "kills never met records in flight": sorted((planned - self._landed).elements()),
        }
        faults = faults_in(found) + self.totals.faults(range(self._sent))
        faults += order_faults(self.totals.kafka, self._keyed_output, self._sent)
        return BatchReport(self._sent, faults, self._made, self._landed)

    def _kill_in_flight(self, victim: str) -> None:
        is_kafka = victim != "host" and victim not in PROGRAMS
        if is_kafka:
            self._brokers.heal()
        cue = self._sent + self._random.randint(1, max(1, self._slice_size // 3))
        records = keyed_records(range(self._sent, self._sent + self._slice_size))
        self.totals.kafka.produce(self.totals.input, records, self._brokers.producer_settings)
        self._sent += self._slice_size
        self._await_count(cue)
        time.sleep(self._random.uniform(0, JITTER_SECONDS))
        self._made[victim] += 1
        log.info("kill %d: %s", self._made.total(), victim)
        self._kill(victim)
        self._landed[victim] += self.totals.counted() < self._sent
        if is_kafka:
            self._brokers.resume()
            self._settle()
        elif victim == "host":
            self._leftovers += map(command_line, self._host.survivors())
            self._host.close()
            self._start_host()

    def _kill(self, victim: str) -> None:
        if victim == "host":
            self._host.kill()
        elif victim in PROGRAMS:
            bolts = self._host.wait_until(lambda: self._host.children(PROGRAMS[victim]), victim)
            self._random.choice(bolts).kill()
        else:
            own = [self.totals.input, self._keyed_output]
            topics = [TRANSACTIONS_TOPIC, self.totals.journal, OFFSETS_TOPIC, *own]
            self._brokers.strike(victim, topics)

    def _settle(self) -> None:
        self._await_count(self._sent)
        self._host.wait_until(self._has_no_lag, "the last commit", STALL_SECONDS)

    def _await_count(self, count: int) -> None:
        counted = self.totals.counted
        self._host.wait_until(lambda: counted() >= count, f"a count of {count}", STALL_SECONDS)

    def _has_no_lag(self) -> bool:
        totals = self.totals
        return through_elections(lambda: totals.kafka.lag(totals.group, totals.input)) == 0

    def _start_host(self) -> None:
        batch_size = max(1, self._slice_size // BATCHES_PER_SLICE)
        # Each run has its own number of tasks, so shards move too.
        topology = self.totals.topology(8, self._random.randint(1, 2), batch_size=batch_size)
        # Shuffled tasks overtake one another, and the sink with a key must undo that.
        topology["bolts"]["keyed"]["parallelism"] = 2
        target = {"topic": self._keyed_output, "key": "key", "value": "n"}
        topology["sinks"]["by-key"] = {"inputs": ["keyed"], "kafka": target}
        self._host = self._cleanup.enter_context(Host(self._folder, topology))
