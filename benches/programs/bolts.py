"""Bolts on polybolt's Python adapter: `python -m polybolt benches.programs.bolts.Relay`."""

import time
from random import random
from typing import Any

from benches.programs.logic import Delays, Tally, own_file
from polybolt import Bolt, Tuple

SLOW_SECONDS = 0.1
FAILING_SHARE = 0.01


class Tallying(Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.tally = Tally()

    def close(self) -> None:
        self.tally.mark()


class Relay(Tallying):
    def process(self, tup: Tuple) -> None:
        self.emit([self.tally.relay(tup["value"])])


class KeyedRelay(Tallying):
    def process(self, tup: Tuple) -> None:
        key, value = tup.values
        self.emit([key, self.tally.relay(value)])


class FlakyRelay(Tallying):
    def process(self, tup: Tuple) -> None:
        if random() < FAILING_SHARE:
            raise ValueError("bad luck")
        self.emit([self.tally.relay(tup["value"])])


class Filter(Tallying):
    """The host has parsed the record, filtered it and picked these fields."""

    def process(self, tup: Tuple) -> None:
        user, amount = tup.values
        self.tally.purchase(user, amount)
        self.emit([user, amount])


class Split(Bolt):
    def process(self, tup: Tuple) -> None:
        for word in tup["value"].split():
            self.emit([word])


class Count(Tallying):
    def process(self, tup: Tuple) -> None:
        self.tally.word(tup["word"])


class RunningCount(Bolt):
    """The middle of the three-language word count."""

    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.counts: dict[str, int] = {}

    def process(self, tup: Tuple) -> None:
        word = tup["word"]
        seen = self.counts[word] = self.counts.get(word, 0) + 1
        self.emit([word, seen])


class Latency(Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.delays = Delays()

    def process(self, tup: Tuple) -> None:
        self.emit([self.delays.relay(tup["value"])])


class Slow(Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.handled = own_file("handled")

    def process(self, tup: Tuple) -> None:
        time.sleep(SLOW_SECONDS)
        print(tup["partition"], tup["offset"], file=self.handled, flush=True)


class FanOut(Bolt):
    """Emits the words of its one record, as many times over as the record's first word says."""

    def process(self, tup: Tuple) -> None:
        times, *words = tup["value"].split()
        for _ in range(int(times)):
            for word in words:
                self.emit([word])
