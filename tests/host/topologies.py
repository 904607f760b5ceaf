"""The topology that most tests vary: a file spout `in`, a chain of bolts, and a file sink `out`."""

from pathlib import Path

import pytest

from tests.support import json_lines

BOLTS = Path(__file__).parent / "bolts"
QUICK = {"backoff": "1ms", "max_backoff": "20ms"}
DEAD = {"file": {"path": "dead.jsonl"}}

# Our adapter speaks the framed dialect, and pystorm the classic one.
both_dialects = pytest.mark.parametrize("library", ["polybolt", "pystorm"])


def step(library="polybolt", on=None, *, config=None, **settings):
    return {
        "command": ["python3", BOLTS / "step.py"],
        "env": {"LIBRARY": library},
        "config": {"on": on or {}, **(config or {})},
        **settings,
    }


def shape(name, library="polybolt", *, script="shapes.py", env=None, **settings):
    env = {"LIBRARY": library, "CLASS": name, **(env or {})}
    return {"command": ["python3", BOLTS / script], "env": env, **settings}


def raw(dialect, fault, **settings):
    return {"command": ["python3", BOLTS / "raw.py", dialect, fault], **settings}


def chain(spout=None, **bolts):
    """`spout` adds to the file spout's settings, or replaces them if it has a command."""
    spout = spout or {}
    if "command" not in spout:
        spout = {"file": {"path": "in.txt"}, "retry": QUICK, **spout}
    topology = {"name": "test", "spouts": {"in": spout}}
    last = "in"
    for name, bolt in bolts.items():
        topology.setdefault("bolts", {})[name] = {"inputs": [last], "outputs": ["value"], **bolt}
        last = name
    return topology | {"sinks": {"out": sink(last)}}


def sink(source, path="out.jsonl"):
    return {"inputs": [source], "file": {"path": path}}


def attempts(count, **retry):
    """A spout's settings for giving up, into the dead letters."""
    return {"retry": {"attempts": count, **QUICK, **retry}, "dead_letters": DEAD}


def numbers(count):
    return [str(number) for number in range(count)]


def rows(host, path="out.jsonl"):
    return json_lines(host.folder / path)


def values(host, path="out.jsonl"):
    return [row["value"] for row in rows(host, path)]


def letters(host):
    return rows(host, "dead.jsonl")


def dead(host):
    return [letter["value"] for letter in letters(host)]


def journal(host, event=None):
    """Each entry is the component, the event, and its details."""
    return [entry for entry in rows(host, "journal.jsonl") if event in (None, entry[1])]


def await_event(host, event, count=1):
    host.wait_until(lambda: len(journal(host, event)) >= count, f"{count} of {event!r}")


def await_rows(host, count):
    host.wait_until(lambda: len(rows(host)) >= count, f"{count} rows")


def go(host):
    """Opens the gate at which bolts wait, and ends their outage."""
    (host.folder / "go").touch()


def spout_totals(host, *names):
    return tuple(host.summary["spouts"]["in"][name] for name in names)


def restarts(host, bolt="step"):
    return host.summary["bolts"][bolt]["restarts"]
