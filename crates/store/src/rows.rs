//! What the engine reads: the recent rows, and under them the tree.

use std::collections::BTreeMap;
use std::fmt;
use std::ops::{Bound, Range};
use std::sync::{Arc, PoisonError, RwLock, RwLockReadGuard, RwLockWriteGuard};

use lsm_tree::{KvPair, Slice};
use polybolt_core::state::{Store, StoreError, Visit};
use twox_hash::XxHash3_64;

use crate::error::Result;
use crate::sorted::Row;
use crate::tree::Tree;

type Recent = Arc<RwLock<RecentRows>>;

/// The rows that are not in the tree yet.
struct RecentRows {
    /// An empty value is a deletion.
    rows: BTreeMap<Slice, Slice>,
    /// A bit for the hash of each key, which spares most reads the search.
    hashes: Vec<u64>,
}

impl RecentRows {
    fn shared(limit: usize) -> Recent {
        let hashes = vec![0; (limit / BYTES_PER_WORD).max(1)];
        Arc::new(RwLock::new(Self { rows: BTreeMap::new(), hashes }))
    }

    #[inline]
    fn bit_of(&self, key: &[u8]) -> (usize, u64) {
        let hash = XxHash3_64::oneshot(key);
        ((hash >> 6) as usize % self.hashes.len(), 1 << (hash & 63))
    }

    fn insert(&mut self, key: &[u8], value: &[u8]) -> Option<Slice> {
        let (word, bit) = self.bit_of(key);
        self.hashes[word] |= bit;
        self.rows.insert(key.into(), value.into())
    }

    fn get(&self, key: &[u8]) -> Option<&Slice> {
        let (word, bit) = self.bit_of(key);
        if self.hashes[word] & bit == 0 { None } else { self.rows.get(key) }
    }
}

/// So many rows are added in one go, which is the longest that a read waits.
const ROWS_PER_LOCK: usize = 128;
/// What an entry takes in a B-tree whose nodes are a little over half full.
const ENTRY_BYTES: usize = 88;
/// A `Slice` holds this much in itself, and anything longer behind a counter.
const INLINE_BYTES: usize = 20;
const ALLOCATION_BYTES: usize = 16;
/// That is about 20 bits for each row.
const BYTES_PER_WORD: usize = 256;

pub struct Rows {
    /// A flush puts another map here, and leaves the old one whole for a scan that has it.
    recent: RwLock<Recent>,
    /// The most memory for the recent rows.
    pub limit: usize,
    pub tree: Tree,
}

impl Rows {
    pub fn new(tree: Tree, limit: usize) -> Self {
        Self { recent: RwLock::new(RecentRows::shared(limit)), limit, tree }
    }

    /// Adds rows to the recent ones, and returns by how much their memory has grown.
    pub fn add<'a>(&self, rows: impl Iterator<Item = Row<'a>>) -> isize {
        let (recent, mut rows, mut growth) = (read(&self.recent).clone(), rows.peekable(), 0);
        while rows.peek().is_some() {
            let mut recent = write(&recent);
            for (key, value) in rows.by_ref().take(ROWS_PER_LOCK) {
                growth += heap_bytes(value)
                    + match recent.insert(key, value) {
                        Some(old) => -heap_bytes(&old),
                        None => ENTRY_BYTES as isize + heap_bytes(key),
                    };
            }
        }
        growth
    }

    /// Moves the recent rows to the tree. Only the thread that adds them may call it.
    pub fn flush(&self, checkpoint: &[u8]) -> Result<()> {
        let recent = read(&self.recent).clone();
        self.tree
            .add(read(&recent).rows.iter().map(|(key, value)| (&**key, &**value)), checkpoint)?;
        *write(&self.recent) = RecentRows::shared(self.limit);
        Ok(())
    }
}

impl Store for Rows {
    fn get(&self, key: &[u8], out: &mut Vec<u8>) -> Result<bool, StoreError> {
        if let Some(value) = read(&read(&self.recent)).get(key) {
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
        let recent = read(&self.recent).clone();
        let (mut newer, mut older) = (Cursor::new(&recent, keys.clone()), self.tree.range(keys));
        let (mut new, mut old) = (newer.next(), older.next().transpose()?);
        loop {
            let (key, value) = match (&new, &old) {
                (Some(new), Some(old)) if old.0 < new.0 => old,
                (Some(row), _) | (None, Some(row)) => row,
                (None, None) => return Ok(()),
            };
            if !value.is_empty() && visit(key, value).is_break() {
                return Ok(());
            }
            let is_shown = |row: &Option<KvPair>| row.as_ref().is_some_and(|row| row.0 == *key);
            let (was_new, was_old) = (is_shown(&new), is_shown(&old));
            if was_new {
                new = newer.next();
            }
            if was_old {
                old = older.next().transpose()?;
            }
        }
    }
}

impl fmt::Debug for Rows {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the rows in {}", self.tree.folder.path.display())
    }
}

/// Reads a range of the recent rows a few at a time, so that no lock is held while a visitor runs.
struct Cursor<'a> {
    recent: &'a Recent,
    /// Where the next page begins, if there may be one.
    from: Option<Bound<Slice>>,
    end: &'a [u8],
    page: std::vec::IntoIter<KvPair>,
    page_rows: usize,
}

impl<'a> Cursor<'a> {
    const FIRST_PAGE: usize = 8;
    const LARGEST_PAGE: usize = 512;

    fn new(recent: &'a Recent, keys: Range<&'a [u8]>) -> Self {
        let (from, page) = (Some(Bound::Included(keys.start.into())), Vec::new().into_iter());
        Self { recent, from, end: keys.end, page, page_rows: Self::FIRST_PAGE }
    }

    fn next(&mut self) -> Option<KvPair> {
        if self.page.len() == 0 {
            let from = self.from.take()?;
            let bounds = (from.as_ref().map(|key| &**key), Bound::Excluded(self.end));
            let recent = read(self.recent);
            let rows = recent.rows.range::<[u8], _>(bounds).take(self.page_rows);
            let page: Vec<_> = rows.map(|(key, value)| (key.clone(), value.clone())).collect();
            self.from = page.get(self.page_rows - 1).map(|last| Bound::Excluded(last.0.clone()));
            self.page = page.into_iter();
            self.page_rows = Self::LARGEST_PAGE.min(4 * self.page_rows);
        }
        self.page.next()
    }
}

fn heap_bytes(bytes: &[u8]) -> isize {
    (if bytes.len() > INLINE_BYTES { bytes.len() + ALLOCATION_BYTES } else { 0 }) as isize
}

// A panic on any thread ends the host, so poison is never seen.
fn read<T>(lock: &RwLock<T>) -> RwLockReadGuard<'_, T> {
    lock.read().unwrap_or_else(PoisonError::into_inner)
}

fn write<T>(lock: &RwLock<T>) -> RwLockWriteGuard<'_, T> {
    lock.write().unwrap_or_else(PoisonError::into_inner)
}
