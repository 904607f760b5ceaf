//! What a source read in one go, or a piece of a stateful bolt's results.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use polybolt_core::value::Tuples;
use polybolt_core::{AssignmentId, Origin, RecordKey, Records, Slice, Time};

use crate::dataflow::{BatchId, Order, Stamp, Target};

const OVERHEAD_PER_RECORD: usize = 48;

/// A record that has no tuple for the spout's own stream.
#[derive(Debug, Clone)]
pub enum Odd {
    Undecodable(String),
    /// A dead letter that holds a tuple for this receiver. Its raw form is that tuple's record.
    Returned(String),
}

/// Where the results of a stateful bolt go.
#[derive(Debug)]
pub struct Results {
    pub target: Target,
    pub batch: BatchId,
    pub orders: Vec<Order>,
}

/// Records in the order of each partition's offsets. Each list but `origins` may be empty.
#[derive(Debug)]
pub struct Page {
    pub tuples: Arc<Tuples>,
    pub origins: Vec<Origin>,
    pub received_at: Time,
    pub odd: BTreeMap<usize, Odd>,
    pub results: Option<Results>,
    raws: Tuples,
    keys: Vec<Option<RecordKey>>,
    carried: Tuples,
    event_times: Vec<i64>,
    tombstones: Vec<usize>,
    /// Empty until a batch takes the first of them.
    stamps: Vec<Stamp>,
}

impl Page {
    pub fn of_records(records: Records) -> Self {
        let Records {
            received_at,
            tuples,
            origins,
            event_times,
            raws,
            keys,
            carried,
            tombstones,
            ..
        } = records;
        let (tuples, odd) = (Arc::new(tuples), BTreeMap::new());
        let page = Self {
            tuples,
            origins,
            received_at,
            odd,
            results: None,
            raws,
            keys,
            carried,
            event_times,
            tombstones,
            stamps: Vec::new(),
        };
        let undecodable = (records.undecodable.into_iter())
            .map(|record| (record.origin, record.raw, Odd::Undecodable(record.error)));
        let returned = (records.returned.into_iter())
            .map(|letter| (letter.origin, letter.record, Odd::Returned(letter.receiver)));
        let odd: Vec<_> = undecodable.chain(returned).collect();
        if odd.is_empty() { page } else { page.with_odd(odd) }
    }

    pub fn of_results(
        tuples: Arc<Tuples>,
        carried: Tuples,
        stamps: Vec<Stamp>,
        results: Results,
        now: Time,
    ) -> Self {
        let origin =
            Origin { assignment: AssignmentId(0), offset: 0, timestamp_ms: now.epoch_ms() };
        let origins = vec![origin; tuples.len()];
        Self { tuples, origins, carried, stamps, results: Some(results), ..Self::empty(now) }
    }

    pub fn len(&self) -> usize {
        self.origins.len()
    }

    pub fn size(&self) -> usize {
        self.size_of(0..self.len())
    }

    /// The memory that these records take.
    #[inline]
    pub fn size_of(&self, range: Range<usize>) -> usize {
        range.len() * OVERHEAD_PER_RECORD + self.payload_of(range)
    }

    #[inline]
    pub fn payload_of(&self, range: Range<usize>) -> usize {
        let size = |of: &Tuples| if of.is_empty() { 0 } else { of.bytes_of(range.clone()).len() };
        size(&self.tuples) + size(&self.raws) + size(&self.carried)
    }

    pub fn slice(&self, range: Range<usize>) -> Slice {
        Slice { tuples: Arc::clone(&self.tuples), range }
    }

    #[inline]
    pub fn key(&self, index: usize) -> Option<RecordKey> {
        *self.keys.get(index)?
    }

    #[inline]
    pub fn carried(&self, index: usize) -> Option<&[u8]> {
        (!self.carried.is_empty()).then(|| self.carried.get(index)).filter(|it| !it.is_empty())
    }

    /// The record as a dead letter needs it.
    pub fn raw(&self, index: usize) -> &[u8] {
        if self.raws.is_empty() { &[] } else { self.raws.get(index) }
    }

    #[inline]
    pub fn stamp(&self, index: usize) -> Option<Stamp> {
        self.stamps.get(index).copied()
    }

    /// The stamps of these records, for their batch to fill in.
    pub fn stamps_mut(&mut self, range: Range<usize>) -> &mut [Stamp] {
        if self.stamps.is_empty() {
            let time = |(index, origin): (usize, &Origin)| {
                Stamp::at(*self.event_times.get(index).unwrap_or(&origin.timestamp_ms))
                    .with_key(self.key(index))
            };
            self.stamps = self.origins.iter().enumerate().map(time).collect();
            self.tombstones
                .iter()
                .for_each(|&index| self.stamps[index] = self.stamps[index].as_tombstone());
        }
        &mut self.stamps[range]
    }

    fn empty(received_at: Time) -> Self {
        let (tuples, origins, odd, raws, keys, carried, event_times, tombstones, stamps) =
            Default::default();
        Self {
            tuples,
            origins,
            received_at,
            odd,
            results: None,
            raws,
            keys,
            carried,
            event_times,
            tombstones,
            stamps,
        }
    }

    /// Copies the page, with the odd records in their places.
    fn with_odd(self, odd: Vec<(Origin, Vec<u8>, Odd)>) -> Self {
        let plain = self.origins.iter().enumerate().map(|(index, &origin)| (origin, Ok(index)));
        let mut all: Vec<(Origin, Result<usize, _>)> = plain
            .chain(odd.into_iter().map(|(origin, raw, odd)| (origin, Err((raw, odd)))))
            .collect();
        all.sort_by_key(|(origin, _)| (origin.assignment, origin.offset));
        let (mut page, mut tuples) = (Self::empty(self.received_at), Tuples::default());
        for (origin, record) in all {
            let index = record.as_ref().ok().copied();
            tuples.push(index.map_or(&[][..], |index| self.tuples.get(index)));
            page.keys.push(index.and_then(|index| self.key(index)));
            page.carried.push(index.and_then(|index| self.carried(index)).unwrap_or_default());
            let time = index.and_then(|index| self.event_times.get(index));
            page.event_times.push(*time.unwrap_or(&origin.timestamp_ms));
            if index.is_some_and(|index| self.tombstones.binary_search(&index).is_ok()) {
                page.tombstones.push(page.origins.len());
            }
            match record {
                Ok(index) => page.raws.push(self.raw(index)),
                Err((raw, odd)) => {
                    page.raws.push(&raw);
                    page.odd.insert(page.origins.len(), odd);
                }
            }
            page.origins.push(origin);
        }
        Self { tuples: Arc::new(tuples), ..page }
    }
}
