//! A key's first row: `[event, batch, expiry, open, body]`. The first three are its times in the agenda, and the body is
//! the operator's own. A body that is too large for a row, as with very many open windows, is in rows of its own. Their
//! number then follows a nil.

use polybolt_core::value::write;

use super::agenda::{Agenda, QUEUES, Queue, Times};
use super::encoding::{Reader, write_time};
use super::rows::{OVERFLOW, Rows};

/// What a key still has to do.
#[derive(Debug, Clone, Copy, Default)]
pub struct Due {
    pub times: Times,
    /// Its windows, event-time timers and tuples that wait for the watermark.
    pub open: u64,
}

impl Due {
    pub fn at(queue: Queue, time: Option<i64>) -> Self {
        let mut due = Self::default();
        due.times[queue as usize] = time;
        due
    }
}

#[derive(Debug, Default)]
pub struct HeadRow {
    /// The row, and then what its overflow holds.
    bytes: Vec<u8>,
    row_bytes: usize,
    body_at: usize,
    /// The size of each row of its overflow.
    overflow: Vec<usize>,
    due: Due,
}

impl HeadRow {
    #[inline]
    pub fn load(&mut self, rows: &mut Rows<'_>) {
        rows.read_head(&mut self.bytes);
        let mut row = Reader::new(&self.bytes);
        self.due = Due { times: [row.int(), row.int(), row.int()], open: row.uint() };
        (self.row_bytes, self.body_at) = (self.bytes.len(), self.bytes.len() - row.rest().len());
        self.overflow.clear();
        if row.len() > 1 {
            let (_, count, mut part) = (row.raw(), row.uint() as u32, Vec::new());
            self.body_at = self.row_bytes;
            for index in 0..count {
                rows.read(&overflow_name(index as usize), &mut part);
                if part.is_empty() {
                    break;
                }
                self.overflow.push(part.len());
                self.bytes.extend_from_slice(&part);
            }
        }
    }

    /// It is empty for a key with no state.
    #[inline]
    pub fn body(&self) -> &[u8] {
        &self.bytes[self.body_at..]
    }

    pub fn due(&self) -> Due {
        self.due
    }

    /// Stores a new body, or with an empty one removes the key. `was_due` says which queues have brought the key up.
    #[inline]
    pub fn save(
        &self,
        rows: &mut Rows<'_>,
        agenda: &mut Agenda,
        (body, mut due): (&[u8], Due),
        was_due: [bool; QUEUES.len()],
        row: &mut Vec<u8>,
    ) {
        for (at, queue) in QUEUES.into_iter().enumerate() {
            match (self.due.times[at], due.times[at]) {
                (None, None) => {}
                (Some(old), Some(new)) if old <= new && !was_due[at] => due.times[at] = Some(old),
                (old, new) => agenda.move_key(rows, queue, old, new),
            }
        }
        let parts = if body.len() > rows.room() || !self.overflow.is_empty() {
            self.spill(rows, body)
        } else {
            0
        };
        row.clear();
        if !body.is_empty() {
            write::list(row, QUEUES.len() + 2 + usize::from(parts > 0));
            due.times.into_iter().for_each(|time| write_time(row, time));
            write::uint(row, due.open);
            if parts > 0 {
                write::nil(row);
                write::uint(row, parts as u64);
            } else {
                row.extend_from_slice(body);
            }
        }
        if *row != self.bytes[..self.row_bytes] {
            let summary = rows.summary();
            summary.keys = (summary.keys + u64::from(!row.is_empty()))
                .saturating_sub(u64::from(self.row_bytes > 0));
            summary.open = (summary.open + due.open).saturating_sub(self.due.open);
            rows.write(&[], row, self.row_bytes);
        } else if !row.is_empty() {
            rows.keep(&[], row);
        }
    }

    /// Rewrites the overflow, and returns its number of rows.
    #[cold]
    fn spill(&self, rows: &mut Rows<'_>, body: &[u8]) -> usize {
        let parts =
            Vec::from_iter(body.chunks(rows.room().max(1)).filter(|_| body.len() > rows.room()));
        for index in 0..parts.len().max(self.overflow.len()) {
            let (part, old_bytes) = (parts.get(index).copied(), self.overflow.get(index).copied());
            rows.write(&overflow_name(index), part.unwrap_or_default(), old_bytes.unwrap_or(0));
        }
        parts.len()
    }
}

fn overflow_name(index: usize) -> [u8; 5] {
    let mut name = [OVERFLOW; 5];
    name[1..].copy_from_slice(&(index as u32).to_be_bytes());
    name
}
