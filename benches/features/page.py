"""What it costs to have the page open."""

import contextlib
import statistics
import subprocess
from collections.abc import Iterator
from pathlib import Path

from benches.checks import RunFailed
from benches.contenders.host import Polybolt
from benches.marks import Marks
from benches.measure import finish_backlog
from benches.records import CYCLE, TEXT_100, expected
from benches.stage import PARTITIONS, Stage, cycles_for
from benches.targets import Lookup, Target
from benches.watch import Figures, throughput
from benches.workloads import Entry, Workload
from tests.support import Host, free_port
from tests.support.browser import chromium

RATE_GUESS = 1_000_000
IDLE = "{name: idle, spouts: {lines: {file: {path: '-'}}}}"


@contextlib.contextmanager
def page_open(folder: Path) -> Iterator[list[str]]:
    """Gives the flags for a host that the page will then show.

    The page is loaded from an idle host first, so that starting a browser is no part of the run.
    """
    address = f"127.0.0.1:{free_port()}"
    with chromium() as browser:
        page = browser.new_page()
        with Host(folder, IDLE, "--listen", address, stdin=subprocess.PIPE) as idle:
            idle.wait_for_log("the page is at")
            page.goto(f"http://{address}/")
            page.locator(".node").wait_for()
        yield ["--listen", address]
        if page.locator("h1").inner_text() != "bench":
            raise RunFailed("the page never showed the run")


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    folder, cycles = stage.new_folder(), cycles_for(TEXT_100, RATE_GUESS * seconds)
    job = stage.backlog_job("relay", TEXT_100, cycles, PARTITIONS, 1)
    marks, records = Marks(folder), cycles * CYCLE
    with contextlib.ExitStack() as stack:
        flags = stack.enter_context(page_open(stage.new_folder())) if entry.name == "open" else []
        running = stack.enter_context(Polybolt("python", stage.kafka, job, folder, flags))
        usage = finish_backlog(running, marks, expected("relay", TEXT_100.cycle, cycles), records)
        return {**throughput(marks, usage, records), **running.own_figures(usage)}


def shortfall_in_spreads(get: Lookup) -> float:
    closed = get.values("closed", "rate")
    shortfall = max(statistics.median(closed) - get("open"), 0)
    return shortfall / max(max(closed) - min(closed), 1)


WORKLOADS = [
    Workload(
        "page",
        "Relay with the page open",
        method="The Python relay of 100-byte records, without `--listen` and with its page open in "
        "Chromium. The browser shares the machine's cores, but its CPU and memory are not counted.",
        trial=trial,
        entries=[Entry("closed"), Entry("open")],
        columns=("rate", "cpu", "host_memory"),
    )
]
TARGETS = [
    Target("page", "Rate lost to the page ÷ spread without it", "≤", 1, shortfall_in_spreads),
]
