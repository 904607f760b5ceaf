//! State in the host: the rows that the engine writes, and the local copy from which it reads them.
//!
//! A row's key begins with a [`StateId`]. Only the engine knows what the rest of the key and the value mean.

use std::collections::BTreeMap;
use std::error::Error;
use std::fmt;
use std::ops::{ControlFlow, Range};
use std::sync::Arc;

use crate::value::Tuples;

/// Numbers a bolt's state for the life of its journal, from 1. It is big-endian in a row's key. The rows that begin
/// with 0 are the state topic's own.
pub type StateId = u16;

/// No row's key is longer.
pub const MAX_ROW_KEY_BYTES: usize = 48 << 10;

/// The rows that one batch has written or deleted. A key may come twice, and then the later one holds.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Changes {
    /// Keys and values in turn. No row's value is empty, so an empty one is a deletion.
    parts: Tuples,
}

impl Changes {
    /// Adds a row's new value, which is not empty, or its deletion.
    #[inline]
    pub fn push(&mut self, key: &[u8], value: Option<&[u8]>) {
        self.parts.push(key);
        self.parts.push(value.unwrap_or_default());
    }

    /// Each key with its value, in the order written.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&[u8], Option<&[u8]>)> {
        (0..self.len()).map(|at| {
            (self.parts.get(2 * at), Some(self.parts.get(2 * at + 1)).filter(|it| !it.is_empty()))
        })
    }

    /// How many there are.
    pub fn len(&self) -> usize {
        self.parts.len() / 2
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.parts.is_empty()
    }

    /// The bytes of all keys and values.
    pub fn size(&self) -> usize {
        self.parts.size()
    }
}

/// Why the local copy cannot be read.
pub type StoreError = Box<dyn Error + Send + Sync>;

/// Is shown a row's key and value, and says whether to go on.
pub type Visit<'a> = &'a mut dyn FnMut(&[u8], &[u8]) -> ControlFlow<()>;

/// Rows in the order asked for, some at a time: each key, and then its value or nothing. It may end early, as at an error.
pub type Ahead = Box<dyn Iterator<Item = Tuples>>;

/// The local copy of the committed rows. Another thread adds batches to it while it is read.
pub trait Store: fmt::Debug + Send + Sync {
    /// Appends a row's value to `out`, and returns whether there is such a row.
    fn get(&self, key: &[u8], out: &mut Vec<u8>) -> Result<bool, StoreError>;

    /// Shows the rows of a range, in the order of their keys' bytes.
    fn scan(&self, keys: Range<&[u8]>, visit: Visit<'_>) -> Result<(), StoreError>;

    /// Begins to read these rows, while the caller does other work.
    fn read_ahead(self: Arc<Self>, keys: Tuples) -> Ahead;
}

/// The state as of the last finished batch.
#[derive(Debug, Clone)]
pub struct Restored {
    /// Its rows.
    pub store: Arc<dyn Store>,
    /// The id of each bolt's state, by the bolt's name.
    pub ids: BTreeMap<String, StateId>,
    /// The most bytes that the state topic takes in a row's key and value together.
    pub max_row_bytes: usize,
}

impl PartialEq for Restored {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.store, &other.store) && self.ids == other.ids
    }
}

impl Eq for Restored {}

/// How far the local copy is behind the state topic.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Restoring {
    /// Offsets that have been read since it began.
    pub done: u64,
    /// Offsets that are left. The restore is over at 0.
    pub left: u64,
    /// How long those may take, once that can be told.
    pub time_left: Option<std::time::Duration>,
}
