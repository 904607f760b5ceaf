"""What is added up counts each record once."""

import pytest

from tests.answers.topologies import (
    EXACTLY_ONCE,
    PATIENCE,
    bolt,
    by,
    from_topic,
    into_sums,
    lines_of,
    noted,
    pair_chain,
    send_pairs,
    stored,
)
from tests.host.topologies import chain, numbers, values

ONES = [(k, 1) for k in numbers(200)]


def beside_a_failing_branch(database):
    topology = into_sums(pair_chain(), database)
    return topology | {"bolts": {"sibling": bolt("FailsTenthsOnce", inputs=["in"])}}


def test_a_tuple_that_is_finished_after_its_hold_timeout_counts_once(run_host, given, database):
    given(lines_of((k, 1) for k in "abc"))
    late = bolt("Late", {"keeps": ["b", 1], "until": ["b", 1]}, hold_timeout="500ms")
    host = run_host(into_sums(pair_chain(late=late), database) | EXACTLY_ONCE, timeout=PATIENCE)
    assert noted(host, "late") == [["b", 1]]
    assert stored(database) == {"a": 1, "b": 1, "c": 1}


def test_add_is_exact_by_default_when_a_sibling_branch_fails(run_host, kafka, database):
    source = kafka.new_topic(2)
    send_pairs(kafka, source, ONES)
    topology = from_topic(beside_a_failing_branch(database), kafka, source)
    host = run_host(topology, "--until-end", timeout=PATIENCE)
    assert len(noted(host, "refused")) == 20
    assert stored(database) == dict(ONES)


def test_add_may_be_told_to_run_at_least_once(run_host, given, database):
    given(lines_of(ONES))
    host = run_host(beside_a_failing_branch(database) | {"exactly_once": False}, timeout=PATIENCE)
    sums = stored(database)
    assert sums.keys() == dict(ONES).keys()
    assert {k for k, n in sums.items() if n != 1} <= set(noted(host, "refused"))
    assert database.run("SELECT 1 FROM sqlite_master WHERE name = 'polybolt_commits'") == []


def test_add_is_refused_where_it_cannot_be_exact(run_host, kafka, database):
    topology = from_topic(into_sums(pair_chain(), database), kafka, kafka.new_topic())
    topology["sinks"]["out"]["inputs"] = by("k", "in")
    host = run_host(topology | {"cluster": True}, code=2, timeout=PATIENCE)
    assert "exactly_once: false" in host.log


@pytest.mark.parametrize("top", [{}, EXACTLY_ONCE], ids=["default", "exactly once"])
def test_a_file_that_is_run_twice_is_added_twice(run_host, given, database, top):
    given(lines_of(ONES))
    for runs in (1, 2):
        run_host(beside_a_failing_branch(database) | top, timeout=PATIENCE)
        assert stored(database) == {k: runs for k, _ in ONES}


@pytest.mark.parametrize("hook", ["initialize", "process_tick", "close"])
def test_an_emit_that_no_replay_would_make_again_stops_an_exact_run(run_host, given, hook):
    given(numbers(1000))
    topology = chain(count=bolt("CountsInMemory", {"emits_in": hook}, tick="50ms"))
    log = run_host(topology | EXACTLY_ONCE, code=1, timeout=PATIENCE).log
    assert "aggregate" in log
    assert "KeyedBolt" in log


def test_a_count_in_memory_is_written_at_least_once(run_host, given):
    given(numbers(1000))
    topology = chain(count=bolt("CountsInMemory", {"emits_in": "process_tick"}, tick="50ms"))
    assert sum(values(run_host(topology))) == 1000
