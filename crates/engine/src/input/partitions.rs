//! The partitions that a source owns, and how far each may be committed.

use std::collections::BTreeMap;

use polybolt_core::{AssignmentId, Origin, Partition, PartitionSnapshot, Position};

#[derive(Debug)]
struct OwnedPartition {
    partition: Partition,
    read_to: Option<i64>,
    /// The lowest offset that was left unfinished for the next owner.
    abandoned: i64,
    committed: Option<i64>,
    is_revoked: bool,
    /// These three serve only to measure lag.
    start: Option<i64>,
    end: Option<i64>,
    last_timestamp_ms: Option<i64>,
}

impl OwnedPartition {
    /// The offset to commit: the lowest unfinished one, or else how far the source has read.
    /// Offsets have gaps, so counting finished records would not do.
    fn finished_to(&self, first_unfinished: Option<&Origin>) -> Option<i64> {
        let unfinished = first_unfinished.map_or(i64::MAX, |origin| origin.offset);
        Some(self.read_to?.min(self.abandoned).min(unfinished))
    }
}

/// The record with the lowest offset in each partition.
pub fn firsts(records: impl Iterator<Item = Origin>) -> BTreeMap<AssignmentId, Origin> {
    let mut firsts = BTreeMap::new();
    let mut previous: Option<Origin> = None;
    for origin in records {
        if !previous.is_some_and(|before| {
            before.assignment == origin.assignment && before.offset <= origin.offset
        }) {
            let first = firsts.entry(origin.assignment).or_insert(origin);
            if origin.offset < first.offset {
                *first = origin;
            }
            previous = Some(origin);
        }
    }
    firsts
}

#[derive(Debug, Default)]
pub struct Partitions(BTreeMap<AssignmentId, OwnedPartition>);

impl Partitions {
    pub fn assign(&mut self, id: AssignmentId, partition: Partition) {
        self.0.insert(
            id,
            OwnedPartition {
                partition,
                read_to: None,
                abandoned: i64::MAX,
                committed: None,
                is_revoked: false,
                start: None,
                end: None,
                last_timestamp_ms: None,
            },
        );
    }

    pub fn remove(&mut self, ids: &[AssignmentId]) {
        self.0.retain(|id, _| !ids.contains(id));
    }

    /// Marks partitions that are being handed back. No retry of theirs begins.
    pub fn revoke(&mut self, ids: &[AssignmentId]) {
        for (id, owned) in &mut self.0 {
            owned.is_revoked |= ids.contains(id);
        }
    }

    pub fn is_revoked(&self, id: AssignmentId) -> bool {
        self.0.get(&id).is_some_and(|owned| owned.is_revoked)
    }

    pub fn advance(&mut self, position: Position) {
        if let Some(owned) = self.0.get_mut(&position.assignment) {
            owned.read_to = owned.read_to.max(Some(position.offset));
        }
    }

    /// Leaves a record to the partition's next owner. No commit may pass it.
    pub fn abandon(&mut self, origin: Origin) {
        if let Some(owned) = self.0.get_mut(&origin.assignment) {
            owned.abandoned = owned.abandoned.min(origin.offset);
        }
    }

    /// Whether an earlier record of its partition has been left to the next owner.
    pub fn is_behind_abandoned(&self, origin: Origin) -> bool {
        self.0
            .get(&origin.assignment)
            .is_some_and(|it| it.is_revoked && it.abandoned < origin.offset)
    }

    /// The offsets to commit: those that have moved since the last call, or with `all` every known
    /// one.
    pub fn positions(
        &mut self,
        firsts: &BTreeMap<AssignmentId, Origin>,
        all: bool,
    ) -> Vec<Position> {
        let mut positions = Vec::new();
        for (&assignment, owned) in &mut self.0 {
            let Some(offset) = owned.finished_to(firsts.get(&assignment)) else { continue };
            if all || owned.committed != Some(offset) {
                positions.push(Position { assignment, offset });
            }
            owned.committed = Some(offset);
        }
        positions
    }

    pub fn note_starts(&mut self, starts: &[Position]) {
        for start in starts {
            if let Some(owned) = self.0.get_mut(&start.assignment) {
                owned.start = Some(start.offset);
            }
        }
    }

    pub fn note_ends(&mut self, ends: &[Position]) {
        for end in ends {
            if let Some(owned) = self.0.get_mut(&end.assignment) {
                owned.end = Some(end.offset);
            }
        }
    }

    pub fn note_times(&mut self, read: &[Origin]) {
        for last in read.chunk_by(|a, b| a.assignment == b.assignment).filter_map(<[_]>::last) {
            let time = Some(last.timestamp_ms);
            if let Some(owned) = self.0.get_mut(&last.assignment) {
                owned.last_timestamp_ms = time;
            }
        }
    }

    pub fn snapshots(&self, unfinished: impl Iterator<Item = Origin>) -> Vec<PartitionSnapshot> {
        let firsts = firsts(unfinished);
        let snapshot = |(assignment, owned): (_, &OwnedPartition)| {
            let first = firsts.get(assignment);
            PartitionSnapshot {
                partition: owned.partition.clone(),
                read_to: owned.read_to.or(owned.start),
                finished_to: owned.finished_to(first).or(owned.start),
                end: owned.end,
                timestamp_ms: first.map(|origin| origin.timestamp_ms).or(owned.last_timestamp_ms),
            }
        };
        self.0.iter().map(snapshot).collect()
    }

    pub fn of(&self, origin: Origin) -> Option<&Partition> {
        self.0.get(&origin.assignment).map(|owned| &owned.partition)
    }
}
