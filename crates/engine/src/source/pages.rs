//! Records on their first attempt. They stay in the page that the source sent, so none costs an
//! allocation.

use std::collections::VecDeque;
use std::mem;
use std::rc::Rc;
use std::sync::Arc;

use polybolt_core::value::Tuples;
use polybolt_core::{AssignmentId, Carried, Origin, RecordKey, Records, Slice, Time, Undecodable};
use slab::Slab;

use super::detached::{DetachedRecord, RecordState};
use crate::queue::Load;
use crate::tracker::Tree;

/// Sparse pages are emptied once finished records pin this much more than the unfinished ones take.
const SLACK_BYTES: usize = 8 << 20;
const OVERHEAD_PER_RECORD: usize = 48;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum SlotState {
    Unsent,
    InFlight(Tree),
    Gone,
}

#[derive(Debug)]
struct RecordPage {
    tuples: Arc<Tuples>,
    raws: Tuples,
    origins: Vec<Origin>,
    keys: Vec<Option<RecordKey>>,
    carried: Tuples,
    received_at: Time,
    slots: Vec<SlotState>,
    /// The slots before this have been sent.
    sent: usize,
    /// Handed over once all of the page's tuples have been sent.
    leftovers: Option<Leftovers>,
    in_flight: Load,
}

impl RecordPage {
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

/// The records of a page that produced no tuple.
#[derive(Debug)]
pub struct Leftovers {
    pub received_at: Time,
    pub undecodable: Vec<Undecodable>,
    pub skipped: u64,
}

/// A record's page, and its index there.
#[derive(Debug, Clone, Copy)]
pub struct PageSlot {
    pub page: usize,
    pub index: usize,
}

/// A record that has been sent and is not finished.
#[derive(Debug, Clone, Copy)]
pub struct SentRecord {
    pub place: PageSlot,
    pub tree: Tree,
    pub origin: Origin,
    pub received_at: Time,
}

#[derive(Debug, Default)]
pub struct Pages {
    pages: Slab<RecordPage>,
    unsent: VecDeque<usize>,
    in_flight: Load,
    pinned: usize,
}

impl Pages {
    pub fn add(&mut self, records: Records) {
        let Records {
            received_at, tuples, origins, raws, keys, carried, undecodable, skipped, ..
        } = records;
        let page = RecordPage {
            slots: vec![SlotState::Unsent; tuples.len()],
            tuples: Arc::new(tuples),
            raws,
            origins,
            keys,
            carried,
            received_at,
            sent: 0,
            leftovers: Some(Leftovers { received_at, undecodable, skipped }),
            in_flight: Load::default(),
        };
        self.pinned += page.size();
        self.unsent.push_back(self.pages.insert(page));
    }

    pub fn load(&self) -> Load {
        self.in_flight
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    /// The page that [`send`](Self::send) takes from.
    pub fn current(&self) -> Option<usize> {
        self.unsent.front().copied()
    }

    #[inline]
    pub fn key(&self, place: PageSlot) -> Option<RecordKey> {
        *self.pages[place.page].keys.get(place.index)?
    }

    pub fn carried(&self, place: PageSlot) -> Option<Carried> {
        self.pages[place.page].carried(place.index).map(Carried::from)
    }

    /// Sends the next records of the oldest page, as many as `room` allows; the last may exceed its
    /// bytes.
    pub fn send(
        &mut self,
        room: Load,
        mut register: impl FnMut(PageSlot) -> Tree,
    ) -> Option<(Slice, Rc<[Tree]>)> {
        let page_id = *self.unsent.front()?;
        let page = &mut self.pages[page_id];
        page.sent +=
            page.slots[page.sent..].iter().take_while(|&&slot| slot == SlotState::Gone).count();
        let first = page.sent;
        let mut bytes = 0;
        while page.slots.get(page.sent) == Some(&SlotState::Unsent)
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
        let registered = range.clone().map(|index| {
            let tree = register(PageSlot { page: page_id, index });
            page.slots[index] = SlotState::InFlight(tree);
            tree
        });
        let trees = registered.collect();
        for load in [&mut page.in_flight, &mut self.in_flight] {
            load.tuples += range.len();
            load.bytes += bytes;
        }
        Some((Slice { tuples: Arc::clone(&page.tuples), range }, trees))
    }

    /// Moves on from the oldest page if all its records have been sent.
    pub fn advance(&mut self) -> Option<Leftovers> {
        let page_id = self.unsent.pop_front_if(|page_id| {
            self.pages[*page_id].sent == self.pages[*page_id].slots.len()
        })?;
        let leftovers = self.pages[page_id].leftovers.take();
        self.discard_if_spent(page_id);
        leftovers
    }

    /// Removes an in-flight record, and returns its origin and when it was received.
    #[inline]
    pub fn finish(&mut self, place: PageSlot) -> (Origin, Time) {
        let page = &mut self.pages[place.page];
        page.slots[place.index] = SlotState::Gone;
        let bytes = page.size_of(place.index);
        let record = (page.origins[place.index], page.received_at);
        for load in [&mut page.in_flight, &mut self.in_flight] {
            load.tuples -= 1;
            load.bytes -= bytes;
        }
        self.discard_if_spent(place.page);
        record
    }

    /// Moves an in-flight record out of its page.
    pub fn extract(&mut self, place: PageSlot) -> DetachedRecord {
        let page = &self.pages[place.page];
        let tuple = page.tuples.get(place.index).to_vec();
        let raw = page.raw(place.index).to_vec();
        let state = match page.slots[place.index] {
            SlotState::InFlight(tree) => RecordState::InFlight(tree),
            SlotState::Unsent | SlotState::Gone => RecordState::AwaitingKey,
        };
        let key = self.key(place);
        let carried = self.carried(place);
        let (origin, received_at) = self.finish(place);
        DetachedRecord {
            key,
            carried,
            state,
            ..DetachedRecord::new(tuple, raw, origin, received_at)
        }
    }

    /// Drops the unsent records of these partitions, and returns their origins.
    pub fn withdraw(&mut self, assignments: &[AssignmentId]) -> Vec<Origin> {
        let mut dropped = Vec::new();
        for &page_id in &self.unsent {
            let page = &mut self.pages[page_id];
            for (slot, origin) in page.slots.iter_mut().zip(&page.origins) {
                if *slot == SlotState::Unsent && assignments.contains(&origin.assignment) {
                    *slot = SlotState::Gone;
                    dropped.push(*origin);
                }
            }
            if let Some(leftovers) = &mut page.leftovers {
                let (gone, kept): (Vec<_>, _) = mem::take(&mut leftovers.undecodable)
                    .into_iter()
                    .partition(|bad| assignments.contains(&bad.origin.assignment));
                dropped.extend(gone.iter().map(|bad| bad.origin));
                leftovers.undecodable = kept;
            }
        }
        dropped
    }

    pub fn in_flight(&self) -> impl Iterator<Item = SentRecord> {
        self.pages.iter().flat_map(|(page_id, page)| {
            page.slots.iter().enumerate().filter_map(move |(index, slot)| {
                let SlotState::InFlight(tree) = *slot else { return None };
                let origin = page.origins[index];
                let received_at = page.received_at;
                Some(SentRecord {
                    place: PageSlot { page: page_id, index },
                    tree,
                    origin,
                    received_at,
                })
            })
        })
    }

    /// The origins of all unfinished records, sent or not.
    pub fn unfinished(&self) -> impl Iterator<Item = Origin> {
        self.pages.iter().flat_map(|(_, page)| {
            let open =
                page.slots.iter().zip(&page.origins).filter(|(slot, _)| **slot != SlotState::Gone);
            let undecodable = page.leftovers.iter().flat_map(|leftovers| &leftovers.undecodable);
            open.map(|(_, origin)| *origin).chain(undecodable.map(|bad| bad.origin))
        })
    }

    /// The few records that keep mostly finished pages alive, if such pages pin too much.
    pub fn sparse(&self) -> Vec<SentRecord> {
        let unsent: usize = self.unsent.iter().map(|&page_id| self.pages[page_id].size()).sum();
        if self.pinned - unsent <= SLACK_BYTES + 2 * self.in_flight.bytes {
            return Vec::new();
        }
        let is_sparse =
            |page: &RecordPage| page.leftovers.is_none() && page.in_flight.bytes * 2 < page.size();
        self.in_flight().filter(|record| is_sparse(&self.pages[record.place.page])).collect()
    }

    /// The memory that pages hold.
    pub fn pinned(&self) -> usize {
        self.pinned
    }

    #[inline]
    fn discard_if_spent(&mut self, page_id: usize) {
        let page = &self.pages[page_id];
        if page.in_flight.tuples == 0 && page.leftovers.is_none() {
            self.pinned -= self.pages.remove(page_id).size();
        }
    }
}
