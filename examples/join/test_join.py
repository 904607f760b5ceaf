import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from join import Join
from keys import Keys

from polybolt import Fatal
from polybolt.testing import BoltHarness, StateHarness


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "join.db"


def rows(path: Path, query: str) -> list[Any]:
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def harness(path: Path, **options: Any) -> StateHarness:
    def stored() -> list[Any]:
        return [rows(path, f"SELECT * FROM {table}") for table in ("commits", "waiting")]

    conf = {"database": str(path), "window_seconds": 10, "grace_seconds": 2}
    return StateHarness(Join(), conf=conf, stored=stored, **options)


def test_a_record_goes_on_its_spouts_stream_or_is_rejected() -> None:
    good = {"order_id": "a", "ts": 5}
    bad: list[object] = [
        None,
        [],
        {"ts": 5},
        good | {"order_id": 1},
        good | {"ts": True},
        good | {"ts": 2**63},
    ]
    keys = BoltHarness(Keys()).feed(*({"value": each} for each in [good, *bad]), source="orders")
    assert keys.emitted_on("orders") == [["a", 5, good]]
    assert len(keys.rejected) == len(bad)


def test_either_side_may_come_first_and_a_repeated_commit_emits_the_same(path: Path) -> None:
    with harness(path) as join:
        join.feed(["a", 0, "order a"], stream="orders").feed(["b", 0, "pay b"], stream="payments")
        assert join.commit_twice().emitted == []
        join.feed(["a", 1, "deposit"], ["a", 2, "rest"], stream="payments")
        join.feed(["b", 1, "order b"], stream="orders").commit_twice().commit_twice().replay(2)
    assert join.emitted == [
        ["a", "order a", "deposit"],
        ["a", "order a", "rest"],
        ["b", "order b", "pay b"],
    ]


def test_a_record_waits_for_the_window_and_the_grace_and_no_longer(path: Path) -> None:
    with harness(path) as join:
        join.feed(["a", 1000, "order"], stream="orders").commit(watermark=13_000)
        join.feed(["a", 11_000, "just in time"], ["a", 11_001, "too late"], stream="payments")
        join.commit_twice(watermark=13_001)
    assert join.emitted == [["a", "order", "just in time"]]
    assert rows(path, "SELECT DISTINCT side FROM waiting") == [("payments",)]


def test_a_store_with_another_history_stops_the_run(path: Path) -> None:
    join = harness(path).feed(["a", 0, "order"], stream="orders").commit().commit().restart()
    with pytest.raises(Fatal, match="delete that file"):
        harness(path, journal_id="other", durable=False).commit()
    path.unlink()
    with pytest.raises(Fatal, match="has lost data"):
        join.commit()
    rows(path, "PRAGMA user_version = 2")
    with pytest.raises(Fatal, match="has version 2"):
        join.commit()
    with pytest.raises(Fatal, match="cannot use"):
        harness(path / "nowhere").commit()
