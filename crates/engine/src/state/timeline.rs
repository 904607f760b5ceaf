//! A key's tuples that wait for the watermark or for a partner, a row each, in the order of their ranks.

use std::borrow::Cow;
use std::ops::{ControlFlow, Range};

use polybolt_core::value::write;

use super::arrivals::{Arrival, Rank};
use super::encoding::{Reader, sortable, time_of, write_time};
use super::rows::{Rows, WAITING};
use crate::dataflow::Stamp;

#[derive(Debug)]
pub struct Waiting<'a> {
    pub rank: Rank,
    pub tuple: Cow<'a, [u8]>,
    pub origin: Cow<'a, [u8]>,
    watermark: i64,
    pub is_matched: bool,
    /// The size of its row, or 0 if it has none yet.
    pub stored: usize,
}

impl<'a> Waiting<'a> {
    pub fn new(tuple: Arrival<'a>) -> Self {
        let (rank, watermark) = (tuple.rank(), tuple.stamp.watermark);
        let (tuple, origin) = (tuple.tuple.into(), tuple.origin.into());
        Self { rank, tuple, origin, watermark, is_matched: false, stored: 0 }
    }

    pub fn time(&self) -> i64 {
        time_of(&self.rank)
    }

    pub fn input(&self) -> usize {
        u16::from_be_bytes([self.rank[8], self.rank[9]]).into()
    }

    pub fn stamp(&self) -> Stamp {
        let mut stamp = Stamp::at(self.time());
        stamp.watermark = self.watermark;
        stamp
    }
}

/// What the head row knows of one line of waiting tuples, so that most batches need not scan it.
#[derive(Debug, Clone, Copy, Default)]
pub struct Timeline {
    line: u8,
    count: u64,
    /// No tuple is before the one, or after the other.
    earliest: i64,
    latest: i64,
}

impl Timeline {
    pub fn read(line: u8, encoded: &[u8]) -> Self {
        let mut parts = Reader::new(encoded);
        let (count, mut time) = (parts.uint(), || parts.int().unwrap_or(0));
        Self { line, count, earliest: time(), latest: time() }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        if self.count == 0 {
            return write::nil(out);
        }
        write::list(out, 3);
        write::uint(out, self.count);
        write_time(out, Some(self.earliest));
        write_time(out, Some(self.latest));
    }

    pub fn len(&self) -> u64 {
        self.count
    }

    pub fn earliest(&self) -> Option<i64> {
        (self.count > 0).then_some(self.earliest)
    }

    /// The tuples of these times. The first `earliest` after this is exact if they are all removed or
    /// [kept](Self::keep).
    pub fn load(&mut self, rows: &mut Rows<'_>, times: Range<i64>) -> Vec<Waiting<'static>> {
        let mut found = Vec::new();
        if self.count == 0 || times.end <= self.earliest || times.start > self.latest {
            return found;
        }
        let mut next = self.latest;
        let from = self.name(&sortable(times.start.max(self.earliest)));
        rows.scan(&from, &[WAITING, self.line + 1], |name, row| {
            let Some(&rank) = name.last_chunk() else { return ControlFlow::Continue(()) };
            if time_of(&rank) >= times.end {
                next = time_of(&rank);
                return ControlFlow::Break(());
            }
            let mut parts = Reader::new(row);
            let (tuple, origin) = (parts.raw().to_vec().into(), parts.bytes().to_vec().into());
            let (watermark, is_matched) = (parts.int().unwrap_or(i64::MIN), parts.uint() > 0);
            found.push(Waiting { rank, tuple, origin, watermark, is_matched, stored: row.len() });
            ControlFlow::Continue(())
        });
        if times.start <= self.earliest {
            self.earliest = next;
        }
        found
    }

    /// Keeps a tuple. One that has a row is written again only if it `has_changed`.
    pub fn keep(&mut self, rows: &mut Rows<'_>, tuple: &Waiting<'_>, has_changed: bool) {
        self.cover(tuple.time(), tuple.stored == 0);
        if tuple.stored == 0 || has_changed {
            let mut row = Vec::with_capacity(tuple.tuple.len() + tuple.origin.len() + 16);
            write::list(&mut row, 4);
            row.extend_from_slice(&tuple.tuple);
            write::bytes(&mut row, &tuple.origin);
            write::int(&mut row, tuple.watermark);
            write::uint(&mut row, tuple.is_matched.into());
            rows.write_listed(&self.name(&tuple.rank), &row, tuple.stored);
        }
    }

    pub fn remove(&mut self, rows: &mut Rows<'_>, tuple: &Waiting<'_>) {
        if tuple.stored > 0 {
            self.count = self.count.saturating_sub(1);
            rows.write_listed(&self.name(&tuple.rank), &[], tuple.stored);
        }
    }

    /// Notes that it has a tuple of this time.
    pub fn cover(&mut self, time: i64, is_new: bool) {
        if self.count == 0 {
            (self.earliest, self.latest) = (time, time);
        }
        (self.earliest, self.latest) = (self.earliest.min(time), self.latest.max(time));
        self.count += u64::from(is_new);
    }

    fn name(&self, rank: &[u8]) -> Vec<u8> {
        [&[WAITING, self.line], rank].concat()
    }
}
