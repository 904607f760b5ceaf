//! What a journal holds. Every transaction stores all of it, so only the last copy matters and compaction keeps the
//! topic small. `docs/exactly-once.md` has the format.

use std::collections::BTreeMap;
use std::sync::Arc;

use polybolt_core::plan::{Kind, Plan};
use polybolt_core::{
    Batch, ComponentId, Ending, EventTimes, Exclusion, JournalEntry, LastWritten, OffsetRange,
    Partition, Recovery, TupleExclusion, Txid, scrub,
};
use serde::{Deserialize, Serialize};

use super::lineage::{Lineage, Ranges, merge};
use super::state::Catalogue;
use crate::error::{JOURNAL_VERSION, JournalError, KafkaError};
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
    /// By group: the logs that its offsets and its pending ranges are in.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    logs: BTreeMap<String, Lineage>,
    /// By the name of each store, as of `finished`.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    last_written: BTreeMap<String, StoredWrites>,
    /// Set once the host has kept the state of any bolt.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub state: Option<Catalogue>,
    pending: Vec<PendingBatch>,
}

/// The last batch that gave tuples to each shard of a store.
///
/// Busy shards are close to the newest, so each takes a digit or two however high the txids are.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct StoredWrites {
    newest: Txid,
    behind: Vec<u64>,
}

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct StoredBatch {
    txid: Txid,
    attempt: u32,
    time: i64,
    watermark: i64,
    #[serde(default, skip_serializing_if = "EventTimes::is_empty")]
    times: EventTimes,
    #[serde(default, skip_serializing_if = "is_open")]
    ending: Ending,
}

fn is_open(ending: &Ending) -> bool {
    *ending == Ending::Open
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct PendingBatch {
    batch: StoredBatch,
    ranges: Vec<StoredRange>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    excluded_tuples: Vec<StoredTupleExclusion>,
    #[serde(default = "every_depth")]
    sealed_depth: u32,
}

/// Version 1 does not say which stores may have committed, so any may have.
fn every_depth() -> u32 {
    u32::MAX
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

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
struct StoredTupleExclusion {
    receiver: String,
    hash: u64,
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
            logs: BTreeMap::new(),
            last_written: BTreeMap::new(),
            state: None,
            pending: Vec::new(),
        }
    }

    pub fn decode(json: &[u8]) -> Result<Self, JournalError> {
        #[derive(Deserialize)]
        struct Versioned {
            version: u64,
        }
        match serde_json::from_slice::<Versioned>(json)?.version {
            1..=JOURNAL_VERSION => {
                Ok(Self { version: JOURNAL_VERSION, ..serde_json::from_slice(json)? })
            }
            other => Err(JournalError::Version(other)),
        }
    }

    pub fn encode(&self) -> Result<Vec<u8>, JournalError> {
        Ok(serde_json::to_vec(self)?)
    }

    pub fn id(&self) -> &str {
        &self.id
    }

    /// The last batch that is committed everywhere.
    pub fn finished(&self) -> Txid {
        self.finished.txid
    }

    pub fn first_pending(&self) -> Option<Txid> {
        self.pending.first().map(|pending| pending.batch.txid)
    }

    /// Fails if a run of this plan would misread the state, or go on after the input has ended for good.
    pub fn check_runnable(&self, plan: &Plan, flushes: bool) -> Result<(), KafkaError> {
        let mut batches = self.pending.iter().map(|it| &it.batch).chain([&self.finished]);
        if self.finished.ending == Ending::Final {
            return Err(JournalError::Finished(self.finished.txid).into());
        } else if !flushes && batches.any(|batch| batch.ending != Ending::Open) {
            return Err(JournalError::Flushing.into());
        }
        Ok(self.state.as_ref().map_or(Ok(()), |catalogue| catalogue.check(plan))?)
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
        is_durable: bool,
        reads: impl Fn(ComponentId, &str) -> bool,
    ) -> Result<Recovery, JournalError> {
        let entry = |pending: &PendingBatch| {
            let PendingBatch { batch, ranges: stored, excluded_tuples, sealed_depth } = pending;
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
                batch: self.batch(batch.clone(), is_durable),
                ranges,
                exclusions,
                tuple_exclusions: excluded_tuples.iter().map(TupleExclusion::from).collect(),
                sealed_depth: *sealed_depth,
            })
        };
        let pending = self.pending.iter().map(entry).collect::<Result<_, _>>()?;
        let stores = self.last_written.iter();
        Ok(Recovery {
            finished: self.batch(self.finished.clone(), is_durable),
            pending,
            last_written: stores.map(|(store, writes)| (store.clone(), writes.txids())).collect(),
            state: None,
        })
    }

    fn batch(
        &self,
        StoredBatch { txid, attempt, time, watermark, times, ending }: StoredBatch,
        is_durable: bool,
    ) -> Batch {
        let journal_id = self.id.as_str().into();
        Batch {
            txid,
            attempt,
            time_ms: time,
            watermark_ms: watermark,
            times: Arc::new(times),
            ending,
            journal_id,
            is_durable,
            ..Batch::default()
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
        let pending = PendingBatch {
            batch: StoredBatch::from(&entry.batch),
            ranges: ranges.collect(),
            excluded_tuples: entry
                .tuple_exclusions
                .iter()
                .map(StoredTupleExclusion::from)
                .collect(),
            sealed_depth: entry.sealed_depth,
        };
        match self.pending.binary_search_by_key(&entry.batch.txid, |known| known.batch.txid) {
            Ok(index) => self.pending[index] = pending,
            Err(index) => self.pending.insert(index, pending),
        }
    }

    pub fn finish(&mut self, batch: &Batch, last_written: LastWritten) {
        self.finished = batch.into();
        let stores = last_written.into_iter();
        self.last_written =
            stores.map(|(store, txids)| (store, StoredWrites::of(&txids))).collect();
        self.pending.retain(|pending| pending.batch.txid > batch.txid);
    }

    /// The first unfinished batch that has records of this spout.
    pub fn unfinished(&self, spout: &str) -> Option<Txid> {
        let has_some =
            |pending: &&PendingBatch| pending.ranges.iter().any(|range| range.spout == spout);
        self.pending.iter().find(has_some).map(|pending| pending.batch.txid)
    }

    /// Removes a spout's records from the unfinished batches. The batches stay, since a state may have stored their
    /// txids. So do their seals and excluded tuples, since a store may have committed the other spouts' records.
    /// `last_written` counts only finished batches, so no store is expected to hold what is given up here.
    pub fn abandon(&mut self, spout: &str) {
        for pending in &mut self.pending {
            pending.ranges.retain(|range| range.spout != spout);
        }
    }

    pub fn offset(&self, group: &str, topic: &str, partition: i32) -> Option<i64> {
        self.offsets.get(group)?.get(topic)?.get(&partition).copied()
    }

    /// Version 1 has none.
    pub fn lineage(&self, group: &str) -> Lineage {
        self.logs.get(group).cloned().unwrap_or_default()
    }

    /// Forgets the offsets of a topic whose id changes, as the new one may have fewer partitions.
    pub fn set_lineage(&mut self, group: &str, lineage: Lineage) {
        if lineage.is_empty() {
            return;
        }
        let recreated = self.logs.entry(group.to_owned()).or_default().update(lineage);
        if let Some(topics) = self.offsets.get_mut(group) {
            topics.retain(|topic, _| !recreated.contains(topic));
        }
    }

    /// What the unfinished batches have of a spout.
    pub fn ranges(&self, spout: &str) -> Ranges {
        let ranges = self.pending.iter().flat_map(|pending| &pending.ranges);
        let own = ranges.filter(|range| range.spout == spout);
        merge(own.map(|range| ((range.topic.clone(), range.partition), range.from..range.to)))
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

/// Takes over a journal as a new leader does, and returns it as that leader would write it.
#[cfg(feature = "testing")]
pub fn reread_journal(json: &[u8], plan: &Plan) -> Result<Vec<u8>, JournalError> {
    let mut contents = Contents::decode(json)?;
    contents.check_shards(plan)?;
    for entry in contents.recovery(plan, true, |_, _| true)?.pending {
        contents.add_entry(plan, &entry);
    }
    contents.encode()
}

impl From<&Batch> for StoredBatch {
    fn from(
        &Batch { txid, attempt, time_ms, watermark_ms, ref times, ending, .. }: &Batch,
    ) -> Self {
        let times = EventTimes::clone(times);
        Self { txid, attempt, time: time_ms, watermark: watermark_ms, times, ending }
    }
}

impl StoredWrites {
    fn of(txids: &[Txid]) -> Self {
        let newest = txids.iter().copied().max().unwrap_or_default();
        Self { newest, behind: txids.iter().map(|txid| newest - txid).collect() }
    }

    fn txids(&self) -> Vec<Txid> {
        self.behind.iter().map(|&behind| self.newest.saturating_sub(behind)).collect()
    }
}

impl From<&TupleExclusion> for StoredTupleExclusion {
    fn from(exclusion: &TupleExclusion) -> Self {
        let TupleExclusion { receiver, hash, component, error, attempts } = exclusion.clone();
        Self { receiver, hash, component, error: scrub(error), attempts }
    }
}

impl From<&StoredTupleExclusion> for TupleExclusion {
    fn from(stored: &StoredTupleExclusion) -> Self {
        let StoredTupleExclusion { receiver, hash, component, error, attempts } = stored.clone();
        Self { receiver, hash, component, error, attempts }
    }
}

impl StoredExclusion {
    fn within(&self, range: usize) -> Exclusion {
        let Self { offset, component, error, attempts } = self.clone();
        Exclusion { range, offset, component, error, attempts }
    }
}
