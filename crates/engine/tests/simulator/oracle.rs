//! The oracle: what really happened, recorded apart from the engine, and the rules that must hold.

use std::collections::{BTreeMap, BTreeSet};

use polybolt_core::{DeadLetter, Delivery, Position};

use crate::scenario::Scenario;
use crate::topic::Topic;
use crate::tuple::Tuple;

/// A queue's limit plus one read, with room to spare. A flood is three times this.
const MAX_BYTES: usize = 8 << 20;

/// A broken rule.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Violation {
    CommitPassedUnfinishedWork { record: u64 },
    CommitWentBack,
    CommitForAnotherOwner,
    EndedUncommitted { partition: usize },
    MemoryUnbounded { bytes: usize },
    Leak { bytes: usize, trees: usize },
    KeyInTwoProcesses { record: u64 },
    StaleRow { key: u64 },
    WrongOrigin { record: u64 },
    RateExceeded,
    Unanswered,
    NoProgress,
    RunFailed(String),
}

#[derive(Debug, Default)]
pub struct Oracle {
    /// The paths of each record's tuples that the sink has made durable, and how often each.
    pub written: BTreeMap<u64, BTreeMap<u64, usize>>,
    /// Each dead record, and its letter's count of attempts.
    pub dead: BTreeMap<u64, u32>,
    /// For each bolt and task, the records that it handled.
    pub handled: BTreeMap<(String, u32), BTreeSet<u64>>,
    pub highest_attempt: u64,
}

impl Oracle {
    pub fn write(&mut self, delivery: &Delivery) {
        for tuple in delivery.tuples().map(Tuple::decode) {
            *self.written.entry(tuple.record).or_default().entry(tuple.path).or_default() += 1;
            self.highest_attempt = self.highest_attempt.max(tuple.attempt);
        }
    }

    pub fn write_dead_letters(&mut self, delivery: &Delivery) {
        for letter in delivery.tuples().map(|tuple| DeadLetter::decode(tuple).unwrap()) {
            self.dead.insert(Tuple::decode(letter.raw).record, letter.attempts);
        }
    }

    /// How many tuples were written more than once.
    pub fn repeats(&self) -> usize {
        self.written.values().flat_map(BTreeMap::values).filter(|&&times| times > 1).count()
    }

    pub fn commit(
        &self,
        scenario: &Scenario,
        topic: &mut Topic,
        positions: &[Position],
    ) -> Result<(), Violation> {
        let leaves = scenario.leaves(None);
        for position in positions {
            let owned = topic.logs.iter_mut().find(|log| log.owner == Some(position.assignment));
            let log = owned.ok_or(Violation::CommitForAnotherOwner)?;
            if position.offset < log.committed {
                return Err(Violation::CommitWentBack);
            }
            let passed = log
                .records
                .iter()
                .filter(|(offset, _)| (log.committed..position.offset).contains(offset));
            for &(_, record) in passed {
                let whole = self
                    .written
                    .get(&record)
                    .is_some_and(|paths| paths.len() == leaves || scenario.scales_a_broadcast());
                if !whole && !self.dead.contains_key(&record) && !scenario.skipped.contains(&record)
                {
                    return Err(Violation::CommitPassedUnfinishedWork { record });
                }
            }
            log.committed = position.offset;
        }
        Ok(())
    }
}

pub fn check_memory((bytes, _): (usize, usize)) -> Result<(), Violation> {
    if bytes > MAX_BYTES { Err(Violation::MemoryUnbounded { bytes }) } else { Ok(()) }
}

/// Every commit was checked, so if the end is committed then every record was finished.
pub fn check_end(topic: &Topic, (bytes, trees): (usize, usize)) -> Result<(), Violation> {
    match topic.logs.iter().position(|log| log.committed != log.end) {
        Some(partition) => Err(Violation::EndedUncommitted { partition }),
        None if bytes > 0 || trees > 0 => Err(Violation::Leak { bytes, trees }),
        None => Ok(()),
    }
}
