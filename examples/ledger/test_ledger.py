import sqlite3
from contextlib import closing
from pathlib import Path
from typing import Any

import pytest
from entries import Entries
from ledger import Ledger

from polybolt import Fatal
from polybolt.testing import StateHarness, feed


@pytest.fixture
def path(tmp_path: Path) -> Path:
    return tmp_path / "ledger.db"


def rows(path: Path, query: str) -> list[Any]:
    with closing(sqlite3.connect(path)) as database:
        return database.execute(query).fetchall()


def harness(path: Path, **options: Any) -> StateHarness:
    def stored() -> list[Any]:
        return [rows(path, f"SELECT * FROM {table}") for table in ("commits", "balances")]

    return StateHarness(Ledger(), conf={"database": str(path)}, stored=stored, **options)


def entry(account: object, cents: object) -> dict[str, object]:
    return {"account": account, "cents": cents}


def test_a_bad_entry_is_rejected_before_the_state() -> None:
    bad = [entry(None, 1), entry("", 1), entry("a", "1"), entry("a", True), entry("a", 2**63)]
    result = feed(Entries(), entry("a", -5), *bad)
    assert (result.emitted, result.rejected) == ([["a", -5]], bad)


def test_a_repeated_commit_counts_once_and_emits_the_same(path: Path) -> None:
    with harness(path) as ledger:
        ledger.feed(entry("a", 5), entry("b", 2), entry("a", -5)).commit_twice().commit_twice()
        ledger.feed(entry("b", 7)).commit_twice().replay(1)
    assert ledger.emitted == [["a", 0], ["b", 2], ["b", 9]]


def test_a_store_with_another_history_stops_the_run(path: Path) -> None:
    ledger = harness(path).feed(entry("a", 5)).commit().restart().feed(entry("a", 1))
    with pytest.raises(Fatal, match="another journal"):
        harness(path, journal_id="other").feed(entry("a", 1)).commit()
    path.unlink()
    with pytest.raises(Fatal, match="has lost data"):
        ledger.commit()
    rows(path, "PRAGMA user_version = 2")
    with pytest.raises(Fatal, match="has version 2"):
        ledger.commit()
