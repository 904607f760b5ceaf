"""Window bolts and their harness. The conformance cases cover the wire."""

import asyncio
import random
from collections import defaultdict
from datetime import timedelta

import pytest

from polybolt import Fatal, Window, WindowBolt
from polybolt.testing import WindowHarness


def ms(count):
    return timedelta(milliseconds=count)


class Times(WindowBolt):
    def init(self):
        return []

    def add(self, times, tup):
        times.append(tup.time)
        if tup["k"] == "bad" and tup.time == 2:
            raise ValueError
        return times

    def merge(self, first, second):
        return first + second

    def result(self, times, window):
        self.emit([*window.key, window.start, window.end, sorted(times)])
        if window.key == ["worse"]:
            raise ValueError


def fed(harness, *times, k="a"):
    for time in times:
        harness.feed({"k": k}, time=time)
    return harness


@pytest.mark.parametrize(("size", "every"), [(10, 10), (10, 5), (10, 4)])
def test_each_window_has_the_tuples_that_came_while_it_was_open(size, every):
    chance, expected, late = random.Random(size * every), defaultdict(list), 0
    windows = WindowHarness(Times(), "k", size=ms(size), every=ms(every))
    for watermark in range(-30, 60):
        k, time = chance.choice("ab"), watermark + chance.randrange(-15, 15)
        fed(windows.advance_watermark(watermark), time, k=k)
        starts = [s for s in range(-20 * every, 99, every) if s <= time < s + size > watermark]
        late += not starts
        for start in starts:
            expected[k, start, start + size].append(time)
    rows = sorted([*window, sorted(times)] for window, times in expected.items())
    assert sorted(windows.finish().emitted) == rows
    assert len(windows.late) == late > 0


def test_a_tuple_between_two_sessions_joins_them():
    sessions = fed(WindowHarness(Times(), "k", gap=ms(10)), 0, 18, 28)
    assert [window.start for window in sessions.open_windows] == [0, 18, 28]
    assert fed(sessions, 9).advance_watermark(27).emitted == []
    assert sessions.advance_watermark(28).emitted == [["a", 0, 28, [0, 9, 18]]]
    assert fed(sessions, 27).late == [{"k": "a"}]
    assert sessions.open_windows == [Window(["a"], 28, 38)]


def test_a_hook_that_raises_is_undone():
    windows = fed(WindowHarness(Times(), "k", size=ms(10)), 1, 2, 3, k="bad")
    assert fed(windows, 1, k="worse").finish().emitted == [["bad", 0, 10, [1, 3]]]
    assert windows.failed == [{"k": "bad"}, Window(["worse"], 0, 10)]


def test_hooks_may_be_async():
    class Slow(Times):
        async def add(self, times, tup):
            return await asyncio.sleep(0, [*times, tup.time])

        async def result(self, times, window):
            self.emit([await asyncio.sleep(0, times)])

    with WindowHarness(Slow(), "k", size=ms(10)) as windows:
        assert fed(windows, 1, 2).finish().emitted == [[[1, 2]]]


def test_an_add_that_returns_nothing_stops_the_run():
    class InPlace(Times):
        def add(self, times, tup):
            times.append(tup.time)

    with pytest.raises(Fatal, match=r"InPlace\.add must return the accumulator"):
        fed(WindowHarness(InPlace(), "k", size=ms(10)), 1)


def test_an_accumulator_must_be_a_value():
    class Members(Times):
        def add(self, times, tup):
            return {*times, tup.time}

    windows = fed(WindowHarness(Members(), "k", size=ms(10)), 1)
    assert "the accumulator holds a value of type set" in windows.errors[0]
    assert windows.open_windows == []
