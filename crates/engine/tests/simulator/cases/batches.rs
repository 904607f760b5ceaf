//! Cutting, journalling and committing batches.

use polybolt_core::plan::SinkKind;
use polybolt_core::{Batch, ComponentId, ControlCommand, Reply};

use super::*;
use crate::ms;
use crate::scenario::Input;
use crate::world::event_time;

/// A bolt that feeds a state, which feeds a topic.
fn counting(records: u64, bolt: Node) -> Scenario {
    exactly_once(records, vec![bolt, node(Role::State(4), 1, by_key(), 2)])
}

#[test]
fn a_bad_record_with_no_dead_letters_stops_the_run_after_the_batches_before_it() {
    let calm = counting(1000, flawed(first(Role::Plain), Flaw::Reject, [250]));
    let scenario = Scenario { dead_letters: false, partitions: 1, ..calm };
    let world = run_but_for(&scenario, Some(Rule::RunSucceeds));
    let (why, topic) = (world.history.failure.unwrap(), &world.topics[&ComponentId(SPOUT)]);
    let offset = topic.logs[0].within(0..i64::MAX)[250].offset;
    assert!(why.contains(&format!("t partition 0 offset {offset} was rejected by bolt1")), "{why}");
    assert!((1..=offset).contains(&topic.logs[0].committed));
}

#[test]
fn a_journalled_batch_whose_records_are_gone_stops_the_run() {
    let scenario = counting(1000, first(Role::Plain));
    let mut world = run_until(&scenario, |world| !world.stores.batches.shares.is_empty());
    world.strike(Fault::HostKill);
    world.topics.get_mut(&ComponentId(SPOUT)).unwrap().expired = 1000;
    world.run();
    let why = world.history.failure.unwrap();
    assert!(why.contains("batch 1 cannot be replayed"), "{why}");
    assert!(world.stores.finished.is_empty());
}

#[test]
fn staged_tuples_go_to_disk_past_their_limit() {
    let peak = |staging_bytes| {
        let table = Node::new(Role::Sink(SinkKind::Sql), 1);
        let calm = exactly_once(300, vec![Node { fan_out: 200, ..first(Role::Plain) }, table]);
        let scenario = Scenario { staging_bytes, batch_size: 300, ..calm };
        let world = run(&scenario);
        (world.history.spills > 0, world.hosts[0].pace.most_bytes)
    };
    let ((spilled, little), (spilled_too, much)) = (peak(10_000), peak(1 << 30));
    assert!(spilled && !spilled_too && little * 3 < much, "{little} and {much}");
}

#[test]
fn batches_shrink_until_they_fit_their_transaction() {
    let calm = exactly_once(2000, vec![first(Role::Plain)]);
    let scenario = Scenario { batch_size: 10_000, transaction_limit: 150, ..calm };
    assert!(run(&scenario).stores.finished.len() > 2000 / 150);
}

#[test]
fn the_watermark_follows_the_slowest_partition_and_then_the_quiet_time() {
    let calm = counting(900, first(Role::Plain));
    let scenario =
        Scenario { input: Input::Live, lasts: ms(10_000), keys: None, partitions: 3, ..calm };
    let batches = run(&scenario).stores.finished;
    let reached = event_time(897).epoch_ms();
    let (of_records, later) =
        batches.split_at(batches.partition_point(|it| it.watermark_ms <= reached));
    assert_eq!(of_records.last().unwrap().watermark_ms, reached);
    // The partitions fall idle one by one.
    let idle = &later[later.partition_point(|it| it.watermark_ms <= event_time(899).epoch_ms())..];
    assert!(idle.len() > 10, "an idle input gives empty batches");
    let behind = |batch: &Batch| batch.time_ms - batch.watermark_ms;
    assert!(idle.iter().all(|batch| behind(batch).abs_diff(behind(&idle[0])) <= 1), "{idle:?}");
}

#[test]
fn a_bolt_can_be_restarted_while_its_batch_keeps_failing() {
    let scenario = Scenario {
        attempts: None,
        faults: vec![(ms(20_000), Fault::Command(ControlCommand::Restart(ComponentId(1))))],
        ..counting(300, flawed(first(Role::Plain), Flaw::Fail, [5]))
    };
    let replies = run_until(&scenario, |world| !world.history.replies.is_empty()).history.replies;
    assert!(matches!(&replies[..], [(at, Reply::Done(_))] if *at < ms(25_000)), "{replies:?}");
}

#[test]
fn a_paused_topology_cuts_no_batch_until_it_is_resumed() {
    let commands =
        [(ms(0), ControlCommand::Pause(None)), (ms(10_000), ControlCommand::Resume(None))];
    let faults = commands.map(|(at, command)| (at, Fault::Command(command))).into();
    let scenario = Scenario { arrival: ms(5000), faults, ..counting(1000, first(Role::Plain)) };
    let world = run_until(&scenario, |world| !world.stores.finished.is_empty());
    assert!(world.now > ms(10_000));
    assert_eq!(run(&scenario).totals(SPOUT).acked, 1000);
}
