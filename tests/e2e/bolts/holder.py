"""Passes each tuple on, but leaves some unacked until the test says otherwise.

Config: `hold` lists the values to keep. Making the file `release` acks the oldest of them, and the
bolt removes the file once it has.
"""

from pathlib import Path

from polybolt import Bolt


class Holder(Bolt):
    auto_ack = False

    def initialize(self, conf, context):
        self.wanted = conf["hold"]
        self.release = Path(conf.get("release", "release"))
        self.held = []

    def process(self, tup):
        self.emit(list(tup.values), anchors=[tup])
        if tup.values[0] in self.wanted:
            self.held.append(tup)
        else:
            self.ack(tup)

    def process_tick(self, tup):
        if self.held and self.release.exists():
            self.ack(self.held.pop(0))
            self.release.unlink()


if __name__ == "__main__":
    Holder().run()
