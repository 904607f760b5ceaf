"""An outage, a worn-out process and a bad deploy cost no good records."""

import contextlib
import socket
import time

import pytest

from tests.answers.topologies import (
    PATIENCE,
    PAUSE,
    await_count,
    bolt,
    from_topic,
    mend,
    noted,
    notes,
)
from tests.host.topologies import attempts, chain, dead, letters, numbers, restarts, values
from tests.observe.watching import command
from tests.support import free_port

ATTEMPTS = 5


def run_through_an_outage(kafka, start_host, top, lookup, serve):
    """Sends 30 records, the middle ten while what `serve()` keeps open is closed."""
    source, lines = kafka.new_topic(), numbers(30)
    host = start_host(from_topic(chain(attempts(ATTEMPTS), lookup=lookup), kafka, source) | top)
    with serve():
        kafka.produce(source, lines[:10])
        await_count(host, values, 10)
    for line in lines[10:20]:
        kafka.produce(source, [line])
    host.wait_until(
        lambda: len(noted(host, "refused")) > 2 * 10 * ATTEMPTS or len(letters(host)) == 10,
        "more failures than the records have attempts",
        PATIENCE,
    )
    with serve():
        kafka.produce(source, lines[20:])
        host.wait_until(lambda: len(values(host) + dead(host)) >= 30, "every record", PATIENCE)
        host.stop()
    assert dead(host) == []
    assert sorted(values(host), key=int) == lines


@pytest.mark.parametrize("name", ["Lookup", "WrappedLookup"])
def test_a_server_that_restarts_costs_no_record(guarantee, start_host, kafka, name):
    port = free_port()
    lookup = bolt(name, {"port": port})
    run_through_an_outage(
        kafka, start_host, guarantee, lookup, lambda: socket.create_server(("127.0.0.1", port))
    )


def test_an_error_that_is_listed_in_retry_on_costs_no_record(
    guarantee, start_host, kafka, tmp_path
):
    @contextlib.contextmanager
    def serve():
        (tmp_path / "lookup.db").touch()
        yield
        (tmp_path / "lookup.db").unlink()

    run_through_an_outage(kafka, start_host, guarantee, bolt("PatientFileLookup"), serve)


def test_an_error_that_is_not_listed_in_retry_on_is_charged(guarantee, run_host, given):
    given("a")
    host = run_host(chain(attempts(3), lookup=bolt("FileLookup")) | guarantee, timeout=PATIENCE)
    assert dead(host) == ["a"]
    assert noted(host, "refused") == ["a"] * 3


def test_a_record_whose_connection_errors_never_end_is_given_up_in_time(
    guarantee, start_host, kafka
):
    source = kafka.new_topic()
    kafka.produce(source, ["a", "bad", "c"])
    picky = bolt("Picky", {"error": "ConnectionError"})
    topology = chain(attempts(2, breaker_timeout="1s"), picky=picky)
    host = start_host(from_topic(topology, kafka, source) | guarantee)
    await_count(host, letters, 1)
    host.stop()
    first, *_, last = notes(host, "refused")
    assert last["time"] - first["time"] > 0.9
    assert (dead(host), sorted(values(host))) == (["bad"], ["a", "c"])


@pytest.mark.parametrize(
    ("error", "count"), [("BrokenPipeError", 500), ("MemoryError", 500), ("MemoryError", 50)]
)
def test_a_task_that_fails_every_call_is_restarted_before_any_record_is_given_up(
    guarantee, run_host, given, error, count
):
    lines = given(numbers(count))
    topology = chain(attempts(3, breaker_timeout="1s"), step=bolt("WearsOut", {"error": error}))
    host = run_host(topology | guarantee, timeout=PATIENCE)
    assert (dead(host), restarts(host)) == ([], 1)
    assert sorted(values(host), key=int) == lines


@pytest.mark.parametrize(
    "top", [{}, {"exactly_once": {"batch_size": 10}}], ids=["at least once", "exactly once"]
)
def test_a_deploy_that_fails_every_record_stays_paused_until_it_is_resumed(start_host, kafka, top):
    source, lines = kafka.new_topic(), [f"bad {n}" for n in range(1000)]
    kafka.produce(source, lines)
    breaker, max_pending = 10, 50
    spout = attempts(2, breaker=breaker, breaker_timeout="500ms") | {"max_pending": max_pending}
    host = start_host(from_topic(chain(spout, picky=bolt("Picky")), kafka, source) | top)

    def await_a_probe_past_the_breaker_timeout():
        due = time.monotonic() + 1.5
        host.wait_until(lambda: notes(host, "refused")[-1]["time"] > due, "a probe", PATIENCE)

    host.wait_for_log(PAUSE, PATIENCE)
    await_a_probe_past_the_breaker_timeout()
    tried = set(noted(host, "call"))
    assert len(dead(host)) <= breaker
    assert len(tried) <= max_pending + breaker

    command(host, "resume", source)
    host.wait_until(lambda: tried <= set(dead(host)), "the held records' letters", PATIENCE)
    await_a_probe_past_the_breaker_timeout()
    assert len(dead(host)) <= max_pending + 2 * breaker

    mend(host)
    host.wait_until(lambda: len(values(host) + dead(host)) >= 1000, "the rest", PATIENCE)
    host.stop()
    assert len(dead(host)) <= max_pending + 2 * breaker
    assert sorted(values(host) + dead(host)) == sorted(lines)
