"""A bolt written for Storm, which knows nothing of polybolt."""

from pystorm import Bolt


class Shout(Bolt):
    def process(self, tup):
        self.emit([tup.values.word.upper()])


if __name__ == "__main__":
    Shout().run()
