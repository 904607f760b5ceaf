//! Telling the `complete`s of batches from tuples, with which they share their ids.

use std::ops::Range;

use polybolt_core::TupleId;

/// The ids of a task's latest `complete`s. They are held like tuples, but are not
/// counted as such.
#[derive(Debug, Default)]
pub struct Completes(Vec<TupleId>);

impl Completes {
    pub fn push(&mut self, id: TupleId) {
        self.0.push(id);
    }

    /// Forgets those below `oldest`, which are answered.
    pub fn forget(&mut self, oldest: TupleId) {
        self.0.retain(|&id| id >= oldest);
    }

    /// How many of `ids` are `complete`s.
    pub fn among(&self, ids: Range<TupleId>) -> usize {
        let below = |end| self.0.partition_point(|&id| id < end);
        below(ids.end).saturating_sub(below(ids.start))
    }
}
