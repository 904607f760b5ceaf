//! What one batch holds: its ranges of offsets, and the records and tuples that it goes without.

use std::collections::BTreeMap;

use polybolt_core::{
    Batch, ComponentId, Exclusion, JournalEntry, OffsetRange, Origin, Partition, SpoutOffset,
    TupleExclusion, counted,
};

use crate::dataflow::{Load, Place};

/// The journal keeps this much of an error.
const JOURNALLED_ERROR_BYTES: usize = 256;

/// A place is the ordinal of the record's partition, and then its index there.
pub fn ordinal_of(place: Place) -> u32 {
    (place >> 32) as u32
}

#[derive(Debug, Default)]
pub struct Cut {
    /// By the ordinal of the partition.
    ranges: BTreeMap<u32, OffsetRange>,
    /// Of a replay: the ranges that it must come to have, by spout and partition.
    journalled: Vec<OffsetRange>,
    /// By ordinal and offset.
    excluded: BTreeMap<(u32, i64), Exclusion>,
    pub tuple_exclusions: Vec<TupleExclusion>,
    /// By ordinal: the partition's position among all. They differ in a replay, which numbers only its own.
    positions: BTreeMap<u32, u32>,
    pub load: Load,
    /// Where the partitions stand after it. It takes no more records once this is set.
    pub bookmarks: Option<Vec<SpoutOffset>>,
}

impl Cut {
    /// A cut that is to be made again.
    pub fn of_entry(entry: JournalEntry) -> Self {
        let mut journalled = entry.ranges.clone();
        journalled.sort_by(|a, b| (a.spout, &a.partition).cmp(&(b.spout, &b.partition)));
        let excluded = entry.exclusions.into_iter().filter_map(|exclusion| {
            let range = entry.ranges.get(exclusion.range)?;
            let ordinal = journalled.iter().position(|other| other == range)?;
            Some(((ordinal as u32, exclusion.offset), exclusion))
        });
        let (excluded, tuple_exclusions) = (excluded.collect(), entry.tuple_exclusions);
        Self { journalled, excluded, tuple_exclusions, ..Self::default() }
    }

    pub fn is_open(&self) -> bool {
        self.bookmarks.is_none()
    }

    pub fn journalled(&self) -> &[OffsetRange] {
        &self.journalled
    }

    /// The journalled range of a partition, with its ordinal.
    pub fn journalled_range(
        &self,
        spout: ComponentId,
        partition: &Partition,
    ) -> Option<(u32, &OffsetRange)> {
        let found = self
            .journalled
            .binary_search_by(|it| (it.spout, &it.partition).cmp(&(spout, partition)));
        found.ok().map(|at| (at as u32, &self.journalled[at]))
    }

    /// The first exclusion of a partition from this offset on.
    pub fn next_exclusion(&self, ordinal: u32, offset: i64) -> Option<&Exclusion> {
        self.excluded.range((ordinal, offset)..=(ordinal, i64::MAX)).next().map(|(_, it)| it)
    }

    /// Adds neighbouring records of a partition, and returns the place of the first.
    pub fn add(
        &mut self,
        (ordinal, position): (u32, u32),
        spout: ComponentId,
        partition: &Partition,
        records: &[Origin],
        bytes: usize,
    ) -> Place {
        let (Some(first), Some(last)) = (records.first(), records.last()) else { return 0 };
        let range = self.ranges.entry(ordinal).or_insert_with(|| {
            let (partition, offsets) = (partition.clone(), first.offset..first.offset);
            OffsetRange { spout, partition, offsets, records: 0 }
        });
        self.positions.insert(ordinal, position);
        let place = Place::from(ordinal) << 32 | (range.records + 1);
        range.offsets.end = last.offset + 1;
        range.records += records.len() as u64;
        self.load.tuples += records.len();
        self.load.bytes += bytes;
        place
    }

    /// The position among all partitions of the record at this place, or `u32::MAX` if it is no record's.
    #[inline]
    pub fn partition_of(&self, place: Place) -> u32 {
        self.positions.get(&ordinal_of(place)).copied().unwrap_or(u32::MAX)
    }

    /// Returns whether the journal has yet to learn of it.
    pub fn exclude(&mut self, place: Place, exclusion: Exclusion) -> bool {
        self.excluded.insert((ordinal_of(place), exclusion.offset), exclusion).is_none()
    }

    /// Closes a replay. The error names a spout, and says what that no longer gives.
    pub fn close_replay(&mut self) -> Result<(), (ComponentId, String)> {
        let mut expected = (0..).zip(&self.journalled);
        if let Some((_, short)) = expected.find(|(at, range)| self.ranges.get(at) != Some(range)) {
            let why = format!(
                "offsets {} to {} of {} no longer give its {}. \
                 Retention or compaction has removed some, or the spout's `where` or `format` has changed",
                short.offsets.start,
                short.offsets.end - 1,
                short.partition,
                counted(short.records as usize, "record"),
            );
            return Err((short.spout, why));
        }
        let bookmark = |OffsetRange { spout, partition, offsets, .. }: &OffsetRange| SpoutOffset {
            spout: *spout,
            partition: partition.clone(),
            offset: offsets.end,
        };
        self.bookmarks = Some(self.journalled.iter().map(bookmark).collect());
        Ok(())
    }

    pub fn entry(&self, batch: Batch, sealed_depth: u32) -> JournalEntry {
        let short = |error: &str| polybolt_core::cut(error, JOURNALLED_ERROR_BYTES);
        let indexes: BTreeMap<u32, usize> = self.ranges.keys().copied().zip(0..).collect();
        let exclusions = self.excluded.iter().filter_map(|((ordinal, _), it)| {
            Some(Exclusion { range: *indexes.get(ordinal)?, error: short(&it.error), ..it.clone() })
        });
        let tuples = self.tuple_exclusions.iter();
        JournalEntry {
            batch,
            ranges: self.ranges.values().cloned().collect(),
            exclusions: exclusions.collect(),
            tuple_exclusions: tuples
                .map(|it| TupleExclusion { error: short(&it.error), ..it.clone() })
                .collect(),
            sealed_depth,
        }
    }
}
