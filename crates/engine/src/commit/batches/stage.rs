//! One batch's tuples for one receiver, kept until the batch is committed everywhere.
//!
//! They lie in buckets: a state's shards, or an aggregator's tasks. What does not fit in memory goes
//! to a file, in sorted runs. A [`Cursor`](super::cursor::Cursor) merges those.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;
use std::rc::Rc;

use polybolt_core::{Action, Spill, SpillId};

use crate::context::Context;
use crate::dataflow::{Order, Stamp};

/// A run is read back in chunks of about this size.
const CHUNK_BYTES: usize = 64 << 10;
const LABEL_BYTES: usize = 36;
/// Set in a label's input if a stamp follows the label.
const STAMPED: u32 = 1 << 31;

/// A staged tuple.
#[derive(Debug, Clone, Copy)]
pub struct Row<'a> {
    pub order: Order,
    /// The attempt that made it. It is dropped if that becomes void.
    pub attempt: u64,
    /// The index of the receiver's input.
    pub input: u32,
    /// Set on the way to a bolt, if the plan has state in the host.
    pub stamp: Option<Stamp>,
    pub tuple: &'a [u8],
    /// What its spout carries, or nothing.
    pub origin: &'a [u8],
}

impl<'a> Row<'a> {
    /// The row at the start of `bytes`.
    #[inline]
    pub fn read(bytes: &'a [u8]) -> Option<Self> {
        let (order, rest) = bytes.split_first_chunk()?;
        let (attempt, mut rest) = rest.split_first_chunk()?;
        let mut number = || {
            let (number, after) = rest.split_first_chunk()?;
            rest = after;
            Some(u32::from_le_bytes(*number))
        };
        let (input, tuple, origin) = (number()?, number()?, number()?);
        let stamp = match input & STAMPED {
            0 => None,
            _ => Some(Stamp::from_bytes(rest.split_off(..Stamp::BYTES)?.first_chunk()?)),
        };
        let (tuple, origin) =
            (rest.split_off(..tuple as usize)?, rest.split_off(..origin as usize)?);
        let (order, attempt) = (Order::from_bytes(*order), u64::from_le_bytes(*attempt));
        Some(Self { order, attempt, input: input & !STAMPED, stamp, tuple, origin })
    }

    #[inline]
    fn size(&self) -> usize {
        LABEL_BYTES + self.stamp.map_or(0, |_| Stamp::BYTES) + self.tuple.len() + self.origin.len()
    }

    #[inline]
    fn write(&self, out: &mut Vec<u8>) {
        let mut label = [0; LABEL_BYTES];
        label[..16].copy_from_slice(&self.order.to_bytes());
        label[16..24].copy_from_slice(&self.attempt.to_le_bytes());
        let numbers = [
            self.input | self.stamp.map_or(0, |_| STAMPED),
            self.tuple.len() as u32,
            self.origin.len() as u32,
        ];
        label[24..].copy_from_slice(numbers.map(u32::to_le_bytes).as_flattened());
        out.reserve(self.size());
        out.extend_from_slice(&label);
        if let Some(stamp) = self.stamp {
            out.extend_from_slice(stamp.to_bytes().as_flattened());
        }
        out.extend_from_slice(self.tuple);
        out.extend_from_slice(self.origin);
    }
}

/// The order and the offset of each row of `bytes`, sorted. Equal orders stay as they came.
pub fn index(bytes: &[u8]) -> Vec<(Order, usize)> {
    let mut at = 0;
    let next = || {
        let row = Row::read(&bytes[at..])?;
        at += row.size();
        Some((row.order, at - row.size()))
    };
    let mut index: Vec<_> = std::iter::from_fn(next).collect();
    index.sort_by_key(|&(order, _)| order);
    index
}

/// A part of a run in the file.
#[derive(Debug, Clone)]
pub struct Chunk {
    pub first: Order,
    pub place: Range<u64>,
}

#[derive(Debug, Default)]
pub struct Bucket {
    /// The rows that are in memory.
    pub bytes: Rc<Vec<u8>>,
    pub runs: Vec<Vec<Chunk>>,
    /// The order of the last run's last row.
    spilled_to: Option<Order>,
}

#[derive(Debug)]
pub struct Stage {
    buckets: BTreeMap<u32, Bucket>,
    held: usize,
    file: SpillId,
    file_size: u64,
    /// The chunks that were asked of the file, and those that have come, by their offsets.
    asked: VecDeque<u64>,
    fetched: BTreeMap<u64, Vec<u8>>,
}

impl Stage {
    pub fn new(file: SpillId) -> Self {
        let (buckets, asked, fetched) = Default::default();
        Self { buckets, held: 0, file, file_size: 0, asked, fetched }
    }

    #[inline]
    pub fn add(&mut self, bucket: u32, row: Row<'_>) {
        row.write(Rc::make_mut(&mut self.buckets.entry(bucket).or_default().bytes));
        self.held += row.size();
    }

    pub fn bucket(&self, number: u32) -> Option<&Bucket> {
        self.buckets.get(&number)
    }

    /// The bytes that it has in memory.
    pub fn held(&self) -> usize {
        self.held
    }

    /// And those that it has in all.
    pub fn size(&self) -> usize {
        self.held + self.file_size as usize
    }

    pub fn file(&self) -> SpillId {
        self.file
    }

    /// Moves all that is in memory to its file.
    pub fn spill(&mut self, cx: &mut Context) {
        let mut pieces: Vec<Vec<u8>> = Vec::new();
        for bucket in self.buckets.values_mut() {
            let bytes = std::mem::take(&mut bucket.bytes);
            let mut rows = index(&bytes).into_iter().filter_map(|(_, at)| Row::read(&bytes[at..]));
            let mut next = rows.next();
            while let Some(Row { order: first, .. }) = next {
                if bucket.spilled_to.is_none_or(|last| first < last) {
                    bucket.runs.push(Vec::new());
                }
                let piece = pieces.push_mut(Vec::new());
                while let Some(row) = next.filter(|_| piece.len() < CHUNK_BYTES) {
                    row.write(piece);
                    (bucket.spilled_to, next) = (Some(row.order), rows.next());
                }
                let place = self.file_size..self.file_size + piece.len() as u64;
                self.file_size = place.end;
                bucket
                    .runs
                    .last_mut()
                    .into_iter()
                    .for_each(|run| run.push(Chunk { first, place: place.clone() }));
            }
        }
        self.held = 0;
        cx.actions.push(Action::Spill(self.file, Spill::Append(pieces)));
    }

    /// A chunk's rows; or nothing yet, if they are on their way from the file.
    pub fn fetch(&mut self, cx: &mut Context, chunk: &Chunk) -> Option<Vec<u8>> {
        let fetched = self.fetched.remove(&chunk.place.start);
        if fetched.is_none() && !self.asked.contains(&chunk.place.start) {
            self.asked.push_back(chunk.place.start);
            cx.actions.push(Action::Spill(self.file, Spill::Read(vec![chunk.place.clone()])));
        }
        fetched
    }

    /// Takes the answer to the oldest read.
    pub fn fetched(&mut self, bytes: Vec<u8>) {
        if let Some(start) = self.asked.pop_front() {
            self.fetched.insert(start, bytes);
        }
    }

    pub fn discard(self, cx: &mut Context) {
        if self.file_size > 0 {
            cx.actions.push(Action::Spill(self.file, Spill::Delete));
        }
    }
}
