//! What a run leaves for a named test to look at.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use polybolt_core::{Reply, Snapshot};

#[derive(Debug, Default)]
pub struct History {
    /// The engines' notices, and the faults.
    pub log: Vec<String>,
    /// When each bolt was sent a tuple of which record.
    pub deliveries: Vec<(Duration, usize, u64)>,
    /// How many of those came with an origin.
    pub origins: usize,
    /// For each bolt and task, the records that it was sent.
    pub shares: BTreeMap<(usize, u32), BTreeSet<u64>>,
    /// When a record was asked to be tried later, and for how long.
    pub postponed: Vec<(Duration, u64, Duration)>,
    /// The bolts in the order in which their tasks were closed, with the ticks that each had had.
    pub closes: Vec<(usize, usize)>,
    pub replies: Vec<(Duration, Reply)>,
    /// Of the first host, one for each that the scenario asks for.
    pub snapshots: Vec<Snapshot>,
    /// Of the host that ended last.
    pub last_snapshot: Snapshot,
    /// Why a host failed.
    pub failure: Option<String>,
    pub spills: usize,
    /// Hosts started.
    pub lives: u32,
}

impl History {
    pub fn has_logged(&self, words: &str) -> bool {
        self.log.iter().any(|line| line.contains(words))
    }
}
