"""Three hosts, each in a network namespace of its own. test_namespaces.py runs these."""

import time
from collections import Counter

import pytest

from tests.hosts.words import (
    SESSION_SECONDS,
    WordCount,
    await_ids,
    await_more,
    closing_totals,
    ids_in,
    ids_of,
    rows,
    totals_of,
    words_in,
)
from tests.support.network import HUB_BROKERS, Network


@pytest.fixture(scope="module")
def network(tmp_path_factory):
    with Network(tmp_path_factory.mktemp("broker"), 3) as wired:
        yield wired


@pytest.fixture
def broker(network):
    return network.broker


@pytest.fixture
def job(kafka, start_host):
    return WordCount(kafka, start_host, HUB_BROKERS)


def test_each_word_is_counted_on_one_host_and_its_total_is_exact(job, network):
    hosts = [job.start(cluster={}, wrapper=machine.wrapper) for machine in network.machines]
    job.await_sharing(job.group, *hosts)
    job.await_sharing(job.hop, *hosts)
    sentences = job.write(6000)
    await_ids(sentences, *hosts)
    job.await_no_lag(hosts[0])

    assert all(words_in(host) for host in hosts)
    assert set(Counter(word for host in hosts for word in words_in(host)).values()) == {1}
    last_counts = {row["word"]: row["count"] for host in hosts for row in rows(host)}
    assert last_counts == totals_of(sentences)
    for host in hosts:
        assert host.stop().summary["spouts"]["lines"]["acked"] == 2000
    assert closing_totals(*hosts) == totals_of(sentences)


def join(job, machine):
    # The bolt is slow enough that each change meets tuples in flight.
    host = job.start(cluster={}, wrapper=machine.wrapper, seconds=0.002)
    await_more(host)
    return host


def test_hosts_that_join_and_leave_under_load_lose_and_repeat_nothing(job, network, tmp_path):
    with job.load(tmp_path) as sent:
        hosts = [join(job, machine) for machine in network.machines]
        hosts[0].stop()
        await_more(hosts[1])
        hosts.append(join(job, network.machines[0]))
        hosts[1].stop()
        await_more(hosts[2])
        hosts[2].stop()
    job.await_no_lag(hosts[3])
    hosts[3].stop()

    assert ids_in(*hosts) == ids_of(sent)
    # Each process that was replaced had its say first.
    assert closing_totals(*hosts) == totals_of(sent)


def test_hosts_that_are_killed_frozen_or_cut_off_under_load_lose_nothing(job, network, tmp_path):
    with job.load(tmp_path) as sent:
        killed, frozen, cut_off = (join(job, machine) for machine in network.machines)
        killed.kill()
        job.await_sharing(job.hop, frozen, cut_off)
        with frozen.frozen():
            job.await_sharing(job.hop, cut_off)
            await_more(cut_off)
        job.await_sharing(job.hop, frozen, cut_off)
        await_more(frozen)
        network.machines[2].unplug()
        try:
            job.await_sharing(job.hop, frozen)
            await_more(frozen)
        finally:
            network.machines[2].plug_in()
        job.await_sharing(job.hop, frozen, cut_off)
        await_more(cut_off)
    job.await_no_lag(frozen)

    assert sorted(set(ids_in(killed, frozen, cut_off))) == ids_of(sent)
    killed.assert_no_process_left()
    frozen.stop(), cut_off.stop()


def test_without_cluster_the_others_stand_by_until_the_active_host_dies(
    job, network, tmp_path, record_property
):
    first = job.start(wrapper=network.machines[0].wrapper)
    with job.load(tmp_path) as sent:
        await_more(first)
        second = job.start(wrapper=network.machines[1].wrapper)
        second.wait_for_log("standing by")
        third = job.start(wrapper=network.machines[2].wrapper)
        third.wait_for_log("standing by")
        await_more(first)
        assert len(job.kafka.assignments(job.group)) == 1
        assert ids_in(second, third) == []

        killed_at = time.monotonic()
        first.kill()
        second.wait_until(lambda: rows(second), "the takeover")
        record_property("takeover_seconds", time.monotonic() - killed_at)
        assert time.monotonic() - killed_at < SESSION_SECONDS + 5
        assert ids_in(third) == []

        network.machines[1].unplug()
        try:
            await_more(third)
        finally:
            network.machines[1].plug_in()
        second.wait_for_log("was replaced")
    await_ids(sent, third, second, first)
    second.stop(), third.stop()
