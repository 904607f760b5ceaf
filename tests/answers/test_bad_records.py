"""Bad records become dead letters, however many and wherever they stand, and good ones do not."""

import json
import re

import pytest

from tests.answers.topologies import (
    PATIENCE,
    PAUSE,
    await_count,
    bolt,
    from_topic,
    into_table,
    lines_of,
    noted,
    pair_chain,
)
from tests.host.topologies import DEAD, attempts, chain, dead, letters, numbers, values

# With the default back-off, the retries come in a bunch after the good records.
THREE_TRIES = {"retry": {"attempts": 3}, "dead_letters": DEAD}


def bad(count):
    return [f"bad {n}" for n in range(count)]


def assert_sorted_out(host, lines):
    assert sorted(dead(host)) == sorted(line for line in lines if line.startswith("bad"))
    assert sorted(values(host)) == sorted(line for line in lines if not line.startswith("bad"))


@pytest.mark.parametrize(("every", "by"), [(3, "raising"), (3, "failing"), (12, "failing")])
def test_bad_records_among_good_ones_cause_no_pause(guarantee, run_host, given, every, by):
    lines = given([f"bad {n}" if n % every == 0 else str(n) for n in range(6000)])
    topology = chain(THREE_TRIES, picky=bolt("QuicklyPicky", {"by": by}))
    host = run_host(topology | guarantee, timeout=PATIENCE)
    assert not re.search(f"{PAUSE}|in a row", host.log)
    assert_sorted_out(host, lines)
    assert {letter["attempts"] for letter in letters(host)} == {3}


@pytest.mark.parametrize(
    ("lines", "spout"),
    [
        pytest.param(bad(300) + numbers(1000), {}, id="first"),
        pytest.param(numbers(1000) + bad(300), {}, id="last"),
        pytest.param(bad(300) + numbers(1000), {"max_pending": 150}, id="past max_pending"),
    ],
)
@pytest.mark.parametrize(
    "top", [{}, {"exactly_once": {"batch_size": 250}}], ids=["at least once", "exactly once"]
)
def test_a_bounded_run_gets_through_a_long_bad_stretch(run_host, given, top, lines, spout):
    given(lines)
    host = run_host(chain(THREE_TRIES | spout, picky=bolt("Picky")) | top, timeout=PATIENCE)
    assert_sorted_out(host, lines)


def test_a_bad_stretch_at_the_end_of_a_quiet_topic_is_given_up(guarantee, start_host, kafka):
    source, lines = kafka.new_topic(), numbers(100) + bad(300)
    kafka.produce(source, lines)
    topology = chain(attempts(3, breaker_timeout="1s"), picky=bolt("Picky"))
    host = start_host(from_topic(topology, kafka, source) | guarantee)
    await_count(host, letters, 300)
    assert_sorted_out(host.stop(), lines)


def test_bad_records_that_come_ten_at_a_time_do_not_hold_up_good_ones(guarantee, start_host, kafka):
    source, lines = kafka.new_topic(), bad(100) + numbers(500)
    topology = from_topic(chain(attempts(3), picky=bolt("Picky")), kafka, source)
    host = start_host(topology | guarantee)
    for first in range(0, 100, 10):
        kafka.produce(source, ten := lines[first : first + 10])
        host.wait_until(lambda ten=ten: ten[-1] in noted(host, "call"), "ten calls", PATIENCE)
    kafka.produce(source, lines[100:])
    await_count(host, values, 500)
    await_count(host, letters, 100)
    assert_sorted_out(host.stop(), lines)


def test_whole_batches_of_bad_records_do_not_hold_up_good_ones(run_host, given):
    lines = given(bad(100) + numbers(500))
    topology = chain(attempts(3), picky=bolt("Picky")) | {"exactly_once": {"batch_size": 10}}
    assert_sorted_out(run_host(topology, timeout=PATIENCE), lines)


@pytest.mark.parametrize(
    ("table", "sql"), [("log", {}), ("t", {"key": "k"})], ids=["inserts", "upserts"]
)
def test_a_row_that_a_sink_rejects_costs_only_its_own_record_of_a_batch(
    guarantee, run_host, given, database, table, sql
):
    pairs = [(f"{n:02}", "no number" if n == 37 else n) for n in range(100)]
    given(lines_of(pairs))
    topology = pair_chain({"dead_letters": DEAD}, rows=bolt("RowEach"))
    topology = into_table(topology, database, table, **sql) | guarantee

    def rows_after(command):
        host = run_host(topology, command=command, timeout=PATIENCE)
        assert [json.loads(value) for value in dead(host)] == [{"k": "37", "n": "no number"}]
        return database.run(f"SELECT k, n FROM {table} ORDER BY k")

    written = rows_after("run")
    assert written == pairs[:37] + pairs[38:]
    assert rows_after("redrive") == written


@pytest.mark.parametrize("error", ["ValueError", "Retry"])
def test_a_call_that_fails_by_chance_is_repeated_alone(guarantee, run_host, given, error):
    lines = given(numbers(2000))
    host = run_host(chain(flaky=bolt("Flaky", {"error": error})) | guarantee, timeout=PATIENCE)
    failures = len(noted(host, "refused"))
    assert 10 <= failures <= 30
    assert len(noted(host, "call")) == 2000 + failures
    assert set(values(host)) == set(lines)
    if guarantee:
        assert len(values(host)) == 2000


def test_a_record_that_hangs_its_handler_is_given_up_after_its_timeouts(
    guarantee, start_host, kafka
):
    source = kafka.new_topic()
    topology = from_topic(chain(attempts(2), hangs=bolt("Hangs", timeout="1s")), kafka, source)
    host = start_host(topology | guarantee)
    for line, find, count in [("before", values, 1), ("hang", letters, 1), ("after", values, 2)]:
        kafka.produce(source, [line])
        await_count(host, find, count)
    host.stop()
    assert [(letter["value"], letter["attempts"]) for letter in letters(host)] == [("hang", 2)]
    assert len(noted(host, "hang")) == 2
    assert values(host) == ["before", "after"]
