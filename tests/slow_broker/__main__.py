"""`make slow-broker`: every fault, for every kind of request that a host sends, in every mode."""

import argparse
import re
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.slow_broker.trial import LONG_SESSION, MODES, Trial, delaying, dropping, throttling
from tests.support import Broker, Kafka

FAULTS = {
    "delay": lambda kind: delaying(kind, 10),
    "throttle": lambda kind: throttling(kind, 1),
    "drop": dropping,
}
# These take longest, so they start first.
LONGEST = ("Metadata", "ApiVersions", "Sasl", "FindCoordinator", "Offset")
# A member that waits 10 s for one of these loses its default session, and so can do no work.
IN_SESSION = ("Metadata", "JoinGroup", "SyncGroup", "Heartbeat", "OffsetCommit", "OffsetFetch")


def stories_of(fault, kind, mode):
    yield "take_over"
    if fault == "delay" and mode != "cluster":
        yield "run_to_the_end"
    if fault == "delay" and kind in IN_SESSION:
        yield "outlast"


def kinds_sent(broker, kafka, folder, mode):
    with Trial(broker, kafka, folder / mode, mode) as trial:
        trial.take_over()
        return sorted(trial.tap.seen)


def cases_of(kinds_by_mode):
    cases = [
        (fault, kind, mode, story)
        for fault in FAULTS
        for mode, kinds in kinds_by_mode.items()
        for kind in kinds
        for story in stories_of(fault, kind, mode)
    ]
    return sorted(cases, key=lambda it: (it[0] != "delay", not any(k in it[1] for k in LONGEST)))


def passes(broker, kafka, folder, case):
    fault, kind, mode, story = case
    name, began = " ".join(case), time.monotonic()
    needs_long_session = fault == "delay" and kind in IN_SESSION and story != "outlast"
    properties = LONG_SESSION if needs_long_session else {}
    folder /= "-".join(case)
    with Trial(broker, kafka, folder, mode, FAULTS[fault](kind), properties) as trial:
        try:
            getattr(trial, story)()
        except AssertionError as failure:
            print(f"FAILED {name}: {failure}", flush=True)
            return False
    took = time.monotonic() - began
    print(f"ok     {name}: {took:.0f} s, at most {trial.busiest:.0%} of a core", flush=True)
    return True


def main():
    parser = argparse.ArgumentParser(prog="make slow-broker", description=__doc__)
    parser.add_argument("--only", default="", help="a pattern, such as 'delay Fetch cluster'")
    parser.add_argument("--jobs", type=int, default=48, help="the cases that run at once")
    options = parser.parse_args()
    began = time.monotonic()
    with (
        tempfile.TemporaryDirectory(prefix="slow-broker-") as temporary,
        Broker(Path(temporary) / "broker") as broker,
        ThreadPoolExecutor(options.jobs) as pool,
    ):
        shared = broker, Kafka(broker.address), Path(temporary)
        kinds = dict(zip(MODES, pool.map(lambda it: kinds_sent(*shared, it), MODES), strict=True))
        cases = [case for case in cases_of(kinds) if re.search(options.only, " ".join(case))]
        passed = sum(pool.map(lambda case: passes(*shared, case), cases))
    print(f"{passed} of {len(cases)} cases passed in {time.monotonic() - began:.0f} s")
    return 0 if cases and passed == len(cases) else 1


if __name__ == "__main__":
    sys.exit(main())
