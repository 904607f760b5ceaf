"""Aggregators and states, and their harnesses. The conformance cases cover the wire."""

import asyncio
import threading
from collections import Counter

import pytest

from polybolt import Aggregator, Batch, Bolt, Fatal, InvalidEmit, State
from polybolt.testing import AggregatorHarness, StateHarness, feed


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
        journal_id, stored = self.store.get("journal_id"), self.store.get("txid")
        is_new = {"always": True, "unless_equal": stored != batch.txid}
        is_new = is_new[self.fault] if self.fault in is_new else batch.is_new(journal_id, stored)
        if is_new:
            total = self.store.get("total", 0) + self.added
            self.store.update(journal_id=batch.journal_id, txid=batch.txid, total=total)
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
    harness.complete(final=True)
    assert count.batch.final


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


def test_a_store_that_lacks_a_batch_with_tuples_stops_the_run():
    store = {}
    harness = StateHarness(Total(store), shard=2).feed({"n": 1}).commit()
    old = dict(store)
    harness.feed({"n": 2}).commit()
    recent = dict(store)
    harness.commit()
    store.update(recent)  # It lacks only an empty batch.
    assert harness.restart().commit().emitted[-1] == [3]
    store.update(old)
    with pytest.raises(Fatal, match="shard 2 has lost data: it ends at batch 1, but batch 2"):
        harness.commit()
    store.clear()
    with pytest.raises(Fatal, match="has lost data: it is empty"):
        harness.commit()


def test_only_a_journal_in_memory_takes_anothers_store_and_still_knows_a_repeat():
    store = {"journal_id": "old", "txid": 9, "total": 5}
    with pytest.raises(Fatal, match=r"another journal \(old, not test\)"):
        StateHarness(Total(store)).commit()
    harness = StateHarness(Total(store), stored=lambda: store, durable=False)
    assert harness.feed({"n": 2}).commit_twice().emitted == [[7]]


@pytest.mark.parametrize("stored", [(b"j", 1), ("j", "1"), (1, "j"), (None, 1)])
def test_what_is_no_journal_id_and_txid_is_refused(stored):
    with pytest.raises(Fatal, match="journal id as str and the stored txid as int"):
        Batch(1, 1, 0, 0, "j", durable=False).is_new(*stored)


def test_a_state_that_commits_tuples_unchecked_is_warned_once():
    assert totals().feed({"n": 1}).commit_twice().logs == []
    harness = totals("unless_equal").commit()
    assert harness.logs == []
    ((level, text),) = harness.feed({"n": 1}).commit_twice().feed({"n": 1}).commit().logs
    assert level == "warn"
    assert text.startswith("Total committed without checking")


@pytest.mark.parametrize(("exactly_once", "anchors"), [(True, [["a"]]), (False, [])])
def test_only_exactly_once_anchors_what_a_handler_left_loose(exactly_once, anchors):
    class Loose(Bolt):
        auto_anchor = False

        def process(self, tup):
            self.emit([1])
            self.emit([2], anchors=[])
            other = threading.Thread(target=self.emit, args=([3],))
            other.start()
            other.join()

    emits = feed(Loose(), ["a"], exactly_once=exactly_once).emits
    assert [emit.anchors for emit in emits] == [anchors, anchors, []]


@pytest.mark.parametrize("auto_anchor", [True, False])
@pytest.mark.parametrize("auto_ack", [True, False])
def test_the_fast_path_anchors_them_too(start, auto_anchor, auto_ack):
    code = f"""
        import threading
        class Subject(Bolt):
            auto_anchor, auto_ack = {auto_anchor}, {auto_ack}
            def process(self, tup):
                self.emit(["plain"])
                self.emit(["loose"], anchors=[])
                other = threading.Thread(target=self.emit, args=(["other"], None, []))
                other.start()
                other.join()
                self.ack(tup)
    """
    host = start(code, exactly_once=True).tuples("a", "b").finish()
    assert [anchors for _, _, anchors in host.emits] == [[0], [0], [], [1], [1], []]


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
            assert batch.is_new(None, None)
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
