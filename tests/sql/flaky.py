"""Relays its input, but fails one tuple in a hundred."""

import random

from polybolt import Bolt


class Flaky(Bolt):
    def process(self, tup):
        if random.random() < 0.01:
            raise RuntimeError("planned failure")
        self.emit(list(tup.values))


if __name__ == "__main__":
    Flaky().run()
