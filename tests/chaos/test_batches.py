"""A short chaos run under `exactly_once`, and proof that its judge can fail."""

import sqlite3
from contextlib import closing

from tests.chaos.batches import PROGRAMS, BatchChaos, order_faults
from tests.chaos.brokers import LoneBroker
from tests.chaos.run import plan_kills
from tests.chaos.totals import Totals


def test_totals_are_exact_when_bolts_the_host_and_the_broker_are_killed(own_broker, tmp_path):
    brokers = LoneBroker(own_broker, fenced=True)
    chaos = BatchChaos(brokers, tmp_path, seed=1, slice_size=4000)

    report = chaos.run(plan_kills(6, brokers, PROGRAMS))

    assert report.faults == []
    assert report.landed == dict.fromkeys([*PROGRAMS, "host", "broker"], 1)


def test_the_judge_finds_what_is_lost_and_what_is_doubled(kafka, tmp_path):
    totals = Totals(kafka, tmp_path, "unused")
    kafka.produce(totals.output, ["1", "2", "2"])
    with closing(sqlite3.connect(totals.databases["python"])) as db, db:
        db.execute("INSERT INTO totals VALUES ('k1', 1, 1), ('k2', 2, 4)")

    assert totals.faults([1, 2, 2]) == []
    assert totals.faults([1, 2, 3]) == [
        "2 totals are wrong in python: ['k2', 'k3']",
        "1 records are missing from the output of python: [3]",
        "1 records are in the output of python too often: [2]",
    ]


def test_the_judge_wants_each_record_once_and_in_the_order_of_its_key(kafka):
    output, records = kafka.new_topic(), [*range(2, 1001), 1, 1001, 0]
    kafka.produce(output, map(str, records))
    overtaken = [
        "1 records came after a later one of their key: [0]",
        "1 keys end at an old record: [0]",
    ]
    assert order_faults(kafka, output, 1002) == overtaken

    kafka.produce(output, ["5"])
    assert order_faults(kafka, output, 1003) == [
        "1 records are missing from the keyed output: [1002]",
        "1 records are in the keyed output too often: [5]",
        *overtaken,
    ]
