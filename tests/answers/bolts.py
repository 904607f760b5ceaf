"""Bolts that fail, wait and count to order. The argument names the one to run."""

import builtins
import json
import os
import random
import socket
import sqlite3
import sys
import time
from collections import Counter
from contextlib import closing
from pathlib import Path

from polybolt import Aggregator, BatchingBolt, Bolt, Reject, Retry, State

DIARY = os.open("diary.jsonl", os.O_WRONLY | os.O_APPEND | os.O_CREAT)


def note(event, value=None):
    entry = {"event": event, "value": value, "time": time.monotonic(), "pid": os.getpid()}
    os.write(DIARY, json.dumps(entry).encode() + b"\n")


def is_first(what):
    """True once in a run, whichever process asks."""
    try:
        Path(f"once-{what}").touch(exist_ok=False)
    except FileExistsError:
        return False
    return True


def refuse_if_bad(value, conf):
    if value.startswith("bad") and not Path("mended").exists():
        note("refused", value)
        name = conf.get("error", "ValueError")
        raise (Reject if name == "Reject" else getattr(builtins, name))(f"cannot take {value}")


class Relay(Bolt):
    def process(self, tup):
        self.emit(tup.values)


class Picky(Bolt):
    """Raises `error` if the first value starts with "bad"."""

    def process(self, tup):
        note("call", tup.values[0])
        refuse_if_bad(tup.values[0], self.storm_conf)
        self.emit(tup.values)


class QuicklyPicky(Bolt):
    """Keeps no diary, so that one report holds hundreds of acks and failures."""

    def process(self, tup):
        if not tup["value"].startswith("bad"):
            self.emit(tup.values)
        elif self.storm_conf["by"] == "raising":
            raise ValueError("cannot take it")
        else:
            self.fail(tup, "cannot take it")


class Uneven(Bolt):
    """Its tasks overtake one another. With `fails_every`, some records also fail once."""

    def process(self, tup):
        every = self.storm_conf.get("fails_every")
        if every and tup["n"] % every == 0 and is_first(tup["n"]):
            raise ValueError("not this time")
        if random.random() < self.storm_conf.get("naps", 0.01):
            time.sleep(0.005)
        self.emit(tup.values)


class FailsTenthsOnce(Bolt):
    def process(self, tup):
        if int(tup["k"]) % 10 == 9 and is_first(tup["k"]):
            note("refused", tup["k"])
            raise ValueError("not this time")


class Flaky(Bolt):
    def initialize(self, conf, context):
        self.dice = random.Random(1)

    def process(self, tup):
        note("call")
        # What a failed call has emitted must not count.
        self.emit(tup.values)
        if self.dice.random() < 0.01:
            note("refused")
            raise Retry(0.01) if self.storm_conf["error"] == "Retry" else ValueError("bad luck")


class Late(Bolt):
    """Keeps its first tuple that equals `keeps`, and finishes it after one that equals `until`."""

    auto_ack = False
    kept = None

    def process(self, tup):
        values = list(tup.values)
        if values == self.storm_conf["keeps"] and is_first("kept"):
            self.kept = tup
            return
        is_due = self.kept and values == self.storm_conf["until"]
        finished = [tup, self.kept] if is_due else [tup]
        for each in finished:
            self.emit(each.values, anchors=[each])
        for each in finished:
            self.ack(each)
        if is_due:
            note("late", list(self.kept.values))
            self.kept = None


class Statuses(Bolt):
    def process(self, tup):
        for status in ("created", "shipped", "paid"):
            self.emit([tup["value"], status])


class Join(Bolt):
    auto_ack = False

    def initialize(self, conf, context):
        self.waiting = {}

    def process(self, tup):
        if (partner := self.waiting.pop(tup["k"], None)) is None:
            self.waiting[tup["k"]] = tup
            return
        self.emit([tup["k"], tup["n"] + partner["n"]], anchors=[partner, tup])
        self.ack(partner)
        self.ack(tup)


class BatchJoin(BatchingBolt):
    batch_size, batch_age = 2, 300

    def group_key(self, tup):
        return tup["k"]

    def process_batch(self, key, tups):
        self.emit([key, sum(tup["n"] for tup in tups)])


class RowEach(BatchingBolt):
    batch_size, batch_age = 100, 0.2

    def process_batch(self, key, tups):
        for tup in tups:
            self.emit(tup.values)


class RowEachByKey(RowEach):
    batch_size, batch_age = 4, 0.02

    def group_key(self, tup):
        return tup["k"]


class CountsInMemory(Bolt):
    """Emits its count with no anchor, in the hook that `emits_in` names."""

    count = 0

    def initialize(self, conf, context):
        if conf["emits_in"] == "initialize":
            self.emit([0])

    def process(self, tup):
        self.count += 1

    def process_tick(self, tup):
        self.report("process_tick")

    def close(self):
        self.report("close")

    def report(self, hook):
        if hook == self.storm_conf["emits_in"]:
            self.emit([self.count])
            self.count = 0


class Ticks(Bolt):
    def initialize(self, conf, context):
        note("ready", conf["host"])

    def process(self, tup):
        self.emit(tup.values)

    def process_tick(self, tup):
        note("tick", self.storm_conf["host"])


class Hangs(Bolt):
    def process(self, tup):
        if tup["value"] == "hang":
            note("hang")
            time.sleep(3600)
        self.emit(tup.values)


class WearsOut(Bolt):
    """Its first process fails every call after the tenth."""

    def initialize(self, conf, context):
        self.calls_left = 10 if is_first("process") else sys.maxsize

    def process(self, tup):
        self.calls_left -= 1
        if self.calls_left < 0:
            raise getattr(builtins, self.storm_conf["error"])("this process is done for")
        self.emit(tup.values)


class Lookup(Bolt):
    """Connects to the test's server for each tuple."""

    def process(self, tup):
        try:
            self.connect()
        except Exception:
            note("refused", tup["value"])
            raise
        self.emit(tup.values)

    def connect(self):
        socket.create_connection(("127.0.0.1", self.storm_conf["port"])).close()


class WrappedLookup(Lookup):
    def connect(self):
        try:
            super().connect()
        except OSError as error:
            raise RuntimeError("the driver has no connection") from error


class FileLookup(Lookup):
    """Its error is no connection error to Python."""

    def connect(self):
        with closing(sqlite3.connect("file:lookup.db?mode=ro", uri=True)) as connection:
            connection.execute("SELECT 1")


class PatientFileLookup(FileLookup):
    retry_on = (sqlite3.OperationalError,)


class Sum(Aggregator):
    """Sums `n` by `k`. With `error` it raises at a bad key, after it has added to every sum."""

    def init(self, batch):
        return Counter()

    def aggregate(self, sums, tup):
        note("aggregate", tup["k"])
        sums[tup["k"]] += tup["n"]
        sums["all"] += tup["n"]
        if "error" in self.storm_conf:
            refuse_if_bad(tup["k"], self.storm_conf)

    def complete(self, sums):
        for pair in sums.items():
            self.emit(pair)


class Flood(Aggregator):
    """Emits 10 kB for each that its records count."""

    def init(self, batch):
        return []

    def aggregate(self, counts, tup):
        counts.append(int(tup["value"]))

    def complete(self, counts):
        for number in range(sum(counts)):
            self.emit([f"{number:010000}"])


class BrokenStore(State):
    def update(self, tuples):
        pass

    def commit(self, batch):
        raise ValueError("no such column")


globals()[sys.argv[1]]().run()
