"""A keyed bolt that does as each tuple says, and a window bolt. Ruby and C# have the same two."""

import os
import sys
from pathlib import Path

from polybolt import KeyedBolt, WindowBolt


def is_first(event):
    was_seen = Path(event).exists()
    Path(event).touch()
    return not was_seen


def raise_unless_mended():
    if not Path("mended").exists():
        raise ValueError("poison")


class Scripted(KeyedBolt):
    """Its value lists the `n` of each tuple. It is changed in place, before anything goes wrong."""

    def process(self, tup, state):
        n = tup["n"]
        if tup["do"] == "collect":
            state.list("all").append(n)
            state.map("last")[n % 3] = n
            return
        state.value = state.value or []
        state.value.append(n)
        self.emit([*state.key, "tuple", tup.time, state.value])
        match tup["do"]:
            case "timer" | "poison_timer" as name:
                state.set_timer(name, n)
            case "cancel":
                state.cancel_timer("timer")
            case "clear":
                state.clear()
            case "poison":
                state.list("all").append(n)
                raise_unless_mended()
            case "flaky" if is_first("flaky"):
                raise ValueError("flaky")
            case "crash" if is_first("crash"):
                os._exit(3)
            case "large":
                state.value.append("x" * 3_000_000)
            case "number_key":
                state.value.append({1: 2})
            case "read":
                entries = [list(state.list("all")), list(state.map("last").items())]
                self.emit([*state.key, "read", tup.time, entries])

    def on_timer(self, name, state):
        self.emit([*state.key, name, state.time, state.value])
        if name == "poison_timer":
            raise_unless_mended()


class Sum(WindowBolt):
    def init(self):
        return 0

    def add(self, total, tup):
        return total + tup["n"]

    def merge(self, first, second):
        return first + second

    def result(self, total, window):
        self.emit([*window.key, window.start, window.end, total])


{"keyed": Scripted, "window": Sum}[sys.argv[1]]().run()
