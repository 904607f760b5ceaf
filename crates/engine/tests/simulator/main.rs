//! The engine under crashes, stalls, double and late acks, rebalances, outages and signals, with no
//! process and no clock.
//!
//! `SEEDS=10000 cargo test -p polybolt-engine --test simulator` tries more seeds, and `SEED=N`
//! replays one and prints its log.
#![cfg(test)]

mod batches;
mod behaviour;
mod child;
mod everyday;
mod observer;
mod oracle;
mod plan;
mod planted;
mod scenario;
mod steering;
mod topic;
mod tuple;
mod world;

use scenario::Scenario;
use world::World;

fn setting(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|number| number.parse().expect("a number"))
}

#[test]
fn no_seed_loses_a_record_outgrows_its_memory_or_stalls() {
    try_seeds(Scenario::random);
}

#[test]
fn nor_does_steering_and_no_seed_breaks_an_order_an_origin_or_a_rate_limit() {
    try_seeds(Scenario::steered);
}

fn try_seeds(scenario: fn(u64) -> Scenario) {
    let replay = setting("SEED");
    for seed in replay.map_or(0..setting("SEEDS").unwrap_or(400), |seed| seed..seed + 1) {
        let scenario = scenario(seed);
        let (result, report) = World::new(&scenario).run(&mut ());
        if replay.is_some() {
            println!("{scenario:?}\n{}", report.log.join("\n"));
        }
        assert_eq!(result, Ok(()), "SEED={seed} replays this");
    }
}

#[test]
fn a_seed_replays_exactly() {
    for seed in 0..10 {
        let log = || World::new(&Scenario::random(seed)).run(&mut ()).1.log;
        assert_eq!(log(), log());
    }
}
