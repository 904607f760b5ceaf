//! The queues in front of a component: how much they hold, and which one takes a key.

use std::mem;

use polybolt_core::plan::{Component, Kind};
use polybolt_core::{TaskId, Txid};

use crate::gate::Gate;
use crate::measure::KeySample;
use crate::queue::{Load, Span, SpanQueue};
use crate::tracker::Tree;

/// Keys hash to this many shards. It is part of the protocol.
const SHARDS: u64 = 4096;
/// What may wait for one component, shared among its tasks' queues.
const QUEUE_BYTES: usize = 4 << 20;
const MIN_QUEUE_BYTES: usize = 128 << 10;
/// A queue holds this many of its task's windows. So a slow bolt has a short queue, which drains
/// quickly at shutdown.
const QUEUED_WINDOWS: usize = 4;
const MIN_QUEUE_TUPLES: usize = 16;
/// Under `ordered: key` a queued tuple blocks its key, so a deep queue only makes more records
/// wait.
const ORDERED_QUEUE_TUPLES: usize = 4096;

/// The queue of one task. A lane's index is the task's position in its component.
#[derive(Debug)]
pub struct Lane {
    pub(super) task: TaskId,
    pub queue: SpanQueue,
    /// How many unread tuples the task may have.
    pub window: usize,
    /// How many tuples the grouping `partial_key` has sent here.
    chosen: u64,
}

impl Lane {
    fn new(task: TaskId) -> Self {
        Self { task, queue: SpanQueue::default(), window: 0, chosen: 0 }
    }
}

fn shard_table(lanes: u32) -> Vec<u32> {
    (0..SHARDS as u32).map(|shard| shard % lanes).collect()
}

/// The queues in front of one component.
#[derive(Debug)]
pub struct Inbox {
    /// Shuffled tuples, for whichever task has room.
    pub shared: SpanQueue,
    pub lanes: Vec<Lane>,
    /// It is used only under `exactly_once`.
    pub gate: Gate,
    /// The lane of each shard.
    shards: Vec<u32>,
    /// Its tasks handle tuples concurrently, so they need each tuple's key to keep a key in order.
    pub(super) wants_keys: bool,
    /// The most tuples that may wait for one task, however fast it is.
    max_depth: usize,
    pub(super) keys: KeySample,
    /// Rotates the choice among lanes that are equally short.
    turn: usize,
}

impl Inbox {
    /// `is_ordered` says that a spout upstream has `ordered: key`.
    pub(super) fn new(component: &Component, is_ordered: bool) -> Self {
        let is_shallow = is_ordered && matches!(component.kind, Kind::Bolt(_));
        Self {
            shared: SpanQueue::default(),
            lanes: component.tasks().map(Lane::new).collect(),
            shards: shard_table(component.parallelism),
            wants_keys: component.process().is_some_and(|process| process.concurrency > 1),
            max_depth: if is_shallow { ORDERED_QUEUE_TUPLES } else { usize::MAX },
            gate: Gate::default(),
            keys: KeySample::default(),
            turn: 0,
        }
    }

    /// Replaces the lanes with empty ones for these tasks, and returns the old.
    pub(super) fn replace_lanes(&mut self, tasks: &[TaskId]) -> Vec<Lane> {
        self.shards = shard_table(tasks.len() as u32);
        mem::replace(&mut self.lanes, tasks.iter().map(|&task| Lane::new(task)).collect())
    }

    pub fn is_empty(&self) -> bool {
        self.shared.is_empty() && self.lanes.iter().all(|lane| lane.queue.is_empty())
    }

    /// How many tuples wait here.
    pub fn len(&self) -> usize {
        self.shared.len() + self.lanes.iter().map(|lane| lane.queue.len()).sum::<usize>()
    }

    /// The lane of the commonest recent key, and that key's share of the tuples.
    pub fn top_key(&self) -> Option<(usize, f64)> {
        self.keys.top().map(|(hash, share)| (self.lane_of_shard(hash), share))
    }

    pub fn has_room(&self) -> bool {
        self.room().tuples > 0
    }

    pub fn bytes(&self) -> usize {
        self.lanes
            .iter()
            .map(|lane| &lane.queue)
            .chain([&self.shared])
            .map(|queue| queue.load().bytes)
            .sum::<usize>()
            + self.gate.bytes()
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Span> {
        let queues = self.lanes.iter_mut().map(|lane| &mut lane.queue).chain([&mut self.shared]);
        queues.flat_map(|queue| mem::take(queue).into_spans())
    }

    /// The trees of all that waits here.
    pub fn trees(&self) -> impl Iterator<Item = Tree> {
        self.shared.trees().chain(self.lanes.iter().flat_map(|lane| lane.queue.trees()))
    }

    /// Roughly what may be added; nothing if any queue is full.
    fn room(&self) -> Load {
        let depth = |lane: &Lane| (lane.window * QUEUED_WINDOWS).min(self.max_depth);
        let tuples = |depth: usize| depth.max(MIN_QUEUE_TUPLES);
        let depths = self.lanes.iter().map(depth).sum();
        let shared = Load { tuples: tuples(depths), bytes: QUEUE_BYTES }.minus(self.shared.load());
        let count = self.lanes.len();
        let bytes = (QUEUE_BYTES / count).max(MIN_QUEUE_BYTES);
        self.lanes.iter().fold(shared, |room, lane| {
            let left = Load { tuples: tuples(depth(lane)), bytes }.minus(lane.queue.load());
            room.min(Load { tuples: left.tuples * count, bytes: left.bytes * count })
        })
    }

    /// As [`room`](Self::room), for tuples of this batch.
    pub(super) fn room_for(&self, txid: Txid) -> Load {
        if self.gate.admits(txid) { self.room() } else { self.gate.room(txid) }
    }

    pub(super) fn queue(&mut self, txid: Txid, lane: Option<usize>) -> &mut SpanQueue {
        match lane {
            Some(lane) if self.gate.admits(txid) => &mut self.lanes[lane].queue,
            Some(lane) => self.gate.queue(txid, lane),
            None => &mut self.shared,
        }
    }

    pub(super) fn lane_of_shard(&self, hash: u64) -> usize {
        self.shards[(hash % SHARDS) as usize] as usize
    }

    /// Chooses the less used of the two lanes that a key may go to.
    pub(super) fn lane_of_partial_key(&mut self, hash: u64) -> usize {
        let count = self.lanes.len();
        let first = self.lane_of_shard(hash);
        let second = (first + 1 + (hash >> 32) as usize % (count - 1).max(1)) % count;
        let lane =
            if self.lanes[second].chosen < self.lanes[first].chosen { second } else { first };
        self.lanes[lane].chosen += 1;
        lane
    }

    pub(super) fn shortest_lane(&mut self) -> usize {
        let count = self.lanes.len();
        self.turn = (self.turn + 1) % count;
        (0..count)
            .map(|step| (self.turn + step) % count)
            .min_by_key(|&lane| self.lanes[lane].queue.len())
            .unwrap_or(0)
    }

    pub(super) fn lane_of_task(&self, task: u64) -> Option<usize> {
        self.lanes.binary_search_by_key(&task, |lane| lane.task.0.into()).ok()
    }
}
