//! Records that were copied out of their page: pending retries, records that wait for their key,
//! and slow records that would pin a finished page.

use std::collections::BTreeMap;
use std::rc::Rc;

use polybolt_core::{Carried, Origin, RecordKey, Time};
use slab::Slab;

use super::History;
use crate::dataflow::{BatchId, BisectHints, Load, Order, Stamp, Target, Tree};
use crate::failure::FailureCause;

const OVERHEAD: usize = size_of::<DetachedRecord>();
/// The due time of a retry that waits for the breaker.
pub const HELD: Time = Time(u64::MAX);
/// And of one that has yet to be judged, or that no run will make.
pub const UNDECIDED: Time = Time(u64::MAX - 1);

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RecordState {
    /// Its retry is due at this time. The number orders retries that are due together.
    AwaitingRetry(Time, u64),
    /// Its first attempt waits behind an earlier record of its key.
    AwaitingKey,
    InFlight(Tree),
    /// Its dead letter is being written.
    DeadLettering(Tree),
    /// It has finished, and waits for its batch's commit.
    Done,
    /// It is given up, and waits for its batch's commit.
    Excluded,
}

#[derive(Debug)]
pub struct DetachedRecord {
    /// Its number among all that the buffer has had.
    pub number: u64,
    pub tuple: Vec<u8>,
    pub raw: Vec<u8>,
    pub origin: Origin,
    pub key: Option<RecordKey>,
    /// It has taken its key, under `ordered: key`.
    pub has_key: bool,
    pub carried: Option<Carried>,
    pub stamp: Option<Stamp>,
    pub received_at: Time,
    pub batch: BatchId,
    pub order: Order,
    /// Set if it is a tuple for one receiver, and not a record for the spout's subscribers.
    pub target: Option<Target>,
    pub history: History,
    pub hints: BisectHints,
    pub last_failure: Option<Rc<FailureCause>>,
    /// A bolt has asked that it not be tried before this.
    pub not_before: Time,
    pub state: RecordState,
}

impl DetachedRecord {
    pub fn new(number: u64, origin: Origin, received_at: Time) -> Self {
        let (tuple, raw, key, carried, batch, history, hints, last_failure) = Default::default();
        Self {
            number,
            tuple,
            raw,
            origin,
            key,
            has_key: false,
            carried,
            stamp: None,
            received_at,
            batch,
            order: Order::NONE,
            target: None,
            history,
            hints,
            last_failure,
            not_before: Time(0),
            state: RecordState::AwaitingKey,
        }
    }

    pub fn tree(&self) -> Option<Tree> {
        match self.state {
            RecordState::InFlight(tree) | RecordState::DeadLettering(tree) => Some(tree),
            _ => None,
        }
    }

    pub fn waits_for_retry(&self) -> bool {
        matches!(self.state, RecordState::AwaitingRetry(..))
    }

    /// Whether it only waits for its batch's commit.
    pub fn is_over(&self) -> bool {
        matches!(self.state, RecordState::Done | RecordState::Excluded)
    }

    fn size(&self) -> usize {
        self.tuple.len()
            + self.raw.len()
            + self.carried.as_ref().map_or(0, |map| map.len())
            + OVERHEAD
    }
}

/// The records go by indexes, which are reused.
#[derive(Debug, Default)]
pub struct DetachedRecords {
    records: Slab<DetachedRecord>,
    /// The pending retries: by due time, and then in the order in which they failed.
    waiting: BTreeMap<(Time, u64), usize>,
    sequence: u64,
    bytes: usize,
    /// The records that are over.
    over: Load,
}

impl DetachedRecords {
    /// The records that are not over.
    pub fn load(&self) -> Load {
        Load { tuples: self.records.len() - self.over.tuples, bytes: self.bytes - self.over.bytes }
    }

    pub fn len(&self) -> usize {
        self.records.len()
    }

    pub fn bytes(&self) -> usize {
        self.bytes
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &DetachedRecord)> {
        self.records.iter()
    }

    /// The indexes of the records that pass the test.
    pub fn find_all(&self, test: impl Fn(&DetachedRecord) -> bool) -> Vec<usize> {
        self.records.iter().filter(|(_, record)| test(record)).map(|(index, _)| index).collect()
    }

    pub fn get(&self, index: usize) -> &DetachedRecord {
        &self.records[index]
    }

    /// Its state and its size must not be changed through this.
    pub fn get_mut(&mut self, index: usize) -> &mut DetachedRecord {
        &mut self.records[index]
    }

    /// Whether the record at this index is still the one with this number.
    pub fn has(&self, index: usize, number: u64) -> bool {
        self.records.get(index).is_some_and(|record| record.number == number)
    }

    pub fn insert(&mut self, mut record: DetachedRecord) -> usize {
        let state = std::mem::replace(&mut record.state, RecordState::AwaitingKey);
        self.bytes += record.size();
        let index = self.records.insert(record);
        self.set_state(index, state);
        index
    }

    pub fn remove(&mut self, index: usize) -> DetachedRecord {
        let state = self.set_state(index, RecordState::AwaitingKey);
        let record = self.records.remove(index);
        self.bytes -= record.size();
        DetachedRecord { state, ..record }
    }

    /// Returns the state that it had.
    pub fn set_state(&mut self, index: usize, state: RecordState) -> RecordState {
        let record = &mut self.records[index];
        if record.is_over() {
            self.over.tuples -= 1;
            self.over.bytes -= record.size();
        }
        let before = std::mem::replace(&mut record.state, state);
        if record.is_over() {
            self.over.tuples += 1;
            self.over.bytes += record.size();
        }
        if let RecordState::AwaitingRetry(until, sequence) = before {
            self.waiting.remove(&(until, sequence));
        }
        if let RecordState::AwaitingRetry(until, sequence) = state {
            self.waiting.insert((until, sequence), index);
        }
        before
    }

    /// Schedules a retry, in place of any earlier one.
    pub fn schedule_retry(&mut self, index: usize, until: Time) {
        self.sequence += 1;
        self.set_state(index, RecordState::AwaitingRetry(until, self.sequence));
    }

    /// The earliest retry that has a time.
    pub fn next_retry(&self) -> Option<(Time, usize)> {
        let (&(until, _), &index) = self.waiting.first_key_value()?;
        (until < UNDECIDED).then_some((until, index))
    }

    /// The records that wait for the breaker, those that have waited longest first.
    pub fn held(&self) -> impl Iterator<Item = usize> {
        self.waiting.range((HELD, 0)..).map(|(_, &index)| index)
    }
}
