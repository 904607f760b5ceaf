"""Passes each tuple on. Its config can make it slow, or make it refuse some values."""

import time

from polybolt import Bolt, Reject


class Relay(Bolt):
    def initialize(self, conf, context):
        self.seconds = conf.get("seconds", 0)
        self.rejects = conf.get("reject", [])
        self.failures = conf.get("fail", [])

    def process(self, tup):
        if self.seconds:
            time.sleep(self.seconds)
        if tup.values[0] in self.rejects:
            raise Reject(f"{tup.values[0]} is not welcome")
        if tup.values[0] in self.failures:
            raise ValueError(f"{tup.values[0]} went wrong")
        self.emit(list(tup.values))


if __name__ == "__main__":
    Relay().run()
