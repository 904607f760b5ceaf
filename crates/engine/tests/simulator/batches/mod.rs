//! Exactly-once batches under the same faults, and under aborted transactions, lost answers and replaced hosts.

mod bolt;
mod plan;
mod scenario;
mod stores;
mod topic;
mod world;

use std::panic::{self, AssertUnwindSafe};
use std::time::Duration;

use polybolt_core::{ControlCommand, Event, RequestId};

use self::scenario::{Fault, Scenario};
use self::topic::event_time;
use self::world::World;
use crate::scenario::Style;
use crate::setting;

fn run(scenario: &Scenario) -> World<'_> {
    let mut world = World::new(scenario);
    assert_eq!(world.run(), Ok(()), "{}", world.log.join("\n"));
    world
}

fn replays(world: &World) -> usize {
    world.stores.finished.iter().map(|batch| batch.attempt as usize - 1).sum()
}

#[test]
fn no_seed_loses_repeats_or_reorders_anything() {
    let replay = setting("SEED");
    for seed in replay.map_or(0..setting("SEEDS").unwrap_or(400), |seed| seed..seed + 1) {
        let scenario = Scenario::random(seed);
        let mut world = World::new(&scenario);
        let result = panic::catch_unwind(AssertUnwindSafe(|| world.run()));
        if replay.is_some() {
            println!("{scenario:?}\n{}", world.log.join("\n"));
        }
        assert_eq!(result.ok(), Some(Ok(())), "SEED={seed} replays this");
    }
}

#[test]
fn a_calm_run_replays_nothing_and_counts_each_record_once() {
    let scenario = Scenario { aggregates: true, ..Scenario::calm(1000) };
    let mut world = run(&scenario);
    assert_eq!(replays(&world), 0);
    let [spout, sum, sink] = ["records", "sum", "copies"].map(|name| world.id(name).0);
    let totals = world.engine().totals();
    assert_eq!((totals[spout].read, totals[spout].acked, totals[sink].acked), (1000, 1000, 1000));
    assert_eq!((totals[sum].executed, totals[sum].acked), (1000, 1000));
}

#[test]
fn one_replay_goes_without_all_that_was_rejected() {
    let rejects = (0..1000).step_by(20).collect();
    let scenario = Scenario { rejects, batch_size: 1000, ..Scenario::calm(1000) };
    let world = run(&scenario);
    assert_eq!(world.stores.letters.len(), 50);
    assert!(world.stores.finished.iter().all(|batch| batch.attempt <= 3));
}

#[test]
fn only_the_record_that_kills_is_left_out() {
    for style in [Style::Plain, Style::Classic, Style::Batching] {
        let scenario =
            Scenario { style, killers: [321].into(), batch_size: 1000, ..Scenario::calm(1000) };
        assert_eq!(run(&scenario).stores.letters, [321]);
    }
}

#[test]
fn an_outage_charges_no_record() {
    let outage = Duration::ZERO..Duration::from_secs(60);
    let scenario = Scenario { outage, attempts: Some(1), batch_size: 500, ..Scenario::calm(1000) };
    let world = run(&scenario);
    assert!(world.stores.letters.is_empty());
    assert!(world.log.iter().any(|line| line.contains("look like an outage")));
    assert!(world.log.iter().any(|line| line.contains("batch 1 has been unfinished for")));
}

#[test]
fn a_long_run_of_bad_records_among_good_ones_is_no_outage() {
    let poison = (100..400).collect();
    let scenario = Scenario { poison, partitions: 1, batch_size: 1000, ..Scenario::calm(500) };
    let mut world = World::new(&scenario);
    assert_eq!(world.run_until(|world| world.elapsed > Duration::from_secs(600)), Ok(()));
    assert_eq!(world.stores.letters.len(), 300);
}

#[test]
fn a_failed_commit_charges_no_record() {
    let scenario =
        Scenario { mishaps: 0.1, aggregates: true, attempts: Some(1), ..Scenario::calm(1000) };
    let world = run(&scenario);
    assert!(replays(&world) > 0 && world.stores.letters.is_empty());
}

#[test]
fn a_bad_record_with_no_dead_letters_stops_the_run_after_the_batches_before_it() {
    let scenario = Scenario {
        dead_letters: false,
        rejects: [250].into(),
        partitions: 1,
        ..Scenario::calm(1000)
    };
    let mut world = World::new(&scenario);
    let why = world.run().unwrap_err();
    assert!(why.contains("t partition 0 offset 500 was rejected by step"), "{why}");
    assert!((1..=500).contains(&world.stores.offsets[&0]));
}

#[test]
fn a_journalled_batch_whose_records_are_gone_stops_the_run() {
    let scenario = Scenario::calm(1000);
    let mut world = World::new(&scenario);
    world.run_until(|world| !world.stores.attempts.is_empty()).unwrap();
    world.strike(Fault::HostKill);
    world.topic.expired = 5;
    let why = world.run().unwrap_err();
    assert!(why.contains("batch 1 cannot be replayed"), "{why}");
    assert!(world.stores.finished.is_empty());
}

#[test]
fn staged_tuples_go_to_disk_past_their_limit() {
    let peak = |staging_bytes| {
        let scenario = Scenario { staging_bytes, fan_out: 200, table: true, ..Scenario::calm(300) };
        let world = run(&scenario);
        (world.spilled > 0, world.most_bytes)
    };
    let ((spilled, little), (spilled_too, much)) = (peak(10_000), peak(1 << 30));
    assert!(spilled && !spilled_too && little * 3 < much, "{little} and {much}");
}

#[test]
fn the_watermark_follows_the_slowest_partition_and_then_the_time() {
    let scenario = Scenario { lasts: Duration::from_secs(10), ..Scenario::calm(900) };
    let batches = run(&scenario).stores.finished;
    let reached = event_time(897).epoch_ms();
    let (of_records, idle) =
        batches.split_at(batches.partition_point(|it| it.watermark_ms <= reached));
    assert_eq!(of_records.last().unwrap().watermark_ms, reached);
    assert!(idle.len() > 10, "an idle input gives empty batches");
    assert!(idle.iter().all(|batch| batch.watermark_ms == batch.time_ms - 5000));
}

#[test]
fn a_bolt_can_be_restarted_while_its_batch_keeps_failing() {
    let scenario = Scenario { attempts: None, poison: [5].into(), ..Scenario::calm(300) };
    let mut world = World::new(&scenario);
    world.run_until(|world| world.elapsed > Duration::from_secs(20)).unwrap();
    world.tell(Event::Control(RequestId(0), ControlCommand::Restart(world.id("step"))));
    world
        .run_until(|world| world.log.iter().any(|line| line.contains("has restarted 2 tasks")))
        .unwrap();
    assert!(world.elapsed < Duration::from_secs(25));
}

#[test]
fn a_paused_topology_cuts_no_batch_until_it_is_resumed() {
    let scenario = Scenario { arrival: Duration::from_secs(5), ..Scenario::calm(1000) };
    let mut world = World::new(&scenario);
    world.tell(Event::Control(RequestId(0), ControlCommand::Pause(None)));
    world.run_until(|world| world.elapsed > Duration::from_secs(10)).unwrap();
    assert!(world.stores.finished.is_empty());
    world.tell(Event::Control(RequestId(1), ControlCommand::Resume(None)));
    assert_eq!(world.run(), Ok(()));
}
