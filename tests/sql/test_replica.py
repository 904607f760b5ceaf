"""Debezium's change events, applied to each database."""

import datetime as dt
import io
import json
from decimal import Decimal

import fastavro
import pytest

from tests.sql.events import DECIMAL, UNAVAILABLE, Log, in_base64, struct, typed
from tests.sql.topologies import AT_LEAST_ONCE, EXACTLY_ONCE
from tests.support import Record, json_lines
from tests.support.databases import sqlite_database
from tests.support.registry import Registry

LARGE = "x" * 12_000
PLAIN = {"n": typed("int32"), "big": typed("string")}


def replica_topology(kafka, topic, database, *, format="json", spout=None, **sql):
    changes = {
        "kafka": {"topics": [topic], "group": topic},
        "format": {"debezium": format},
        "dead_letters": {"file": {"path": "dead.jsonl"}},
    }
    return {
        "name": topic,
        "kafka": {"brokers": kafka.address},
        "spouts": {"changes": changes | (spout or {})},
        "sinks": {
            "out": {"inputs": ["changes"], "sql": {"url": database.url, "table": "t", **sql}}
        },
    }


@pytest.fixture
def apply(kafka, run_host, tmp_path):
    """apply(database, records) runs them in that order, and returns each dead letter's error."""

    def run(database, records, top=AT_LEAST_ONCE, **settings):
        topic = kafka.new_topic()
        kafka.produce(topic, records)
        (tmp_path / "dead.jsonl").unlink(missing_ok=True)
        run_host(replica_topology(kafka, topic, database, **settings) | top, "--until-end")
        return {dead["offset"]: dead["error"] for dead in json_lines(tmp_path / "dead.jsonl")}

    return run


def rows(database):
    return database.run("SELECT * FROM t ORDER BY id")


def test_an_unchanged_large_column_keeps_its_value(database, apply):
    binary = "bytea" if database.product == "postgres" else "blob"
    database.run(f"CREATE TABLE t (id int PRIMARY KEY, n int, big text NOT NULL, raw {binary})")
    log = Log(PLAIN | {"raw": typed("bytes")})
    whole = {"big": LARGE, "raw": in_base64(b"\xff\x00")}
    unchanged = {"big": UNAVAILABLE, "raw": in_base64(UNAVAILABLE.encode())}
    assert apply(database, [log.write("r", id, n=0, **whole) for id in (1, 2, 3)]) == {}

    changes = [
        log.write("u", 1, n=1, **unchanged),
        # These meet in one write.
        log.write("u", 2, n=1, **unchanged | {"big": "new"}),
        log.write("u", 2, n=2, **unchanged),
        log.write("c", 4, n=0, **whole),
        log.write("u", 4, n=1, **unchanged),
    ]
    # The key changes twice, and the partitions of the new keys are read first.
    out_of_3, into_5 = log.move(3, 5, n=1, **unchanged)
    out_of_5, into_6 = log.move(5, 6, n=2, **unchanged)
    changes += [into_6, log.write("u", 6, n=3, **unchanged), into_5, out_of_5, out_of_3]
    changes += [log.tombstone(3), log.write("c", 3, n=9, big="other", raw=None)]
    expected = [(1, 1, LARGE), (2, 2, "new"), (3, 9, "other"), (4, 1, LARGE), (6, 3, LARGE)]
    expected = [(*row, None if row[0] == 3 else b"\xff\x00") for row in expected]
    assert apply(database, changes, EXACTLY_ONCE) == {}
    assert rows(database) == expected

    # A replay changes nothing, and an update of a row that was never there is no silent loss.
    dead = apply(database, [*changes, log.write("u", 7, n=1, **unchanged)])
    assert rows(database) == expected
    assert list(dead) == [len(changes)]
    assert "has no row to take it from" in dead[len(changes)]


def test_a_truncate_takes_effect_at_its_place_in_the_sources_log(database, apply):
    database.run("CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (99, 0)")
    log = Log(PLAIN)
    early, late, reused = (log.write("c", id, n=0) for id in (1, 2, 3))
    truncate = log.truncate()
    ahead, again, behind = (log.write("c", id, n=1) for id in (4, 3, 5))
    gone = [log.write("c", 6, n=1), log.delete(6), log.write("c", 7, n=1), log.tombstone(7)]
    assert apply(database, [early, reused, ahead, again, truncate, late, behind, *gone]) == {}
    assert rows(database) == [(3, 1), (4, 1), (5, 1)]


TYPES = {
    "price": ("numeric(12, 2)", typed("bytes", DECIMAL, scale="2"), "1234", "-26588.24"),
    "unscaled": (
        "numeric",
        typed("struct", "io.debezium.data.VariableScaleDecimal"),
        {"scale": 20, "value": in_base64(10**30 + 1)},
        "10000000000.00000000000000000001",
    ),
    "coarse": ("timestamp(3)", typed("int64", "Timestamp"), 86_400_123, "1970-01-02 00:00:00.123"),
    "fine": (
        "timestamp",
        typed("int64", "MicroTimestamp"),
        10**15 + 1,
        "2001-09-09 01:46:40.000001",
    ),
    "endless": ("timestamp", typed("int64", "MicroTimestamp"), 2**63 - 1, "infinity"),
    "never": ("date", typed("int32", "Date"), -2_147_472_691, "-infinity"),
    "ides": ("date", typed("int32", "Date"), -735_160, "0044-03-15 BC"),
    "raw": ("bytea", typed("bytes"), "AP8=", "\\x00ff"),
    "clock": ("time", typed("int64", "MicroTime"), 32_400_123_456, "09:00:00.123456"),
    "span": ("interval", typed("int64", "MicroDuration"), -90_000_500_000, "-1 days -01:00:00.5"),
    "bits": ("bit(10)", typed("bytes", "io.debezium.data.Bits", length="10"), "BQ==", "0000000101"),
    "odd": ("real", typed("float"), "NaN", "NaN"),
    "days": ("date[]", typed("array") | {"items": typed("int32", "Date")}, [1], "{1970-01-02}"),
    "spot": ("point", struct({}), {"x": 1.5, "y": 2.0, "wkb": "AQ==", "srid": None}, "(1.5,2)"),
}


@pytest.fixture
def typed_table(postgres):
    database = postgres.new_database()
    columns = ", ".join(f"{name} {type}" for name, (type, *_) in TYPES.items())
    database.run(f"CREATE TABLE t (id int PRIMARY KEY, {columns})")
    return database


@pytest.mark.parametrize("has_schema", [True, False])
def test_logical_types_become_the_sources_values(typed_table, apply, has_schema):
    log = Log({name: column[1] for name, column in TYPES.items()} if has_schema else None)
    record = log.write("c", 1, **{name: column[2] for name, column in TYPES.items()})
    assert apply(typed_table, [record], **({} if has_schema else {"decimals": "base64"})) == {}
    [row] = typed_table.run(f"SELECT {', '.join(f'{name}::text' for name in TYPES)} FROM t")
    assert row == tuple(column[3] for column in TYPES.values())


def test_json_without_its_schema_is_never_guessed_at(typed_table, apply):
    log = Log()
    unclear = [log.write("c", 1, price="1234"), log.write("c", 2, fine=1_706_691_600_123)]
    far = log.write("c", 4, coarse=327_416_947_200_000)
    dead = apply(typed_table, [*unclear, far, log.write("c", 3, price="12.30")])
    assert "`value.converter.schemas.enable=true`" in dead[0]
    assert "`decimals`" in dead[0]
    assert "milliseconds or microseconds" in dead[1]
    assert "`cast`" in dead[1]
    assert "`cast`" in dead[2]
    assert apply(typed_table, unclear, decimals="text", cast={"fine": "epoch_ms"}) == {}
    assert typed_table.run("SELECT price, fine FROM t ORDER BY id") == [
        (Decimal(1234), None),
        (None, dt.datetime(2024, 1, 31, 9, 0, 0, 123_000)),
        (Decimal("12.30"), None),
    ]


def test_avro_is_typed_by_the_names_that_connect_notes_in_its_schema(typed_table, apply):
    def record(name, **fields):
        listed = [{"name": name, "type": type} for name, type in fields.items()]
        return {"type": "record", "name": name, "fields": listed}

    price = {"type": "bytes", "logicalType": "decimal", "precision": 12, "scale": 2}
    coarse = {"type": "long", "connect.name": "io.debezium.time.Timestamp"}
    row = record("Value", id="int", price=price, fine=["null", coarse])
    source = record("Source", lsn="long")
    envelope = record(
        "Envelope", before=["null", row], after=["null", "Value"], source=source, op="string"
    )
    after = {"id": 1, "price": Decimal("-26588.24"), "fine": 1500}
    event = {"before": None, "after": after, "source": {"lsn": 1}, "op": "c"}
    with Registry() as registry:

        def framed(schema, value):
            body = io.BytesIO()
            fastavro.schemaless_writer(body, schema, value)
            return registry.add(schema["name"], schema).to_bytes(5) + body.getvalue()

        change = Record(framed(envelope, event), framed(record("Key", id="int"), {"id": 1}))
        assert apply(typed_table, [change], format={"avro": {"registry": registry.url}}) == {}
    assert typed_table.run("SELECT price::text, fine::text FROM t") == [
        ("-26588.24", "1970-01-01 00:00:01.5")
    ]


def test_protobuf_has_its_decimals_and_takes_its_times_from_the_columns(
    typed_table, run_host, tmp_path
):
    (tmp_path / "events.proto").write_text("""
        syntax = "proto3";
        import "confluent/type/decimal.proto";
        message Key { int32 id = 1; }
        message Envelope {
          message Value {
            message VariableScaleDecimal { int32 scale = 1; bytes value = 2; }
            int32 id = 1;
            confluent.type.Decimal price = 2;
            VariableScaleDecimal unscaled = 3;
            optional int64 fine = 4;
          }
          message Source { int64 lsn = 1; }
          Value after = 2;
          Source source = 3;
          string op = 4;
        }""")
    unscaled = {"scale": 1, "value": {"$bytes": in_base64(15)}}
    after = {"id": 1, "price": "-26588.24", "unscaled": unscaled, "fine": 10**15}
    line = {"key": {"id": 1}, "value": {"after": after, "source": {"lsn": 1}, "op": "c"}}
    (tmp_path / "in.jsonl").write_text(json.dumps(line) + "\n")
    key, value = ({"protobuf": {"file": "events.proto", "message": m}} for m in ("Key", "Envelope"))
    spout = {"kafka": {"topics": ["t"]}, "key_format": key, "format": {"debezium": value}}
    sink = {"inputs": ["in"], "sql": {"url": typed_table.url, "table": "t"}}
    topology = {"name": "protobuf", "spouts": {"in": spout}, "sinks": {"out": sink}}
    run_host(topology, "--local", "--feed", "t=in.jsonl")
    assert typed_table.run("SELECT price::text, unscaled::text, fine::text FROM t") == [
        ("-26588.24", "1.5", "2001-09-09 01:46:40")
    ]


def test_a_column_is_followed_as_soon_as_the_replica_has_it(postgres, kafka, start_host):
    database, topic, log = postgres.new_database(), kafka.new_topic(), Log(PLAIN)
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY, n int, twice int GENERATED ALWAYS AS (2 * n) STORED)"
    )
    host = start_host(replica_topology(kafka, topic, database))
    kafka.produce(topic, [log.write("c", 1, n=1, twice=2, big="lost")])
    host.wait_until(lambda: rows(database), "the first row")
    host.wait_for_log("has no column `big`, so it is left out")
    database.run("ALTER TABLE t ADD big text")
    kafka.produce(topic, [log.write("c", 2, n=2, twice=4, big="kept")])
    host.wait_until(lambda: len(rows(database)) == 2, "the second row")
    assert rows(database) == [(1, 1, 2, None), (2, 2, 4, "kept")]


def test_a_run_may_begin_with_the_tombstone_of_a_decimal_key_in_text(database, apply):
    database.run(
        "CREATE TABLE t (id numeric(9) PRIMARY KEY)", "INSERT INTO t VALUES (1234), (5678)"
    )
    assert apply(database, [Log(PLAIN).tombstone("1234")]) == {}
    assert rows(database) == [(5678,)]


def test_sqlites_declared_types_explain_values_without_a_schema(apply, tmp_path):
    database, log = sqlite_database(tmp_path / "data.db"), Log()
    database.run("CREATE TABLE t (id int PRIMARY KEY, price NUMERIC(12, 2), n DECIMAL(9), at TIME)")
    clear = log.write("c", 1, price="1234", n=in_base64(7), at=32_400_123_456)
    dead = apply(database, [clear, log.write("c", 2, at=32_400_123)], decimals="base64")
    assert rows(database) == [(1, -26588.24, 7, "09:00:00.123456")]
    assert "milliseconds or microseconds" in dead[1]


def test_under_exactly_once_a_change_that_cannot_fit_is_rejected_before_its_batch(postgres, apply):
    database, log = postgres.new_database(), Log(PLAIN)
    database.run(
        "CREATE TYPE letter AS ENUM ('a')", "CREATE TABLE t (id letter PRIMARY KEY, n int NOT NULL)"
    )
    changes = [log.delete("b"), log.tombstone("b"), log.write("c", "a"), log.write("c", "a", n=1)]
    dead = apply(database, changes, EXACTLY_ONCE)
    assert rows(database) == [("a", 1)]
    assert ["invalid input value for enum" in dead[offset] for offset in (0, 1)] == [True, True]
    assert "no value for the column `n`" in dead[2]


@pytest.mark.parametrize("top", [AT_LEAST_ONCE, EXACTLY_ONCE], ids=["at_least", "exactly"])
def test_a_redriven_change_gives_way_to_its_keys_later_ones(postgres, kafka, run_host, top):
    database, topic, log = postgres.new_database(), kafka.new_topic(), Log(PLAIN)
    database.run("CREATE TABLE t (id int PRIMARY KEY, n smallint)")
    changes = [log.write("c", id, n=100_000) for id in (1, 2, 3)]
    changes += [log.delete(1), log.tombstone(1), log.write("u", 2, n=1)]
    changes += [log.write("c", 4, n=1), log.write("u", 4, n=100_000), log.write("u", 3, n=200_000)]
    kafka.produce(topic, changes)
    topology = replica_topology(kafka, topic, database) | top
    run_host(topology, "--until-end")
    assert rows(database) == [(2, 1), (4, 1)]

    database.run("ALTER TABLE t ALTER n TYPE int")
    run_host(topology, command="redrive")
    assert rows(database) == [(2, 1), (3, 200_000), (4, 100_000)]


@pytest.mark.parametrize("test", [["d", None], {"not": ["c", "u"]}, {"exists": False}])
def test_a_pick_that_misses_does_not_delete_as_a_tombstone_does(postgres, apply, test):
    database, log = postgres.new_database(), Log(PLAIN)
    database.run(
        "CREATE TABLE t (id int PRIMARY KEY, n int)", "INSERT INTO t VALUES (1, 0), (2, 0)"
    )
    outputs = ["key.payload.id", "value.op", "value.after.n"]
    spout = {"format": "json", "key_format": "json", "outputs": outputs}
    records = [log.write("u", 1, n=1), log.tombstone(2)]
    dead = apply(database, records, spout=spout, key=["id"], delete_when={"op": test})
    assert rows(database) == [(1, 0)]
    assert "it has no `value.op`, so `delete_when` would take it for a tombstone" in dead[0]


def test_a_sink_of_plain_rows_does_not_store_the_placeholder(postgres, write):
    database = postgres.new_database()
    database.run("CREATE TABLE t (id int PRIMARY KEY, big text)")
    dead = write(database, [{"id": 1, "big": LARGE}, {"id": 1, "big": UNAVAILABLE}], key=["id"])
    assert rows(database) == [(1, LARGE)]
    assert "format: {debezium" in dead[1]
