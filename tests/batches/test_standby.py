"""One host is active, and the others stand by."""

import signal
import threading
from contextlib import closing

import pytest

from tests.batches.helpers import await_no_lag
from tests.batches.tap import Tap
from tests.chaos.totals import Totals


@pytest.mark.parametrize("step", ["entry EndTxn answered", "final EndTxn sent"])
def test_a_frozen_host_that_was_replaced_changes_nothing_and_stands_by(
    kafka, start_host, tmp_path, step
):
    totals = Totals(kafka, tmp_path, kafka.new_topic(4))
    topology = totals.topology(batch_size=200)
    armed, frozen, woken = (threading.Event() for _ in range(3))

    def freeze(seen):
        """What the host has sent, or was about to hear, waits for it to wake."""
        if seen == step and armed.is_set() and not frozen.is_set():
            first.process.send_signal(signal.SIGSTOP)
            frozen.set()
            woken.wait()

    with closing(Tap(kafka.address, totals.output)) as tap:
        tap.on_step = freeze
        first = start_host(topology | {"kafka": topology["kafka"] | {"brokers": tap.address}})
        first.wait_for_log("this host is active")
        second = start_host(topology)
        second.wait_for_log("another host is active: standing by")
        totals.send(range(3000))
        first.wait_until(totals.counted, "the first totals")
        assert "replaced" not in first.log

        armed.set()
        first.wait_until(frozen.is_set, "the freeze")
        second.wait_for_log("this host is active")
        totals.send(range(3000, 4000))
        await_no_lag(second, kafka, totals.input, totals.output)
        assert totals.counted() == 4000

        first.signal(signal.SIGCONT)
        woken.set()
        first.wait_for_log("this host was replaced.*standing by")
        first.wait_for_log("another host is active")
        assert totals.counted() == 4000
        assert "replaced" not in second.log

        # It is a real standby: it takes over when the other leaves.
        second.stop()
        totals.send(range(4000, 5000))
        await_no_lag(first, kafka, totals.input, totals.output)
        first.stop()

    assert totals.faults(range(5000)) == []
