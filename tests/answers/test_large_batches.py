"""A batch that is too large for memory, or for its transaction."""

import random
import re
import time
from contextlib import closing
from pathlib import Path

import pytest

from tests.answers.topologies import PATIENCE, bolt
from tests.batches.helpers import relay
from tests.batches.tap import Tap
from tests.chaos.totals import committed_values
from tests.host.topologies import chain


class SlowLink(Tap):
    """Passes on a megabyte of requests in a second, on each connection."""

    def _request(self, frame, asked):
        time.sleep(len(frame) / 1e6)
        return super()._request(frame, asked)


def peak_mib(host):
    status = Path(f"/proc/{host.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) / 1024


@pytest.mark.parametrize("after", [{}, {"relay": bolt("Relay")}], ids=["to a sink", "to a bolt"])
def test_what_an_aggregator_emits_does_not_pile_up_in_memory(start_endless, tmp_path, after):
    tuples, output = 20_000, tmp_path / "out.jsonl"
    size = tuples * len(f'{{"value":"{0:010000}"}}\n')
    batches = {"exactly_once": {"interval": "100ms", "staging_bytes": "1MiB"}}
    host = start_endless(chain(flood=bolt("Flood"), **after) | batches, [tuples])
    host.wait_until(lambda: output.exists() and output.stat().st_size >= size, "200 MB of output")
    peak = peak_mib(host)
    host.stop()
    written = output.stat().st_size
    output.unlink()
    assert written == size
    assert peak < 100


def test_batches_shrink_until_they_fit_their_transaction(kafka, run_host):
    source, output = kafka.new_topic(), kafka.new_topic()
    dice = random.Random(0)
    lines = [dice.randbytes(500).hex() for _ in range(4000)]
    kafka.produce(source, lines)
    with closing(SlowLink(kafka.address, output)) as link:
        # The backlog fits one batch, and takes twice as long to write as a transaction may last.
        topology = relay(kafka, source, output) | {"exactly_once": True}
        topology["kafka"]["brokers"] = link.address
        topology["kafka"]["properties"] |= {"transaction.timeout.ms": 2000, "batch.size": 65536}
        run_host(topology, "--until-end", timeout=2 * PATIENCE)
    assert committed_values(kafka, output) == [line.encode() for line in lines]
