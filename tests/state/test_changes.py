"""Editing a topology that has state, and `polybolt state`."""

import json
import subprocess

import pytest

from tests.state.sums import Sums
from tests.state.wiring import MINUTE, START, by, process, record
from tests.support import wait_until


@pytest.fixture
def job(kafka, tmp_path):
    return Sums(tmp_path, kafka)


@pytest.fixture
def stopped(job, run_host):
    job.order(50)
    run_host(job.topology, "--until-end")
    return job


def rows_in(job):
    """The keys of the bolts' rows that the state topic has not deleted."""
    last = {each.key(): each.value() for each in job.kafka.consume(job.state_topic)}
    return [key for key, value in last.items() if value and not key.startswith(b"\0\0")]


def add_numbers(job):
    """A keyed bolt that numbers each visitor's visits."""
    job.spout("visits", ["id"])
    job.bolt("numbers", by("visits", "id"), keyed=True, **process("Number", outputs=["id", "n"]))


def test_a_renamed_bolt_is_refused_until_its_state_is_renamed(stopped, run_host):
    job = stopped
    job.topology["bolts"] = {"revenue": job.topology["bolts"]["totals"]}
    job.topology["sinks"]["out"]["inputs"] = ["revenue"]
    job.order(50)

    assert "polybolt state rename FILE totals NEW" in run_host(job.topology, code=1).log
    assert "state rename" in run_host(job.topology, "--start", command="check", code=1).log
    assert "no bolt named `revenu`" in job.state("rename", "totals", "revenu", code=2).log
    job.state("rename", "totals", "revenue")
    run_host(job.topology, "--until-end")

    assert job.totals() == job.expected


def test_a_changed_bolt_is_refused_until_its_state_is_dropped(stopped, run_host):
    job = stopped
    job.topology["bolts"]["totals"]["aggregate"] = {"cents": {"max": "cents"}}
    job.order(2)

    refused = run_host(job.topology, code=1).log
    assert "aggregates: [sum(cents)], and the topology has [max(cents)]" in refused
    assert "polybolt state drop FILE totals" in refused
    job.state("drop", "totals")
    assert rows_in(job) == []
    run_host(job.topology, "--until-end")

    assert job.totals() == {**job.expected, "user-0": 2, "user-1": 1}


def test_the_state_of_the_last_bolt_that_had_any_can_be_dropped(stopped, run_host):
    job = stopped
    del job.topology["bolts"], job.topology["state_dir"]
    job.topology["sinks"]["out"]["inputs"] = ["orders"]

    assert "polybolt state drop FILE totals" in run_host(job.topology, code=1).log
    assert "there is state for: totals" in job.state("drop", "total", code=1).log
    job.state("drop", "totals")

    run_host(job.topology, "--until-end")
    assert rows_in(job) == []
    assert (job.folder / ".cache/polybolt/state" / job.name).is_dir()


def test_a_new_join_is_refused_until_its_table_is_read_from_the_beginning(job, run_host):
    job.spout("users", ["user", "tier"])
    job.topology["sinks"]["seen"] = {"inputs": ["users"], "file": {"path": job.folder / "seen"}}
    job.send("users", [record({"user": "user-0", "tier": "gold"}, key="user-0")])
    run_host(job.topology, "--until-end")
    job.bolt("joined", by("orders", "user"), by("users", "user"), join={"table": "users"})
    job.order(1)

    assert "polybolt seek FILE users --to earliest" in run_host(job.topology, code=1).log
    run_host(job.topology, "users", "--to", "earliest", command="seek")
    run_host(job.topology, "--until-end")

    assert job.rows("joined") == [["user-0", 1, "gold"]]


def test_state_can_be_read_but_not_changed_while_a_host_runs(job, start_host):
    host = start_host(job.topology)
    job.order(3)
    job.await_orders(host)

    line = json.loads(job.state("get", "totals", "user-0").stdout)
    assert line == {"key": ["user-0"], "value": {"cents": 3}}
    assert 'no state for the key ["ann"]' in job.state("get", "totals", "ann", code=1).log
    assert "a list of 1 value" in job.state("get", "totals", "a", "b", code=2).log
    assert "another host is running" in job.state("drop", "totals", code=1).log

    job.order(3)
    job.await_orders(host)
    assert "replaced" not in host.log
    assert job.totals() == job.expected


def test_open_windows_move_to_another_topology_by_dump_and_load(kafka, tmp_path, run_host):
    old, new = Sums(tmp_path, kafka), Sums(tmp_path, kafka)
    for job in (old, new):
        job.spout("clicks", ["user", "page", "ts"], event_time={"idle": "never"})
        keys = {"window": {"size": "1m"}, "aggregate": {"pages": {"distinct": "page"}}}
        job.bolt("minutes", by("clicks", "user"), late="drop", **keys)
    old.send("clicks", [record({"user": "ann", "page": page, "ts": START}) for page in "ab"])
    run_host(old.topology, "--until-end")
    (tmp_path / "dump").write_text(old.state("dump", "minutes").stdout)

    new.state("load", "minutes", "dump")
    assert "has state already" in new.state("load", "minutes", "dump", code=1).log
    new.send("clicks", [record({"user": "ann", "page": page, "ts": START}) for page in "bc"])
    run_host(new.topology, "--until-end", "--flush")

    assert new.rows("minutes") == [["ann", START, START + MINUTE, 3]]


def test_a_load_that_fails_or_is_killed_half_way_loads_nothing(job, start_host, run_host):
    add_numbers(job)
    lines = job.folder / "lines"
    padded = (json.dumps({"key": [f"{n:01000}"], "value": 1}) for n in range(2500))
    killed = start_host(job.topology, "numbers", command="state load", stdin=subprocess.PIPE)
    killed.process.stdin.write("\n".join(padded).encode())
    killed.process.stdin.flush()
    killed.wait_until(lambda: rows_in(job), "its first transaction")
    killed.kill()
    group = f"{job.journal_topic}-standby"
    wait_until(lambda: not job.kafka.assignments(group), "its session to end")

    lines.write_text('{"key": ["bob"], "value": 5}\n{"value": 7}\n')
    assert "lines line 2: it has no `key`" in job.state("load", "numbers", "lines", code=1).log
    assert rows_in(job) == []
    lines.write_text('{"key": ["ann"], "value": 41}\n')
    job.state("load", "numbers", "lines")
    job.send("visits", [record({"id": name}) for name in ("ann", "bob", f"{0:01000}")])
    run_host(job.topology, "--until-end")

    assert sorted(job.rows("numbers")) == [[f"{0:01000}", 1], ["ann", 42], ["bob", 1]]
