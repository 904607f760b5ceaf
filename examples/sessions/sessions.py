"""Cuts each user's clicks into sessions. One ends at a logout, or after a quiet spell."""

from typing import Any

from polybolt import KeyedBolt, KeyState, Reject, Tuple


class Sessions(KeyedBolt):
    def initialize(self, conf: dict[str, Any], context: dict[str, Any]) -> None:
        self.gap_ms = conf["gap_minutes"] * 60_000

    def process(self, tup: Tuple, state: KeyState) -> None:
        page = tup["page"]
        if not (isinstance(tup["user"], str) and isinstance(page, str)):
            raise Reject("a click needs `user` and `page`, as text")
        # Under `order: time` a user's clicks come in the order in which they happened.
        session = state.value or {"start": tup.time, "clicks": 0, "entry": page}
        state.value = session | {"end": tup.time, "clicks": session["clicks"] + 1, "exit": page}
        if page == "/logout":
            self.end(state, "logout")
        else:
            state.set_timer("quiet", tup.time + self.gap_ms)

    def on_timer(self, name: str, state: KeyState) -> None:
        self.end(state, "quiet")

    def end(self, state: KeyState, why: str) -> None:
        parts = [state.value[part] for part in ("start", "end", "clicks", "entry", "exit")]
        self.emit([*state.key, *parts, why])
        state.clear()


if __name__ == "__main__":
    Sessions().run()
