"""A contender whose totals or Nexmark answers are wrong gets no figure."""

import json
from collections import Counter
from unittest.mock import Mock

import pytest

from benches.checks import RunFailed, check_each_total, check_rows
from benches.nexmark.answers import QUERIES, database, right_rows, written_rows
from benches.nexmark.events import Auction, Bid, Person, encode, generate

EVENTS = [
    Person(1, "ann", "Bend", "OR", 1000),
    Person(2, "bob", "Tucson", "AZ", 9000),
    Auction(7, 1, 10, 3000, 2000),
    Auction(8, 2, 10, 30_000, 10_000),
    Bid(7, 2, 900, 1999),
    Bid(7, 2, 5, 3000),
    Bid(8, 2, 10, 13_000),
]


def record(key, value):
    return Mock(key=lambda: key, value=lambda: value and json.dumps(value))


@pytest.mark.parametrize(
    "stored", [[(0, 5)], [(0, 5), (2, 8)], [(0, 5), (2, 7), (2, 7)], [(0, 5), (2, 7), (3, 1)]]
)
def test_a_total_that_is_missing_wrong_doubled_or_a_strangers_fails(stored):
    check_each_total([(2, 7), (0, 5)], [5, 0, 7])
    with pytest.raises(RunFailed):
        check_each_total(stored, [5, 0, 7])


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        ("q3", [("ann", "Bend", "OR", 7)]),
        ("q4", [(10, 7.5)]),
        ("q7", [(7, 2, 900, 1999), (8, 2, 10, 13_000)]),
        ("q8", [(1, "ann", 0)]),
        ("q11", [(2, 2, 1999, 13_000), (2, 1, 13_000, 23_000)]),
    ],
)
def test_the_right_answers_respect_each_bound(query, rows):
    assert right_rows(database(EVENTS), QUERIES[query]) == Counter(rows)


def test_the_last_record_of_a_key_counts_and_one_with_no_key_may_not_repeat():
    query = QUERIES["q5"]
    wanted = right_rows(database([Bid(7, 0, 1, 0), Bid(8, 0, 1, 1)]), query)
    rows = [{"window_end": end, "auction": [7, 8], "bids": 1} for end in range(2000, 10_001, 2000)]
    stale = {**rows[0], "auction": 9}
    updated = [record(b"a", stale), record(b"b", stale), record(b"a", rows), record(b"b", None)]

    check_rows(written_rows(updated, query), wanted)
    with pytest.raises(RunFailed, match="2 are wrong or repeated"):
        check_rows(written_rows([record(None, row) for row in [*rows, rows[0]]], query), wanted)


def test_events_have_nexmarks_proportions_and_sizes():
    sizes = Counter((type(event), len(encode(event))) for event in generate(500, with_bids=True))
    assert sizes == {(Person, 200): 10, (Auction, 500): 30, (Bid, 100): 460}
