"""Flux topologies that run alike on Storm and, imported, on polybolt.

Each scenario gives its part of a Flux file, says when a journal shows it finished, and reduces
the journal to an outcome in which nothing depends on timing or on a host's task ids.
"""

import json
from collections import Counter, defaultdict
from dataclasses import dataclass

from tests.support.storm import call, shell_bolt

MSGPACK = "com.yelp.pyleus.serializer.MessagePackSerializer"
TICK = "topology.tick.tuple.freq.secs"

SENTENCES = [
    "the cow jumped over the moon",
    "fails once",
    'é 漢字 😀 a/b "quoted" back\\slash end',
    "",
    "long " + "x" * 300_000,
    *(f"line {number} of the rest" for number in range(40)),
]


def shell_spout(name, command, outputs):
    spout = "org.apache.storm.flux.wrappers.spouts.FluxShellSpout"
    return {**shell_bolt(name, command, outputs), "className": spout}


def recorder(name, parallelism=1):
    return shell_bolt(name, ["python3", "probes.py", "Recorder"], ["unused"], parallelism)


def configured(component, settings):
    calls = [call("addComponentConfig", key, value) for key, value in settings.items()]
    return {**component, "configMethods": [*component["configMethods"], *calls]}


def stream(source, target, kind="SHUFFLE", **grouping):
    return {"from": source, "to": target, "grouping": {"type": kind, **grouping}}


def canonical(values):
    """As sorted JSON text, in which 1, 1.0 and true differ."""
    return sorted(json.dumps(value, sort_keys=True) for value in values)


@dataclass
class Words:
    """A spout of sentences and a bolt that splits them, and fails one of them once."""

    name: str
    spout: list[str]
    bolt: list[str]
    tick: float | None = None
    msgpack: bool = False

    @property
    def files(self):
        return {"sentences.json": SENTENCES}

    def flux(self):
        spout, bolt, words = (f"{self.name}-{part}" for part in ("spout", "bolt", "words"))
        codec = {"topology.multilang.serializer": MSGPACK} if self.msgpack else {}
        ticks = {TICK: self.tick} if self.tick else {}
        return {
            "spouts": [configured(shell_spout(spout, self.spout, ["sentence"]), codec)],
            "bolts": [
                configured(shell_bolt(bolt, self.bolt, ["word"]), codec | ticks),
                recorder(words),
            ],
            "streams": [stream(spout, bolt), stream(bolt, words)],
        }

    def finished(self, journal):
        return len(journal.of(f"{self.name}-spout", "ack")) >= len(SENTENCES)

    def outcome(self, journal):
        return {
            "words": Counter(one["values"][0] for one in journal.of(f"{self.name}-words", "tuple")),
            "acked": sorted(journal.of(f"{self.name}-spout", "ack")),
            "failed": journal.of(f"{self.name}-spout", "fail"),
        }

    def expected(self):
        return {
            "words": Counter(" ".join(SENTENCES).split()),
            "acked": list(range(len(SENTENCES))),
            "failed": [SENTENCES.index("fails once")],
        }


def pystorm_scenarios(name, program, serializer, tick):
    """Each of pystorm's classes, in `program`."""

    def scenario(suffix, spout, bolt, tick=None):
        spout, bolt = (["python3", program, cls, serializer] for cls in (spout, bolt))
        return Words(f"{name}-{suffix}", spout, bolt, tick, msgpack=serializer == "msgpack")

    return [
        scenario("plain", "Sentences", "Split"),
        scenario("batching", "ReliableSentences", "BatchingSplit", tick),
        scenario("tickless", "ReliableSentences", "TicklessSplit"),
    ]


def storm_client_scenarios():
    return [
        Words(f"storm-{ending}", [*program, "Sentences"], [*program, "Split"])
        for interpreter, ending in (("python3", "py"), ("ruby", "rb"), ("node", "js"))
        for program in [(interpreter, f"on_storm.{ending}")]
    ]


class Routing:
    """Groupings, named streams, values, spout ids, a join, ticks and the handshake."""

    name = "routing"

    KEYS = tuple([f"key-{number % 7}", number] for number in range(70))
    VALUES = (None, True, 0, -(2**63), 2**64 - 1, 1.0, -0.0, 0.1, 1e20, "", {"a": [1, {"b": None}]})
    IDS = (0, "", "7", False, 1.5, 10**30, [1, "a"], {"p": 1, "o": None})
    NAMES = ("a", "b", "c", "bad")

    @property
    def script(self):
        return [
            *(["default", values, f"key {values[1]}"] for values in self.KEYS),
            *(["values", [value], f"value {index}"] for index, value in enumerate(self.VALUES)),
            *(["unread", ["nobody"], tup_id] for tup_id in self.IDS),
            *(["names", [name], f"name {name}"] for name in self.NAMES),
        ]

    @property
    def files(self):
        return {"script.json": self.script}

    def flux(self):
        spout = shell_spout("script", ["python3", "probes.py", "Script"], ["key", "number"])
        for name, field in {"values": "value", "unread": "text", "names": "name"}.items():
            spout["configMethods"].append(call("setNamedStream", name, [field]))
        partial_key = {"className": "org.apache.storm.grouping.PartialKeyGrouping"}
        return {
            "spouts": [spout],
            "bolts": [
                *(recorder(name, 2) for name in ("shuffle", "all", "global")),
                *(recorder(name, 3) for name in ("fields", "partial")),
                configured(recorder("values"), {TICK: 1, "greeting": "its own"}),
                shell_bolt("pair", ["python3", "probes.py", "Pair"], ["names"]),
                shell_bolt("judge", ["python3", "probes.py", "Judge"], ["unused"]),
            ],
            "streams": [
                *(stream("script", name, name.upper()) for name in ("shuffle", "all", "global")),
                stream("script", "fields", "FIELDS", args=["key"]),
                stream("script", "partial", "CUSTOM", customClass=partial_key),
                stream("script", "values", streamId="values"),
                stream("script", "pair", streamId="names"),
                stream("pair", "judge"),
            ],
        }

    def finished(self, journal):
        settled = len(journal.of("script", "ack")) + len(journal.of("script", "fail"))
        return settled >= len(self.script) and bool(journal.of("values", "tick"))

    def outcome(self, journal):
        def received(name):
            return canonical(one["values"] for one in journal.of(name, "tuple"))

        def most_tasks_for_a_key(name):
            tasks = defaultdict(set)
            for one in journal.of(name, "tuple"):
                tasks[one["values"][0]].add(one["index"])
            return max(map(len, tasks.values()))

        spread = ("all", "fields", "partial")
        return {
            **{name: received(name) for name in (*spread, "shuffle", "global", "values")},
            "most tasks for a key": [most_tasks_for_a_key(name) for name in spread],
            "global's tasks": {one["index"] for one in journal.of("global", "tuple")},
            "acked": canonical(journal.of("script", "ack")),
            "failed": canonical(journal.of("script", "fail")),
            "tick": journal.of("values", "tick")[0],
            "greetings": [
                journal.of(name, "handshake")[0]["greeting"] for name in ("all", "values")
            ],
        }

    def expected(self):
        failed = ["name c", "name bad"]
        return {
            **dict.fromkeys(("shuffle", "global", "fields", "partial"), canonical(self.KEYS)),
            "all": canonical(self.KEYS * 2),
            "values": canonical([value] for value in self.VALUES),
            "most tasks for a key": [2, 1, 2],
            "global's tasks": {0},
            "acked": canonical(tup_id for *_, tup_id in self.script if tup_id not in failed),
            "failed": canonical(failed),
            "tick": ["__system", "__tick", -1, [1]],
            "greetings": ["héllo $HOME", "its own"],
        }
