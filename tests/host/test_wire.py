"""Values, limits, and components that write the protocol badly."""

import json

import pytest

from tests.host.topologies import (
    DEAD,
    attempts,
    both_dialects,
    chain,
    dead,
    letters,
    numbers,
    raw,
    restarts,
    shape,
    spout_totals,
    step,
    values,
)

each_dialect = pytest.mark.parametrize("dialect", ["framed", "classic"])
SMALL_FRAMES = {"max_frame_bytes": 1_000_000}


def nested(depth):
    return "[" * depth + "]" * depth


def test_awkward_values_come_through_both_codecs_exactly(run_host, given):
    sent = [
        *(16501247490175997961, 2**53 + 1, -(2**63), 1413404322.1652811, -0.0, 1.0, None, True),
        *("😀\u2028\0é", "a\nend\nb", {"z": 1, "a": [{}]}, json.loads(nested(64))),
    ]
    given([json.dumps(value) for value in sent])
    first, second = (shape("Farewell", serializer=codec) for codec in ("json", "msgpack"))
    host = run_host(chain({"format": "json"}, first=first, second=second), env={"LC_ALL": "C"})
    assert repr(values(host)[: len(sent)]) == repr(sent)


@both_dialects
def test_large_tuples_come_through_whole(run_host, given, library):
    lines = given(["a" * 65_535, "b" * 65_537, "c" * 10_000_000, "end"])
    assert values(run_host(chain(step=step(library)))) == lines


@pytest.mark.parametrize("serializer", ["json", "msgpack"])
def test_a_bad_emit_fails_its_input_with_the_cause(run_host, given, serializer):
    causes = {
        "emit_too_deep": "64",
        "emit_integer_key": "key",
        "emit_huge_integer": "4096 characters",
        "emit_surrogate": "surrogate",
        "emit_two_values": "2 values",
        "emit_undeclared": "undeclared",
        "emit_two_megabytes": "max_frame_bytes",
    }
    given([*causes, "good"])
    bolt = step(on={fault: fault for fault in causes}, serializer=serializer)
    host = run_host(chain(attempts(1), step=bolt) | SMALL_FRAMES)
    assert (sorted(dead(host)), restarts(host)) == (sorted(causes), 0)
    for letter in letters(host):
        assert causes[letter["value"]] in letter["error"].splitlines()[0]
    assert "good" in values(host)


def test_the_host_checks_the_emits_of_a_library_that_does_not(run_host, given):
    faults = ["emit_too_deep", "emit_huge_integer", "emit_two_values", "emit_undeclared"]
    given([*faults, "good"])
    host = run_host(chain(attempts(1), step=step("pystorm", {fault: fault for fault in faults})))
    assert (sorted(dead(host)), restarts(host)) == (sorted(faults), 0)


def test_records_nested_too_deep_are_dead_letters(run_host, given):
    given([nested(65), nested(200_000), "1"])
    host = run_host(chain({"format": "json", "dead_letters": DEAD}))
    assert values(host) == [1]
    assert ["64" in letter["error"] for letter in letters(host)] == [True, True]


def test_a_line_over_the_limit_is_refused_by_the_limit_s_name(start_host, given):
    given(["a", "x" * 3_000_000, "b"])
    host = start_host(chain() | SMALL_FRAMES).finish(1)
    assert "max_frame_bytes" in host.log
    assert len(host.log) < 20_000


def test_a_topology_over_the_limits_is_refused(run_host, given):
    given("a")
    assert "parallelism" in run_host(chain(step=step(parallelism=10**7)), code=2).log


@each_dialect
@pytest.mark.parametrize(
    ("fault", "logged"),
    [
        ("half_then_exit", "step"),
        ("half_then_hang", "timeout"),
        ("closed_output", "timeout"),
        ("junk", "not json"),
        ("too_long", "max_frame_bytes"),
        ("too_deep", "step"),
    ],
)
def test_a_broken_wire_restarts_that_child_alone(run_host, given, dialect, fault, logged):
    lines = given(numbers(20))
    bolt = raw(dialect, fault, timeout="1s" if logged == "timeout" else "1h")
    host = run_host(chain(step=bolt, calm=step()) | SMALL_FRAMES, timeout=30)
    assert set(values(host)) == set(lines)
    assert (restarts(host), restarts(host, "calm")) == (1, 0)
    assert logged in host.log


@each_dialect
def test_slips_are_warned_of_and_the_first_answer_stands(run_host, given, dialect):
    given("a")
    host = run_host(chain(step=raw(dialect, "slips")))
    assert (values(host), restarts(host)) == (["a", "late"], 0)
    assert spout_totals(host, "acked", "failed") == (1, 0)
    assert "warn" in host.log.lower()


@pytest.mark.parametrize(
    ("dialect", "habit"),
    [("framed", "dribble"), ("framed", "banner"), ("classic", "banner"), ("classic", "windows")],
)
def test_harmless_habits_are_tolerated(run_host, given, dialect, habit):
    lines = given(numbers(20))
    host = run_host(chain(step=raw(dialect, habit)))
    assert (values(host), restarts(host)) == (lines, 0)


def test_a_line_that_pystorm_prints_onto_the_wire_is_only_logged(run_host, given):
    given("ab")
    host = run_host(chain(step=step("pystorm", {"a": "print_line"})))
    assert (values(host), restarts(host)) == (["a", "b"], 0)
    assert "a stray line" in host.log


def test_a_codec_that_the_component_does_not_speak_is_explained(start_host, given):
    given("a")
    host = start_host(chain(step=step("pystorm", serializer="msgpack", startup_timeout="1s")))
    assert "serializer" in host.finish(1).log
