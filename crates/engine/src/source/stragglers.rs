//! Records that have left their page: those that failed, those that wait for their key, and those that outlived their neighbours.

use std::collections::BTreeMap;
use std::rc::Rc;

use polybolt_core::{Carried, Origin, RecordKey, Time};
use slab::Slab;

use crate::caution::Cautions;
use crate::failure::Blame;
use crate::ledger::Tree;
use crate::queue::Load;

const OVERHEAD: usize = size_of::<Straggler>();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum State {
    /// For its next try, under this key.
    Waiting(Time, u64),
    /// For its first try, behind an earlier record of its key.
    InLine,
    Flying(Tree),
    /// Its dead letter is being written.
    Burying(Tree),
}

#[derive(Debug)]
pub struct Straggler {
    pub tuple: Vec<u8>,
    pub raw: Vec<u8>,
    pub origin: Origin,
    /// The key that it has taken, under `ordered: key`.
    pub key: Option<RecordKey>,
    pub carried: Option<Carried>,
    pub received_at: Time,
    /// Attempts used up.
    pub charged: u32,
    pub cautions: Cautions,
    pub last_failure: Option<Rc<Blame>>,
    pub state: State,
}

impl Straggler {
    pub fn new(tuple: Vec<u8>, raw: Vec<u8>, origin: Origin, received_at: Time) -> Self {
        let state = State::Flying(Tree::UNTRACKED);
        Self {
            tuple,
            raw,
            origin,
            received_at,
            key: None,
            carried: None,
            charged: 0,
            cautions: Cautions::default(),
            last_failure: None,
            state,
        }
    }

    pub fn tree(&self) -> Option<Tree> {
        match self.state {
            State::Flying(tree) | State::Burying(tree) => Some(tree),
            State::Waiting(..) | State::InLine => None,
        }
    }

    pub fn waits_for_retry(&self) -> bool {
        matches!(self.state, State::Waiting(..))
    }

    fn size(&self) -> usize {
        self.tuple.len()
            + self.raw.len()
            + self.carried.as_ref().map_or(0, |map| map.len())
            + OVERHEAD
    }
}

#[derive(Debug, Default)]
pub struct Stragglers {
    records: Slab<Straggler>,
    /// By time, and then in the order in which they failed.
    waiting: BTreeMap<(Time, u64), usize>,
    sequence: u64,
    bytes: usize,
}

impl Stragglers {
    pub fn load(&self) -> Load {
        Load { tuples: self.records.len(), bytes: self.bytes }
    }

    pub fn waiting(&self) -> usize {
        self.waiting.len()
    }

    pub fn iter(&self) -> impl Iterator<Item = (usize, &Straggler)> {
        self.records.iter()
    }

    pub fn get(&mut self, key: usize) -> &mut Straggler {
        &mut self.records[key]
    }

    /// The key that the record under this number has taken.
    pub fn key(&self, number: usize) -> Option<RecordKey> {
        self.records.get(number)?.key
    }

    /// The record under this number, if it is still the one from `origin`.
    pub fn find(&self, key: usize, origin: Origin) -> Option<&Straggler> {
        self.records.get(key).filter(|record| record.origin == origin)
    }

    pub fn insert(&mut self, record: Straggler) -> usize {
        self.bytes += record.size();
        self.records.insert(record)
    }

    pub fn remove(&mut self, key: usize) -> Straggler {
        let record = self.records.remove(key);
        self.bytes -= record.size();
        if let State::Waiting(until, sequence) = record.state {
            self.waiting.remove(&(until, sequence));
        }
        record
    }

    /// Has a record wait until then, whatever it waited for before.
    pub fn park(&mut self, key: usize, until: Time) {
        if let State::Waiting(until, sequence) = self.records[key].state {
            self.waiting.remove(&(until, sequence));
        }
        self.sequence += 1;
        self.records[key].state = State::Waiting(until, self.sequence);
        self.waiting.insert((until, self.sequence), key);
    }

    /// Takes the record that has waited longest, if `due` holds for its time. The caller sets its new state.
    pub fn unpark(&mut self, due: impl FnOnce(Time) -> bool) -> Option<usize> {
        self.waiting.first_entry().filter(|first| due(first.key().0)).map(|first| first.remove())
    }
}
