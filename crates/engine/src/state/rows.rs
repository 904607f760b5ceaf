//! One bolt's rows and one key's rows: how they are named, and how much they hold.

use std::ops::ControlFlow;

use polybolt_core::Txid;
use polybolt_core::state::{Changes, StateId};
use polybolt_core::value::write;

use super::ahead::RowsAhead;
use super::encoding::{Reader, after};
use super::table::Table;

/// What follows the state's id in a row's key.
const SUMMARY: u8 = b's';
pub const KEY: u8 = b'k';
pub const AGENDA: u8 = b't';
pub const RECORD: u8 = b'r';

/// What follows the key's fields. The head row has nothing there.
pub const OVERFLOW: u8 = b'o';
pub const PANE: u8 = b'p';
pub const MEMBER: u8 = b'd';
pub const WAITING: u8 = b'w';
pub const VERSION: u8 = b'v';
pub const ENTRY: u8 = b'e';

/// The one row that a bolt has for itself.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Summary {
    /// That of its inputs, or `i64::MIN`.
    pub watermark: i64,
    pub keys: u64,
    pub bytes: u64,
    pub open: u64,
}

#[derive(Debug)]
pub struct BoltRows {
    id: StateId,
    pub summary: Summary,
    saved: Summary,
    txid: Txid,
    changes: Changes,
    ahead: RowsAhead,
    /// The key of the row that is being read or written.
    name: Vec<u8>,
}

impl BoltRows {
    pub fn open(table: &mut Table, id: StateId) -> Self {
        let mut row = Vec::new();
        table.read(&prefix(id, SUMMARY), &mut row);
        Self::with_summary(id, &row)
    }

    /// For reading alone.
    pub fn unsummed(id: StateId) -> Self {
        Self::with_summary(id, &[])
    }

    fn with_summary(id: StateId, row: &[u8]) -> Self {
        let mut row = Reader::new(row);
        let watermark = row.int().unwrap_or(i64::MIN);
        let summary = Summary { watermark, keys: row.uint(), bytes: row.uint(), open: row.uint() };
        let (changes, ahead, name) = Default::default();
        Self { id, summary, saved: summary, txid: 0, changes, ahead, name }
    }

    pub fn begin(&mut self, txid: Txid) {
        self.txid = txid;
    }

    /// Says that the head rows of these keys will be read, once each and in this order, before they are written.
    pub fn read_ahead<'k>(&mut self, table: &Table, keys: impl Iterator<Item = &'k [u8]>) {
        self.ahead = table.read_ahead(&prefix(self.id, KEY), keys);
    }

    /// Says that the head rows of these keys are about to be read.
    pub fn warm<'k>(&self, table: &Table, keys: impl Iterator<Item = &'k [u8]>) {
        table.warm(&prefix(self.id, KEY), keys);
    }

    /// Ends a batch, and returns what it has written.
    pub fn end(&mut self, table: &mut Table) -> Changes {
        if self.summary != std::mem::replace(&mut self.saved, self.summary) {
            let (Summary { watermark, keys, bytes, open }, mut row) = (self.summary, Vec::new());
            write::list(&mut row, 4);
            write::int(&mut row, watermark);
            [keys, bytes, open].into_iter().for_each(|count| write::uint(&mut row, count));
            table.write(&prefix(self.id, SUMMARY), &row, self.txid);
            self.changes.push(&prefix(self.id, SUMMARY), Some(&row));
        }
        table.note_changes(self.txid, self.changes.size());
        std::mem::take(&mut self.changes)
    }
}

pub fn prefix(id: StateId, kind: u8) -> [u8; 3] {
    let [high, low] = id.to_be_bytes();
    [high, low, kind]
}

/// The rows whose keys begin alike. Each is named by the rest of its key. An empty value stands for no row.
///
/// A writer says how long the old value was, which it knows, so that sizes are kept without a read.
#[derive(Debug)]
pub struct Rows<'a> {
    table: &'a mut Table,
    bolt: &'a mut BoltRows,
    kind: u8,
    pub key: &'a [u8],
}

impl<'a> Rows<'a> {
    /// The rows of a key, which is the list of its fields in their exact form.
    #[inline]
    pub fn of_key(table: &'a mut Table, bolt: &'a mut BoltRows, key: &'a [u8]) -> Self {
        Self { table, bolt, kind: KEY, key }
    }

    /// The bolt's rows of another kind.
    pub fn of_kind(&mut self, kind: u8) -> Rows<'_> {
        Rows { table: self.table, bolt: self.bolt, kind, key: &[] }
    }

    pub fn summary(&mut self) -> &mut Summary {
        &mut self.bolt.summary
    }

    /// The most bytes that a row of this key may have in its value and in the rest of its name.
    #[inline]
    pub fn room(&self) -> usize {
        const OWN_BYTES: usize = 128;
        self.table.restored().max_row_bytes.saturating_sub(self.key.len() + OWN_BYTES)
    }

    #[inline]
    pub fn read(&mut self, name: &[u8], out: &mut Vec<u8>) {
        self.name(name);
        self.table.read(&self.bolt.name, out);
    }

    #[inline]
    pub fn read_head(&mut self, out: &mut Vec<u8>) {
        self.name(&[]);
        out.clear();
        if !self.bolt.ahead.take(&self.bolt.name, out) {
            self.table.read(&self.bolt.name, out);
        }
    }

    #[inline]
    pub fn write(&mut self, name: &[u8], value: &[u8], old_bytes: usize) {
        self.change(name, value, old_bytes);
        self.table.write(&self.bolt.name, value, self.bolt.txid);
    }

    /// Keeps a row at hand that was read and has not changed.
    #[inline]
    pub fn keep(&mut self, name: &[u8], value: &[u8]) {
        self.name(name);
        self.table.write(&self.bolt.name, value, 0);
    }

    pub fn read_listed(&mut self, name: &[u8]) -> Vec<u8> {
        self.name(name);
        self.table.read_listed(&self.bolt.name)
    }

    pub fn write_listed(&mut self, name: &[u8], value: &[u8], old_bytes: usize) {
        self.change(name, value, old_bytes);
        self.table.write_listed(&self.bolt.name, value, self.bolt.txid);
    }

    /// Shows the listed rows from one name up to another.
    pub fn scan(
        &mut self,
        from: &[u8],
        to: &[u8],
        mut visit: impl FnMut(&[u8], &[u8]) -> ControlFlow<()>,
    ) {
        self.name(to);
        let (to, shared) = (self.bolt.name.clone(), self.bolt.name.len() - to.len());
        self.name(from);
        self.table.scan(&self.bolt.name, &to, |key, value| visit(&key[shared..], value));
    }

    /// Shows the listed rows whose names begin so.
    pub fn each(&mut self, start: &[u8], mut visit: impl FnMut(&[u8], &[u8])) {
        self.scan(start, &after(start), |name, value| {
            visit(name, value);
            ControlFlow::Continue(())
        });
    }

    /// Deletes those rows, and returns their names and values.
    pub fn remove_all(&mut self, start: &[u8]) -> Vec<(Vec<u8>, Vec<u8>)> {
        let mut removed = Vec::new();
        self.each(start, |name, value| removed.push((name.to_vec(), value.to_vec())));
        removed.iter().for_each(|(name, value)| self.write_listed(name, &[], value.len()));
        removed
    }

    #[inline]
    fn change(&mut self, name: &[u8], value: &[u8], old_bytes: usize) {
        self.name(name);
        let BoltRows { name, summary, changes, .. } = self.bolt;
        let size = |value: usize| if value > 0 { (name.len() + value) as u64 } else { 0 };
        summary.bytes = (summary.bytes + size(value.len())).saturating_sub(size(old_bytes));
        changes.push(name, Some(value).filter(|value| !value.is_empty()));
    }

    #[inline]
    fn name(&mut self, rest: &[u8]) {
        let name = &mut self.bolt.name;
        name.clear();
        name.extend_from_slice(&prefix(self.bolt.id, self.kind));
        name.extend_from_slice(self.key);
        name.extend_from_slice(rest);
    }
}
