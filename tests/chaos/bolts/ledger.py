"""Keeps each key's count and sum, and lists of its numbers that are due. Timers emit them."""

from typing import Any

from polybolt import KeyedBolt, KeyState, Tuple


class Ledger(KeyedBolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.end = conf["end"]

    def process(self, tup: Tuple, state: KeyState) -> None:
        _, number, due = tup.values
        if state.value is None:
            state.set_timer("total", self.end)
        count, total = state.value or (0, 0)
        state.value = [count + 1, total + number]
        if due is not None:
            state.list(str(due)).append(number)
            state.set_timer(str(due), due)

    def on_timer(self, name: str, state: KeyState) -> None:
        if name == "total":
            self.emit([state.key[0], name, *state.value])
            return
        numbers = list(state.list(name))
        self.emit([state.key[0], name, len(numbers), sum(numbers)])
        state.list(name).clear()


if __name__ == "__main__":
    Ledger().run()
