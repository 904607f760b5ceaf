"""Keyed bolts on polybolt's Python adapter."""

from polybolt import KeyedBolt, KeyState, Tuple


class Total(KeyedBolt):
    def process(self, tup: Tuple, state: KeyState) -> None:
        state.value = (state.value or 0) + tup["amount"]
