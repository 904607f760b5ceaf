"""Each broken adapter is caught by the case meant for it, and for the right reason."""

import sys

import pytest

from tests.conformance.kit import SUBJECTS, assert_none_failed, having, reference, results

FRAMED_FAULTS = [
    ("second_ack", "bolt/emit-then-ack", "acked 0, which it had already acked"),
    ("ack_before_emit", "bolt/emit-then-ack", "emits must come before its ack"),
    ("emits_out_of_order", "bolt/emit-then-ack", "expected the emit [0]"),
    ("no_read", "bolt/emit-then-ack", "`read` must cover every id"),
    ("range_as_first_and_end", "bolt/emit-then-ack", "while its `read` was 2"),
    ("handled_too_early", "bolt/emit-then-ack", "`handled` passed 0"),
    ("wrong_anchor", "bolt/streams-and-anchors", "anchored to 0 after finishing it"),
    ("wrong_stream", "bolt/streams-and-anchors", '["b"] on the stream `default`'),
    ("one_anchor_only", "bolt/manual-acks", "anchored to [2]"),
    ("rounded_integer", "values/integers", "[9007199254740992]"),
    ("lost_sign_of_zero", "values/floats", "expected the emit [-0.0]"),
    ("whole_float_as_integer", "values/floats", "expected the emit [1.0]"),
    ("bytes_as_a_map", "values/kinds", '["map"]'),
    ("bare_values_in_json", "values/bare", "a run must have `tuples`"),
    ("rounded_decimal", "decimals/passed-on", "[90071992547409.94]"),
    ("declines_decimals", "decimals/passed-on", "did not take their offer"),
    ("digits_by_value", "decimals/one-float-for-several", "expected the emit [0.1]"),
    ("negates_the_float", "decimals/read-and-emitted-exactly", "[-1.2345678901234567]"),
    ("print_on_the_wire", "output/print-is-harmless", "hello"),
    ("counter_as_a_total", "output/metrics", "counter seen should come to [8.5]"),
    ("assumes_whole_reads", "framing/split-at-every-byte", "ended with exit status: 1"),
    ("dies_of_an_unknown_op", "framing/unknown-ops-and-keys", "ended with exit status: 1"),
    ("acks_after_an_error", "errors/raising-fails-one-tuple", "should not have acked 1"),
    ("lost_error_text", "errors/raising-fails-one-tuple", 'should contain "bad é"'),
    ("reject_as_a_fail", "errors/reject", "should have `reject` true"),
    ("acks_after_fatal", "errors/fatal", "should not have acked 0"),
    ("no_pid_file", "handshake/pid-file-and-context", "no file named"),
    ("no_close_hook", "life/start-and-close-hooks", 'did not emit ["closed"]'),
    ("wrong_exit_status", "life/end-of-input", "exit status: 3"),
    ("quiet_about_a_cut_frame", "life/input-cut-short", "exited with 0"),
    ("one_at_a_time", "concurrency/up-to-the-limit", "1 handlers ran at once"),
    ("no_limit", "concurrency/up-to-the-limit", "it should be from 2 to 3"),
    ("ignores_keys", "concurrency/equal-keys-take-turns", "one at a time"),
    ("tick_beside_handlers", "concurrency/ticks-and-the-end-wait", '["tick"]'),
    ("mixed_groups", "batching/age", "of one group"),
    ("batch_fails_singly", "batching/a-group-fails-together", "failed together"),
    ("drops_the_last_batch", "batching/size-flush-and-end", "did not ack 6"),
    ("emits_too_many", "spout/outcomes-reach-the-hooks", "4 tuples when asked for 3"),
    ("numbers_restart", "spout/outcomes-reach-the-hooks", "numbered a run from 0"),
    ("never_ends", "spout/untracked-and-ended", "had not `ended`"),
    ("retry_in_seconds", "retry/after-a-delay", "1500 as its `retry_after_ms`"),
    ("retry_unasked", "retry/not-offered", "no `retry_after_ms`"),
    ("ignores_causes", "transient/connections-and-timeouts", "[3] should have `transient` true"),
    ("transient_rejection", "transient/a-rejection-wins", "should have `transient` false"),
    ("leaves_emits_loose", "anchoring/one-tuple", "with no anchor"),
    ("takes_all_as_durable", "store/a-journal-in-memory", "reported the fatal error"),
    ("ignores_last_written", "store/behind", "should not have"),
    ("first_origin", "origin/each-tuple-has-its-own", "expected the emit [null]"),
    ("no_kind", "aggregator/shares", "the `kind` aggregator"),
    ("skips_empty_shares", "aggregator/shares", "did not emit [[18,"),
    ("keeps_an_abandoned_share", "aggregator/abandoned-shares", '["a","b"]'),
    ("completes_at_the_end", "aggregator/abandoned-shares", "should not have emitted [[2,"),
    ("goes_on_after_an_error", "aggregator/an-error-fails-the-complete", 'have emitted ["b"]'),
    ("swallows_an_error", "aggregator/an-error-fails-the-complete", "should not have acked 4"),
    ("no_kind", "state/an-instance-for-each-shard", "the `kind` state"),
    ("one_instance", "state/an-instance-for-each-shard", 'expected the emit [["begin",2,0]]'),
    ("skips_empty_shares", "state/an-instance-for-each-shard", 'did not emit [["begin",2,0]]'),
    ("no_close_hook", "state/an-instance-for-each-shard", 'did not log "closed 1"'),
    ("survives_a_repeat", "state/a-repeat-or-a-gap-gets-a-new-instance", '[["begin",2,1]]'),
    ("survives_a_gap", "state/a-repeat-or-a-gap-gets-a-new-instance", '[["begin",3,2]]'),
    ("ignores_forget", "state/forget", 'expected the emit [["begin",3,2]]'),
    ("survives_an_error", "state/an-error-discards-the-instance", '[["begin",3,1]]'),
    ("keeps_an_abandoned_share", "state/abandoned-shares", '["a","b"]'),
]
HANGS = [
    ("lost_ack", "bolt/emit-then-ack", "timed out waiting for the ack of 1"),
    ("tick_takes_no_id", "bolt/ticks", "timed out waiting for `read` to reach 1"),
    ("starts_unoffered", "state/not-offered", "timed out waiting for `fatal`"),
    ("no_exit", "life/end-of-input", "did not exit"),
]
TURN_FAULTS = [
    ("never_stops", "keyed/stopping-early", "`done` of turn 0 should be 3"),
    ("stops_at_a_tie", "keyed/stopping-early", "but the subject gave 2"),
    ("loses_cancels", "keyed/timers", "the timers of turn 1"),
    ("sends_effects_twice", "keyed/reading-a-list", "the emits of turn 0"),
    ("keeps_a_failed_turn", "keyed/a-failure-drops-the-turn", "lost"),
    ("drops_frames", "keyed/frames-set-aside", "turn 3"),
    ("reads_to_append", "keyed/writes-make-no-read", "which only writes"),
    ("one_page", "keyed/reading-a-list", "the emits of turn 0"),
    ("names_no_call", "window/a-failure-drops-the-turn", "should have `call` 1"),
    ("swaps_parts", "window/merge-and-result", "the emits of turn 0"),
]
CLASSIC_FAULTS = [
    ("id_as_a_number", "bolt/emit-then-ack", "not the text of any tuple's id"),
    ("sync_after_each_tuple", "bolt/heartbeats", "answers no heartbeat"),
    ("second_ack", "bolt/emit-then-ack", "already acked"),
    ("print_on_the_wire", "output/print-is-harmless", "hello"),
]


def assert_caught(report, case, words):
    (failure,) = having(report, "failed")
    assert failure["name"] == case
    assert words in failure["message"]
    assert ".md" in failure["rule"]
    assert failure["frames"]


@pytest.mark.parametrize(("flags", "least"), [([], 35), (["--classic"], 17)])
def test_the_reference_passes_when_it_has_no_fault(flags, least):
    report = results(reference(), *flags)
    assert_none_failed(report)
    assert report["passed"] >= least


@pytest.mark.parametrize(("fault", "case", "words"), FRAMED_FAULTS)
def test_a_framed_fault_is_caught(fault, case, words):
    assert_caught(results(reference(fault), "--only", case), case, words)


@pytest.mark.parametrize(("fault", "case", "words"), TURN_FAULTS)
def test_a_fault_in_a_turn_is_caught(fault, case, words):
    # Without site-packages it has no msgpack, and so runs the case once.
    subject = [sys.executable, "-S", SUBJECTS / "broken_turns.py", fault]
    timeout = "1500ms" if fault == "drops_frames" else "60s"
    assert_caught(results(subject, "--only", case, timeout=timeout), case, words)


@pytest.mark.parametrize(("fault", "case", "words"), HANGS)
def test_a_hang_is_caught(fault, case, words):
    assert_caught(results(reference(fault), "--only", case, timeout="1500ms"), case, words)


@pytest.mark.parametrize(("fault", "case", "words"), CLASSIC_FAULTS)
def test_a_classic_fault_is_caught(fault, case, words):
    assert_caught(results(reference(fault), "--classic", "--only", case), case, words)


def test_a_subject_that_takes_decimals_unasked_passes_nothing():
    assert_caught(results(reference("decimals_unasked")), "abilities", "not on offer")


def test_a_subject_that_cannot_list_its_abilities_passes_nothing():
    report = results(reference("little_endian_length"))
    assert_caught(report, "abilities", "big-endian")
    assert report["not_run"] == len(report["results"]) - 1


def test_the_kit_gives_up_on_a_subject_that_keeps_hanging():
    report = results(reference("no_exit"), timeout="500ms")
    assert report["failed"] >= 4
    assert report["not_run"] > report["failed"]
