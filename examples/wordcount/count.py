"""Counts words. The fields grouping sends every copy of a word to the same task."""

from collections import Counter

from polybolt import Bolt, Tuple


class Count(Bolt):
    def __init__(self) -> None:
        self.totals: Counter[str] = Counter()
        self.since_tick: dict[str, int] = {}

    def process(self, tup: Tuple) -> None:
        word = tup["word"]
        self.since_tick[word] = self.since_tick.get(word, 0) + 1

    def process_tick(self, tup: Tuple) -> None:
        self.totals.update(self.since_tick)
        for word in self.since_tick:
            self.emit([word, self.totals[word]])
        self.since_tick.clear()


if __name__ == "__main__":
    Count().run()
