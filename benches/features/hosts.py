"""How the rate grows with hosts, and what a hop between stages costs."""

import subprocess
import sys
from pathlib import Path

from benches.checks import RunFailed, check_equal
from benches.contenders.host import topology
from benches.contenders.running import Hosted
from benches.marks import Marks
from benches.measure import finish_backlog
from benches.programs.job import Job
from benches.records import CYCLE, TEXT_100, Totals, expected
from benches.stage import PARTITIONS, Stage, cycles_for
from benches.targets import Target, ratio
from benches.watch import Figures, throughput
from benches.workloads import Entry, Workload
from tests.support import ROOT
from tests.support.network import ISOLATED


def on_machines(stage: Stage, entry: Entry, seconds: float) -> Figures:
    arguments = map(str, (entry.processes, 2 * seconds, stage.new_folder()))
    command = [*ISOLATED, sys.executable, "-m", "benches.programs.machines", *arguments]
    done = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, timeout=600)
    if done.returncode != 0:
        raise RunFailed(done.stderr[-3000:])
    return {"rate": float(done.stdout)}


class KeyedRelay(Hosted):
    def __init__(self, job: Job, hops: bool, folder: Path) -> None:
        plan = topology(job, "python")
        keyed = {"from": "records", "grouping": {"fields": ["value"]}}
        plan["bolts"]["Relay"]["inputs"] = [keyed | {"scope": "topology" if hops else "host"}]
        plan["cluster"] = {"partitions": PARTITIONS, "topic_prefix": f"{job.group}-"}
        super().__init__(folder, plan)

    def finish(self, records: int, totals: Totals) -> None:
        for name, spout in self.host.stop().summary["spouts"].items():
            check_equal(f"records acked by {name}", spout["acked"], records)


def through_a_hop(stage: Stage, entry: Entry, seconds: float) -> Figures:
    cycles, folder = cycles_for(TEXT_100, entry.guess * seconds), stage.new_folder()
    job, hops = stage.backlog_job("relay", TEXT_100, cycles, PARTITIONS), entry.system == "hop"
    marks, wanted = Marks(folder), expected("relay", TEXT_100.cycle, cycles)
    with KeyedRelay(job, hops, folder) as running:
        usage = finish_backlog(running, marks, wanted, cycles * CYCLE)
    if hops:
        stage.kafka.delete_topic(f"{job.group}-Relay")
    return throughput(marks, usage, cycles * CYCLE)


WORKLOADS = [
    Workload(
        "hosts",
        "One host and three under `cluster`, with a waiting bolt",
        method=(
            "Each host has a network namespace of its own, wired to a broker that is started for "
            "the run. Records with distinct keys hop, over 48 partitions, to a Python bolt that "
            "waits 20 ms with `concurrency: 64`. They are written once the hosts share both topics."
        ),
        trial=on_machines,
        entries=[Entry("hosts"), Entry("hosts", processes=3)],
        columns=("rate",),
    ),
    Workload(
        "hop",
        "The cost of a hop",
        method=(
            "One host relays 100-byte records to a Python bolt by `fields`. With `scope: host` "
            "they go straight there; in `hop` they are written to an internal topic and read back."
        ),
        trial=through_a_hop,
        entries=[Entry("straight", 900_000), Entry("hop", 450_000)],
        columns=("rate", "cpu", "memory"),
    ),
]
TARGETS = [Target("hosts", "Three hosts ÷ one", "≥", 2.7, ratio("hosts-x3", "hosts"))]
