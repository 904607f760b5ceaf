"""Adds Python's letter to the trail of a part."""

from polybolt import Bolt


class Stamp(Bolt):
    def process(self, tup):
        self.emit([tup["part"], tup["trail"] + "p"])


if __name__ == "__main__":
    Stamp().run()
