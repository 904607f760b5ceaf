//! The engine under crashes, stalls, double and late acks, rebalances, outages and signals, with no process and no clock.
//!
//! `SEEDS=10000 cargo test --test simulator` tries more seeds, and `SEED=N` replays one and prints its log.
#![cfg(test)]

mod batches;
mod behaviour;
mod books;
mod child;
mod planted;
mod scenario;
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
    let replay = setting("SEED");
    for seed in replay.map_or(0..setting("SEEDS").unwrap_or(400), |seed| seed..seed + 1) {
        let scenario = Scenario::random(seed);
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
