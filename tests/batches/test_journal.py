"""The journal's topic, and what it remembers from one run to the next."""

import json

from tests.batches.helpers import (
    await_no_lag,
    group_of,
    journal_of,
    kill_at,
    numbers_in,
    relay,
    send,
    stored_journal,
)
from tests.chaos.totals import Totals, committed_values
from tests.support import Record, wait_until

COMPACT = {"cleanup.policy": "compact"}


def test_tasks_may_change_between_runs_and_shards_may_not(kafka, run_host, tmp_path):
    totals = Totals(kafka, tmp_path, kafka.new_topic(4))
    for tasks, numbers in ((2, range(3000)), (5, range(3000, 6000))):
        totals.send(numbers)
        run_host(totals.topology(512, tasks, batch_size=2000, interval="1m"), "--until-end")

    assert totals.faults(range(6000)) == []
    assert totals.rows("SELECT count(*), count(DISTINCT txid) FROM shards") == [(512, 1)]
    refusal = "the state python has 512 shards in the journal, and 256 in the topology"
    assert refusal in run_host(totals.topology(256), code=1).log
    assert refusal in run_host(totals.topology(256), "--start", command="check", code=1).log

    kafka.delete_topic(totals.journal)
    totals.send([6000])
    lost = run_host(totals.topology(512, topic=f"{totals.journal}-2"), "--until-end", code=1)
    assert "belongs to another journal" in lost.log


def test_offsets_come_from_the_group_and_else_from_the_journal(kafka, start_host, run_host):
    source, output = kafka.new_topic(2), kafka.new_topic()
    topology = relay(kafka, source, output)
    send(kafka, source, range(10))
    at_least_once = start_host(topology | {"exactly_once": False})
    await_no_lag(at_least_once, kafka, source, output)

    upgraded = start_host(topology)
    upgraded.wait_for_log("has live members")
    at_least_once.stop()
    send(kafka, source, range(10, 20))
    await_no_lag(upgraded, kafka, source, output)
    upgraded.stop()

    kafka.admin.delete_consumer_groups([group_of(output)])[group_of(output)].result()
    send(kafka, source, range(20, 30))
    run_host(topology, "--until-end")
    assert numbers_in(kafka, output) == list(range(30))
    assert kafka.lag(group_of(output), source) == 0


def test_a_batch_whose_records_are_gone_stops_the_run_until_it_is_given_up(
    kafka, run_host, tmp_path
):
    totals = Totals(kafka, tmp_path, kafka.new_topic())
    topology = totals.topology(shards=1, interval="1m", batch_size=100)
    topology["spouts"]["numbers"]["kafka"]["on_out_of_range"] = "earliest"
    totals.send(range(100))
    kill_at("before the state stores", totals, topology, tmp_path)
    totals.send(range(100, 150))

    renamed = json.loads(json.dumps(topology, default=str).replace('"numbers"', '"figures"'))
    assert "batch 1 is unfinished" in run_host(renamed, code=1).log
    kafka.delete_records(totals.input, {0: 40})
    assert "it needs offsets 0 to 99" in run_host(topology, code=1).log
    (offsets,) = stored_journal(kafka, totals.journal)["offsets"].values()
    assert offsets == {totals.input: {"0": 0}}
    seek = (topology, "numbers", "--to", "earliest")
    assert "batch 1 is unfinished" in run_host(*seek, command="seek", code=1).log

    moved = run_host(*seek, "--abandon-batches", command="seek")
    assert "from offset 0 to 40" in moved.stdout
    run_host(topology, "--until-end")
    assert totals.faults(range(40, 150)) == []


def test_a_batch_that_compaction_has_thinned_stops_the_run(kafka, run_host, tmp_path):
    quick = {"segment.ms": "100", "min.cleanable.dirty.ratio": "0"}
    totals = Totals(kafka, tmp_path, kafka.new_topic(1, COMPACT | quick))
    topology = totals.topology(shards=1, interval="1m", batch_size=10)
    kafka.produce(totals.input, [Record(str(n), key=str(n)) for n in range(10)])
    kill_at("before the state stores", totals, topology, tmp_path)

    def is_thinned():
        kafka.produce(totals.input, [Record("55", key="5")])
        return b"5" not in [message.value() for message in kafka.consume(totals.input)]

    wait_until(is_thinned, "compaction")
    assert "batch 1" in run_host(topology, code=1).log
    assert totals.counted() == 0


def test_a_journal_larger_than_a_record_is_kept_in_parts_and_compacted(kafka, run_host, tmp_path):
    totals = Totals(kafka, tmp_path, kafka.new_topic(8))
    small = {"max.message.bytes": "400", "segment.ms": "1", "min.cleanable.dirty.ratio": "0"}
    kafka.create_topic(totals.journal, config=COMPACT | small)
    topology = totals.topology(shards=1, interval="1m", batch_size=60)
    letters = kafka.new_topic()
    topology["spouts"]["numbers"]["dead_letters"] = {"kafka": {"topic": letters}}
    kafka.produce(totals.input, [*map(str, range(40)), *(f"bad {n}" for n in range(20))])
    kill_at("after the state stores", totals, topology, tmp_path)

    (pending,) = stored_journal(kafka, totals.journal)["pending"]
    assert sum(len(part.get("excluded", ())) for part in pending["ranges"]) == 20
    run_host(topology, "--until-end")
    assert totals.faults(range(40)) == []
    assert sorted(committed_values(kafka, letters)) == sorted(b"bad %d" % n for n in range(20))

    def first_parts():
        return [message.key() for message in kafka.consume(totals.journal)].count(b"part-0")

    last = stored_journal(kafka, totals.journal)
    wait_until(lambda: first_parts() <= 3, "compaction")
    assert stored_journal(kafka, totals.journal) == last


def test_a_transaction_that_hangs_in_the_journal_is_named_and_waited_out(kafka, start_host):
    source, output = kafka.new_topic(), kafka.new_topic()
    kafka.create_topic(journal_of(output), config=COMPACT)
    kafka.produce(source, ["1", "2"])
    stranger = kafka.producer({"transactional.id": f"not-{output}"})
    stranger.init_transactions()
    stranger.begin_transaction()
    stranger.produce(journal_of(output), b"{", b"part-0")
    stranger.flush()

    host = start_host(relay(kafka, source, output), "--until-end")
    host.wait_for_log("has an open transaction at offset 0.*find-hanging")
    stranger.abort_transaction()

    host.finish()
    assert committed_values(kafka, output) == [b"1", b"2"]


def test_a_topic_that_is_unfit_for_a_journal_is_refused(kafka, run_host):
    source, output = kafka.new_topic(), kafka.new_topic()
    topology = relay(kafka, source, output)
    run_host(topology, "--start", command="check")
    assert journal_of(output) not in kafka.admin.list_topics(timeout=60).topics

    for config, record, refusal in [
        ({}, Record("{}", key="part-0"), "has cleanup.policy=delete"),
        (COMPACT, Record("{}", key="user-17"), "is not a journal: offset 0"),
        (COMPACT, Record('{"version": 3}', key="part-0"), "has format version 3"),
        (COMPACT, Record('{"version": 1}', key="part-0"), "is damaged: missing field"),
    ]:
        topology["exactly_once"]["topic"] = kafka.new_topic(1, config)
        kafka.produce(topology["exactly_once"]["topic"], [record])
        assert refusal in run_host(topology, code=1).log

    topology["kafka"]["properties"]["acks"] = 1
    assert "`acks` must be set to `all`" in run_host(topology, command="check", code=2).log


def test_a_replay_keeps_to_what_its_first_attempt_could_decode(kafka, run_host, tmp_path):
    def killed_in_a_commit(name, form):
        totals = Totals(kafka, tmp_path / name, kafka.new_topic())
        topology = totals.topology(shards=1, interval="1m", batch_size=3)
        letters = kafka.new_topic()
        topology["spouts"]["numbers"] |= {
            "format": form,
            "dead_letters": {"kafka": {"topic": letters}},
        }
        # 02 is a number to the bolt, and not to JSON.
        kafka.produce(totals.input, ["1", "02", "3"])
        kill_at("after the state stores", totals, topology, tmp_path / name)
        return totals, topology, letters

    totals, topology, letters = killed_in_a_commit("mended", "json")
    topology["spouts"]["numbers"]["format"] = "text"
    run_host(topology, "--until-end")
    assert totals.faults([1, 3]) == []
    assert committed_values(kafka, letters) == [b"02"]

    totals, topology, letters = killed_in_a_commit("broken", "text")
    topology["spouts"]["numbers"]["format"] = "json"
    refusal = run_host(topology, "--until-end", code=1).log
    assert f"{totals.input} partition 0 offset 1 fails at numbers in the replay" in refusal
    assert "A store may have it already" in refusal
    assert committed_values(kafka, letters) == []


def test_a_spout_in_a_new_group_does_not_start_again_unless_it_is_moved(kafka, run_host):
    source, output = kafka.new_topic(2), kafka.new_topic()
    send(kafka, source, range(10))
    run_host(relay(kafka, source, output), "--until-end")
    regrouped = relay(kafka, source, output, kafka_keys={"group": f"new-{output}"})

    assert f"set `group: {group_of(output)}`" in run_host(regrouped, "--until-end", code=1).log
    run_host(regrouped, "numbers", "--to", "latest", command="seek")
    send(kafka, source, range(10, 20))
    run_host(regrouped, "--until-end")
    assert numbers_in(kafka, output) == list(range(20))
