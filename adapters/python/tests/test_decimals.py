"""Decimals: floats to the bolt, and their digits to the next component."""

import copy
import json
import pickle
import sqlite3
from decimal import Decimal

import msgpack
import pytest

from polybolt import Bolt, _decimals, exact
from polybolt.testing import BoltHarness, feed

AMOUNT = Decimal("90071992547409.93")


class Maps(Bolt):
    def __init__(self, function):
        self.function = function

    def process(self, tup):
        self.emit([self.function(tup["value"])])


@pytest.fixture(params=["json", "msgpack"])
def codec(request):
    return request.param


def through(function, value, codec):
    result = feed(Maps(function), {"value": value}, codec=codec)
    assert result.errors == []
    return result.emitted[0][0]


def test_a_decimal_is_a_float_in_every_way(codec):
    def uses(price):
        database = sqlite3.connect(":memory:")
        stored = database.execute("select ?", [price]).fetchone()[0]
        database.close()
        found = {19.9: "found"}[price]
        pickled = pickle.loads(pickle.dumps(price))
        return [type(price).__name__, f"{price}", json.dumps(price), found, stored, pickled]

    assert through(uses, Decimal("19.90"), codec) == ["float", "19.9", "19.9", "found", 19.9, 19.9]


def test_the_digits_follow_the_float_wherever_it_is_put(codec):
    def moves(order):
        return {"total": (max(order["prices"]),), "copy": copy.deepcopy(order)}

    order = {"prices": [Decimal("19.90"), Decimal("19.99"), AMOUNT, 0.5]}
    assert repr(through(moves, order, codec)) == repr({"total": [AMOUNT], "copy": order})


def test_an_equal_float_does_not_take_the_digits(codec):
    emitted = through(lambda it: [round(it, 2), 19.9, it], Decimal("19.899999999999999"), codec)
    assert repr(emitted) == "[19.9, 19.9, Decimal('19.899999999999999')]"


def test_exact_reads_every_sort_of_number(codec):
    numbers = [AMOUNT, Decimal("1.50"), 0.1, 7, 2**70, "2.50"]
    texts = through(lambda values: [str(exact(each)) for each in values], numbers, codec)
    assert texts == [str(number) for number in numbers]


@pytest.mark.parametrize(
    ("value", "error"), [(None, TypeError), (True, TypeError), ("a", ValueError)]
)
def test_exact_refuses_what_is_no_number(value, error):
    with pytest.raises(error):
        exact(value)


def test_digits_last_as_long_as_their_float_and_no_longer(codec):
    kept = []
    harness = BoltHarness(Maps(lambda it: kept.append(it) if it == 0.5 else None), codec=codec)
    harness.feed({"value": Decimal("0.500")})
    harness.feed(*({"value": Decimal(f"{number}.10")} for number in range(2000)))
    assert len(_decimals.digits_by_id) < 200
    assert str(exact(kept[0])) == "0.500"


EMITS = """
    from decimal import Decimal

    class Subject(Bolt):
        def process(self, tup):
            self.emit([2**70 if tup["value"] == "large" else Decimal(tup["value"])])
"""


def test_decimals_and_large_integers_go_out_as_ext_values(start):
    host = start(EMITS, decimals=True).tuples("19.90", "0E-8", "1E+3", "large", "-Inf").finish()
    texts = [b"19.90", b"0.00000000", b"1E+3", b"%d" % 2**70]
    assert host.emitted == [*(msgpack.ExtType(1, text) for text in texts), float("-inf")]


def test_a_host_that_offers_no_decimals_is_sent_none(start, mode):
    host = start(EMITS, **mode).tuples("19.90", "large").finish()
    assert (host.emitted, host.failed) == ([], [0, 1])
    assert all("this host carries no decimals" in error for error in host.errors)
