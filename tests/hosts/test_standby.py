"""Hosts of a keyed topology with no `cluster`."""

from tests.hosts.words import await_ids, closing_totals, ids_in, ids_of, rows, totals_of


def active_and_standby(job):
    active = job.start()
    active.wait_for_log("this host is active")
    standby = job.start()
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

    after = job.write(100)
    await_ids(after, active)
    active.stop()
    # What its bolts remembered is out of date, and was neither kept nor emitted.
    assert closing_totals(active) == totals_of(after)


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


def test_a_standby_of_another_topology_is_refused(job):
    active = job.start()
    active.wait_for_log("this host is active")
    other = job.start(change=lambda topology: topology["sinks"].pop("totals"))

    assert "does not match" in other.finish(1).log
    assert "they differ in: components" in other.log
    await_ids(job.write(10), active)
