//! One batch's tuples for one bolt, gathered by key.

use hashbrown::HashTable;
use polybolt_core::Txid;
use polybolt_core::value::Tuples;
use twox_hash::XxHash3_64;

use super::agenda::{QUEUES, Queue};
use super::encoding::sortable;
use crate::dataflow::{Order, Stamp};

const END: u32 = u32::MAX;

/// Sorts tuples by time, input, partition and then order, whichever batches they came in.
pub type Rank = [u8; 38];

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
}

impl Arrival<'_> {
    pub fn rank(&self) -> Rank {
        let order =
            if self.partition == u32::MAX { self.order } else { self.order.within_partition() };
        let mut rank = [0; 38];
        rank[..8].copy_from_slice(&sortable(self.stamp.time));
        rank[8..10].copy_from_slice(&(self.input as u16).to_be_bytes());
        rank[10..14].copy_from_slice(&self.partition.to_be_bytes());
        rank[14..22].copy_from_slice(&self.txid.to_be_bytes());
        rank[22..].copy_from_slice(&order.to_bytes());
        rank[22..].reverse();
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
    /// The next tuple of its key.
    next: u32,
    input: u32,
}

/// A key that has tuples, or is due.
#[derive(Debug, Clone, Copy)]
pub struct Group {
    first: u32,
    last: u32,
    pub was_due: [bool; QUEUES.len()],
    /// The agenda has more at its time than one batch takes, and this key is among those taken.
    pub is_ahead: bool,
}

#[derive(Debug, Default)]
pub struct Arrivals {
    txid: Txid,
    bytes: Vec<u8>,
    items: Vec<Item>,
    keys: Tuples,
    groups: Vec<Group>,
    /// Each key's hash and the index of its group.
    index: HashTable<(u64, u32)>,
    /// The groups in the order of their keys, which is also that of the local copy.
    sorted: Vec<u32>,
}

impl Arrivals {
    pub fn new(txid: Txid) -> Self {
        Self { txid, ..Self::default() }
    }

    #[inline]
    pub fn add(&mut self, key: &[u8], tuple: Arrival<'_>) {
        let (at, index) = (self.group_of(key), self.items.len() as u32);
        let group = &mut self.groups[at];
        match std::mem::replace(&mut group.last, index) {
            END => group.first = index,
            last => self.items[last as usize].next = index,
        }
        self.items.push(Item {
            order: tuple.order.to_bytes(),
            stamp: tuple.stamp,
            start: self.bytes.len(),
            tuple_bytes: tuple.tuple.len() as u32,
            origin_bytes: tuple.origin.len() as u32,
            partition: tuple.partition,
            next: END,
            input: tuple.input as u32,
        });
        self.bytes.extend_from_slice(tuple.tuple);
        self.bytes.extend_from_slice(tuple.origin);
    }

    /// Adds a key that is due, and returns the index for [`put_ahead`](Self::put_ahead).
    pub fn add_due(&mut self, key: &[u8], queue: Queue) -> usize {
        let at = self.group_of(key);
        self.groups[at].was_due[queue as usize] = true;
        at
    }

    pub fn put_ahead(&mut self, index: usize) {
        self.groups[index].is_ahead = true;
    }

    /// Numbers the keys, once all are there.
    pub fn sort(&mut self) {
        self.index = HashTable::new();
        let start = |key: &[u8]| {
            let mut start = [0; 12];
            start[..key.len().min(12)].copy_from_slice(&key[..key.len().min(12)]);
            start.iter().fold(0, |number, &byte| number << 8 | u128::from(byte))
        };
        let mut all: Vec<u128> =
            (0..).zip(self.keys.iter()).map(|(at, key)| start(key) << 32 | at).collect();
        all.sort_unstable();
        for alike in all.chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            alike.sort_unstable_by_key(|&it| self.keys.get(it as u32 as usize));
        }
        self.sorted = all.into_iter().map(|it| it as u32).collect();
    }

    pub fn keys(&self) -> usize {
        self.sorted.len()
    }

    /// The key of this number, and its group.
    #[inline]
    pub fn key(&self, number: usize) -> (&[u8], Group) {
        let at = self.sorted[number] as usize;
        (self.keys.get(at), self.groups[at])
    }

    /// The indexes of a key's tuples, in order.
    #[inline]
    pub fn of(&self, group: Group) -> impl Iterator<Item = u32> {
        let some = |index: u32| (index != END).then_some(index);
        std::iter::successors(some(group.first), move |&at| some(self.items[at as usize].next))
    }

    #[inline]
    pub fn get(&self, index: u32) -> Arrival<'_> {
        let Item { order, stamp, start, tuple_bytes, origin_bytes, partition, input, .. } =
            self.items[index as usize];
        let (tuple, rest) = self.bytes[start..].split_at(tuple_bytes as usize);
        let (origin, order) = (&rest[..origin_bytes as usize], Order::from_bytes(order));
        Arrival { input: input as usize, tuple, origin, stamp, order, partition, txid: self.txid }
    }

    #[inline]
    fn group_of(&mut self, key: &[u8]) -> usize {
        let hash = XxHash3_64::oneshot(key);
        let is_it = |&(own, at): &(u64, u32)| own == hash && self.keys.get(at as usize) == key;
        if let Some(&(_, at)) = self.index.find(hash, is_it) {
            return at as usize;
        }
        self.index.insert_unique(hash, (hash, self.groups.len() as u32), |it| it.0);
        self.keys.push(key);
        self.groups.push(Group {
            first: END,
            last: END,
            was_due: Default::default(),
            is_ahead: false,
        });
        self.groups.len() - 1
    }
}
