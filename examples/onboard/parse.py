"""Parses each record, and drops those that are of no use. Whatever a record holds, it is acked."""

import json
import time
from typing import Any

from polybolt import Bolt, InvalidEmit, Tuple


class Parse(Bolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.kinds: list[str] = conf["kinds"]

    def process(self, tup: Tuple) -> None:
        started = time.perf_counter()
        try:
            event = json.loads(tup["value"] or "null")
        except (ValueError, RecursionError):
            return self.drop("malformed")
        self.histogram("parse_seconds").observe(time.perf_counter() - started)

        if not event:
            return self.drop("empty")
        if not self.is_wanted(event):
            return self.drop("unwanted")
        try:
            self.emit([event, tup["timestamp"], tup["received_at"]])
        except InvalidEmit:
            # JSON can say what no tuple can, such as half of a surrogate pair.
            self.drop("malformed")

    def is_wanted(self, event: object) -> bool:
        return isinstance(event, dict) and event.get("kind") in self.kinds

    def drop(self, why: str) -> None:
        self.counter(f"dropped_{why}").inc()


if __name__ == "__main__":
    Parse().run()
