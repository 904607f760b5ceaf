"""Gives numbered records their keys, and judges the order in which a sink has written them."""

from collections.abc import Iterable, Iterator

from tests.support import Record

# The bolts that give a sink its key count on this number too.
KEYS = 1000


def key_of(number: int) -> str:
    return f"k{number % KEYS}"


def keyed_records(numbers: Iterable[int]) -> Iterator[Record]:
    return (Record(str(number), key_of(number)) for number in numbers)


class KeyOrder:
    """Each key's records must first arrive in order. A replay may go back, but must catch up."""

    def __init__(self) -> None:
        self._overtaken: list[int] = []
        self._highest = [-1] * KEYS
        self._last = [-1] * KEYS

    def note(self, number: int, *, is_repeat: bool = False) -> None:
        key = number % KEYS
        self._last[key] = number
        if number > self._highest[key]:
            self._highest[key] = number
        elif number < self._highest[key] and not is_repeat:
            self._overtaken.append(number)

    def findings(self) -> dict[str, list[int]]:
        ends = zip(self._last, self._highest, strict=True)
        return {
            "records came after a later one of their key": self._overtaken,
            "keys end at an old record": [last for last, highest in ends if last < highest],
        }
