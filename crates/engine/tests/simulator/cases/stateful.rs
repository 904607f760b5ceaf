//! Aggregators and states, and the bolts after them.

use super::*;
use crate::ms;
use crate::scenario::Chances;
use crate::tuple::DERIVED;

fn aggregator(from: usize) -> Node {
    node(Role::Aggregator, from, by_key(), 2)
}

#[test]
fn a_calm_run_replays_nothing_and_counts_each_record_once() {
    let bolts = vec![first(Role::Plain), aggregator(1), node(Role::State(4), 2, by_key(), 2)];
    let scenario = exactly_once(1000, bolts);
    let world = run(&scenario);
    assert!(world.stores.finished.iter().all(|batch| batch.attempt == 1));
    assert_eq!((world.totals(SPOUT).read, world.totals(SPOUT).acked), (1000, 1000));
    assert_eq!((world.totals(2).executed, world.totals(2).acked), (1000, 1000));
}

#[test]
fn a_failed_commit_charges_no_record_and_repeats_only_its_shard() {
    let scenario = Scenario {
        attempts: Some(1),
        chances: Chances { mishap: 0.1, ..Chances::default() },
        ..exactly_once(1000, vec![first(Role::Plain), node(Role::State(4), 1, by_key(), 2)])
    };
    let world = run(&scenario);
    assert!(world.calls(2) > 1000 && world.dead().is_empty());
    assert_eq!(world.calls(1), 1000);
}

#[test]
fn the_tuple_that_an_aggregator_fails_is_found_and_left_out() {
    for flaw in [Flaw::Fail, Flaw::Crash] {
        let scenario = exactly_once(300, vec![flawed(aggregator(SPOUT), flaw, [123])]);
        assert_eq!(run(&scenario).given_up(), [123], "{flaw:?}");
    }
}

#[test]
fn after_a_stateful_bolt_the_tuple_is_given_up_and_not_a_record() {
    for (role, flaw) in [Role::Aggregator, Role::State(4)]
        .into_iter()
        .flat_map(|role| [(role, Flaw::Reject), (role, Flaw::Fail)])
    {
        let picky = flawed(Node::new(Role::Plain, 1), flaw, [DERIVED + 5]);
        let scenario = exactly_once(300, vec![node(role, SPOUT, by_key(), 2), picky]);
        let letters = run(&scenario).letters.written;
        assert!(!letters.is_empty(), "{scenario}");
        assert!(
            letters.iter().all(|it| (it.receiver, it.tuple.key) == (Some(2), 5)),
            "{letters:?}"
        );
    }
}

#[test]
fn a_bolt_that_counts_in_memory_is_told_what_to_use_instead() {
    let calm = exactly_once(1000, vec![Node::new(Role::Counting, SPOUT)]);
    let scenario = Scenario { arrival: ms(2000), ..calm };
    // The sequential run has no ticks to compare with, so only the error is looked at.
    let mut world = World::new(&scenario);
    world.run();
    let why = world.history.failure.expect("the run to fail");
    assert!(why.contains("aggregate") && why.contains("KeyedBolt"), "{why}");
}
