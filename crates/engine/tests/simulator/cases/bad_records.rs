//! Finding the record that is to blame, and giving it up.

use polybolt_core::plan::SinkKind;

use super::*;
use crate::ms;
use crate::scenario::TIMEOUT;

#[test]
fn a_bad_record_is_tried_alone_as_often_as_attempts_says() {
    for guarantee in Guarantee::BOTH {
        let picky = flawed(first(Role::Plain), Flaw::Fail, [77]);
        let scenario = Scenario::calm(guarantee, 200, vec![picky]);
        let world = run(&scenario);
        assert_eq!(world.letters.records(), [(77, 3)].into());
        assert_eq!((world.tries(1)[&77], world.calls(1)), (3, 202), "{guarantee:?}");
    }
}

#[test]
fn what_is_rejected_is_given_up_at_once_and_nothing_is_replayed() {
    for guarantee in Guarantee::BOTH {
        let picky = flawed(first(Role::Plain), Flaw::Reject, (0..1000).step_by(20));
        let scenario =
            Scenario { batch_size: 1000, ..Scenario::calm(guarantee, 1000, vec![picky]) };
        let world = run(&scenario);
        assert_eq!((world.dead().len(), world.calls(1)), (50, 1000), "{guarantee:?}");
    }
}

#[test]
fn only_the_record_that_kills_its_bolt_is_charged() {
    for (style, guarantee) in STYLES.into_iter().flat_map(|it| Guarantee::BOTH.map(|g| (it, g))) {
        let frail = flawed(first(style), Flaw::Crash, [3210]);
        let scenario =
            Scenario { batch_size: 1000, ..Scenario::calm(guarantee, 5000, vec![frail]) };
        let world = run(&scenario);
        assert_eq!(world.letters.records(), [(3210, 3)].into(), "{scenario}");
        assert!(world.has_only_first_attempts(), "{scenario}");
    }
}

#[test]
fn a_lone_record_that_hangs_its_bolt_is_given_up_after_as_many_timeouts() {
    for guarantee in Guarantee::BOTH {
        let frail = flawed(first(Role::Plain), Flaw::Hang, [0]);
        let scenario = Scenario { attempts: Some(2), ..Scenario::calm(guarantee, 1, vec![frail]) };
        let world = run(&scenario);
        assert_eq!((world.dead(), world.calls(1)), (vec![0], 2));
        assert!(world.now < TIMEOUT * 3, "{:?}", world.now);
    }
}

#[test]
fn a_failed_batch_is_split_before_any_record_is_charged() {
    let batching = flawed(first(Role::Batching), Flaw::Fail, [77]);
    let scenario = Scenario { attempts: Some(1), ..at_least_once(200, vec![batching]) };
    assert_eq!(run(&scenario).letters.records(), [(77, 1)].into());
}

#[test]
fn a_bad_record_that_spans_two_batches_takes_no_other_with_it() {
    let bad: Vec<_> = (0..400).step_by(23).collect();
    let splitting = Node { fan_out: 3, ..Node::new(Role::Plain, SPOUT) };
    let batching = flawed(Node::new(Role::Batching, 1), Flaw::Fail, bad.clone());
    let scenario = Scenario { attempts: Some(1), ..at_least_once(400, vec![splitting, batching]) };
    assert_eq!(run(&scenario).dead(), bad);
}

#[test]
fn a_sink_that_rejects_one_row_of_a_batch_costs_one_letter() {
    for guarantee in Guarantee::BOTH {
        let table = flawed(Node::new(Role::Sink(SinkKind::Sql), 1), Flaw::Reject, [42]);
        let scenario = Scenario::calm(guarantee, 100, vec![first(Role::Batching), table]);
        assert_eq!(run(&scenario).given_up(), [42]);
    }
}

#[test]
fn an_exit_after_a_failure_has_no_suspects() {
    let scenario = at_least_once(1000, vec![flawed(first(Role::Classic), Flaw::Fail, [500])]);
    let world = run(&scenario);
    assert_eq!((world.totals(SPOUT).failed, world.totals(1).restarts), (3, 3));
    assert_eq!(world.writes.repeats(), 0);
}

#[test]
fn a_record_with_nowhere_to_die_fails_the_run_and_is_named() {
    let picky = flawed(first(Role::Plain), Flaw::Fail, [0]);
    let why = failure_of(&Scenario { dead_letters: false, ..at_least_once(50, vec![picky]) });
    assert!(why.contains("t partition 0 offset 0 failed at bolt1 on attempt 3"), "{why}");
}

#[test]
fn a_record_that_is_retried_for_ever_is_reported_as_a_stall() {
    for guarantee in Guarantee::BOTH {
        let picky = flawed(first(Role::Plain), Flaw::Fail, [0]);
        let scenario = Scenario { attempts: None, ..Scenario::calm(guarantee, 50, vec![picky]) };
        let world = run_until(&scenario, |world| world.now > ms(40_000));
        let names_it = |line: &&String| line.contains("t partition 0 offset 0");
        let mut lines = world.history.log.iter().filter(names_it);
        assert!(lines.any(|line| line.contains("has been unfinished for")), "{guarantee:?}");
    }
}
