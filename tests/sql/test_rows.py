"""What reaches the table: inserts, upserts, sums, deletes, and bad rows."""

import json
import random

import pytest

from tests.sql.topologies import AT_LEAST_ONCE, EXACTLY_ONCE, table_topology

both_guarantees = pytest.mark.parametrize(
    "top", [AT_LEAST_ONCE, EXACTLY_ONCE], ids=["plain", "exactly_once"]
)
AWKWARD = ["", "\\N", "NULL", "a\tb\nc\rd\\", "\\.", "'); DROP TABLE t; --", '"{a,b}"', "é😀 ", "?"]


@both_guarantees
def test_any_text_arrives_as_it_is_under_any_name(database, write, top):
    table, key, text = 'odd "t" `?.x', "select", "a `b\" $1 ?'"
    schema = "main" if database.product == "sqlite" else f"{database.name} s"
    quoted = {name: '"{}"'.format(name.replace('"', '""')) for name in (table, text, schema)}
    if schema != "main":
        database.run(f"CREATE SCHEMA {quoted[schema]}")
    name = f"{quoted[schema]}.{quoted[table]}"
    database.run(f'CREATE TABLE {name} ("select" INT PRIMARY KEY, {quoted[text]} TEXT)')
    rows = list(enumerate([*AWKWARD, None]))
    records = [{key: number, text: value} for number, value in rows]

    assert write(database, records, table=f"{schema}.{table}") == {}
    assert database.run(f"SELECT * FROM {name} ORDER BY 1") == rows
    database.run(f"UPDATE {name} SET {quoted[text]} = 'old'")
    assert write(database, records, schema=schema, table=table, key=key, top=top) == {}
    assert database.run(f"SELECT * FROM {name} ORDER BY 1") == rows


@both_guarantees
def test_upserts_sums_and_deletes_keep_their_order(database, write, top):
    database.run(
        "CREATE TABLE t (shop VARCHAR(9), item BIGINT, sold BIGINT, note TEXT, "
        "PRIMARY KEY (item, shop))"
    )
    chance, records, expected = random.Random(7), [], {}
    for number in range(3000):
        # Neighbouring items are the same number as floats.
        key = chance.choice("xyz"), 2**60 + chance.randrange(40)
        record = {"shop": key[0], "item": chance.choice([int, str])(key[1])}
        if chance.random() < 0.15:
            # A delete needs only its key, so the rest may be anything.
            records.append(record | chance.choice([{"op": "d", "sold": "junk"}, {"op": None}]))
            expected.pop(key, None)
            continue
        sold, before = chance.choice([None, 1, 5, -2]), expected.get(key, [None])[0]
        records.append(record | {"op": "u", "sold": sold, "note": f"n{number}"})
        expected[key] = (before if sold is None else sold + (before or 0), f"n{number}")

    sql = {"key": ["shop", "item"], "add": ["sold"], "delete_when": {"op": ["d", None]}}
    assert write(database, records, top=top, **sql) == {}
    assert {row[:2]: row[2:] for row in database.run("SELECT * FROM t")} == expected


def test_columns_without_fields_keep_their_values_until_a_delete(database, write):
    database.run(
        "CREATE TABLE t (id INT PRIMARY KEY, userName TEXT, mark INT DEFAULT 0)",
        "INSERT INTO t VALUES (1, 'old', 9), (2, 'old', 9), (3, 'old', 9)",
    )
    gone = {"meta": {"flags": [True]}}
    records = [{"id": 1, "userName": "a"}, {"id": 2, **gone}, {"id": 2, "userName": "b"}]
    records += [{"id": 3, "userName": "c"}, {"id": 3, **gone}, {"id": 4, **gone}]
    assert write(database, records, key=["id"], delete_when={"meta.flags[0]": True}) == {}
    assert database.run("SELECT * FROM t ORDER BY id") == [(1, "a", 9), (2, "b", 0)]


def test_keys_are_equal_as_the_database_sees_them(database, write):
    if database.product == "postgres":
        database.run("CREATE EXTENSION citext")
    kind = {"postgres": "citext", "mysql": "VARCHAR(9)", "sqlite": "TEXT COLLATE NOCASE"}
    database.run(f"CREATE TABLE t (k {kind[database.product]} PRIMARY KEY, n INT)")
    records = [{"k": k, "n": n} for k, n in [("a", 1), ("b", 2), ("A", 3), ("B", 0), ("c", 0)]]
    records.append({"k": "C", "n": 4})
    assert write(database, records, key=["k"], delete_when={"n": 0}) == {}
    assert database.run("SELECT lower(k), n FROM t ORDER BY 1") == [("a", 3), ("c", 4)]


@pytest.mark.parametrize("key", [[], ["id"]], ids=["insert", "upsert"])
def test_bad_rows_go_alone_to_the_dead_letters(database, write, key):
    database.run(
        "CREATE TABLE owners (id INT PRIMARY KEY)",
        "INSERT INTO owners VALUES (1)",
        "CREATE TABLE t (id INT PRIMARY KEY, mail VARCHAR(20) UNIQUE, "
        "n INT NOT NULL CHECK (n >= 0), owner INT, FOREIGN KEY (owner) REFERENCES owners (id))",
    )
    records = [{"id": id, "mail": f"user-{id}", "n": id, "owner": 1} for id in range(4000)]
    faults = {
        0: ({"n": -1}, "constraint"),
        1: ({"n": None}, "cannot hold null: it is not null"),
        1500: ({"mail": "user-7"}, "unique|duplicate"),
        1501: ({"owner": 2}, "foreign key"),
        # More than the breaker allows in a row, but each between good ones.
        **{id: ({"n": "many"}, 'cannot hold "many"') for id in range(2000, 3000, 4)},
        3999: ({"n": 0.5}, "rounded"),
    }
    for id, (change, _) in faults.items():
        records[id] |= change

    dead = write(database, records, key=key)
    assert dead.keys() == faults.keys()
    for id, (_, words) in faults.items():
        assert any(word in dead[id].lower() for word in words.split("|")), dead[id]
    good = [tuple(record.values()) for record in records if record["id"] not in faults]
    assert database.run("SELECT * FROM t ORDER BY id") == good


@pytest.mark.parametrize("top", [AT_LEAST_ONCE, {}], ids=["plain", "exactly_once"])
def test_a_backlog_of_many_groups_keeps_its_order_and_its_bad_rows_apart(database, write, top):
    database.run("CREATE TABLE t (k INT PRIMARY KEY, last INT, n INT, padding TEXT)")
    # Some 2,000 of these rows fill a group.
    records = [{"k": id % 7, "last": id, "n": 1, "padding": "x" * 2000} for id in range(12_000)]
    bad = range(500, 12_000, 1000)
    for id in bad:
        records[id]["n"] = "many"

    assert list(write(database, records, key="k", add="n", top=top)) == list(bad)
    good = [[id for id in range(k, 12_000, 7) if id not in bad] for k in range(7)]
    expected = [(ids[-1], len(ids)) for ids in good]
    assert database.run("SELECT last, n FROM t ORDER BY k") == expected


def test_a_nil_key_and_a_sum_that_overflows_are_rejected(database, write):
    database.run("CREATE TABLE t (k VARCHAR(9) UNIQUE, n BIGINT)")
    records = [{"k": k, "n": n} for k, n in [("a", 2**63 - 2), (None, 1), ("a", 5), ("a", 2**62)]]
    dead = write(database, records, key=["k"], add=["n"], top=AT_LEAST_ONCE)
    assert list(dead) == [1, 2, 3]
    assert "part of the key" in dead[1]
    assert database.run("SELECT * FROM t") == [("a", 2**63 - 2)]


def test_inputs_with_different_fields_share_a_table(database, run_host, tmp_path):
    database.run("CREATE TABLE t (id INT PRIMARY KEY, a TEXT, b TEXT)")
    topology = table_topology(database.url, ["id", "a"], key=["id"])
    other = table_topology("", ["b", "id"], reader={"file": {"path": "more.jsonl"}})["spouts"]["in"]
    topology["spouts"]["more"] = other | {"dead_letters": None}
    topology["sinks"]["out"]["inputs"].append("more")
    (tmp_path / "in.jsonl").write_text(json.dumps({"id": 1, "a": "x"}))
    (tmp_path / "more.jsonl").write_text(json.dumps({"id": 1, "b": "y"}))
    run_host(topology)
    assert database.run("SELECT * FROM t") == [(1, "x", "y")]


def test_a_row_too_large_for_the_server_is_rejected(mariadb, write):
    database = mariadb.new_database()
    database.run("CREATE TABLE t (a LONGTEXT, b LONGTEXT)")
    half = "x" * (9 << 20)
    dead = write(database, [{"a": half, "b": half}, {"a": half, "b": "small"}])
    assert list(dead) == [0]
    assert "max_allowed_packet" in dead[0]
    assert database.run("SELECT length(a), b FROM t") == [(len(half), "small")]


def test_views_triggers_partitions_and_identities_take_rows(postgres, write):
    database = postgres.new_database()
    database.run(
        "CREATE TABLE base (id INT GENERATED ALWAYS AS IDENTITY PRIMARY KEY, n INT,"
        " twice INT NOT NULL) PARTITION BY RANGE (id)",
        "CREATE TABLE low PARTITION OF base FOR VALUES FROM (0) TO (10)",
        "CREATE FUNCTION fill() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN"
        " IF new.n = 13 THEN RAISE 'unlucky'; END IF; new.twice = 2 * new.n; RETURN new; END $$",
        "CREATE TRIGGER fill BEFORE INSERT ON base FOR EACH ROW EXECUTE FUNCTION fill()",
        "CREATE VIEW t AS SELECT id, n FROM base",
    )
    for table, id in [("t", 1), ("base", 2)]:
        records = [{"id": id, "n": 4}, {"id": 99, "n": 1}, {"id": 5, "n": 13}]
        dead = write(database, records, table=table)
        assert "no partition" in dead[1]
        assert "unlucky" in dead[2]
    assert database.run("SELECT * FROM base ORDER BY id") == [(1, 4, 8), (2, 4, 8)]
