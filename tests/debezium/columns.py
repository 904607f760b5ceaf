"""Every common column type, with random values as SQL.

Values that Debezium's defaults lose before they reach Kafka are left out. docs/debezium.md lists
those.
"""

import datetime as dt
import json
import uuid
from collections.abc import Callable
from dataclasses import dataclass
from random import Random

Draw = Callable[[Random], str]
LETTERS = "abc XYZ09'\"\\,{}%\t\né漢😀"


@dataclass(frozen=True)
class Column:
    """`draw` gives a value's text, which `literal` makes SQL of. `shown` is what is compared."""

    type: str
    draw: Draw
    literal: str = "{}"
    shown: str = "{}"

    def value(self, chance: Random) -> str:
        if "NOT NULL" not in self.type and chance.random() < 0.1:
            return "NULL"
        return self.literal.format("'" + self.draw(chance).replace("'", "''") + "'")


def among(*choices: str | Draw) -> Draw:
    def draw(chance: Random) -> str:
        choice = chance.choice(choices)
        return choice if isinstance(choice, str) else choice(chance)

    return draw


def seldom(rare: Draw, usual: Draw) -> Draw:
    return lambda chance: (rare if chance.random() < 0.08 else usual)(chance)


def between(low: int, high: int) -> Draw:
    return seldom(among(str(low), str(high)), lambda chance: str(chance.randint(low, high)))


def signed(bits: int) -> Draw:
    return between(-(2 ** (bits - 1)), 2 ** (bits - 1) - 1)


def digits(count: int, alphabet: str = "0123456789") -> Draw:
    return lambda chance: "".join(chance.choices(alphabet, k=count))


def joined(*parts: str | Draw) -> Draw:
    return lambda chance: "".join(p if isinstance(p, str) else p(chance) for p in parts)


def decimal(precision: int, scale: int) -> Draw:
    def draw(chance: Random) -> str:
        whole = digits(chance.randint(1, precision - scale))
        return joined(among("", "-"), whole, ".", digits(scale))(chance)

    return draw


def real(precision: int, exponent: int) -> Draw:
    return lambda chance: (
        f"{chance.uniform(-9, 9):.{precision - 1}f}e{chance.randint(-exponent, exponent)}"
    )


def text(length: int) -> Draw:
    return lambda chance: digits(chance.randint(0, length), LETTERS)(chance)


def octets(low: int, high: int) -> Draw:
    return lambda chance: chance.randbytes(chance.randint(low, high)).hex()


def day(first: int = 1000, last: int = 9998) -> Draw:
    low, high = (dt.date(year, 1, 1).toordinal() for year in (first, last))
    return lambda chance: dt.date.fromordinal(chance.randint(low, high)).isoformat()


def clock(places: int, hours: int = 23) -> Draw:
    def draw(chance: Random) -> str:
        whole = f"{chance.randint(0, hours):02}:{chance.randrange(60):02}:{chance.randrange(60):02}"
        return whole + ("." + digits(places)(chance) if places else "")

    return draw


def moment(places: int, first: int = 1000, last: int = 9998) -> Draw:
    return joined(day(first, last), " ", clock(places))


def identifier(chance: Random) -> str:
    return str(uuid.UUID(int=chance.getrandbits(128)))


def document(inner: Draw) -> Draw:
    def draw(chance: Random) -> str:
        parts = {"text": inner(chance), "n": chance.randrange(-(2**63), 2**63), "l": [1.5, None]}
        return json.dumps(chance.choice([parts, parts, parts["text"], [], 7, None]))

    return draw


def array(item: Draw, low: int = 0, high: int = 3) -> Draw:
    def draw(chance: Random) -> str:
        items = (
            json.dumps(item(chance), ensure_ascii=False) for _ in range(chance.randint(low, high))
        )
        return "{" + ",".join("NULL" if chance.random() < 0.1 else it for it in items) + "}"

    return draw


def or_infinite(usual: Draw) -> Draw:
    return seldom(among("infinity", "-infinity", "0044-03-15 BC", "12345-06-07"), usual)


# PostgreSQL keeps such a value apart from its row, and does not log it while it is unchanged.
LARGE = octets(6000, 6000)
ODD_FLOATS = among("NaN", "Infinity", "-Infinity", "0")

POSTGRES_SETUP = ("CREATE EXTENSION hstore", "CREATE TYPE mood AS ENUM ('glad', 'so so', 'sad')")
POSTGRES = [
    Column("boolean", among("true", "false")),
    Column("smallint", signed(16)),
    Column("integer", signed(32)),
    Column("bigint", signed(64)),
    Column("numeric(12, 2)", seldom(among("-26588.24"), decimal(12, 2))),
    Column("numeric(38, 18)", decimal(38, 18)),
    Column("numeric", among(decimal(60, 30), decimal(5, 1), "1e30"), shown="trim_scale({})"),
    Column("money", decimal(16, 2)),
    Column("real", seldom(ODD_FLOATS, real(9, 30))),
    Column("double precision", seldom(ODD_FLOATS, real(17, 300))),
    Column("char(8)", text(8)),
    Column("varchar(20)", text(20)),
    Column("text NOT NULL", seldom(LARGE, text(30))),
    Column("bytea", joined("\\x", seldom(LARGE, octets(0, 20)))),
    Column("json", document(text(10))),
    Column("jsonb", document(seldom(LARGE, text(10)))),
    Column("xml", joined("<a>", seldom(LARGE, digits(5)), "</a>")),
    Column("hstore", joined("k=>", seldom(LARGE, digits(5)), ', "a b"=>NULL')),
    Column("uuid", identifier),
    Column("mood", among("glad", "so so", "sad")),
    Column("date", or_infinite(day(1))),
    Column("time(3)", clock(3)),
    Column("time", seldom(among("24:00:00"), clock(6))),
    Column(
        "timetz", joined(clock(6), among("+00", "+02", "-05:30")), shown="{} AT TIME ZONE 'UTC'"
    ),
    Column("timestamp(0)", moment(0)),
    Column("timestamp(3)", or_infinite(moment(3))),
    Column("timestamp", or_infinite(moment(6))),
    Column("timestamptz", or_infinite(joined(moment(6), among("+00", "-08", "+05:45")))),
    Column(
        "interval",
        joined(between(-999, 999), " days ", clock(0, 99), among("", ".25", ".5")),
        shown="extract(epoch FROM {})",
    ),
    Column("bit(1)", digits(1, "01")),
    Column("bit(10)", digits(10, "01")),
    Column("bit(70)", digits(70, "01")),
    Column("inet", joined("10.0.", between(0, 255), ".1", among("", "/8"))),
    Column("cidr", among("10.1.0.0/16", "2001:db8::/32")),
    Column("macaddr", octets(6, 6)),
    Column("int4range", among("empty", joined("[", between(0, 9), ",", between(10, 99), ")"))),
    Column("daterange", joined("[", day(1900, 2000), ",)")),
    Column("tstzrange", joined("[", moment(6, 1980, 2000), "+00,2030-01-01)")),
    Column("point", joined("(", real(17, 5), ",", real(3, 0), ")")),
    Column("tsvector", joined(digits(4, "abc"), " ", digits(4, "xyz"))),
    Column("integer[]", seldom(array(signed(32), 1500, 1500), array(signed(32)))),
    Column("bigint[]", array(signed(64))),
    Column("text[]", seldom(array(LARGE, 1, 2), array(digits(4, "ab ,{}\"\\'é")))),
    Column("uuid[]", seldom(array(identifier, 400, 400), array(identifier, 0, 1))),
    Column("numeric(5, 2)[]", array(decimal(5, 2))),
    Column("boolean[]", array(among("true", "false"))),
    Column("double precision[]", array(real(17, 5))),
    Column("date[]", array(day())),
    Column("timestamp[]", array(moment(6))),
]

MYSQL = [
    Column("boolean", among("0", "1")),
    Column("tinyint", signed(8)),
    Column("tinyint unsigned", between(0, 2**8 - 1)),
    Column("smallint", signed(16)),
    Column("mediumint", signed(24)),
    Column("int", signed(32)),
    Column("int unsigned", between(0, 2**32 - 1)),
    Column("bigint", signed(64)),
    Column("bigint unsigned", between(0, 2**64 - 1)),
    Column("decimal(12, 2)", seldom(among("-26588.24"), decimal(12, 2))),
    Column("decimal(65, 30)", decimal(65, 30)),
    Column("float", real(6, 30), shown="{} + 0e0"),
    Column("double", real(17, 300)),
    Column("bit(1)", digits(1, "01"), literal="b{}"),
    Column("bit(10)", digits(10, "01"), literal="b{}"),
    Column("bit(64)", digits(64, "01"), literal="b{}"),
    Column("char(8)", text(8)),
    Column("varchar(20)", text(20)),
    Column("varchar(20) CHARACTER SET latin1", digits(5, "aéü ")),
    Column("text NOT NULL", text(30)),
    Column("longtext", seldom(LARGE, text(30))),
    Column("binary(4)", octets(4, 4), literal="x{}"),
    Column("varbinary(20)", octets(0, 20), literal="x{}"),
    Column("blob", seldom(LARGE, octets(0, 20)), literal="x{}"),
    Column("enum('glad', 'so so', 'sad')", among("glad", "so so", "sad")),
    Column("set('a', 'b', 'c')", among("", "a", "a,c", "a,b,c")),
    Column("json", document(text(10))),
    Column("date", day()),
    Column("time", joined(among("", "-"), clock(0, 837))),
    Column("time(6)", joined(among("", "-"), clock(6, 837))),
    Column("datetime", moment(0)),
    Column("datetime(3)", moment(3)),
    Column("datetime(6)", moment(6)),
    Column("timestamp NULL", moment(0, 1971, 2037)),
    Column("timestamp(6) NULL", moment(6, 1971, 2037)),
    Column("year", between(1901, 2155)),
    Column("point", joined("POINT(", real(9, 0), " 2)"), literal="ST_GeomFromText({})"),
    Column(
        "geometry",
        joined("LINESTRING(0 0, ", between(1, 80), " 2)"),
        literal="ST_GeomFromText({}, 4326)",
    ),
]
