//! Records on their first try. They stay in the page that the source sent, and cost no allocation each.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use polybolt_core::value::Tuples;
use polybolt_core::{AssignmentId, Carried, Origin, RecordKey, Records, Slice, Time, Undecodable};
use slab::Slab;

use super::stragglers::{State, Straggler};
use crate::ledger::Tree;
use crate::queue::Load;

/// Finished records may pin this much, and as much again as the unfinished ones, before sparse pages are emptied.
const SLACK_BYTES: usize = 8 << 20;
const OVERHEAD_PER_RECORD: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Slot {
    Unsent,
    Flying(Tree),
    Gone,
}

#[derive(Debug)]
struct Page {
    tuples: Arc<Tuples>,
    raws: Tuples,
    origins: Vec<Origin>,
    keys: Vec<Option<RecordKey>>,
    carried: Tuples,
    received_at: Time,
    slots: Vec<Slot>,
    /// The slots before this have been sent.
    sent: usize,
    /// What else came with the records; it is handed over once they have all been sent.
    rest: Option<Rest>,
    flying: Load,
}

impl Page {
    fn size_of(&self, index: usize) -> usize {
        self.tuples.get(index).len()
            + self.raw(index).len()
            + self.carried(index).map_or(0, <[u8]>::len)
            + OVERHEAD_PER_RECORD
    }

    fn size(&self) -> usize {
        self.tuples.size()
            + self.raws.size()
            + self.carried.size()
            + self.slots.len() * OVERHEAD_PER_RECORD
    }

    fn carried(&self, index: usize) -> Option<&[u8]> {
        (!self.carried.is_empty()).then(|| self.carried.get(index))
    }

    fn raw(&self, index: usize) -> &[u8] {
        if self.raws.is_empty() { &[] } else { self.raws.get(index) }
    }
}

/// The records of a page that gave no tuple.
#[derive(Debug)]
pub struct Rest {
    pub received_at: Time,
    pub undecodable: Vec<Undecodable>,
    pub skipped: u64,
}

/// Where a record is.
#[derive(Debug, Clone, Copy)]
pub struct Place {
    pub page: usize,
    pub index: usize,
}

/// A record that has been sent and is not finished.
#[derive(Debug, Clone, Copy)]
pub struct Flying {
    pub place: Place,
    pub tree: Tree,
    pub origin: Origin,
    pub received_at: Time,
}

#[derive(Debug, Default)]
pub struct Pages {
    pages: Slab<Page>,
    unsent: VecDeque<usize>,
    flying: Load,
    pinned: usize,
}

impl Pages {
    pub fn add(&mut self, records: Records) {
        let Records {
            received_at, tuples, origins, raws, keys, carried, undecodable, skipped, ..
        } = records;
        let page = Page {
            slots: vec![Slot::Unsent; tuples.len()],
            tuples: Arc::new(tuples),
            raws,
            origins,
            keys,
            carried,
            received_at,
            sent: 0,
            rest: Some(Rest { received_at, undecodable, skipped }),
            flying: Load::default(),
        };
        self.pinned += page.size();
        self.unsent.push_back(self.pages.insert(page));
    }

    pub fn load(&self) -> Load {
        self.flying
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// The page that [`send`](Self::send) takes from.
    pub fn current(&self) -> Option<usize> {
        self.unsent.front().copied()
    }

    #[inline]
    pub fn key(&self, place: Place) -> Option<RecordKey> {
        *self.pages[place.page].keys.get(place.index)?
    }

    pub fn carried(&self, place: Place) -> Option<Carried> {
        self.pages[place.page].carried(place.index).map(Carried::from)
    }

    /// Sends the next records of the oldest page, as many as `room` allows; the last may exceed its bytes.
    pub fn send(
        &mut self,
        room: Load,
        mut plant: impl FnMut(Place) -> Tree,
    ) -> Option<(Slice, Rc<[Tree]>)> {
        let key = *self.unsent.front()?;
        let page = &mut self.pages[key];
        page.sent += page.slots[page.sent..].iter().take_while(|&&slot| slot == Slot::Gone).count();
        let first = page.sent;
        let mut bytes = 0;
        while page.slots.get(page.sent) == Some(&Slot::Unsent)
            && page.sent - first < room.tuples
            && bytes < room.bytes
        {
            bytes += page.size_of(page.sent);
            page.sent += 1;
        }
        let range = first..page.sent;
        if range.is_empty() {
            return None;
        }
        let planted = range.clone().map(|index| {
            let tree = plant(Place { page: key, index });
            page.slots[index] = Slot::Flying(tree);
            tree
        });
        let trees = planted.collect();
        for load in [&mut page.flying, &mut self.flying] {
            load.tuples += range.len();
            load.bytes += bytes;
        }
        Some((Slice { tuples: Arc::clone(&page.tuples), range }, trees))
    }

    /// Moves on from the oldest page if all its records have been sent.
    pub fn turn(&mut self) -> Option<Rest> {
        let key = self
            .unsent
            .pop_front_if(|key| self.pages[*key].sent == self.pages[*key].slots.len())?;
        let rest = self.pages[key].rest.take();
        self.discard_if_spent(key);
        rest
    }

    /// Forgets a flying record, and returns its origin and when it was received.
    #[inline]
    pub fn finish(&mut self, place: Place) -> (Origin, Time) {
        let page = &mut self.pages[place.page];
        page.slots[place.index] = Slot::Gone;
        let bytes = page.size_of(place.index);
        let about = (page.origins[place.index], page.received_at);
        for load in [&mut page.flying, &mut self.flying] {
            load.tuples -= 1;
            load.bytes -= bytes;
        }
        self.discard_if_spent(place.page);
        about
    }

    /// Copies a flying record out of its page.
    pub fn extract(&mut self, place: Place) -> Straggler {
        let page = &self.pages[place.page];
        let tuple = page.tuples.get(place.index).to_vec();
        let raw = page.raw(place.index).to_vec();
        let state = match page.slots[place.index] {
            Slot::Flying(tree) => State::Flying(tree),
            Slot::Unsent | Slot::Gone => State::InLine,
        };
        let key = self.key(place);
        let carried = self.carried(place);
        let (origin, received_at) = self.finish(place);
        Straggler { key, carried, state, ..Straggler::new(tuple, raw, origin, received_at) }
    }

    /// Drops the unsent records of these partitions, and returns their origins.
    pub fn withdraw(&mut self, assignments: &[AssignmentId]) -> Vec<Origin> {
        let mut dropped = Vec::new();
        for &key in &self.unsent {
            let page = &mut self.pages[key];
            for (slot, origin) in page.slots.iter_mut().zip(&page.origins) {
                if *slot == Slot::Unsent && assignments.contains(&origin.assignment) {
                    *slot = Slot::Gone;
                    dropped.push(*origin);
                }
            }
            if let Some(rest) = &mut page.rest {
                let (gone, kept): (Vec<_>, _) = mem::take(&mut rest.undecodable)
                    .into_iter()
                    .partition(|bad| assignments.contains(&bad.origin.assignment));
                dropped.extend(gone.iter().map(|bad| bad.origin));
                rest.undecodable = kept;
            }
        }
        dropped
    }

    pub fn flying(&self) -> impl Iterator<Item = Flying> {
        self.pages.iter().flat_map(|(key, page)| {
            page.slots.iter().enumerate().filter_map(move |(index, slot)| {
                let Slot::Flying(tree) = *slot else { return None };
                let origin = page.origins[index];
                let received_at = page.received_at;
                Some(Flying { place: Place { page: key, index }, tree, origin, received_at })
            })
        })
    }

    /// The origins of all unfinished records, sent or not.
    pub fn unfinished(&self) -> impl Iterator<Item = Origin> {
        self.pages.iter().flat_map(|(_, page)| {
            let open =
                page.slots.iter().zip(&page.origins).filter(|(slot, _)| **slot != Slot::Gone);
            let undecodable = page.rest.iter().flat_map(|rest| &rest.undecodable);
            open.map(|(_, origin)| *origin).chain(undecodable.map(|bad| bad.origin))
        })
    }

    /// The few records that keep mostly finished pages alive, if such pages pin too much.
    pub fn sparse(&self) -> Vec<Flying> {
        let unsent: usize = self.unsent.iter().map(|&key| self.pages[key].size()).sum();
        if self.pinned - unsent <= SLACK_BYTES + 2 * self.flying.bytes {
            return Vec::new();
        }
        let is_sparse = |page: &Page| page.rest.is_none() && page.flying.bytes * 2 < page.size();
        self.flying().filter(|record| is_sparse(&self.pages[record.place.page])).collect()
    }

    /// The memory that pages hold.
    pub fn pinned(&self) -> usize {
        self.pinned
    }

    #[inline]
    fn discard_if_spent(&mut self, key: usize) {
        let page = &self.pages[key];
        if page.flying.tuples == 0 && page.rest.is_none() {
            self.pinned -= self.pages.remove(key).size();
        }
    }
}
