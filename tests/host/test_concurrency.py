"""Concurrent handlers, threads and batches."""

import itertools
import json
from collections import Counter

import pytest

from tests.host.topologies import (
    BOLTS,
    await_rows,
    both_dialects,
    chain,
    numbers,
    rows,
    shape,
    spout_totals,
    values,
)
from tests.support import dotnet_command

SPANS = {
    "Python threads": lambda: shape("ThreadSpans"),
    "Python async": lambda: shape("AsyncSpans"),
    "Ruby": lambda: {"command": ["ruby", BOLTS / "spans.rb"]},
    "C#": lambda: {"command": dotnet_command(BOLTS / "Spans" / "Spans.csproj")},
}


@pytest.mark.parametrize("language", SPANS)
def test_equal_keys_never_overlap_and_keep_their_order(run_host, given, language):
    keys = [n * n % 23 for n in range(400)]
    given([json.dumps({"key": float(k) if n % 2 else k, "n": n}) for n, k in enumerate(keys)])
    bolt = SPANS[language]() | {
        "inputs": [{"from": "in", "grouping": {"fields": ["key"]}}],
        "outputs": ["key", "n", "mark"],
        "concurrency": 8,
    }
    marks = rows(
        run_host(chain({"format": "json", "outputs": ["value.key", "value.n"]}, step=bolt))
    )
    for key in set(keys):
        expected = [
            (n, mark) for n, k in enumerate(keys) if k == key for mark in ("enter", "leave")
        ]
        assert [(row["n"], row["mark"]) for row in marks if row["key"] == key] == expected
    running = itertools.accumulate(1 if row["mark"] == "enter" else -1 for row in marks)
    assert 1 < max(running) <= 8


def test_a_task_is_given_enough_to_run_all_its_handlers(run_host, given):
    lines = given(numbers(400))
    host = run_host(chain(step=shape("Rendezvous", concurrency=200)))
    assert Counter(values(host)) == Counter(lines)


@both_dialects
def test_threads_that_emit_together_garble_nothing(run_host, given, library):
    given("a")
    host = run_host(chain(step=shape("Crowd", library)))
    assert Counter(values(host)) == {letter * 10_000: 100 for letter in "abcdefgh"}


def test_batches_are_cut_by_size_and_the_rest_at_the_end(run_host, given):
    given(numbers(250))
    host = run_host(chain(step=shape("Batches", batch={"size": 100, "age": "5m"})))
    assert [len(batch) for batch in values(host)] == [100, 100, 50]


def test_a_partial_batch_is_handled_when_it_is_old_enough(start_endless):
    host = start_endless(chain(step=shape("Batches", batch={"size": 100, "age": "50ms"})), "a")
    await_rows(host, 1)
    assert values(host.stop()) == [["a"]]


def test_a_batch_that_max_pending_can_never_fill_is_warned_of_and_still_moves(run_host, given):
    lines = given(numbers(30))
    bolt = shape("Batches", batch={"size": 100, "age": "20ms"})
    host = run_host(chain({"max_pending": 10}, step=bolt))
    assert list(itertools.chain(*values(host))) == lines
    assert "max_pending" in host.log


def test_only_the_group_that_failed_is_retried(run_host, given):
    lines = given([letter + digit for digit in "123" for letter in "abc"])
    config = {"grouped": True, "poison": "b2", "how": "once"}
    host = run_host(chain(step=shape("Batches", config=config, batch={"size": 3, "age": "5m"})))
    assert sorted(itertools.chain(*values(host))) == sorted(lines)
    assert spout_totals(host, "failed") == (3,)


@both_dialects
@pytest.mark.parametrize(
    ("name", "settings"), [("TickBatches", {"tick": "1h"}), ("TimedBatches", {})]
)
def test_pystorm_s_batching_bolts_need_only_a_new_import(run_host, given, library, name, settings):
    lines = given(numbers(250))
    host = run_host(chain(step=shape(name, library, **settings)))
    assert list(itertools.chain(*values(host))) == lines
    assert spout_totals(host, "acked", "failed") == (250, 0)
