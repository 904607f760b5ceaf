"""Values that a server would cut, round or misread. Each is compared as the server prints it."""

import json
import math
import random
import struct

import pytest

from tests.sql.topologies import EXACTLY_ONCE, table_topology
from tests.support import json_lines

REJECTED = "(rejected)"
NAN, INFINITY = math.nan, math.inf


class Bare(str):
    """JSON text, which is written to the input without quotes."""


def same(*texts):
    return [(text, text) for text in texts]


def same_number(*texts):
    return [(Bare(text), text) for text in texts]


def rejected(*values):
    return [(value, REJECTED) for value in values]


LONG, MONEY = Bare("1.234567890123456789"), Bare("90071992547409.93")
HUGE = Bare("12345678901234567890123456789")

# By product: a column's type, then its `cast` or "round" after a bar; and given and printed values.
EVERYWHERE = {
    "BIGINT": [
        (Bare("9007199254740993.0"), "9007199254740993"),
        (Bare("20.00"), "20"),
        (1e18, "1000000000000000000"),
        (NAN, None),
        *rejected(Bare("19.90"), HUGE, Bare("1234567890123456800.0"), INFINITY),
    ],
    "TEXT": [
        *same_number(LONG, MONEY, HUGE, "19.90", "[19.90]"),
        (NAN, None),
        ([NAN], "[null]"),
        *rejected([INFINITY]),
    ],
    "DOUBLE PRECISION": [(Bare("19.90"), "19.9"), *rejected(LONG, Bare("1e400"), "1e99999999999")],
    "DATE": [(NAN, None)],
}
SERVERS = {
    **EVERYWHERE,
    "NUMERIC(38,18)": [(LONG, LONG), (MONEY, MONEY + "0" * 16), *rejected(HUGE, INFINITY)],
    "NUMERIC(5,2)|round": [(LONG, "1.23")],
    "TIME(6)": [
        *same("12:30:00.000001"),
        ("4:05:06.000007 PM", "16:05:06.000007"),
        ("12:30:00.000001Z", "12:30:00.000001"),
        *rejected("1230", 1230, "now", "2024-01-31 12:30:00", "12:30 EST", "12:30:00 -02:00"),
        *rejected("23:59:60", "12:30:00.0000001", "12:30.5", ""),
    ],
    "TIME(0)|round": [("23:59:59.9", "23:59:59")],
    "TIME(0)|epoch_ms": [(45_000_000, "12:30:00"), *rejected(45_000_001, 1_769_860_800_000)],
    "TEXT|epoch_ns": [(1_706_691_600_123_456_789, "2024-01-31T09:00:00.123456789Z")],
}
POSTGRES = {
    **SERVERS,
    "NUMERIC": [
        *same_number(LONG, HUGE, "19.90", "20.0", "NaN", "Infinity", "-Infinity"),
        *same("NaN"),
    ],
    "NUMERIC(5,2)": [(NAN, "NaN"), *rejected("Infinity")],
    "REAL": [(NAN, "NaN"), (Bare("19.90"), "19.9")],
    "MONEY": [
        (Bare("92233720368547758.07"), "$92,233,720,368,547,758.07"),
        ("-1.5", "-$1.50"),
        (NAN, None),
        *rejected(Bare("92233720368547758.08"), "1.005"),
    ],
    "MONEY[]": [([1.5], "{$1.50}")],
    "OID": [(2**32 - 1, "4294967295"), *rejected(-1)],
    "JSONB": [
        *same_number(LONG, f"[{HUGE}, 19.90]"),
        ({"a": NAN}, '{"a": null}'),
        (NAN, None),
        *rejected(INFINITY, {"a": [-INFINITY]}),
    ],
    "JSON": same('{"a":  1.50}'),
    "DATE": [
        *same("infinity", "-infinity", "0044-03-15 BC", "4714-11-24 BC", "5874897-12-31"),
        ("Infinity", "infinity"),
        ("-0043-03-15", "0044-03-15 BC"),
        ("0000-02-29", "0001-02-29 BC"),
        ("+12000-02-29", "12000-02-29"),
        *rejected("4714-11-23 BC", "5874898-01-01", "12100-02-29", "0000-01-01 BC", "today"),
    ],
    "TIMESTAMP": [
        *same("infinity", "0044-03-15 12:00:00.5 BC", "294276-12-31 23:59:59.999999"),
        ("2024-01-31 09:00:00 UTC", "2024-01-31 09:00:00"),
        ("2024-01-31 09:00:00 +0100", "2024-01-31 08:00:00"),
        ("2024-01-31 09:00:00.5 +0100 CET", "2024-01-31 08:00:00.5"),
        ("9999-12-31T23:00:00-05:00", "10000-01-01 04:00:00"),
        *rejected("294277-01-01", "2024-01-31 09:00:00 EST", "epoch"),
    ],
    "TIMESTAMPTZ": [
        *same("-infinity", "0044-03-15 12:00:00+00 BC"),
        ("0001-01-01T00:00:00+01:00", "0001-12-31 23:00:00+00 BC"),
    ],
    "TIMESTAMP|epoch_ns": [
        (1_706_691_600_123_456_000, "2024-01-31 09:00:00.123456"),
        *same("infinity"),
        *rejected(1_706_691_600_123_456_789),
    ],
    "TIMESTAMP|epoch_s": [(253_402_300_799, "9999-12-31 23:59:59"), *rejected(1_706_691_600_000)],
    "TIME": [*same("24:00:00"), *rejected("24:00:01", "-01:00:00")],
    "TIMETZ": [
        *same("12:30:00.5+05:30", "00:00:00-15:59:59"),
        ("12:30", "12:30:00+00"),
        ("12:30:00 -0800", "12:30:00-08"),
        *rejected("12:30:00+16", "12:30:00 CET"),
    ],
    "INTERVAL": [
        *same("1 year 2 mons 3 days 04:05:06.78", "-1 years -2 mons +3 days -04:05:06.7"),
        *same("2562047788:00:54.775807", "178956970 years 7 mons"),
        ("P1Y2M3DT4H5M6.78S", "1 year 2 mons 3 days 04:05:06.78"),
        ("P-1Y-2M3DT-4H-5M-6.7S", "-1 years -2 mons +3 days -04:05:06.7"),
        ("PT-0.000001S", "-00:00:00.000001"),
        ("-P1DT1H", "-1 days -01:00:00"),
        ("P1.5W", "10 days 12:00:00"),
        ("@ 1 day 2 hours ago", "-1 days -02:00:00"),
        ("-1 day, 23:00:00", "-1 days +23:00:00"),
        ("-1h30m0.5s", "-01:30:00.5"),
        ("1.02:03:04", "1 day 02:03:04"),
        ("1-2 3 4:05:06", "1 year 2 mons 3 days 04:05:06"),
        *rejected("5", "P", "1.55 years", "0.5 us", "-1 2:03:04", "178956971 years", "soon"),
    ],
    "INTERVAL DAY": [*same("3 days"), *rejected("1 day 5 hours", "48 hours")],
    "INTERVAL DAY|round": [("1 day 5 hours", "1 day")],
    "INTERVAL YEAR": [("24 months", "2 years"), *rejected("13 months")],
    "INTERVAL YEAR TO MONTH": [("13 months", "1 year 1 mon"), *rejected("1 day")],
    "INTERVAL DAY TO HOUR": [*same("1 day 05:00:00"), *rejected("90 minutes")],
    "INTERVAL MINUTE": [("90 minutes", "01:30:00"), *rejected("61 s")],
    "INTERVAL(0)": [("2000 ms", "00:00:02"), *rejected("1500 ms")],
    "INTERVAL|epoch_us": [(-90_000_000_001, "-25:00:00.000001")],
    "INTERVAL DAY|epoch_days": [(3, "3 days")],
    "INT4RANGE": [*same("[1,5)", "empty", "(,)"), ("[1,5]", "[1,6)"), *rejected("[5,1)", "[1,5)x")],
    "NUMRANGE": same("[1.50,2.500]"),
    "DATERANGE": [
        *same("[2024-01-31,infinity)", '["0044-03-15 BC",)'),
        *rejected("[01/02/2024,)", "[today,)", "[2024-01-31 12:00,)"),
    ],
    "TSRANGE": [('["2024-01-31 12:00+02",)', '["2024-01-31 10:00:00",)')],
    "TSTZRANGE": [
        ("[2024-01-31 12:00,)", '["2024-01-31 12:00:00+00",)'),
        *rejected("[2024-01-31 12:00:00.0000001,)"),
    ],
    "TSTZMULTIRANGE": [*same("{}"), ("{(,2024-01-31), empty}", '{(,"2024-01-31 00:00:00+00")}')],
    "INT4RANGE[]": [(["[1,5)", None], '{"[1,5)",NULL}')],
    "NUMERIC[]": [(Bare("[19.90, NaN]"), "{19.90,NaN}")],
    "INT[]": [([1.0, NAN], "{1,NULL}"), ([], "{}")],
    "TEXT[]": [(["NULL", "", "a,b"], '{"NULL","","a,b"}')],
    "BYTEA[]": [(["A"], '{"\\\\x41"}')],
    "mood[]": [(["glad"], "{glad}"), *rejected(["sad"])],
    "pair": [
        *same("(,,)", r'(1.5,"a ""]\\","\\x41")'),
        *rejected("(1.25,,)", "(1)", "(,,,)", {"n": 1}),
    ],
    "pair[]": [(["(1.5,a,)"], '{"(1.5,a,)"}'), *rejected(["(1.25,,)"])],
    "HSTORE": [
        ({'a"': None}, '"a\\""=>NULL'),
        ('{"a": "1"}', '"a"=>"1"'),
        *same('"a"=>"b"'),
        *rejected("a", [1]),
    ],
    "BIT(1)": [(True, "1"), (0, "0")],
    "VARBIT(4)": [*same("", "0101"), *rejected(101, "10101")],
    "INET": [("::1", "::1/128"), *same("10.0.0.1/8"), *rejected("10.0.0.256")],
    "CIDR": [*same("10.0.0.0/8"), *rejected("10.0.0.1/8")],
    "MACADDR": same("08:00:2b:01:02:03"),
    "XML": [*same("<a>é</a>"), *rejected("<a>")],
    "POINT": same("(1.5,-2)"),
    "INT2VECTOR": same("1 2"),
}
MARIADB = {
    **SERVERS,
    "DOUBLE": [(NAN, None), *rejected(INFINITY)],
    "DECIMAL(30) UNSIGNED": [(HUGE, HUGE), (NAN, None), *rejected(-1, "NaN")],
    "FLOAT(10,2)": [(12345.67, "12345.67"), (12345.669921875, "12345.67"), *rejected(12345678.91)],
    "MEDIUMINT UNSIGNED": [(2**24 - 1, "16777215"), *rejected(2**24)],
    "YEAR": [(2155, "2155"), ("0000", "0000"), *rejected(24, 1900)],
    "BIT(8)": [(5, "5"), ("00000101", "5"), ("255", "255"), (True, "1"), *rejected("101", 256, -1)],
    "BIT(64)": [(2**64 - 1, str(2**64 - 1))],
    "SET('a', 'b')": [*same("", "a,b"), (["b", "a"], "a,b"), *rejected("3", 3, "A", "a ", "a,c")],
    r"ENUM('a\nb', 'x'',''y', 'c\\d', '😀')": [
        *same("a\nb", "x','y", "c\\d", "😀"),
        *rejected("x", "?"),
    ],
    "TIME": [
        *same("838:59:59", "-838:59:59", "-00:00:01"),
        ("1 02:00:00", "26:00:00"),
        ("PT-26H-30M", "-26:30:00"),
        *rejected("839:00:00", "P1M"),
    ],
    "TIME(6)|epoch_us": [(-90_000_000_001, "-25:00:00.000001")],
    "DATETIME(6)": [
        *same("0001-01-01 00:00:00.000000", "9999-12-31 23:59:59.999999"),
        ("2024-01-31 09:00:00 +0100", "2024-01-31 08:00:00.000000"),
        *rejected("infinity", "0044-03-15 BC", "10000-01-01"),
    ],
    "JSON": same_number(HUGE, "[19.90]"),
}
MYSQL = {
    **MARIADB,
    "JSON": [
        *same_number("0.9999999999999999", "18446744073709551615", "1.01e43"),
        *same(f'["{HUGE}", "\\"{HUGE}"]'),
        (Bare("[19.90, NaN]"), "[19.9, null]"),
        *rejected(HUGE, MONEY, [INFINITY], f'{{"a": {LONG}}}', "[1e400]"),
    ],
    "JSON|round": [(HUGE, "1.2345678901234568e28")],
}
SQLITE = {
    **EVERYWHERE,
    "REAL": [(NAN, None)],
    "NUMERIC": [(Bare("19.90"), "19.9"), (NAN, None), *rejected(LONG)],
    "": [(Bare("19.90"), "19.9"), (NAN, None), *rejected(LONG, HUGE)],
    "JSON": [*same_number(f"[{HUGE}]"), *rejected(HUGE, INFINITY)],
}
CASES = {"postgres": POSTGRES, "mariadb": MARIADB, "mysql": MYSQL, "sqlite": SQLITE}


@pytest.fixture
def write_lines(run_host, tmp_path):
    """Like `write`, but a `Bare` value keeps its digits."""

    def run(database, records, *, top=None, **sql):
        def pair(name, value):
            return f'"{name}": {value if isinstance(value, Bare) else json.dumps(value)}'

        lines = (", ".join(pair(*item) for item in record.items()) for record in records)
        (tmp_path / "in.jsonl").write_text("".join(f"{{{line}}}\n" for line in lines))
        fields = list(dict.fromkeys(field for record in records for field in record))
        run_host(table_topology(database.url, fields, **sql) | (top or {}))
        return {dead["offset"]: dead["error"] for dead in json_lines(tmp_path / "dead.jsonl")}

    return run


def printed(database, name, kind):
    if database.product != "mysql":
        return f"CAST({name} AS TEXT)"
    return f"CAST({name}{' + 0' * kind.startswith('BIT')} AS CHAR)"


@pytest.mark.parametrize(
    ("key", "top"), [([], {}), (["id"], EXACTLY_ONCE)], ids=["insert", "exactly_once"]
)
@pytest.mark.parametrize("database", CASES, indirect=True)
def test_a_value_keeps_its_meaning_or_is_rejected(request, database, write_lines, key, top):
    by_type = CASES[request.node.callspec.params["database"]]
    columns = {f"c{number}": title.partition("|") for number, title in enumerate(by_type)}
    cases = [(name, *pair) for name, title in columns.items() for pair in by_type["".join(title)]]
    settings = []
    if database.product == "postgres":
        database.run("CREATE EXTENSION hstore", "CREATE TYPE mood AS ENUM ('glad')")
        database.run("CREATE TYPE pair AS (n NUMERIC(2,1), s TEXT, b BYTEA)")
        database.run(f"ALTER DATABASE {database.name} SET intervalstyle = sql_standard")
        settings = ["SET timezone = UTC", "SET intervalstyle = postgres"]
    types = ", ".join(f"{name} {kind}" for name, (kind, _, _) in columns.items())
    database.run(f"CREATE TABLE t (id INT PRIMARY KEY, {types})")
    rules = {name: rule for name, (_, _, rule) in columns.items() if rule}

    dead = write_lines(
        database,
        [{"id": id, name: given} for id, (name, given, _) in enumerate(cases)],
        key=key,
        cast={name: rule for name, rule in rules.items() if rule != "round"},
        round=[name for name, rule in rules.items() if rule == "round"],
        top=top,
    )
    texts = ", ".join(printed(database, name, kind) for name, (kind, _, _) in columns.items())
    found = database.run(*settings, f"SELECT id, {texts} FROM t")
    rows = {id: dict(zip(columns, row, strict=True)) for id, *row in found}
    assert rows.keys() == set(range(len(cases))) - dead.keys()
    wrong = [
        (columns[name][0], given, dead.get(id) or rows[id][name])
        for id, (name, given, stored) in enumerate(cases)
        if (REJECTED if id in dead else rows[id][name]) != stored
    ]
    assert wrong == []


def test_a_decimal_is_a_key_a_sum_and_a_test(server, write_lines):
    database = server.new_database()
    database.run("CREATE TABLE t (k NUMERIC(30,2) PRIMARY KEY, n NUMERIC(30,2))")
    # As floats, the three keys are one.
    kept, gone, other = (Bare(f"9007199254740993.0{digit}") for digit in "123")
    records = [{"k": key, "n": MONEY} for key in (kept, gone, other, Bare(kept + "0"))]
    records += [{"k": kept, "n": NAN}, {"k": gone, "n": 0, "price": Bare("19.90")}]
    assert write_lines(database, records, key="k", add="n", delete_when={"price": 19.9}) == {}
    rows = [(str(k), str(n)) for k, n in database.run("SELECT k, n FROM t ORDER BY k")]
    assert rows == [(kept, "180143985094819.86"), (other, MONEY)]


def test_a_shape_is_stored_from_its_bytes(mysql, run_host, tmp_path):
    database = mysql.new_database()
    database.run("CREATE TABLE t (p POINT SRID 0)")
    good, other_srid = (struct.pack("<IBIdd", srid, 1, 1, 1.5, -2) for srid in (0, 4326))
    (tmp_path / "in.jsonl").write_bytes(b"\n".join([good, b"POINT(1 2)", other_srid]))
    topology = table_topology(database.url, [])
    topology["spouts"]["in"] |= {"format": "bytes", "outputs": [{"p": "value"}]}
    run_host(topology | EXACTLY_ONCE)
    assert database.run("SELECT ST_AsText(p) FROM t") == [("POINT(1.5 -2)",)]
    assert len(json_lines(tmp_path / "dead.jsonl")) == 2


def test_every_float_comes_back_from_mysqls_json(mysql, write):
    rng, database = random.Random(7), mysql.new_database()
    database.run("CREATE TABLE t (id INT PRIMARY KEY, doc JSON)")
    any_bits = (struct.unpack("d", rng.randbytes(8))[0] for _ in range(5000))
    floats = [*filter(math.isfinite, any_bits), *(rng.uniform(-1e3, 1e3) for _ in range(5000))]
    floats += [5e-324, 1.7976931348623157e308, 2.2250738585072014e-308]
    assert write(database, [{"id": id, "doc": [x]} for id, x in enumerate(floats)]) == {}
    assert [
        json.loads(doc)[0] for (doc,) in database.run("SELECT doc FROM t ORDER BY id")
    ] == floats
