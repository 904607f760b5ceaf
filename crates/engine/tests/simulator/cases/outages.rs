//! Telling an outage, a bad deploy and a run of bad records apart.

use polybolt_core::ControlCommand;
use polybolt_core::plan::Ordered;

use super::*;
use crate::ms;
use crate::scenario::{BREAKER_TIMEOUT, Input};
use crate::tuple::DERIVED;

#[test]
fn a_deploy_that_fails_everything_pauses_the_spout_instead_of_draining_it() {
    let styles = [(Role::Plain, 1), (Role::Plain, 3), (Role::Batching, 3), (Role::Classic, 3)];
    for ((style, attempts), guarantee) in
        styles.into_iter().flat_map(|it| Guarantee::BOTH.map(|guarantee| (it, guarantee)))
    {
        let down = Node { outage: ms(0)..BREAKER_TIMEOUT * 3, ..first(style) };
        let scenario = Scenario {
            input: Input::Live,
            attempts: Some(attempts),
            max_pending: 500,
            faults: vec![(BREAKER_TIMEOUT * 2, Fault::Snapshot)],
            ..Scenario::calm(guarantee, 3000, vec![down])
        };
        // Those that fail before the breaker opens cannot be told from bad ones.
        let world = run_but_for(&scenario, Some(Rule::OnlyBadIsGivenUp));
        assert!(world.dead().len() <= 100, "{} are dead in {scenario}", world.dead().len());
        assert!(spout_in(&world.history.snapshots[0]).breaker_open, "{scenario}");
    }
}

#[test]
fn a_bad_deploy_at_or_after_an_aggregator_does_not_drain_a_slow_topic() {
    let aggregator = node(Role::Aggregator, SPOUT, by_key(), 1);
    let after = flawed(Node::new(Role::Plain, 1), Flaw::Fail, DERIVED..DERIVED + 2000);
    for nodes in [vec![flawed(aggregator.clone(), Flaw::Fail, 0..2000)], vec![aggregator, after]] {
        let scenario = Scenario {
            input: Input::Live,
            arrival: BREAKER_TIMEOUT * 5,
            attempts: Some(3),
            breaker: 10,
            batch_size: 10_000,
            ..exactly_once(2000, nodes)
        };
        let letters = run_until(&scenario, |it| it.now > BREAKER_TIMEOUT * 4)
            .history
            .log
            .iter()
            .filter(|line| line.contains("goes to the dead letters"))
            .count();
        assert!(letters <= 10, "{letters} are dead in {scenario}");
    }
}

#[test]
fn an_aggregator_gets_past_a_stretch_of_bad_tuples_on_a_busy_topic() {
    let picky = flawed(node(Role::Aggregator, SPOUT, by_key(), 1), Flaw::Fail, 100..130);
    let scenario = Scenario {
        input: Input::Live,
        partitions: 1,
        arrival: ms(2000),
        breaker: 10,
        ..exactly_once(2000, vec![picky])
    };
    let world = run_until(&scenario, |world| world.given_up().len() == 30);
    assert!(world.now < BREAKER_TIMEOUT, "it took {:?}", world.now);
}

#[test]
fn a_transient_outage_charges_no_record() {
    for (guarantee, ordered) in
        Guarantee::BOTH.into_iter().flat_map(|it| [(it, Ordered::None), (it, Ordered::Key)])
    {
        let outage = ms(1000)..BREAKER_TIMEOUT.mul_f64(0.9);
        let down = Node { outage, outage_is_transient: true, ..first(Role::Plain) };
        let scenario = Scenario {
            keys: Some(3),
            ordered,
            arrival: ms(30_000),
            attempts: Some(1),
            breaker: 10,
            ..Scenario::calm(guarantee, 150, vec![down])
        };
        let world = run(&scenario);
        assert!(world.calls(1) > 150 && world.dead().is_empty());
    }
}

#[test]
fn a_task_that_fails_everything_is_restarted_before_a_record_is_given_up() {
    for guarantee in Guarantee::BOTH {
        let scenario = Scenario {
            arrival: ms(2000),
            faults: vec![(ms(500), Fault::Wedge)],
            ..Scenario::calm(guarantee, 200, vec![Node::new(Role::Plain, SPOUT)])
        };
        let world = run(&scenario);
        assert_eq!((world.dead().len(), world.totals(1).restarts), (0, 1), "{guarantee:?}");
    }
}

#[test]
fn scattered_bad_records_whose_retries_bunch_up_are_no_outage() {
    for (guarantee, step) in Guarantee::BOTH.into_iter().flat_map(|it| [(it, 3), (it, 10)]) {
        let bad: Vec<_> = (0..3000).step_by(step).collect();
        let picky = flawed(first(Role::Plain), Flaw::Fail, bad.clone());
        let calm = Scenario::calm(guarantee, 3000, vec![picky]);
        let scenario = Scenario { breaker: 10, partitions: 1, batch_size: 1000, ..calm };
        let world = run(&scenario);
        assert!(world.dead() == bad && !world.history.has_logged("paused"), "{scenario}");
    }
}

#[test]
fn a_long_run_of_bad_records_is_passed_wherever_it_is() {
    for guarantee in Guarantee::BOTH {
        let inputs = [Input::Ending, Input::Live].into_iter();
        for (input, start) in inputs.flat_map(|it| [(it, 0), (it, 100), (it, 1000)]) {
            let picky = flawed(first(Role::Plain), Flaw::Fail, start..start + 300);
            let calm = Scenario::calm(guarantee, 1300, vec![picky]);
            assert_eq!(run(&Scenario { input, partitions: 1, ..calm }).dead().len(), 300);
        }
    }
}

#[test]
fn small_batches_of_nothing_but_bad_records_end() {
    let picky = flawed(first(Role::Plain), Flaw::Fail, 0..100);
    let scenario = Scenario { batch_size: 10, partitions: 1, ..exactly_once(600, vec![picky]) };
    assert_eq!(run(&scenario).dead().len(), 100);
}

#[test]
fn at_max_pending_a_bounded_run_goes_on_and_a_live_one_waits_for_resume() {
    let picky = flawed(first(Role::Plain), Flaw::Fail, 0..25);
    let calm = at_least_once(200, vec![picky]);
    let bounded =
        Scenario { input: Input::File, breaker: 10, max_pending: 20, partitions: 1, ..calm };
    assert_eq!(run(&bounded).dead().len(), 25);

    let resume_at = BREAKER_TIMEOUT * 3;
    let resume = Fault::Command(ControlCommand::Resume(None));
    let faults = vec![(resume_at - ms(1), Fault::Snapshot), (resume_at, resume)];
    let live = Scenario { input: Input::Live, faults, ..bounded };
    let world = run(&live);
    assert!(spout_in(&world.history.snapshots[0]).breaker_open);
    assert_eq!(world.dead().len(), 25);
}
