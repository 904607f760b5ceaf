//! Particular promises of the engine, each in a scenario of its own. Every rule holds in them too.

mod bad_records;
mod batches;
mod ending;
mod flow;
mod measuring;
mod order;
mod outages;
mod retries;
mod stateful;
mod steering;

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::plan::Grouping;
use polybolt_core::{Detail, Snapshot, SpoutSnapshot, Totals};

use crate::rules::Rule;
use crate::scenario::{Fault, Flaw, Guarantee, Node, Role, SPOUT, Scenario};
use crate::tuple::{KEY_FIELD, RECORD_FIELD};
use crate::world::World;

const STYLES: [Role; 4] = [Role::Plain, Role::Classic, Role::Batching, Role::Keeping];

fn run(scenario: &Scenario) -> World<'_> {
    run_but_for(scenario, None)
}

/// Runs a scenario that asks for the one rule to be broken.
fn run_but_for(scenario: &Scenario, rule: Option<Rule>) -> World<'_> {
    let mut world = World::new(scenario);
    world.run();
    world.verdict.broken.retain(|(broken, _)| Some(*broken) != rule);
    check(scenario, &world);
    world
}

/// Runs a scenario that has no end.
fn run_until(scenario: &Scenario, is_enough: impl Fn(&World) -> bool) -> World<'_> {
    let mut world = World::new(scenario);
    let has_come = world.run_until(is_enough);
    check(scenario, &world);
    assert!(has_come, "the run ended first");
    world
}

fn check(scenario: &Scenario, world: &World) {
    let (log, broken) = (&world.history.log, &world.verdict.broken);
    let last = log[log.len().saturating_sub(20)..].join("\n");
    assert!(broken.is_empty(), "{last}\n{scenario}\n{broken:#?}");
}

/// Why the run fails.
fn failure_of(scenario: &Scenario) -> String {
    run_but_for(scenario, Some(Rule::RunSucceeds)).history.failure.expect("the run to fail")
}

fn at_least_once(records: u64, nodes: Vec<Node>) -> Scenario {
    Scenario::calm(Guarantee::AtLeastOnce, records, nodes)
}

fn exactly_once(records: u64, nodes: Vec<Node>) -> Scenario {
    Scenario { keys: Some(13), ..Scenario::calm(Guarantee::ExactlyOnce, records, nodes) }
}

fn node(role: Role, from: usize, grouping: Grouping, parallelism: usize) -> Node {
    Node { inputs: vec![(from, grouping)], parallelism, ..Node::new(role, from) }
}

/// Two tasks that share the spout's records.
fn first(role: Role) -> Node {
    node(role, SPOUT, Grouping::Shuffle, 2)
}

fn by_record() -> Grouping {
    Grouping::Fields(vec![RECORD_FIELD])
}

fn by_key() -> Grouping {
    Grouping::Fields(vec![KEY_FIELD])
}

fn flawed(node: Node, flaw: Flaw, subjects: impl IntoIterator<Item = u64>) -> Node {
    Node { flaws: subjects.into_iter().map(|subject| (subject, flaw)).collect(), ..node }
}

/// The fault so many times, evenly within this span.
fn spread(fault: Fault, times: u32, span: Duration) -> Vec<(Duration, Fault)> {
    (1..=times).map(|nth| (span * nth / (times + 1), fault)).collect()
}

fn spout_in(snapshot: &Snapshot) -> &SpoutSnapshot {
    let Detail::Spout(spout) = &snapshot.components[SPOUT].detail else { panic!("not a spout") };
    spout
}

impl World<'_> {
    /// The record behind each letter, whether that holds the record or one of its tuples.
    fn given_up(&self) -> Vec<u64> {
        self.letters.written.iter().map(|letter| letter.tuple.record).collect()
    }

    /// Of the host that ended last.
    fn totals(&self, node: usize) -> &Totals {
        &self.history.last_snapshot.components[node].totals
    }

    fn dead(&self) -> Vec<u64> {
        self.letters.records().into_keys().collect()
    }

    /// How many tuples of each record a bolt was sent.
    fn tries(&self, node: usize) -> BTreeMap<u64, usize> {
        let mut tries = BTreeMap::new();
        for &(.., record) in self.history.deliveries.iter().filter(|(_, to, _)| *to == node) {
            *tries.entry(record).or_default() += 1;
        }
        tries
    }

    fn calls(&self, node: usize) -> usize {
        self.tries(node).values().sum()
    }

    /// No tuple that was written came from a later attempt.
    fn has_only_first_attempts(&self) -> bool {
        self.writes.log.iter().all(|(_, tuple)| tuple.attempt == 1)
    }
}
