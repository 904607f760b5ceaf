"""Drives a chaos run of state in the host, which also loses its local copy."""

import json
import shutil
from collections.abc import Iterable
from contextlib import closing
from pathlib import Path
from typing import Any

from confluent_kafka import OFFSET_BEGINNING, TopicPartition

from tests.chaos.batches import SliceChaos
from tests.chaos.brokers import Brokers
from tests.chaos.ledgers import STATE_FOLDER, Ledgers, closing_records, records
from tests.chaos.run import STALL_SECONDS
from tests.support import Record

# What tells each bolt's command line from the others'.
PROGRAMS = {"ruby": "ledger.rb", "python": "ledger.py", "csharp": "Ledger.dll"}
# Both kill the host. Its folder is deleted once it is dead, or before it commits its last batches.
WIPED, ROBBED = "wiped", "robbed"
VICTIMS = (*PROGRAMS, WIPED, ROBBED)


class StateChaos(SliceChaos):
    programs = PROGRAMS
    success = "every total, window and timer is exact"

    def __init__(self, brokers: Brokers, folder: Path, seed: int, slice_size: int) -> None:
        super().__init__(brokers, folder, seed, slice_size)
        self._ledgers = ledgers = Ledgers(self._kafka, self._input)
        self._group = ledgers.group
        self._topics = [
            f"{ledgers.name}-journal",
            f"{ledgers.name}-state",
            ledgers.outputs["window"],
        ]
        self._progress = self._cleanup.enter_context(closing(self._kafka.consumer("progress")))
        self._progress.assign([TopicPartition(ledgers.progress, 0, OFFSET_BEGINNING)])
        self._count = 0

    def _records(self, numbers: range) -> Iterable[Record]:
        return records(numbers)

    def _topology(self, tasks: int, batch_size: int) -> dict[str, Any]:
        return self._ledgers.topology(tasks, batch_size)

    def _counted(self) -> int:
        for record in self._progress.consume(1000, 0):
            if not record.error():
                self._count = json.loads(record.value() or b"")["count"]
        return self._count

    def _kill_in_flight(self, victim: str) -> None:
        if victim == ROBBED:
            # Otherwise the folder might not yet be in use.
            self._await_count(self._sent)
            self._delete_folder()
        super()._kill_in_flight(victim)

    def _is_host(self, victim: str) -> bool:
        return victim in ("host", WIPED, ROBBED)

    def _kill(self, victim: str) -> None:
        super()._kill(victim)
        if victim == WIPED:
            self._delete_folder()

    def _delete_folder(self) -> None:
        # A running host may add and remove files meanwhile.
        shutil.rmtree(self._folder / STATE_FOLDER, ignore_errors=True)

    def _finish(self) -> None:
        self._brokers.heal()
        self._kafka.produce(self._input, last := closing_records(), self._brokers.producer_settings)
        self._await_count(self._sent + len(last))
        # Windows and timers that are due may take several batches, which such a run waits for.
        self._host.stop()
        self._start_host("--until-end")
        self._host.finish(timeout=STALL_SECONDS)

    def _faults(self) -> list[str]:
        faults = self._ledgers.faults(range(self._sent))
        if self._count != (sent := self._sent + len(closing_records())):
            faults.append(f"the running count is {self._count}, not {sent}")
        return faults
