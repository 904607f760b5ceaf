//! A simulated topic with gaps in its offsets, and its group's commits.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::plan::Hop;
use polybolt_core::value::write;
use polybolt_core::{
    AssignmentId, HopRecord, Origin, Partition, RecordKey, Records, Time, Undecodable,
};

use super::EPOCH;
use crate::scenario::Scenario;
use crate::tuple::{Tuple, mix};

#[derive(Debug)]
pub struct Entry {
    pub offset: i64,
    pub written_at: Duration,
    pub tuple: Tuple,
    key: Option<RecordKey>,
    /// In a repartition topic, the record as it was written.
    value: Vec<u8>,
}

#[derive(Debug, Default)]
pub struct Log {
    entries: Vec<Entry>,
    /// Past the last record, as after a transaction's marker.
    pub end: i64,
    pub committed: i64,
    /// Since when it may be assigned; never while a host has it.
    pub free_since: Option<Duration>,
}

impl Log {
    pub fn within(&self, offsets: Range<i64>) -> &[Entry] {
        let index = |offset| self.entries.partition_point(|entry| entry.offset < offset);
        &self.entries[index(offsets.start)..index(offsets.end.max(offsets.start))]
    }

    fn push(&mut self, entry: Entry, rng: &mut Rng) {
        self.entries.push(Entry { offset: self.end, ..entry });
        self.end += if rng.u8(..8) == 0 { rng.i64(2..5) } else { 1 };
    }
}

#[derive(Debug)]
pub struct Topic {
    name: String,
    /// For a repartition topic, the node that its tuples are for.
    pub receiver: Option<usize>,
    pub logs: Vec<Log>,
    /// Records below this have been removed by retention.
    pub expired: u64,
    assignments: u32,
}

impl Topic {
    pub fn input(scenario: &Scenario, rng: &mut Rng) -> Self {
        let mut topic = Self::empty("t", None, scenario.partitions);
        for record in 0..scenario.records {
            let entry = Entry {
                offset: 0,
                written_at: scenario.arrival.mul_f64(record as f64 / scenario.records as f64),
                tuple: Tuple::new(scenario.tuple_of(record)),
                key: scenario.key_of(record).and_then(|key| RecordKey::new(mix(0, key) + 1)),
                value: Vec::new(),
            };
            topic.logs[scenario.partition_of(record) as usize].push(entry, rng);
        }
        topic
    }

    pub fn hop(hop: &Hop, rng: &mut Rng) -> Self {
        Self::empty(&hop.topic, Some(hop.to.0), rng.u64(1..=4))
    }

    fn empty(name: &str, receiver: Option<usize>, partitions: u64) -> Self {
        let log = |_| Log { free_since: Some(Duration::ZERO), ..Log::default() };
        let logs = (0..partitions).map(log).collect();
        Self { name: name.to_owned(), receiver, logs, expired: 0, assignments: 0 }
    }

    pub fn partition(&self, number: usize) -> Partition {
        Partition::Kafka(self.name.clone(), number as i32)
    }

    pub fn number_of(partition: &Partition) -> usize {
        let Partition::Kafka(_, number) = partition else { panic!("{partition} is unknown") };
        *number as usize
    }

    pub fn new_assignment(&mut self) -> AssignmentId {
        self.assignments += 1;
        AssignmentId(self.assignments)
    }

    /// The records that are not committed.
    pub fn lag(&self) -> usize {
        self.logs.iter().map(|log| log.within(log.committed..log.end).len()).sum()
    }

    /// Adds a hop's record, and returns its tuple.
    pub fn append(&mut self, key: u64, value: &[u8], now: Duration, rng: &mut Rng) -> Tuple {
        let tuple = Tuple::decode(HopRecord::decode(value).expect("a hop's record").tuple);
        let (partition, key) = (key as usize % self.logs.len(), RecordKey::new(key));
        let entry = Entry { offset: 0, written_at: now, tuple, key, value: value.to_vec() };
        self.logs[partition].push(entry, rng);
        tuple
    }

    /// Adds an entry to a page, as a source decodes it.
    pub fn decode(
        &self,
        scenario: &Scenario,
        entry: &Entry,
        assignment: AssignmentId,
        page: &mut Records,
    ) {
        let record = entry.tuple.id.record;
        let timestamp_ms = event_time(record).epoch_ms();
        let origin = Origin { assignment, offset: entry.offset, timestamp_ms };
        let epoch = match scenario.is_exactly_once() {
            true => 0,
            false => mix(entry.tuple.epoch, assignment.0.into()),
        };
        let raw = Tuple { epoch, attempt: 1, ..entry.tuple }.encode();
        if self.receiver.is_some() {
            let written = HopRecord::decode(&entry.value).expect("a hop's record");
            let (mut value, mut tuple) = (Vec::new(), Vec::new());
            HopRecord { tuple: &raw, ..written }.encode(&mut value);
            write::list(&mut tuple, 1);
            write::bytes(&mut tuple, &value);
            page.tuples.push(&tuple);
        } else if scenario.skipped.contains(&record) || record < self.expired {
            page.skipped += 1;
            return;
        } else if scenario.undecodable.contains(&record) {
            return page.undecodable.push(Undecodable { origin, raw, error: "it is torn".into() });
        } else {
            page.tuples.push(&raw);
            if scenario.carry {
                page.carried.push(&carried(record));
            }
        }
        page.origins.push(origin);
        if scenario.dead_letters {
            page.raws.push(&raw);
        }
        if scenario.has_keys(self.receiver) {
            page.keys.push(entry.key);
        }
    }
}

fn carried(record: u64) -> Vec<u8> {
    let mut map = Vec::new();
    write::map(&mut map, 1);
    write::text(&mut map, "offset");
    write::uint(&mut map, record);
    map
}

/// The records happened long ago, a second apart.
pub fn event_time(record: u64) -> Time {
    Time(EPOCH.0 / 2) + Duration::from_secs(record)
}
