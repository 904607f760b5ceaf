//! The offsets that the journal shares with the sources under `exactly_once`.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex};

use crate::thread::lock;

/// The next offset of each topic and partition. A file counts as partition 0 of its name.
type Offsets = BTreeMap<(String, i32), i64>;

/// Where one spout stands after the last finished batch. Clones share their offsets.
#[derive(Debug, Clone, Default)]
pub struct JournalOffsets(Arc<Mutex<Offsets>>);

impl JournalOffsets {
    /// The offsets as they are now.
    pub fn get(&self) -> Offsets {
        lock(&self.0).clone()
    }

    /// Moves these partitions, and leaves the others where they are.
    pub fn advance(&self, moved: Offsets) {
        lock(&self.0).extend(moved);
    }
}
