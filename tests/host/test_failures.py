"""Retries, dead letters, redrive and the breaker."""

import itertools
from collections import Counter

import pytest

from tests.host.topologies import (
    DEAD,
    attempts,
    await_event,
    both_dialects,
    chain,
    dead,
    go,
    journal,
    letters,
    numbers,
    rows,
    shape,
    sink,
    spout_totals,
    step,
    values,
)


@both_dialects
def test_a_failure_replays_the_record_on_every_branch(run_host, given, library):
    lines = given(numbers(10))
    topology = chain(step=step(library, {"5": "error"}, config={"once": True}))
    topology["sinks"]["sibling"] = sink("in", "sibling.jsonl")
    host = run_host(topology)
    assert sorted(values(host)) == lines
    assert Counter(values(host, "sibling.jsonl")) == Counter([*lines, "5"])
    assert "planned failure" in host.log


def test_attempts_count_up_and_the_time_of_receipt_stays(run_host, given):
    given(["a"])
    fields = ["value", "attempt", "received_at"]
    bolt = step(on={"a": "error"}, config={"journal": True}, outputs=fields)
    got = journal(run_host(chain(attempts(3) | {"outputs": fields}, step=bolt)), "got")
    assert [entry[3] for entry in got] == [1, 2, 3]
    assert len({entry[4] for entry in got}) == 1


def test_with_no_limit_a_record_is_retried_until_it_passes(start_host, given):
    given("abc")
    host = start_host(chain(step=step(on={"b": "outage"})))
    await_event(host, "refused", 12)
    assert values(host) == ["a", "c"]
    go(host)
    assert values(host.finish()) == ["a", "c", "b"]
    assert "in.txt" in host.log


def test_retries_go_on_when_failures_fill_max_pending(run_host, given):
    lines = given(numbers(30))
    bolt = step(on={"*": "error"}, config={"once": True})
    assert Counter(values(run_host(chain({"max_pending": 10}, step=bolt)))) == Counter(lines)


@both_dialects
def test_a_record_that_uses_up_its_attempts_is_a_dead_letter(run_host, given, library):
    given("abc")
    host = run_host(
        chain(attempts(3), step=step(library, {"b": "error"}, config={"journal": True}))
    )
    (letter,) = letters(host)
    assert (letter["value"], letter["attempts"], letter["component"]) == ("b", 3, "step")
    assert "planned failure" in letter["error"]
    assert journal(host, "got").count(["step", "got", "b"]) == 3
    assert sorted(values(host)) == ["a", "c"]


def test_a_rejection_is_a_dead_letter_at_once(run_host, given):
    given("abc")
    host = run_host(chain({"dead_letters": DEAD}, step=step(on={"b": "bad_record"})))
    assert [(each["value"], each["attempts"]) for each in letters(host)] == [("b", 1)]
    assert "planned rejection" in letters(host)[0]["error"]


@pytest.mark.parametrize("fault", ["error", "bad_record"])
def test_giving_up_with_no_dead_letters_stops_the_run(run_host, given, fault):
    given("abc")
    host = run_host(chain({"retry": {"attempts": 1}}, step=step(on={"b": fault})), code=1)
    assert "dead_letters" in host.log
    assert spout_totals(host, "dead") == (0,)


@pytest.mark.parametrize("settings", [{"on": {"a": "fatal"}}, {"config": {"at_start": "fatal"}}])
def test_fatal_stops_the_run_and_charges_no_record(run_host, given, settings):
    given("a")
    host = run_host(chain(attempts(1), step=step(**settings)), code=1)
    assert "the licence has expired" in host.log
    assert (letters(host), len(journal(host, "start"))) == ([], 1)


def test_redrive_sends_only_the_dead_letters_through_again(run_host, given):
    given("abcd")
    run_host(chain(attempts(1), step=step(on={"b": "error", "d": "bad_record"})))
    host = run_host(chain(attempts(1), step=step()), command="redrive")
    assert values(host) == ["a", "c", "b", "d"]


def test_redrive_keeps_raw_bytes_and_origin(run_host, tmp_path):
    (tmp_path / "in.txt").write_bytes(b"fine\n\xbe\xef\n")
    spout = {"dead_letters": DEAD, "outputs": ["value", "offset"]}
    run_host(chain(spout))
    host = run_host(chain(spout | {"format": "bytes"}), command="redrive")
    assert rows(host)[1:] == [{"value": "vu8=", "offset": 1}]


def test_a_redriven_record_that_fails_again_is_kept_and_the_run_ends(run_host, given):
    given("ab")
    topology = chain(attempts(1), step=step(on={"b": "error"}, config={"journal": True}))
    run_host(topology)
    host = run_host(topology, command="redrive")
    assert set(dead(host)) == {"b"}
    assert journal(host, "got").count(["step", "got", "b"]) == 2


@pytest.mark.parametrize(("library", "breaker"), [("polybolt", 20), ("pystorm", 3)])
def test_an_outage_pauses_the_spout_and_the_run_recovers(start_host, given, library, breaker):
    lines = given(numbers(500))
    bolt = step(library, {"*": "outage"})
    host = start_host(chain(attempts(3, breaker=breaker), step=bolt))
    host.wait_for_log("pause")
    await_event(host, "refused", len(journal(host, "refused")) + 5)
    go(host)
    host.finish()
    assert len(dead(host)) <= breaker
    assert Counter(values(host) + dead(host)) == Counter(lines)


def test_an_outage_met_one_record_at_a_time_makes_no_dead_letter(start_host, given):
    lines = given(numbers(100))
    spout = attempts(3, breaker=5) | {"max_pending": 1}
    host = start_host(chain(spout, step=step(on={"*": "outage"})))
    await_event(host, "refused", 8)
    go(host)
    host.finish()
    assert (values(host), dead(host)) == (lines, [])


@pytest.mark.parametrize("max_pending", [1000, 4])
def test_a_run_of_bad_records_does_not_pause_the_spout_for_ever(run_host, given, max_pending):
    lines = given(numbers(60))
    spout = attempts(2, breaker=5) | {"max_pending": max_pending}
    host = run_host(chain(spout, step=step(on=dict.fromkeys(lines[:8], "error"))), timeout=30)
    assert (sorted(dead(host)), len(values(host))) == (lines[:8], 52)


@pytest.mark.parametrize("how", ["error", "reject", "exit"])
def test_a_failed_batch_is_bisected_and_only_the_culprit_is_charged(run_host, given, how):
    lines = given(numbers(300))
    bolt = shape(
        "Batches", config={"poison": "137", "how": how}, batch={"size": 100, "age": "20ms"}
    )
    host = run_host(chain(attempts(1), step=bolt))
    assert dead(host) == ["137"]
    assert set(itertools.chain(*values(host))) == set(lines) - {"137"}
