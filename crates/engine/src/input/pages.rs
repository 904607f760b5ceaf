//! Records on their first attempt. They stay in the page that they came in, so none costs an
//! allocation.

use std::collections::VecDeque;
use std::ops::Range;

use polybolt_core::{AssignmentId, Carried, Origin, Position, Time};
use slab::Slab;

use super::detached::{DetachedRecord, RecordState};
use super::page::Page;
use crate::dataflow::{BatchId, Load, Order, Place, Tree, TreeRoot};

/// Sparse pages are emptied once finished records pin this much more than the others take.
const SLACK_BYTES: usize = 8 << 20;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum SlotState {
    Unsent,
    InFlight(Tree),
    /// It has finished, and waits for its batch's commit.
    Done,
    Gone,
}

#[derive(Debug, Clone, Copy)]
struct Slot {
    state: SlotState,
    batch: BatchId,
    place: Place,
}

#[derive(Debug)]
struct Entry {
    page: Page,
    slots: Vec<Slot>,
    /// The number of its first record, among all that the buffer has had.
    first_number: u64,
    /// The slots before this have been sent.
    sent: usize,
    /// Handed over once all of the page's records have been sent.
    trailer: Option<Trailer>,
    /// Its records that are in flight or done, and the earliest batch that has any.
    kept: usize,
    first_batch: Option<BatchId>,
}

/// What a source said besides the records of a page.
#[derive(Debug, Default)]
pub struct Trailer {
    pub skipped: u64,
    pub positions: Vec<Position>,
}

/// A record's page, and its index there.
#[derive(Debug, Clone, Copy)]
pub struct PageSlot {
    pub page: usize,
    pub index: usize,
}

impl From<TreeRoot> for PageSlot {
    fn from(root: TreeRoot) -> Self {
        Self { page: root.kind as usize, index: root.index as usize }
    }
}

/// A record that has been sent and is not committed.
#[derive(Debug, Clone, Copy)]
pub struct SentRecord {
    pub slot: PageSlot,
    /// It has none once it is done.
    pub tree: Option<Tree>,
    pub batch: BatchId,
    pub place: Place,
    pub origin: Origin,
    pub received_at: Time,
}

#[derive(Debug, Default)]
pub struct Pages {
    entries: Slab<Entry>,
    unsent: VecDeque<usize>,
    in_flight: Load,
    done: Load,
    pinned: usize,
    next_number: u64,
}

impl Pages {
    pub fn add(&mut self, page: Page, trailer: Trailer) {
        let slot = Slot { state: SlotState::Unsent, batch: BatchId::NONE, place: 0 };
        let (slots, first_number) = (vec![slot; page.len()], self.next_number);
        self.next_number += page.len() as u64;
        self.pinned += page.size();
        let trailer = Some(trailer);
        let entry =
            Entry { page, slots, first_number, sent: 0, trailer, kept: 0, first_batch: None };
        self.unsent.push_back(self.entries.insert(entry));
    }

    pub fn in_flight(&self) -> Load {
        self.in_flight
    }

    pub fn done(&self) -> usize {
        self.done.tuples
    }

    pub fn has_unsent(&self) -> bool {
        !self.unsent.is_empty()
    }

    #[inline]
    pub fn page(&self, id: usize) -> &Page {
        &self.entries[id].page
    }

    pub fn page_mut(&mut self, id: usize) -> &mut Page {
        &mut self.entries[id].page
    }

    /// The number of a record, which rises by one from each to the next.
    #[inline]
    pub fn number(&self, slot: PageSlot) -> u64 {
        self.entries[slot.page].first_number + slot.index as u64
    }

    /// The number of the first record that has not been sent.
    pub fn first_unsent_number(&self) -> u64 {
        let first = self.unsent.front().map(|&id| &self.entries[id]);
        first.map_or(self.next_number, |entry| entry.first_number + entry.sent as u64)
    }

    /// The next record to send, unless the oldest page has none left.
    pub fn next_unsent(&mut self) -> Option<PageSlot> {
        let page = *self.unsent.front()?;
        let Entry { slots, sent, .. } = &mut self.entries[page];
        *sent += slots[*sent..].iter().take_while(|slot| slot.state != SlotState::Unsent).count();
        (*sent < slots.len()).then_some(PageSlot { page, index: *sent })
    }

    /// The records from `first` on that fit in `room` and pass the test. The last may exceed its
    /// bytes. An odd record is always alone.
    pub fn run(&self, first: PageSlot, room: Load, test: impl Fn(&Origin) -> bool) -> Range<usize> {
        let Entry { page, slots, .. } = &self.entries[first.page];
        let start = first.index;
        let odd = page.odd.range(start..).next().map_or(page.len(), |(&at, _)| at.max(start + 1));
        let most = odd.min(start.saturating_add(room.tuples));
        let is_next =
            |&index: &usize| slots[index].state == SlotState::Unsent && test(&page.origins[index]);
        let mut end = start + (start..most).take_while(is_next).count();
        while end > start + 1 && page.size_of(start..end - 1) >= room.bytes {
            end = start + (end - start) * 7 / 8;
        }
        start..end
    }

    /// Puts a run in flight. `each` gives a record its tree and its place.
    #[inline]
    pub fn send(
        &mut self,
        page: usize,
        range: Range<usize>,
        batch: BatchId,
        mut each: impl FnMut(&Page, usize) -> (Tree, Place),
    ) {
        let entry = &mut self.entries[page];
        for index in range.clone() {
            let (tree, place) = each(&entry.page, index);
            entry.slots[index] = Slot { state: SlotState::InFlight(tree), batch, place };
        }
        entry.kept += range.len();
        entry.first_batch = Some(entry.first_batch.map_or(batch, |first| first.min(batch)));
        self.in_flight.tuples += range.len();
        self.in_flight.bytes += entry.page.size_of(range);
    }

    /// Moves on from the oldest page if all its records have been sent.
    pub fn advance(&mut self) -> Option<Trailer> {
        let id = self.next_unsent().is_none().then(|| self.unsent.pop_front())??;
        let trailer = self.entries[id].trailer.take();
        self.discard_if_spent(id);
        trailer
    }

    /// Keeps an in-flight record that has finished, until its batch commits.
    #[inline]
    pub fn keep(&mut self, slot: PageSlot) {
        let entry = &mut self.entries[slot.page];
        entry.slots[slot.index].state = SlotState::Done;
        let bytes = entry.page.size_of(slot.index..slot.index + 1);
        self.in_flight.tuples -= 1;
        self.in_flight.bytes -= bytes;
        self.done.tuples += 1;
        self.done.bytes += bytes;
    }

    /// Removes a record that was sent, and returns its origin and when it was received.
    #[inline]
    pub fn remove(&mut self, slot: PageSlot) -> (Origin, Time) {
        let entry = &mut self.entries[slot.page];
        let state = std::mem::replace(&mut entry.slots[slot.index].state, SlotState::Gone);
        let load = if state == SlotState::Done { &mut self.done } else { &mut self.in_flight };
        load.tuples -= 1;
        load.bytes -= entry.page.size_of(slot.index..slot.index + 1);
        entry.kept -= 1;
        let record = (entry.page.origins[slot.index], entry.page.received_at);
        self.discard_if_spent(slot.page);
        record
    }

    /// Moves a record that was sent out of its page.
    pub fn extract(&mut self, at: PageSlot) -> DetachedRecord {
        let Entry { page, slots, .. } = &self.entries[at.page];
        let (Slot { state, batch, place }, index) = (slots[at.index], at.index);
        let results = page.results.as_ref();
        let record = DetachedRecord {
            tuple: page.tuples.get(index).to_vec(),
            raw: page.raw(index).to_vec(),
            key: page.key(index),
            carried: page.carried(index).map(Carried::from),
            stamp: page.stamp(index),
            batch,
            order: results.map_or(Order::at(place), |results| results.orders[index]),
            target: results.map(|results| results.target),
            state: match state {
                SlotState::InFlight(tree) => RecordState::InFlight(tree),
                _ => RecordState::Done,
            },
            ..DetachedRecord::new(self.number(at), page.origins[index], page.received_at)
        };
        self.remove(at);
        record
    }

    /// Drops the unsent records that pass the test, and returns their origins.
    pub fn withdraw(&mut self, test: impl Fn(&Page, AssignmentId) -> bool) -> Vec<Origin> {
        let mut dropped = Vec::new();
        for &id in &self.unsent {
            let Entry { page, slots, .. } = &mut self.entries[id];
            for (slot, origin) in slots.iter_mut().zip(&page.origins) {
                if slot.state == SlotState::Unsent && test(page, origin.assignment) {
                    slot.state = SlotState::Gone;
                    dropped.push(*origin);
                }
            }
        }
        dropped
    }

    /// The records that are in flight or done.
    pub fn sent(&self) -> impl Iterator<Item = SentRecord> {
        self.entries.iter().flat_map(|(id, entry)| sent_in(id, entry))
    }

    /// As [`sent`](Self::sent), of one batch.
    pub fn of_batch(&self, batch: BatchId) -> Vec<SentRecord> {
        let entries = self.entries.iter().filter(|(_, entry)| entry.first_batch <= Some(batch));
        entries.flat_map(|(id, entry)| sent_in(id, entry)).filter(|it| it.batch == batch).collect()
    }

    /// The origins of all records that are not committed, sent or not.
    pub fn unfinished(&self) -> impl Iterator<Item = Origin> {
        self.entries.iter().flat_map(|(_, Entry { page, slots, .. })| {
            let records = slots.iter().zip(&page.origins);
            records.filter(|(slot, _)| slot.state != SlotState::Gone).map(|(_, origin)| *origin)
        })
    }

    /// The few records in flight that keep mostly finished pages alive, if such pages pin too much.
    pub fn sparse(&self) -> Vec<SentRecord> {
        let unsent: usize = self.unsent.iter().map(|&id| self.entries[id].page.size()).sum();
        if self.pinned - unsent <= SLACK_BYTES + 2 * (self.in_flight.bytes + self.done.bytes) {
            return Vec::new();
        }
        let is_sparse =
            |entry: &Entry| entry.trailer.is_none() && entry.kept * 2 < entry.slots.len();
        let entries = self.entries.iter().filter(|(_, entry)| is_sparse(entry));
        entries.flat_map(|(id, entry)| sent_in(id, entry)).filter(|it| it.tree.is_some()).collect()
    }

    /// The memory that pages hold.
    pub fn pinned(&self) -> usize {
        self.pinned
    }

    #[inline]
    fn discard_if_spent(&mut self, id: usize) {
        let entry = &self.entries[id];
        if entry.kept == 0 && entry.trailer.is_none() {
            self.pinned -= self.entries.remove(id).page.size();
        }
    }
}

fn sent_in(page: usize, entry: &Entry) -> impl Iterator<Item = SentRecord> {
    entry.slots.iter().enumerate().filter_map(move |(index, &Slot { state, batch, place })| {
        let tree = match state {
            SlotState::InFlight(tree) => Some(tree),
            SlotState::Done => None,
            SlotState::Unsent | SlotState::Gone => return None,
        };
        let (origin, received_at) = (entry.page.origins[index], entry.page.received_at);
        Some(SentRecord { slot: PageSlot { page, index }, tree, batch, place, origin, received_at })
    })
}
