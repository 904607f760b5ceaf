"""Six of Nexmark's queries, beside Kafka Streams and Flink."""

import contextlib
import os
import time
import uuid
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from benches.checks import Row, RunFailed, check_rows
from benches.contenders.java import start_java
from benches.contenders.running import Running
from benches.contenders.stateful import run_to_end, stateful_topology
from benches.marks import Marks
from benches.nexmark.answers import QUERIES, database, right_rows, written_rows
from benches.nexmark.events import EVENTS_A_SECOND, TABLES, Event, closing_events, encode, generate
from benches.nexmark.topologies import parts
from benches.programs.job import COMMIT_SECONDS
from benches.stage import Stage
from benches.targets import Lookup, Target
from benches.usage import Usage
from benches.watch import Figures
from benches.workloads import Entry, Workload
from tests.support import Kafka, Record

NAME = "nexmark"
PEERS = {"streams": "Kafka Streams", "flink": "Flink"}
PARTITIONS = 8
# People and auctions are 8% of the events, so a query that reads no bids gets more events.
MORE_WITHOUT_BIDS = 6
# Kafka Streams passes results on only at a commit, at each step of a query.
COMMITS = {"streams": 1, "flink": COMMIT_SECONDS}
LOOK_SECONDS = 1
STALL_SECONDS = 60
# Kafka Streams joins only topics that are partitioned as its own producer would.
LOADING = {"partitioner": "murmur2", "linger.ms": 200, "batch.size": 262_144}

METHOD = f"""\
The events come from a seeded generator in `benches/nexmark`, not from Nexmark's own. It has \
Nexmark's proportions: people, auctions and bids as 1:3:46, in JSON of 200, 500 and 100 bytes, \
with hot auctions, sellers and bidders. They are in order, at {EVENTS_A_SECOND:,} for each second \
of event time, in three topics of {PARTITIONS} partitions. A query reads only the topics that it \
needs, and its rate counts those records. q3 and q8 read no bids, so they get \
{MORE_WITHOUT_BIDS} times as many events. A last event in each partition closes the windows.

Each contender writes its answers to a topic, exactly once, and is timed from its first record \
until the broker has its last answer. What a `read_committed` reader sees must equal SQLite's \
answer; of results that are updated, the last counts. polybolt runs built-in bolts, with a C# \
`KeyedBolt` for the joins of q3 and q4. Flink runs SQL. Kafka Streams runs its DSL, and updates \
its results in place of closing windows, since its time does not survive a repartition topic."""


class Site:
    """The events in their topics, and the right answers."""

    def __init__(self, kafka: Kafka, count: int, *, with_bids: bool) -> None:
        events = list(generate(count, with_bids=with_bids))
        self.topics = {table: kafka.new_topic(PARTITIONS) for table in TABLES.values()}
        self.records: dict[str, int] = {}
        for last in closing_events(count):
            table = TABLES[type(last)]
            records = (_record(event) for event in events if type(event) is type(last))
            kafka.produce(self.topics[table], records, LOADING)
            kafka.produce(self.topics[table], (_record(last, at) for at in range(PARTITIONS)))
            self.records[table] = sum(kafka.end_offsets(self.topics[table]).values())
        self._database = database(events)
        self._answers: dict[str, Counter[Row]] = {}

    def answer(self, query: str) -> Counter[Row]:
        if query not in self._answers:
            self._answers[query] = right_rows(self._database, QUERIES[query])
        return self._answers[query]


def _record(event: Event, partition: int = -1) -> Record:
    return Record(encode(event), str(event[0]), partition, event.time)


def _with_bids(stage: Stage) -> Site:
    return Site(stage.kafka, stage.sizes.events, with_bids=True)


def _without_bids(stage: Stage) -> Site:
    return Site(stage.kafka, stage.sizes.events * MORE_WITHOUT_BIDS, with_bids=False)


class Race:
    """One contender's run of one query."""

    def __init__(self, stage: Stage, site: Site, query: str) -> None:
        self._stage = stage
        self._kafka = stage.kafka
        self._query = query
        self._wanted = site.answer(query)
        self._inputs = {table: site.topics[table] for table in QUERIES[query].tables}
        self._records = sum(site.records[table] for table in self._inputs)
        self._output = self._kafka.new_topic(config={"message.timestamp.type": "LogAppendTime"})
        self._group = f"{query}-{uuid.uuid4().hex[:8]}"
        self._folder: Path = stage.new_folder()
        for topic in self._inputs.values():
            stage.warm(topic)

    def of_polybolt(self) -> Figures:
        topology = parts(self._query, self._inputs, self._output)
        plan = stateful_topology(self._group, self._kafka, topology)
        run = run_to_end(self._folder, plan, self._records)
        return run.figures(self._records, self._checked_end())

    def of_peer(self, peer: str, warm_up_seconds: float) -> Figures:
        settings = {
            **self._inputs,
            "query": self._query,
            "partitions": PARTITIONS,
            "group": self._group,
            "output": self._output,
            "warmUpOutput": self._kafka.new_topic(),
            "warmUp": warm_up_seconds,
            "threads": len(os.sched_getaffinity(0)),
            "commit": COMMITS[peer],
        }
        with start_java(self._stage, peer, "Nexmark", self._folder, settings) as running:
            ended = self._await_answers(running, warm_up_seconds)
            usage = Usage(running.pids)
            usage.sample()
        marks = Marks(self._folder)
        marks.update()
        seconds = ended - (marks.first_time + time.time() - time.monotonic())
        return {"rate": self._records / seconds, "memory": usage.peak_mb, "records": self._records}

    def _await_answers(self, running: Running, warm_up_seconds: float) -> float:
        """Reads the output only when nothing moves, so as to take no time from the contender."""
        seen, deadline = (self._records, 0), time.monotonic() + warm_up_seconds + 2 * STALL_SECONDS
        while running.alive and time.monotonic() < deadline:
            time.sleep(LOOK_SECONDS)
            lag = sum(self._kafka.lag(self._group, topic) for topic in self._inputs.values())
            before, seen = seen, (lag, self._kafka.end_offsets(self._output)[0])
            if seen != before:
                deadline = time.monotonic() + STALL_SECONDS
            elif lag == 0:
                with contextlib.suppress(RunFailed):
                    return self._checked_end()
        try:
            self._checked_end()
            raise RunFailed("its input is not committed")
        except RunFailed as error:
            what = "stalled" if running.alive else "exited"
            raise RunFailed(f"it {what}, and {error}\n{running.log[-3000:]}") from None

    def _checked_end(self) -> float:
        """When the broker got the last answer, if all are there and right."""
        written = list(self._kafka.consume(self._output))
        check_rows(written_rows(written, QUERIES[self._query]), self._wanted)
        return written[-1].timestamp()[1] / 1000


def trial(stage: Stage, entry: Entry, seconds: float) -> Figures:
    query = entry.variant
    site = stage.shared(_with_bids if "bid" in QUERIES[query].tables else _without_bids)
    with stage.scratch_topics():
        race = Race(stage, site, query)
        return race.of_peer(entry.system, seconds) if entry.system in PEERS else race.of_polybolt()


def _over(peer: str, query: str) -> Callable[[Lookup], float]:
    return lambda of: of(f"polybolt-{query}") / of(f"{peer}-{query}")


WORKLOADS = [
    Workload(
        NAME,
        "Nexmark, exactly once",
        method=METHOD,
        trial=trial,
        entries=[
            Entry(system, variant=query) for query in QUERIES for system in ("polybolt", *PEERS)
        ],
        columns=("rate", "memory", "records"),
        headings={"records": "Records"},
        share=5,
        is_long=True,
    )
]
TARGETS = [
    Target(NAME, f"{query} ÷ {title}", "≥", 2, _over(peer, query))
    for query in QUERIES
    for peer, title in PEERS.items()
]
