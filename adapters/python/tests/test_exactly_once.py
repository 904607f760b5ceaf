"""Aggregators and states, and their harnesses. The conformance cases cover the wire."""

import asyncio
from collections import Counter

import pytest

from polybolt import Aggregator, Batch, Fatal, InvalidEmit, State
from polybolt.testing import AggregatorHarness, StateHarness


class Count(Aggregator):
    def init(self, batch):
        self.batch = batch
        return Counter()

    def aggregate(self, counts, tup):
        counts[tup["tag"].lower()] += 1

    def complete(self, counts):
        for tag, count in counts.items():
            self.emit([tag, count])


class Total(State):
    """Right, unless `fault` says otherwise."""

    def __init__(self, store, fault=None):
        self.store, self.fault = store, fault

    def update(self, tuples):
        self.added = sum(tup["n"] for tup in tuples)

    def commit(self, batch):
        stored = self.store.get("txid", 0)
        is_new = {"always": True, "unless_equal": stored != batch.txid}
        if is_new := is_new.get(self.fault, stored < batch.txid):
            self.store.update(txid=batch.txid, total=self.store.get("total", 0) + self.added)
        if is_new or self.fault != "mute":
            self.emit([batch.attempt if self.fault == "attempt" else self.store["total"]])


def totals(fault=None):
    store = {}
    return StateHarness(Total(store, fault), stored=lambda: store)


def test_an_aggregator_starts_each_batch_afresh():
    count = Count()
    harness = AggregatorHarness(count, outputs=["tag", "count"], now=5, journal_id="j")
    harness.feed({"tag": "a"}, {"tag": "A"}).complete(watermark=4000)
    harness.advance(1.5).feed({"tag": "a"}).complete().complete()
    assert harness.emitted == [["a", 2], ["a", 1]]
    assert count.batch == Batch(3, 1, 6500, 4000, "j", None)
    with pytest.raises(ValueError, match="cannot fall"):
        harness.complete(watermark=3999)


def test_a_failed_batch_emits_nothing_and_is_replayed():
    class Once(Count):
        def complete(self, counts):
            super().complete(counts)
            if self.batch.attempt == 1:
                raise OSError("not now")

    once = Once()
    harness = AggregatorHarness(once).feed({"tag": "a"})
    with pytest.raises(OSError, match="not now"):
        harness.complete(watermark=7)
    assert harness.emitted == []
    assert harness.advance(9).complete().emitted == [["a", 1]]
    assert once.batch[:4] == (1, 2, 0, 7)


def test_a_number_is_refused_as_an_accumulator():
    class Sum(Count):
        def init(self, batch):
            return 0

    with pytest.raises(Fatal, match="cannot change in place"):
        AggregatorHarness(Sum()).complete()


@pytest.mark.parametrize("hook", ["initialize", "init", "close"])
def test_an_emit_outside_a_share_is_refused(hook):
    early = type("Early", (Count,), {hook: lambda self, *_: self.emit(["a", 1])})
    with pytest.raises(InvalidEmit, match="belong to no batch"):
        AggregatorHarness(early()).complete().close()


def test_a_sound_state_takes_repeated_and_old_commits():
    harness = totals().feed({"n": 2}, {"n": 3}).commit_twice().feed({"n": 1}).commit_twice()
    assert harness.replay(1).restart().commit().emitted == [[5], [6], [6]]


@pytest.mark.parametrize(
    ("fault", "words"),
    [("always", "changed the store"), ("mute", "something else"), ("attempt", "something else")],
)
def test_committing_twice_catches_a_fault(fault, words):
    with pytest.raises(AssertionError, match=words):
        totals(fault).feed({"n": 2}).commit_twice()


def test_replaying_an_old_commit_catches_a_state_that_tests_only_for_its_own_txid():
    harness = totals("unless_equal").feed({"n": 2}).commit_twice().commit_twice()
    with pytest.raises(AssertionError, match="repeating commit 1 changed the store"):
        harness.replay(1)


def test_a_commit_cannot_be_repeated_unchecked():
    with pytest.raises(ValueError, match="`stored`"):
        StateHarness(Total({})).commit_twice()


def test_async_hooks_share_one_event_loop_and_know_their_shard():
    class Waits(State):
        async def initialize(self, conf, context):
            self.loop, self.name = asyncio.get_running_loop(), f"shard {self.shard}"

        async def update(self, tuples):
            await asyncio.sleep(0)
            self.emit([[tup.component for tup in tuples]])

        async def commit(self, batch):
            self.emit([self.name, self.loop is asyncio.get_running_loop()])

    with StateHarness(Waits(), shard=3) as harness:
        harness.feed([1], source="left").feed([2], source="right").commit()
    assert harness.emitted == [[["left", "right"]], ["shard 3", True]]


@pytest.mark.parametrize(("base", "key"), [("Aggregator", "exactly_once"), ("State", "state")])
def test_with_no_offer_it_names_what_it_needs_and_exits(start, base, key):
    host = start(f"class Subject({base}): pass", framed=False, codec="json").finish(status=1)
    assert f"Subject needs `{key}`" in host.stderr


def test_a_trace_starts_in_the_hook_that_raised(start):
    code = """
        class Subject(Aggregator):
            def init(self, batch): return []
            def aggregate(self, items, tup): 1 / 0
    """
    host = start(code, exactly_once=True)
    host.send(op="begin", batch=Batch(1, 1, 0, 0, "j")._asdict())
    host.tuples("a", "b").send(op="complete", id=2)
    (error,) = host.finish().errors
    assert (host.acked, host.failed) == ([0, 1], [2])
    assert "in aggregate" in error
    assert "_shares.py" not in error
