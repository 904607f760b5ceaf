"""Takes the key and the time from each record."""

import json

from polybolt import Bolt, Reject, Tuple

# Two records become one, and that must fit Kafka's 1 MB.
MOST_BYTES = 400_000


class Keys(Bolt):
    """A state's error would replay its batch for ever, so a bad record is stopped here."""

    def process(self, tup: Tuple) -> None:
        if len(json.dumps(tup["value"], default=str)) > MOST_BYTES:
            raise Reject(f"a record may have {MOST_BYTES} bytes")
        match tup["value"]:
            case {"order_id": str(order_id), "ts": ts} if type(ts) is int and 0 <= ts < 2**53:
                self.emit([order_id, ts, tup["value"]], stream=tup.component)
            case _:
                raise Reject("a record needs `order_id`, as text, and `ts`, in epoch milliseconds")


if __name__ == "__main__":
    Keys().run()
