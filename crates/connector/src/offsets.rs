//! The offsets that the journal shares with the sources under `exactly_once`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::thread::lock;

/// A topic and the number of one of its partitions. A file counts as partition 0 of its name.
pub type TopicPartition = (String, i32);
/// An offset for each partition.
pub type Offsets = BTreeMap<TopicPartition, i64>;

/// One spout's next offsets after the last finished batch. Clones share their offsets.
#[derive(Debug, Clone, Default)]
pub struct JournalOffsets(Arc<Mutex<Offsets>>);

impl JournalOffsets {
    /// The offsets as they are now.
    pub fn get(&self) -> Offsets {
        lock(&self.0).clone()
    }

    /// Sets the offsets of these partitions, and leaves the others as they are.
    pub fn advance(&self, moved: Offsets) {
        lock(&self.0).extend(moved);
    }
}
