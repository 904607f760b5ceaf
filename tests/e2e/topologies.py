"""The topology that most tests vary: a Kafka spout `in`, perhaps a bolt, and a file sink."""

import itertools
import threading
from contextlib import contextmanager
from pathlib import Path

from tests.support import json_lines
from tests.support.broker import QUICK_SESSION

BOLTS = Path(__file__).parent / "bolts"
OUT = "out.jsonl"
# A `source` for a host that will be killed or frozen, so that its successor need not wait long.
SHORT_SESSION = {"properties": QUICK_SESSION}


def group_of(topic):
    return f"{topic}-readers"


def pipeline(kafka, topic, *, source=None, bolt=None, out=OUT, **spout):
    """`source` adds to the spout's `kafka` section, and other keywords to the spout itself."""
    section = {"topics": [topic], "group": group_of(topic)}
    topology = {
        "name": "test",
        "kafka": {"brokers": kafka.address},
        "spouts": {"in": {"kafka": section | (source or {}), **spout}},
        "sinks": {"out": {"inputs": ["step" if bolt else "in"], "file": {"path": out}}},
    }
    if bolt:
        fields = spout.get("outputs", ["value"])
        topology["bolts"] = {"step": {"inputs": ["in"], "outputs": fields, **bolt}}
    return topology


def relay(**config):
    return {"command": ["python3", BOLTS / "relay.py"], "config": config}


def holder(*values):
    return {
        "command": ["python3", BOLTS / "holder.py"],
        "config": {"hold": values},
        "tick": "50ms",
    }


def numbers(start, stop=None):
    """Distinct values that sort in the order in which they were made."""
    return [f"{n:07}" for n in (range(start) if stop is None else range(start, stop))]


@contextmanager
def load(kafka, topic, value_of="{:07}".format, is_wanted=lambda _count: True):
    """Writes to the topic for as long as the block runs. Yields the growing list of values."""
    sent, done = [], threading.Event()
    partitions = itertools.cycle(kafka.partitions(topic))
    producer = kafka.producer()

    def write():
        while not done.wait(0.01):
            count = 20 if is_wanted(len(sent)) else 0
            for value in map(value_of, range(len(sent), len(sent) + count)):
                producer.produce(topic, value, partition=next(partitions))
                sent.append(value)
            producer.poll(0)

    writer = threading.Thread(target=write)
    writer.start()
    try:
        yield sent
    finally:
        done.set()
        writer.join()
    assert producer.flush(60) == 0


def rows(host, out=OUT):
    return json_lines(host.folder / out)


def values(host, out=OUT):
    return sorted(row["value"] for row in rows(host, out))


def await_values(host, expected, out=OUT):
    expected = set(expected)
    host.wait_until(lambda: expected <= set(values(host, out)), f"{len(expected)} values in {out}")


def await_commit(host, kafka, topic, offsets):
    def committed():
        return kafka.committed(group_of(topic), topic) == offsets

    host.wait_until(committed, f"the commit of {offsets}")


def await_no_lag(host, kafka, topic):
    await_commit(host, kafka, topic, kafka.end_offsets(topic))


def totals(host, *names):
    spout = host.summary["spouts"]["in"]
    return tuple(spout[name] for name in names)
