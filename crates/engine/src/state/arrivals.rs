//! One batch's tuples for one bolt, gathered by key.

use std::ops::Range;

use hashbrown::HashTable;
use polybolt_core::Txid;
use polybolt_core::value::Tuples;
use twox_hash::XxHash3_64;

use super::agenda::{QUEUES, Queue};
use super::encoding::sortable;
use crate::dataflow::{Order, Stamp};

/// A key of up to this many bytes is its own tag.
const TAG_BYTES: usize = 12;
/// The tuples of so many keys are brought into the processor's cache together.
pub const WARMED_KEYS: usize = 64;

/// Sorts tuples by time, input, partition and then order, whichever batches they came in. No two have the same.
pub type Rank = [u8; RANK_PLACE_BYTES + 4];
/// A replay gives a rank the same start. The rest parts tuples of one order, such as the results of two bolts.
pub const RANK_PLACE_BYTES: usize = 38;

/// A tuple for a bolt with state.
#[derive(Debug, Clone, Copy)]
pub struct Arrival<'a> {
    pub input: usize,
    pub tuple: &'a [u8],
    pub origin: &'a [u8],
    pub stamp: Stamp,
    pub order: Order,
    /// Its partition's position among all, or `u32::MAX` if it comes from no one record.
    pub partition: u32,
    pub txid: Txid,
    /// Its index among its batch's tuples, once it is gathered.
    pub index: u32,
}

impl Arrival<'_> {
    pub fn rank(&self) -> Rank {
        let order =
            if self.partition == u32::MAX { self.order } else { self.order.within_partition() };
        let mut rank = [0; size_of::<Rank>()];
        rank[..8].copy_from_slice(&sortable(self.stamp.time));
        rank[8..10].copy_from_slice(&(self.input as u16).to_be_bytes());
        rank[10..14].copy_from_slice(&self.partition.to_be_bytes());
        rank[14..22].copy_from_slice(&self.txid.to_be_bytes());
        rank[22..RANK_PLACE_BYTES].copy_from_slice(&order.to_bytes());
        rank[22..RANK_PLACE_BYTES].reverse();
        rank[RANK_PLACE_BYTES..].copy_from_slice(&self.index.to_be_bytes());
        rank
    }
}

#[derive(Debug, Clone, Copy)]
struct Item {
    order: [u8; 16],
    stamp: Stamp,
    /// Where its tuple and then its origin are.
    start: usize,
    tuple_bytes: u32,
    origin_bytes: u32,
    partition: u32,
    input: u32,
}

/// A key that has tuples, or is due.
#[derive(Debug, Clone, Copy, Default)]
pub struct Group {
    /// Its part of all tuples, once those are in the order of their keys.
    start: u32,
    end: u32,
    pub was_due: [bool; QUEUES.len()],
    /// The agenda has more at its time than one batch takes, and this key is among those taken.
    pub is_ahead: bool,
}

/// Keys are numbered as they come, and by [`sort`](Self::sort) in their order, which is also that of the local copy.
#[derive(Debug, Default)]
pub struct Arrivals {
    txid: Txid,
    bytes: Vec<u8>,
    items: Vec<Item>,
    /// The number of each item's key; once sorted, the items' indexes by key.
    by_key: Vec<u32>,
    keys: Tuples,
    groups: Vec<Group>,
    /// Each key's tag, above its number.
    index: HashTable<u128>,
}

impl Arrivals {
    /// With room for about so many keys and tuples.
    pub fn new(txid: Txid, keys: usize, tuples: usize) -> Self {
        let (items, by_key) = (Vec::with_capacity(tuples), Vec::with_capacity(tuples));
        Self { txid, items, by_key, index: HashTable::with_capacity(keys), ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, key: &[u8], tuple: Arrival<'_>) {
        let number = self.number_of(key);
        self.by_key.push(number as u32);
        self.items.push(Item {
            order: tuple.order.to_bytes(),
            stamp: tuple.stamp,
            start: self.bytes.len(),
            tuple_bytes: tuple.tuple.len() as u32,
            origin_bytes: tuple.origin.len() as u32,
            partition: tuple.partition,
            input: tuple.input as u32,
        });
        self.bytes.extend_from_slice(tuple.tuple);
        if !tuple.origin.is_empty() {
            self.bytes.extend_from_slice(tuple.origin);
        }
    }

    /// Adds a key that is due, and returns the number for [`put_ahead`](Self::put_ahead).
    pub fn add_due(&mut self, key: &[u8], queue: Queue) -> usize {
        let at = self.number_of(key);
        self.groups[at].was_due[queue as usize] = true;
        at
    }

    pub fn put_ahead(&mut self, number: usize) {
        self.groups[number].is_ahead = true;
    }

    /// Puts the keys in order, once all are there.
    pub fn sort(&mut self) {
        self.index = HashTable::new();
        let mut all: Vec<u128> =
            (0..).zip(self.keys.iter()).map(|(at, key)| start_of(key) | at).collect();
        all.sort_unstable();
        for alike in all.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            alike.sort_unstable_by_key(|&it| self.keys.get(it as u32 as usize));
        }
        let mut places = vec![0_u32; all.len()];
        self.by_key.iter().for_each(|&number| places[number as usize] += 1);
        let (mut keys, mut end) = (Tuples::with_capacity(all.len(), self.keys.size()), 0);
        let group = |it: u128| {
            let (number, start) = (it as u32 as usize, end);
            end += std::mem::replace(&mut places[number], start);
            keys.push(self.keys.get(number));
            Group { start, end, ..self.groups[number] }
        };
        let groups = all.iter().copied().map(group).collect();
        let mut indexes = vec![0; self.items.len()];
        for (index, &number) in (0..).zip(&self.by_key) {
            indexes[places[number as usize] as usize] = index;
            places[number as usize] += 1;
        }
        (self.keys, self.groups, self.by_key) = (keys, groups, indexes);
    }

    pub fn keys(&self) -> usize {
        self.groups.len()
    }

    /// The key of this number, and its group.
    #[inline]
    pub fn key(&self, number: usize) -> (&[u8], Group) {
        (self.keys.get(number), self.groups[number])
    }

    /// The indexes of a key's tuples, in order.
    #[inline]
    pub fn of(&self, group: Group) -> impl ExactSizeIterator<Item = u32> {
        self.by_key[group.start as usize..group.end as usize].iter().copied()
    }

    /// Reads a little of these keys' tuples, which lie far apart. In so short a loop the waits for memory overlap.
    pub fn warm(&self, numbers: Range<usize>) {
        let (start, end) = (self.groups[numbers.start].start, self.groups[numbers.end - 1].end);
        let indexes = self.by_key[start as usize..end as usize].iter().take(16 * WARMED_KEYS);
        let items = indexes.map(|&index| &self.items[index as usize]);
        std::hint::black_box(
            items.clone().fold(0, |all, item| all ^ item.order[0] ^ item.input as u8),
        );
        std::hint::black_box(
            items.fold(0, |all, item| all ^ self.bytes.get(item.start).unwrap_or(&0)),
        );
    }

    #[inline]
    pub fn get(&self, index: u32) -> Arrival<'_> {
        let Item { order, stamp, start, tuple_bytes, origin_bytes, partition, input } =
            self.items[index as usize];
        let (tuple, rest) = self.bytes[start..].split_at(tuple_bytes as usize);
        let (origin, order) = (&rest[..origin_bytes as usize], Order::from_bytes(order));
        let (input, txid) = (input as usize, self.txid);
        Arrival { input, tuple, origin, stamp, order, partition, txid, index }
    }

    /// No key begins with another, so short ones are equal if their tags are. A long one's tag is a hash.
    #[inline]
    fn number_of(&mut self, key: &[u8]) -> usize {
        let is_short = key.len() <= TAG_BYTES;
        let tag = if is_short { start_of(key) } else { u128::from(XxHash3_64::oneshot(key)) << 32 };
        let is_it = |&it: &u128| {
            it >> 32 == tag >> 32 && (is_short || self.keys.get(it as u32 as usize) == key)
        };
        if let Some(&it) = self.index.find(hash(tag), is_it) {
            return it as u32 as usize;
        }
        self.index.insert_unique(hash(tag), tag | self.groups.len() as u128, |&it| hash(it));
        self.keys.push(key);
        self.groups.push(Group::default());
        self.groups.len() - 1
    }
}

/// A key's first bytes, as the highest of a number that leaves 32 bits free.
#[inline]
fn start_of(key: &[u8]) -> u128 {
    let start = &key[..key.len().min(TAG_BYTES)];
    let number = start.iter().fold(0, |number, &byte| number << 8 | u128::from(byte));
    number << (8 * (TAG_BYTES - start.len())) << 32
}

#[inline]
fn hash(tagged: u128) -> u64 {
    XxHash3_64::oneshot(&(tagged >> 32).to_le_bytes())
}
