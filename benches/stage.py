"""What all runs share: the broker's topics, a scratch folder, and the librdkafka program."""

import itertools
import json
import math
import os
import subprocess
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

from benches.checks import RunFailed, check_equal
from benches.programs.job import Job, Logic
from benches.programs.logic import MARKS_VARIABLE
from benches.records import CYCLE, Records
from tests.support import ROOT, Kafka, wait_until

T = TypeVar("T")

BROKER_FOLDER = "broker"
PARTITIONS = 16
MAX_BACKLOG_BYTES = 1_500_000_000
# A topic grows by this much more than is asked, so that it seldom has to grow again.
HEADROOM = 1.15


@dataclass(frozen=True)
class Sizes:
    """The sizes that do not follow from --seconds."""

    users: int = 200_000
    keys: int = 20_000_000
    events: int = 2_000_000


@cache
def librdkafka_program() -> str:
    """POLYBOLT_LIBRDKAFKA_BIN, else benches/librdkafka built as the host's release is."""
    if given := os.environ.get("POLYBOLT_LIBRDKAFKA_BIN"):
        return str(Path(given).absolute())
    build = ["build", "--release", "--locked", "--bench", "librdkafka"]
    messages = subprocess.check_output(
        [os.environ.get("CARGO", "cargo"), *build, "--message-format=json-render-diagnostics"],
        cwd=ROOT,
    )
    artifacts = [
        message for message in map(json.loads, messages.splitlines()) if "target" in message
    ]
    return next(str(a["executable"]) for a in artifacts if a["target"]["kind"] == ["bench"])


def run_librdkafka(*arguments: object) -> str:
    command = [librdkafka_program(), *map(str, arguments)]
    done = subprocess.run(command, capture_output=True, text=True, timeout=300)
    if done.returncode != 0:
        raise RunFailed(f"librdkafka could not {arguments[0]}: {done.stderr}")
    return done.stdout


def environment(folder: Path) -> dict[str, str]:
    """What a contender needs to find its programs and write its marks."""
    paths = [str(ROOT), *filter(None, [os.environ.get("PYTHONPATH")])]
    return {MARKS_VARIABLE: str(folder), "PYTHONPATH": os.pathsep.join(paths)}


def cycles_for(records: Records, count: float) -> int:
    return max(1, min(math.ceil(count / CYCLE), MAX_BACKLOG_BYTES // records.cycle_bytes))


def _backlog_topic(records_name: str, partitions: int) -> str:
    return f"{records_name}-over-{partitions}"


def _cache_end(file: Path, share: float) -> None:
    """A machine may drop pages that lie idle, and the next contender would be timed on the disk."""
    with file.open("rb") as source, Path(os.devnull).open("wb") as nowhere:
        size = file.stat().st_size
        position = int(size * (1 - share))
        while sent := os.sendfile(nowhere.fileno(), source.fileno(), position, size - position):
            position += sent


class Stage:
    def __init__(self, kafka: Kafka, folder: Path, sizes: Sizes) -> None:
        """The broker keeps its files in `folder / BROKER_FOLDER`."""
        self.kafka = kafka
        self.sizes = sizes
        self._folder = folder
        self._shared: dict[object, Any] = {}
        self._shared_topics: set[str] = set()
        self._serial = itertools.count()
        self._cycles_loaded: dict[tuple[str, int], int] = {}

    def new_folder(self) -> Path:
        folder = self._folder / f"run-{next(self._serial)}"
        folder.mkdir()
        return folder

    def empty_job(self, logic: Logic, partitions: int, processes: int = 1) -> Job:
        """A job on a new topic."""
        return self.job(logic, self.kafka.new_topic(partitions), partitions, 0, processes)

    def backlog_job(
        self, logic: Logic, records: Records, cycles: int, partitions: int, processes: int = 1
    ) -> Job:
        """A job on the last `cycles` of a topic that every contender shares."""
        key = (records.name, partitions)
        topic = _backlog_topic(*key)
        if key not in self._cycles_loaded:
            self.kafka.create_topic(topic, partitions)
            self._cycles_loaded[key] = 0
        if self._cycles_loaded[key] < cycles:
            more = cycles_for(records, cycles * CYCLE * HEADROOM) - self._cycles_loaded[key]
            self.load(topic, partitions, records, more)
            self._cycles_loaded[key] += more
            # Otherwise the kernel writes the topic out in the middle of someone's run.
            os.sync()
        self.warm(topic, cycles / self._cycles_loaded[key])
        start = (self._cycles_loaded[key] - cycles) * CYCLE // partitions
        return self.job(logic, topic, partitions, start, processes)

    def load(self, topic: str, partitions: int, records: Records, cycles: int) -> None:
        lines = self._folder / f"{records.name}.txt"
        if not lines.exists():
            lines.write_text("\n".join(records.cycle))
        self._load_file(topic, partitions, lines, cycles, cycles * CYCLE)

    def load_once(self, topic: str, partitions: int, records: Iterable[str]) -> None:
        """For records that do not repeat."""
        lines, rest = self._folder / "records.txt", iter(records)
        while part := list(itertools.islice(rest, 1_000_000)):
            lines.write_text("\n".join(part))
            self._load_file(topic, partitions, lines, 1, len(part))

    def shared(self, make: Callable[["Stage"], T]) -> T:
        """What `make` gave at its first call in this workload. Its topics last as long."""
        if make not in self._shared:
            before = self._topics()
            self._shared[make] = make(self)
            self._shared_topics |= self._topics() - before
            os.sync()
        return cast(T, self._shared[make])

    def drop_shared(self) -> None:
        self._shared.clear()
        while self._shared_topics:
            self.kafka.delete_topic(self._shared_topics.pop())

    @contextmanager
    def scratch_topics(self) -> Iterator[None]:
        """Deletes the topics that are made meanwhile, such as a contender's changelogs."""
        before = self._topics()
        try:
            yield
        finally:
            for topic in self._topics() - before:
                self.kafka.delete_topic(topic)

    def warm(self, topic: str, share: float = 1) -> None:
        """Brings that share of a topic, from its end, into the page cache."""
        for segment in (self._folder / BROKER_FOLDER).glob(f"*/{topic}-*/*.log"):
            _cache_end(segment, share)

    def check_output(self, job: Job, records: Records, cycles: int) -> None:
        """The job's output topic holds those records, and no others."""
        count = cycles * CYCLE
        wait_until(lambda: self._size(job.output) >= count, f"{count:,} records of output", 20)
        check_equal("records written", self._size(job.output), count)
        byte_sum = int(run_librdkafka("sum", job.brokers, job.output, PARTITIONS, count))
        check_equal("the sum of the bytes written", byte_sum, records.byte_sum * cycles)

    def drop_output(self, job: Job) -> None:
        if job.output:
            self.kafka.delete_topic(job.output)

    def drop_backlogs(self, keep: set[tuple[str, int]]) -> None:
        """Frees the disk and the page cache. `keep` holds names of records and partition counts."""
        for key in self._cycles_loaded.keys() - keep:
            self.kafka.delete_topic(_backlog_topic(*key))
            del self._cycles_loaded[key]

    def job(self, logic: Logic, topic: str, partitions: int, start: int, processes: int) -> Job:
        """A job with a new group, which has committed `start` in every partition."""
        group = f"group-{next(self._serial)}"
        self.kafka.commit(group, topic, dict.fromkeys(range(partitions), start))
        job = Job(logic, self.kafka.address, topic, partitions, start, group, processes=processes)
        return replace(job, output=self.kafka.new_topic(PARTITIONS)) if logic == "copy" else job

    def _load_file(self, topic: str, partitions: int, lines: Path, cycles: int, count: int) -> None:
        before = self._size(topic)
        run_librdkafka("load", self.kafka.address, topic, partitions, lines, cycles)
        check_equal("records loaded", self._size(topic) - before, count)

    def _topics(self) -> set[str]:
        names = self.kafka.admin.list_topics(timeout=60).topics
        return {name for name in names if not name.startswith("__")}

    def _size(self, topic: str) -> int:
        return sum(self.kafka.end_offsets(topic).values())
