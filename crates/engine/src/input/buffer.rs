//! The records that have been taken up and are not committed.

use polybolt_core::plan::{Ordered, Pick, SourceSpec};
use polybolt_core::{ComponentId, Origin, Position, Records, Sender, StreamId, Time};

use super::detached::{DetachedRecord, DetachedRecords, RecordState};
use super::key_queues::KeyQueues;
use super::orphans::Orphans;
use super::page::Page;
use super::pages::{PageSlot, Pages, Trailer};
use super::partitions::{self, Partitions};
use super::policy::FailurePolicy;
use crate::context::Context;
use crate::dataflow::{BatchId, Load, Outcome, TreeRoot};
use crate::latency::Latencies;

/// Records that only wait for their turn at a sink do not count against `max_pending`, or a bolt
/// that joins by hand could never get the record that it waits for. They may take this much.
const WAITING_BYTES: usize = 256 << 20;
/// What each costs besides its own bytes and those of its tuples.
const WAITING_OVERHEAD: usize = 1 << 10;

#[derive(Debug)]
pub struct RecordBuffer {
    /// The spout, or the stateful bolt whose results these are.
    pub(super) sender: Sender,
    /// The spout whose settings hold.
    pub(super) spout: ComponentId,
    pub(super) dead_letters: Option<ComponentId>,
    pub(super) ordered: Ordered,
    pub(super) picks: Vec<Pick>,
    limit: Load,
    pub(super) partitions: Partitions,
    pub(super) pages: Pages,
    pub(super) detached: DetachedRecords,
    pub(super) orphans: Orphans,
    pub(super) key_queues: KeyQueues,
    pub(super) policy: FailurePolicy,
    /// The indexes and numbers of the records whose last failure has yet to be judged.
    pub(super) unjudged: Vec<(usize, u64)>,
    /// Likewise, those that are given up unless their task's restart cures them.
    pub(super) reprieved: Vec<(usize, u64)>,
    pub(super) latencies: Latencies,
}

impl RecordBuffer {
    /// A buffer for `owner`, with the settings of `spout`, which may be the same.
    pub fn new(
        cx: &Context,
        owner: ComponentId,
        spout: ComponentId,
        settings: &SourceSpec,
    ) -> Self {
        let task = cx.plan.component(owner).first_task;
        let (partitions, pages, detached, orphans, key_queues) = Default::default();
        Self {
            sender: Sender { component: owner, stream: StreamId(0), task },
            spout,
            dead_letters: settings.dead_letters,
            ordered: if owner == spout { settings.ordered } else { Ordered::None },
            picks: if owner == spout { settings.picks.clone() } else { Vec::new() },
            limit: Load { tuples: settings.pending.count, bytes: settings.pending.bytes },
            partitions,
            pages,
            detached,
            orphans,
            key_queues,
            policy: FailurePolicy::new(owner, settings.retry),
            unjudged: Vec::new(),
            reprieved: Vec::new(),
            latencies: Latencies::default(),
        }
    }

    pub fn add_records(&mut self, mut records: Records) {
        let (skipped, positions) = (records.skipped, std::mem::take(&mut records.positions));
        for &position in &positions {
            self.partitions.advance(position);
        }
        self.partitions.note_times(&records.origins);
        self.pages.add(Page::of_records(records), Trailer { skipped, positions });
    }

    pub fn add_results(&mut self, page: Page) {
        self.pages.add(page, Trailer::default());
    }

    /// The spout, or the stateful bolt whose results it holds.
    pub fn owner(&self) -> ComponentId {
        self.sender.component
    }

    pub fn has_unjudged(&self) -> bool {
        !self.unjudged.is_empty()
    }

    pub fn has_unsent(&self) -> bool {
        self.pages.has_unsent()
    }

    /// Prefetches the key queues that [`finished`](Self::finished) is about to need.
    pub fn prefetch_keys(&self, outcomes: &[Outcome]) {
        if !self.key_queues.is_empty() {
            let roots = outcomes.iter().map(|it| it.root).filter(|it| it.spout == self.spout);
            self.key_queues.prefetch(roots.filter_map(|root| match root.kind {
                TreeRoot::ORPHAN | TreeRoot::DETACHED | TreeRoot::TRIAL => None,
                _ => self.pages.page(root.kind as usize).key(root.index as usize),
            }));
        }
    }

    #[inline]
    pub fn finished(&mut self, cx: &mut Context, Outcome { root, batch, is_shared }: Outcome) {
        // Records stay for a replay of their batch. Results can be read from their stage again.
        let stays = batch.is_some() && (is_shared || self.is_source());
        let number = match root.kind {
            TreeRoot::ORPHAN => return self.orphans.finished(root, &mut self.key_queues),
            TreeRoot::DETACHED => {
                let index = root.index as usize;
                let DetachedRecord { number, state, origin, received_at, .. } =
                    *self.detached.get(index);
                self.release_key(index);
                if stays {
                    self.detached.set_state(index, RecordState::Done);
                } else {
                    self.detached.remove(index);
                }
                if matches!(state, RecordState::DeadLettering(_)) {
                    cx.totals[self.spout.0].dead += 1;
                    return;
                }
                if !batch.is_some() {
                    self.count_acked(cx, origin, received_at);
                }
                number
            }
            _ => self.finish_in_page(cx, root.into(), batch, stays),
        };
        cx.tallies.finish_one(batch);
        self.policy.succeeded(cx, number);
    }

    /// Notes that a component has acked a tuple.
    pub fn succeeded_at(&mut self, cx: &mut Context, at: ComponentId) {
        self.policy.succeeded_at(cx, at);
    }

    /// Charges the records that the breaker holds, at the user's word.
    pub fn resume(&mut self, cx: &mut Context) {
        self.policy.resume(cx, self.pages.first_unsent_number());
    }

    /// Drops the records of a batch that is committed, and counts them.
    pub fn commit(&mut self, cx: &mut Context, batch: BatchId) {
        for record in self.pages.of_batch(batch) {
            self.pages.remove(record.slot);
            self.count_acked(cx, record.origin, record.received_at);
        }
        for index in self.detached.find_all(|record| record.batch == batch) {
            let record = self.detached.remove(index);
            if record.state == RecordState::Done {
                self.count_acked(cx, record.origin, record.received_at);
            }
        }
    }

    /// Sends a batch's finished records again.
    pub fn replay(&mut self, cx: &mut Context, batch: BatchId, at: Time) {
        for record in self.pages.of_batch(batch) {
            self.detached.insert(self.pages.extract(record.slot));
        }
        let mut done =
            self.detached.find_all(|it| it.batch == batch && it.state == RecordState::Done);
        done.sort_by_key(|&index| self.detached.get(index).number);
        cx.tallies.add_open(batch, done.len());
        for index in done {
            self.detached.schedule_retry(index, at);
        }
    }

    /// Whether a record of this batch waits for a retry.
    pub fn retries(&self, batch: BatchId) -> bool {
        self.detached.waiting() > 0
            && self.detached.iter().any(|(_, it)| it.batch == batch && it.waits_for_retry())
    }

    /// The offsets to commit: those that have moved since the last call, or with `all` every known
    /// one.
    pub fn positions(&mut self, all: bool) -> Vec<Position> {
        let firsts = partitions::firsts(self.unfinished());
        self.partitions.positions(&firsts, all)
    }

    /// How many of its records are in the topology now, and can finish without a retry.
    pub fn in_flight(&self, cx: &Context) -> usize {
        let waiting = self.detached.waiting() + self.key_queues.waiting();
        // Some that wait for their turn have finished, and must not hide the record that they wait for.
        let own = self.sender.component;
        let unsettled = self.load().tuples.saturating_sub(cx.sequencer.waiting(own));
        unsettled.max(cx.sequencer.holding(own)).saturating_sub(waiting)
    }

    /// The memory that its records hold.
    pub fn footprint(&self) -> usize {
        self.pages.pinned() + self.detached.bytes()
    }

    pub(super) fn is_source(&self) -> bool {
        self.sender.component == self.spout
    }

    /// Its records that are neither finished nor given up.
    pub(super) fn load(&self) -> Load {
        let (new, old) = (self.pages.in_flight(), self.detached.load());
        Load { tuples: new.tuples + old.tuples, bytes: new.bytes + old.bytes }
    }

    /// What `max_pending` leaves for new records.
    pub(super) fn room(&self, cx: &Context) -> Load {
        let load = self.load();
        let size = load.bytes / load.tuples.max(1);
        let most = (WAITING_BYTES / (2 * size + WAITING_OVERHEAD)).min(load.tuples);
        let waiting = cx.sequencer.waiting(self.sender.component).min(most);
        self.limit.minus(Load { tuples: load.tuples - waiting, bytes: load.bytes - size * waiting })
    }

    pub(super) fn unfinished(&self) -> impl Iterator<Item = Origin> {
        self.pages.unfinished().chain(self.detached.iter().map(|(_, record)| record.origin))
    }

    /// Moves a record that was sent out of its page, and returns its index.
    pub(super) fn detach(&mut self, slot: PageSlot) -> usize {
        let mut record = self.pages.extract(slot);
        record.has_key = self.ordered == Ordered::Key && record.tree().is_some();
        self.detached.insert(record)
    }

    /// Frees the pages that only a few slow records keep alive.
    pub(super) fn compact(&mut self, cx: &mut Context) {
        for sparse in self.pages.sparse() {
            let index = self.detach(sparse.slot);
            if let Some(tree) = sparse.tree {
                cx.ledger.reroot(tree, self.root_of(index));
            }
        }
    }

    pub(super) fn root_of(&self, index: usize) -> TreeRoot {
        TreeRoot { spout: self.sender.component, kind: TreeRoot::DETACHED, index: index as u32 }
    }

    pub(super) fn release_key(&mut self, index: usize) {
        let record = self.detached.get_mut(index);
        if let Some(key) = record.key.filter(|_| std::mem::take(&mut record.has_key)) {
            self.key_queues.release(key);
        }
    }

    /// Names a record for the log.
    pub(super) fn name(&self, cx: &Context, origin: Origin) -> String {
        match self.partitions.of(origin) {
            Some(partition) => partition.record(origin.offset),
            None if self.is_source() => format!("offset {}", origin.offset),
            None => format!("a tuple of {}", cx.name(self.sender.component)),
        }
    }

    /// Returns the record's number.
    #[inline]
    fn finish_in_page(
        &mut self,
        cx: &mut Context,
        slot: PageSlot,
        batch: BatchId,
        stays: bool,
    ) -> u64 {
        let number = self.pages.number(slot);
        if self.ordered == Ordered::Key
            && let Some(key) = self.pages.page(slot.page).key(slot.index)
        {
            self.key_queues.release(key);
        }
        if stays {
            self.pages.keep(slot);
            return number;
        }
        let (origin, received_at) = self.pages.remove(slot);
        if !batch.is_some() {
            self.count_acked(cx, origin, received_at);
        }
        number
    }

    #[inline]
    fn count_acked(&mut self, cx: &mut Context, origin: Origin, received_at: Time) {
        cx.totals[self.spout.0].acked += 1;
        self.latencies.record(cx.now, received_at, origin.timestamp_ms);
    }
}
