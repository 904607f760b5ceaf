"""The parts that these tests put together, and what they ask about a run."""

import json
from collections import defaultdict
from pathlib import Path

from tests.chaos.totals import committed_values
from tests.host.topologies import chain, rows
from tests.support import Record
from tests.support.broker import QUICK_SESSION

EXACTLY_ONCE = {"exactly_once": {"interval": "100ms"}}
# A spout's settings for records such as {"k": "a", "n": 1}.
PAIRS = {"format": "json", "outputs": ["value.k", "value.n"]}
PAUSE = r"\bpaus"
# Many of these runs would never end if they went wrong.
PATIENCE = 30


def bolt(name, config=None, **settings):
    command = ["python3", Path(__file__).parent / "bolts.py", name]
    return {"command": command, "config": config or {}, **settings}


def by(field, source):
    return [{"from": source, "grouping": {"fields": [field]}}]


def pair_chain(spout=None, **bolts):
    """A `chain` whose records and tuples have the fields `k` and `n`."""
    paired = {name: {"outputs": ["k", "n"], **settings} for name, settings in bolts.items()}
    return chain(PAIRS | (spout or {}), **paired)


def from_topic(topology, kafka, topic):
    """Has the spout read a topic, whose name the topology takes."""
    spout = {key: value for key, value in topology["spouts"]["in"].items() if key != "file"}
    return topology | {
        "name": topic,
        "kafka": {"brokers": kafka.address, "properties": dict(QUICK_SESSION)},
        "spouts": {"in": spout | {"kafka": {"topics": [topic]}}},
    }


def into(topology, **sink):
    """Puts this sink in the place of the file sink."""
    return topology | {"sinks": {"out": {"inputs": topology["sinks"]["out"]["inputs"], **sink}}}


def into_table(topology, database, table="t", **sql):
    return into(topology, sql={"url": database.url, "table": table, **sql})


def into_sums(topology, database):
    return into_table(topology, database, key="k", add="n")


def into_keyed_topic(topology, topic):
    return into(topology, kafka={"topic": topic, "key": "k"}, format="json")


def lines_of(pairs):
    return [json.dumps({"k": k, "n": n}) for k, n in pairs]


def send_pairs(kafka, topic, pairs):
    pairs = list(pairs)
    lines = zip(lines_of(pairs), pairs, strict=True)
    kafka.produce(topic, [Record(line, key=k) for line, (k, _) in lines])


def histories(pairs):
    """Each key's numbers, in the order in which they come."""
    found = defaultdict(list)
    for k, n in pairs:
        found[k].append(n)
    return dict(found)


def pairs_in(kafka, topic):
    return [(row["k"], row["n"]) for row in map(json.loads, committed_values(kafka, topic))]


def stored(database):
    return dict(database.run("SELECT k, n FROM t"))


def notes(host, event):
    """What the bolts have noted of one kind of event, with `value`, `time` and `pid`."""
    return [entry for entry in rows(host, "diary.jsonl") if entry["event"] == event]


def noted(host, event):
    return [entry["value"] for entry in notes(host, event)]


def await_count(host, find, count):
    host.wait_until(lambda: len(find(host)) >= count, f"{count} of {find.__name__}", PATIENCE)


def mend(host):
    """Cures the bolts that refuse bad records."""
    (host.folder / "mended").touch()
