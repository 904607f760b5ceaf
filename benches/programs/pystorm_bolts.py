"""The same pystorm bolts for Storm and for polybolt: `python -m THIS_MODULE Relay`."""

import json
import sys
from typing import Any

from pystorm import Bolt, Tuple

from benches.programs.logic import KEPT_TYPE, Delays, Tally


class Tallying(Bolt):  # type: ignore[misc]
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.tally = Tally()

    def _exit(self, status_code: int) -> None:
        # pystorm has no close hook, and ends a process that has threads without `atexit`.
        self.tally.mark()
        super()._exit(status_code)


class Relay(Tallying):
    def process(self, tup: Tuple) -> None:
        self.emit([self.tally.relay(tup.values.value)])


class Filter(Tallying):
    def process(self, tup: Tuple) -> None:
        event = json.loads(tup.values.value)
        if event["type"] == KEPT_TYPE:
            user, amount = event["user"]["id"], event["amount"]
            self.tally.purchase(user, amount)
            self.emit([user, amount])


class Split(Bolt):  # type: ignore[misc]
    def process(self, tup: Tuple) -> None:
        for word in tup.values.value.split():
            self.emit([word])


class Count(Tallying):
    def process(self, tup: Tuple) -> None:
        self.tally.word(tup.values.word)


class Latency(Bolt):  # type: ignore[misc]
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.delays = Delays()

    def process(self, tup: Tuple) -> None:
        self.emit([self.delays.relay(tup.values.value)])


if __name__ == "__main__":
    globals()[sys.argv[1]]().run()
