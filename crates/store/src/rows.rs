//! What the engine reads: the recent rows, and under them the tree.

use std::fmt;
use std::ops::Range;
use std::sync::{Arc, Mutex};

use polybolt_connector::lock;
use polybolt_core::state::{Ahead, Changes, Store, StoreError, Visit};
use polybolt_core::value::Tuples;

use crate::ahead;
use crate::error::Result;
use crate::recent::Recent;
use crate::tree::Tree;

/// Only one thread may add and flush.
pub struct Rows {
    recent: Mutex<Recent>,
    /// The most memory for the recent rows.
    pub limit: usize,
    pub tree: Tree,
}

impl Rows {
    pub fn new(tree: Tree, limit: usize) -> Self {
        Self { recent: Mutex::new(Recent::new(limit)), limit, tree }
    }

    pub fn add(&self, changes: &Changes) {
        let mut recent = self.recent();
        recent.add(changes);
        *lock(&self.recent) = recent;
    }

    pub fn is_full(&self) -> bool {
        lock(&self.recent).bytes() >= self.limit
    }

    /// Moves the recent rows to the tree.
    pub fn flush(&self, checkpoint: &[u8]) -> Result<()> {
        self.tree.add(self.recent().from(&[]), checkpoint)?;
        *lock(&self.recent) = Recent::new(self.limit);
        Ok(())
    }

    fn recent(&self) -> Recent {
        lock(&self.recent).clone()
    }
}

impl Store for Rows {
    fn get(&self, key: &[u8], out: &mut Vec<u8>) -> Result<bool, StoreError> {
        if let Some(value) = lock(&self.recent).get(key) {
            out.extend_from_slice(value);
            return Ok(!value.is_empty());
        }
        Ok(self.tree.get(key)?.map(|value| out.extend_from_slice(&value)).is_some())
    }

    fn scan(&self, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<(), StoreError> {
        if keys.start >= keys.end {
            return Ok(());
        }
        // The recent rows are taken first, so that a flush meanwhile hides none.
        let recent = self.recent();
        let mut newer = recent.from(keys.start).take_while(|row| row.0 < keys.end).peekable();
        let mut stops_at =
            |key: &[u8], value: &[u8]| !value.is_empty() && visit(key, value).is_break();
        for row in self.tree.range(keys.clone()) {
            let ((key, value), mut is_replaced) = (row?, false);
            while let Some(new) = newer.next_if(|new| *new.0 <= *key) {
                is_replaced = *new.0 == *key;
                if stops_at(new.0, new.1) {
                    return Ok(());
                }
            }
            if !is_replaced && stops_at(&key, &value) {
                return Ok(());
            }
        }
        newer.any(|(key, value)| stops_at(key, value));
        Ok(())
    }

    fn read_ahead(self: Arc<Self>, keys: Tuples) -> Ahead {
        ahead::start(self, keys)
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rows in {}", self.tree.folder.path.display())
    }
}
