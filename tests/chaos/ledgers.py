"""A topology whose state the host keeps, its records, and a judge of its output topics."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tests.chaos.order import KEYS, key_of
from tests.chaos.report import faults_in
from tests.chaos.run import BOLTS, PARTITIONS
from tests.chaos.totals import SESSION, committed_values
from tests.support import Kafka, Record, dotnet_command

LANGUAGES = ("python", "ruby", "csharp")
STATE_FOLDER = "state"
# Event time, in milliseconds. A slice of 20,000 records spans about one step of the windows.
START, RECORD_EVERY, DISORDER = 1_600_000_000_000, 10, 900
STEP = 180_000
# Each key's first record sets a timer for this time, which only the closing records pass.
END = START + 300 * 86_400_000
CLOSING_KEY = "closing"

Row = tuple[Any, ...]


def event(number: int) -> dict[str, Any]:
    """A tenth of each key's records are due at the end of their step."""
    time = START + number * RECORD_EVERY - number * 7919 % DISORDER
    due = time - time % STEP + STEP if number // KEYS % 10 == 0 else None
    return {"key": key_of(number), "n": number, "time": time, "due": due}


def records(numbers: Iterable[int]) -> Iterator[Record]:
    return (Record(json.dumps(event(number)), key_of(number)) for number in numbers)


def closing_records() -> list[Record]:
    """The second in a partition confirms the jump in time."""
    last = json.dumps({"key": CLOSING_KEY, "n": 0, "time": END + STEP, "due": None})
    return [Record(last, CLOSING_KEY, partition) for partition in range(PARTITIONS)] * 2


def right_rows(numbers: Iterable[int]) -> dict[str, Counter[Row]]:
    """By output: a key, the name of a timer or the end of a window, a count and a sum."""
    timers: defaultdict[Row, list[int]] = defaultdict(list)
    windows: defaultdict[Row, list[int]] = defaultdict(list)
    for number in numbers:
        key, _, time, due = event(number).values()
        timers[key, "total"].append(number)
        if due is not None:
            timers[key, str(due)].append(number)
        for steps in (1, 2):
            windows[key, (time // STEP + steps) * STEP].append(number)

    def rows(groups: Mapping[Row, list[int]]) -> Counter[Row]:
        return Counter((*group, len(members), sum(members)) for group, members in groups.items())

    return {**dict.fromkeys(LANGUAGES, rows(timers)), "window": rows(windows)}


class Ledgers:
    """A keyed bolt in each language, a hopping window, and a running count of all records."""

    def __init__(self, kafka: Kafka, source: str) -> None:
        self.kafka = kafka
        self.input = source
        self.outputs = {bolt: kafka.new_topic(2) for bolt in (*LANGUAGES, "window")}
        self.progress = kafka.new_topic()
        self.name = f"to-{self.progress}"
        self.group = f"{self.name}-numbers"

    def topology(self, tasks: int, batch_size: int) -> dict[str, Any]:
        by_key = [{"from": "numbers", "grouping": {"fields": ["key"]}}]
        commands = {
            "python": ["python3", BOLTS / "ledger.py"],
            "ruby": ["ruby", BOLTS / "ledger.rb"],
            "csharp": dotnet_command(BOLTS / "Ledger/Ledger.csproj"),
        }
        bolts: dict[str, Any] = {
            language: {
                "command": command,
                "keyed": {"order": "time"} if language == "csharp" else True,
                "parallelism": tasks,
                "config": {"end": END},
                "inputs": by_key,
                "outputs": ["key", "timer", "count", "sum"],
            }
            for language, command in commands.items()
        }
        bolts["window"] = {
            "inputs": by_key,
            "window": {"size": f"{2 * STEP}ms", "every": f"{STEP}ms"},
            "aggregate": {"count": "count", "sum": {"sum": "n"}},
            # No record is late, so the judge would miss one that was taken for late.
            "late": "drop",
        }
        everything = [{"from": "numbers", "grouping": "global"}]
        bolts["progress"] = {"inputs": everything, "aggregate": {"count": "count"}}
        spout = {
            "kafka": {"topics": [self.input]},
            "format": "json",
            "outputs": ["value.key", "value.n", "value.due"],
            "event_time": {"field": "value.time", "lag": f"{DISORDER}ms", "idle": "never"},
        }
        topics = {**self.outputs, "progress": self.progress}
        return {
            "name": self.name,
            "kafka": {"brokers": self.kafka.address, "properties": dict(SESSION)},
            "exactly_once": {"interval": "200ms", "batch_size": batch_size},
            "state_dir": STATE_FOLDER,
            # So small that rows are read back from the folder.
            "state_memory": "1MiB",
            "spouts": {"numbers": spout},
            "bolts": bolts,
            "sinks": {
                f"from-{bolt}": {"inputs": [bolt], "kafka": {"topic": topic}}
                for bolt, topic in topics.items()
            },
        }

    def faults(self, numbers: Iterable[int]) -> list[str]:
        """How the outputs differ from those of exactly these records. No host may be running."""
        found: dict[str, list[Row]] = {}
        for bolt, wanted in right_rows(numbers).items():
            which = "window_end" if bolt == "window" else "timer"
            written = Counter(
                (row["key"], row[which], row["count"], row["sum"])
                for row in map(json.loads, committed_values(self.kafka, self.outputs[bolt]))
                if row["key"] != CLOSING_KEY
            )
            found[f"results of {bolt} are missing"] = list(wanted - written)
            found[f"results of {bolt} are wrong or repeated"] = list(written - wanted)
        return faults_in(found)
