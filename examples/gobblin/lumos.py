"""Parts a Lumos partition into its time and change number, and gives the origin one unit."""

import re

from polybolt import Bolt, Reject, Tuple

PARTITION = re.compile(r"(\d+)-scn-(\d+)")
# In microseconds this is in 1973, and in milliseconds it is three thousand years away.
LEAST_MICROSECONDS = 10**14


def in_microseconds(origin: str | None) -> int | None:
    if origin is None:
        return None
    if not origin.isdecimal():
        raise Reject(f"originTimestamp is not a number: {origin!r}")
    count = int(origin)
    return count if count >= LEAST_MICROSECONDS else count * 1000


class Lumos(Bolt):
    def process(self, tup: Tuple) -> None:
        *unchanged, origin = tup.values
        partition = PARTITION.fullmatch(tup["partition_name"] or "")
        if not partition:
            raise Reject(f"the partition is not TIME-scn-NUMBER: {tup['partition_name']!r}")
        self.emit([*unchanged, in_microseconds(origin), *partition.groups()])


if __name__ == "__main__":
    Lumos().run()
