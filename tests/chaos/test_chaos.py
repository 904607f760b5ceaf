"""A short chaos run, and proof that its checker can fail."""

from collections import Counter
from contextlib import closing

import pytest

from tests.chaos.brokers import LoneBroker
from tests.chaos.checker import Checker
from tests.chaos.report import faults_in
from tests.chaos.run import Chaos, plan_kills
from tests.support import wait_until

SLICE = 25_000


def test_no_record_is_lost_or_overtaken_when_bolts_the_host_and_the_broker_are_killed(
    own_broker, tmp_path
):
    brokers = LoneBroker(own_broker)

    report = Chaos(brokers, tmp_path, seed=1, slice_size=SLICE).run(plan_kills(8, brokers))

    assert report.faults == []
    assert report.landed == {"ruby": 2, "python": 2, "csharp": 1, "host": 2, "broker": 1}
    assert report.replayed


class CommitsEarly(Chaos):
    """Leaves the group as a host would that commits what it has read, finished or not."""

    def after_host_died(self):
        wait_until(lambda: not self.kafka.assignments(self.group), "the dead host's session to end")
        self.kafka.commit(self.group, self.input, self.kafka.end_offsets(self.input))


def test_the_checker_fails_a_host_that_commits_early(broker, tmp_path):
    chaos = CommitsEarly(LoneBroker(broker), tmp_path, seed=1, slice_size=SLICE)

    report = chaos.run(Counter(host=1))

    assert 0 < len(report.missing) < report.records
    assert "records are missing" in report.faults[0]


class LeavesAProcess(Chaos):
    host_wrapper = ("sh", "-c", '(sleep 600 &); exec "$@"', "sh")


def test_the_checker_fails_a_host_that_leaves_a_process(broker, tmp_path):
    chaos = LeavesAProcess(LoneBroker(broker), tmp_path, seed=1, slice_size=SLICE)

    report = chaos.run(Counter(ruby=1))

    assert report.faults == ["1 processes were left behind: ['sleep 600']"]


def test_the_checker_wants_both_parts_of_a_record_through_all_three_bolts(kafka):
    output = kafka.new_topic()
    kafka.produce(output, ["rpc0", "rpc1", "rpc1", "rpc2", "rpc4", "rc5", "rpc6"])

    with closing(Checker(kafka, output, slice_size=3)) as checker:
        progress = checker.expect_slice()
        checker.read_to_end()

    assert checker.missing_records() == [1, 2]
    assert checker.garbled == [b"rc5", b"rpc6"]
    assert progress.repeats == 1


@pytest.mark.parametrize(
    ("records", "faults"),
    [
        pytest.param([1, 0, 1000, 0, 1000], [], id="a replay that catches up"),
        pytest.param([0, 1000, 0], ["1 keys end at an old record: [0]"], id="a stale repeat"),
        pytest.param(
            [1000, 0, 2000], ["1 records came after a later one of their key: [0]"], id="a swap"
        ),
    ],
)
def test_the_checker_wants_each_key_in_order_but_for_replays(kafka, records, faults):
    output = kafka.new_topic()
    kafka.produce(output, [f"rpc{2 * record}" for record in records])

    with closing(Checker(kafka, output, slice_size=3000)) as checker:
        checker.expect_slice()
        checker.read_to_end()

    assert faults_in(checker.order.findings()) == faults
