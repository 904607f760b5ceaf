//! The plain sequential run: one tuple at a time, depth first, with nothing going wrong by chance.

use std::collections::BTreeMap;

use polybolt_core::Txid;
use polybolt_core::plan::Grouping;

use crate::scenario::{Flaw, Node, Role, SPOUT, Scenario, Totals};
use crate::tuple::Identity;

/// Where a tuple leaves the stateless bolts of its stage.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum End {
    /// A sink or a stateful bolt.
    Node(usize),
    /// The repartition topic of this node.
    Hop(usize),
}

#[derive(Debug)]
pub struct Run<'a> {
    scenario: &'a Scenario,
    pub arrivals: BTreeMap<End, Vec<Identity>>,
    /// Each bad tuple that was met, and where.
    pub flaws: Vec<(usize, Identity, Flaw)>,
    /// The tuples that these nodes are not to get, and how often each was kept from its node.
    pub withheld: BTreeMap<(usize, Identity), usize>,
}

impl<'a> Run<'a> {
    pub fn new(scenario: &'a Scenario) -> Self {
        Self { scenario, arrivals: BTreeMap::new(), flaws: Vec::new(), withheld: BTreeMap::new() }
    }

    /// What comes of one record, or of one tuple for `receiver`, as far as the next ends.
    pub fn of(scenario: &'a Scenario, receiver: Option<usize>, tuple: Identity) -> Self {
        let mut run = Self::new(scenario);
        match receiver {
            Some(node) => run.deliver(node, tuple),
            None => run.emit(SPOUT, tuple),
        }
        run
    }

    /// Runs a batch to its sinks. `totals` has what each state has stored.
    pub fn batch(&mut self, txid: Txid, records: &[u64], totals: &mut BTreeMap<usize, Totals>) {
        for &record in records {
            self.emit(SPOUT, self.scenario.tuple_of(record));
        }
        for (index, node) in self.scenario.nodes.iter().enumerate().filter(|it| it.1.is_stateful())
        {
            let share = self.arrivals.entry(End::Node(index)).or_default();
            let results = if node.role == Role::Aggregator {
                node.aggregate(txid, share)
            } else if node.role == Role::Keyed {
                let totals = totals.entry(index).or_default();
                share.iter().map(|&it| Node::count(totals.entry(it.key).or_default(), it)).collect()
            } else {
                let totals = totals.entry(index).or_default();
                Node::update(totals, share);
                Node::report(txid, totals, share)
            };
            results.into_iter().for_each(|result| self.fan_out(index, result));
        }
    }

    fn fan_out(&mut self, node: usize, tuple: Identity) {
        for index in 0..self.scenario.nodes[node].fan_out {
            self.emit(node, tuple.step(node, index));
        }
    }

    fn emit(&mut self, from: usize, tuple: Identity) {
        let scenario = self.scenario;
        for (to, grouping) in scenario.subscribers(from) {
            match grouping {
                _ if scenario.nodes[to].is_drain() => {}
                _ if scenario.hops(grouping) => self.arrive(End::Hop(to), tuple),
                Grouping::All => {
                    (0..scenario.fewest_tasks(to)).for_each(|_| self.deliver(to, tuple))
                }
                _ => self.deliver(to, tuple),
            }
        }
    }

    fn deliver(&mut self, to: usize, tuple: Identity) {
        if let Some(times) = self.withheld.get_mut(&(to, tuple)) {
            *times += 1;
            return;
        }
        let node = &self.scenario.nodes[to];
        self.flaws.extend(node.flaw(tuple).map(|flaw| (to, tuple, flaw)));
        if node.is_sink() || node.is_stateful() {
            self.arrive(End::Node(to), tuple);
        } else {
            self.fan_out(to, tuple);
        }
    }

    fn arrive(&mut self, end: End, tuple: Identity) {
        self.arrivals.entry(end).or_default().push(tuple);
    }
}
