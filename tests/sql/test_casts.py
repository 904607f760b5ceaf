"""Each column type takes a value whole, or rejects it. The digits' own edges are tested in Rust."""

import datetime as dt
import uuid
from decimal import Decimal

import pytest

from tests.sql.topologies import EXACTLY_ONCE

REJECTED = object()
NOON = dt.datetime(2026, 1, 31, 12, 0, 0, 250_000)
NOON_MS = 1_769_860_800_250
ID = uuid.UUID(int=17)

# For each product: the column's type, its `cast` or "round", and pairs of given and stored values.
SERVERS = [
    ("SMALLINT", None, [("42", 42), (7.0, 7), (7.5, REJECTED), (40000, REJECTED), ("", REJECTED)]),
    ("BIGINT", None, [(-(2**63), -(2**63)), (2**63, REJECTED)]),
    ("INT", "round", [(7.5, 8), ("-2.4", -2)]),
    ("NUMERIC(5,2)", None, [("1.50", Decimal("1.5")), (0.1, Decimal("0.1")), ("1.005", REJECTED)]),
    ("NUMERIC(5,2)", "round", [("1.005", Decimal("1.01")), ("999.995", REJECTED)]),
    ("DOUBLE PRECISION", None, [(0.1 + 0.2, 0.1 + 0.2), ("1e300", 1e300), (2**53 + 1, REJECTED)]),
    ("VARCHAR(3)", None, [("é😀é", "é😀é"), (12, "12"), ("abc ", REJECTED), ([1], "[1]")]),
    ("DATE", None, [("2026-01-31", NOON.date()), ("2026-01-31T01:00", REJECTED), (5, REJECTED)]),
    ("DATE", "epoch_days", [(20484, NOON.date()), ("-1", dt.date(1969, 12, 31))]),
    ("TIME(0)", None, [("12:00:00.5", REJECTED), ("12:00:00+02", REJECTED), ("x", REJECTED)]),
    ("TEXT", "epoch_ms", [(NOON_MS, "2026-01-31T12:00:00.250Z"), ("soon", REJECTED)]),
]
CASES = {
    "postgres": [
        *SERVERS,
        ("BOOLEAN", None, [("TRUE", True), (0, False), (2, REJECTED)]),
        ("REAL", None, [(0.1, 0.1), (0.123456789, REJECTED), ("Infinity", float("inf"))]),
        ("NUMERIC", None, [(2**64 - 1, 2**64 - 1), ("1e-30", Decimal("1e-30"))]),
        ("NUMERIC(2,-3)", None, [(12000, 12000), (12500, REJECTED)]),
        ("TEXT", None, [("a\0b", REJECTED), ({"a": [1, None]}, '{"a":[1,null]}')]),
        ("BYTEA", None, [("\\x41", b"\\x41")]),
        ("JSONB", None, [({"a": 1}, {"a": 1}), ('["x"]', ["x"]), ("x", REJECTED)]),
        ("JSONB", None, [({"a": "\0"}, REJECTED)]),
        ("TIMESTAMP", None, [("2026-01-31T14:00:00.25+02:00", NOON), ("now", REJECTED)]),
        ("TIMESTAMP(0)", "epoch_ms", [(NOON_MS, REJECTED)]),
        ("TIMESTAMPTZ", None, [("2026-01-31 12:00:00.25", NOON.replace(tzinfo=dt.UTC))]),
        ("TIMESTAMPTZ", "epoch_us", [(NOON_MS * 1000, NOON.replace(tzinfo=dt.UTC))]),
        ("UUID", None, [(str(ID), ID), ("17", REJECTED)]),
        ("VARCHAR(3)[]", None, [(['a"', "\\", None], ['a"', "\\", None]), (["long"], REJECTED)]),
        ("INT[]", None, [([[1, 2], [3, 4]], [[1, 2], [3, 4]]), ([[1], [2, 3]], REJECTED)]),
        ("BIT(3)", None, [("101", "101"), ("1010", REJECTED), ("1", REJECTED)]),
        ("TSVECTOR", None, [("cat", "'cat'"), ("'", REJECTED)]),
        ("code", None, [("ab", "ab"), ("abc", REJECTED), ("no", REJECTED)]),
        ("mood", None, [("glad", "glad"), ("sad", REJECTED)]),
        ("INT CHECK ({} > 0)", None, [(1, 1), (0, REJECTED)]),
    ],
    "mysql": [
        *SERVERS,
        ("BOOLEAN", None, [(True, 1), ("false", 0)]),
        ("BIGINT UNSIGNED", None, [(2**64 - 1, 2**64 - 1), (-1, REJECTED)]),
        ("FLOAT", None, [(0.1, 0.1), (0.123456789, REJECTED), ("NaN", REJECTED)]),
        ("TINYTEXT", None, [("a\0b", "a\0b"), ("é" * 128, REJECTED)]),
        ("VARCHAR(9) CHARACTER SET latin1", None, [("é", "é"), ("😀", REJECTED)]),
        ("BINARY(2)", None, [("é", "é".encode()), ("a", REJECTED)]),
        ("JSON", None, [([1], "[1]"), ("x", REJECTED)]),
        ("DATETIME(3)", None, [("2026-01-31T14:00:00.25+02:00", NOON), ("0000-00-00", REJECTED)]),
        ("DATETIME", "epoch_ms", [(NOON_MS, REJECTED)]),
        ("DATETIME", "round", [("2026-01-31T12:00:00.75", NOON.replace(microsecond=0))]),
        ("TIMESTAMP(3) NULL", "epoch_ms", [(NOON_MS, NOON), (-5000, REJECTED)]),
        ("ENUM('a', 'it''s')", None, [("it's", "it's"), ("1", REJECTED)]),
        ("INT CHECK ({} > 0)", None, [(1, 1), (0, REJECTED)]),
    ],
    "sqlite": [
        ("INTEGER", None, [("42", 42), (True, 1), (7.5, REJECTED), (2**63, REJECTED)]),
        ("REAL", None, [("0.1", 0.1), ("NaN", REJECTED), (2**53 + 1, REJECTED)]),
        ("NUMERIC", None, [("1.50", 1.5), ("7", 7), ("0.12345678901234567891", REJECTED)]),
        ("TEXT", None, [("007", "007"), (1.5, "1.5"), ({"a": [1]}, '{"a":[1]}')]),
        ("", None, [("007", "007"), (7, 7), (1.5, 1.5), ([1], "[1]")]),
        ("JSON", None, [([1], "[1]"), (1.5, 1.5), ("0.12345678901234567891", REJECTED)]),
        ("STRING", None, [("seven", "seven"), ("007", REJECTED)]),
        ("BLOB", None, [("é", "é".encode())]),
        ("BOOLEAN", None, [("true", 1), ("maybe", REJECTED)]),
        ("DATETIME", "epoch_ms", [(NOON_MS, "2026-01-31 12:00:00.25")]),
        ("TEXT", "epoch_days", [(20484, "2026-01-31")]),
        ("INT CHECK ({} > 0)", None, [(1, 1), (0, REJECTED)]),
    ],
}


# Under `exactly_once` a value that only the commit refused would stop the run.
@pytest.mark.parametrize(
    ("key", "top"), [([], {}), (["id"], EXACTLY_ONCE)], ids=["insert", "exactly_once"]
)
def test_a_value_is_stored_whole_or_rejected(database, write, key, top):
    columns = {f"c{number}": case for number, case in enumerate(CASES[database.product])}
    if database.product == "postgres":
        database.run(
            "CREATE DOMAIN code AS VARCHAR(2) CHECK (VALUE <> 'no')",
            "CREATE TYPE mood AS ENUM ('glad')",
        )
    types = ", ".join(f"{name} {kind.format(name)}" for name, (kind, _, _) in columns.items())
    database.run(f"CREATE TABLE t (id INT PRIMARY KEY, {types})")
    cases = [(name, *pair) for name, (_, _, pairs) in columns.items() for pair in pairs]
    rules = {name: rule for name, (_, rule, _) in columns.items() if rule}

    dead = write(
        database,
        [{"id": id, name: given} for id, (name, given, _) in enumerate(cases)],
        key=key,
        cast={name: rule for name, rule in rules.items() if rule != "round"},
        round=[name for name, rule in rules.items() if rule == "round"],
        top=top,
    )
    rows = {
        id: dict(zip(columns, row, strict=True)) for id, *row in database.run("SELECT * FROM t")
    }
    assert rows.keys() == set(range(len(cases))) - dead.keys()
    wrong = [
        (columns[name][0], given, dead.get(id) or rows[id][name])
        for id, (name, given, stored) in enumerate(cases)
        if (REJECTED if id in dead else rows[id][name]) != stored
    ]
    assert wrong == []


@pytest.mark.parametrize("key", [[], ["k"]], ids=["insert", "upsert"])
def test_every_byte_reaches_a_binary_column(database, run_host, tmp_path, key):
    kind = {"postgres": "BYTEA", "mysql": "VARBINARY(300)", "sqlite": "BLOB"}[database.product]
    database.run(f"CREATE TABLE t (k {kind} PRIMARY KEY)")
    line = bytes(range(256)).replace(b"\n", b"")
    (tmp_path / "in").write_bytes(line)
    spout = {"file": {"path": "in"}, "format": "bytes", "outputs": [{"k": "value"}]}
    sink = {"inputs": ["in"], "sql": {"url": database.url, "table": "t", "key": key}}
    run_host({"name": "bytes", "spouts": {"in": spout}, "sinks": {"out": sink}})
    assert database.run("SELECT k FROM t") == [(line,)]
