"""polybolt.testing, and through it the pystorm classes."""

import importlib
import inspect
import logging
import re
from pathlib import Path

import pytest

from polybolt import BatchingBolt, Bolt, Fatal, ReliableSpout, TicklessBatchingBolt
from polybolt.testing import BoltHarness, Emit, SpoutHarness, feed


class Sizes(BatchingBolt):
    def process_batch(self, key, tups):
        self.emit([len(tups)])


def test_the_readme_s_samples_run():
    readme = (Path(__file__).parents[1] / "README.md").read_text()
    samples = re.findall(r"```python\n(.*?)```", readme, re.DOTALL)
    assert len(samples) > 5
    exec(compile("\n".join(samples), "README.md", "exec"), {"__name__": "readme"})


@pytest.mark.parametrize(
    "path",
    [
        *("bolt.Bolt", "bolt.BatchingBolt", "bolt.TicklessBatchingBolt"),
        *("spout.Spout", "spout.ReliableSpout"),
    ],
)
def test_a_class_has_the_names_of_pystorm_s(path):
    module, name = path.split(".")
    ours, theirs = (
        getattr(importlib.import_module(f"{package}.{module}"), name)
        for package in ("polybolt", "pystorm")
    )
    assert ours is getattr(importlib.import_module("polybolt"), name)
    raw_protocol = ("_", "read_", "send_message")
    assert {each for each in dir(theirs) if not each.startswith(raw_protocol)} <= set(dir(ours))
    keywords = set(inspect.signature(theirs.emit).parameters) - {"kwargs"}
    assert keywords <= set(inspect.signature(ours.emit).parameters)


def test_ticks_follow_the_fake_clock_and_a_last_one_precedes_close():
    class Clock(Bolt):
        def process_tick(self, tup):
            self.emit([self.now()])

        def close(self):
            self.emit(["closed"])

    with BoltHarness(Clock(), tick=2, now=100) as harness:
        assert harness.advance(5).emitted == [[102], [104]]
    assert harness.emitted[2:] == [[105], ["closed"]]


def test_emits_show_their_stream_and_anchors():
    class Route(Bolt):
        def process(self, tup):
            self.emit([tup.component], stream=tup.stream, direct_task=4)

    harness = BoltHarness(Route(), outputs={"a": ["x"]}).feed([1], source="s", stream="a").feed([2])
    assert harness.emits == [Emit(["s"], "a", [[1]], 4)]
    assert "'default' is not declared" in harness.errors[0]


def test_fatal_comes_out_of_the_call_and_logging_is_left_as_it_was():
    class Doomed(Bolt):
        def process(self, tup):
            raise Fatal("no licence")

    root = logging.getLogger()
    before = (root.level, list(root.handlers))
    with pytest.raises(Fatal, match="no licence"):
        feed(Doomed(), [1])
    assert (root.level, root.handlers) == before


def test_batches_default_to_a_hundred_tuples_or_one_second():
    harness = BoltHarness(Sizes()).feed(*[[0]] * 250)
    assert (harness.emitted, len(harness.held)) == ([[100], [100]], 50)
    for _ in range(10):
        assert len(harness.emitted) == 2
        harness.advance(0.1)
    assert harness.emitted[2:] == [[50]]


def test_all_batches_are_handled_once_they_hold_too_many_bytes():
    assert BoltHarness(Sizes()).feed(*[[bytes(6 << 20)]] * 4).emitted == [[3]]


def test_ticks_between_batches_works_as_in_pystorm():
    class ByTicks(Sizes):
        ticks_between_batches = 1

    harness = BoltHarness(ByTicks()).feed(*[[0]] * 150).advance(60).tick()
    assert harness.emitted == []
    assert harness.tick().emitted == [[150]]


def test_a_tickless_bolt_waits_its_seconds():
    class Timed(TicklessBatchingBolt, Sizes):
        secs_between_batches = 5

    harness = BoltHarness(Timed()).feed(*[[0]] * 150)
    assert harness.advance(4.9).emitted == []
    assert harness.advance(0.1).emitted == [[150]]


def test_a_tuple_that_process_keeps_out_of_the_batches_is_acked():
    class Picky(Sizes):
        def process(self, tup):
            if tup.values[0]:
                super().process(tup)

    harness = BoltHarness(Picky()).feed([0], [1])
    assert (harness.acked, harness.held) == ([[0]], [[1]])


def test_a_reliable_spout_retries_and_then_gives_up():
    class Once(ReliableSpout):
        max_fails = 2

        def next_tuple(self):
            self.emit(["x"], tup_id=1)
            self.finish()

    harness = SpoutHarness(Once()).next(5).fail(1).fail(1).fail(1).next(5)
    assert (harness.emitted, harness.pending, harness.finished) == ([["x"]] * 3, [], True)
    assert harness.logs == [("warn", "dropping tuple 1 after 2 retries")]


def test_emitting_with_no_host_says_what_to_do():
    with pytest.raises(RuntimeError, match=r"polybolt\.testing"):
        Bolt().emit([1])


@pytest.mark.parametrize("value", [float("nan"), float("inf"), -1])
def test_a_counter_refuses_what_would_spoil_it(value):
    class Counts(Bolt):
        def process(self, tup):
            self.counter("seen").inc(value)

    result = feed(Counts(), [0])
    assert (result.counters, result.failed) == ({}, [[0]])
