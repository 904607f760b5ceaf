"""What each query should give, by SQLite, and what a contender's output topic says."""

import json
import sqlite3
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from confluent_kafka import Message

from benches.checks import Row
from benches.nexmark.events import TABLES, Event


class Query(NamedTuple):
    tables: Sequence[str]
    columns: Sequence[str]
    sql: str


QUERIES = {
    # Who in three states sells in one category?
    "q3": Query(
        ("person", "auction"),
        ("name", "city", "state", "auction"),
        """SELECT name, city, state, auction.id FROM auction JOIN person ON seller = person.id
           WHERE category = 10 AND state IN ('OR', 'ID', 'CA')""",
    ),
    # The mean winning price of each category.
    "q4": Query(
        ("auction", "bid"),
        ("category", "price"),
        """SELECT category, avg(best) FROM (
             SELECT category, max(price) AS best FROM bid JOIN auction ON bid.auction = id
             WHERE bid.time BETWEEN auction.time AND expires GROUP BY id)
           GROUP BY category""",
    ),
    # The auctions with the most bids in the last 10 s, every 2 s.
    "q5": Query(
        ("bid",),
        ("window_end", "auction", "bids"),
        """WITH back(ms) AS (VALUES (0), (2000), (4000), (6000), (8000)),
           panes AS (
             SELECT time / 2000 * 2000 AS pane, auction, count(*) AS n FROM bid GROUP BY 1, 2),
           counts AS (
             SELECT pane - ms AS start, auction, sum(n) AS n FROM panes, back GROUP BY 1, 2)
           SELECT start + 10000, auction, n
           FROM (SELECT *, max(n) OVER (PARTITION BY start) AS most FROM counts)
           WHERE n = most""",
    ),
    # The highest bid of each 10 s.
    "q7": Query(
        ("bid",),
        ("auction", "bidder", "price", "time"),
        """SELECT auction, bidder, price, time FROM bid WHERE (time / 10000, price) IN (
             SELECT time / 10000, max(price) FROM bid GROUP BY 1)""",
    ),
    # Who opened an auction in the same 10 s in which they joined?
    "q8": Query(
        ("person", "auction"),
        ("id", "name", "window_start"),
        """SELECT DISTINCT person.id, name, person.time / 10000 * 10000
           FROM auction JOIN person ON seller = person.id
           WHERE person.time / 10000 = auction.time / 10000""",
    ),
    # The bids in each session of a bidder, which ends after 10 s without one.
    "q11": Query(
        ("bid",),
        ("bidder", "bids", "window_start", "window_end"),
        """WITH gaps AS (
             SELECT bidder, time, time - lag(time, 1, 0) OVER own >= 10000 AS opens FROM bid
             WINDOW own AS (PARTITION BY bidder ORDER BY time)),
           sessions AS (
             SELECT *, sum(opens) OVER (PARTITION BY bidder ORDER BY time) AS n FROM gaps)
           SELECT bidder, count(*), min(time), max(time) + 10000 FROM sessions
           GROUP BY bidder, n""",
    ),
}


def database(events: Sequence[Event]) -> sqlite3.Connection:
    db = sqlite3.connect(":memory:")
    for kind, table in TABLES.items():
        db.execute(f"CREATE TABLE {table}({', '.join(kind._fields)})")
        insert = f"INSERT INTO {table} VALUES ({', '.join('?' * len(kind._fields))})"
        db.executemany(insert, (event for event in events if type(event) is kind))
    return db


def right_rows(db: sqlite3.Connection, query: Query) -> Counter[Row]:
    return Counter(map(_rounded, db.execute(query.sql)))


def written_rows(records: Iterable[Message], query: Query) -> Counter[Row]:
    """A record with a key replaces the last with that key. Its value is a row, or a list."""
    latest = {record.key() or number: record.value() for number, record in enumerate(records)}
    rows: Counter[Row] = Counter()
    for value in map(json.loads, filter(None, latest.values())):
        for row in value if isinstance(value, list) else [value]:
            rows.update(_rounded(map(each.get, query.columns)) for each in _unnested(row))
    return rows


def _unnested(row: Mapping[str, Any]) -> Iterator[Mapping[str, Any]]:
    """Auctions that tie may share a row."""
    if isinstance(row.get("auction"), list):
        yield from ({**row, "auction": auction} for auction in row["auction"])
    else:
        yield row


def _rounded(row: Iterable[object]) -> Row:
    return tuple(round(value, 3) if isinstance(value, float) else value for value in row)
