"""Drives a chaos run: a slice of the input for each kill, which comes while that slice flows."""

import contextlib
import itertools
import logging
import random
import time
from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.chaos.brokers import OFFSETS_TOPIC, Brokers, through_elections
from tests.chaos.checker import Checker, Progress
from tests.chaos.order import keyed_records
from tests.chaos.report import Report
from tests.support import Host, Kafka, dotnet_command
from tests.support.system import command_line

log = logging.getLogger(__name__)

BOLTS = Path(__file__).parent / "bolts"
# What tells each bolt's command line from the others'.
PROGRAMS = {"ruby": "halve.rb", "python": "stamp.py", "csharp": "Stamp.dll"}
PARTITIONS = 8
# Each bolt keeps a few tuples until its next tick. So acks come out of order, and a killed bolt
# takes work with it that only a replay can redo.
TICK = "250ms"
# A run that shows no progress for this long has stalled.
STALL_SECONDS = 120
# A kill that came after its slice had finished is made again with an extra slice, this often.
TRIES_PER_KILL = 6


def plan_kills(count: int, brokers: Brokers, bolts: Iterable[str] = PROGRAMS) -> Counter[str]:
    """Mostly bolts, as the others take seconds to come back. The first kills reach them all."""
    victims = ["host"] * max(1, count // 4) + brokers.victims(count)
    return Counter(itertools.islice(itertools.chain(victims, itertools.cycle(bolts)), count))


@dataclass(frozen=True)
class Kill:
    victim: str
    at: float
    slice: Progress

    @property
    def landed(self) -> bool:
        """Its slice had begun to come out before it. Was some of the slice still to come?"""
        return self.slice.absent_parts > 0 or self.slice.last_arrival > self.at * 1000


class Chaos:
    """One run. The seed fixes the order of the victims, and how far each slice gets first."""

    host_wrapper: Sequence[str] = ()

    def __init__(self, brokers: Brokers, folder: Path, seed: int, slice_size: int) -> None:
        self.brokers = brokers
        self.kafka = Kafka(brokers.address)
        self.input = self.kafka.new_topic(PARTITIONS)
        self.output = self.kafka.new_topic(config={"message.timestamp.type": "LogAppendTime"})
        self.group = f"{self.input}-readers"
        self._folder = folder
        self._random = random.Random(seed)
        self._slice_size = slice_size
        self._kills: list[Kill] = []
        self._leftovers: list[str] = []
        self._cleanup = contextlib.ExitStack()
        self._checker = Checker(self.kafka, self.output, slice_size)
        self._cleanup.callback(self._checker.close)

    def run(self, planned: Counter[str]) -> Report:
        with self._cleanup:
            self._start_host()
            for _ in range(TRIES_PER_KILL):
                victims = sorted((planned - self._landed()).elements())
                self._random.shuffle(victims)
                for victim in victims:
                    self._kill_in_flight(victim)
                self._settle()
            self._host.process.terminate()
            assert self._host.wait() == 0, f"the last host did not end well:\n{self._host.log}"
            self._note_leftovers()
            self.brokers.heal()
            through_elections(self._checker.read_to_end)
        return Report(
            records=len(self._checker.slices) * self._slice_size,
            repeats=sum(progress.repeats for progress in self._checker.slices),
            missing=self._checker.missing_records(),
            garbled=self._checker.garbled,
            disorder=self._checker.order.findings(),
            leftovers=self._leftovers,
            planned=planned,
            made=Counter(kill.victim for kill in self._kills),
            landed=self._landed(),
            replayed=Counter(kill.victim for kill in self._kills if kill.slice.repeats),
        )

    def after_host_died(self) -> None:
        """Runs before the next host starts. The checker's own tests do damage here."""

    def _landed(self) -> Counter[str]:
        return Counter(kill.victim for kill in self._kills if kill.landed)

    def _kill_in_flight(self, victim: str) -> None:
        is_kafka = victim != "host" and victim not in PROGRAMS
        if is_kafka:
            self.brokers.heal()
        first = len(self._checker.slices) * self._slice_size
        progress = self._checker.expect_slice()
        cue = progress.absent_parts - self._random.randint(1, max(1, progress.absent_parts // 4))
        records = keyed_records(range(first, first + self._slice_size))
        self.kafka.produce(self.input, records, self.brokers.producer_settings)
        while progress.absent_parts > cue:
            self._await_output()
        log.info("kill %d: %s", len(self._kills) + 1, victim)
        self._kills.append(Kill(victim, self._kill(victim), progress))
        if is_kafka:
            self.brokers.resume()
            self._settle()

    def _kill(self, victim: str) -> float:
        """Kills the victim, and returns when. A host is replaced."""
        if victim == "host":
            self._host.kill()
            died = time.time()
            self._note_leftovers()
            self.after_host_died()
            self._start_host()
        elif victim in PROGRAMS:
            bolts = self._host.wait_until(lambda: self._host.children(PROGRAMS[victim]), victim)
            bolts[int(self._random.random() * len(bolts))].kill()
            died = time.time()
        else:
            self.brokers.strike(victim, [self.output, OFFSETS_TOPIC, self.input])
            died = time.time()
        return died

    def _await_output(self) -> None:
        before = self._checker.outputs
        self._host.wait_until(lambda: self._checker.read() > before, "output", STALL_SECONDS)

    def _settle(self) -> None:
        """Waits until the host claims, by its commits, to have finished everything."""

        def lag() -> int:
            return through_elections(lambda: self.kafka.lag(self.group, self.input))

        while before := lag():
            self._host.wait_until(lambda: lag() < before, "a commit", STALL_SECONDS)
        through_elections(self._checker.read_to_end)

    def _note_leftovers(self) -> None:
        self._leftovers += map(command_line, self._host.survivors())
        self._host.close()

    def _start_host(self) -> None:
        # Each host takes over the files of the dead one, as on a real machine.
        env = {"POLYBOLT_RUNTIME_DIR": str(self._folder / "run")}
        host = Host(self._folder, self._topology(), env=env, wrapper=self.host_wrapper)
        self._host = self._cleanup.enter_context(host)

    def _topology(self) -> dict[str, Any]:
        # A new host gets the partitions only when the dead one's session has expired.
        session = {"session.timeout.ms": "2000", "heartbeat.interval.ms": "200"}
        source = {"topics": [self.input], "group": self.group, "properties": session}
        target = {"topic": self.output, "key": "key", "value": "line"}
        return {
            "name": "chaos",
            "kafka": {"brokers": self.brokers.address},
            "spouts": {"numbers": {"kafka": source}},
            "bolts": {
                "ruby": {
                    "command": ["ruby", BOLTS / "halve.rb"],
                    "inputs": ["numbers"],
                    "outputs": ["part", "trail"],
                    "tick": TICK,
                },
                "python": {
                    "command": ["python3", BOLTS / "stamp.py"],
                    "parallelism": 2,
                    "inputs": [{"from": "ruby", "grouping": {"fields": ["part"]}}],
                    "outputs": ["part", "trail"],
                    "tick": TICK,
                },
                "csharp": {
                    "command": dotnet_command(BOLTS / "Stamp/Stamp.csproj"),
                    "inputs": ["python"],
                    "outputs": ["key", "line"],
                    "tick": TICK,
                },
            },
            "sinks": {"out": {"inputs": ["csharp"], "kafka": target}},
        }
