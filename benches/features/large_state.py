"""Running totals whose keys outgrow the host's cache, and the time that it takes to come back."""

import itertools
import math
import os
import random
import shutil
import time
from array import array
from collections.abc import Iterable, Iterator

from benches.checks import check_each_total
from benches.contenders.running import Processes
from benches.contenders.stateful import STATE_FOLDER, Finished, run_to_end
from benches.features._totals import AMOUNTS, PARTITIONS, dumped_totals, payment, totals_topology
from benches.marks import Marks
from benches.stage import Stage, librdkafka_program
from benches.targets import Lookup, Target, ratio
from benches.watch import Figures
from benches.workloads import Entry, Workload
from tests.support import wait_until

NAME = "large-state"
FEW, MANY = "polybolt-few", "polybolt-many"
# The default `state_memory`.
CACHE_MB = 256 * 2**20 / 1e6
QUIET_SECONDS = 2

METHOD = """\
The Python `KeyedBolt` of `state` runs with default settings, and so a `state_memory` of 256 \
MiB. A first run gives every key a total, in a scattered order. The second is timed, from its \
first fetch to its exit, on keys that are drawn uniformly. Two more runs get one record for each \
partition, and are timed from their start to their exit: one with the state's folder intact, and \
one without it. librdkafka alone then reads the state topic, and its time is also given as keys \
a second. Memory is the highest of the four runs. At the end `polybolt state dump` must give \
every key's total."""


class Ledger:
    """Feeds one topology run after run, and keeps the totals that it should have."""

    def __init__(self, stage: Stage, keys: int) -> None:
        self.job = stage.empty_job("totals", PARTITIONS)
        self.folder = stage.new_folder()
        self.totals = array("q", [0]) * keys
        self._stage = stage
        self._random = random.Random(NAME)
        self._sent = 0

    def run_on_every_key(self) -> Finished:
        keys = len(self.totals)
        # Keys in their order would be the easiest load for the store.
        stride = next(n for n in itertools.count(keys * 618 // 1000) if math.gcd(n, keys) == 1)
        return self._run(n * stride % keys for n in range(keys))

    def run_on_draws(self, count: int) -> Finished:
        return self._run(self._random.choices(range(len(self.totals)), k=count))

    def _run(self, users: Iterable[int]) -> Finished:
        kafka, before = self._stage.kafka, self._sent
        self._stage.load_once(self.job.topic, PARTITIONS, self._payments(users))
        os.sync()
        plan = totals_topology(kafka, self.job) | {"exactly_once": True}
        return run_to_end(self.folder, plan, self._sent - before)

    def _payments(self, users: Iterable[int]) -> Iterator[str]:
        for user, amount in zip(users, itertools.cycle(AMOUNTS)):
            self.totals[user] += amount
            self._sent += 1
            yield payment(user, amount)


def _bare_read_seconds(stage: Stage, topic: str) -> float:
    folder, partitions = stage.new_folder(), len(stage.kafka.partitions(topic))
    marks = Marks(folder)
    with Processes(folder) as reader:
        reader.start(
            [librdkafka_program(), "relay", stage.kafka.address, topic, partitions, 0, folder]
        )
        wait_until(marks.update, f"the first record of {topic}")
        # Markers and compaction leave the number of records unknown.
        time.sleep(QUIET_SECONDS)
        while marks.update():
            time.sleep(QUIET_SECONDS)
        return marks.last_time - reader.started_at


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    keys = stage.sizes.keys if entry.name == MANY else stage.sizes.users
    count = math.ceil(entry.guess * seconds)
    with stage.scratch_topics():
        ledger = Ledger(stage, keys)
        topic = f"{ledger.job.group}-state"
        filled = ledger.run_on_every_key()
        timed = ledger.run_on_draws(count)
        restarted = ledger.run_on_draws(PARTITIONS)
        shutil.rmtree(ledger.folder / STATE_FOLDER)
        stage.warm(topic)
        restored = ledger.run_on_draws(PARTITIONS)
        delivered = keys / _bare_read_seconds(stage, topic)
        check_each_total(dumped_totals(restored), ledger.totals)
        shutil.rmtree(ledger.folder / STATE_FOLDER)
    runs = (filled, timed, restarted, restored)
    return timed.figures(count, timed.exited) | {
        "keys": keys,
        "host_memory": max(run.usage.first_root_peak_mb for run in runs),
        "restart": restarted.exited - restarted.launched,
        "restored": keys / (restored.exited - restored.launched),
        "delivered": delivered,
    }


def _restored_share(of: Lookup) -> float:
    return of(MANY, "restored") / min(500_000, 0.8 * of(MANY, "delivered"))


WORKLOADS = [
    Workload(
        NAME,
        "State that outgrows the cache",
        method=METHOD,
        trial=trial,
        entries=[Entry("polybolt", 300_000, variant=variant) for variant in ("few", "many")],
        columns=("keys", "rate", "host_memory", "restart", "restored", "delivered"),
        headings={
            "keys": "Keys",
            "restart": "Restart, s",
            "restored": "Restored, keys/s",
            "delivered": "librdkafka, keys/s",
        },
        share=5,
        is_long=True,
    )
]
# fmt: off
TARGETS = [
    Target(NAME, "Rate on 20,000,000 keys ÷ on 200,000", "≥", 1 / 3, ratio(MANY, FEW)),
    Target(NAME, "The host's memory above `state_memory`, in MB", "≤", 300,
           lambda of: of(MANY, "host_memory") - CACHE_MB),
    Target(NAME, "A restart with the folder intact, in s", "<", 5, lambda of: of(MANY, "restart")),
    Target(NAME, "Restoring ÷ the less of 500,000 keys/s and 80% of librdkafka", "≥", 1,
           _restored_share),
]
# fmt: on
