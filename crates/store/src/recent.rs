//! The rows that are not in the tree yet, as a few sorted runs. Readers keep the runs that they began with.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};

use polybolt_core::state::Changes;
use polybolt_core::value::Tuples;
use twox_hash::XxHash3_64;

use crate::sorted::{Row, sorted};

/// What a row takes in a run beside its bytes.
const ROW_OVERHEAD: usize = 2 * size_of::<usize>();
/// That is about 20 bits for each small row.
const BYTES_PER_WORD: usize = 128;

/// Keys and values in turn. An empty value is a deletion.
struct Run(Tuples);

impl Run {
    fn of<'a>(rows: impl Iterator<Item = Row<'a>>, most: usize, bytes: usize) -> Self {
        let mut parts = Tuples::with_capacity(2 * most, bytes);
        rows.flat_map(<[_; 2]>::from).for_each(|part| parts.push(part));
        Self(parts)
    }

    fn len(&self) -> usize {
        self.0.len() / 2
    }

    fn bytes(&self) -> usize {
        self.0.size() + ROW_OVERHEAD * self.len()
    }

    #[inline]
    fn row(&self, index: usize) -> Option<Row<'_>> {
        (index < self.len()).then(|| (self.0.get(2 * index), self.0.get(2 * index + 1)))
    }

    /// The index of the first row from this key on.
    fn seek(&self, key: &[u8]) -> usize {
        let (mut low, mut high) = (0, self.len());
        while low < high {
            let middle = low.midpoint(high);
            (low, high) =
                if self.0.get(2 * middle) < key { (middle + 1, high) } else { (low, middle) };
        }
        low
    }
}

#[derive(Clone)]
pub struct Recent {
    /// Oldest first. Each has over twice the rows of the next, or is full.
    runs: Vec<Arc<Run>>,
    /// A bit for the hash of each key, which spares most reads the search.
    hashes: Arc<[AtomicU64]>,
    /// A run of this size is full, as a merge takes its memory twice.
    run_bytes: usize,
}

impl Recent {
    /// For rows that take up to so much memory.
    pub fn new(limit: usize) -> Self {
        let hashes = (0..=limit / BYTES_PER_WORD).map(|_| AtomicU64::new(0)).collect();
        Self { runs: Vec::new(), hashes, run_bytes: limit / 4 }
    }

    pub fn bytes(&self) -> usize {
        self.runs.iter().map(|run| run.bytes()).sum()
    }

    pub fn add(&mut self, changes: &Changes) {
        for (word, bit) in changes.iter().map(|(key, _)| self.bit_of(key)) {
            // Only one thread writes, and readers get the runs through a lock.
            word.store(word.load(Ordering::Relaxed) | bit, Ordering::Relaxed);
        }
        self.runs.push(Arc::new(Run::of(sorted(changes), changes.len(), changes.size())));
        while let Some(pair @ [older, newer]) = self.runs.last_chunk()
            && older.len() <= 2 * newer.len()
            && older.bytes() < self.run_bytes
        {
            let (most, bytes) = (older.len() + newer.len(), older.0.size() + newer.0.size());
            let run = Run::of(merged(pair, &[]), most, bytes);
            self.runs.splice(self.runs.len() - 2.., [Arc::new(run)]);
        }
    }

    /// A row's value, which is empty if it is deleted.
    pub fn get(&self, key: &[u8]) -> Option<&[u8]> {
        let (word, bit) = self.bit_of(key);
        let runs = self.runs.iter().rev().take_while(|_| word.load(Ordering::Relaxed) & bit != 0);
        runs.filter_map(|run| run.row(run.seek(key))).find(|row| row.0 == key).map(|row| row.1)
    }

    /// The rows from this key on, in order.
    pub fn from(&self, key: &[u8]) -> impl Iterator<Item = Row<'_>> + use<'_> {
        merged(&self.runs, key)
    }

    #[inline]
    fn bit_of(&self, key: &[u8]) -> (&AtomicU64, u64) {
        let hash = XxHash3_64::oneshot(key);
        (&self.hashes[(hash >> 6) as usize % self.hashes.len()], 1 << (hash & 63))
    }
}

/// The newest version of each row from a key on.
fn merged<'a>(runs: &'a [Arc<Run>], from: &[u8]) -> impl Iterator<Item = Row<'a>> + use<'a> {
    let mut cursors: Vec<_> = runs.iter().rev().map(|run| (&**run, run.seek(from))).collect();
    std::iter::from_fn(move || {
        let mut least: Option<(usize, Row<'a>)> = None;
        for (at, (run, index)) in cursors.iter_mut().enumerate() {
            let Some(row) = run.row(*index) else { continue };
            match least.map(|(_, least)| row.0.cmp(least.0)) {
                None | Some(std::cmp::Ordering::Less) => least = Some((at, row)),
                // A newer run has it too.
                Some(std::cmp::Ordering::Equal) => *index += 1,
                Some(std::cmp::Ordering::Greater) => {}
            }
        }
        let (at, row) = least?;
        cursors[at].1 += 1;
        Some(row)
    })
}
