//! A pretend topic, read as a source does under `exactly_once`. Every other offset is a gap.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::{
    AssignmentId, Origin, Partition, Position, Records, SourceEvent, Time, Undecodable,
};

use super::scenario::{KEYS, Scenario, encode};
use super::world::EPOCH;

#[derive(Debug, Default)]
pub struct Topic {
    pub credit: usize,
    leads: u32,
    /// The next record of each partition, counted within it.
    next: Vec<u64>,
    /// Where each partition must stop until all are that far.
    bounds: Option<Vec<u64>>,
    pub is_read: bool,
    /// Records that retention has removed.
    pub expired: u64,
}

impl Topic {
    pub fn lead(
        &mut self,
        scenario: &Scenario,
        offsets: &BTreeMap<i32, i64>,
        ranges: &[(Partition, Range<i64>)],
    ) -> SourceEvent {
        let partitions = (0..scenario.partitions as i32).map(|it| Partition::Kafka("t".into(), it));
        let span = |(number, partition)| {
            let committed = offsets.get(&number).copied().unwrap_or(0);
            let listed = ranges.iter().find(|(listed, _)| *listed == partition);
            let range = listed.map_or(committed..committed, |(_, range)| range.clone());
            ((range.start as u64).div_ceil(2), (range.end as u64).div_ceil(2))
        };
        let (next, bounds) = (0..).zip(partitions.clone()).map(span).unzip();
        (self.next, self.bounds, self.leads, self.is_read) =
            (next, Some(bounds), self.leads + 1, true);
        SourceEvent::Assigned((0..).map(|number| self.assignment(number)).zip(partitions).collect())
    }

    pub fn stand_by(&mut self) -> SourceEvent {
        self.is_read = false;
        SourceEvent::Lost((0..self.next.len()).map(|number| self.assignment(number)).collect())
    }

    pub fn fetch(
        &mut self,
        scenario: &Scenario,
        rng: &mut Rng,
        elapsed: Duration,
    ) -> Vec<SourceEvent> {
        let written_at =
            |record: u64| scenario.arrival.mul_f64(record as f64 / scenario.records as f64);
        let record_at =
            |partition: usize, index: u64| index * scenario.partitions + partition as u64;
        self.bounds
            .take_if(|bounds| self.next.iter().zip(bounds).all(|(next, bound)| *next >= *bound));
        let mut page = Records { received_at: EPOCH + elapsed, ..Records::default() };
        for _ in 0..rng.usize(1..4) {
            let partition = rng.usize(..self.next.len());
            let bound = self.bounds.as_ref().map_or(u64::MAX, |bounds| bounds[partition]);
            for index in (self.next[partition]..bound).take(rng.usize(1..40)) {
                let record = record_at(partition, index);
                if record >= scenario.records || written_at(record) > elapsed {
                    break;
                }
                self.next[partition] += 1;
                let (assignment, offset) = (self.assignment(partition), index as i64 * 2);
                let origin =
                    Origin { assignment, offset, timestamp_ms: event_time(record).epoch_ms() };
                let raw = record.to_be_bytes().to_vec();
                if scenario.skipped.contains(&record) || record < self.expired {
                    page.skipped += 1;
                } else if scenario.undecodable.contains(&record) {
                    page.undecodable.push(Undecodable { origin, raw, error: "it is torn".into() });
                } else {
                    page.tuples.push(&encode([record, record % KEYS, 0]));
                    page.origins.push(origin);
                    page.raws.push(&raw);
                }
            }
        }
        let position = |(partition, &next): (usize, &u64)| Position {
            assignment: self.assignment(partition),
            offset: next as i64 * 2,
        };
        page.positions = self.next.iter().enumerate().map(position).collect();
        self.credit -= 1;
        let mut nexts = self.next.iter().enumerate();
        let ended = nexts.all(|(partition, &next)| record_at(partition, next) >= scenario.records);
        self.is_read = !ended || elapsed < scenario.lasts;
        [SourceEvent::Records(page)]
            .into_iter()
            .chain((!self.is_read).then_some(SourceEvent::Ended))
            .collect()
    }

    fn assignment(&self, partition: usize) -> AssignmentId {
        AssignmentId(self.leads * 100 + partition as u32)
    }
}

/// The records happened long ago, a second apart.
pub fn event_time(record: u64) -> Time {
    Time(EPOCH.0 / 2) + Duration::from_secs(record)
}
