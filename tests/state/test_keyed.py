"""Keyed bolts and window bolts in each language, under the real host."""

import json
import random
from pathlib import Path

import pytest

from tests.answers.topologies import by, from_topic, mend
from tests.host.topologies import attempts, chain, letters, restarts, rows, sink
from tests.support import dotnet_command

BOLTS = Path(__file__).parent / "bolts"
PYTHON = ["python3", BOLTS / "scripted.py"]
EPOCH = 1_767_225_600_000


@pytest.fixture(params=["python", "ruby", "csharp"])
def program(request):
    if request.param == "csharp":
        return dotnet_command(BOLTS / "Scripted/Scripted.csproj")
    return PYTHON if request.param == "python" else ["ruby", BOLTS / "scripted.rb"]


def line(k, time, do="add", n=0):
    """Times, and those of timers, count from EPOCH."""
    n += EPOCH if do.endswith("timer") else 0
    return json.dumps({"k": k, "ts": EPOCH + time, "do": do, "n": n})


def topology_of(bolt, lag="0s", batch_size=1000):
    spout = attempts(2) | {
        "format": "json",
        "outputs": ["value.k", "value.do", "value.n"],
        "event_time": {"field": "value.ts", "lag": lag},
    }
    step = {"inputs": by("k", "in"), "parallelism": 2, **bolt}
    return chain(spout, step=step) | {"exactly_once": {"batch_size": batch_size}}


def keyed(program, settings=True, **options):
    outputs = ["k", "what", "time", "value"]
    return topology_of(
        {"command": [*program, "keyed"], "keyed": settings, "outputs": outputs}, **options
    )


@pytest.fixture
def run(run_host, tmp_path):
    def run(topology, *records):
        (tmp_path / "in.txt").write_text("".join(f"{line(*each)}\n" for each in records))
        return run_host(topology)

    return run


def calls(host, k):
    return [(row["what"], row["time"] - EPOCH) for row in rows(host) if row["k"] == k]


def values(host, k, what="tuple"):
    return [row["value"] for row in rows(host) if (row["k"], row["what"]) == (k, what)]


def test_a_timer_fires_once_unless_it_is_replaced_or_removed(run, program):
    host = run(
        keyed(program),
        *[(k, 1, "timer", 50) for k in ("kept", "replaced", "cancelled", "cleared")],
        ("replaced", 2, "timer", 900),
        ("cancelled", 2, "cancel"),
        ("cleared", 2, "clear"),
        ("cleared", 100, "add", 7),
    )
    assert calls(host, "kept") == [("tuple", 1), ("timer", 50)]
    assert calls(host, "replaced") == [("tuple", 1), ("tuple", 2), ("timer", 900)]
    assert calls(host, "cancelled") == [("tuple", 1), ("tuple", 2)]
    assert calls(host, "cleared") == [("tuple", 1), ("tuple", 2), ("tuple", 100)]
    assert values(host, "replaced", "timer") == [[EPOCH + 50, EPOCH + 900]]
    assert values(host, "cleared")[-1] == [7]


@pytest.mark.parametrize("batch_size", [1, 1000])
def test_a_timer_comes_before_what_is_read_after_its_time_at_any_batch_size(run, batch_size):
    topology = keyed(PYTHON)
    topology["exactly_once"] = {"batch_size": batch_size}
    host = run(
        topology,
        *[(k, 1, "timer", 50) for k in ("in order", "behind")],
        ("other", 100, "add", 1),
        ("in order", 101, "cancel"),
        ("behind", 2, "cancel"),
    )
    assert calls(host, "in order") == [("tuple", 1), ("timer", 50), ("tuple", 101)]
    assert calls(host, "behind") == [("tuple", 1), ("timer", 50), ("tuple", 2)]


@pytest.mark.parametrize("batch_size", [2, 1000])
def test_by_time_tuples_and_timers_come_in_order(run, program, batch_size):
    host = run(
        keyed(program, {"order": "time"}, lag="100ms", batch_size=batch_size),
        *[("a", 31), ("a", 30), ("a", 10, "timer", 30), ("a", 60, "cancel")],
        *[("a", 40, "timer", 70), ("b", 500), ("a", 450), ("a", 20, "add", 404)],
    )
    tuples = [("tuple", time) for time in (10, 30, 31, 40, 60, 450)]
    assert calls(host, "a") == [*tuples[:2], ("timer", 30), *tuples[2:]]
    (late,) = letters(host)
    assert "late" in late["error"]


@pytest.mark.parametrize("mishap", ["flaky", "crash"])
def test_a_call_that_goes_wrong_once_counts_once(run, program, mishap):
    orders = ["add", "add", mishap, "add"]
    host = run(keyed(program), *[(k, n, do, n) for n, do in enumerate(orders) for k in "ab"])
    assert values(host, "a") == values(host, "b") == [[0], [0, 1], [0, 1, 2], [0, 1, 2, 3]]
    assert letters(host) == []
    assert bool(restarts(host)) == (mishap == "crash")


@pytest.mark.parametrize(("mishap", "words"), [("poison", "poison"), ("large", "bytes")])
def test_a_bad_tuple_is_a_dead_letter_and_leaves_no_trace(run, program, mishap, words):
    host = run(keyed(program), ("a", 1, "add", 1), ("a", 2, mishap, 2), ("a", 3, "read", 3))
    assert values(host, "a") == [[1], [1, 3]]
    assert values(host, "a", "read") == [[[], []]]
    (letter,) = letters(host)
    assert words in letter["error"]


def test_a_map_with_a_number_for_a_key_fails_its_call_and_not_the_process(run):
    host = run(keyed(PYTHON), ("a", 1, "add", 1), ("a", 2, "number_key", 2), ("a", 3, "add", 3))
    assert values(host, "a") == [[1], [1, 3]]
    (letter,) = letters(host)
    assert "bad value in the state" in letter["error"]
    assert restarts(host) == 0


def test_a_poison_timer_is_a_dead_letter_and_the_key_goes_on(run, program):
    host = run(keyed(program, {"order": "time"}), ("a", 1, "poison_timer", 5), ("a", 9))
    assert calls(host, "a") == [("tuple", 1), ("tuple", 9)]
    (letter,) = letters(host)
    assert "poison" in letter["error"]


def test_a_poison_tuple_and_a_poison_timer_are_redriven(kafka, run_host):
    topic = kafka.new_topic()
    records = [("a", 1, "add", 1), ("a", 2, "poison", 2), ("b", 3, "poison_timer", 5), ("a", 9)]
    kafka.produce(topic, [line(*each) for each in records])
    topology = from_topic(keyed(PYTHON), kafka, topic)
    host = run_host(topology, "--until-end")
    assert len(letters(host)) == 2

    mend(host)
    run_host(topology, command="redrive")

    assert values(host, "a") == [[1], [1, 0], [1, 0, 2]]
    assert calls(host, "a")[-1] == ("tuple", 2)
    assert calls(host, "b") == [("tuple", 3), ("poison_timer", 5)]
    assert letters(host) == []


def test_lists_and_maps_span_batches_and_pages(run, program):
    host = run(
        keyed(program, batch_size=700),
        *[(k, n, "collect", n) for n in range(2500) for k in "ab"],
        *[("b", 2500, "clear"), ("b", 2501, "collect", 4), ("a", 2502, "read")],
        ("b", 2502, "read"),
    )
    assert values(host, "a", "read") == [[list(range(2500)), [[0, 2499], [1, 2497], [2, 2498]]]]
    assert values(host, "b", "read") == [[[4], [[1, 4]]]]


@pytest.mark.parametrize(
    "window",
    [{"size": "1s"}, {"size": "1s", "every": "400ms"}, {"gap": "60ms"}],
    ids=["tumbling", "hopping", "session"],
)
def test_a_window_bolt_agrees_with_the_built_in_window(run, program, window):
    chance = random.Random(1)
    records = [(chance.randrange(5), 10 * n + chance.randrange(300), "add", n) for n in range(900)]
    outputs = ["k", "window_start", "window_end", "total"]
    bolt = {"command": [*program, "window"], "window": window, "outputs": outputs}
    topology = topology_of(bolt, lag="250ms", batch_size=70)
    built_in = {"inputs": by("k", "in"), "window": window, "aggregate": {"total": {"sum": "n"}}}
    topology["bolts"]["built_in"] = built_in
    topology["sinks"]["expected"] = sink("built_in", "expected.jsonl")

    host = run(topology, *records)

    expected = sorted(tuple(row.values()) for row in rows(host, "expected.jsonl"))
    assert len(expected) > 40
    assert sorted(tuple(row.values()) for row in rows(host)) == expected
