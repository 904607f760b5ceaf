"""examples/breaches, against Azurite."""

import json
import uuid
from collections import defaultdict

import pytest
import yaml

from tests.support import ROOT, dotnet_command, json_lines
from tests.support.azurite import KEY, Azurite
from tests.support.broker import QUICK_SESSION
from tests.support.databases import sqlite_database

EXAMPLE = ROOT / "examples/breaches"
TOPOLOGY = EXAMPLE / "topology.yaml"
SAMPLE = EXAMPLE / "events.jsonl"
EVENTS = SAMPLE.read_text().splitlines()


@pytest.fixture(scope="module")
def azurite(tmp_path_factory):
    dotnet_command(EXAMPLE / "lookup/Lookup.csproj")
    with Azurite(tmp_path_factory.mktemp("azurite")) as running:
        yield running


def leaks_by_address(lines):
    """What the job should find, and the number of bad events."""
    leaks, bad = defaultdict(set), 0
    for line in filter(str.strip, lines):
        try:
            event = json.loads(line)
            user, domain = event["address"].strip().lower().split("@")
            if not (user and domain):
                raise ValueError(line)
            leak = event["leak"]
            leaks[f"{user}@{domain}"].add(leak)
        except (ValueError, KeyError, AttributeError):
            bad += 1
    return {address: sorted(found) for address, found in leaks.items()}, bad


class Job:
    """A new table and an empty database."""

    def __init__(self, azurite, database, folder, **env):
        self.azurite, self.database, self.dead = azurite, database, folder / "dead.jsonl"
        self.table = f"t{uuid.uuid4().hex}"
        database.run((EXAMPLE / "schema.sql").read_text())
        self.env = {
            "TABLE_URL": azurite.url(self.table),
            "TABLE_ACCOUNT_KEY": KEY,
            "DATABASE_URL": database.url,
            "DEAD_LETTERS": str(self.dead),
            **env,
        }

    def stored(self):
        return {row["RowKey"]: json.loads(row["Leaks"]) for row in self.azurite.rows(self.table)}

    def check(self, lines):
        stored, (expected, _) = self.stored(), leaks_by_address(lines)
        assert {address: sorted(leaks) for address, leaks in stored.items()} == expected
        rows = self.database.run("SELECT address, domain, first_leak FROM addresses")
        assert sorted(rows) == [(a, a.split("@")[1], stored[a][0]) for a in sorted(expected)]


@pytest.fixture
def job(azurite, tmp_path):
    return Job(azurite, sqlite_database(tmp_path / "breaches.db"), tmp_path)


def test_the_sample_gives_each_address_once_and_keeps_every_leak(job, run_host):
    host = run_host(TOPOLOGY, "--local", "--feed", f"breaches={SAMPLE}", env=job.env)

    job.check(EVENTS)
    expected, bad = leaks_by_address(EVENTS)
    assert host.summary["sinks"]["addresses"]["written"] == len(expected) > 300
    assert len(json_lines(job.dead)) == bad == 5


def test_tasks_that_race_for_an_address_lose_no_leak_and_emit_it_once(job, run_host, tmp_path):
    events = [{"address": f"user-{n % 4}@mail.example", "leak": f"leak-{n}"} for n in range(120)]
    lines = list(map(json.dumps, events))
    (tmp_path / "feed").write_text("\n".join(lines))
    env = job.env | {"TASKS": "2", "BATCH_SIZE": "3", "CONCURRENCY": "1"}

    host = run_host(TOPOLOGY, "--local", "--feed", "breaches=feed", "--log-level", "debug", env=env)

    assert "another task wrote first" in host.log
    job.check(lines)
    assert host.summary["sinks"]["addresses"]["written"] == 4


def test_no_address_is_lost_with_the_database_or_the_host(
    azurite, postgres, kafka, start_host, tmp_path
):
    topic = kafka.new_topic(3)
    where = {"KAFKA_BROKERS": kafka.address, "TOPIC": topic}
    job = Job(azurite, postgres.new_database(), tmp_path, **where)
    # A killed host stays in its group until its session ends.
    quick = yaml.safe_load(TOPOLOGY.read_text().replace("!!int ${LANES:-4}", "4"))
    quick["kafka"]["properties"] = QUICK_SESSION
    quick["bolts"]["lookup"]["cwd"] = EXAMPLE

    def send(host, start, stop, *, until):
        kafka.produce(topic, [*EVENTS[start:stop], "", " "])
        count = len(leaks_by_address(EVENTS[:stop])[0])
        host.wait_until(lambda: until() == count, f"{count} addresses")

    host = start_host(quick, env=job.env)
    send(host, 0, 100, until=lambda: job.database.count("addresses"))
    with postgres.down():
        send(host, 100, 200, until=lambda: len(job.stored()))
    send(host, 200, 300, until=lambda: job.database.count("addresses"))

    # These reach the table and not SQL, so the next host finds them stored already.
    with postgres.down():
        send(host, 300, 400, until=lambda: len(job.stored()))
        host.kill()
    kafka.produce(topic, EVENTS[400:])
    start_host(quick, "--until-end", env=job.env).finish()

    job.check(EVENTS)
    assert kafka.lag("breaches-events", topic) == 0
    assert len({(dead["partition"], dead["offset"]) for dead in json_lines(job.dead)}) == 5


def test_a_wrong_key_stops_the_run_and_is_not_shown(job, run_host):
    env = job.env | {"TABLE_ACCOUNT_KEY": "d3JvbmctaG9yc2U="}

    host = run_host(TOPOLOGY, "--local", "--feed", f"breaches={SAMPLE}", env=env, code=1)

    assert "403: check `account` and `account_key`" in host.log
    assert "d3Jvbmc" not in host.log
