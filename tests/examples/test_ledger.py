"""The ledger example: a state with a database of its own."""

import json
import sqlite3
from collections import Counter
from contextlib import closing

from tests.e2e.examples import await_read, copy_of, on_broker
from tests.support import json_lines


def stored(path):
    with closing(sqlite3.connect(path)) as database:
        return dict(database.execute("SELECT * FROM balances"))


def test_the_sample_is_added_up(run_host, tmp_path):
    topology = copy_of("ledger", tmp_path)
    feed = f"entries={topology.with_name('entries.jsonl')}"

    lines = run_host(topology, "--local", "--feed", feed).stdout.splitlines()

    assert stored(topology.with_name("ledger.db")) == {"a-1": 4280, "a-2": 0, "a-3": 90}
    assert any(line in topology.with_name("README.md").read_text() for line in lines)


def test_each_entry_counts_once_across_a_crash(kafka, start_host, run_host, tmp_path):
    topic, results = kafka.new_topic(2), kafka.new_topic(2)
    entries = [{"account": f"é-{n % 37}", "cents": n - 300} for n in range(900)]
    topology = on_broker("ledger", kafka, entries=topic)
    topology["config"]["database"] = tmp_path / "ledger.db"
    topology["exactly_once"] = {"batch_size": 100, "interval": "200ms"}
    topology["sinks"]["balances"]["kafka"]["topic"] = results

    kafka.produce(topic, map(json.dumps, [*entries[:300], {"account": "a", "cents": "1"}]))
    host = start_host(topology)
    await_read(host, kafka, topology)
    printed = host.stdout
    kafka.produce(topic, map(json.dumps, entries[300:]))
    # The screen gets a batch after the state has stored it, and before Kafka has committed it.
    host.wait_until(lambda: host.stdout != printed, "a further commit")
    host.kill()
    topology["bolts"]["ledger"]["parallelism"] = 3
    run_host(topology, "--until-end")

    expected = Counter()
    for entry in entries:
        expected[entry["account"]] += entry["cents"]
    latest = dict(json.loads(record.value()).values() for record in kafka.consume(results))
    assert stored(tmp_path / "ledger.db") == latest == dict(expected)
    assert len(json_lines(tmp_path / "dead.jsonl")) == 1
