"""The topologies that one release leaves unfinished and the next takes up."""

import json
from pathlib import Path

from tests.chaos.totals import committed_values
from tests.support import Record
from tests.support.broker import QUICK_SESSION
from tests.support.databases import sqlite_database

BOLTS = ["python3", Path(__file__).parent / "bolts.py"]
CUSTOMERS = ["ann", "bob", "cyd", "dan"]
BY_CUSTOMER = {"fields": ["customer"]}
HEADERS = [("trace", b"\x00\xff"), ("tag", b"red")]


def orders(number):
    """One round of orders. Each amount is a bit of its own, so a sum shows what it holds."""
    first = number * len(CUSTOMERS)
    return [(customer, 2 ** (first + index)) for index, customer in enumerate(CUSTOMERS)]


# The bolt rejects a refund until it is mended.
ROUNDS = [[*orders(0), ("ann", -(2**20))], [("bob", -(2**21)), *orders(1)], orders(2)]


class Shop:
    """The names of all its topics and groups start with `name`."""

    def __init__(self, kafka, folder, name):
        self.kafka, self.folder, self.name = kafka, folder, name
        self.input, self.output, self.letters = (f"{name}-{end}" for end in ("in", "out", "dead"))
        self.journal, self.hop = f"{name}-journal", f"{name}-hop-check"
        self.group = f"{name}-orders"

    def send(self, pairs):
        records = [
            Record(json.dumps({"customer": key, "amount": amount}), key, headers=HEADERS)
            for key, amount in pairs
        ]
        self.kafka.produce(self.input, records)

    def mend(self):
        (self.folder / "mended").touch()

    def pairs_in(self, topic):
        rows = map(json.loads, committed_values(self.kafka, topic))
        return [(row["customer"], row["amount"]) for row in rows]

    def query(self, file, statement):
        return sqlite_database(self.folder / file).run(statement)

    def at_least_once(self, store):
        place = {"topic": self.letters} if store == "kafka" else {"path": "dead.jsonl"}
        spout = {
            "kafka": {"topics": [self.input]},
            "format": "json",
            "outputs": ["value.customer", "value.amount", "headers"],
            "dead_letters": {store: place},
        }
        fields = ["customer", "amount", "headers"]
        check = {"command": [*BOLTS, "Check"], "inputs": ["orders"], "outputs": fields}
        writing = {"topic": self.output, "key": "customer", "headers": "headers"}
        return {
            "name": self.name,
            "kafka": {"brokers": self.kafka.address, "properties": dict(QUICK_SESSION)},
            "spouts": {"orders": spout},
            "bolts": {"check": check},
            "sinks": {"out": {"inputs": ["check"], "kafka": writing, "format": "json"}},
        }

    def exactly_once(self):
        topology = self.at_least_once("kafka") | {"exactly_once": {"interval": "1m"}}
        topology["bolts"]["totals"] = {
            "command": [*BOLTS, "Totals"],
            "state": {"shards": 2},
            "inputs": [{"from": "check", "grouping": BY_CUSTOMER}],
        }
        sums = {"url": "sqlite:sums.db", "table": "sums", "key": "customer", "add": "amount"}
        topology["sinks"]["sums"] = {"inputs": ["check"], "sql": sums}
        return topology

    def cluster(self):
        topology = self.at_least_once("file") | {"cluster": {"partitions": 4}}
        topology["bolts"]["check"]["inputs"] = [{"from": "orders", "grouping": BY_CUSTOMER}]
        return topology
