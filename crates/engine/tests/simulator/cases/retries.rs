//! Good records that are tried again.

use super::*;
use crate::ms;
use crate::scenario::Chances;

fn assert_no_retry_is_early(world: &World) {
    for &(at, record, wait) in &world.history.postponed {
        let mut tries = world.history.deliveries.iter().filter(|it| (it.1, it.2) == (1, record));
        assert!(!tries.any(|&(sent, ..)| at < sent && sent < at + wait), "record {record}");
    }
}

#[test]
fn a_later_try_is_never_early_costs_no_attempt_and_trips_no_breaker() {
    for style in [Role::Plain, Role::Batching] {
        let chances = Chances { postpone: 0.5, ..Chances::default() };
        let calm = at_least_once(500, vec![first(style)]);
        let scenario = Scenario { attempts: Some(1), breaker: 2, chances, ..calm };
        let world = run(&scenario);
        assert!(world.history.postponed.len() > 200 && world.has_only_first_attempts());
        assert_no_retry_is_early(&world);
        assert!(!world.history.has_logged("paused") && !world.history.has_logged("suspects"));
    }
}

#[test]
fn of_a_records_several_later_tries_the_latest_stands() {
    let bolts =
        vec![Node { fan_out: 3, ..first(Role::Plain) }, node(Role::Plain, 1, Grouping::Global, 1)];
    let chances = Chances { postpone: 0.3, ..Chances::default() };
    assert_no_retry_is_early(&run(&Scenario { chances, ..at_least_once(200, bolts) }));
}

#[test]
fn under_exactly_once_a_call_that_fails_is_all_that_is_repeated() {
    let chances = Chances { fail: 0.01, postpone: 0.01, ..Chances::default() };
    let calm = exactly_once(2000, vec![first(Role::Plain)]);
    let calls = run(&Scenario { chances, batch_size: 10_000, ..calm }).calls(1);
    assert!((2001..2100).contains(&calls), "{calls}");
}

#[test]
fn what_is_emitted_after_hold_timeout_is_dropped() {
    for guarantee in Guarantee::BOTH {
        let chances = Chances { late: 0.3, ..Chances::default() };
        let calm = Scenario::calm(guarantee, 100, vec![first(Role::Plain)]);
        let scenario = Scenario { chances, arrival: ms(10_000), ..calm };
        let world = run(&scenario);
        assert!(world.calls(1) > 100);
        assert_eq!(world.writes.repeats(), 0);
    }
}
