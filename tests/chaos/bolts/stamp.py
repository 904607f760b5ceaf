"""Adds Python's letter to the trail of a part. Now and then a part waits for the next tick."""

from polybolt import Bolt, Tuple


class Stamp(Bolt):
    auto_ack = False

    def __init__(self) -> None:
        self.kept: list[Tuple] = []

    def process(self, tup: Tuple) -> None:
        if tup["part"] % 503 == 0:
            self.kept.append(tup)
        else:
            self.finish(tup)

    def process_tick(self, tup: Tuple) -> None:
        while self.kept:
            self.finish(self.kept.pop())

    def finish(self, tup: Tuple) -> None:
        self.emit([tup["part"], tup["trail"] + "p"], anchors=[tup])
        self.ack(tup)


if __name__ == "__main__":
    Stamp().run()
