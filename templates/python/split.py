from polybolt import Bolt, Tuple


class Split(Bolt):
    """Emits each word of a sentence. Returning acks the tuple, and raising fails it."""

    def process(self, tup: Tuple) -> None:
        for word in tup["value"].split():
            self.emit([word.lower()])


if __name__ == "__main__":
    Split().run()
