"""The records, and what the logic must make of them.

Every backlog is a whole number of cycles of the same seeded records, so the right totals follow
from its size alone.
"""

import json
import random
import string
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

from benches.programs.job import Logic
from benches.programs.logic import KEPT_TYPE

CYCLE = 1024
WORDS_IN_A_SENTENCE = 8
TYPES = (KEPT_TYPE, *(f"view-{page}" for page in range(9)))


class Totals(NamedTuple):
    items: int
    """Records, purchases or words: whatever the logic counts."""
    checksum: int

    def minus(self, other: "Totals") -> "Totals":
        return Totals(self.items - other.items, self.checksum - other.checksum)


@dataclass(frozen=True)
class Records:
    name: str
    make: Callable[[random.Random], list[str]]

    @cached_property
    def cycle(self) -> list[str]:
        return self.make(random.Random(self.name))

    @cached_property
    def cycle_bytes(self) -> int:
        return sum(map(len, self.cycle))

    @cached_property
    def byte_sum(self) -> int:
        return sum("".join(self.cycle).encode())


def expected(logic: Logic, cycle: Sequence[str], cycles: int) -> Totals:
    """Worked out apart from the logic itself, so that a fault in it shows too."""
    if logic in ("count", "fan-out"):
        counts = {word: n * cycles for word, n in Counter(" ".join(cycle).split()).items()}
        checksum = sum(len(word) * n * (n + 1) // 2 for word, n in counts.items())
        return Totals(sum(counts.values()), checksum)
    if logic == "filter":
        events = map(json.loads, cycle)
        parts = [e["user"]["id"] + e["amount"] for e in events if e["type"] == KEPT_TYPE]
    else:
        parts = [len(record) + ord(record[-1]) for record in cycle]
    return Totals(len(parts) * cycles, sum(parts) * cycles)


def _letters(rng: random.Random, size: int) -> str:
    return "".join(rng.choices(string.ascii_lowercase, k=size))


def _text(size: int) -> Records:
    return Records(f"text-{size}", lambda rng: [_letters(rng, size) for _ in range(CYCLE)])


def _events(rng: random.Random) -> list[str]:
    events = [
        {
            "id": _letters(rng, 16),
            "type": TYPES[index % len(TYPES)],
            "time": 1_700_000_000_000 + rng.randrange(10**9),
            "user": {
                "id": rng.randrange(10**6),
                "country": _letters(rng, 2),
                "new": index % 3 == 0,
            },
            "amount": rng.randrange(10**4),
            "page": f"/{_letters(rng, 8)}/{_letters(rng, 12)}",
            "tags": [_letters(rng, 6) for _ in range(3)],
            "score": round(rng.random(), 4),
        }
        for index in range(CYCLE)
    ]
    rng.shuffle(events)
    return [json.dumps(event, separators=(",", ":")) for event in events]


def _sentences(rng: random.Random) -> list[str]:
    words = [_letters(rng, rng.randint(2, 9)) for _ in range(2000)]
    zipf = [1 / rank for rank in range(1, len(words) + 1)]
    return [" ".join(rng.choices(words, zipf, k=WORDS_IN_A_SENTENCE)) for _ in range(CYCLE)]


TEXT_100 = _text(100)
TEXT_1K = _text(1000)
TEXT_10K = _text(10_000)
EVENTS = Records("events", _events)
SENTENCES = Records("sentences", _sentences)
