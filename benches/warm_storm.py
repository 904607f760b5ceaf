"""Storm's runs. A JVM takes half a minute to start and warm up, so one serves many runs."""

import time
from contextlib import ExitStack

from benches import latency
from benches.contenders.storm import StormCluster
from benches.marks import Marks
from benches.measure import finish_backlog
from benches.programs.logic import MARK_SECONDS
from benches.records import CYCLE, Records, expected
from benches.stage import PARTITIONS, Stage, cycles_for
from benches.usage import Usage
from benches.watch import Figures, throughput
from benches.workloads import Entry, Workload

WARM_UP_SECONDS = 20
"""However short the runs are: a colder JVM would flatter us."""
CATCH_UP_SECONDS = 0.5


class WarmStorm:
    """Its own topic gets each backlog while it is frozen."""

    def __init__(self, stage: Stage, workload: Workload, entry: Entry, seconds: float) -> None:
        self._stage = stage
        paced = workload.logic == "latency"
        partitions = latency.PARTITIONS if paced else PARTITIONS
        self._job = stage.empty_job(workload.logic, partitions, entry.processes)
        self._cycles_done = 0
        self._startup: Figures = {}
        folder = stage.new_folder()
        self._marks = Marks(folder)
        cycles = cycles_for(workload.records, entry.guess * seconds)
        if not paced:
            self._load(workload.records, cycles)
        with ExitStack() as on_failure:
            self._cluster = on_failure.enter_context(StormCluster(stage.kafka, self._job, folder))
            self._pacer = latency.Pacer(stage.kafka, self._job, folder, self._cluster)
            if paced:
                with self._cluster.turn():
                    self._pacer.exchange(0.1)
                    self._pacer.exchange(WARM_UP_SECONDS)
            else:
                self._warm_up(workload.records, cycles, WARM_UP_SECONDS)
            on_failure.pop_all()

    def measure(self, workload: Workload, rate: float, seconds: float) -> Figures:
        if workload.logic == "latency":
            with self._cluster.turn():
                return self._pacer.measure(seconds)
        # Its timers all came due while it was frozen, and their work is not this run's.
        with self._cluster.turn():
            time.sleep(CATCH_UP_SECONDS)
        cycles = cycles_for(workload.records, rate * seconds)
        self._load(workload.records, cycles)
        figures = throughput(self._marks, self._drain(workload.records, cycles), cycles * CYCLE)
        # Only the JVM's first run has a start-up.
        figures, self._startup = figures | self._startup, {}
        return figures

    def close(self) -> None:
        self._cluster.close()
        self._stage.drop_output(self._job)

    def _warm_up(self, records: Records, cycles: int, seconds: float) -> None:
        """Feeds it until it has worked for about that long. The first `cycles` are loaded."""
        self._drain(records, cycles)
        self._startup = {"startup": self._marks.first_time - self._cluster.started_at}
        worked = self._marks.last_time - self._marks.first_time
        while worked < seconds * 0.95:
            rate = self._cycles_done * CYCLE / max(worked, MARK_SECONDS)
            cycles = cycles_for(records, rate * (seconds - worked))
            self._load(records, cycles)
            self._drain(records, cycles)
            worked += self._marks.last_time - self._marks.first_time + MARK_SECONDS

    def _load(self, records: Records, cycles: int) -> None:
        self._stage.load(self._job.topic, PARTITIONS, records, cycles)

    def _drain(self, records: Records, cycles: int) -> Usage:
        # A word's count goes on from the earlier runs.
        before = expected(self._job.logic, records.cycle, self._cycles_done)
        self._cycles_done += cycles
        wanted = expected(self._job.logic, records.cycle, self._cycles_done).minus(before)
        self._marks.restart()
        with self._cluster.turn():
            usage = finish_backlog(self._cluster, self._marks, wanted, cycles * CYCLE)
        if self._job.output:
            self._stage.check_output(self._job, records, self._cycles_done)
        return usage
