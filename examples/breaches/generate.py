"""Prints made-up events: python generate.py COUNT. The sample, events.jsonl, has 500."""

import json
import random
import sys
from collections.abc import Iterator

# Real leaks cluster in a few domains.
DOMAINS = [f"mail-{number}.example" for number in range(1, 21)]
WEIGHTS = [1 / rank for rank in range(1, 21)]
LEAKS = [f"leak-{number}" for number in range(1, 9)]
REPEATS = 0.2
ODD_EVENTS = [
    '{"address": " User-0@Mixed.Example ", "leak": "leak-1"}',
    '{"address": "user-0@mixed.example", "leak": "leak-2"}',
    '{"address": "user\'s+tag%20é@mixed.example", "leak": "leak \\"3\\""}',
    '{"address": "user\'s+tag%20é@mixed.example", "leak": "leak-4"}',
    '{"address": "user-1 at mixed.example", "leak": "leak-1"}',
    '{"address": "user-2@", "leak": "leak-1"}',
    '{"address": 3, "leak": "leak-1"}',
    '{"address": "user-4@mixed.example"}',
    '{"address": "user-5@mixed.exam',
]


def events(count: int) -> Iterator[tuple[str, str]]:
    """Addresses with their leaks. A fifth of the addresses have come before."""
    chance = random.Random(1)
    seen: list[str] = []
    for number in range(count):
        if seen and chance.random() < REPEATS:
            address = chance.choice(seen)
        else:
            seen.append(address := f"user-{number}@{chance.choices(DOMAINS, WEIGHTS)[0]}")
        yield address, chance.choice(LEAKS)


def lines(count: int) -> Iterator[str]:
    return (json.dumps({"address": address, "leak": leak}) for address, leak in events(count))


if __name__ == "__main__":
    print(*ODD_EVENTS, *lines(int(sys.argv[1]) - len(ODD_EVENTS)), sep="\n")
