//! What a journal holds. Every transaction stores all of it, so only the last copy matters and compaction keeps the
//! topic small. `docs/exactly-once.md` has the format.

use std::collections::BTreeMap;

use polybolt_core::plan::{Kind, Plan};
use polybolt_core::{
    Batch, ComponentId, Exclusion, JournalEntry, OffsetRange, Partition, Recovery, Txid, scrub,
};
use serde::{Deserialize, Serialize};

use crate::error::{JOURNAL_VERSION, JournalError};
use crate::offsets::Offsets;

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Contents {
    version: u64,
    id: String,
    /// By the name of each state that has ever run.
    shards: BTreeMap<String, u32>,
    finished: StoredBatch,
    /// By group, topic and partition. Kafka forgets a group's own copy after a week of disuse.
    offsets: BTreeMap<String, BTreeMap<String, BTreeMap<i32, i64>>>,
    pending: Vec<PendingBatch>,
}

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
struct StoredBatch {
    txid: Txid,
    attempt: u32,
    time: i64,
    watermark: i64,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct PendingBatch {
    batch: StoredBatch,
    ranges: Vec<StoredRange>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct StoredRange {
    spout: String,
    topic: String,
    partition: i32,
    from: i64,
    to: i64,
    records: u64,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    excluded: Vec<StoredExclusion>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct StoredExclusion {
    offset: i64,
    component: String,
    error: String,
    attempts: u32,
}

impl Contents {
    pub fn new() -> Self {
        Self {
            version: JOURNAL_VERSION,
            id: format!("{:016x}", fastrand::u64(..)),
            shards: BTreeMap::new(),
            finished: StoredBatch::default(),
            offsets: BTreeMap::new(),
            pending: Vec::new(),
        }
    }

    pub fn decode(json: &[u8]) -> Result<Self, JournalError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        match serde_json::from_slice::<Versioned>(json)?.version {
            JOURNAL_VERSION => Ok(serde_json::from_slice(json)?),
            other => Err(JournalError::Version(other)),
        }
    }

    pub fn encode(&self) -> Result<Vec<u8>, JournalError> {
        Ok(serde_json::to_vec(self)?)
    }

    /// Notes each state's number of shards, which may never change.
    pub fn check_shards(&mut self, plan: &Plan) -> Result<(), JournalError> {
        for component in &plan.components {
            let Kind::Bolt(bolt) = &component.kind else { continue };
            let Some(wanted) = bolt.shards else { continue };
            let stored = *self.shards.entry(component.name.clone()).or_insert(wanted);
            if stored != wanted {
                return Err(JournalError::Shards { state: component.name.clone(), stored, wanted });
            }
        }
        Ok(())
    }

    /// `reads` says whether a spout reads a topic in this run.
    pub fn recovery(
        &self,
        plan: &Plan,
        reads: impl Fn(ComponentId, &str) -> bool,
    ) -> Result<Recovery, JournalError> {
        let entry = |PendingBatch { batch, ranges: stored }: &PendingBatch| {
            let (mut ranges, mut exclusions) = (Vec::new(), Vec::new());
            for range in stored {
                let partition = Partition::Kafka(range.topic.clone(), range.partition);
                let mut named = plan.iter().filter(|(_, spout)| spout.name == range.spout);
                let Some((spout, _)) = named.find(|&(id, _)| reads(id, &range.topic)) else {
                    let (txid, spout) = (batch.txid, range.spout.clone());
                    return Err(JournalError::UnreadPartition { txid, spout, partition });
                };
                exclusions.extend(range.excluded.iter().map(|record| record.within(ranges.len())));
                let (offsets, records) = (range.from..range.to, range.records);
                ranges.push(OffsetRange { spout, partition, offsets, records });
            }
            Ok(JournalEntry {
                batch: self.batch(*batch),
                ranges,
                exclusions,
                tuple_exclusions: Vec::new(),
                sealed_depth: u32::MAX,
            })
        };
        let pending = self.pending.iter().map(entry).collect::<Result<_, _>>()?;
        Ok(Recovery {
            finished: self.batch(self.finished),
            pending,
            last_written: Default::default(),
        })
    }

    fn batch(&self, StoredBatch { txid, attempt, time, watermark }: StoredBatch) -> Batch {
        let journal_id = self.id.as_str().into();
        Batch {
            txid,
            attempt,
            time_ms: time,
            watermark_ms: watermark,
            journal_id,
            is_durable: true,
            last_written: 0,
        }
    }

    /// Adds a batch, or replaces an earlier attempt at it.
    ///
    /// Lines of a file are left out. A redrive rewrites its file, so their line numbers would be wrong afterwards.
    pub fn add_entry(&mut self, plan: &Plan, entry: &JournalEntry) {
        let mut excluded = vec![Vec::new(); entry.ranges.len()];
        for Exclusion { range, offset, component, error, attempts } in entry.exclusions.clone() {
            excluded[range].push(StoredExclusion {
                offset,
                component,
                error: scrub(error),
                attempts,
            });
        }
        let ranges = entry.ranges.iter().zip(excluded).filter_map(|(range, excluded)| {
            let Partition::Kafka(topic, partition) = range.partition.clone() else { return None };
            Some(StoredRange {
                spout: plan.component(range.spout).name.clone(),
                topic,
                partition,
                from: range.offsets.start,
                to: range.offsets.end,
                records: range.records,
                excluded,
            })
        });
        let pending =
            PendingBatch { batch: StoredBatch::from(&entry.batch), ranges: ranges.collect() };
        match self.pending.binary_search_by_key(&entry.batch.txid, |known| known.batch.txid) {
            Ok(index) => self.pending[index] = pending,
            Err(index) => self.pending.insert(index, pending),
        }
    }

    pub fn finish(&mut self, batch: &Batch) {
        self.finished = batch.into();
        self.pending.retain(|pending| pending.batch.txid > batch.txid);
    }

    /// The first unfinished batch that has records of this spout.
    pub fn unfinished(&self, spout: &str) -> Option<Txid> {
        let has_some =
            |pending: &&PendingBatch| pending.ranges.iter().any(|range| range.spout == spout);
        self.pending.iter().find(has_some).map(|pending| pending.batch.txid)
    }

    /// Removes a spout's records from the unfinished batches. The batches stay, since a state may have stored their
    /// txids.
    pub fn abandon(&mut self, spout: &str) {
        for pending in &mut self.pending {
            pending.ranges.retain(|range| range.spout != spout);
        }
    }

    pub fn offset(&self, group: &str, topic: &str, partition: i32) -> Option<i64> {
        self.offsets.get(group)?.get(topic)?.get(&partition).copied()
    }

    /// The groups that have read a topic.
    pub fn readers_of(&self, topic: &str) -> impl Iterator<Item = &String> {
        self.offsets.iter().filter(move |(_, topics)| topics.contains_key(topic)).map(|it| it.0)
    }

    pub fn set_offsets(&mut self, group: &str, offsets: &Offsets) {
        let topics = self.offsets.entry(group.to_owned()).or_default();
        for ((topic, partition), &offset) in offsets {
            topics.entry(topic.clone()).or_default().insert(*partition, offset);
        }
    }
}

impl From<&Batch> for StoredBatch {
    fn from(&Batch { txid, attempt, time_ms, watermark_ms, .. }: &Batch) -> Self {
        Self { txid, attempt, time: time_ms, watermark: watermark_ms }
    }
}

impl StoredExclusion {
    fn within(&self, range: usize) -> Exclusion {
        let Self { offset, component, error, attempts } = self.clone();
        Exclusion { range, offset, component, error, attempts }
    }
}
