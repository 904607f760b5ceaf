"""Hosts of a keyed topology with no `cluster`."""

from tests.hosts.words import await_ids, closing_totals, ids_in, ids_of, rows, totals_of
from tests.observe.watching import await_socket, command, status
from tests.support import Record


def active_and_standby(job, **settings):
    active = job.start(**settings)
    active.wait_for_log("this host is active")
    standby = job.start(**settings)
    standby.wait_for_log("standing by")
    return active, standby


def test_a_standby_takes_over_from_a_host_that_stops_and_nothing_is_repeated(job):
    active, standby = active_and_standby(job)
    before = job.write(100)
    await_ids(before, active)
    active.stop()
    after = job.write(100)
    await_ids(after, standby)
    standby.stop()

    assert (ids_in(active), ids_in(standby)) == (ids_of(before), ids_of(after))
    assert closing_totals(standby) == totals_of(after)


def test_a_host_that_wakes_replaced_delivers_nothing_and_later_starts_afresh(job):
    active, standby = active_and_standby(job)
    before = job.write(100)
    await_ids(before, active)
    active.wait_until(lambda: job.kafka.lag(job.group, job.topic) == 0, "the commit")
    with active.frozen():
        during = job.write(100)
        await_ids(during, standby)
    active.wait_for_log("was replaced")
    during += job.write(100)
    await_ids(during, standby)
    standby.stop()
    assert ids_in(active) == ids_of(before)
    assert "closing with counts" not in active.log

    after = job.write(100)
    await_ids(after, active)
    active.stop()
    # What its bolts remembered is out of date, and was neither kept nor emitted.
    assert closing_totals(active) == totals_of(after)


def test_a_replaced_host_whose_bolts_were_filled_from_a_file_ends(job, tmp_path):
    (tmp_path / "table.txt").write_text("0 tea\n")

    def with_a_file(topology):
        topology["spouts"]["table"] = {"file": {"path": "table.txt"}}
        topology["bolts"]["split"]["inputs"].append("table")

    active, standby = active_and_standby(job, change=with_a_file)
    await_ids(["0 tea"], active)
    with active.frozen():
        await_ids(["0 tea"], standby)

    assert "would lack what this file has given" in active.finish(1).log


def test_a_host_stands_by_if_it_has_any_topic_in_common_with_the_active_one(job, kafka):
    active = job.start()
    active.wait_for_log("this host is active")
    added, unrelated = kafka.new_topic(1), kafka.new_topic(1)
    wider = job.start(spout={"kafka": {"topics": [added, job.topic]}})
    wider.wait_for_log("standing by")
    apart = job.start(spout={"kafka": {"topics": [unrelated]}})
    kafka.produce(unrelated, ["2 milk"])
    await_ids(["2 milk"], apart)
    assert "this host is active" not in wider.log

    active.stop()
    kafka.produce(added, ["1 tea"])
    await_ids(["1 tea"], wider)


def test_a_standby_that_restarts_a_bolt_gives_it_no_final_tick(job):
    def ticking(topology):
        topology["bolts"]["count"]["tick"] = "1h"

    active, standby = active_and_standby(job, change=ticking)
    for host in (standby, active):
        await_socket(host, job.name)
        command(host, "restart", job.name, "count")

    assert "a tick" not in standby.stop().log
    active.wait_for_log("a tick")


def test_until_end_waits_to_become_active(job):
    active = job.start(gate="never")
    sentences = job.write(100)
    job.await_sharing(job.group, active)
    waiting = job.start("--until-end")
    waiting.wait_for_log("standing by")
    active.kill()

    assert ids_in(waiting.finish()) == ids_of(sentences)


def test_with_scope_host_both_hosts_work(job):
    hosts = [job.start(scope="host") for _ in range(2)]
    job.await_sharing(job.group, *hosts)
    await_ids(job.write(120), *hosts)

    assert [len(rows(host.stop())) for host in hosts] == [240, 240]


def test_records_in_line_for_a_key_are_finished_before_their_partition_is_handed_over(job, kafka):
    settings = {"scope": "host", "spout": {"ordered": "key"}, "gate": "open"}
    sentences = [f"{number} word{number}" for number in range(240)]
    # Every other record of a partition has one key, and waits for it while those between pass.
    records = [
        Record(text, f"cold{number}" if number % 2 else "hot", partition=number // 40)
        for number, text in enumerate(sentences)
    ]
    kafka.produce(job.topic, records)
    first = job.start(**settings)
    await_socket(first, job.name)
    first.wait_until(lambda: status(first, job.name)["spouts"]["lines"]["read"] == 240, "reading")
    second = job.start(**settings)
    first.wait_for_log("is handing back")
    (first.folder / "open").touch()
    job.await_sharing(job.group, first, second)
    await_ids(sentences, first, second)

    assert ids_in(first.stop(), second.stop()) == ids_of(sentences)


def test_a_standby_of_another_topology_is_refused(job):
    active = job.start()
    active.wait_for_log("this host is active")
    other = job.start(change=lambda topology: topology["sinks"].pop("totals"))

    assert "does not match" in other.finish(1).log
    assert "they differ in: components" in other.log
    await_ids(job.write(10), active)
