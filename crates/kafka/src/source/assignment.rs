//! The partitions that are assigned to a source, and how far it has got in each.

use std::collections::HashMap;

use polybolt_core::{AssignmentId, Position};

use crate::bookmarks::{Bookmark, Bookmarks, TopicIds, is_other_topic};
use crate::offsets::{Offsets, TopicPartition};

#[derive(Debug)]
pub struct AssignedPartition {
    pub id: AssignmentId,
    pub tp: TopicPartition,
    /// The next offset to read.
    pub next: i64,
    /// Where it started, with the latest leader epoch that has been read since.
    log: Bookmark,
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
    /// `next` when the topic's id was last asked for.
    asked: i64,
    /// Everything before this is known to be from the topic that has the id in `log`.
    vouched: i64,
    standing: Standing,
}

/// Whether a partition gets commits.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Standing {
    Sound,
    /// Not while its topic is missing.
    Held,
    /// Never again: its offsets are out of range.
    Void,
}

impl AssignedPartition {
    pub fn bookmark(&self, offset: i64) -> Bookmark {
        self.log.at(offset)
    }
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
    pub fn add(
        &mut self,
        tp: TopicPartition,
        log: Bookmark,
        committed: Option<i64>,
    ) -> AssignmentId {
        let (id, start) = (AssignmentId(self.next_id), log.offset);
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
            log,
            asked: start,
            vouched: start,
            standing: Standing::Sound,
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

    /// Notes the epoch of a record that was read, or of a leader that has all that was read.
    #[inline]
    pub fn raise_epoch(&mut self, index: usize, epoch: Option<i32>) {
        let known = &mut self.partitions[index].log.leader_epoch;
        *known = epoch.max(*known);
    }

    /// How far each partition has been read.
    pub fn positions(&self) -> Bookmarks {
        self.partitions.iter().map(|it| (it.tp.clone(), it.bookmark(it.next))).collect()
    }

    /// Ends a partition's commits.
    pub fn void(&mut self, (topic, number): &TopicPartition) {
        if let Some(index) = self.find(topic, *number) {
            self.partitions[index].standing = Standing::Void;
        }
    }

    /// Ends the commits of the partitions whose topic has another id now, and returns them.
    pub fn void_recreated(&mut self, ids: &TopicIds) -> Vec<TopicPartition> {
        let recreated = self.partitions.iter_mut().filter(|assigned| {
            ids.get(&assigned.tp.0).is_some_and(|id| is_other_topic(id, &assigned.log.topic_id))
        });
        let void = |assigned: &mut AssignedPartition| {
            assigned.standing = Standing::Void;
            assigned.tp.clone()
        };
        recreated.map(void).collect()
    }

    /// Suspends the commits of the partitions whose topic is not among these, and returns them. The others resume.
    pub fn hold_missing(&mut self, ids: &TopicIds) -> Vec<TopicPartition> {
        let mut held = Vec::new();
        for assigned in self.partitions.iter_mut().filter(|it| it.standing != Standing::Void) {
            assigned.standing = Standing::Sound;
            if !ids.contains_key(&assigned.tp.0) {
                (assigned.standing, assigned.stored) = (Standing::Held, i64::MIN);
                held.push(assigned.tp.clone());
            }
        }
        held
    }

    pub fn has_void(&self) -> bool {
        self.partitions.iter().any(|assigned| assigned.standing == Standing::Void)
    }

    pub fn has_unvouched(&self) -> bool {
        self.partitions.iter().any(|it| it.standing != Standing::Void && it.vouched < it.next)
    }

    /// Notes that the topics' ids are being asked for.
    pub fn note_question(&mut self) {
        for assigned in &mut self.partitions {
            assigned.asked = assigned.next;
        }
    }

    /// Lets what was read before the last question be stored.
    pub fn vouch(&mut self) {
        for assigned in &mut self.partitions {
            assigned.vouched = assigned.asked;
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

    /// The finished positions that the client has not been given yet, as far as they are vouched for.
    pub fn take_unstored(&mut self) -> Bookmarks {
        let sound = self.partitions.iter_mut().filter(|it| it.standing == Standing::Sound);
        let store = |assigned: &mut AssignedPartition| {
            let offset = assigned.finished.min(assigned.vouched);
            let is_new = std::mem::replace(&mut assigned.stored, offset) != offset;
            is_new.then(|| (assigned.tp.clone(), assigned.bookmark(offset)))
        };
        sound.filter_map(store).collect()
    }

    /// The finished positions that are not known to be committed.
    pub fn uncommitted(&self) -> Bookmarks {
        let sound = self.partitions.iter().filter(|it| it.standing == Standing::Sound);
        let behind = sound.filter(|assigned| assigned.committed != Some(assigned.finished));
        behind.map(|it| (it.tp.clone(), it.bookmark(it.finished))).collect()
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
        let old = assignment.add(tp(0), 5.into(), Some(5));
        assignment.remove(&[old]);
        let new = assignment.add(tp(0), 5.into(), Some(5));

        assignment.finish(Position { assignment: old, offset: 50 });
        assert!(assignment.uncommitted().is_empty());

        assignment.finish(Position { assignment: new, offset: 6 });
        assignment.confirm(&Offsets::from([(tp(0), 50)]));
        assert_eq!(assignment.uncommitted(), Bookmarks::from([(tp(0), 6.into())]));
    }

    fn ids(id: &str) -> TopicIds {
        [("t".to_owned(), Some(id.into()))].into()
    }

    /// One partition of the topic `old`, read and finished up to offset 10 in epoch 3.
    fn finished() -> (Assignment, Bookmarks) {
        let start = Bookmark { topic_id: Some("old".into()), leader_epoch: Some(2), ..0.into() };
        let mut assignment = Assignment::default();
        let id = assignment.add(tp(0), start.clone(), Some(0));
        assignment.reach(0, 10);
        assignment.raise_epoch(0, Some(3));
        assignment.finish(Position { assignment: id, offset: 10 });
        (assignment, [(tp(0), Bookmark { leader_epoch: Some(3), ..start.at(10) })].into())
    }

    #[test]
    fn a_position_is_stored_once_a_later_question_is_answered() {
        let (mut assignment, expected) = finished();
        assignment.vouch();
        assert!(assignment.take_unstored().is_empty());

        assignment.note_question();
        assignment.vouch();
        assert_eq!(assignment.take_unstored(), expected);
    }

    #[test]
    fn commits_wait_for_a_missing_topic_and_end_with_a_new_one() {
        let (mut assignment, expected) = finished();
        assert_eq!(assignment.hold_missing(&TopicIds::new()), [tp(0)]);
        assert!(assignment.uncommitted().is_empty());
        assignment.hold_missing(&ids("old"));
        assert_eq!(assignment.uncommitted(), expected);

        assert_eq!(assignment.void_recreated(&ids("new")), [tp(0)]);
        assignment.hold_missing(&ids("new"));
        assert!(assignment.uncommitted().is_empty() && assignment.take_unstored().is_empty());
    }

    #[test]
    fn a_position_stops_at_the_end_and_never_goes_back() {
        let mut assignment = Assignment::default();
        assignment.add(tp(0), 0.into(), None);
        assignment.add(tp(1), 20.into(), Some(20));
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
