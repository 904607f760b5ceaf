//! The rows as the latest batch has left them: the local copy, under what that does not have yet.
//!
//! Batches are only ever dropped all together, so no write needs undoing: a new lead begins with a new table.
//! An empty value stands for no row.

use std::collections::{BTreeMap, VecDeque};
use std::ops::{Bound, ControlFlow};

use polybolt_core::Txid;
use polybolt_core::state::{Restored, StoreError};
use polybolt_core::value::Tuples;

use super::ahead::RowsAhead;
use super::cache::Cache;

const LISTED_OVERHEAD: usize = 96;

/// A row that is found by scans.
#[derive(Debug)]
struct Listed {
    txid: Txid,
    value: Box<[u8]>,
}

/// How many of the rows are in memory. State that begins empty and stays small never needs the local copy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Coverage {
    /// All, so a deleted one is simply forgotten.
    Whole,
    /// All, and too many. None may go until the local copy has this batch, and so the forgotten deletions.
    WholeUntil(Txid),
    Partial,
}

#[derive(Debug)]
pub struct Table {
    coverage: Coverage,
    /// The last batch that has begun.
    newest: Txid,
    restored: Restored,
    memory: usize,
    cache: Cache,
    listed: BTreeMap<Box<[u8]>, Listed>,
    listed_bytes: usize,
    /// The listed rows up to this batch have been dropped.
    swept: Txid,
    /// The last batch that the local copy has, and the sizes of the changes after it.
    stored: Txid,
    unstored: VecDeque<(Txid, usize)>,
    /// A read has failed, so nothing that was computed since may be committed.
    failure: Option<StoreError>,
}

impl Table {
    pub fn new(restored: Restored, stored: Txid, memory: usize) -> Self {
        let (cache, listed, unstored) = Default::default();
        let (coverage, newest) = (Coverage::Partial, stored);
        Self {
            coverage,
            newest,
            restored,
            memory,
            cache,
            listed,
            listed_bytes: 0,
            swept: 0,
            stored,
            unstored,
            failure: None,
        }
    }

    /// Call it before the first batch, if no bolt has a row.
    pub fn note_empty(&mut self) {
        self.coverage = Coverage::Whole;
    }

    pub fn restored(&self) -> &Restored {
        &self.restored
    }

    pub fn stored(&self) -> Txid {
        self.stored
    }

    pub fn take_failure(&mut self) -> Option<StoreError> {
        self.failure.take()
    }

    pub fn bytes(&self) -> usize {
        self.cache.bytes() + self.listed_bytes + self.unstored.iter().map(|it| it.1).sum::<usize>()
    }

    /// Whether this batch may begin. If memory is short, it waits until the local copy has the batches before it.
    pub fn admits(&mut self, txid: Txid) -> bool {
        self.newest = self.newest.max(txid);
        self.trim();
        self.bytes() <= self.memory || self.stored + 1 >= txid
    }

    pub fn note_changes(&mut self, txid: Txid, bytes: usize) {
        self.unstored.push_back((txid, bytes));
    }

    pub fn note_stored(&mut self, txid: Txid) {
        self.stored = self.stored.max(txid);
        self.unstored.retain(|it| it.0 > txid);
        self.trim();
    }

    /// Says that the rows with this start and these ends are about to be read.
    pub fn warm<'k>(&self, start: &[u8], ends: impl Iterator<Item = &'k [u8]>) {
        self.cache.warm(start, ends);
    }

    /// Begins to read those of the rows with this start and these ends that are not in memory.
    pub fn read_ahead<'k>(&self, start: &[u8], ends: impl Iterator<Item = &'k [u8]>) -> RowsAhead {
        let (mut keys, mut key) = (Tuples::default(), start.to_vec());
        for end in ends.take_while(|_| self.coverage == Coverage::Partial) {
            key.truncate(start.len());
            key.extend_from_slice(end);
            if self.cache.get(&key).is_none() {
                keys.push(&key);
            }
        }
        RowsAhead::start(&self.restored.store, keys)
    }

    /// Replaces `out` with a row that is only ever read by its key.
    #[inline]
    pub fn read(&mut self, key: &[u8], out: &mut Vec<u8>) {
        out.clear();
        match self.cache.get(key) {
            Some(value) => out.extend_from_slice(value),
            None => self.read_stored(key, out),
        }
    }

    /// Writes such a row. With the txid 0 it is unchanged, and only to be kept at hand.
    #[inline]
    pub fn write(&mut self, key: &[u8], value: &[u8], txid: Txid) {
        match value {
            [] if self.coverage == Coverage::Whole => self.cache.remove(key),
            _ => self.cache.put(key, value, txid),
        }
    }

    pub fn read_listed(&mut self, key: &[u8]) -> Vec<u8> {
        let mut value = Vec::new();
        match self.listed.get(key) {
            Some(row) => value.extend_from_slice(&row.value),
            None => self.read_stored(key, &mut value),
        }
        value
    }

    pub fn write_listed(&mut self, key: &[u8], value: &[u8], txid: Txid) {
        let old = if value.is_empty() && self.coverage == Coverage::Whole {
            self.listed.remove(key)
        } else {
            self.listed_bytes += key.len() + value.len() + LISTED_OVERHEAD;
            self.listed.insert(key.into(), Listed { txid, value: value.into() })
        };
        if let Some(old) = old {
            self.listed_bytes -= key.len() + old.value.len() + LISTED_OVERHEAD;
        }
    }

    /// Shows the listed rows from one key up to another.
    pub fn scan(
        &mut self,
        from: &[u8],
        to: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>,
    ) {
        if from >= to {
            return;
        }
        let range = (Bound::Included(from), Bound::Excluded(to));
        let mut newer = self.listed.range::<[u8], _>(range).peekable();
        let mut show = |key: &[u8], value: &[u8]| match value {
            [] => ControlFlow::Continue(()),
            _ => visit(key, value),
        };
        let mut flow = ControlFlow::Continue(());
        let mut merge = |key: &[u8], value: &[u8]| {
            while let Some((own, row)) = newer.next_if(|(own, _)| ***own <= *key) {
                show(own, &row.value)?;
                if **own == *key {
                    return ControlFlow::Continue(());
                }
            }
            show(key, value)
        };
        let scanned = match self.coverage {
            Coverage::Partial => self.restored.store.scan(from..to, &mut |key, value| {
                flow = merge(key, value);
                flow
            }),
            _ => Ok(()),
        };
        if flow.is_continue() {
            let _ = newer.try_for_each(|(key, row)| show(key, &row.value));
        }
        self.failure = self.failure.take().or(scanned.err());
    }

    /// Drops from memory what it may, and what it must.
    fn trim(&mut self) {
        self.coverage = match self.coverage {
            Coverage::Whole if self.cache.bytes() + self.listed_bytes > self.memory / 2 => {
                Coverage::WholeUntil(self.newest)
            }
            Coverage::WholeUntil(txid) if txid <= self.stored => Coverage::Partial,
            same => same,
        };
        if self.coverage != Coverage::Partial {
            return;
        }
        if std::mem::replace(&mut self.swept, self.stored) < self.stored {
            for (key, row) in self.listed.extract_if(.., |_, row| row.txid <= self.stored) {
                self.listed_bytes -= key.len() + row.value.len() + LISTED_OVERHEAD;
            }
        }
        self.cache.trim(self.memory.saturating_sub(self.listed_bytes), self.stored);
    }

    fn read_stored(&mut self, key: &[u8], out: &mut Vec<u8>) {
        if self.coverage == Coverage::Partial
            && let Err(error) = self.restored.store.get(key, out)
        {
            self.failure.get_or_insert(error);
        }
    }
}
