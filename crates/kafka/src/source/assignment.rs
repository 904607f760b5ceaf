//! The partitions that are assigned to a source, and how far it has got in each.

use std::collections::HashMap;

use polybolt_core::{AssignmentId, Position};

use crate::offsets::{Offsets, TopicPartition};

#[derive(Debug)]
pub struct AssignedPartition {
    pub id: AssignmentId,
    pub tp: TopicPartition,
    /// The next offset to read.
    pub next: i64,
    /// The offset at which to stop.
    pub end: i64,
    /// Whether the end is known to be reached. An offset beyond it may be out of range instead.
    pub at_end: bool,
    /// Whether `next` has moved since the engine was told.
    moved: bool,
    /// The engine has finished everything before this.
    finished: i64,
    /// What the client has been given for its periodic commit.
    stored: i64,
    committed: Option<i64>,
}

#[derive(Debug, Default)]
pub struct Assignment {
    /// By rising id.
    partitions: Vec<AssignedPartition>,
    indexes: HashMap<String, HashMap<i32, usize>>,
    moved: Vec<usize>,
    next_id: u32,
}

impl Assignment {
    /// Adds a partition, to be read from `start`.
    pub fn add(&mut self, tp: TopicPartition, start: i64, committed: Option<i64>) -> AssignmentId {
        let id = AssignmentId(self.next_id);
        self.next_id += 1;
        self.indexes.entry(tp.0.clone()).or_default().insert(tp.1, self.partitions.len());
        self.partitions.push(AssignedPartition {
            id,
            tp,
            next: start,
            end: i64::MAX,
            at_end: false,
            moved: false,
            finished: start,
            stored: start,
            committed,
        });
        id
    }

    /// Removes partitions. Positions that the engine sends for them later are ignored.
    pub fn remove(&mut self, ids: &[AssignmentId]) {
        self.partitions.retain(|assigned| !ids.contains(&assigned.id));
        self.indexes.clear();
        for (index, AssignedPartition { tp: (topic, number), .. }) in
            self.partitions.iter().enumerate()
        {
            self.indexes.entry(topic.clone()).or_default().insert(*number, index);
        }
    }

    /// Removes every partition, and returns their ids.
    pub fn clear(&mut self) -> Vec<AssignmentId> {
        self.indexes.clear();
        self.partitions.drain(..).map(|assigned| assigned.id).collect()
    }

    pub fn forget_ends(&mut self) {
        for assigned in &mut self.partitions {
            assigned.end = i64::MAX;
            assigned.at_end = false;
        }
    }

    /// Whether every partition has been read to its end.
    pub fn is_at_end(&self) -> bool {
        self.partitions.iter().all(|assigned| assigned.at_end)
    }

    pub fn partitions(&self) -> &[AssignedPartition] {
        &self.partitions
    }

    /// A partition's index in [`partitions`](Self::partitions). It holds until a partition is removed.
    pub fn find(&self, topic: &str, partition: i32) -> Option<usize> {
        self.indexes.get(topic)?.get(&partition).copied()
    }

    pub fn ids_of(&self, partitions: &[TopicPartition]) -> Vec<AssignmentId> {
        let found = partitions.iter().filter_map(|(topic, number)| self.find(topic, *number));
        found.map(|index| self.partitions[index].id).collect()
    }

    /// Gives each partition its end. One that did not exist then has nothing to read.
    pub fn set_ends(&mut self, ends: &Offsets) {
        for assigned in &mut self.partitions {
            assigned.end = ends.get(&assigned.tp).copied().unwrap_or(assigned.next);
            assigned.at_end |= assigned.next == assigned.end;
        }
    }

    /// Notes that nothing before `offset` remains to be read, as far as the partition's end.
    #[inline]
    pub fn reach(&mut self, index: usize, offset: i64) {
        let assigned = &mut self.partitions[index];
        assigned.at_end |= offset >= assigned.end;
        let offset = offset.min(assigned.end);
        if offset > assigned.next {
            assigned.next = offset;
            if !assigned.moved {
                assigned.moved = true;
                self.moved.push(index);
            }
        }
    }

    /// The partitions that were read further since this was last asked.
    pub fn take_moved(&mut self) -> Vec<&AssignedPartition> {
        let moved = std::mem::take(&mut self.moved);
        for &index in &moved {
            self.partitions[index].moved = false;
        }
        moved.into_iter().map(|index| &self.partitions[index]).collect()
    }

    pub fn finish(&mut self, position: Position) {
        if let Ok(index) =
            self.partitions.binary_search_by_key(&position.assignment, |assigned| assigned.id)
        {
            let assigned = &mut self.partitions[index];
            assigned.finished = assigned.finished.max(position.offset);
        }
    }

    /// The finished positions that the client has not been given yet.
    pub fn take_unstored(&mut self) -> Offsets {
        let unstored =
            self.partitions.iter_mut().filter(|assigned| assigned.stored != assigned.finished);
        let store = |assigned: &mut AssignedPartition| {
            assigned.stored = assigned.finished;
            (assigned.tp.clone(), assigned.finished)
        };
        unstored.map(store).collect()
    }

    /// The finished positions that are not known to be committed.
    pub fn uncommitted(&self) -> Offsets {
        let behind =
            self.partitions.iter().filter(|assigned| assigned.committed != Some(assigned.finished));
        behind.map(|assigned| (assigned.tp.clone(), assigned.finished)).collect()
    }

    /// Notes a commit. Only one of the finished offset counts, since another may be from an earlier assignment of the
    /// partition.
    pub fn confirm(&mut self, committed: &Offsets) {
        for ((topic, number), &offset) in committed {
            if let Some(assigned) =
                self.find(topic, *number).map(|index| &mut self.partitions[index])
                && assigned.finished == offset
            {
                assigned.committed = Some(offset);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn tp(number: i32) -> TopicPartition {
        ("t".to_owned(), number)
    }

    #[test]
    fn a_late_position_does_not_count_when_the_partition_comes_back() {
        let mut assignment = Assignment::default();
        let old = assignment.add(tp(0), 5, Some(5));
        assignment.remove(&[old]);
        let new = assignment.add(tp(0), 5, Some(5));

        assignment.finish(Position { assignment: old, offset: 50 });
        assert!(assignment.uncommitted().is_empty());

        assignment.finish(Position { assignment: new, offset: 6 });
        assignment.confirm(&Offsets::from([(tp(0), 50)]));
        assert_eq!(assignment.uncommitted(), Offsets::from([(tp(0), 6)]));
    }

    #[test]
    fn a_position_stops_at_the_end_and_never_goes_back() {
        let mut assignment = Assignment::default();
        assignment.add(tp(0), 0, None);
        assignment.add(tp(1), 20, Some(20));
        assignment.set_ends(&Offsets::from([(tp(0), 10), (tp(1), 10)]));
        assert!(assignment.partitions().iter().all(|assigned| !assigned.at_end));

        assignment.reach(0, 15);
        assignment.reach(1, 25);

        assert_eq!(
            Vec::from_iter(assignment.take_moved().iter().map(|assigned| assigned.next)),
            [10]
        );
        assert!(assignment.partitions().iter().all(|assigned| assigned.at_end));
    }
}
