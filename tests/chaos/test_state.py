"""A short chaos run of state in the host, and proof that its judge can fail."""

import json
from collections import Counter

from tests.chaos.brokers import LoneBroker
from tests.chaos.ledgers import LANGUAGES, STEP, Ledgers
from tests.chaos.state import VICTIMS, StateChaos


def test_state_is_exact_when_bolts_and_the_host_are_killed_and_its_folder_is_deleted(
    broker, tmp_path
):
    chaos = StateChaos(LoneBroker(broker), tmp_path, seed=1, slice_size=5000)

    report = chaos.run(Counter(VICTIMS))

    assert report.faults == []
    assert report.landed == dict.fromkeys(VICTIMS, 1)


def test_the_judge_finds_lost_timers_and_wrong_or_repeated_windows(kafka):
    ledgers = Ledgers(kafka, "unused")
    end = 1_600_000_020_000
    for language in LANGUAGES:
        timers = ["total"] if language == "ruby" else ["total", str(end)]
        rows = ({"key": "k5", "timer": timer, "count": 1, "sum": 5} for timer in timers)
        kafka.produce(ledgers.outputs[language], map(json.dumps, rows))
    rows = ({"key": "k5", "window_end": at, "count": 1, "sum": 5} for at in (end, end, end + STEP))
    kafka.produce(ledgers.outputs["window"], map(json.dumps, rows))

    assert ledgers.faults([5]) == [
        f"1 results of ruby are missing: [('k5', '{end}', 1, 5)]",
        f"1 results of window are wrong or repeated: [('k5', {end}, 1, 5)]",
    ]
