"""What the spouts read and the Kafka sinks write under `exactly_once`."""

import pytest

from tests.batches.helpers import (
    await_no_lag,
    group_of,
    journal_of,
    numbers_in,
    relay,
    send,
    stored_journal,
)
from tests.chaos.totals import Totals, committed_values
from tests.support import Record, json_lines


def test_markers_and_aborted_records_are_passed_and_leave_no_lag(kafka, run_host):
    source, output = kafka.new_topic(3), kafka.new_topic()
    producer = kafka.producer({"transactional.id": source})
    producer.init_transactions(60)
    for partition, number, commits in [(0, 1, True), (1, 2, True), (1, 3, False), (2, 4, False)]:
        producer.begin_transaction()
        producer.produce(source, str(number), partition=partition)
        producer.flush(60)
        (producer.commit_transaction if commits else producer.abort_transaction)(60)
    assert numbers_in(kafka, source) == [1, 2]

    for _ in range(2):
        run_host(relay(kafka, source, output), "--until-end")
        assert kafka.committed(group_of(output), source) == kafka.end_offsets(source)
    assert numbers_in(kafka, output) == [1, 2]


def test_the_start_is_kept_and_a_new_partition_is_read_from_its_beginning(
    kafka, start_host, run_host
):
    source, output = kafka.new_topic(2), kafka.new_topic()
    topology = relay(kafka, source, output, kafka_keys={"start": "latest"})
    topology["kafka"]["properties"]["topic.metadata.refresh.interval.ms"] = 300
    send(kafka, source, range(10))
    host = start_host(topology | {"exactly_once": {"interval": "1h"}})
    host.wait_for_log("this host is active")
    assert kafka.committed(group_of(output), source) == {0: 5, 1: 5}
    host.kill()

    send(kafka, source, range(10, 20))
    host = start_host(topology)
    await_no_lag(host, kafka, source, output)
    refused = run_host(topology, "numbers", "--to", "earliest", command="seek", code=1)
    assert "another host is running this topology" in refused.log
    kafka.grow_topic(source, 3)
    send(kafka, source, range(20, 50))
    await_no_lag(host, kafka, source, output)
    host.stop()
    assert numbers_in(kafka, output) == list(range(10, 50))


def test_an_offset_out_of_range_stops_the_run_unless_it_may_move(kafka, run_host):
    source, output = kafka.new_topic(2), kafka.new_topic()
    send(kafka, source, range(20))
    kafka.delete_records(source, {0: 5})
    kafka.commit(group_of(output), source, {0: 2, 1: 99})

    assert "is out of range" in run_host(relay(kafka, source, output), code=1).log
    moving = relay(kafka, source, output, kafka_keys={"on_out_of_range": "earliest"})
    log = run_host(moving, "--until-end").log
    assert "lost up to 3 records" in log
    assert "offset 99 is past the end" in log
    assert numbers_in(kafka, output) == [n for n in range(20) if n % 2 or n >= 10]


def test_a_record_that_its_topic_would_refuse_becomes_a_letter_and_spoils_no_transaction(
    kafka, run_host
):
    source, letters = kafka.new_topic(), kafka.new_topic(1, {"max.message.bytes": "5000"})
    output = kafka.new_topic(1, {"max.message.bytes": "2000", "cleanup.policy": "compact"})
    good = [Record(f"{n:0500}", key=str(n)) for n in range(50)]
    bad = [Record("no key"), Record("x" * 3000, key="large"), Record("x" * 9000, key="huge")]
    kafka.produce(source, good[:25] + bad + good[25:])
    topology = relay(
        kafka, source, output, outputs=["key", "value"], dead_letters={"kafka": {"topic": letters}}
    )
    topology["sinks"]["out"]["kafka"]["key"] = "key"

    log = run_host(topology, "--until-end").log

    assert [int(value) for value in committed_values(kafka, output)] == list(range(50))
    assert sorted(committed_values(kafka, letters)) == [b"", b"no key", b"x" * 3000]
    assert "a letter is too large with its content" in log


@pytest.mark.parametrize("store", ["kafka", "file"])
def test_a_redrive_adds_its_letters_to_the_same_totals_once(kafka, run_host, tmp_path, store):
    totals = Totals(kafka, tmp_path, kafka.new_topic())
    topology = totals.topology()
    place = {"topic": kafka.new_topic()} if store == "kafka" else {"path": "dead.jsonl"}
    topology["spouts"]["numbers"]["dead_letters"] = {store: place}
    kafka.produce(totals.input, ["1", " 2", "3", " 4"])
    run_host(topology, "--until-end")
    assert totals.faults([1, 3]) == []

    mended = tmp_path / "mended.py"
    mended.write_text(
        topology["bolts"]["keyed"]["command"][1].read_text().replace('"]', '"].strip()')
    )
    topology["bolts"]["keyed"]["command"] = ["python3", mended]
    run_host(topology, command="redrive")
    run_host(topology, command="redrive")
    totals.send([5])
    run_host(topology, "--until-end")
    assert totals.faults(range(1, 6)) == []


def test_neither_an_absurd_time_nor_a_redrive_moves_the_watermark(kafka, run_host):
    source, output = kafka.new_topic(), kafka.new_topic()
    timed = {"format": "json", "event_time": {"field": "value.at"}, "outputs": ["value.at"]}
    topology = relay(kafka, source, output, dead_letters={"file": {"path": "dead.jsonl"}}, **timed)
    topology["sinks"]["out"]["kafka"] = {"topic": output}
    microseconds = 1_767_225_600_000_000
    kafka.produce(source, ['{"at": 5000}', f'{{"at": {microseconds}}}', "9000,"])

    run_host(topology, "--until-end")
    first = stored_journal(kafka, journal_of(output))["finished"]
    topology["spouts"]["numbers"] |= {"format": "text", "outputs": ["value"], "event_time": {}}
    run_host(topology, command="redrive")
    second = stored_journal(kafka, journal_of(output))["finished"]

    assert second["txid"] > first["txid"]
    assert (first["watermark"], second["watermark"]) == (5000, 5000)


@pytest.mark.parametrize("extras", [{}, {"timestamp": "received_at"}], ids=["plain", "stamped"])
def test_a_file_is_written_to_kafka_in_transactions_and_in_order(kafka, run_host, tmp_path, extras):
    output = kafka.new_topic()
    (tmp_path / "in.txt").write_text("".join(f"{n}\n" for n in range(5000)))
    topology = relay(kafka, "unused", output)
    topology["spouts"]["numbers"] = {
        "file": {"path": "in.txt"},
        "outputs": ["value", "received_at"],
    }
    topology["sinks"]["out"]["kafka"] |= extras
    topology["exactly_once"] = {"batch_size": 1000}
    topology["kafka"]["properties"] |= {"queue.buffering.max.messages": 50, "linger.ms": 0}

    run_host(topology)

    assert list(map(int, committed_values(kafka, output))) == list(range(5000))
    assert sum(kafka.end_offsets(output).values()) >= 5000 + 5, "each commit leaves a marker"


def test_a_local_run_needs_no_broker(run_host, tmp_path):
    (tmp_path / "in.txt").write_text("".join(f"{n}\n" for n in range(5000)))
    topology = {
        "name": "local",
        "kafka": {"brokers": "127.0.0.1:1"},
        "exactly_once": {"batch_size": 1000},
        "spouts": {"numbers": {"kafka": {"topics": ["in"]}}},
        "sinks": {
            "topic": {"inputs": ["numbers"], "kafka": {"topic": "out"}},
            "file": {"inputs": ["numbers"], "file": {"path": "out.jsonl"}},
        },
    }

    host = run_host(topology, "--local", "--feed", "in=in.txt")

    assert [int(row["value"]) for row in json_lines(tmp_path / "out.jsonl")] == list(range(5000))
    assert host.summary["sinks"]["topic"]["written"] == 5000
