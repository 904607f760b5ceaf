"""Random .proto files, and random records that have fields which the files lack."""

import random

from google.protobuf.descriptor import FieldDescriptor

from tests.formats.samples import messages

# Each scalar's declared default, and its values.
SCALARS = {
    "int32": ("7", [0, 7, -1, 2**31 - 1]),
    "sint64": ("-1", [0, -1, -(2**63)]),
    "uint64": ("7", [0, 7, 2**64 - 1]),
    "fixed32": ("7", [0, 7, 2**32 - 1]),
    "bool": ("true", [False, True]),
    "float": ("nan", [0.0, -0.0, 0.1, float("nan")]),
    "double": ("0.5", [0.0, -0.0, 0.5, 1.0, 1e300, float("inf")]),
    "string": ('"x"', ["", "x", "Zoë 🙂"]),
    "bytes": ('"x"', [b"", b"x", b"\0\xff"]),
    "Suit": ("HEARTS", [0, 1]),
}
VALUES = {getattr(FieldDescriptor, f"TYPE_{n.upper()}", 0): v for n, (_, v) in SCALARS.items()}
KNOWN = ["Timestamp", "Duration", "Int32Value", "StringValue", "Value", "Struct"]
IMPORTS = ["timestamp", "duration", "wrappers", "struct"]
COUNT = 8
# Field 900 as a number, and field 901 as text.
UNKNOWN = [b"\xa0\x38\x05", b"\xaa\x38\x02hi"]


class ProtobufRecords:
    def __init__(self, seed, syntax, folder):
        self.rng, self.syntax = random.Random(seed), syntax
        lines = [f'syntax = "{syntax}";', "package gen;"]
        lines += [f'import "google/protobuf/{name}.proto";' for name in IMPORTS]
        lines += ["enum Suit { CLUBS = 0; HEARTS = 1; }"]
        bodies = [self.body() for _ in range(COUNT - 1)]
        # Two messages have one shape.
        lines += [f"message M{n} {{ {body} }}" for n, body in enumerate([bodies[0], *bodies])]
        self.schema = "\n".join(lines)
        (folder / "gen.proto").write_text(self.schema)
        classes = messages(folder, folder, "gen.proto")
        self._classes = [classes[f"gen.M{n}"] for n in range(COUNT)]

    def body(self):
        numbers = iter(range(1, 100))
        fields = [self.field(next(numbers), True) for _ in range(self.rng.randint(3, 9))]
        members = " ".join(self.field(next(numbers), False) for _ in range(3))
        return f"{' '.join(fields)} oneof choice {{ {members} }}"

    def field(self, number, has_label):
        others = [f"M{self.rng.randrange(COUNT)}", f"google.protobuf.{self.rng.choice(KNOWN)}"]
        kind = self.rng.choice([*SCALARS, *others * 2])
        single = "optional" if self.syntax == "proto2" else self.rng.choice(["optional", ""])
        label = self.rng.choice([single, single, single, "repeated", "map"]) if has_label else ""
        if label == "map":
            return (
                f"map<{self.rng.choice(['string', 'int32', 'bool'])}, {kind}> f{number} = {number};"
            )
        may_have_default = self.syntax == "proto2" and kind in SCALARS and label != "repeated"
        has_default = may_have_default and self.rng.random() < 0.7
        default = f" [default = {SCALARS[kind][0]}]" if has_default else ""
        return f"{label} {kind} f{number} = {number}{default};"

    def scalar(self, field):
        if field.enum_type:
            return self.rng.choice([0, 1, 9] if self.syntax == "proto3" else [0, 1])
        return self.rng.choice(VALUES[field.type])

    def fill(self, message, levels):
        message.SetInParent()
        name = message.DESCRIPTOR.name
        if name in ("Timestamp", "Duration"):
            message.FromNanoseconds(self.rng.choice([0, -1, 1_700_000_000_123_000_000]))
        elif name == "Struct":
            message.update(self.rng.choice([{}, {"a": None, "b": [1.5, "x", {"c": True}]}]))
        elif name == "Value":
            kind, value = self.rng.choice([("null_value", 0), ("number_value", 1.0), (None, None)])
            if kind:
                setattr(message, kind, value)
        elif levels:
            for field in message.DESCRIPTOR.fields:
                if self.rng.random() < 0.5:
                    self.set(message, field, levels - 1)
        if self.rng.random() < 0.1:
            message.MergeFromString(self.rng.choice(UNKNOWN))

    def set(self, message, field, levels):
        part, inner = getattr(message, field.name), field.message_type
        if inner and inner.GetOptions().map_entry:
            for key in (self.scalar(inner.fields[0]) for _ in range(2)):
                if inner.fields[1].message_type:
                    self.fill(part[key], levels)
                else:
                    part[key] = self.scalar(inner.fields[1])
        elif field.is_repeated:
            for _ in range(self.rng.randint(1, 3)):
                if inner:
                    self.fill(part.add(), levels)
                else:
                    part.append(self.scalar(field))
        elif inner:
            self.fill(part, levels)
        else:
            setattr(message, field.name, self.scalar(field))

    def sample(self):
        """A message's indexes, and the message."""
        index = self.rng.randrange(COUNT)
        message = self._classes[index]()
        self.fill(message, 3)
        return (bytes([2, 2 * index]) if index else b"\0") + message.SerializeToString()

    def content(self, record):
        """Its message's name, and the one form in which the protobuf library writes what it has."""
        index, body = (record[1] // 2, record[2:]) if record[0] else (0, record[1:])
        message = self._classes[index].FromString(body)
        return message.DESCRIPTOR.name, message.SerializeToString(deterministic=True)
