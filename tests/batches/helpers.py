"""What the tests of exactly-once batches share."""

import json
from contextlib import closing

from tests.batches.tap import Tap
from tests.chaos.totals import SESSION, committed_values
from tests.support import Host


def relay(kafka, source, output, kafka_keys=None, **spout):
    """Kafka to Kafka with no bolt. The spout's group is `group_of(output)`."""
    return {
        "name": f"to-{output}",
        "kafka": {"brokers": kafka.address, "properties": dict(SESSION)},
        "exactly_once": {"interval": "100ms"},
        "spouts": {"numbers": {**spout, "kafka": {"topics": [source], **(kafka_keys or {})}}},
        "sinks": {"out": {"inputs": ["numbers"], "kafka": {"topic": output, "value": "value"}}},
    }


def group_of(output):
    return f"to-{output}-numbers"


def journal_of(output):
    return f"to-{output}-journal"


def numbers_in(kafka, topic):
    return sorted(map(int, committed_values(kafka, topic)))


def send(kafka, topic, numbers):
    kafka.produce(topic, map(str, numbers))


def await_no_lag(host, kafka, source, output):
    host.wait_until(lambda: kafka.lag(group_of(output), source) == 0, "the last commit")


def stored_journal(kafka, topic):
    """The last copy, as docs/exactly-once.md says to read it."""
    parts = []
    for message in kafka.consume(topic):
        parts = [*([] if message.key() == b"part-0" else parts), message.value()]
    return json.loads(b"".join(parts))


def kill_at(step, totals, topology, folder):
    """Runs a host until it is killed at a step of the `Tap`, or at a moment of the Python state."""
    trap = folder / "trap"
    trap.write_text(step)
    with closing(Tap(totals.kafka.address, totals.output)) as tap:
        tapped = json.loads(json.dumps(topology, default=str))
        tapped["kafka"]["brokers"] = tap.address
        tapped["bolts"]["python"]["config"]["trap"] = trap
        with Host(folder, tapped) as host:
            tap.on_step = lambda seen: seen == step and not host.process.kill()
            host.finish(-9)
    trap.unlink(missing_ok=True)
