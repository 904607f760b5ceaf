"""Relays its input, but fails one tuple in a hundred, and for ever puts off the handle `stuck`."""

import random

from polybolt import Bolt, Retry


class Flaky(Bolt):
    def initialize(self, conf, context):
        self.stuck = conf.get("stuck", "")

    def process(self, tup):
        row = (tup["change"] or {}).get("after") or {}
        if row.get("handle") == self.stuck:
            raise Retry(after=1)
        if random.random() < 0.01:
            raise RuntimeError("planned failure")
        self.emit(list(tup.values))


if __name__ == "__main__":
    Flaky().run()
