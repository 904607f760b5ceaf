//! The partitions that a source owns, and how far each may be committed.

use std::collections::BTreeMap;

use crate::model::{AssignmentId, Origin, Partition, Position};

#[derive(Debug)]
struct Owned {
    partition: Partition,
    read_to: Option<i64>,
    /// The lowest offset that was given up unfinished.
    abandoned: i64,
    committed: Option<i64>,
}

#[derive(Debug, Default)]
pub struct Partitions(BTreeMap<AssignmentId, Owned>);

impl Partitions {
    pub fn assign(&mut self, id: AssignmentId, partition: Partition) {
        self.0.insert(id, Owned { partition, read_to: None, abandoned: i64::MAX, committed: None });
    }

    pub fn remove(&mut self, ids: &[AssignmentId]) {
        self.0.retain(|id, _| !ids.contains(id));
    }

    pub fn advance(&mut self, position: Position) {
        if let Some(owned) = self.0.get_mut(&position.assignment) {
            owned.read_to = owned.read_to.max(Some(position.offset));
        }
    }

    /// This record will not be finished here, so no commit may pass it.
    pub fn abandon(&mut self, origin: Origin) {
        if let Some(owned) = self.0.get_mut(&origin.assignment) {
            owned.abandoned = owned.abandoned.min(origin.offset);
        }
    }

    /// The positions that have moved since they were last asked for; or with `all`, every known one.
    ///
    /// Offsets have gaps, so a position is the lowest unfinished offset, or else how far the source has read.
    pub fn positions(
        &mut self,
        unfinished: impl Iterator<Item = Origin>,
        all: bool,
    ) -> Vec<Position> {
        let mut lowest = BTreeMap::new();
        let mut previous: Option<Origin> = None;
        for origin in unfinished {
            if !previous.is_some_and(|before| {
                before.assignment == origin.assignment && before.offset <= origin.offset
            }) {
                let offset = lowest.entry(origin.assignment).or_insert(origin.offset);
                *offset = origin.offset.min(*offset);
                previous = Some(origin);
            }
        }
        let moved = self.0.iter_mut().filter_map(|(&assignment, owned)| {
            let offset = owned
                .read_to?
                .min(owned.abandoned)
                .min(lowest.get(&assignment).copied().unwrap_or(i64::MAX));
            (owned.committed.replace(offset) != Some(offset) || all)
                .then_some(Position { assignment, offset })
        });
        moved.collect()
    }

    /// Names a record for people.
    pub fn record(&self, origin: Origin) -> String {
        let owned = self.0.get(&origin.assignment);
        owned.map_or_else(
            || format!("offset {}", origin.offset),
            |owned| owned.partition.record(origin.offset),
        )
    }
}
