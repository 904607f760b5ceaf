"""Trying later, and a tuple's origin. The conformance cases cover the wire."""

import asyncio
import pickle

import pytest

from polybolt import Bolt, Retry, Tuple
from polybolt.testing import BoltHarness, feed


class Later(Bolt):
    def process(self, tup):
        raise Retry(after=tup["seconds"])


@pytest.mark.parametrize(("after", "waited"), [(1.5, 1.5), (0.0001, 0.001), (4.35, 4.35), (-3, 0)])
def test_a_delay_is_rounded_up_and_is_no_failure(after, waited):
    result = feed(Later(), {"seconds": after})
    assert result.retried == [({"seconds": after}, waited)]
    assert result.failed == result.acked == result.errors == []


@pytest.mark.parametrize("after", ["2", None, float("nan"), float("inf")])
def test_a_delay_that_is_no_number_fails_the_tuple(after):
    result = feed(Later(), {"seconds": after})
    assert result.retried == []
    assert "`after` is a finite number of seconds" in result.errors[0]


def test_a_retry_counts_inside_a_task_group_and_survives_a_process_pool():
    class Grouped(Bolt):
        async def process(self, tup):
            async def ask():
                raise pickle.loads(pickle.dumps(Retry(after=2, why="busy")))

            async with asyncio.TaskGroup() as group:
                group.create_task(ask())

    assert feed(Grouped(), [1]).retried == [([1], 2)]


def test_an_origin_is_read_by_key_or_attribute_and_names_what_is_not_carried():
    class Places(Bolt):
        def process(self, tup):
            self.emit([tup.origin and [tup.origin.offset, tup.origin["headers"]]])
            if tup["more"]:
                self.emit([tup.origin.topic])

    origin = {"offset": 7, "headers": {"trace": b"\xff"}}
    harness = BoltHarness(Places()).feed({"more": False}).feed({"more": True}, origin=origin)
    assert harness.emitted == [[None], [[7, {"trace": b"\xff"}]]]
    assert "no 'topic': its spout's `carry` has ['offset', 'headers']" in harness.errors[0]


def test_a_pickled_tuple_keeps_its_origin():
    tup = Tuple(1, "source", "default", 2, {"a": 1}, {"offset": 7})
    assert pickle.loads(pickle.dumps(tup)).origin.offset == 7
