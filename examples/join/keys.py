"""Takes the key and the time from each record."""

from polybolt import Bolt, Reject, Tuple


class Keys(Bolt):
    """A state's error would replay its batch for ever, so a bad record is stopped here."""

    def process(self, tup: Tuple) -> None:
        match tup["value"]:
            case {"order_id": str(order_id), "ts": ts} if type(ts) is int and 0 <= ts < 2**53:
                self.emit([order_id, ts, tup["value"]], stream=tup.component)
            case _:
                raise Reject("a record needs `order_id`, as text, and `ts`, in epoch milliseconds")


if __name__ == "__main__":
    Keys().run()
