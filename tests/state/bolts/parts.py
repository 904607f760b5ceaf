"""The processes of the tests of event time. The first argument names one."""

import sys

from polybolt import Bolt, KeyedBolt, WindowBolt


class Relay(Bolt):
    def process(self, tup):
        self.emit(list(tup.values))


class Members(Bolt):
    """Makes a row of each member of a team. A tombstone has none."""

    def process(self, tup):
        for member in tup["members"] or []:
            self.emit([member, tup["team"]])


class Ids(WindowBolt):
    def init(self):
        return []

    def add(self, ids, tup):
        return [*ids, tup["id"]]

    def merge(self, first, second):
        return first + second

    def result(self, ids, window):
        self.emit([*window.key, window.start, window.end, sorted(ids)])


class Number(KeyedBolt):
    def process(self, tup, state):
        state.value = (state.value or 0) + 1
        self.emit([tup["id"], state.value])


class Remind(KeyedBolt):
    """Emits a key a minute after its last tuple."""

    def process(self, tup, state):
        state.set_timer("quiet", tup.time + 60_000)

    def on_timer(self, name, state):
        self.emit([*state.key, state.time])
        state.clear()


if __name__ == "__main__":
    globals()[sys.argv[1]]().run()
