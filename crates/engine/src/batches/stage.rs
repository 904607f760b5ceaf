//! One batch's tuples for one state or sink, kept until the batch is committed everywhere.
//!
//! They lie in buckets, each of which is loaded and sorted by itself: a state's shards, or stretches of a sink's rows.

use std::collections::{BTreeMap, VecDeque};
use std::ops::Range;

use polybolt_core::plan::{Grouping, Kind, Plan};
use polybolt_core::value::{self, Tuples};
use polybolt_core::{Action, ComponentId, Sender, Spill, SpillId, StreamId};

use super::cut::Rank;
use crate::context::Context;
use crate::queue::Span;
use crate::tracker::{Tree, TreeRoot};

/// A sorted sink's bucket holds the tuples of this many records.
const RANKS_IN_A_BUCKET: u32 = 4096;
/// An unsorted bucket is closed at this size.
const BUCKET_BYTES: usize = 1 << 20;

/// How a component's tuples are arranged.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Arrangement {
    /// By the hash of their keys, and in each shard by rank.
    Sharded(u32),
    /// By rank, as a key's last row wins.
    Sorted,
    /// As they came.
    Unsorted,
}

#[derive(Debug, Default)]
struct Bucket {
    /// Each tuple after a [`Label`].
    bytes: Vec<u8>,
    /// Where the earlier ones are in the stage's file.
    spilled: Vec<Range<u64>>,
}

/// The rank, the index of the input, and the sizes of the tuple and of the origin that follows it.
type Label = [[u8; 4]; 4];

#[derive(Clone, Copy)]
struct Row<'a> {
    rank: Rank,
    input: usize,
    tuple: &'a [u8],
    origin: &'a [u8],
}

#[derive(Debug)]
pub struct Stage {
    to: ComponentId,
    arrangement: Arrangement,
    buckets: BTreeMap<u32, Bucket>,
    pub tuples: u64,
    /// The bytes in memory.
    pub held: usize,
    pub file: SpillId,
    file_size: u64,
    /// Buckets asked of the file, and those that have come back.
    asked: VecDeque<u32>,
    fetched: BTreeMap<u32, Vec<u8>>,
}

impl Stage {
    pub fn new(to: ComponentId, arrangement: Arrangement, file: SpillId) -> Self {
        let (buckets, asked, fetched) = Default::default();
        Self { to, arrangement, buckets, tuples: 0, held: 0, file, file_size: 0, asked, fetched }
    }

    pub fn add(&mut self, cx: &Context, span: &Span) {
        let inputs = &cx.plan.component(self.to).inputs;
        let from = (span.sender.component, span.sender.stream);
        let input = inputs.iter().position(|input| (input.from, input.stream) == from);
        let key = input.and_then(|input| match &inputs[input].grouping {
            Grouping::Fields(fields) => Some(fields),
            _ => None,
        });
        let input = input.unwrap_or(0) as u32;
        let (mut scratch, mut ranks) = (Vec::new(), cx.tracker.ranks());
        for (tuple, &tree) in span.slice.iter().zip(span.trees()) {
            let mut rank = || ranks(tree).unwrap_or(Rank::MAX);
            let (bucket, rank) = match self.arrangement {
                Arrangement::Sharded(shards) => {
                    let hash = key.map_or(0, |key| value::key_hash(tuple, key, &mut scratch));
                    ((hash % u64::from(shards)) as u32, rank())
                }
                Arrangement::Sorted => (rank() / RANKS_IN_A_BUCKET, rank()),
                Arrangement::Unsorted => {
                    (((self.file_size as usize + self.held) / BUCKET_BYTES) as u32, 0)
                }
            };
            let is_state = matches!(self.arrangement, Arrangement::Sharded(_));
            let origin = cx.tracker.origin(tree).filter(|_| is_state).map_or(&[][..], |it| it);
            let label: Label =
                [rank, input, tuple.len() as u32, origin.len() as u32].map(u32::to_le_bytes);
            let bytes = &mut self.buckets.entry(bucket).or_default().bytes;
            for part in [label.as_flattened(), tuple, origin] {
                bytes.extend_from_slice(part);
                self.held += part.len();
            }
        }
        self.tuples += span.len() as u64;
    }

    /// Moves all that is in memory to its file.
    pub fn spill(&mut self, cx: &mut Context) {
        let mut pieces = Vec::new();
        for bucket in self.buckets.values_mut().filter(|bucket| !bucket.bytes.is_empty()) {
            let start = self.file_size;
            self.file_size += bucket.bytes.len() as u64;
            bucket.spilled.push(start..self.file_size);
            pieces.push(std::mem::take(&mut bucket.bytes));
        }
        self.held = 0;
        // What was fetched is no longer all that the file holds of its bucket.
        self.fetched.clear();
        self.asked.iter_mut().for_each(|bucket| *bucket = u32::MAX);
        cx.actions.push(Action::Spill(self.file, Spill::Append(pieces)));
    }

    pub fn fetched(&mut self, bytes: Vec<u8>) {
        if let Some(bucket) = self.asked.pop_front().filter(|&bucket| bucket != u32::MAX) {
            self.fetched.insert(bucket, bytes);
        }
    }

    /// The first bucket from this one on that holds anything.
    pub fn next_bucket(&self, from: u32) -> Option<u32> {
        self.buckets.range(from..).next().map(|(&bucket, _)| bucket)
    }

    /// A bucket's tuples in their order, tracked only for their origins; or nothing yet, if they are on their way from the file.
    pub fn load(&mut self, cx: &mut Context, number: u32) -> Option<Vec<Span>> {
        let Some(bucket) = self.buckets.get(&number) else { return Some(Vec::new()) };
        let spilled = self.fetched.remove(&number);
        if spilled.is_none() && !bucket.spilled.is_empty() {
            if !self.asked.contains(&number) {
                self.asked.push_back(number);
                cx.actions.push(Action::Spill(self.file, Spill::Read(bucket.spilled.clone())));
            }
            return None;
        }
        let spilled = spilled.unwrap_or_default();
        let mut rows: Vec<_> = rows(&spilled).chain(rows(&bucket.bytes)).collect();
        let senders = senders(&cx.plan, self.to);
        if self.arrangement != Arrangement::Unsorted {
            let serial: Vec<_> = senders.iter().map(|from| is_serial(cx, from.component)).collect();
            rows.sort_by_key(|&Row { rank, input, tuple, .. }| {
                (rank, input, if serial[input] && rank != Rank::MAX { &[][..] } else { tuple })
            });
        }
        let mut tree = |row: &Row| {
            if row.origin.is_empty() {
                return Tree::UNTRACKED;
            }
            let tree =
                cx.tracker.register(TreeRoot { spout: self.to, kind: 0, index: row.rank }, 1);
            cx.tracker.set_origin(tree, Some(row.origin.into()));
            tree
        };
        let spans = rows.chunk_by(|a, b| a.input == b.input).map(|alike| {
            let size = alike.iter().map(|row| row.tuple.len()).sum();
            let mut tuples = Tuples::with_capacity(alike.len(), size);
            alike.iter().for_each(|row| tuples.push(row.tuple));
            Span::new(senders[alike[0].input], tuples.into(), alike.iter().map(&mut tree).collect())
        });
        Some(spans.collect())
    }

    pub fn discard(self, cx: &mut Context) {
        if self.file_size > 0 {
            cx.actions.push(Action::Spill(self.file, Spill::Delete));
        }
    }
}

fn rows(mut bytes: &[u8]) -> impl Iterator<Item = Row<'_>> {
    std::iter::from_fn(move || {
        let mut number = || {
            let (number, rest) = bytes.split_first_chunk()?;
            bytes = rest;
            Some(u32::from_le_bytes(*number))
        };
        let (rank, input, tuple, origin) = (number()?, number()? as usize, number()?, number()?);
        let (tuple, origin) =
            (bytes.split_off(..tuple as usize)?, bytes.split_off(..origin as usize)?);
        Some(Row { rank, input, tuple, origin })
    })
}

/// The sender of each input. It is always the first task, so that a share does not depend on `parallelism`.
fn senders(plan: &Plan, to: ComponentId) -> Vec<Sender> {
    let component = plan.component(to);
    let streams: Vec<_> = match &component.kind {
        Kind::DeadLetters(letters) => vec![(letters.spout, StreamId(0))],
        _ => component.inputs.iter().map(|input| (input.from, input.stream)).collect(),
    };
    let sender = |(component, stream)| Sender {
        component,
        stream,
        task: plan.component(component).first_task,
    };
    streams.into_iter().map(sender).collect()
}

/// Whether all tuples of one rank leave this component from one task, in an order that a replay repeats.
///
/// Then that order is kept. Otherwise only their bytes can order them.
fn is_serial(cx: &Context, id: ComponentId) -> bool {
    let component = cx.plan.component(id);
    let Kind::Bolt(bolt) = &component.kind else { return true };
    let [input] = &component.inputs[..] else { return bolt.shards.is_some() };
    let first = matches!(cx.plan.component(input.from).kind, Kind::Source(_));
    let one_task = match input.grouping {
        Grouping::Shuffle | Grouping::Global => true,
        Grouping::All => false,
        _ => first,
    } || cx.router.inbox(id).lanes.len() == 1;
    bolt.shards.is_some()
        || !cx.aggregators.contains(&id)
            && one_task
            && (first || bolt.process.concurrency == 1 && is_serial(cx, input.from))
}
