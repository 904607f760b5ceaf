"""A group's offsets expire or are deleted while a topology with `start: latest` is stopped."""

from tests.offsets.relays import Relay, both_guarantees


@both_guarantees
def test_a_backlog_is_read_if_the_journal_knows_of_it_and_else_logged(
    kafka, run_host, exactly_once
):
    relay = Relay(kafka, exactly_once, 2, start="latest")
    relay.send(range(4))
    passes_over = f"no offsets in {relay.source}, so `start` passes over up to %d records"
    assert passes_over % 4 in run_host(relay.topology, "--until-end").log
    relay.send(range(4, 10))
    kafka.admin.delete_consumer_groups([relay.group])[relay.group].result()

    log = run_host(relay.topology, "--until-end").log

    if exactly_once:
        assert (relay.copied(), "passes over" in log) == (list(range(4, 10)), False)
    else:
        assert passes_over % 10 in log


@both_guarantees
def test_nothing_is_committed_for_an_offset_out_of_range(kafka, run_host, exactly_once):
    relay = Relay(kafka, exactly_once)
    relay.send(range(10))
    kafka.commit(relay.group, relay.source, {0: 2})
    kafka.delete_records(relay.source, {0: 5})

    assert "offset 2 of" in run_host(relay.topology, code=1).log

    offset, _, metadata = relay.last_commit()
    assert (offset, metadata) == (2, None)
