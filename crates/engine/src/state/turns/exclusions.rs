//! The calls that an earlier host has given up, which a replay must go without.
//!
//! Half of a call's hash is of its content, and half of its rank. The rank tells equal tuples apart, but may differ in
//! a replay, as after an aggregator with another number of tasks.

use std::collections::BTreeMap;

use polybolt_core::TupleExclusion;
use twox_hash::XxHash3_64;

const RANK: u64 = u32::MAX as u64;

pub fn hash(content: &[&[u8]], rank: &[u8]) -> u64 {
    XxHash3_64::oneshot(&content.concat()) & !RANK | XxHash3_64::oneshot(rank) & RANK
}

/// Each is used once. They go by their hashes, and then in turn.
#[derive(Debug)]
pub struct Exclusions(BTreeMap<(u64, usize), TupleExclusion>);

impl Exclusions {
    pub fn new<'a>(all: impl Iterator<Item = &'a TupleExclusion>) -> Self {
        Self(all.enumerate().map(|(index, it)| ((it.hash, index), it.clone())).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// That of this very call.
    pub fn take(&mut self, hash: u64) -> Option<TupleExclusion> {
        self.take_between(hash, hash)
    }

    /// That of a call with the same content, for one that has failed again.
    pub fn take_alike(&mut self, hash: u64) -> Option<TupleExclusion> {
        self.take_between(hash & !RANK, hash | RANK)
    }

    fn take_between(&mut self, first: u64, last: u64) -> Option<TupleExclusion> {
        self.0.extract_if((first, 0)..=(last, usize::MAX), |_, _| true).next().map(|found| found.1)
    }
}
