"""Disordered input through every kind of window, aggregate and join, against plain SQL."""

import json
import random
from contextlib import closing
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

import pytest

from tests.state.reference import AGGREGATES, CLICK, PAYMENT, USER, Reference
from tests.state.wiring import DAY, HOUR, MINUTE, START, Wiring, by, process, record
from tests.support import Record

# Times are whole steps, so that many are equal, and many fall on a window's bound.
STEP, STEPS = 10 * MINUTE, 500
LAG, GAP, WITHIN = 30 * MINUTE, 60 * MINUTE, 40 * MINUTE
USERS = ["ann", "bob", "é", 1, "1", None]
TIMES = {"field": "value.ts", "lag": f"{LAG}ms", "idle": "never", "max_skew": "30days"}
WITH_LATE = ("default", "late")


def fixed(size, every):
    first = (START - 2 * DAY) // every * every
    return [(start, start + size) for start in range(first, START + STEPS * STEP, every)]


def days_in_berlin(size):
    first = datetime(2025, 3, 20, tzinfo=ZoneInfo("Europe/Berlin"))
    midnights = [int((first + timedelta(days=n)).timestamp()) * 1000 for n in range(20)]
    return list(zip(midnights, midnights[size:], strict=False))


WINDOWS = {
    "tumbling": ({"size": "1h"}, fixed(HOUR, HOUR)),
    "hopping": ({"size": "3h", "every": "1h"}, fixed(3 * HOUR, HOUR)),
    "uneven": ({"size": "50m", "every": "20m"}, fixed(50 * MINUTE, 20 * MINUTE)),
    "days": ({"size": "1d", "time_zone": "Europe/Berlin"}, days_in_berlin(1)),
    "two days": ({"size": "2d", "every": "1d", "time_zone": "Europe/Berlin"}, days_in_berlin(2)),
    "sessions": ({"gap": f"{GAP}ms"}, None),
}


def disordered(chance, count, partitions):
    """Most are within the lag, some are beyond it, and a few are days behind."""
    for n in range(count):
        behind = chance.choices([0, 1, 3, 4, 9, 25, 280], [50, 20, 12, 8, 5, 3, 2])[0]
        ts = START + (n * STEPS // count - behind) * STEP
        yield {"user": chance.choice(USERS), "ts": ts, "part": chance.randrange(partitions)}


def generate(seed, partitions, tombstones):
    chance = random.Random(seed)
    scores = chance.sample(range(-500, 500), 700)
    clicks = [
        each
        | {"id": n, "score": scores[n], "page": chance.choice(["/", "/a", "/b", "/ü", None])}
        | {"cents": chance.choice([None, chance.randrange(-100, 1000), chance.randrange(10)])}
        for n, each in enumerate(disordered(chance, len(scores), partitions))
    ]
    payments = [
        each | {"payment": n, "paid": chance.randrange(100)}
        for n, each in enumerate(disordered(chance, 300, partitions))
    ]
    users = []
    for step in sorted(chance.sample(range(STEPS), 40)):
        user, ts = chance.choice(USERS[1:-1]), START + step * STEP
        since = None if tombstones and chance.random() < 0.3 else ts
        place = {"ts": ts, "part": USERS.index(user) % partitions}
        users.append({"user": user, "country": chance.choice("DFS"), "since": since, **place})
    return clicks, payments, users


def change(user):
    value = json.dumps(user) if user["since"] else None
    return Record(value, json.dumps(user["user"]), user["part"], user["ts"])


def wire(job, partitions, tasks):
    """With `tasks`, the streams first pass a bolt of that parallelism."""
    for name, fields in {"clicks": CLICK, "payments": PAYMENT}.items():
        spout = f"raw {name}" if tasks else name
        job.spout(spout, fields, partitions)
        job.topology["spouts"][spout]["event_time"] = TIMES
        if tasks:
            job.bolt(name, spout, written=(), **process("Relay", outputs=fields, parallelism=tasks))
    for name in ("users", "versions"):
        job.spout(name, USER, partitions)
    job.topology["spouts"]["versions"]["event_time"] = TIMES
    clicks, parallelism = by("clicks", "user"), max(tasks, 1)

    for name, (window, _) in WINDOWS.items():
        job.bolt(name, clicks, window=window, aggregate=AGGREGATES, written=WITH_LATE)
    for name in ("hopping", "sessions"):
        ids = process("Ids", outputs=["user", "start", "end", "ids"], parallelism=parallelism)
        job.bolt(f"{name} ids", clicks, window=WINDOWS[name][0], late="drop", **ids)
    updates = {**WINDOWS["hopping"][0], "emit": "updates", "late": "drop"}
    job.bolt("updates", clicks, window=updates, aggregate=AGGREGATES)
    daily = {"window": {"size": "1d"}, "aggregate": {"sum": {"sum": "sum"}}}
    job.bolt("hours by day", by("tumbling"), written=WITH_LATE, **daily)
    job.bolt("totals", clicks, aggregate=AGGREGATES)
    job.bolt("fresh", by("clicks", "page", "part"), dedupe={"within": "365days"})
    number = process("Number", outputs=["id", "number"], parallelism=parallelism)
    job.bolt("numbers", clicks, keyed={"order": "time"}, late="drop", **number)
    for kind in ("left", "inner"):
        job.bolt(
            f"{kind} table", clicks, by("users", "user"), join={"table": "users", "type": kind}
        )
        as_of = {"table": "versions", "as_of": True, "type": kind}
        job.bolt(f"{kind} as of", by("versions", "user"), clicks, join=as_of)
        streams = {"within": f"{WITHIN}ms", "type": kind}
        job.bolt(f"{kind} pairs", clicks, by("payments", "user"), join=streams, written=WITH_LATE)


def in_order(rows):
    """As text, in which 1 is neither "1" nor 1.0."""
    return sorted(json.dumps(row, sort_keys=True, ensure_ascii=False) for row in rows)


def assert_same(given, wanted, what):
    assert wanted, f"the input gives no case of {what}"
    assert in_order(given) == in_order(wanted), what


def latest(rows, key_fields):
    return {json.dumps(row[:key_fields]): row for row in rows}.values()


def check_windows(job, sql, summary):
    for name, (_, bounds) in WINDOWS.items():
        if bounds:
            sql.group_by_windows(bounds)
        else:
            sql.group_by_sessions(GAP)
        late = sql.clicks_in_no_window()
        assert_same(job.rows(name), sql.windows(), name)
        assert_same(job.rows(name, "late"), late, f"late for {name}")
        assert summary["bolts"][name]["late"] == len(late)
        if name in ("hopping", "sessions"):
            assert_same(job.rows(f"{name} ids"), sql.window_ids(), f"a window bolt, {name}")
        if name == "hopping":
            assert_same(latest(job.rows("updates"), 2), sql.windows(), "updates")
        if name == "tumbling":
            day = f"start / {DAY} * {DAY}"
            sums = sql.rows(f"SELECT {day}, {day} + {DAY}, sum(cents) FROM members GROUP BY 1")
            assert_same(job.rows("hours by day"), sums, "a window of windows")
            assert job.rows("hours by day", "late") == []


def check_keys(job, sql):
    assert_same(latest(job.rows("totals"), 1), sql.totals(), "running totals")
    firsts = "SELECT min(place) FROM clicks GROUP BY page, part"
    fresh = sql.rows(f"SELECT {', '.join(CLICK)} FROM clicks WHERE place IN ({firsts})")
    assert_same(job.rows("fresh"), fresh, "dedupe")
    number = "row_number() OVER (PARTITION BY user ORDER BY ts, part, place)"
    numbers = sql.rows(f"SELECT id, {number} FROM clicks WHERE ts >= mark")
    assert_same(job.rows("numbers"), numbers, "a keyed bolt in the order of time")


def check_joins(job, sql):
    late = sql.rows(
        """SELECT 'clicks', id FROM clicks WHERE ts < mark
           UNION ALL SELECT 'payments', payment FROM payments WHERE ts < mark"""
    )
    for kind in ("left", "inner"):
        assert_same(job.rows(f"{kind} table"), sql.table_join(kind, False), f"{kind} table")
        assert_same(job.rows(f"{kind} as of"), sql.table_join(kind, True), f"{kind} as of")
        assert_same(job.rows(f"{kind} pairs"), sql.stream_join(kind, WITHIN), f"{kind} pairs")
        given = job.rows(f"{kind} pairs", "late")
        ids = [[sender, tup.get("id", tup.get("payment"))] for sender, tup in given]
        assert_same(ids, late, f"late for {kind} pairs")


@pytest.mark.parametrize(
    ("partitions", "batch_size", "tasks"),
    [(None, 7, 0), (None, 10_000, 3), (3, 10_000, 0), (3, 41, 3), (5, 300, 1)],
    ids=lambda value: "file" if value is None else None,
)
def test_every_answer_is_that_of_sql(request, run_host, tmp_path, partitions, batch_size, tasks):
    kafka = request.getfixturevalue("kafka") if partitions else None
    clicks, payments, users = generate(batch_size + tasks, partitions or 1, tombstones=bool(kafka))
    job = Wiring(tmp_path, kafka, batch_size=batch_size)
    wire(job, partitions, tasks)
    for name, rows in {"clicks": clicks, "payments": payments}.items():
        job.send(f"raw {name}" if tasks else name, [record(row, row["part"]) for row in rows])
    for name in ("users", "versions"):
        job.send(name, map(change, users))

    host = run_host(job.topology, *(["--until-end", "--flush"] if kafka else []))

    sql = Reference(clicks, payments, users, LAG)
    with closing(sql.db):
        check_windows(job, sql, host.summary)
        check_keys(job, sql)
        check_joins(job, sql)
