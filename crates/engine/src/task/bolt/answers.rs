//! What is remembered of the tuples that a task has answered for, or that the host has failed.

use std::collections::BTreeMap;
use std::ops::Range;

use polybolt_core::{Time, TupleId};

use crate::dataflow::Tree;

const REMEMBERED_RANGES: usize = 4096;

/// Classic `fail`s come one by one. Those after an `error` wait here, until it is clear whether a
/// whole batch failed.
#[derive(Debug)]
pub struct PendingFailure {
    pub trees: Vec<Tree>,
    pub error: String,
    pub last_id: TupleId,
    /// On the engine's clock.
    pub complete_at: Time,
}

#[derive(Debug, Default)]
pub struct Answers {
    /// The ends of ranges of failed ids, by their starts. Every id below `forgotten` counts as failed.
    failed: BTreeMap<TupleId, TupleId>,
    forgotten: TupleId,
    /// The host has failed ids below this itself, so a late answer for one is no protocol violation.
    host_failed_below: TupleId,
    acked_below: TupleId,
    /// The handlers below this id had returned before its latest reports.
    returned_below: TupleId,
    has_paired: bool,
}

impl Answers {
    pub fn note_acked(&mut self, end: TupleId) {
        self.acked_below = self.acked_below.max(end);
    }

    /// Whether a later tuple has been acked.
    pub fn is_passed(&self, id: TupleId) -> bool {
        id < self.acked_below
    }

    pub fn note_returned(&mut self, end: TupleId) {
        self.returned_below = end;
    }

    /// Notes a tuple with several anchors. A batch's are all new, and a pair's may be if they are of two spouts.
    pub fn note_join(&mut self, anchors: &[TupleId], has_two_spouts: impl FnOnce() -> bool) {
        self.has_paired = self.has_paired
            || anchors.iter().any(|&id| id < self.returned_below)
            || anchors.len() == 2 && has_two_spouts();
    }

    /// Whether it has joined a tuple with its partner.
    pub fn has_paired(&self) -> bool {
        self.has_paired
    }

    pub fn note_failed(&mut self, ids: Range<TupleId>) {
        match self.failed.range_mut(..=ids.start).next_back() {
            Some((_, end)) if *end >= ids.start => *end = ids.end.max(*end),
            _ => drop(self.failed.insert(ids.start, ids.end)),
        }
        if self.failed.len() > REMEMBERED_RANGES {
            self.forgotten = self.failed.pop_first().map_or(0, |(_, end)| end).max(self.forgotten);
        }
    }

    pub fn note_failed_by_host(&mut self, id: TupleId) {
        self.note_failed(id..id + 1);
        self.host_failed_below = self.host_failed_below.max(id + 1);
    }

    /// Whether this answered tuple failed, so that what is emitted for it must be dropped.
    pub fn has_failed(&self, id: TupleId) -> bool {
        id < self.forgotten
            || self.failed.range(..=id).next_back().is_some_and(|(_, &end)| id < end)
    }

    /// Notes that the host has let go of the ids below `end`.
    pub fn excuse_below(&mut self, end: TupleId) {
        self.host_failed_below = self.host_failed_below.max(end);
    }

    pub fn is_excused(&self, id: TupleId) -> bool {
        id < self.host_failed_below
    }
}
