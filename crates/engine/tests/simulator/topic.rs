//! A pretend topic with gaps in its offsets, its group's commits, and the source that reads it.

use std::time::Duration;

use fastrand::Rng;
use polybolt_core::{
    AssignmentId, Origin, Partition, Position, RecordKey, Records, SourceEvent, Time, Undecodable,
};

use crate::scenario::Scenario;
use crate::tuple::Tuple;

#[derive(Debug, Default)]
pub struct Log {
    /// Each record's offset and number.
    pub records: Vec<(i64, u64)>,
    /// Past the last record, as after a transaction's marker.
    pub end: i64,
    pub committed: i64,
    pub owner: Option<AssignmentId>,
    position: i64,
}

#[derive(Debug)]
pub struct Topic {
    pub logs: Vec<Log>,
    pub credit: usize,
    /// The source reads nothing while it waits for these to be released.
    pub revoking: Vec<AssignmentId>,
    ended: bool,
    assignments: u32,
}

impl Topic {
    pub fn new(scenario: &Scenario, rng: &mut Rng) -> Self {
        let mut logs: Vec<Log> = (0..scenario.partitions).map(|_| Log::default()).collect();
        for record in 0..scenario.records {
            let by_key = scenario.key_of(record).map(|key| key as usize % scenario.partitions);
            let log = &mut logs[by_key.unwrap_or_else(|| rng.usize(0..scenario.partitions))];
            log.records.push((log.end, record));
            log.end += if rng.usize(0..8) == 0 { rng.i64(2..5) } else { 1 };
        }
        Self { logs, credit: 0, revoking: Vec::new(), ended: false, assignments: 0 }
    }

    pub fn forget_host(&mut self) {
        for log in &mut self.logs {
            log.owner = None;
        }
        self.credit = 0;
        self.revoking = Vec::new();
    }

    /// Gives the host every partition that it lacks, from the last commit.
    pub fn assign(&mut self) -> Option<SourceEvent> {
        let mut assigned = Vec::new();
        for (number, log) in self.logs.iter_mut().enumerate().filter(|(_, log)| log.owner.is_none())
        {
            self.assignments += 1;
            log.owner = Some(AssignmentId(self.assignments));
            log.position = log.committed;
            self.ended = false;
            assigned.push((
                AssignmentId(self.assignments),
                Partition::Kafka("t".to_owned(), number as i32),
            ));
        }
        (!assigned.is_empty()).then_some(SourceEvent::Assigned(assigned))
    }

    /// Takes some partitions away, with or without warning.
    pub fn rebalance(&mut self, rng: &mut Rng) -> Option<SourceEvent> {
        let chosen: Vec<_> =
            self.logs.iter().filter_map(|log| log.owner).filter(|_| rng.bool()).collect();
        if chosen.is_empty() || self.ended || !self.revoking.is_empty() {
            return None;
        }
        self.revoking = chosen.clone();
        if rng.bool() {
            return Some(SourceEvent::Revoking(chosen));
        }
        self.release();
        Some(SourceEvent::Lost(chosen))
    }

    pub fn release(&mut self) {
        for log in &mut self.logs {
            log.owner.take_if(|owner| self.revoking.contains(owner));
        }
        self.revoking.clear();
    }

    pub fn is_read(&self) -> bool {
        self.ended
    }

    /// The next records that have been written by `elapsed`, or the end.
    pub fn fetch(
        &mut self,
        scenario: &Scenario,
        rng: &mut Rng,
        now: Time,
        elapsed: Duration,
    ) -> Option<SourceEvent> {
        if self.ended || !self.revoking.is_empty() {
            return None;
        }
        if self.logs.iter().all(|log| log.owner.is_some() && log.position == log.end) {
            self.ended = true;
            return Some(SourceEvent::Ended);
        }
        let written = |record: u64| {
            scenario.arrival.mul_f64(record as f64 / scenario.records as f64) <= elapsed
        };
        let mut page = Records { received_at: now, ..Records::default() };
        for log in self.logs.iter_mut().filter(|log| self.credit > 0 && log.position < log.end) {
            let Some(assignment) = log.owner else { continue };
            let ahead =
                &log.records[log.records.partition_point(|(offset, _)| *offset < log.position)..];
            let most = rng.usize(0..=scenario.records as usize / 16 + 1);
            let count = ahead.iter().take(most).take_while(|(_, record)| written(*record)).count();
            for &(offset, record) in &ahead[..count] {
                let origin = Origin { assignment, offset, timestamp_ms: now.epoch_ms() };
                let raw = Tuple { record, path: 0, attempt: 1 }.encode();
                if scenario.skipped.contains(&record) {
                    page.skipped += 1;
                } else if scenario.undecodable.contains(&record) {
                    page.undecodable.push(Undecodable {
                        origin,
                        raw,
                        error: "not JSON".to_owned(),
                    });
                } else {
                    page.tuples.push(&raw);
                    page.raws.push(&raw);
                    page.origins.push(origin);
                    if scenario.ordered {
                        page.keys
                            .push(scenario.key_of(record).and_then(|key| RecordKey::new(key + 1)));
                    }
                    if scenario.carry {
                        page.carried.push(&raw);
                    }
                }
            }
            if count > 0 || ahead.is_empty() {
                log.position = ahead.get(count).map_or(log.end, |(offset, _)| *offset);
                page.positions.push(Position { assignment, offset: log.position });
            }
        }
        (!page.positions.is_empty()).then(|| {
            self.credit -= 1;
            SourceEvent::Records(page)
        })
    }
}
