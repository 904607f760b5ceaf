"""The state topic and the local copy: crashes, standbys, restores, and what must stop a run."""

import json
import re
import shutil
from contextlib import closing
from pathlib import Path

import pytest
from confluent_kafka.admin import AlterConfigOpType, ConfigEntry, ConfigResource

from tests.batches.tap import Tap
from tests.state.sums import Sums
from tests.state.wiring import Wiring, by, record
from tests.support import Record, wait_until

COMPACT = {"cleanup.policy": "compact"}


@pytest.fixture
def job(kafka, tmp_path):
    return Sums(tmp_path, kafka)


@pytest.fixture
def stopped(job, run_host):
    """A job that has run, and has the totals of 2,000 users."""
    job.order(2000)
    run_host(job.topology, "--until-end")
    return job


def restored_rows(host):
    return sum(int(n.replace(",", "")) for n in re.findall(r"restored ([\d,]+) row", host.log))


def through(tap, job):
    return job.topology | {"kafka": job.topology["kafka"] | {"brokers": tap.address}}


@pytest.mark.parametrize("step", ["final EndTxn sent", "final EndTxn answered"])
def test_a_kill_in_a_commit_keeps_the_copy_and_counts_the_batch_once(
    stopped, start_host, run_host, step
):
    job, copies = stopped, stopped.copies()
    with closing(Tap(job.kafka.address, job.output)) as tap:
        # The first batch after the takeover has these.
        job.order(10)
        host = start_host(
            through(tap, job) | {"exactly_once": {"batch_size": 10, "interval": "1h"}}
        )
        tap.on_step = lambda seen: seen == step and not host.process.kill()
        host.finish(-9)
    job.order(2000)

    again = run_host(job.topology, "--until-end")

    assert job.totals() == job.expected
    assert job.copies() == copies
    assert restored_rows(again) < 50


def test_a_standby_keeps_a_copy_of_its_own_warm(job, start_host):
    first = start_host(job.topology)
    first.wait_for_log("this host is active")
    second = start_host(job.topology, "--log-level", "debug")
    second.wait_for_log("standing by")
    job.order(2000)
    job.await_orders(first)

    end = job.kafka.end_offsets(job.state_topic)[0]

    def caught_up():
        return max(map(int, re.findall(r"caught up .* offset (\d+)", second.log)), default=0)

    second.wait_until(lambda: caught_up() >= end - 1, "the standby's copy")
    assert [copy.stat().st_mode & 0o777 for copy in job.copies()] == [0o700, 0o700]

    first.stop()
    job.order(2000)
    job.await_orders(second)
    assert job.totals() == job.expected


def test_a_damaged_copy_is_restored_anew(stopped, run_host):
    table = max(stopped.copies()[0].glob("rows/tables/*"), key=lambda file: file.stat().st_size)
    with table.open("r+b") as file:
        file.seek(table.stat().st_size // 2)
        file.write(b"damage")
    stopped.order(2000)

    host = run_host(stopped.topology, "--until-end")

    assert "is damaged" in host.log
    assert stopped.totals() == stopped.expected
    assert len(stopped.copies()) == 1


def test_a_copy_that_is_deleted_under_a_host_is_restored(stopped, start_host):
    job = stopped
    job.topology["state_memory"] = "1MiB"
    host = start_host(job.topology)
    host.wait_for_log("this host is active")

    shutil.rmtree(job.state_dir)
    job.order(5000)
    host.wait_for_log("was deleted")
    job.order(5000)
    job.await_orders(host)

    assert job.totals() == job.expected
    host.stop()


def test_a_copy_that_has_missed_a_deletion_does_not_bring_the_row_back(
    kafka, tmp_path, start_host, run_host
):
    job = Wiring(tmp_path, kafka)
    job.spout("orders", ["customer"])
    job.spout("customers", ["customer", "tier"])
    inputs = by("orders", "customer"), by("customers", "customer")
    job.bolt("joined", *inputs, join={"table": "customers"})
    eager = {"delete.retention.ms": "2000", "segment.ms": "200", "min.cleanable.dirty.ratio": "0"}
    topic = kafka.create_topic(f"{job.topology['name']}-state", config=COMPACT | eager)

    def customer(name):
        return record({"customer": name, "tier": "gold"}, key=name)

    job.send("customers", [customer("leaver"), customer("stayer")])
    run_host(job.topology, "--until-end")
    elsewhere = start_host(job.topology | {"state_dir": tmp_path / "elsewhere"})
    job.send("customers", [Record(None, "leaver")])
    others = (customer(f"other-{n}") for n in range(10_000))

    def is_forgotten():
        job.send("customers", [next(others)])
        return not any(b"leaver" in each.key() for each in kafka.consume(topic))

    elsewhere.wait_until(is_forgotten, "compaction")
    elsewhere.stop()
    job.send("orders", [record({"customer": name}) for name in ("leaver", "stayer")])

    host = run_host(job.topology, "--until-end")

    assert "too old for the state topic's delete.retention.ms" in host.log
    assert job.rows("joined") == [["leaver", None], ["stayer", "gold"]]


def test_a_restore_may_outlast_the_session_and_shows_its_progress(job, start_host, run_host):
    # A queue this short also makes the producer wait for room within a batch's rows.
    job.topology["kafka"]["properties"] |= {
        "queue.buffering.max.messages": "300",
        "max.partition.fetch.bytes": "1",
    }
    job.order(3000)
    run_host(job.topology, "--until-end")
    shutil.rmtree(job.state_dir)
    job.order(3000)

    with closing(Tap(job.kafka.address, job.output)) as tap:
        host = start_host(through(tap, job))
        host.wait_until(job.state_dir.exists, "the new copy")
        tap.delays["Fetch"] = 0.4

        def progress():
            env = {"POLYBOLT_RUNTIME_DIR": str(host.runtime_dir)}
            status = run_host(Path(job.name), "--json", command="status", env=env)
            return json.loads(status.stdout)["host"].get("restoring")

        assert host.wait_until(progress, "the restore")["left"] > 0
        host.wait_for_log("this host is active")
        tap.delays.clear()
        job.await_orders(host)

    assert "replaced" not in host.log
    assert job.totals() == job.expected


def delete(job, topic):
    job.kafka.delete_topic(topic)
    wait_until(lambda: topic not in job.kafka.admin.list_topics().topics, "the deletion")


def delete_topic(job):
    delete(job, job.state_topic)


def create_topic_again(job):
    delete(job, job.state_topic)
    job.kafka.create_topic(job.state_topic, config=COMPACT)


def delete_journal(job):
    delete(job, job.journal_topic)


def move_journal_on(job):
    journal = job.journal()
    journal["state"]["marker"]["serial"] += 1
    job.put_journal(journal)


def move_journal_back(job):
    journal = job.journal()
    journal["state"]["marker"]["serial"] -= 1
    job.put_journal(journal)


def add_a_row(job):
    job.kafka.produce(job.state_topic, [Record("1", b"\0\1key")])


def expire_the_oldest_records(job):
    def set_policy(policy):
        entry = ConfigEntry("cleanup.policy", policy, incremental_operation=AlterConfigOpType.SET)
        topic = ConfigResource("topic", job.state_topic, incremental_configs=[entry])
        job.kafka.admin.incremental_alter_configs([topic])[topic].result()
        describe = job.kafka.admin.describe_configs
        asked = ConfigResource("topic", job.state_topic)
        wait_until(lambda: describe([asked])[asked].result()[entry.name].value == policy, policy)

    set_policy("delete")
    job.kafka.delete_records(job.state_topic, {0: 100})
    set_policy("compact")
    shutil.rmtree(job.state_dir)


@pytest.mark.parametrize(
    ("harm", "said"),
    [
        (delete_topic, "is missing"),
        (create_topic_again, "was deleted and created again"),
        (delete_journal, "holds the state of another journal"),
        (move_journal_on, "is behind the journal"),
        (move_journal_back, "is ahead of the journal"),
        (add_a_row, "has a record that no host wrote"),
        (expire_the_oldest_records, "has lost its oldest records"),
    ],
)
def test_a_topic_that_does_not_hold_the_journal_s_state_stops_the_run(
    stopped, run_host, harm, said
):
    before = stopped.totals()
    harm(stopped)
    stopped.order(10)

    host = run_host(stopped.topology, "--until-end", code=1)

    assert f"the state topic {stopped.state_topic} {said}" in host.log
    assert stopped.totals() == before


def test_check_refuses_a_state_topic_that_is_not_compacted_and_creates_none(job, run_host):
    run_host(job.topology, "--start", command="check")
    job.kafka.create_topic(job.state_topic)

    check = run_host(job.topology, "--start", command="check", code=1)

    assert f"the state topic {job.state_topic} has cleanup.policy=delete" in check.log


def test_a_disk_that_takes_no_more_stops_the_run_and_loses_nothing(job, run_host):
    job.topology["state_memory"] = "1MiB"
    job.order(5000)
    small_files = ["sh", "-c", 'trap "" XFSZ; ulimit -f 32; exec "$@"', "sh"]

    full = run_host(job.topology, wrapper=small_files, code=1)
    run_host(job.topology, "--until-end")

    assert f"cannot keep the local copy of the state in {job.state_dir}" in full.log
    assert job.totals() == job.expected


def test_the_copies_of_local_runs_do_not_pile_up(job, start_host, tmp_path):
    del job.topology["state_dir"]
    (temporary := tmp_path / "tmp").mkdir()
    for end in ("kill", "kill", "stop"):
        host = start_host(job.topology, "--local", env={"TMPDIR": str(temporary)})
        host.wait_for_log("this host is active")
        assert len(list(temporary.glob("polybolt-state-*/*"))) == 1
        getattr(host, end)()

    assert list(temporary.glob("polybolt-state-*/*")) == []


def test_a_flush_that_has_begun_must_be_finished_and_is_the_last_run(stopped, run_host):
    journal = stopped.journal()
    journal["finished"]["ending"] = "firing"
    stopped.put_journal(journal)

    assert "--until-end --flush" in run_host(stopped.topology, "--until-end", code=1).log
    run_host(stopped.topology, "--until-end", "--flush")
    assert "To begin again" in run_host(stopped.topology, code=1).log
    assert len(stopped.dump("totals")) == 2000
