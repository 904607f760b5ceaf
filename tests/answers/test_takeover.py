"""A standby does nothing until it leads, and no host goes on from a store that has lost data."""

import re
import sqlite3
from contextlib import closing
from types import SimpleNamespace

import pytest

from tests.answers.topologies import (
    EXACTLY_ONCE,
    PATIENCE,
    bolt,
    by,
    from_topic,
    into_sums,
    noted,
    pair_chain,
    send_pairs,
    stored,
)
from tests.batches.helpers import stored_journal
from tests.host.topologies import chain
from tests.support import ROOT
from tests.support.databases import sqlite_database

ACTIVE, STANDING_BY = "this host is active", "stand(s|ing) by"
SALES = [(customer, 1) for customer in "abcdefgh"]


def test_only_the_bolts_of_the_active_host_get_ticks(start_host, kafka):
    source = kafka.new_topic()

    def start(name):
        topology = chain(ticks=bolt("Ticks", {"host": name}, tick="20ms"))
        return start_host(from_topic(topology, kafka, source) | EXACTLY_ONCE)

    first = start("first")
    first.wait_for_log(ACTIVE)
    second = start("second")
    second.wait_for_log(STANDING_BY)
    second.wait_until(lambda: "second" in noted(second, "ready"), "the standby's bolt")
    enough = noted(first, "tick").count("first") + 25
    first.wait_until(lambda: noted(first, "tick").count("first") >= enough, "more ticks")
    assert "second" not in noted(second, "tick")

    first.stop()
    second.wait_until(lambda: "second" in noted(second, "tick"), "a tick after the takeover")
    second.stop()


def manual_totals(kafka, source, folder):
    """The topology of the manual's `Totals`, which keeps its totals.db in `folder`."""
    manual = (ROOT / "docs/exactly-once.md").read_text()
    (program,) = (
        block for block in re.findall(r"```python\n(.*?)```", manual, re.S) if "Totals(" in block
    )
    folder.mkdir(exist_ok=True)
    (folder / "totals.py").write_text(program)
    spout = {"format": "json", "outputs": [{"customer": "value.k"}, {"amount": "value.n"}]}
    totals = {
        "command": "python3 totals.py",
        "cwd": folder,
        "state": {"shards": 2},
        "inputs": by("customer", "in"),
    }
    topology = {"spouts": {"in": spout}, "bolts": {"totals": totals}}
    return from_topic(topology, kafka, source) | EXACTLY_ONCE


def totals_in(folder):
    return dict(sqlite_database(folder / "totals.db").run("SELECT customer, amount FROM totals"))


def await_commit(host, kafka, source):
    host.wait_until(lambda: kafka.lag(f"{source}-in", source) == 0, "the commit", PATIENCE)


def assert_refused(host, store):
    last_error = [line for line in host.log.splitlines() if "ERROR" in line.upper()][-1]
    assert re.search(rf"\b{store}\b", last_error), host.log


def hand_over(start_host, kafka, source, old_folder, new_folder):
    """One host counts the sales and stops. They are sent again for its standby, the result."""
    send_pairs(kafka, source, SALES)
    first = start_host(manual_totals(kafka, source, old_folder))
    await_commit(first, kafka, source)
    second = start_host(manual_totals(kafka, source, new_folder))
    second.wait_for_log(STANDING_BY)
    first.stop()
    send_pairs(kafka, source, SALES)
    return second


def test_a_standby_that_shares_the_store_goes_on_with_the_totals(start_host, kafka, tmp_path):
    source = kafka.new_topic()
    second = hand_over(start_host, kafka, source, tmp_path, tmp_path)
    await_commit(second, kafka, source)
    second.stop()
    assert totals_in(tmp_path) == {customer: 2 for customer, _ in SALES}


def test_a_standby_with_an_empty_store_refuses_to_go_on(start_host, kafka, tmp_path):
    source, empty = kafka.new_topic(), tmp_path / "empty"
    second = hand_over(start_host, kafka, source, tmp_path, empty)
    assert_refused(second.finish(1, PATIENCE), "totals")
    assert totals_in(empty) == {}
    assert kafka.lag(f"{source}-in", source) == len(SALES)


@pytest.fixture(params=["state", "sink"])
def store(request, kafka, database, tmp_path):
    """A topology that sums a topic into one SQLite file."""
    source = kafka.new_topic()
    if request.param == "state":
        topology = manual_totals(kafka, source, tmp_path)
        parts = {"name": "totals", "file": "totals.db", "sums": lambda: totals_in(tmp_path)}
    else:
        topology = from_topic(into_sums(pair_chain(), database), kafka, source) | EXACTLY_ONCE
        parts = {"name": "out", "file": "data.db", "sums": lambda: stored(database)}
    topology["spouts"]["in"]["on_decode_error"] = "skip"
    return SimpleNamespace(source=source, topology=topology, **parts)


def copy(folder, source, target):
    """Copies a SQLite database, with whatever its write-ahead log holds."""
    with (
        closing(sqlite3.connect(folder / source)) as original,
        closing(sqlite3.connect(folder / target)) as twin,
    ):
        original.backup(twin)


def test_a_store_that_is_restored_from_an_old_backup_stops_the_run(
    store, run_host, kafka, tmp_path
):
    def add_sales(code=0):
        send_pairs(kafka, store.source, SALES)
        return run_host(store.topology, "--until-end", code=code, timeout=PATIENCE)

    for backup in ("old.db", "new.db"):
        add_sales()
        copy(tmp_path, store.file, backup)

    copy(tmp_path, "old.db", store.file)
    assert_refused(add_sales(code=1), store.name)
    assert store.sums() == dict(SALES)

    copy(tmp_path, "new.db", store.file)
    run_host(store.topology, "--until-end", timeout=PATIENCE)
    assert store.sums() == {customer: 3 for customer, _ in SALES}


def test_a_backup_that_lacks_only_empty_batches_is_good(store, start_host, kafka, tmp_path):
    def last_txid():
        return stored_journal(kafka, f"{store.source}-journal")["finished"]["txid"]

    send_pairs(kafka, store.source, SALES)
    host = start_host(store.topology)
    await_commit(host, kafka, store.source)
    copy(tmp_path, store.file, "backup.db")
    # Records that the spout skips make batches that give the store nothing.
    backed_up_at = last_txid()
    kafka.produce(store.source, ["not JSON"])
    await_commit(host, kafka, store.source)
    host.stop()
    assert last_txid() > backed_up_at

    copy(tmp_path, "backup.db", store.file)
    send_pairs(kafka, store.source, SALES)
    start_host(store.topology, "--until-end").finish(timeout=PATIENCE)
    assert store.sums() == {customer: 2 for customer, _ in SALES}
