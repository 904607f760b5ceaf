//! The partitions that a source holds, and how far it has got in each.

use std::collections::HashMap;

use polybolt_core::{AssignmentId, Position};

use crate::offsets::{Offsets, Place};

#[derive(Debug)]
pub struct Slot {
    pub id: AssignmentId,
    pub place: Place,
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
pub struct Held {
    /// By rising id.
    slots: Vec<Slot>,
    by_place: HashMap<String, HashMap<i32, usize>>,
    moved: Vec<usize>,
    next_id: u32,
}

impl Held {
    /// Takes on a partition, to be read from `start`.
    pub fn add(&mut self, place: Place, start: i64, committed: Option<i64>) -> AssignmentId {
        let id = AssignmentId(self.next_id);
        self.next_id += 1;
        self.by_place.entry(place.0.clone()).or_default().insert(place.1, self.slots.len());
        self.slots.push(Slot {
            id,
            place,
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

    /// Lets partitions go. Whatever the engine says of them later is ignored.
    pub fn remove(&mut self, ids: &[AssignmentId]) {
        self.slots.retain(|slot| !ids.contains(&slot.id));
        self.by_place.clear();
        for (index, Slot { place: (topic, number), .. }) in self.slots.iter().enumerate() {
            self.by_place.entry(topic.clone()).or_default().insert(*number, index);
        }
    }

    /// Lets every partition go, and returns their ids.
    pub fn clear(&mut self) -> Vec<AssignmentId> {
        self.by_place.clear();
        self.slots.drain(..).map(|slot| slot.id).collect()
    }

    pub fn forget_ends(&mut self) {
        self.slots.iter_mut().for_each(|slot| (slot.end, slot.at_end) = (i64::MAX, false));
    }

    pub fn slots(&self) -> &[Slot] {
        &self.slots
    }

    /// A partition's index among the slots, until one is removed.
    pub fn find(&self, topic: &str, partition: i32) -> Option<usize> {
        self.by_place.get(topic)?.get(&partition).copied()
    }

    pub fn ids_of(&self, places: &[Place]) -> Vec<AssignmentId> {
        let found = places.iter().filter_map(|(topic, number)| self.find(topic, *number));
        found.map(|index| self.slots[index].id).collect()
    }

    /// Gives each partition its end. One that did not exist then has nothing to read.
    pub fn set_ends(&mut self, ends: &Offsets) {
        for slot in &mut self.slots {
            slot.end = ends.get(&slot.place).copied().unwrap_or(slot.next);
            slot.at_end |= slot.next == slot.end;
        }
    }

    /// Notes that nothing before `offset` remains to be read, as far as the partition's end.
    #[inline]
    pub fn reach(&mut self, index: usize, offset: i64) {
        let slot = &mut self.slots[index];
        slot.at_end |= offset >= slot.end;
        let offset = offset.min(slot.end);
        if offset > slot.next {
            slot.next = offset;
            if !slot.moved {
                slot.moved = true;
                self.moved.push(index);
            }
        }
    }

    /// The partitions that were read further since this was last asked.
    pub fn take_moved(&mut self) -> Vec<&Slot> {
        let moved = std::mem::take(&mut self.moved);
        moved.iter().for_each(|&index| self.slots[index].moved = false);
        moved.into_iter().map(|index| &self.slots[index]).collect()
    }

    pub fn finish(&mut self, position: Position) {
        if let Ok(index) = self.slots.binary_search_by_key(&position.assignment, |slot| slot.id) {
            let slot = &mut self.slots[index];
            slot.finished = slot.finished.max(position.offset);
        }
    }

    /// The finished positions that the client has not been given yet.
    pub fn take_unstored(&mut self) -> Offsets {
        let unstored = self.slots.iter_mut().filter(|slot| slot.stored != slot.finished);
        let store = |slot: &mut Slot| {
            slot.stored = slot.finished;
            (slot.place.clone(), slot.finished)
        };
        unstored.map(store).collect()
    }

    /// The finished positions that are not known to be committed.
    pub fn uncommitted(&self) -> Offsets {
        let behind = self.slots.iter().filter(|slot| slot.committed != Some(slot.finished));
        behind.map(|slot| (slot.place.clone(), slot.finished)).collect()
    }

    /// Notes a commit. One from an earlier spell with a partition says nothing, unless it is of the same offset.
    pub fn confirm(&mut self, committed: &Offsets) {
        for ((topic, number), &offset) in committed {
            if let Some(slot) = self.find(topic, *number).map(|index| &mut self.slots[index])
                && slot.finished == offset
            {
                slot.committed = Some(offset);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(number: i32) -> Place {
        ("t".to_owned(), number)
    }

    #[test]
    fn a_late_position_does_not_count_when_the_partition_comes_back() {
        let mut held = Held::default();
        let old = held.add(place(0), 5, Some(5));
        held.remove(&[old]);
        let new = held.add(place(0), 5, Some(5));

        held.finish(Position { assignment: old, offset: 50 });
        assert!(held.uncommitted().is_empty());

        held.finish(Position { assignment: new, offset: 6 });
        held.confirm(&Offsets::from([(place(0), 50)]));
        assert_eq!(held.uncommitted(), Offsets::from([(place(0), 6)]));
    }

    #[test]
    fn a_position_stops_at_the_end_and_never_goes_back() {
        let mut held = Held::default();
        held.add(place(0), 0, None);
        held.add(place(1), 20, Some(20));
        held.set_ends(&Offsets::from([(place(0), 10), (place(1), 10)]));
        assert!(held.slots().iter().all(|slot| !slot.at_end));

        held.reach(0, 15);
        held.reach(1, 25);

        assert_eq!(Vec::from_iter(held.take_moved().iter().map(|slot| slot.next)), [10]);
        assert!(held.slots().iter().all(|slot| slot.at_end));
    }
}
