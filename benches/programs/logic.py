"""The user logic that every Python contender runs. bolts.rb and Bolts/ hold its twins.

The logic keeps a count and a checksum. A timer appends them to a file as a mark, so that
watching a contender costs it nothing for each record.
"""

import atexit
import os
import threading
import time
from pathlib import Path
from typing import TextIO

MARKS_VARIABLE = "BENCH_MARKS"
MARK_SECONDS = 0.02
KEPT_TYPE = "purchase"
STAMP_DIGITS = 19
DELAYS_PER_WRITE = 500


def own_file(suffix: str) -> TextIO:
    return Path(os.environ[MARKS_VARIABLE], f"{os.getpid()}.{suffix}").open("a")


class Tally:
    __slots__ = ("_counts", "_file", "_lock", "_marked", "checksum", "count")

    def __init__(self) -> None:
        self.count = 0
        self.checksum = 0
        self._counts: dict[str, int] = {}
        self._marked = (0, 0)
        self._lock = threading.Lock()
        self._file = own_file("marks")
        threading.Thread(target=self._keep_marking, daemon=True).start()
        atexit.register(self.mark)

    def relay(self, value: str) -> str:
        self.checksum += len(value) + ord(value[-1])
        self.count += 1
        return value

    def purchase(self, user: int, amount: int) -> None:
        self.checksum += user + amount
        self.count += 1

    def word(self, word: str) -> None:
        """The checksum comes right only if all of a word's copies reach one process."""
        seen = self._counts[word] = self._counts.get(word, 0) + 1
        self.checksum += seen * len(word)
        self.count += 1

    def begin(self) -> None:
        """Starts the clock, for a contender that may split much before it counts anything."""
        with self._lock:
            self._write(0, 0)

    def mark(self) -> None:
        with self._lock:
            if (totals := (self.count, self.checksum)) != self._marked:
                self._marked = totals
                self._write(*totals)

    def _write(self, count: int, checksum: int) -> None:
        self._file.write(f"{time.monotonic_ns()} {count} {checksum}\n")
        self._file.flush()

    def _keep_marking(self) -> None:
        while True:
            time.sleep(MARK_SECONDS)
            self.mark()


class Delays:
    """Notes when each record was due and when it arrived. With no timer, it is idle when idle."""

    def __init__(self) -> None:
        self._file = own_file("delays")
        self._lines: list[str] = []

    def relay(self, value: str) -> str:
        self._lines.append(f"{value[:STAMP_DIGITS]} {time.monotonic_ns()}\n")
        if len(self._lines) == DELAYS_PER_WRITE:
            self._file.write("".join(self._lines))
            self._file.flush()
            self._lines.clear()
        return value
