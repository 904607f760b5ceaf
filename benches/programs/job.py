"""What one run of a contender is to do."""

import json
import sys
from dataclasses import asdict, dataclass
from typing import Literal, Self

Logic = Literal["relay", "filter", "count", "copy", "latency", "wait", "slow", "fan-out", "totals"]

# Without it a librdkafka consumer that outruns its prefetch sits idle for a second.
CONSUMER_TUNING = {"fetch.queue.backoff.ms": "10"}
PRODUCER_TUNING = {"acks": "all", "linger.ms": "20"}
# The longest that a contender with state may go without a commit.
COMMIT_SECONDS = 5


@dataclass(frozen=True)
class Job:
    logic: Logic
    brokers: str
    topic: str
    partitions: int
    start: int
    """The first offset to read in every partition. `group` has committed it."""
    group: str
    output: str = ""
    processes: int = 1
    index: int = 0
    """Which of the processes this is."""
    batch_size: int = 0
    """If set, the job runs exactly once; polybolt in batches of this size."""

    def argument(self) -> str:
        return json.dumps(asdict(self))

    @classmethod
    def from_argument(cls) -> Self:
        return cls(**json.loads(sys.argv[1]))
