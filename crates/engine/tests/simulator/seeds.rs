//! Random scenarios under both guarantees.

use std::collections::BTreeMap;
use std::panic::{self, AssertUnwindSafe};

use crate::rules::Rule;
use crate::scenario::{Guarantee, Scenario};
use crate::setting;
use crate::world::World;

const DEFAULT_SEEDS: u64 = 400;
/// How many seeds are named for each broken rule.
const SHOWN: usize = 8;

#[test]
fn no_seed_breaks_a_rule_at_least_once() {
    try_seeds(Guarantee::AtLeastOnce);
}

#[test]
fn no_seed_breaks_a_rule_exactly_once() {
    try_seeds(Guarantee::ExactlyOnce);
}

#[test]
fn a_seed_replays_exactly() {
    for (seed, guarantee) in (0..10).flat_map(|seed| Guarantee::BOTH.map(|it| (seed, it))) {
        let scenario = Scenario::random(seed, guarantee);
        let run = || {
            let mut world = World::new(&scenario);
            world.run();
            (world.now, world.history.log, world.history.deliveries)
        };
        assert!(run() == run(), "SEED={seed} ran in two ways under {guarantee:?}");
    }
}

/// Tries them all, and reports each broken rule with its smallest scenarios first.
fn try_seeds(guarantee: Guarantee) {
    let replay = setting("SEED");
    let mut broken: BTreeMap<Rule, Vec<(u64, u64, String)>> = BTreeMap::new();
    for seed in replay.map_or(0..setting("SEEDS").unwrap_or(DEFAULT_SEEDS), |seed| seed..seed + 1) {
        let scenario = Scenario::random(seed, guarantee);
        let mut world = World::new(&scenario);
        if panic::catch_unwind(AssertUnwindSafe(|| world.run())).is_err() {
            world.verdict.broke(Rule::NoPanic, || "see its message above".to_owned());
        }
        if replay.is_some() {
            println!("{}\n{scenario}", world.history.log.join("\n"));
        }
        let size = scenario.records * scenario.nodes.len() as u64;
        for (rule, how) in world.verdict.broken {
            broken.entry(rule).or_default().push((size, seed, how));
        }
    }
    let describe = |(rule, mut seeds): (Rule, Vec<(u64, u64, String)>)| {
        seeds.sort();
        let shown: Vec<_> = seeds.iter().take(SHOWN).map(|(_, seed, _)| seed).collect();
        let (_, seed, how) = &seeds[0];
        format!("{rule:?}, by {} seeds such as {shown:?}\n    SEED={seed}: {how}", seeds.len())
    };
    let report: Vec<_> = broken.into_iter().map(describe).collect();
    assert!(report.is_empty(), "broken under {guarantee:?}:\n{}", report.join("\n"));
}
