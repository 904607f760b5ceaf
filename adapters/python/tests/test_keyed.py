"""Keyed bolts and their harness. The conformance cases cover the wire."""

import asyncio
import enum
import pickle
import threading
from collections import Counter
from datetime import timedelta
from decimal import Decimal

import pytest

from polybolt import Fatal, InvalidEmit, KeyedBolt, Reject, Retry, exact
from polybolt.testing import KeyedHarness, Timer

OFFER = {"exactly_once": True, "keyed": {"inputs": [["source", "default"]]}}
ANN = {"user": "ann"}


@pytest.fixture(params=["msgpack", "json"])
def codec(request):
    return request.param


def harness(process, on_timer=None, key="user", **options):
    hooks = {"process": process} | ({"on_timer": on_timer} if on_timer else {})
    return KeyedHarness(type("Subject", (KeyedBolt,), hooks)(), key, **options)


def count(self, tup, state):
    state.value = (state.value or 0) + 1


def remind(self, tup, state):
    self.emit(["tuple", tup.time])
    if "at" in tup:
        state.set_timer("due", tup["at"], tup.get("clock", "event"))


def note(self, name, state):
    self.emit([name, state.time])


def test_equal_keys_share_their_state(codec):
    users = [1, 1.0, Decimal("1.00"), True, "1", None, {"a": 1, "b": 2}, {"b": 2.0, "a": 1}]
    counts = harness(count, codec=codec).feed(*({"user": user} for user in users))
    assert [counts.value(*key) for key in counts.keys] == [3, 1, 1, 1, 2]
    assert harness(count, key=[]).feed(ANN, {"user": "bob"}).value() == 2


def test_raising_undoes_a_call_even_in_place(codec):
    errors = {"fail": KeyError(), "reject": Reject("no"), "later": Retry(2), "down": TimeoutError()}

    def process(self, tup, state):
        state.value = state.value or []
        state.value.append(tup["do"])
        state.list("log").append(tup["do"])
        state.set_timer(tup["do"], 5)
        self.emit([len(state.list("log"))])
        if tup["do"] in errors:
            raise errors[tup["do"]]

    bolt = harness(process, key=[], codec=codec).feed(*({"do": do} for do in ["a", *errors, "b"]))
    assert bolt.value() == bolt.list("log") == list(bolt.timers()) == ["a", "b"]
    assert bolt.emitted == [[1], [2]]
    assert bolt.acked == [{"do": "a"}, {"do": "b"}]
    assert (bolt.failed, bolt.transient) == ([{"do": "fail"}, {"do": "down"}], [{"do": "down"}])
    assert (bolt.rejected, bolt.retried) == ([{"do": "reject"}], [({"do": "later"}, 2)])


def test_a_timer_is_due_once_its_clock_has_passed_it():
    bolt = harness(remind, note, now=1).feed(ANN | {"at": 50}, ANN | {"at": 70.0}, time=10)
    bolt.feed({"user": "bob", "at": 2000, "clock": "batch"}, time=20)
    assert len(bolt.advance_watermark(70).advance(0.999).emitted) == 3
    assert bolt.advance_watermark(9000).emitted[3:] == [["due", 70]]
    assert bolt.emits[3].anchors == [Timer(["ann"], "due", 70)]
    assert bolt.advance(0.001).emitted[4:] == [["due", 2000]]
    assert bolt.keys == []


def test_by_time_tuples_wait_and_come_before_the_timers_of_their_time():
    bolt = harness(remind, note, order="time").feed(ANN, time=31).feed(ANN, time=30)
    bolt.feed(ANN | {"at": 30}, time=10).feed(ANN, time=40).advance_watermark(40)
    assert bolt.emitted == [["tuple", 10], ["tuple", 30], ["due", 30], ["tuple", 31]]
    assert bolt.feed({"user": "bob"}, time=39).late == [{"user": "bob"}]
    assert bolt.held == [ANN]
    assert bolt.finish().emitted[4:] == [["tuple", 40]]


def test_a_timer_that_sets_itself_again_stops_at_the_end():
    def again(self, name, state):
        note(self, name, state)
        state.set_timer(name, state.time + 10)

    bolt = harness(remind, again).feed(ANN | {"at": 10}).advance_watermark(25).finish()
    assert [time for _, time in bolt.emitted[1:]] == [10, 20, 30]
    with pytest.raises(RuntimeError, match="ended for good"):
        bolt.feed(ANN)


def test_a_timer_cannot_set_itself_for_its_own_time():
    bolt = harness(remind, lambda self, name, state: state.set_timer(name, state.time))
    assert bolt.feed(ANN | {"at": 10}).advance_watermark(11).rejected == [Timer(["ann"], "due", 10)]
    assert bolt.keys == []


def test_a_key_expires_unless_it_has_a_timer():
    def process(self, tup, state):
        count(self, tup, state)
        remind(self, tup, state)

    bolt = harness(process, note, ttl=timedelta(seconds=1))
    bolt.feed(ANN, {"user": "bob", "at": 5000}, time=100)
    assert bolt.advance_watermark(1099).keys == [["ann"], ["bob"]]
    assert bolt.advance_watermark(1100).keys == [["bob"]]
    assert bolt.advance_watermark(5001).keys == []


def test_a_map_is_a_mutable_mapping_of_copies(codec):
    def process(self, tup, state):
        seen = state.map("seen")
        seen.update({10: "ten", 9: "nine", "x": [1], (1, "a"): None})
        seen["x"].append(2)
        del seen["absent"]
        seen[9.0] = "neun"
        assert (seen[9], seen.get(True), seen.pop(10), 10 in seen) == ("neun", None, "ten", False)
        assert seen.setdefault(2, b"two") == b"two"
        assert list(seen)[:2] == [2, 9]
        assert list(seen.values()) == [value for _, value in seen.items()]
        with pytest.raises(KeyError):
            seen["absent"]

    bolt = harness(process, codec=codec).feed(ANN)
    assert bolt.errors == []
    assert bolt.map("seen", "ann") == {2: b"two", 9: "neun", "x": [1], (1, "a"): None}


def test_state_comes_back_as_plain_values_with_its_digits(codec):
    def process(self, tup, state):
        self.emit([type(state.value).__name__])
        total = exact((state.value or {}).get("total", 0)) + exact(tup["price"])
        state.value = Counter(total=total)
        state.set_timer(enum.StrEnum("Name", ["due"]).due, 5)

    price = ANN | {"price": Decimal("90071992547409.93")}
    bolt = harness(process, codec=codec).feed(price, price)
    assert bolt.emitted == [["NoneType"], ["dict"]]
    assert bolt.value("ann") == {"total": Decimal("180143985094819.86")}
    assert bolt.timers("ann") == {"due": 5}


@pytest.mark.parametrize(
    ("statement", "words"),
    [
        ("state.value = {1}", "state.value holds a value of type set"),
        ("state.value = {1: 2}", "key"),
        ("state.value = 'x' * 2_000_000", "too large"),
        ("state.list('log').append(object())", "the append of 'log' holds a value of type object"),
        ("state.map('m')['k'] = {1: 2}; len(state.map('m'))", "key"),
        ("state.map('m').get({1})", "a key of 'm' holds a value of type set"),
        ("state.list('x').append(1); state.map('x')[1] = 2", "both a list and a map"),
        ("state.map(5)", "is text, not 5"),
        ("state.set_timer('due', 1.5)", "whole epoch milliseconds"),
        ("state.set_timer('due', 2**63)", "within 2^62 ms"),
        ("state.set_timer('due', 1, 'wall')", '"event" or "batch"'),
        ("self.emit([1, 2])", "has the fields ['out']"),
        ("self.emit([{1}])", "field 'out' holds a value of type set"),
        ("self.emit([1], stream='other')", "not declared"),
    ],
)
def test_a_mistake_fails_its_call_and_is_named(statement, words, codec):
    def process(self, tup, state):
        exec(statement, {"self": self, "state": state})

    bolt = harness(process, codec=codec, outputs=["out"]).feed(ANN)
    assert words in bolt.errors[0]
    assert (bolt.acked, bolt.keys, bolt.emitted) == ([], [], [])


def test_a_state_is_of_no_use_after_its_call_and_a_tuple_is():
    kept = []
    bolt = harness(lambda self, tup, state: kept.extend([tup, state, state.list("log")]))
    bolt.feed(ANN, time=5, origin={"offset": 3}).feed({"user": "bob"}, time=6)
    tup, state, log = kept[:3]
    for use in (lambda: state.value, lambda: setattr(state, "value", 1), lambda: log.append(1)):
        with pytest.raises(RuntimeError, match="call has returned"):
            use()
    copy = pickle.loads(pickle.dumps(tup))
    assert (copy["user"], copy.time, copy.origin.offset) == ("ann", 5, 3)


def test_only_a_call_may_emit_and_only_on_its_own_thread():
    class Subject(KeyedBolt):
        def stray(self):
            with pytest.raises(InvalidEmit, match="no call"):
                self.emit(["stray"])
            self.counter("refused").inc()

        async def process(self, tup, state):
            thread = threading.Thread(target=self.stray)
            thread.start()
            await asyncio.to_thread(thread.join)
            self.emit(["own"])

        close = stray

    bolt = KeyedHarness(Subject(), "user").feed(ANN).close()
    assert (bolt.emitted, bolt.counters) == ([["own"]], {"refused": 2})


def test_a_missing_hook_stops_the_run():
    with pytest.raises(Fatal, match="must define on_timer"):
        harness(remind).feed(ANN | {"at": 1}).finish()


def take_turns(start, code, *turns, **options):
    host = start("class Subject(KeyedBolt):" + code, **OFFER, **options)
    host.send(op="turns", id=0, turns=turns)
    return host


def calls(*values):
    return [[0, time, [value]] for time, value in enumerate(values)]


def test_what_a_bolt_keeps_is_not_refilled_for_the_next_turn(start, codec):
    code = """
        kept = []

        def process(self, tup, state):
            self.kept.append((tup, state))
            if tup["value"] == "fail":
                raise ValueError
            if tup["value"] == "stale":
                self.kept[0][1].value = "leaked"
            state.value = [[each.id, each.time, each["value"]] for each, _ in self.kept]
    """
    turns = [[[1], None, calls("a", "b")], [[2], None, calls("fail")], [[3], None, calls("stale")]]
    host = take_turns(start, code, *turns, [[4], None, calls("c")], codec=codec).finish()
    kept = [[0, 0, "a"], [0, 1, "b"], [1, 0, "fail"], [2, 0, "stale"], [3, 0, "c"]]
    assert host.all_of("results") == [[0, kept[:2]], [3, kept]]
    assert "call has returned" in host.errors[1]


def test_a_turn_asks_the_host_for_nothing_that_it_knows(start):
    code = """
        def process(self, tup, state):
            counts = state.map("counts")
            counts["k"] = state.value = counts.get("k", 0) + 1
            if tup["value"] == "last":
                state.value = [state.value, list(state.list("log"))]
    """
    host = take_turns(start, code, [[1], None, calls("a", "b", "last")])
    host.until(lambda: host.has("fetch")).send(op="entries", answer=[1, [["k", 5]], None])
    host.until(lambda: host.has("fetch")[1:]).send(op="entries", answer=[1, [[0, "x"]], None])
    assert host.finish().all_of("results") == [[0, [8, ["x"]], 3, []]]
    assert [fetch[3] for fetch in host.has("fetch")] == ["get", "page"]


def test_a_result_that_fits_no_frame_fails_alone(start, codec):
    code = """
        def process(self, tup, state):
            state.value = "x" * tup["value"]
    """
    turns = [[[size], None, calls(size)] for size in (1, 9000, 2)]
    host = take_turns(start, code, *turns, codec=codec, max_frame_bytes=4096).finish()
    assert (host.all_of("results"), host.failed) == ([[0, "x"], [2, "xx"]], [1])
    assert "max_frame_bytes (4096)" in host.errors[0]
    assert host.progress == (3, 3)


def test_a_slow_call_holds_back_no_earlier_result(start):
    code = """
        def process(self, tup, state):
            while tup["value"] == "wait" and not os.path.exists("go"):
                time.sleep(0.005)
    """
    host = take_turns(start, code, [[1], 7, calls("a")], [[2], 8, calls("wait")])
    host.until(lambda: host.progress == (2, 1))
    assert host.all_of("results") == [[0, 7]]
    host.release()
    host.next_id = 2
    assert host.tick().finish().progress == (3, 3)
