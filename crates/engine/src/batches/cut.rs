//! The records of one batch, in the order that every replay shares: by spout, partition and offset.
//!
//! A record's place in that order is its rank. Shuffles and sorts go by it.

use std::ops::Range;
use std::rc::Rc;
use std::sync::Arc;

use polybolt_core::value::Tuples;
use polybolt_core::{
    AssignmentId, Carried, ComponentId, OffsetRange, Origin, Records, Slice, SpoutOffset, Time,
    Undecodable,
};

pub type Rank = u32;

/// The year 2200. A later time is a mistake, such as microseconds, and the watermark would never come back from it.
const IMPLAUSIBLE_MS: i64 = 7_258_118_400_000;

/// What a source read in one go. Indexes past its tuples are its undecodable records.
#[derive(Debug)]
pub struct Page {
    pub received_at: Time,
    tuples: Arc<Tuples>,
    origins: Vec<Origin>,
    event_times: Vec<i64>,
    raws: Tuples,
    carried: Tuples,
    undecodable: Vec<Undecodable>,
}

impl Page {
    /// Splits records into runs, in the order of each partition's offsets.
    pub fn runs(records: Records) -> Vec<Run> {
        let Records {
            received_at, tuples, origins, event_times, raws, carried, undecodable, ..
        } = records;
        let tuples = Arc::new(tuples);
        let page =
            Rc::new(Self { received_at, tuples, origins, event_times, raws, carried, undecodable });
        let mut order: Vec<_> = (0..page.origins.len() + page.undecodable.len()).collect();
        if !page.undecodable.is_empty() {
            order.sort_by_key(|&index| (page.origin(index).assignment, page.origin(index).offset));
        }
        let neighbours = |&a: &usize, &b: &usize| {
            a + 1 == b
                && b < page.origins.len()
                && page.origins[a].assignment == page.origins[b].assignment
        };
        let run = |indexes: &[usize]| Run {
            page: Rc::clone(&page),
            indexes: indexes[0]..indexes[0] + indexes.len(),
        };
        order.chunk_by(neighbours).map(run).collect()
    }

    pub fn origin(&self, index: usize) -> Origin {
        self.undecodable(index).map_or_else(|| self.origins[index], |record| record.origin)
    }

    pub fn undecodable(&self, index: usize) -> Option<&Undecodable> {
        self.undecodable.get(index.checked_sub(self.origins.len())?)
    }

    /// What the spout carries of a tuple's record, if anything.
    pub fn carried(&self, index: usize) -> Option<Carried> {
        (!self.carried.is_empty()).then(|| self.carried.get(index).into())
    }

    /// The record as a dead letter needs it.
    pub fn raw(&self, index: usize) -> &[u8] {
        match self.undecodable(index) {
            Some(record) => &record.raw,
            None if self.raws.is_empty() => &[],
            None => self.raws.get(index),
        }
    }
}

/// Neighbouring tuples of one partition, or one undecodable record. It is never empty.
#[derive(Debug, Clone)]
pub struct Run {
    pub page: Rc<Page>,
    pub indexes: Range<usize>,
}

impl Run {
    pub fn len(&self) -> usize {
        self.indexes.len()
    }

    pub fn first(&self) -> Origin {
        self.page.origin(self.indexes.start)
    }

    pub fn last(&self) -> Origin {
        self.page.origin(self.indexes.end - 1)
    }

    pub fn undecodable(&self) -> Option<&Undecodable> {
        self.page.undecodable(self.indexes.start)
    }

    pub fn bytes(&self) -> usize {
        let Page { tuples, raws, carried, .. } = &*self.page;
        let size =
            |of: &Tuples| if of.is_empty() { 0 } else { of.bytes_of(self.indexes.clone()).len() };
        self.undecodable()
            .map_or_else(|| size(tuples) + size(raws) + size(carried), |record| record.raw.len())
    }

    /// Its tuples from the `skip`th on.
    pub fn slice(&self, skip: usize) -> Slice {
        let range = self.indexes.start + skip..self.indexes.end;
        Slice { tuples: Arc::clone(&self.page.tuples), range }
    }

    /// The latest event time among its tuples.
    pub fn reached(&self) -> Option<i64> {
        let Page { event_times, origins, .. } = &*self.page;
        let is_plausible = |time: &i64| *time < IMPLAUSIBLE_MS;
        match event_times.get(self.indexes.clone()) {
            Some(times) => times.iter().copied().filter(is_plausible).max(),
            None => {
                let origins = origins.get(self.indexes.clone())?;
                origins.iter().map(|at| at.timestamp_ms).filter(is_plausible).max()
            }
        }
    }

    /// How many of its records lie below this offset.
    pub fn below(&self, offset: i64) -> usize {
        self.indexes.clone().take_while(|&index| self.page.origin(index).offset < offset).count()
    }

    /// Takes the first `count` records away.
    pub fn split_front(&mut self, count: usize) -> Self {
        let start = self.indexes.start;
        self.indexes.start += count;
        Self { page: Rc::clone(&self.page), indexes: start..start + count }
    }
}

/// A run in its batch.
#[derive(Debug)]
pub struct Ranked {
    pub rank: Rank,
    /// The index of its extent.
    pub extent: usize,
    pub run: Run,
}

#[derive(Debug, Default)]
pub struct Cut {
    pub runs: Vec<Ranked>,
    pub extents: Vec<OffsetRange>,
    /// Where each partition stands after it.
    pub bookmarks: Vec<(AssignmentId, SpoutOffset)>,
    pub records: Rank,
    pub bytes: usize,
}

impl Cut {
    /// Adds the runs of the next partition; `place` only names it.
    pub fn add(&mut self, place: &SpoutOffset, runs: Vec<Run>) {
        let (Some(first), Some(last)) = (runs.first(), runs.last()) else { return };
        let (offsets, before) = (first.first().offset..last.last().offset + 1, self.records);
        for run in runs {
            let rank = self.records;
            self.records += run.len() as Rank;
            self.bytes += run.bytes();
            self.runs.push(Ranked { rank, extent: self.extents.len(), run });
        }
        let (spout, partition) = (place.spout, place.partition.clone());
        let records = (self.records - before).into();
        self.extents.push(OffsetRange { spout, partition, offsets, records });
    }

    pub fn ranks_of(&self, spout: ComponentId) -> Range<Rank> {
        let first_of = |spout: usize| {
            let run = self.runs.partition_point(|run| self.extents[run.extent].spout.0 < spout);
            self.runs.get(run).map_or(self.records, |run| run.rank)
        };
        first_of(spout.0)..first_of(spout.0 + 1)
    }

    /// The run that holds a record.
    pub fn run_of(&self, rank: Rank) -> &Ranked {
        &self.runs[self.runs.partition_point(|run| run.rank <= rank) - 1]
    }

    /// A record's extent, page, and index there.
    pub fn find(&self, rank: Rank) -> (&OffsetRange, &Page, usize) {
        let Ranked { rank: first, extent, run } = self.run_of(rank);
        (&self.extents[*extent], &run.page, run.indexes.start + (rank - first) as usize)
    }

    pub fn rank_of(&self, extent: usize, offset: i64) -> Option<Rank> {
        let before = |run: &Ranked| (run.extent, run.run.last().offset) < (extent, offset);
        let found = self.runs.get(self.runs.partition_point(before))?;
        (found.extent == extent).then(|| found.rank + found.run.below(offset) as Rank)
    }

    /// Names a record for people.
    pub fn name(&self, rank: Rank) -> String {
        let (extent, page, index) = self.find(rank);
        extent.partition.record(page.origin(index).offset)
    }
}
