"""A word count whose records are a number and then words, so that each word can be traced."""

import os
import sys
import time
from collections import Counter

from polybolt import Bolt, Reject


class Split(Bolt):
    def process(self, tup):
        number, *words = tup["value"].split()
        for index, word in enumerate(words):
            self.emit([word, f"{number}/{index}"])


class Count(Bolt):
    """Emits each word with its running count, and its totals in closing."""

    def initialize(self, conf, context):
        self.conf, self.counts = conf, Counter()

    def process(self, tup):
        word = tup["word"]
        while "gate" in self.conf and not os.path.exists(self.conf["gate"]):
            time.sleep(0.01)
        if word == self.conf.get("reject"):
            raise Reject(f"{word} is not welcome")
        if word == self.conf.get("fail"):
            raise ValueError(f"{word} went wrong")
        time.sleep(self.conf.get("seconds", 0))
        self.counts[word] += 1
        offset = tup.origin.offset if tup.origin else None
        self.emit([word, tup["id"], self.counts[word], os.getpid(), tup.component, offset])

    def process_tick(self, tup):
        self.log("a tick")

    def close(self):
        if self.counts:
            self.log("closing with counts")
        for word, count in self.counts.items():
            self.emit([word, count], stream="totals")


if __name__ == "__main__":
    {"split": Split, "count": Count}[sys.argv[1]]().run()
