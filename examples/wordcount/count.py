"""Counts words. The host keeps each word's total."""

from polybolt import KeyedBolt, KeyState, Tuple


class Count(KeyedBolt):
    def process(self, tup: Tuple, state: KeyState) -> None:
        state.value = (state.value or 0) + 1
        # A timer in the past fires after the batch's tuples, so a word is reported once a batch.
        state.set_timer("report", 0, clock="batch")

    def on_timer(self, name: str, state: KeyState) -> None:
        self.emit([state.key[0], state.value])


if __name__ == "__main__":
    Count().run()
