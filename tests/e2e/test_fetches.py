"""What a fetch may bring: far more than its size, or a batch that is damaged."""

import re
from pathlib import Path

import pytest

from tests.e2e.topologies import await_no_lag, group_of, numbers, pipeline, relay, rows, values
from tests.support import Kafka, Record

MIB = 1 << 20
FILLER = b"x" * 50_000
SLOW = {"max_pending": 500, "bolt": relay() | {"rate_limit": "8000/s"}}


def peak_memory(host):
    status = Path(f"/proc/{host.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+) kB", status)[1]) << 10


@pytest.mark.parametrize(
    ("record", "spout"),
    [
        pytest.param(Record(FILLER), {}, id="values"),
        # librdkafka's limit on its queue leaves headers out, which shows when the spout is slow.
        pytest.param(Record("", headers=[("h", FILLER)]), SLOW, id="headers"),
    ],
)
def test_a_backlog_that_compresses_into_one_fetch_is_not_held_at_once(
    kafka, start_host, record, spout
):
    topic, count = kafka.new_topic(2), 14_000
    kafka.produce(topic, [record] * count, {"compression.type": "zstd", "linger.ms": 100})

    host = start_host(pipeline(kafka, topic, outputs=["offset"], **spout))
    await_no_lag(host, kafka, topic)

    assert peak_memory(host) < 250 * MIB
    assert len(rows(host.stop())) == count


def test_the_fetches_of_an_ordinary_topic_grow_to_their_full_size(kafka, run_host):
    topic = kafka.new_topic(4)
    kafka.produce(topic, [b"x" * 4000] * 8000, {"batch.size": 16_384})
    source = {"properties": {"debug": "protocol", "fetch.max.bytes": MIB}}

    host = run_host(
        pipeline(kafka, topic, source=source, outputs=["offset"]),
        "--until-end",
        "--log-level=debug",
    )

    sizes = [int(size) for size in re.findall(r"FetchResponse \(v\d+, (\d+) bytes", host.log)]
    assert next(size for size in sizes if size > 4000) < 20_000
    assert MIB * 0.9 < max(sizes) < MIB * 1.1


def test_a_damaged_batch_stops_the_run_and_is_not_committed_past(own_broker, run_host, tmp_path):
    kafka = Kafka(own_broker.address)
    topic = kafka.new_topic()
    for value in numbers(3):
        kafka.produce(topic, [value])
    [segment] = tmp_path.glob(f"broker/data/{topic}-0/*.log")
    with segment.open("r+b") as file:
        file.seek(file.read().index(numbers(3)[1].encode()))
        file.write(b"!")
    source = {"properties": {"check.crcs": True}}

    host = run_host(pipeline(kafka, topic, source=source), "--until-end", code=1)

    assert f"{topic} partition 0 offset 1" in host.log
    assert set(values(host)) <= set(numbers(1))
    assert kafka.committed(group_of(topic), topic).get(0, 0) <= 1
