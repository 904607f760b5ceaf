//! Whether a host has had cause to open a breaker.

use std::collections::{BTreeMap, BTreeSet};

use polybolt_core::{Detail, Snapshot};

use super::{Rule, Verdict};
use crate::scenario::Scenario;
use crate::tuple::Tuple;

/// Failures in a row at each bolt of one host, in the order of the handlers' calls.
#[derive(Debug, Default)]
pub struct Streaks {
    failing: BTreeMap<usize, BTreeSet<(u64, u64)>>,
    longest: usize,
    /// Tuples kept past `hold_timeout`. The host fails them at a moment of its own, so in any streak.
    kept: usize,
    /// Something has failed since the breakers were last looked at.
    is_unchecked: bool,
}

impl Streaks {
    pub fn failed(&mut self, scenario: &Scenario, node: usize, tuple: Tuple) {
        self.is_unchecked = true;
        if tuple.attempt == 1 {
            let failing = self.failing.entry(node).or_default();
            // After a hop, an aggregator or a state, each tuple counts as a record.
            let stands_alone = scenario.cluster || tuple.id.is_derived();
            let which = if stands_alone { failing.len() as u64 } else { tuple.epoch };
            failing.insert((tuple.id.record, which));
            self.longest = self.longest.max(failing.len());
        }
    }

    pub fn kept(&mut self) {
        self.kept += 1;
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
        if std::mem::take(&mut self.is_unchecked) && self.longest + self.kept < scenario.breaker {
            verdict.require(!Self::is_open(&snapshot()), Rule::BreakerNeedsCause, || {
                format!("a breaker is open, and at most {} records failed in a row", self.longest)
            });
        }
    }

    pub fn is_open(snapshot: &Snapshot) -> bool {
        let mut components = snapshot.components.iter();
        components.any(|it| matches!(&it.detail, Detail::Spout(spout) if spout.breaker_open))
    }
}
