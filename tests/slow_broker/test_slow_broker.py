"""A few of the cases of `make slow-broker`. They mostly wait, so they all run at once."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.slow_broker.trial import CPU_WINDOW, LONG_SESSION, Trial, delaying
from tests.support import Kafka

CASES = {
    "a standby takes over though coordinators are slow to find": (
        ("at-least-once", "FindCoordinator", 2.1, Trial.take_over)
    ),
    "a transaction waits for its offsets": (
        ("exactly-once", "TxnOffsetCommit", 7, Trial.run_to_the_end)
    ),
    "the first and the last commit are waited for": (
        ("at-least-once", "OffsetCommit", 10.5, Trial.run_to_the_end)
    ),
    "a sink is idle while its records wait": (
        ("at-least-once", "Produce", CPU_WINDOW + 1, Trial.work)
    ),
    "a transaction is idle while its records wait": (
        ("exactly-once", "Produce", CPU_WINDOW + 1, Trial.run_to_the_end)
    ),
}
# A spin needs one batch on its way, and another behind it.
SMALL_BATCHES = {"batch.num.messages": 50}


@pytest.fixture(scope="module")
def outcomes(broker, tmp_path_factory):
    def run(folder, mode, kind, seconds, story):
        properties = LONG_SESSION | (SMALL_BATCHES if mode == "exactly-once" else {})
        fault = delaying(kind, seconds)
        with Trial(broker, Kafka(broker.address), folder, mode, fault, properties) as trial:
            story(trial)
            return trial.tap.seen[kind]

    with ThreadPoolExecutor(len(CASES)) as pool:
        yield {
            name: pool.submit(run, tmp_path_factory.mktemp("slow"), *case)
            for name, case in CASES.items()
        }


@pytest.mark.parametrize("case", CASES)
def test_behind_a_slow_broker(outcomes, case):
    delayed_requests = outcomes[case].result()
    assert delayed_requests > 1
