"""Generated JSON records go from Kafka to Kafka, and come back with the same digits."""

import json
import random
import struct
import sys
from decimal import Decimal

import pytest

from tests.conformance.kit import SUBJECTS, subject
from tests.conformance.subjects.values import integer, text
from tests.e2e.topologies import pipeline
from tests.support import ROOT
from tests.support.kafka import Record

SEED, COUNT = 20, 500
AMOUNTS = ["90071992547409.93", "1.234567890123456789", "9007199254740993.0"]
# Several of these share their nearest float.
EDGES = [
    *AMOUNTS,
    *("90071992547409.94", "0.1", "0.10", "0.10000000000000001", "0.0", "-0.0", "0.00", "-0.00"),
    *("1", "1.0", "1.00", "1e400", "-1E+400", "1e-400", "5e-324", "4.9e-324", "1.50e+3", "1e3"),
    *("18446744073709551615", "18446744073709551616", "-9223372036854775809", "9" * 4096),
]


class Number(str):
    """The text of a JSON number."""


def digits(rng, most):
    return "".join(rng.choices("0123456789", k=rng.randint(1, most)))


def any_float(rng):
    [number] = struct.unpack(">d", rng.randbytes(8))
    return repr(number) if abs(number) < float("inf") else "0.5"


def number(rng):
    whole = rng.choice(["", "-"]) + str(1 + int(digits(rng, rng.choice([2, 18, 40]))))
    forms = [
        rng.choice(EDGES),
        str(integer(rng)),
        any_float(rng),
        repr(rng.random()),
        f"{rng.randrange(30)}.{rng.randrange(100):02}",
        whole,
        f"{whole}.{digits(rng, 30)}",
        f"{whole}.{digits(rng, 4)}{rng.choice('eE')}{rng.choice(['', '+', '-'])}{digits(rng, 3)}",
    ]
    return Number(rng.choice(forms))


def value(rng, levels):
    kinds = [
        lambda: number(rng),
        lambda: number(rng),
        lambda: rng.choice([None, True, False, text(rng), "19.90"]),
        lambda: [Number(edge) for edge in rng.sample(EDGES[:-1], 6)],
        lambda: [value(rng, levels - 1) for _ in range(rng.choice([0, 1, 3, 8]))],
        lambda: {text(rng): value(rng, levels - 1) for _ in range(rng.choice([0, 1, 1, 4]))},
    ]
    return rng.choice(kinds if levels else kinds[:3])()


def written(item):
    if isinstance(item, Number):
        return item
    if isinstance(item, list):
        return f"[{','.join(map(written, item))}]"
    if isinstance(item, dict):
        return f"{{{','.join(f'{json.dumps(key)}:{written(item[key])}' for key in item)}}}"
    return json.dumps(item)


def spelled(number):
    """A float may move its point, as from `1e3` to `1000.0`. Any other number stays as it is."""
    shortest, mantissa = repr(float(number)), number.lower().partition("e")[0]
    has_spare_zero = "." in mantissa and mantissa.endswith("0") and not mantissa.endswith(".0")
    is_float = Decimal(shortest) == Decimal(number) and not has_spare_zero
    return "fraction", shortest if is_float else number


def parsed(record):
    """The record with its numbers as text."""
    return json.loads(record, parse_float=spelled, parse_int=lambda it: ("whole", it))


def relayed(kafka, run_host, records, bolts):
    """What came out of each bolt, by its name. Every conformance subject can `echo`."""
    source = kafka.new_topic()
    kafka.produce(source, (Record(record, key="echo") for record in records))
    topology = pipeline(kafka, source, format="json", outputs=[{"do": "key"}, {"arg": "value"}])
    topology["bolts"] = {
        name: {"inputs": ["in"], "outputs": ["arg"], **bolt} for name, bolt in bolts.items()
    }
    topics = {name: kafka.new_topic() for name in bolts or ["in"]}
    topology["sinks"] = {
        f"from_{name}": {"inputs": [name], "kafka": {"topic": topic, "value": "arg"}}
        for name, topic in topics.items()
    }
    run_host(topology, "--until-end")
    return {name: [it.value() for it in kafka.consume(topic)] for name, topic in topics.items()}


def bolts_in(language):
    if language == "node":
        return {"json": {"command": ["node", ROOT / "examples/node/subject.js"]}}
    codecs = ["msgpack", "json"] if language else []
    return {codec: {"command": subject(language), "serializer": codec} for codec in codecs}


@pytest.mark.parametrize("language", [None, "python", "ruby", "csharp", "node"])
def test_a_relay_keeps_every_digit(kafka, run_host, language):
    rng = random.Random(SEED)
    amounts = [f'{{"amount":{amount}}}' for amount in AMOUNTS]
    records = [written({"n": n, "body": value(rng, 3)}) for n in range(COUNT)]

    for name, got in relayed(kafka, run_host, amounts + records, bolts_in(language)).items():
        assert [record.decode() for record in got[: len(amounts)]] == amounts, name
        for sent, record in zip(amounts + records, got, strict=True):
            assert parsed(record) == parsed(sent), name


def test_a_bolt_that_knows_no_decimals_gets_floats_and_a_large_integer_as_text(kafka, run_host):
    command = [sys.executable, SUBJECTS / "without_offer.py", *subject("python")]
    bolts = {"classic": {"command": command, "serializer": "msgpack"}}
    got = relayed(kafka, run_host, ["[19.90,90071992547409.93,18446744073709551616]"], bolts)
    assert got == {"classic": [b'[19.9,90071992547409.94,"18446744073709551616"]']}
