"""Internal topics, and the stages on either side of them."""

import msgpack
import pytest
from confluent_kafka.admin import ConfigResource, ResourceType

from tests.hosts.words import PARTITIONS, await_ids, ids_in, ids_of, rows
from tests.observe.watching import await_socket, status
from tests.support import json_lines

LETTERS = {
    "retry": {"attempts": 2, "backoff": "1ms"},
    "dead_letters": {"file": {"path": "d.jsonl"}},
}


def stored(*parts):
    return msgpack.packb(list(parts))


def test_the_topic_is_made_with_its_retention_and_holds_versioned_records(job, kafka):
    host = job.start(cluster={"retention": "2h"}, spout={"carry": ["offset"]})
    kafka.produce(job.topic, ["7 tea"])
    [row] = host.wait_until(lambda: rows(host), "the word")

    assert (row["word"], row["sender"], row["offset"]) == ("tea", "split", 0)
    [record] = kafka.consume(job.hop)
    assert record.value() == stored(1, "split", "default", ["tea", "7/0"], {"offset": 0})
    assert len(kafka.partitions(job.hop)) == PARTITIONS
    [settings] = kafka.admin.describe_configs(
        [ConfigResource(ResourceType.TOPIC, job.hop)]
    ).values()
    assert settings.result()["retention.ms"].value == "7200000"


@pytest.mark.parametrize(
    ("partitions", "config", "error"),
    [
        (4, {}, "has 4 partitions, and `cluster.partitions` is 6"),
        (PARTITIONS, {"cleanup.policy": "compact"}, "is compacted"),
    ],
)
def test_a_topic_that_exists_is_checked(job, kafka, partitions, config, error):
    kafka.create_topic(job.hop, partitions, config)
    hosts = [job.start(cluster={}), job.start("--start", command="check", cluster={})]

    assert all(error in host.finish(1).log for host in hosts)


def test_check_makes_no_topic_and_until_end_is_refused(job, kafka):
    job.start("--start", command="check", cluster={}).finish()
    assert (
        "--until-end cannot go with `cluster`" in job.start("--until-end", cluster={}).finish(2).log
    )
    assert job.hop not in kafka.admin.list_topics(timeout=60).topics


def test_a_local_run_needs_no_hop(job, tmp_path):
    (tmp_path / "in.txt").write_text("1 a b\n2 a\n")
    host = job.start("--local", "--feed", f"{job.topic}=in.txt", cluster={}).finish()

    assert ids_in(host) == ["1/0", "1/1", "2/0"]


def test_a_record_is_not_finished_while_its_tuple_cannot_hop(job, kafka, tmp_path):
    kafka.create_topic(job.hop, PARTITIONS, {"max.message.bytes": "300"})
    long_word = "".join(f"{number**5:x}" for number in range(200))
    kafka.produce(job.topic, [f"1 {long_word}", "2 tea"])
    host = job.start(cluster={}, spout=LETTERS)
    job.await_no_lag(host)

    assert ids_in(host.stop()) == ["2/0"]
    [letter] = json_lines(tmp_path / "d.jsonl")
    assert (letter["component"], letter["value"]) == ("count.hop_writer", f"1 {long_word}")


def test_a_later_stage_retries_and_buries_by_itself_and_is_redriven(job, kafka, tmp_path):
    kafka.produce(job.topic, ["1 tea flaky bad", "2 tea"])
    host = job.start(cluster={}, spout=LETTERS, fail="flaky", reject="bad")
    letters = tmp_path / "d.count.jsonl"
    host.wait_until(lambda: len(json_lines(letters)) == 2, "two dead letters")
    job.await_no_lag(host)
    spouts = host.stop().summary["spouts"]

    assert ids_in(host) == ["1/0", "2/0"]
    assert (spouts["lines"]["acked"], spouts["lines"]["failed"]) == (2, 0)
    assert (spouts["count.hop"]["acked"], spouts["count.hop"]["dead"]) == (2, 2)
    assert sorted(letter["attempts"] for letter in json_lines(letters)) == [1, 2]

    mended = job.start(cluster={}, spout=LETTERS)
    redrive = job.start(command="redrive", cluster={}, spout=LETTERS).finish()
    job.await_no_lag(mended)
    assert (ids_in(mended), ids_in(redrive), json_lines(letters)) == (["1/1", "1/2"], [], [])


def test_records_that_this_topology_did_not_write_are_dead_letters(job, kafka, tmp_path):
    kafka.create_topic(job.hop, PARTITIONS)
    strangers = [b"", b"\xc1", stored(1, "split", "default", ["tea"], None)]
    kafka.produce(job.hop, [*strangers, stored(1, "split", "default", ["tea", "1/0"], None)])
    host = job.start(cluster={}, spout=LETTERS)
    job.await_no_lag(host)

    errors = sorted(letter["error"] for letter in json_lines(tmp_path / "d.count.jsonl"))
    assert "of `split` with 1 values, which is no input of this stage now" in errors[0]
    assert errors[1:] == ["it cannot be decoded: it was not written by polybolt"] * 2
    assert ids_in(host) == ["1/0"]


def test_a_record_of_a_later_release_stops_the_run_and_is_kept(job, kafka):
    kafka.create_topic(job.hop, PARTITIONS)
    kafka.produce(job.hop, [stored(2, "anything")])

    assert "upgrade this host" in job.start(cluster={}, spout=LETTERS).finish(1).log
    assert kafka.lag(job.hop, job.hop) == 1


def test_a_stage_waits_while_the_next_one_lags(job, kafka, tmp_path):
    host = job.start(cluster={"max_lag": 100}, gate="open")

    def lag_of_lines():
        return status(host, job.name)["spouts"]["lines"]["lag"]

    sentences = job.write(50)
    host.wait_for_log("wait for the next stage")
    host.wait_until(lambda: kafka.lag(job.group, job.topic) == 0, "the first commit")
    sentences += job.write(50)
    host.wait_until(lambda: lag_of_lines() == 50, "the host to see the new records")
    assert sum(kafka.end_offsets(job.hop).values()) == 200

    (tmp_path / "open").touch()
    await_ids(sentences, host)
    assert ids_in(host.stop()) == ids_of(sentences)


def test_bolts_whose_partitions_were_lost_say_no_last_word(job):
    frozen = job.start(cluster={})
    await_ids(job.write(100), frozen)
    job.await_no_lag(frozen)
    with frozen.frozen():
        other = job.start(cluster={})
        await_ids(job.write(100), other)
    frozen.wait_for_log("the bolts of its stage restart")
    job.await_sharing(job.hop, frozen, other)

    assert "closing with counts" not in frozen.log
    assert "closing with counts" in other.log


def test_a_stage_that_loses_its_partitions_with_tuples_waiting_goes_on(job, kafka, tmp_path):
    def pending():
        return status(frozen, job.name)["spouts"]["count.hop"]["pending"]

    frozen = job.start(cluster={}, gate="open")
    await_socket(frozen, job.name)
    before = job.write(100)
    frozen.wait_until(lambda: kafka.lag(job.group, job.topic) == 0, "the first stage to commit")
    frozen.wait_until(lambda: status(frozen, job.name)["bolts"]["count"]["queued"], "a queue")
    with frozen.frozen():
        other = job.start(cluster={})
        await_ids(before, other)
        job.await_no_lag(other)
    frozen.wait_for_log("the bolts of its stage restart")
    other.stop()
    (tmp_path / "open").touch()

    after = job.write(100)
    await_ids(after, frozen)
    frozen.wait_until(lambda: pending() == 0, "its books to be even")
    assert ids_in(frozen.stop()) == ids_of(after)


def test_a_host_of_another_topology_is_refused_and_disturbs_nobody(job):
    first = job.start(cluster={})
    job.await_sharing(job.hop, first)
    job.await_sharing(job.group, first)

    def by_id(topology):
        topology["bolts"]["count"]["inputs"][0]["grouping"] = {"fields": ["id"]}

    other = job.start(cluster={}, change=by_id).finish(1)

    assert "does not match" in other.log
    assert "they differ in: inputs and groupings" in other.log
    assert "handing back" not in first.log
