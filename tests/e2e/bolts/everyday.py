"""Bolts for `ordered`, `carry` and `Retry`. The first argument names the one to run."""

import random
import sys
import time
from pathlib import Path

from polybolt import Bolt, Reject, Retry


class Flaky(Bolt):
    def process(self, tup):
        self.emit(list(tup.values))
        if random.random() < 0.02:
            raise ValueError("planned failure")


class Split(Bolt):
    def process(self, tup):
        for word in tup["value"].split():
            self.emit([word])


class Trace(Bolt):
    """Asks once for a later try at "later", and rejects "bad" until there is a file `mended`."""

    asked_at = None

    def process(self, tup):
        word, origin, waited = tup["value"], tup.origin, None
        if word == "bad" and not Path("mended").exists():
            raise Reject("it is bad")
        if word == "later":
            if self.asked_at is None:
                self.asked_at = time.monotonic()
                raise Retry(after=0.7)
            waited = time.monotonic() - self.asked_at
        headers = {name: value.decode() for name, value in origin.headers.items()}
        self.emit([word, [origin.topic, origin.partition, origin.offset, headers], waited])


globals()[sys.argv[1]]().run()
