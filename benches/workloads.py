"""What a workload is, and those that compare polybolt with its peers."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase

from benches.programs.job import Logic
from benches.records import EVENTS, SENTENCES, TEXT_1K, TEXT_10K, TEXT_100, Records
from benches.stage import PARTITIONS, Stage
from benches.watch import Figures

PYTHON = "polybolt-python"
RUBY = "polybolt-ruby"
CSHARP = "polybolt-csharp"
PYSTORM = "polybolt-pystorm"
HYBRID = "polybolt-hybrid"

THROUGHPUT = ("rate", "cpu", "memory", "host_memory", "startup")


@dataclass(frozen=True)
class Entry:
    system: str
    guess: float = 0
    """Records a second, to size the first backlog. Later ones go by the measured rate."""
    processes: int = 1
    variant: str = ""
    partitions: int = PARTITIONS
    size: int = 0
    """A fixed backlog, or the number of tuples that one fans out to."""

    @property
    def name(self) -> str:
        suffix = f"x{self.processes}" if self.processes > 1 else self.variant
        return f"{self.system}-{suffix}" if suffix else self.system

    def matches(self, pattern: str) -> bool:
        return fnmatchcase(self.name, pattern) or (self.system == pattern and bool(self.variant))


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    logic: Logic = "relay"
    records: Records = TEXT_100
    entries: Sequence[Entry] = ()
    columns: Sequence[str] = THROUGHPUT
    share: float = 1
    """How long its runs are, as a share of --seconds."""
    trial: Callable[[Stage, Entry, float], Figures] | None = None
    """One checked run of about that many seconds, in place of `logic` over `records`."""
    headings: Mapping[str, str] = field(default_factory=dict)
    """For columns that only this workload has."""
    method: str = ""
    """Markdown that stands above its table."""
    is_long: bool = False
    """A run takes so long that it gets a third of --runs."""


def _entries(guesses: dict[str, float], doubled: Sequence[str] = ()) -> list[Entry]:
    """Each system with one process, and the `doubled` with two as well. Guesses are thousands."""
    entries = []
    for system, thousands in guesses.items():
        entries.append(one := Entry(system, thousands * 1000))
        if system in doubled:
            entries.append(replace(one, processes=2, guess=one.guess * 1.2))
    return entries


_LIBRARIES = ("quix", "bytewax", "pathway")
_BACKLOGS = [
    Entry(PYTHON, variant="100mb", size=1_000_000),
    Entry(PYTHON, variant="1gb", size=10_000_000),
]

# fmt: off
COMPARISONS = [
    Workload("relay", "Relay, 100-byte records", "relay", TEXT_100, _entries(
        {"storm": 15, PYTHON: 800, "quix": 55, RUBY: 800, "bytewax": 150, CSHARP: 1200,
         "pathway": 250, PYSTORM: 22, "bare": 750, "librdkafka": 2500,
         "python-adapter": 900, "ruby-adapter": 900, "csharp-adapter": 3000},
        doubled=("storm", PYTHON, PYSTORM, "bare", *_LIBRARIES),
    )),
    Workload("relay-1k", "Relay, 1 KB records", "relay", TEXT_1K, _entries(
        {"storm": 8, PYTHON: 250, "quix": 45, RUBY: 250, "bytewax": 100, CSHARP: 300,
         "pathway": 120, PYSTORM: 15, "bare": 350, "librdkafka": 500},
    ), share=0.5),
    Workload("relay-10k", "Relay, 10 KB records", "relay", TEXT_10K, _entries(
        {"storm": 2, PYTHON: 40, "quix": 25, RUBY: 40, "bytewax": 60, CSHARP: 60,
         "pathway": 25, PYSTORM: 6, "bare": 60, "librdkafka": 100},
    ), share=0.5),
    Workload("filter", "Parse JSON and keep a tenth", "filter", EVENTS, _entries(
        {"storm": 13, PYTHON: 700, "quix": 45, RUBY: 700, "bytewax": 70, CSHARP: 700,
         "pathway": 100, PYSTORM: 25, "bare": 150},
        doubled=_LIBRARIES,
    ), share=0.6),
    Workload("wordcount", "Word count with a fields grouping, 8 words a record", "count", SENTENCES,
        _entries(
            {"storm": 1.7, PYTHON: 100, "quix": 3, RUBY: 100, "bytewax": 120, CSHARP: 200,
             "pathway": 90, HYBRID: 70, PYSTORM: 3, "bare": 150},
            doubled=(PYTHON, "quix", "bytewax"),
        ), share=0.6,
    ),
    Workload("kafka-to-kafka", "Kafka to Kafka, 100-byte records", "copy", TEXT_100, _entries(
        {"storm": 10, PYTHON: 400, "quix": 27, RUBY: 400, "bytewax": 78, CSHARP: 500,
         "pathway": 100, PYSTORM: 20, "bare": 340},
        doubled=_LIBRARIES,
    ), share=0.6),
    Workload("latency", "Send to handler at 5,000 records/s, then idle", "latency", TEXT_100,
        [Entry(system) for system in ("storm", PYTHON, "quix", RUBY, "bytewax", CSHARP, "pathway",
                                      "bare")],
        # In a shorter run, one 20 ms pause of the machine would be the p99.
        columns=("p50", "p99", "idle"), share=3,
    ),
    Workload("backlog", "Relay of a backlog, and of ten times as much", "relay", TEXT_100,
        _BACKLOGS,
    ),
    Workload("concurrency", "One task with `concurrency: 256` and a 20 ms wait", "wait", TEXT_100,
        _entries({PYTHON: 12, RUBY: 12, CSHARP: 12}), share=0.6,
    ),
    Workload("slow-bolt", "A bolt of 10 tuples/s behind a backlog", "slow", TEXT_100, _BACKLOGS,
        columns=("replays", "host_memory"), share=0.7,
    ),
    Workload("fan-out", "One tuple that fans out", "fan-out", SENTENCES,
        [Entry(PYTHON, variant="100k", size=100_000), Entry(PYTHON, variant="10m", size=10**7)],
        columns=("host_memory", "memory"),
    ),
    # Last, since a broker with so many partitions to keep or delete would disturb what follows.
    Workload("partitions", "Relay over few and many partitions", "relay", TEXT_100,
        [Entry(PYTHON, 800_000, variant=str(count), partitions=count) for count in (8, 512)],
    ),
]
# fmt: on
