"""`python -m tests.chaos`: exits 0 if each guarantee held, and no process was left behind."""

import argparse
import logging
import math
import random
import shutil
import sys
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from tests.chaos.batches import PROGRAMS, BatchChaos, BatchReport
from tests.chaos.brokers import Brokers, LoneBroker, ThreeBrokers
from tests.chaos.report import Report
from tests.chaos.run import Chaos, plan_kills
from tests.chaos.state import VICTIMS, StateChaos
from tests.support import Broker
from tests.support.cluster import Cluster

# Kills and records.
SIZES = {
    "at-least-once": (200, 5_000_000),
    "exactly-once": (100, 2_000_000),
    "state": (100, 2_000_000),
}
BROKERS = {1: "one broker", 3: "three brokers"}


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


@contextmanager
def running(nodes: int, folder: Path, guarantee: str) -> Iterator[Brokers]:
    if nodes == 1:
        with Broker(folder) as broker:
            yield LoneBroker(broker, fenced=guarantee != "at-least-once")
    else:
        with Cluster(folder) as cluster:
            yield ThreeBrokers(cluster)


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--only", choices=SIZES, help="default: one run of each")
    parser.add_argument("--brokers", type=int, choices=BROKERS, help="default: runs on each")
    parser.add_argument("--kills", type=positive, help="default: 200 for at-least-once, else 100")
    parser.add_argument("--records", type=positive, help="default: 5,000,000, and 2,000,000")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: random")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")

    folder = Path(tempfile.mkdtemp(prefix="polybolt-chaos-"))
    print(f"seed {args.seed}; logs are in {folder}, and stay there if the run fails", flush=True)
    for nodes in [args.brokers] if args.brokers else BROKERS:
        for guarantee in [args.only] if args.only else SIZES:
            kills, records = args.kills or SIZES[guarantee][0], args.records or SIZES[guarantee][1]
            place = folder / f"{guarantee}-on-{nodes}"
            started = time.monotonic()
            report: Report | BatchReport
            with running(nodes, place / "kafka", guarantee) as brokers:
                setting = (brokers, place, args.seed, math.ceil(records / kills))
                if guarantee == "exactly-once":
                    report = BatchChaos(*setting).run(plan_kills(kills, brokers, PROGRAMS))
                elif guarantee == "state":
                    report = StateChaos(*setting).run(plan_kills(kills, brokers, VICTIMS))
                else:
                    report = Chaos(*setting).run(plan_kills(kills, brokers))
            title = f"{guarantee}, on {BROKERS[nodes]}"
            print(f"{title}:\n{report}\n{time.monotonic() - started:.0f} s", flush=True)
            if report.faults:
                return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
