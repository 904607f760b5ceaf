//! Whether a host has had cause to open a breaker: so many different records have failed at their
//! first attempt, one after another either at one bolt or in the input.

use std::collections::{BTreeMap, BTreeSet};

use polybolt_core::{Detail, Snapshot};

use super::{Rule, Verdict};
use crate::scenario::Scenario;
use crate::tuple::{Place, Tuple};

/// The most failures that one host can have seen in a row.
#[derive(Debug, Default)]
pub struct Streaks {
    /// At each bolt since its last success, in the order of the handlers' calls.
    failing: BTreeMap<usize, BTreeSet<(u64, u64)>>,
    longest: usize,
    /// For each reading of a partition: the records that have failed, and the most neighbours.
    stretches: BTreeMap<(u64, u64), (BTreeSet<u64>, usize)>,
    /// Failures that may be part of any streak, as only the host knows their moment or their record.
    loose: usize,
    /// The attempt that each record showed at its first failure in each reading. It is higher than 1
    /// in a journalled batch.
    first_attempts: BTreeMap<(u64, u64), u64>,
    /// Something has failed since the breakers were last looked at.
    is_unchecked: bool,
}

impl Streaks {
    pub fn failed(&mut self, scenario: &Scenario, node: usize, tuple: Tuple) {
        self.is_unchecked = true;
        let first =
            self.first_attempts.entry((tuple.id.record, tuple.epoch)).or_insert(tuple.attempt);
        if tuple.attempt > *first || self.most() >= scenario.breaker {
            return;
        }
        if scenario.cluster || tuple.id.is_derived() || tuple.place != Place::Own {
            self.loose += 1;
            return;
        }
        let (record, partition) = (tuple.id.record, scenario.partition_of(tuple.id.record));
        let failing = self.failing.entry(node).or_default();
        failing.insert((record, tuple.epoch));
        self.longest = self.longest.max(failing.len());

        let (failed, longest) = self.stretches.entry((partition, tuple.epoch)).or_default();
        failed.insert(record);
        let is_sent = |it: &u64| {
            scenario.partition_of(*it) == partition
                && !scenario.skipped.contains(it)
                && !scenario.undecodable.contains(it)
        };
        let before = (0..record).rev().filter(is_sent).take_while(|it| failed.contains(it));
        let after = (record..scenario.records).filter(is_sent).take_while(|it| failed.contains(it));
        *longest = (*longest).max(before.count() + after.count());
    }

    /// A tuple is kept past `hold_timeout`.
    pub fn kept(&mut self) {
        self.loose += 1;
    }

    pub fn succeeded(&mut self, node: usize) {
        self.failing.remove(&node);
    }

    /// Takes a snapshot only if a breaker could have opened with no cause.
    pub fn check(
        &mut self,
        scenario: &Scenario,
        snapshot: impl FnOnce() -> Snapshot,
        verdict: &mut Verdict,
    ) {
        if std::mem::take(&mut self.is_unchecked) && self.most() < scenario.breaker {
            verdict.require(!Self::is_open(&snapshot()), Rule::BreakerNeedsCause, || {
                format!("a breaker is open, and at most {} records failed in a row", self.most())
            });
        }
    }

    pub fn is_open(snapshot: &Snapshot) -> bool {
        let mut components = snapshot.components.iter();
        components.any(|it| matches!(&it.detail, Detail::Spout(spout) if spout.breaker_open))
    }

    /// A source may mix its partitions in any way, so their stretches add up.
    fn most(&self) -> usize {
        let in_the_input = self.stretches.values().map(|(_, longest)| longest).sum();
        self.longest.max(in_the_input) + self.loose
    }
}
