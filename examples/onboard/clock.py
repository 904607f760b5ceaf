"""The last step: it gives each event its two latencies."""

import time

from polybolt import Bolt, Tuple


class Clock(Bolt):
    def process(self, tup: Tuple) -> None:
        now_ms = time.time_ns() // 1_000_000
        self.emit([tup["event"], now_ms - tup["timestamp"], now_ms - tup["received_at"]])


if __name__ == "__main__":
    Clock().run()
