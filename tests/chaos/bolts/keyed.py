"""Gives each number one of a thousand keys, and rejects a record that is no number."""

from polybolt import Bolt, Reject, Tuple


class Keyed(Bolt):
    def process(self, tup: Tuple) -> None:
        if not str(tup["value"]).isdigit():
            raise Reject("it is not a number")
        number = int(tup["value"])
        self.emit([f"k{number % 1000}", number])


if __name__ == "__main__":
    Keyed().run()
