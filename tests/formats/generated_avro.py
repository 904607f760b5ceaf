"""Random Avro schemas, rich in unions whose branches look alike, and random records of them.

Each type has a plain twin with the same encoding. That has no logical types, and each branch of a
union is a record whose one field is named after its index. So fastavro guesses no branch.
"""

import io
import itertools
import random
import struct
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import fastavro

from tests.formats.samples import record

# Few values, so that equal ones meet in different branches.
TEXTS = ["A", "B", "", "1.50", "-0.05", "Zoë 🙂", "00000000-0000-0000-0000-000000000000"]
KEYS = ["id", "note", "string", "map", "null", "$bytes"]
FLOATS = [0.0, -0.0, 1.0, 0.5, 0.1, 19.99, 1e20, float("inf"), float("nan")]


@dataclass
class Type:
    schema: Any
    twin: Any
    # A random value of the twin.
    sample: Callable[[], Any]


class Generator:
    def __init__(self, seed):
        self.rng, self._numbers = random.Random(seed), itertools.count()

    def name(self):
        return f"gen.T{next(self._numbers)}"

    def simple(self, schema, values, twin=None):
        return Type(schema, twin or schema, lambda: self.rng.choice(values))

    def fixed(self, size, values, **logical):
        plain = {"type": "fixed", "name": self.name(), "size": size}
        return self.simple(plain | logical, values, plain)

    def scalars(self):
        """By what a union may have only one of."""
        decimal = {"logicalType": "decimal", "precision": 9, "scale": 2}
        amounts = [150, -5, 0, 128, 10**9 - 1]
        shortest = [n.to_bytes(n.bit_length() // 8 + 1, signed=True) for n in amounts]
        ints, blobs = [0, 1, -1, 2**31 - 1], [b"", b"AB", b"\0\xff"]
        singles = [struct.unpack("f", struct.pack("f", number))[0] for number in FLOATS]
        choose = self.rng.choice
        return {
            "null": self.simple("null", [None]),
            "boolean": self.simple("boolean", [True, False]),
            "int": self.simple(
                choose(["int", {"type": "int", "logicalType": "date"}]), ints, "int"
            ),
            "long": self.simple("long", [*ints, -(2**63), 2**53 + 1]),
            "float": self.simple("float", singles),
            "double": self.simple("double", FLOATS),
            "string": self.simple("string", TEXTS),
            "bytes": choose(
                [
                    self.simple("bytes", blobs),
                    self.simple({"type": "bytes", **decimal}, shortest, "bytes"),
                ]
            ),
            "enum": self.simple({"type": "enum", "name": self.name(), "symbols": ["A", "B"]}, "AB"),
            "pair": self.fixed(2, blobs[1:]),
            "amount": self.fixed(4, [n.to_bytes(4, signed=True) for n in amounts], **decimal),
            "uuid": self.fixed(16, [bytes(16), b"\x12" * 16], logicalType="uuid"),
            "duration": self.fixed(12, [bytes(12), b"\1" * 12], logicalType="duration"),
        }

    def record(self, fields):
        name = self.name()
        return Type(
            record(name, **{key: kind.schema for key, kind in fields.items()}),
            record(name, **{key: kind.twin for key, kind in fields.items()}),
            lambda: {key: kind.sample() for key, kind in fields.items()},
        )

    def array(self, inner):
        return Type(
            {"type": "array", "items": inner.schema},
            {"type": "array", "items": inner.twin},
            lambda: [inner.sample() for _ in range(self.rng.choice([0, 1, 2, 5]))],
        )

    def map(self, inner):
        return Type(
            {"type": "map", "values": inner.schema},
            {"type": "map", "values": inner.twin},
            lambda: {key: inner.sample() for key in self.rng.sample(KEYS, self.rng.randrange(3))},
        )

    def union(self, branches):
        names = [self.name() for _ in branches]

        def sample():
            index = self.rng.randrange(len(branches))
            return names[index], {f"branch{index}": branches[index].sample()}

        twins = [record(names[n], **{f"branch{n}": it.twin}) for n, it in enumerate(branches)]
        return Type([branch.schema for branch in branches], twins, sample)

    def lookalikes(self):
        """Records of one shape, one that has a field more, and a map that holds them all."""

        def number():
            return self.simple("long", [1, 2])

        note = self.union([self.simple("null", [None]), self.simple("long", [1])])
        shapes = [{"id": number()}, {"id": number()}, {"id": number(), "note": note}]
        return [*map(self.record, shapes), self.map(number())]

    def any_union(self, levels):
        branches = self.rng.sample(list(self.scalars().values()), self.rng.randint(2, 8))
        if self.rng.random() < 0.4:
            branches += self.lookalikes()
        elif levels:
            inner = (self.any_type(levels - 1) for _ in range(2))
            branches += [self.array(next(inner)), self.map(next(inner)), self.any_record(levels)]
        self.rng.shuffle(branches)
        return self.union(branches)

    def any_record(self, levels):
        keys = self.rng.sample(KEYS[:-1], self.rng.randint(1, 4))
        return self.record({key: self.any_type(levels - 1) for key in keys})

    def any_type(self, levels):
        kinds = [
            lambda: self.rng.choice(list(self.scalars().values())),
            lambda: self.any_union(levels),
            lambda: self.any_union(levels),
            lambda: self.any_record(levels),
            lambda: self.array(self.any_type(levels - 1)),
            lambda: self.map(self.any_type(levels - 1)),
        ]
        return self.rng.choice(kinds if levels else kinds[:3])()


class AvroRecords:
    """A union of many kinds of event, as the schema of a topic that has them all."""

    def __init__(self, seed):
        generator = Generator(seed)
        events = [generator.any_record(3) for _ in range(12)] + generator.lookalikes()
        self._root = generator.union([*events, generator.simple("null", [None])])
        self._twin = fastavro.parse_schema(self._root.twin)
        self.schema = self._root.schema

    def sample(self):
        out = io.BytesIO()
        fastavro.schemaless_writer(out, self._twin, self._root.sample())
        return out.getvalue()

    def content(self, datum):
        """What fastavro finds in it, branches included. It is text, in which NaN equals NaN."""
        return repr(fastavro.schemaless_reader(io.BytesIO(datum), self._twin))
