"""From an aggregator on, it is the tuple that is retried and given up."""

import pytest

from tests.answers.topologies import (
    EXACTLY_ONCE,
    PATIENCE,
    bolt,
    by,
    from_topic,
    into_sums,
    lines_of,
    mend,
    noted,
    pair_chain,
    send_pairs,
    stored,
)
from tests.host.topologies import attempts, letters

SALES = [("a", 1), ("b", 2), ("bad", 40), ("a", 3), ("b", 4)]
GOOD_SUMS = {"a": 4, "b": 6}


def causes(host):
    return [(letter["component"], letter["attempts"]) for letter in letters(host)]


@pytest.mark.parametrize(("error", "tries"), [("Reject", 1), ("ValueError", 3)])
def test_a_sum_that_the_next_bolt_refuses_is_a_dead_letter(run_host, given, database, error, tries):
    given(lines_of(SALES))
    topology = pair_chain(attempts(3), sum=bolt("Sum"), picky=bolt("Picky", {"error": error}))
    host = run_host(into_sums(topology, database) | EXACTLY_ONCE, timeout=PATIENCE)
    assert causes(host) == [("picky", tries)]
    assert "cannot take bad" in letters(host)[0]["error"]
    assert stored(database) == GOOD_SUMS | {"all": 50}


def test_a_sum_that_the_sink_refuses_is_a_dead_letter(run_host, given, database):
    given(lines_of(SALES))
    database.run("DROP TABLE t", "CREATE TABLE t (k TEXT PRIMARY KEY CHECK (k <> 'bad'), n INT)")
    topology = into_sums(pair_chain(attempts(3), sum=bolt("Sum")), database)
    host = run_host(topology | EXACTLY_ONCE, timeout=PATIENCE)
    assert causes(host) == [("out", 1)]
    assert stored(database) == GOOD_SUMS | {"all": 50}


@pytest.mark.parametrize("store", ["file", "kafka"])
def test_a_redrive_returns_a_tuple_to_the_bolt_that_refused_it_once(
    run_host, kafka, database, store
):
    source = kafka.new_topic()
    send_pairs(kafka, source, SALES)
    place = {"topic": kafka.new_topic()} if store == "kafka" else {"path": "dead.jsonl"}
    topology = pair_chain(
        {"dead_letters": {store: place}}, sum=bolt("Sum"), picky=bolt("Picky", {"error": "Reject"})
    )
    topology = from_topic(into_sums(topology, database), kafka, source) | EXACTLY_ONCE
    host = run_host(topology, "--until-end", timeout=PATIENCE)
    assert stored(database) == GOOD_SUMS | {"all": 50}

    mend(host)
    (host.folder / "diary.jsonl").unlink()
    for _ in range(2):
        run_host(topology, command="redrive", timeout=PATIENCE)
        assert (noted(host, "aggregate"), noted(host, "call")) == ([], ["bad"])
        assert stored(database) == GOOD_SUMS | {"all": 50, "bad": 40}


@pytest.mark.parametrize(("error", "tries"), [("Reject", 1), ("ValueError", 3)])
def test_a_record_that_an_aggregator_raises_on_is_one_letter_and_in_no_sum(
    run_host, given, database, error, tries
):
    given(lines_of(SALES))
    topology = into_sums(pair_chain(attempts(3), sum=bolt("Sum", {"error": error})), database)
    host = run_host(topology | EXACTLY_ONCE, timeout=PATIENCE)
    assert causes(host) == [("sum", tries)]
    assert stored(database) == GOOD_SUMS | {"all": 10}

    mend(host)
    run_host(topology | EXACTLY_ONCE, command="redrive", timeout=PATIENCE)
    assert stored(database) == GOOD_SUMS | {"all": 50, "bad": 40}


def test_a_state_that_can_never_commit_ends_the_run(run_host, given):
    given(lines_of(SALES))
    store = bolt("BrokenStore", state={"shards": 1}, inputs=by("k", "in"))
    topology = pair_chain(attempts(2, breaker_timeout="500ms"), store=store)
    host = run_host(topology | EXACTLY_ONCE, code=1, timeout=PATIENCE)
    assert "no such column" in host.log
    assert letters(host) == []
