//! How large a batch may be, so that its Kafka transaction ends in time.

use std::time::Duration;

use polybolt_core::plan::ExactlyOnce;

use crate::dataflow::Load;

/// A journalled batch cannot be cut again, so the first are small.
const FIRST_BYTES: usize = 4 << 20;
/// Batches grow after a transaction that was quicker than this, and shrink after one that failed
/// later.
const QUICK: Duration = Duration::from_secs(1);
const SLOW: Duration = Duration::from_secs(10);
/// A transaction that writes less is blamed on its size only if it fails twice.
const LARGE_BYTES: usize = 256 << 10;

/// One batch's Kafka transaction.
#[derive(Debug, Clone, Copy)]
pub struct Trial {
    pub records: Load,
    /// What it wrote to topics.
    pub written_bytes: usize,
    pub took: Duration,
}

#[derive(Debug)]
pub struct Sizer {
    most: Load,
    limit: Load,
    /// The last transaction failed.
    has_failed: bool,
}

impl Sizer {
    pub fn new(settings: &ExactlyOnce, writes_topics: bool) -> Self {
        let most = Load { tuples: settings.batch_size, bytes: settings.batch_bytes };
        let bytes = if writes_topics { FIRST_BYTES.min(most.bytes) } else { most.bytes };
        Self { most, limit: Load { bytes, ..most }, has_failed: false }
    }

    /// What a batch has room for, given its records and what it has staged for topics.
    pub fn room(&self, records: Load, written_bytes: usize) -> Load {
        // Only a limit that was found, and not the user's, is about the transaction.
        let is_found = self.limit.bytes < self.most.bytes;
        let bytes = records.bytes.max(if is_found { written_bytes } else { 0 });
        self.limit.minus(Load { bytes, ..records })
    }

    pub fn committed(&mut self, trial: Trial) {
        self.has_failed = false;
        if trial.took < QUICK {
            self.limit.tuples =
                self.limit.tuples.max(trial.records.tuples * 2).min(self.most.tuples);
            self.limit.bytes = self.limit.bytes.max(trial.bytes() * 2).min(self.most.bytes);
        } else if trial.took > SLOW && trial.written_bytes >= LARGE_BYTES {
            self.shrink(trial, 2);
        }
    }

    /// Returns whether the batch was too large, as far as that can be known.
    pub fn failed(&mut self, trial: Trial) -> bool {
        let is_again = std::mem::replace(&mut self.has_failed, true);
        let is_suspect = is_again || trial.took >= QUICK && trial.written_bytes >= LARGE_BYTES;
        is_suspect && self.shrink(trial, 4)
    }

    fn shrink(&mut self, trial: Trial, by: usize) -> bool {
        let can_shrink = trial.written_bytes > 0 && trial.records.tuples > 1;
        if can_shrink {
            let smaller = Load {
                tuples: trial.records.tuples.div_ceil(by),
                bytes: trial.bytes().div_ceil(by),
            };
            self.limit = self.limit.min(smaller);
        }
        can_shrink
    }
}

impl Trial {
    fn bytes(self) -> usize {
        self.records.bytes.max(self.written_bytes)
    }
}
