"""Keyed bolts on polybolt's Python adapter."""

from polybolt import KeyedBolt, KeyedState, Tuple


class Total(KeyedBolt):
    def process(self, tup: Tuple, state: KeyedState) -> None:
        state.value = (state.value or 0) + tup["amount"]
