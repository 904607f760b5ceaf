"""Whatever befalls a commit, each record counts once and a replay is the same batch."""

import threading
from collections import defaultdict
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from itertools import cycle

import pytest

from tests.batches.helpers import await_no_lag, kill_at, numbers_in, relay, send
from tests.batches.tap import Tap
from tests.chaos.totals import Totals
from tests.support import Host, json_lines


def both_sides(stage, *calls):
    return [f"{stage} {call} {side}" for call in calls for side in ("sent", "answered")]


TAKEOVER = both_sides("takeover", "InitProducerId", "Produce", "TxnOffsetCommit", "EndTxn")
ENTRY = both_sides("entry", "AddPartitionsToTxn", "Produce", "EndTxn")
STATE = ["before the state stores", "after the state stores"]
FINAL = both_sides(
    "final", "AddPartitionsToTxn", "Produce", "AddOffsetsToTxn", "TxnOffsetCommit", "EndTxn"
)
# The first steps are paired with kills late in the recovery, and the last with early ones.
ROUNDS = list(zip(ENTRY + STATE + FINAL, cycle(FINAL[2:] + STATE + TAKEOVER)))
RECORDS = range(600)


def test_a_host_killed_at_any_step_and_again_in_recovery_replays_the_same_batches(kafka, tmp_path):
    source = kafka.new_topic(16)
    send(kafka, source, RECORDS)

    def one_round(step, step_in_recovery):
        folder = tmp_path / step.replace(" ", "-")
        totals = Totals(kafka, folder, source)
        # No batch is empty, so every kill has records to lose or to double.
        topology = totals.topology(shards=2, batch_size=150, interval="1h")
        topology["bolts"]["python"]["config"]["diary"] = folder / "diary"
        kill_at(step, totals, topology, folder)
        kill_at(step_in_recovery, totals, topology, folder)
        with Host(folder, topology, "--until-end") as host:
            host.finish()

        assert totals.faults(RECORDS) == [], step
        commits = defaultdict(list)
        for txid, shard, *batch in json_lines(folder / "diary"):
            commits[txid, shard].append(batch)
        assert all(batch == seen[0] for seen in commits.values() for batch in seen), step
        times = [commits[txid, 0][0][:2] for txid in range(1, len(commits) // 2 + 1)]
        assert all(list(series) == sorted(series) for series in zip(*times, strict=True)), step
        # From the state's first commit to the last transaction's end, the batch must come again.
        if step in STATE + FINAL[:-1]:
            assert any(len(seen) > 1 for seen in commits.values()), step

    with ThreadPoolExecutor(8) as pool:
        for done in [pool.submit(one_round, *steps) for steps in ROUNDS]:
            done.result()


@pytest.mark.parametrize("waiting", [0, 100], ids=["empty batch", "full batch"])
def test_a_commit_whose_connections_are_cut_is_made_once(kafka, start_host, waiting):
    source, output = kafka.new_topic(2), kafka.new_topic()
    send(kafka, source, range(waiting))
    cuts = ["final Produce answered", *FINAL[4:]]
    with closing(Tap(kafka.address, output)) as tap:
        tap.on_step = lambda step: step in cuts and not cuts.remove(step)
        topology = relay(kafka, source, output)
        topology["kafka"] = {"brokers": tap.address}
        if waiting:
            topology["exactly_once"] = {"batch_size": waiting, "interval": "1h"}
        host = start_host(topology)
        host.wait_until(lambda: not cuts, "every cut")
        send(kafka, source, range(waiting, 200))
        await_no_lag(host, kafka, source, output)
        host.stop()

    assert numbers_in(kafka, output) == list(range(200))


def test_a_commit_that_arrives_late_does_not_end_the_next_transaction(kafka, start_host, run_host):
    source, output = kafka.new_topic(), kafka.new_topic()
    send(kafka, source, range(200))
    topology = relay(kafka, source, output)
    topology["exactly_once"] = {"batch_size": 100, "interval": "1h"}
    stray, logs = [], []

    def strand_the_first_commit(step):
        if step == "final EndTxn sent" and not stray:
            stray.append(tap.latest["EndTxn"])
            return True
        if stray and step.endswith("TxnOffsetCommit sent"):
            logs.append(host.log)
            return True
        return False

    with closing(Tap(kafka.address, output)) as tap:
        tap.on_step = strand_the_first_commit
        host = start_host(topology | {"kafka": topology["kafka"] | {"brokers": tap.address}})
        # The second batch's records are written, and its offsets are not.
        host.wait_until(lambda: logs and kafka.end_offsets(output)[0] > 200, "batch 2")
        host.kill()
        tap.deliver_late(*stray)
    run_host(topology, "--until-end")

    assert numbers_in(kafka, output) == list(range(200))
    assert "replaced" not in logs[0]


def test_an_expired_transaction_is_made_again_by_the_same_host(kafka, start_host):
    source, output = kafka.new_topic(2), kafka.new_topic()
    send(kafka, source, range(100))
    expired = threading.Event()

    def hold_the_commit(step):
        if step == "final EndTxn sent" and not expired.is_set():
            assert numbers_in(kafka, output) == []
            expired.set()

    with closing(Tap(kafka.address, output)) as tap:
        tap.on_step = hold_the_commit
        topology = relay(kafka, source, output)
        topology["kafka"] = {"brokers": tap.address, "properties": {"transaction.timeout.ms": 3000}}
        host = start_host(topology)
        host.wait_for_log("replaced.*fenced.*transaction.timeout.ms")
        await_no_lag(host, kafka, source, output)
        host.stop()

    assert expired.is_set()
    assert numbers_in(kafka, output) == list(range(100))


def test_a_transaction_whose_records_outlast_it_is_given_up_unasked(kafka, start_host):
    source, output = kafka.new_topic(2), kafka.new_topic()
    send(kafka, source, range(100))
    given_up = threading.Event()
    with closing(Tap(kafka.address, output)) as tap:
        # No answer comes, so the host cannot learn from the broker that it is too late.
        tap.on_step = lambda step: step == "final Produce sent" and not given_up.wait()
        topology = relay(kafka, source, output)
        topology["kafka"]["brokers"] = tap.address
        topology["kafka"]["properties"]["transaction.timeout.ms"] = 2000
        host = start_host(topology)
        try:
            host.wait_for_log(r"replaced.*: a transaction outlived transaction.timeout.ms \(2s\)")
        finally:
            given_up.set()
        await_no_lag(host, kafka, source, output)
        host.stop()

    assert numbers_in(kafka, output) == list(range(100))
