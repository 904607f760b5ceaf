"""Builds the topology that SHAPE names. shapes.rb and Shapes/ build the same."""

import os
from datetime import UTC, datetime, timedelta
from pathlib import Path

from polybolt import Bolt, State, Topology


class Split(Bolt):
    def process(self, tup):
        for word in tup["value"].split():
            self.emit([word])


class Label(State):
    def __init__(self, label):
        self.label = label

    def update(self, tuples):
        self.words = [tup["word"] for tup in tuples]

    def commit(self, batch):
        for word in self.words:
            self.emit([self.label + word])


def batches():
    topology = Topology(
        "batches",
        kafka={"brokers": "${BROKERS:-localhost:9092}", "properties": {"client.id": "shapes"}},
        config={
            "ratio": 0.5,
            "code": "007",
            "tags": ["é", "😀"],
            "nested": {"flag": True},
            "plain": "$${NOT}",
        },
        exactly_once={"batch_size": 500, "interval": timedelta(milliseconds=250)},
    ).set(drain_timeout="1m")
    lines = topology.spout(
        "lines",
        kafka={"topics": ["lines"], "start": datetime(2026, 1, 31, 9, tzinfo=UTC)},
        format="json",
        outputs=["value.text", {"uid": "value.user.id"}],
        where={"value.country": ("DE", "FR")},
        retry={"attempts": 5, "max_backoff": timedelta(seconds=1.5)},
        dead_letters={"kafka": {"topic": "dead"}},
    )
    streams = {"default": ["word"], "rejects": ["line", "why"]}
    split = topology.bolt("split", Split, parallelism=2, inputs=lines, outputs=streams)
    topology.bolt(
        "count",
        command=["node", Path("count.js")],
        env={"MODE": "exact"},
        state={"shards": 8},
        inputs=[split.fields("word"), split.input(stream="rejects", grouping="global")],
        outputs=["word", "count"],
    ).set(hold_timeout=timedelta(minutes=2))
    table = {"url": "sqlite:counts.db", "table": "counts", "key": ["word"], "add": ["count"]}
    topology.sink("out", inputs=["count"], sql=table)
    return topology


def hosts():
    topology = Topology("hosts", cluster={"partitions": 4}, exactly_once=False)
    lines = topology.spout(
        "lines", kafka={"topics": ["lines"]}, ordered="none", retry={"breaker_timeout": "5m"}
    )
    everywhere = lines.input(grouping="all", scope="host")
    split = topology.bolt(
        "split",
        Split,
        inputs=[everywhere],
        outputs=["word", "count"],
        tick="5s",
        rate_limit="100/s",
    )
    topology.sink("out", inputs=[split], kafka={"topic": "words", "key": "word"})
    table = {"url": "sqlite:counts.db", "table": "counts", "key": ["word"], "add": ["count"]}
    topology.sink("sums", inputs=[split], sql=table)
    return topology


def state():
    topology = Topology("state", state_memory="64MiB")
    clicks = topology.spout(
        "clicks",
        kafka={"topics": ["clicks"]},
        format="json",
        outputs=["value.user", "value.cents"],
        event_time={"lag": "5s", "idle": "never"},
    )
    users = topology.spout(
        "users", kafka={"topics": ["users"]}, format="json", outputs=["value.user", "value.country"]
    )
    fresh = topology.bolt("fresh", inputs=clicks.fields("user"), dedupe={"within": timedelta(365)})
    located = topology.bolt(
        "located",
        inputs=[fresh.fields("user"), users.fields("user")],
        join={"table": users, "as_of": True, "type": "inner"},
    )
    best = {"top": {"n": 3, "by": "cents"}}
    revenue = topology.bolt(
        "revenue",
        inputs=located.fields("country"),
        window={"size": timedelta(days=1), "time_zone": "Europe/Berlin"},
        late="drop",
        aggregate={"clicks": "count", "cents": {"sum": "cents"}, "best": best},
    )
    everything = revenue.input(grouping="global")
    topology.bolt("split", command=["node", "split.js"], inputs=everything, keyed=True)
    topology.bolt(
        "visits",
        command=["node", "visits.js"],
        inputs=clicks.fields("user"),
        window={"gap": "30m", "late": "drop"},
    )
    return topology


def words():
    topology = Topology("words", exactly_once=True)
    lines = topology.spout("lines", file={"path": "${WORK}/in.txt"})
    split = topology.bolt("split", Split, parallelism=2, inputs=[lines], outputs=["word"])
    shout = topology.bolt(
        "shout", command=["ruby", "${PROGRAMS}/shout.rb"], inputs=[split], outputs=["word"]
    )
    label = topology.bolt(
        "label: é",
        lambda: Label("#"),
        cwd="${WORK}",
        state={"shards": 2},
        inputs=[shout.fields("word")],
        outputs=["tag"],
    )
    topology.sink("out", inputs=[label], file={"path": "-"})
    return topology


def mistakes():
    topology = Topology("mistakes")
    topology.spout("lines", file={"path": "in.txt"})
    topology.bolt(
        "split",
        Split,
        inputs=["lnes"],
        paralelism=2,
        hold_timeout="soon",
    )
    topology.sink("lines", inputs=["split"], file={"path": "${NOWHERE}"})
    return topology


def unfit():
    return Topology("unfit", config={"bytes": b"x"})


if __name__ == "__main__":
    print("building", flush=True)
    globals()[os.environ["SHAPE"]]().run()
