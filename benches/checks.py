"""What must hold before a run's time counts."""

from array import array
from collections import Counter
from collections.abc import Collection, Hashable, Iterable, Mapping, Sequence
from typing import Any

from benches.records import Totals

Row = tuple[object, ...]


class RunFailed(Exception):
    """The run gives no figure."""


def check_totals(seen: Totals, wanted: Totals) -> None:
    if seen.items != wanted.items:
        raise RunFailed(f"the logic counted {seen.items:,}, not {wanted.items:,}")
    if seen.checksum != wanted.checksum:
        raise RunFailed(f"the logic's checksum is {seen.checksum}, not {wanted.checksum}")


def check_equal(what: str, seen: int, wanted: int) -> None:
    if seen != wanted:
        raise RunFailed(f"{what}: {seen:,}, not {wanted:,}")


def check_each_total(stored: Iterable[tuple[int, int]], wanted: Sequence[int]) -> None:
    """`stored` has users with their totals. `wanted` is by user, and 0 for one who has none."""
    left = array("q", wanted)
    for user, total in stored:
        if not 0 <= user < len(left) or total != left[user] or total == 0:
            raise RunFailed(f"the total of user {user} is wrong, or is stored twice: {total:,}")
        left[user] = 0
    check_equal("users whose total is missing", len(left) - left.count(0), 0)


def check_rows(written: Counter[Row], wanted: Counter[Row]) -> None:
    missing, wrong = list(wanted - written), list(written - wanted)
    if missing or wrong:
        raise RunFailed(
            f"of {wanted.total():,} rows {len(missing):,} are missing: {missing[:3]}; "
            f"{len(wrong):,} are wrong or repeated: {wrong[:3]}"
        )


def check_summary(summary: Mapping[str, Any], records: int, emitted: Mapping[str, int]) -> None:
    """polybolt acked each record at its first attempt, and its bolts emitted what they should."""
    counts = ("read", "failed", "dead", "acked", "skipped")
    spout = {count: sum(each[count] for each in summary["spouts"].values()) for count in counts}
    check_equal("records read", spout["read"], records)
    check_equal("records failed", spout["failed"], 0)
    check_equal("records dead", spout["dead"], 0)
    check_equal("records acked or skipped", spout["acked"] + spout["skipped"], records)
    for name, wanted in emitted.items():
        bolt = summary["bolts"][name]
        check_equal(f"tuples that {name} acked", bolt["acked"], bolt["executed"])
        check_equal(f"tuples that {name} emitted", bolt["emitted"], wanted)
        check_equal(f"restarts of {name}", bolt["restarts"], 0)


def check_arrivals(arrived: Collection[int], sent: Collection[int]) -> None:
    """Each record's stamp arrived, once."""
    if sorted(arrived) != sorted(sent):
        missing = len(set(sent) - set(arrived))
        raise RunFailed(f"{len(arrived):,} of {len(sent):,} records arrived; {missing:,} never did")


def check_key_order(written: Iterable[tuple[Hashable, int]]) -> None:
    """Each key's serial numbers rise."""
    last: dict[Hashable, int] = {}
    for key, serial in written:
        if serial <= last.get(key, -1):
            raise RunFailed(f"record {serial:,} of the key {key!r} came after {last[key]:,}")
        last[key] = serial


def check_commits(committed: Mapping[int, int], start: int, handled: set[tuple[int, ...]]) -> None:
    """No commit passes a record that was not handled."""
    for partition, end in committed.items():
        for offset in range(start, end):
            if (partition, offset) not in handled:
                raise RunFailed(f"offset {offset} of partition {partition} is committed unhandled")
