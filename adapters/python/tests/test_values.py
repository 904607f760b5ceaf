"""The value model, through both codecs."""

import copy
import math
import pickle
import random
import struct

import pytest

from polybolt import Bolt, Tuple
from polybolt._codecs import JsonCodec
from polybolt._tuple import Layout
from polybolt.testing import feed

SCALARS = [
    *(None, True, False, 0, -(2**63), 2**64 - 1, 2**53 + 1, 1.0, -0.0, 1413404322.1652811),
    *(2**64, -(2**63) - 1),
    *(math.nan, math.inf, -math.inf, "", 'é漢😀\u2028\0"\\', "\nend\n", "$bytes", b"", b"\xbe\0"),
]


class Echo(Bolt):
    def process(self, tup):
        self.emit(tup.values)


class Emits(Bolt):
    def __init__(self, value):
        self.value = value

    def process(self, tup):
        self.emit([self.value])


def generate(rng, depth=0):
    match rng.randrange(5 if depth < 4 else 3):
        case 0 | 1:
            return rng.choice(SCALARS)
        case 2:
            return struct.unpack("d", rng.randbytes(8))[0]
        case 3:
            return [generate(rng, depth + 1) for _ in range(rng.randrange(4))]
    keys = rng.sample(["$bytes", "$float", "$map", "a", ""], rng.randrange(3))
    return {key: generate(rng, depth + 1) for key in keys}


def nested(depth):
    return [nested(depth - 1)] if depth else 0


@pytest.fixture(params=["json", "msgpack"])
def codec(request):
    return request.param


def test_generated_values_come_back_exactly(codec):
    rng = random.Random(1)
    rows = [[generate(rng)] for _ in range(2000)] + [[nested(64)]]
    assert repr(feed(Echo(), *rows, codec=codec).emitted) == repr(rows)


@pytest.mark.parametrize(
    ("value", "complaint"),
    [
        pytest.param(10**4096, "more than 4096 characters", id="long"),
        pytest.param(10**5000, "more than 4096 characters", id="longer"),
        ({1: "a"}, "a key of type int"),
        ({"\udc80": 1}, "lone surrogate"),
        (nested(65), "more than 64 deep"),
        (1j, "type complex"),
    ],
)
def test_what_is_not_a_value_is_refused_by_field(codec, value, complaint):
    result = feed(Emits(value), [0], codec=codec, outputs=["payload"])
    assert result.emitted == []
    assert "field 'payload' holds" in result.errors[0]
    assert complaint in result.errors[0]


def test_a_list_that_holds_itself_is_refused(codec):
    loop = []
    loop.append(loop)
    assert "more than 64 deep" in feed(Emits(loop), [0], codec=codec).errors[0]


def test_json_has_the_specified_forms():
    assert JsonCodec().pack([b"\0\xff", -math.inf, 1.0, {"$bytes": "text"}]) == (
        b'[{"$bytes":"AP8="},{"$float":"-Infinity"},1.0,{"$map":{"$bytes":"text"}}]'
    )


@pytest.mark.parametrize("kind", ["lazy", "eager", "by hand"])
def test_a_tuple_reads_the_same_however_it_was_made(kind):
    layout = Layout("lines", "default", 2, ["count", "a-b"])
    if kind == "lazy":
        tup = layout.lazy()
        tup.id, tup._row = 7, [1, "x"]
    elif kind == "eager":
        tup = layout.make(7, [1, "x"])
    else:
        tup = Tuple(7, "lines", "default", 2, {"count": 1, "a-b": "x"})

    assert (tup["count"], tup.values[0], tup.values.count, tup["a-b"]) == (1, 1, 1, "x")
    assert list(tup) == [7, "lines", "default", 2, (1, "x")]
    assert tup.values._replace(count=2)._asdict() == {"count": 2, "a-b": "x"}
    assert ("count" in tup, tup.get("absent", 5)) == (True, 5)
    assert copy.deepcopy(tup) == tup
    assert pickle.loads(pickle.dumps(tup))["a-b"] == "x"
    with pytest.raises(KeyError, match=r"no field 'word'.*\['count', 'a-b'\]"):
        tup["word"]
