"""Lets only good entries through."""

from polybolt import Bolt, Reject, Tuple

MOST_CENTS = 10**11


class Entries(Bolt):
    """A state's error would replay its batch for ever, so a bad record is stopped here."""

    def process(self, tup: Tuple) -> None:
        account, cents = tup.values
        if not (isinstance(account, str) and 0 < len(account) <= 100):
            raise Reject("`account` is text, of up to 100 characters")
        if type(cents) is not int or abs(cents) > MOST_CENTS:
            raise Reject(f"`cents` is a whole number, within {MOST_CENTS}")
        self.emit([account, cents])


if __name__ == "__main__":
    Entries().run()
