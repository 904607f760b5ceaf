//! The queues in front of a component: how much they hold, and which one takes a key.

use std::collections::BTreeMap;
use std::mem;

use polybolt_core::TaskId;
use polybolt_core::plan::{Component, Kind};

use crate::dataflow::{BatchId, Load, Span, SpanQueue, Tree};
use crate::keys::{KEY_GROUPS, key_group, owner};
use crate::measure::KeySample;

/// What may wait for one component in one batch, shared among its tasks' queues.
const QUEUE_BYTES: usize = 4 << 20;
const MIN_QUEUE_BYTES: usize = 128 << 10;
/// A queue holds this many of its task's windows. So a slow bolt has a short queue, which drains
/// quickly at shutdown.
const QUEUED_WINDOWS: usize = 4;
const MIN_QUEUE_TUPLES: usize = 16;
/// Under `ordered: key` a queued tuple blocks its key, so a deep queue only makes more records
/// wait.
const ORDERED_QUEUE_TUPLES: usize = 4096;
/// What may wait to be staged.
const ARRIVALS: Load = Load { tuples: 65_536, bytes: QUEUE_BYTES };

/// What happens to the tuples that are routed to a component.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Intake {
    /// They join its queues.
    Queued,
    /// They wait as arrivals, until the sequencer puts them in order.
    Sequenced,
    /// They wait as arrivals, until their batch stages them.
    Staged,
}

/// One task's end of the queues. A lane's index is the task's position in its component.
#[derive(Debug)]
struct Lane {
    task: TaskId,
    /// How many unread tuples the task may have.
    window: usize,
    /// How many tuples the grouping `partial_key` has sent here.
    chosen: u64,
}

/// The queues of one batch. Each batch has its own, so that none blocks another.
#[derive(Debug, Default)]
struct Queues {
    /// Shuffled tuples, for whichever task has room.
    shared: SpanQueue,
    /// By lane.
    own: Vec<SpanQueue>,
}

impl Queues {
    fn iter(&self) -> impl Iterator<Item = &SpanQueue> {
        self.own.iter().chain([&self.shared])
    }

    fn into_spans(self) -> impl Iterator<Item = Span> {
        self.own.into_iter().chain([self.shared]).flat_map(SpanQueue::into_spans)
    }
}

/// The queues in front of one component.
#[derive(Debug)]
pub struct Inbox {
    intake: Intake,
    lanes: Vec<Lane>,
    batches: BTreeMap<BatchId, Queues>,
    pub arrivals: SpanQueue,
    /// A task keeps tuples of this batch, so it cannot turn to another.
    pub kept_batch: Option<BatchId>,
    /// A task that gets no ticks has paired tuples. It may wait for any later record.
    pub joins_by_hand: bool,
    /// Its tasks handle tuples concurrently, so they need each tuple's key to keep a key in order.
    wants_keys: bool,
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
            intake: Intake::Queued,
            lanes: lanes(component.tasks()),
            batches: BTreeMap::new(),
            arrivals: SpanQueue::default(),
            kept_batch: None,
            joins_by_hand: false,
            wants_keys: component.process().is_some_and(|process| process.concurrency > 1),
            max_depth: if is_shallow { ORDERED_QUEUE_TUPLES } else { usize::MAX },
            keys: KeySample::default(),
            turn: 0,
        }
    }

    pub fn intake(&self) -> Intake {
        self.intake
    }

    /// Call it before any tuple is routed.
    pub fn set_intake(&mut self, intake: Intake) {
        self.intake = intake;
    }

    pub fn lanes(&self) -> usize {
        self.lanes.len()
    }

    pub fn set_window(&mut self, lane: usize, window: usize) {
        self.lanes[lane].window = window;
    }

    pub fn limit_windows(&mut self, most: usize) {
        self.lanes.iter_mut().for_each(|lane| lane.window = lane.window.min(most));
    }

    /// A lane's own queue, or with `None` the shared one.
    pub fn queue(&self, batch: BatchId, lane: Option<usize>) -> Option<&SpanQueue> {
        let queues = self.batches.get(&batch)?;
        Some(lane.map_or(&queues.shared, |lane| &queues.own[lane])).filter(|it| !it.is_empty())
    }

    pub fn queue_mut(&mut self, batch: BatchId, lane: Option<usize>) -> &mut SpanQueue {
        let queues = self.batches.entry(batch).or_default();
        queues.own.resize_with(self.lanes.len(), SpanQueue::default);
        lane.map_or(&mut queues.shared, |lane| &mut queues.own[lane])
    }

    /// The oldest batch that has a tuple for this lane.
    pub fn oldest_for(&self, lane: usize) -> Option<BatchId> {
        let has_some = |queues: &Queues| !queues.own[lane].is_empty() || !queues.shared.is_empty();
        self.batches.iter().find(|(_, queues)| has_some(queues)).map(|(&batch, _)| batch)
    }

    pub fn has_queued(&self, batch: BatchId) -> bool {
        self.batches.get(&batch).is_some_and(|queues| queues.iter().any(|it| !it.is_empty()))
    }

    pub fn is_empty(&self) -> bool {
        self.queues().all(SpanQueue::is_empty)
    }

    /// How many tuples wait here.
    pub fn len(&self) -> usize {
        self.queues().map(SpanQueue::len).sum()
    }

    /// How many tuples wait for one lane alone, or with `None` for any.
    pub fn len_of(&self, lane: Option<usize>) -> usize {
        self.batches.keys().filter_map(|&batch| self.queue(batch, lane)).map(SpanQueue::len).sum()
    }

    pub fn bytes(&self) -> usize {
        self.queues().map(|queue| queue.load().bytes).sum()
    }

    /// The trees of all that waits here.
    pub fn trees(&self) -> impl Iterator<Item = Tree> {
        self.queues().flat_map(SpanQueue::trees)
    }

    /// The lane of the commonest recent key, and that key's share of the tuples.
    pub fn top_key(&self) -> Option<(usize, f64)> {
        self.keys.top().map(|(hash, share)| (self.lane_of_key(hash), share))
    }

    /// Whether no queue of any batch is full.
    pub fn has_room(&self) -> bool {
        self.batches.keys().chain([&BatchId::NONE]).all(|&batch| self.room(batch).tuples > 0)
    }

    pub fn take_all(&mut self) -> impl Iterator<Item = Span> + use<> {
        let queued = mem::take(&mut self.batches).into_values().flat_map(Queues::into_spans);
        queued.chain(mem::take(&mut self.arrivals).into_spans())
    }

    /// Takes what is queued of one batch.
    pub fn take_batch(&mut self, batch: BatchId) -> impl Iterator<Item = Span> + use<> {
        self.batches.remove(&batch).into_iter().flat_map(Queues::into_spans)
    }

    /// Roughly what may be added of a batch; nothing if any of its queues is full.
    pub fn room(&self, batch: BatchId) -> Load {
        if self.intake == Intake::Staged {
            return ARRIVALS.minus(self.arrivals.load());
        }
        let load = |lane| self.queue(batch, lane).map_or(Load::default(), SpanQueue::load);
        let depth = |lane: &Lane| (lane.window * QUEUED_WINDOWS).min(self.max_depth);
        let tuples = |depth: usize| depth.max(MIN_QUEUE_TUPLES);
        let depths = self.lanes.iter().map(depth).sum();
        let shared = Load { tuples: tuples(depths), bytes: QUEUE_BYTES }.minus(load(None));
        let count = self.lanes.len();
        let bytes = (QUEUE_BYTES / count).max(MIN_QUEUE_BYTES);
        self.lanes.iter().enumerate().fold(shared, |room, (index, lane)| {
            let left = Load { tuples: tuples(depth(lane)), bytes }.minus(load(Some(index)));
            room.min(Load { tuples: left.tuples * count, bytes: left.bytes * count })
        })
    }

    #[inline]
    pub fn lane_of_key(&self, hash: u64) -> usize {
        owner(key_group(hash, KEY_GROUPS), self.lanes.len())
    }

    pub fn lane_of_task(&self, task: u64) -> Option<usize> {
        self.lanes.binary_search_by_key(&task, |lane| lane.task.0.into()).ok()
    }

    /// The two lanes that a key may go to under `partial_key`.
    pub fn lanes_of_partial_key(&self, hash: u64) -> [usize; 2] {
        let (first, count) = (self.lane_of_key(hash), self.lanes.len());
        [first, (first + 1 + (hash >> 32) as usize % (count - 1).max(1)) % count]
    }

    pub(super) fn wants_keys(&self) -> bool {
        self.wants_keys
    }

    pub(super) fn task_of(&self, lane: usize) -> TaskId {
        self.lanes[lane].task
    }

    /// Replaces the lanes with empty ones for these tasks. Returns what waited in the old, each span
    /// with its lane.
    pub(super) fn replace_lanes(&mut self, tasks: &[TaskId]) -> Vec<(usize, Span)> {
        self.lanes = lanes(tasks.iter().copied());
        let mut waiting = Vec::new();
        for queues in self.batches.values_mut() {
            let fresh = tasks.iter().map(|_| SpanQueue::default()).collect();
            for (lane, queue) in mem::replace(&mut queues.own, fresh).into_iter().enumerate() {
                waiting.extend(queue.into_spans().map(|span| (lane, span)));
            }
        }
        waiting
    }

    /// Chooses the less used of the two lanes that a key may go to.
    pub(super) fn lane_of_partial_key(&mut self, hash: u64) -> usize {
        let [first, second] = self.lanes_of_partial_key(hash);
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
            .min_by_key(|&lane| self.len_of(Some(lane)))
            .unwrap_or(0)
    }

    fn queues(&self) -> impl Iterator<Item = &SpanQueue> {
        self.batches.values().flat_map(Queues::iter).chain([&self.arrivals])
    }
}

fn lanes(tasks: impl Iterator<Item = TaskId>) -> Vec<Lane> {
    tasks.map(|task| Lane { task, window: 0, chosen: 0 }).collect()
}
