//! What is known of each unfinished batch while its tuples run.

use std::collections::{BTreeSet, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use polybolt_core::{ComponentId, Origin};

use super::{BisectHints, Order};
use crate::failure::FailureCause;

/// Numbers the batches of this run. Unlike a txid it is not used again after a lost lead.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct BatchId(u64);

impl BatchId {
    /// Of every tuple without `exactly_once`.
    pub const NONE: Self = Self(0);

    pub fn number(self) -> u64 {
        self.0
    }

    pub fn is_some(self) -> bool {
        self != Self::NONE
    }
}

/// The attempts whose tuples must be dropped, by their serial numbers.
#[derive(Debug, Default)]
pub struct Voids {
    single: BTreeSet<u64>,
    ranges: Vec<Range<u64>>,
}

impl Voids {
    #[inline]
    pub fn contains(&self, attempt: u64) -> bool {
        self.single.contains(&attempt) || self.ranges.iter().any(|range| range.contains(&attempt))
    }

    pub fn insert(&mut self, attempt: u64) {
        self.single.insert(attempt);
    }

    pub fn insert_range(&mut self, attempts: Range<u64>) {
        self.ranges.push(attempts);
    }
}

/// A record or a tuple that its batch goes without.
#[derive(Debug)]
pub struct GivenUp {
    pub origin: Origin,
    pub order: Order,
    /// Of a tuple: its receiver and its hash.
    pub tuple: Option<(ComponentId, u64)>,
    pub component: String,
    pub error: String,
    pub attempts: u32,
    /// The sink of dead letters, and the encoded letter.
    pub letter: (ComponentId, Vec<u8>),
}

#[derive(Debug, Default)]
pub struct Tally {
    /// Records and tuples that have neither finished nor been given up.
    pub open: usize,
    pub voids: Voids,
    /// The latest failure since its present depth began.
    pub trouble: Option<Rc<FailureCause>>,
    /// At that depth a bolt has emitted a tuple that belongs to no known record.
    pub has_unanchored: bool,
    /// A store may have committed it, so nothing more can be left out of that depth.
    pub is_sealed: bool,
    pub given_up: Vec<GivenUp>,
    /// How to deliver all that it has at this depth.
    pub hints: BisectHints,
    /// What its records show for the picks `attempt`, less their own, and `received_at`.
    pub earlier_attempts: u32,
    pub time_ms: i64,
}

impl Tally {
    /// Whether it may have a tuple that a failed attempt made, and that no tag shows as such.
    pub fn needs_replay(&self) -> bool {
        self.has_unanchored && self.trouble.is_some()
    }
}

/// The tallies of the unfinished batches, oldest first.
#[derive(Debug, Default)]
pub struct Tallies {
    tallies: VecDeque<(BatchId, Tally)>,
    last: BatchId,
    is_in_use: bool,
    /// The bolts that have ever emitted such a tuple.
    pub unanchored_emitters: BTreeSet<ComponentId>,
}

impl Tallies {
    /// For a run in which every tuple belongs to a batch.
    pub fn in_use() -> Self {
        Self { is_in_use: true, ..Self::default() }
    }

    pub fn is_in_use(&self) -> bool {
        self.is_in_use
    }

    pub fn open(&mut self, tally: Tally) -> BatchId {
        self.last.0 += 1;
        self.tallies.push_back((self.last, tally));
        self.last
    }

    pub fn close(&mut self, batch: BatchId) {
        if let Some(index) = self.index(batch) {
            self.tallies.remove(index);
        }
    }

    /// Whether the batch is committed or abandoned, so that its tuples are of no use.
    pub fn is_over(&self, batch: BatchId) -> bool {
        batch.is_some() && self.index(batch).is_none()
    }

    pub fn get(&self, batch: BatchId) -> Option<&Tally> {
        Some(&self.tallies[self.index(batch)?].1)
    }

    #[inline]
    pub fn get_mut(&mut self, batch: BatchId) -> Option<&mut Tally> {
        let index = self.index(batch)?;
        Some(&mut self.tallies[index].1)
    }

    pub fn add_open(&mut self, batch: BatchId, count: usize) {
        if let Some(tally) = self.get_mut(batch) {
            tally.open += count;
        }
    }

    #[inline]
    pub fn finish_one(&mut self, batch: BatchId) {
        if let Some(tally) = self.get_mut(batch) {
            tally.open -= 1;
        }
    }

    #[inline]
    fn index(&self, batch: BatchId) -> Option<usize> {
        let guess = batch.0.wrapping_sub(self.tallies.front()?.0.0) as usize;
        match self.tallies.get(guess) {
            Some((id, _)) if *id == batch => Some(guess),
            _ => self.tallies.binary_search_by_key(&batch, |(id, _)| *id).ok(),
        }
    }
}
