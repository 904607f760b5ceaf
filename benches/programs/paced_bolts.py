"""The bolts of the `auto` and `ordered` workloads."""

import time

from benches.programs.bolts import Tallying
from polybolt import Retry, Tuple

HOT = "hot"
SLEEP_SECONDS = 0.02
CRUNCH_STEPS = 20_000


class Sleep(Tallying):
    def process(self, tup: Tuple) -> None:
        time.sleep(SLEEP_SECONDS)
        self.emit([self.tally.relay(tup["value"])])


class Crunch(Tallying):
    def process(self, tup: Tuple) -> None:
        sum(step * step for step in range(CRUNCH_STEPS))
        self.emit([self.tally.relay(tup["value"])])


class RelayAllButHot(Tallying):
    def process(self, tup: Tuple) -> None:
        if (value := tup["value"]) == HOT:
            raise Retry(after=3600)
        self.emit([self.tally.relay(value)])
