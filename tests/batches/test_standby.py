"""One host is active, and the others stand by."""

import json
import signal
import threading
from contextlib import closing

import pytest

from tests.batches.helpers import await_no_lag, journal_of, relay
from tests.batches.tap import Tap
from tests.chaos.totals import Totals, committed_values
from tests.support import Registry


@pytest.mark.parametrize("step", ["entry EndTxn answered", "final EndTxn sent"])
def test_a_frozen_host_that_was_replaced_changes_nothing_and_stands_by(
    kafka, start_host, tmp_path, step
):
    totals = Totals(kafka, tmp_path, kafka.new_topic(4))
    # No batch is empty, so the frozen host has records that it could commit again.
    topology = totals.topology(batch_size=200, interval="1h")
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
        totals.send(range(200))
        await_no_lag(first, kafka, totals.input, totals.output)
        assert "replaced" not in first.log

        armed.set()
        totals.send(range(200, 3000))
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


def test_a_host_that_is_replaced_while_a_sink_checks_its_tuples_can_lead_again(kafka, start_host):
    source, output = kafka.new_topic(), kafka.new_topic()
    topology = relay(kafka, source, output, format="json", outputs=["value.to", "value.n"])
    group = f"{journal_of(output)}-standby"
    with Registry() as registry:
        registry.add(f"{output}-value", '"long"')
        topology["sinks"]["out"] |= {
            "kafka": {"topic": {"field": "to"}, "value": "n"},
            "format": {"avro": {"registry": registry.url}},
        }
        host = start_host(topology)
        host.wait_for_log("this host is active")
        registry.trouble = (503, {"error_code": 50001, "message": "down for repairs"})
        kafka.produce(source, [json.dumps({"to": output, "n": 1})])
        host.wait_for_log("down for repairs")

        with host.frozen():
            host.wait_until(lambda: not kafka.assignments(group), "its session to end")
        host.wait_for_log("this host was replaced")
        registry.trouble = None
        await_no_lag(host, kafka, source, output)
        host.stop()

    assert len(committed_values(kafka, output)) == 1
