"""The word count that the tests of many hosts run, and what they ask about it."""

import itertools
import random
import uuid
from collections import Counter
from pathlib import Path

from tests.e2e.topologies import load
from tests.support import json_lines
from tests.support.broker import QUICK_SESSION

BOLTS = ["python3", Path(__file__).parent / "bolts/words.py"]
PARTITIONS = 6
WORDS = 4
MOST_BEHIND = 1000
VOCABULARY = [f"word{number}" for number in range(200)]
SESSION_SECONDS = int(QUICK_SESSION["session.timeout.ms"]) / 1000


def sentence(number):
    return " ".join([str(number), *random.Random(number).choices(VOCABULARY, k=WORDS)])


def ids_of(sentences):
    """The id that each word of these sentences gets."""
    split = (sentence.split() for sentence in sentences)
    return sorted(f"{number}/{index}" for number, *words in split for index in range(len(words)))


def totals_of(sentences):
    return Counter(word for sentence in sentences for word in sentence.split()[1:])


def rows(host, sink="out"):
    return json_lines(host.folder / f"{host.label}.{sink}.jsonl")


def ids_in(*hosts):
    return sorted(row["id"] for host in hosts for row in rows(host))


def words_in(host):
    return {row["word"] for row in rows(host)}


def closing_totals(*hosts):
    totals = Counter()
    for row in (row for host in hosts for row in rows(host, "totals")):
        totals[row["word"]] += row["count"]
    return totals


def await_ids(sentences, *hosts):
    wanted = set(ids_of(sentences))
    hosts[0].wait_until(lambda: wanted <= set(ids_in(*hosts)), f"{len(wanted)} words", 90)


def await_more(host):
    enough = len(rows(host)) + 200
    host.wait_until(lambda: len(rows(host)) >= enough, f"more rows from host {host.label}", 90)


class WordCount:
    """One topology with a topic and a name of its own, and the hosts that run it."""

    def __init__(self, kafka, start_host, brokers=None):
        self.kafka, self._start_host, self._brokers = kafka, start_host, brokers or kafka.address
        self.topic = kafka.new_topic(PARTITIONS)
        self.name = f"words-{uuid.uuid4().hex[:8]}"
        self.group, self.hop = f"{self.name}-lines", f"{self.name}-hop-count"
        self._labels, self._numbers = itertools.count(), itertools.count()

    def topology(self, label, *, cluster=None, scope="topology", spout=None, **config):
        keyed = {"from": "split", "grouping": {"fields": ["word"]}, "scope": scope}
        fields = ["word", "id", "count", "pid", "sender", "offset"]
        return {
            "name": self.name,
            "kafka": {"brokers": self._brokers, "properties": QUICK_SESSION},
            "cluster": cluster is not None and {"partitions": PARTITIONS, **cluster},
            "spouts": {"lines": {"kafka": {"topics": [self.topic]}, **(spout or {})}},
            "bolts": {
                "split": {
                    "command": [*BOLTS, "split"],
                    "inputs": ["lines"],
                    "outputs": ["word", "id"],
                },
                "count": {
                    "command": [*BOLTS, "count"],
                    "parallelism": 2,
                    "inputs": [keyed],
                    "outputs": {"default": fields, "totals": ["word", "count"]},
                    "config": config,
                },
            },
            "sinks": {
                sink: {
                    "inputs": [{"from": "count", "stream": stream}],
                    "file": {"path": f"{label}.{sink}.jsonl"},
                }
                for sink, stream in (("out", "default"), ("totals", "totals"))
            },
        }

    def start(self, *arguments, wrapper=(), command="run", change=None, **settings):
        label = next(self._labels)
        topology = self.topology(label, **settings)
        if change:
            change(topology)
        host = self._start_host(topology, *arguments, command=command, wrapper=wrapper)
        host.label = label
        return host

    def write(self, count):
        sentences = [sentence(number) for number in itertools.islice(self._numbers, count)]
        self.kafka.produce(self.topic, sentences)
        return sentences

    def load(self, folder):
        """Keeps the hosts that write to `folder` busy, and no further behind on a slow machine."""

        def is_wanted(sent):
            handled = sum(path.read_bytes().count(b"\n") for path in folder.glob("*.out.jsonl"))
            return sent * WORDS - handled < MOST_BEHIND

        return load(self.kafka, self.topic, sentence, is_wanted)

    def await_sharing(self, group, *hosts):
        """Waits until the group has these hosts, and each has its share."""
        shares = [PARTITIONS // len(hosts)] * len(hosts)
        hosts[-1].wait_until(
            lambda: [len(share) for share in self.kafka.assignments(group)] == shares,
            f"{len(hosts)} members of {group}",
        )

    def await_no_lag(self, host):
        def caught_up():
            return self.kafka.lag(self.group, self.topic) == self.kafka.lag(self.hop, self.hop) == 0

        host.wait_until(caught_up, "both stages to commit everything", 90)
