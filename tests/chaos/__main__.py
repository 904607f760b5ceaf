"""`python -m tests.chaos`: exits 0 if no record went missing and no process was left behind."""

import argparse
import logging
import math
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from tests.chaos.run import Chaos, plan_kills
from tests.support import Broker


def positive(text: str) -> int:
    if (number := int(text)) < 1:
        raise argparse.ArgumentTypeError("must be 1 or more")
    return number


def main() -> int:
    parser = argparse.ArgumentParser(prog="python -m tests.chaos", description=__doc__)
    parser.add_argument("--kills", type=positive, default=200, help="default: %(default)s")
    parser.add_argument("--records", type=positive, default=5_000_000, help="default: %(default)s")
    parser.add_argument("--seed", type=int, default=random.randrange(10**6), help="default: random")
    args = parser.parse_args()
    logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s", datefmt="%X")

    folder = Path(tempfile.mkdtemp(prefix="polybolt-chaos-"))
    print(f"seed {args.seed}; logs are in {folder}, and stay there if the run fails", flush=True)
    started = time.monotonic()
    with Broker(folder / "broker") as broker:
        chaos = Chaos(broker, folder, args.seed, math.ceil(args.records / args.kills))
        report = chaos.run(plan_kills(args.kills))
    print(f"{report}\n{time.monotonic() - started:.0f} s")
    if report.faults:
        return 1
    shutil.rmtree(folder)
    return 0


if __name__ == "__main__":
    sys.exit(main())
