"""The Python components of the round trip: `values.py make|relay|describe`."""

import random
import struct
import sys

from polybolt import Bolt, Spout

TEXTS = ["", "end", "\nend\n", "\0", "\u2028", "\ufeff", "NaN", "1", "$bytes", "$float", "$map"]
FLOATS = [0.0, -0.0, 1.0, 1e22, 5e-324, 2.0**63, 1413404322.1652811, float("inf"), -float("inf")]
ALPHABETS = [(0, 0x7F), (0x80, 0xD7FF), (0xE000, 0x10FFFF)]


def text(rng):
    if rng.random() < 0.4:
        return rng.choice(TEXTS)
    length = rng.choice([1, 5, 31, 32, 300])
    return "".join(chr(rng.randint(*rng.choice(ALPHABETS))) for _ in range(length))


def integer(rng):
    edge = rng.choice([-1, 1]) * 2 ** rng.randint(0, 64) + rng.randint(-1, 1)
    return min(max(edge, -(2**63)), 2**64 - 1)


def value(rng, levels=3):
    kinds = [
        lambda: rng.choice([None, True, False, float("nan"), *FLOATS]),
        lambda: integer(rng),
        lambda: struct.unpack(">d", rng.randbytes(8))[0],
        lambda: text(rng),
        lambda: rng.choice([b"text", rng.randbytes(rng.choice([0, 1, 2, 3, 256]))]),
        lambda: [value(rng, levels - 1) for _ in range(rng.choice([0, 1, 3, 16]))],
        lambda: {text(rng): value(rng, levels - 1) for _ in range(rng.choice([0, 1, 1, 4]))},
    ]
    return rng.choice(kinds if levels else kinds[:-2])()


def generate(seed, count):
    rng = random.Random(seed)
    return [value(rng) for _ in range(count)]


def describe(item):
    """ASCII that differs whenever a type, an order or a bit does. All NaNs are one value."""
    return ascii(item)


class Make(Spout):
    def initialize(self, conf, context):
        self.left = list(enumerate(generate(conf["seed"], conf["count"])))

    def next_tuple(self):
        if not self.left:
            return self.finish()
        index, item = self.left.pop()
        return self.emit([[index, [], item]], tup_id=index)


class Relay(Bolt):
    def process(self, tup):
        index, trail, item = tup.values[0]
        self.emit([[index, [*trail, self.component_name], item]])


class Describe(Bolt):
    def process(self, tup):
        index, trail, item = tup.values[0]
        self.emit([index, [*trail, tup.component], describe(item)])


if __name__ == "__main__":
    {"make": Make, "relay": Relay, "describe": Describe}[sys.argv[1]]().run()
