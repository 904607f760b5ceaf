//! What the processes of one host are sent: their keys, their origins and their rate.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use polybolt_core::plan::Grouping;
use polybolt_core::{Carried, Delivery};

use super::{Rule, Verdict};
use crate::ms;
use crate::scenario::Scenario;
use crate::tuple::{Place, Tuple, numbers};

#[derive(Debug, Default)]
pub struct Tasks {
    started: usize,
    alive: BTreeSet<usize>,
    /// The process of a keyed bolt that was last sent a key.
    owners: BTreeMap<(usize, u64), usize>,
    /// When the handler of each bolt with a rate limit ran.
    pub calls: BTreeMap<usize, Vec<Duration>>,
}

impl Tasks {
    /// Returns a number for the new process.
    pub fn start(&mut self) -> usize {
        self.started += 1;
        self.alive.insert(self.started);
        self.started
    }

    pub fn end(&mut self, process: usize) {
        self.alive.remove(&process);
    }

    pub fn send(
        &mut self,
        scenario: &Scenario,
        (node, process): (usize, usize),
        delivery: &Delivery,
        origins: &[Option<Carried>],
        verdict: &mut Verdict,
    ) {
        if let Some(Grouping::Fields(fields)) = scenario.nodes[node].grouping() {
            for key in delivery.tuples().map(|tuple| numbers(tuple)[fields[0]]) {
                let before = self.owners.insert((node, key), process);
                let is_split = before.is_some_and(|it| it != process && self.alive.contains(&it));
                verdict.require(!is_split, Rule::KeyInOneProcess, || {
                    format!("two processes of bolt{node} have had the key {key}")
                });
            }
        }
        for (tuple, origin) in delivery.tuples().map(Tuple::decode).zip(origins) {
            let origin = origin.as_deref().map(record_in);
            let is_own = tuple.place == Place::Own && !tuple.id.is_derived();
            verdict.require(!is_own || origin == Some(tuple.id.record), Rule::Origins, || {
                format!("bolt{node} got {tuple:?} with the origin {origin:?}")
            });
        }
    }

    pub fn call(&mut self, scenario: &Scenario, node: usize, verdict: &mut Verdict) {
        let Some(limit) = scenario.nodes[node].rate_limit else { return };
        let (now, calls) = (verdict.now, self.calls.entry(node).or_default());
        calls.push(now);
        let is_kept = calls.iter().rev().nth(limit).is_none_or(|&then| now - then >= ms(1000));
        verdict.require(is_kept, Rule::RateLimit, || format!("bolt{node} was called too often"));
    }
}

/// An origin is a map of one entry, whose value is the record's number.
fn record_in(mut origin: &[u8]) -> u64 {
    rmp::decode::read_map_len(&mut origin).expect("a map");
    let (_, mut value) = rmp::decode::read_str_from_slice(origin).expect("a key");
    rmp::decode::read_int(&mut value).expect("a number")
}
