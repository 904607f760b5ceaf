"""Sends records at a fixed rate, and measures from when each was due to when its handler ran."""

import math
import statistics
import time
from pathlib import Path

from benches.checks import RunFailed, check_arrivals
from benches.contenders.running import Running
from benches.marks import Tail
from benches.programs.job import Job
from benches.programs.logic import DELAYS_PER_WRITE, STAMP_DIGITS
from benches.usage import Usage
from benches.watch import START_SECONDS, Figures
from tests.support import Kafka

RATE = 5000
PARTITIONS = 4
RECORD_BYTES = 100
TICK_NS = 1_000_000
PER_TICK = RATE * TICK_NS // 10**9
LEAD_IN_SECONDS = 0.5
QUIET_SECONDS = 0.2
IDLE_SECONDS = 1


class Pacer:
    """Feeds one contender, which may live through several runs."""

    def __init__(self, kafka: Kafka, job: Job, folder: Path, running: Running) -> None:
        self._job = job
        self._running = running
        self._arrivals = Tail(folder, "delays")
        self._producer = kafka.producer(
            {"linger.ms": 0, "max.in.flight": 5, "socket.nagle.disable": True}
        )
        self._producer.list_topics(job.topic, timeout=30)
        self.records_sent = 0

    def measure(self, seconds: float) -> Figures:
        # The first records wait for the contender to start.
        self.exchange(0.1)
        delays = self.exchange(LEAD_IN_SECONDS + seconds)[round(LEAD_IN_SECONDS * RATE) :]
        percentiles = statistics.quantiles(delays, n=100)
        usage = Usage(self._running.pids)
        usage.discover()
        time.sleep(QUIET_SECONDS)
        start = usage.sample()
        time.sleep(IDLE_SECONDS)
        idle = usage.cores_between(start, usage.sample())
        if not self._running.alive:
            raise RunFailed(f"it exited while idle\n{self._running.log[-3000:]}")
        return {"p50": percentiles[49], "p99": percentiles[98], "idle": idle * 100}

    def exchange(self, seconds: float) -> list[float]:
        """Sends for that long. Returns the delays in milliseconds, in the order of sending."""
        sent = self._send(math.ceil(seconds * RATE / DELAYS_PER_WRITE) * DELAYS_PER_WRITE)
        rows: list[tuple[int, ...]] = []
        deadline = time.monotonic() + START_SECONDS
        while len(rows) < len(sent) and time.monotonic() < deadline:
            if not self._running.alive:
                raise RunFailed(f"it exited\n{self._running.log[-3000:]}")
            time.sleep(0.02)
            rows += (row for _, row in self._arrivals.new_rows())
        check_arrivals([due for due, _ in rows], sent)
        return [(arrived - due) / 1e6 for due, arrived in sorted(rows)]

    def _send(self, count: int) -> list[int]:
        """A record's stamp is the time that it was due, however late the sender runs."""
        stamps = []
        start = time.monotonic_ns()
        for tick in range(count // PER_TICK):
            due = start + tick * TICK_NS
            time.sleep(max(0, due - time.monotonic_ns()) / 1e9)
            # Stamps a nanosecond apart tell a tick's records from each other.
            for stamp in range(due, due + PER_TICK):
                value = f"{stamp:0{STAMP_DIGITS}}".ljust(RECORD_BYTES, "x")
                self._producer.produce(self._job.topic, value, partition=tick % PARTITIONS)
                stamps.append(stamp)
            self._producer.poll(0)
        self._producer.flush(30)
        self.records_sent += count
        return stamps
