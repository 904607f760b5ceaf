"""Watches a contender work through a backlog, the same way for all."""

import time

from benches.checks import RunFailed, check_totals
from benches.contenders.running import Running
from benches.marks import Marks
from benches.records import Totals
from benches.usage import Usage

Figures = dict[str, float]

SAMPLE_SECONDS = 0.04
START_SECONDS = 120
STALL_SECONDS = 15
# A mark may catch the checksum one record ahead of the count; the next one is whole.
SETTLE_SECONDS = 0.5


def watch(running: Running, marks: Marks, wanted: Totals) -> Usage:
    """Returns once the logic has reached the right totals, and raises if it never does."""
    usage = Usage(running.pids)
    deadline = time.monotonic() + START_SECONDS
    discovery_due = 0.0
    while marks.totals != wanted:
        time.sleep(SAMPLE_SECONDS)
        alive = running.alive
        now = time.monotonic()
        if marks.update():
            # A contender that repeats its work for ever would never stall.
            if marks.totals.items > wanted.items:
                check_totals(marks.totals, wanted)
            deadline = now + (
                STALL_SECONDS if marks.totals.items < wanted.items else SETTLE_SECONDS
            )
            if now > discovery_due:
                usage.discover()
                discovery_due = now + 1
        elif now > deadline or not alive:
            what = "stalled" if alive else "exited"
            try:
                check_totals(marks.totals, wanted)
            except RunFailed as error:
                raise RunFailed(f"it {what}, and {error}\n{running.log[-3000:]}") from None
        usage.sample()
    return usage


def throughput(marks: Marks, usage: Usage, records: int) -> Figures:
    first, last = marks.steady()
    seconds = last.time - first.time
    rate = (last.items - first.items) / marks.totals.items * records / seconds
    return {
        "rate": rate,
        "cpu": usage.cores_between(first.time, last.time) / rate * 1e6,
        "memory": usage.peak_mb,
        "records": records,
        "steady_seconds": seconds,
    }
