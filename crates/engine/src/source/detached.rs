//! Records that were copied out of their page: pending retries, records that wait for their key,
//! and slow records that would pin a finished page.

use std::collections::BTreeMap;
use std::rc::Rc;

use polybolt_core::{Carried, Origin, RecordKey, Time};
use slab::Slab;

use crate::bisect::BisectHints;
use crate::failure::FailureCause;
use crate::queue::Load;
use crate::tracker::Tree;

const OVERHEAD: usize = size_of::<DetachedRecord>();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordState {
    /// Its retry is due at this time. The number orders retries that are due together.
    AwaitingRetry(Time, u64),
    /// Its first attempt waits behind an earlier record of its key.
    AwaitingKey,
    InFlight(Tree),
    /// Its dead letter is being written.
    DeadLettering(Tree),
}

#[derive(Debug)]
pub struct DetachedRecord {
    pub tuple: Vec<u8>,
    pub raw: Vec<u8>,
    pub origin: Origin,
    /// The key that it has taken, under `ordered: key`.
    pub key: Option<RecordKey>,
    pub carried: Option<Carried>,
    pub received_at: Time,
    /// Attempts used up.
    pub charged: u32,
    pub hints: BisectHints,
    pub last_failure: Option<Rc<FailureCause>>,
    pub state: RecordState,
}

impl DetachedRecord {
    pub fn new(tuple: Vec<u8>, raw: Vec<u8>, origin: Origin, received_at: Time) -> Self {
        let state = RecordState::InFlight(Tree::UNTRACKED);
        Self {
            tuple,
            raw,
            origin,
            received_at,
            key: None,
            carried: None,
            charged: 0,
            hints: BisectHints::default(),
            last_failure: None,
            state,
        }
    }

    pub fn tree(&self) -> Option<Tree> {
        match self.state {
            RecordState::InFlight(tree) | RecordState::DeadLettering(tree) => Some(tree),
            RecordState::AwaitingRetry(..) | RecordState::AwaitingKey => None,
        }
    }

    pub fn waits_for_retry(&self) -> bool {
        matches!(self.state, RecordState::AwaitingRetry(..))
    }

    fn size(&self) -> usize {
        self.tuple.len()
            + self.raw.len()
            + self.carried.as_ref().map_or(0, |map| map.len())
            + OVERHEAD
    }
}

/// The records go by numbers, which are reused.
#[derive(Debug, Default)]
pub struct DetachedRecords {
    records: Slab<DetachedRecord>,
    /// The pending retries: by due time, and then in the order in which they failed.
    waiting: BTreeMap<(Time, u64), usize>,
    sequence: u64,
    bytes: usize,
}

impl DetachedRecords {
    pub fn load(&self) -> Load {
        Load { tuples: self.records.len(), bytes: self.bytes }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &DetachedRecord)> {
        self.records.iter()
    }

    pub fn get(&mut self, number: usize) -> &mut DetachedRecord {
        &mut self.records[number]
    }

    /// The key that the record under this number has taken.
    pub fn key(&self, number: usize) -> Option<RecordKey> {
        self.records.get(number)?.key
    }

    /// The record under this number, if it is still the one from `origin`.
    pub fn find(&self, number: usize, origin: Origin) -> Option<&DetachedRecord> {
        self.records.get(number).filter(|record| record.origin == origin)
    }

    pub fn insert(&mut self, record: DetachedRecord) -> usize {
        self.bytes += record.size();
        self.records.insert(record)
    }

    pub fn remove(&mut self, number: usize) -> DetachedRecord {
        let record = self.records.remove(number);
        self.bytes -= record.size();
        if let RecordState::AwaitingRetry(until, sequence) = record.state {
            self.waiting.remove(&(until, sequence));
        }
        record
    }

    /// Schedules a retry, in place of any earlier one.
    pub fn schedule_retry(&mut self, number: usize, until: Time) {
        if let RecordState::AwaitingRetry(until, sequence) = self.records[number].state {
            self.waiting.remove(&(until, sequence));
        }
        self.sequence += 1;
        self.records[number].state = RecordState::AwaitingRetry(until, self.sequence);
        self.waiting.insert((until, self.sequence), number);
    }

    /// Takes the earliest retry, if `due` is true of its time. The caller sets its new state.
    pub fn pop_due_retry(&mut self, due: impl FnOnce(Time) -> bool) -> Option<usize> {
        self.waiting.first_entry().filter(|first| due(first.key().0)).map(|first| first.remove())
    }
}
