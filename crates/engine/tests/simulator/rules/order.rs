//! The order in which tuples must come: by record, and then by the emits that led to them.

use std::collections::BTreeMap;

use polybolt_core::plan::Grouping;

use super::{End, Rule, Verdict};
use crate::scenario::{Role, SPOUT, Scenario};
use crate::tuple::{Place, Tuple, mix};

/// Tuples that must never go back.
#[derive(Debug, Default)]
struct Line {
    rank: (u64, u64),
    /// Those of the latest record.
    latest: Vec<Tuple>,
}

impl Line {
    /// Returns a tuple that has come already and should follow this one, if there is any.
    fn overtaker(&mut self, scenario: &Scenario, rank: (u64, u64), tuple: Tuple) -> Option<Tuple> {
        if rank < self.rank {
            return self.latest.last().copied();
        }
        if rank > std::mem::replace(&mut self.rank, rank) {
            self.latest.clear();
        }
        let follows = |other: &Tuple| {
            (tuple.place, other.place) == (Place::Own, Place::Own)
                && tuple.id.is_emitted_before(other.id)
                && !may_have_forked(scenario, tuple, *other)
        };
        let found = self.latest.iter().copied().find(follows);
        self.latest.push(tuple);
        found
    }
}

/// A broadcast is a fork too. Two tuples may come from different copies, which look alike.
fn may_have_forked(scenario: &Scenario, a: Tuple, b: Tuple) -> bool {
    let common = a.id.steps().zip(b.id.steps()).take_while(|(a, b)| a == b).count();
    let gets_copies =
        |node: usize| scenario.nodes[node].inputs.iter().any(|(_, how)| *how == Grouping::All);
    // The path of a derived tuple begins at its stateful bolt.
    let unseen = a.id.steps().next().filter(|_| a.id.is_derived()).map_or(0, |(first, _)| first);
    (0..unseen).chain(a.id.steps().take(common + 1).map(|(node, _)| node)).any(gets_copies)
}

/// What tuples share if they are ordered among one another.
#[derive(Debug, PartialEq, Eq, PartialOrd, Ord)]
struct Lane {
    end: End,
    key: u64,
    is_derived: bool,
    /// A keyed bolt's tuples go by their own numbers, and not by batches.
    keyed: Option<usize>,
    /// Nothing orders two topics, so tuples must have come through the same hops.
    hops: u64,
    epoch: u64,
}

/// The order of each source key at keyed sinks and hops.
#[derive(Debug, Default)]
pub struct KeyOrder {
    lines: BTreeMap<Lane, Line>,
}

impl KeyOrder {
    /// Takes the next tuple for `end`, and says how it is out of order, if it is.
    pub fn admit(&mut self, scenario: &Scenario, end: End, tuple: Tuple) -> Result<(), String> {
        let (End::Node(node) | End::Hop(node)) = end;
        let Some(record) = tuple.ordered_by().filter(|_| scenario.leads_to_order(node)) else {
            return Ok(());
        };
        let is_derived = tuple.id.is_derived();
        let key = if is_derived { tuple.id.key } else { scenario.tuple_of(record).key };
        let hops = hops_passed(scenario, tuple, node);
        let first = tuple.id.steps().next().map(|(node, _)| node);
        let keyed = first.filter(|&node| scenario.nodes[node].role == Role::Keyed);
        let line = self.lines.entry(Lane { end, key, is_derived, keyed, hops, epoch: tuple.epoch });
        match line.or_default().overtaker(scenario, (0, record), tuple) {
            Some(other) => Err(format!("{end:?} got {tuple:?} after {other:?}, of key {key}")),
            None => Ok(()),
        }
    }
}

fn hops_passed(scenario: &Scenario, tuple: Tuple, last: usize) -> u64 {
    let (mut from, mut hops) = (SPOUT, 0);
    for to in tuple.id.steps().map(|(node, _)| node).chain([last]) {
        if scenario.nodes[to].grouping_from(from).is_some_and(|how| scenario.hops(how)) {
            hops = mix(hops, (from << 8 | to) as u64);
        }
        from = to;
    }
    hops
}

/// An aggregator or a state gets the tuples of records by partition, then by offset.
pub fn check_share(scenario: &Scenario, node: usize, share: &[Tuple], verdict: &mut Verdict) {
    let mut line = Line::default();
    for &tuple in share.iter().filter(|tuple| !tuple.id.is_derived()) {
        let Some(record) = tuple.ordered_by() else { continue };
        if let Some(other) =
            line.overtaker(scenario, (scenario.partition_of(record), record), tuple)
        {
            verdict.broke(Rule::ShareOrder, || format!("bolt{node} got {tuple:?} after {other:?}"));
        }
    }
}
