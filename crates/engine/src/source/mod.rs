//! The state of a Kafka or file spout: which records are unfinished, and so which offsets may be
//! committed.

mod breaker;
mod detached;
mod failures;
mod hop_records;
mod key_queues;
mod orphans;
mod pages;
mod partitions;
mod sending;
mod view;
mod withdrawal;

use std::time::Duration;

use polybolt_core::plan::{Pick, Retry, SourceKind, SourceSpec};
use polybolt_core::{
    Action, AssignmentId, ComponentId, Level, LogCategory, Origin, Position, Sender, SourceCommand,
    SourceEvent, StreamId, Time, counted,
};
use slab::Slab;

use self::breaker::Breaker;
use self::detached::{DetachedRecord, DetachedRecords, RecordState};
pub use self::failures::FREE_REPLAY_WAIT;
use self::key_queues::KeyQueues;
use self::orphans::OrphanedTree;
use self::pages::{PageSlot, Pages};
use self::partitions::Partitions;
pub use self::sending::{PIECE, route, with_numbers};
use crate::context::{Context, Halt};
use crate::latency::Latencies;
use crate::queue::Load;
use crate::tracker::TreeRoot;

/// The [`TreeRoot::kind`] of a detached record, and of an orphaned tree. Any other kind is the id
/// of a page.
const DETACHED: u32 = u32::MAX;
const ORPHANS: u32 = u32::MAX - 1;
/// How many pages a source may send ahead.
const CREDIT: usize = 4;
const COMMIT_PERIOD: Duration = Duration::from_millis(200);
/// Bounded, because the whole consumer group waits while a revoked partition's records are
/// finished.
const MAX_REVOCATION_WAIT: Duration = Duration::from_secs(10);

impl From<TreeRoot> for PageSlot {
    fn from(root: TreeRoot) -> Self {
        Self { page: root.kind as usize, index: root.index as usize }
    }
}

#[derive(Debug)]
struct PendingRevocation {
    assignments: Vec<AssignmentId>,
    deadline: Time,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Lifecycle {
    Open,
    Closing,
    Closed,
}

#[derive(Debug)]
pub struct SourceState {
    id: ComponentId,
    sender: Sender,
    in_a_group: bool,
    retry: Retry,
    dead_letters: Option<ComponentId>,
    limit: Load,
    attempt_fields: Vec<usize>,
    pages: Pages,
    detached: DetachedRecords,
    orphans: Slab<OrphanedTree>,
    /// The spout has `ordered` or `carry`, so each record needs a look as it is sent.
    tracks: bool,
    key_queues: KeyQueues,
    /// After a signal, records that wait for their key are still sent until this time.
    key_drain_deadline: Option<Time>,
    partitions: Partitions,
    breaker: Breaker,
    revocation: Option<PendingRevocation>,
    /// Delays the release of revoked partitions, even once their records are finished.
    pub keeps_revoked: bool,
    /// When the next commit is due. It is set whenever an offset may have moved.
    commit_at: Option<Time>,
    ended: bool,
    lifecycle: Lifecycle,
    /// Under `exactly_once`: how many of its records are in batches, and whether no more are
    /// wanted.
    pub batched: (usize, bool),
    pub latencies: Latencies,
}

impl SourceState {
    pub fn new(cx: &Context, id: ComponentId, settings: &SourceSpec) -> Self {
        let picks = settings.picks.iter().enumerate();
        Self {
            id,
            sender: Sender {
                component: id,
                stream: StreamId(0),
                task: cx.plan.component(id).first_task,
            },
            in_a_group: settings.kind == SourceKind::Kafka,
            retry: settings.retry,
            dead_letters: settings.dead_letters,
            limit: Load { tuples: settings.pending.count, bytes: settings.pending.bytes },
            attempt_fields: picks
                .filter(|(_, pick)| **pick == Pick::Attempt)
                .map(|(index, _)| index)
                .collect(),
            pages: Pages::default(),
            detached: DetachedRecords::default(),
            orphans: Slab::new(),
            tracks: settings.ordered == polybolt_core::plan::Ordered::Key
                || !settings.carry.is_empty(),
            key_queues: KeyQueues::default(),
            key_drain_deadline: None,
            partitions: Partitions::default(),
            breaker: Breaker::new(settings.retry.breaker),
            revocation: None,
            keeps_revoked: false,
            commit_at: None,
            ended: false,
            lifecycle: Lifecycle::Open,
            batched: (0, false),
            latencies: Latencies::default(),
        }
    }

    /// Lets the source begin to send records.
    pub fn start(&self, cx: &mut Context) {
        self.command(cx, SourceCommand::Credit(CREDIT));
    }

    pub fn handle(&mut self, cx: &mut Context, event: SourceEvent) {
        match event {
            SourceEvent::Assigned(partitions) => {
                self.ended = false;
                self.announce(cx, Level::Info, "is assigned", partitions.len());
                for (id, partition) in partitions {
                    self.partitions.assign(id, partition);
                }
            }
            SourceEvent::Records(mut records) => {
                if !matches!(&cx.plan.component(self.id).kind, polybolt_core::plan::Kind::Source(it) if it.ordered == polybolt_core::plan::Ordered::Key)
                {
                    records.keys.clear();
                }
                for &position in &records.positions {
                    self.partitions.advance(position);
                }
                self.partitions.note_times(&records.origins);
                self.pages.add(records);
                self.commit_at.get_or_insert(cx.now + COMMIT_PERIOD);
            }
            SourceEvent::Revoking(mut assignments) => {
                self.announce(cx, Level::Info, "is handing back", assignments.len());
                self.withdraw(cx, &assignments, false);
                if let Some(earlier) = self.revocation.take() {
                    assignments.extend(earlier.assignments);
                }
                let deadline = cx.now + cx.plan.drain_timeout.min(MAX_REVOCATION_WAIT);
                self.revocation = Some(PendingRevocation { assignments, deadline });
            }
            SourceEvent::Lost(assignments) => {
                self.announce(
                    cx,
                    Level::Warn,
                    "will leave uncommitted work to be repeated: it has lost",
                    assignments.len(),
                );
                self.withdraw(cx, &assignments, true);
                self.partitions.remove(&assignments);
                self.revocation.take_if(|pending| {
                    pending.assignments.iter().all(|id| assignments.contains(id))
                });
            }
            SourceEvent::Starts(starts) => self.partitions.note_starts(&starts),
            SourceEvent::Ends(ends) => self.partitions.note_ends(&ends),
            SourceEvent::Ended => self.ended = true,
            SourceEvent::Outage(why) => {
                cx.log(Level::Warn, LogCategory::Outage, self.id, None, why)
            }
            SourceEvent::Closed => self.lifecycle = Lifecycle::Closed,
            SourceEvent::Failed(why) => {
                cx.fail_run(Halt::Drain, self.id, &why);
                if self.lifecycle == Lifecycle::Closing {
                    self.lifecycle = Lifecycle::Closed;
                }
            }
        }
    }

    /// Prefetches the key queues that [`finished`](Self::finished) is about to need for `roots`.
    pub fn prefetch_keys(&self, roots: &[TreeRoot]) {
        if !self.key_queues.is_empty() {
            let own = roots.iter().filter(|root| root.spout == self.id);
            self.key_queues.prefetch(own.filter_map(|&root| match root.kind {
                ORPHANS => None,
                DETACHED => self.detached.key(root.index as usize),
                _ => self.pages.key(root.into()),
            }));
        }
    }

    #[inline]
    pub fn finished(&mut self, cx: &mut Context, root: TreeRoot) {
        self.commit_at.get_or_insert(cx.now + COMMIT_PERIOD);
        let (origin, received_at) = if root.kind == ORPHANS {
            self.orphan_finished(root);
            return;
        } else if root.kind == DETACHED {
            let record = self.remove_detached(root.index as usize);
            if matches!(record.state, RecordState::DeadLettering(_)) {
                cx.totals[self.id.0].dead += 1;
                return;
            }
            (record.origin, record.received_at)
        } else {
            self.finish_in_page(root.into())
        };
        cx.totals[self.id.0].acked += 1;
        self.latencies.record(cx.now, received_at, origin.timestamp_ms);
        self.succeeded(cx, None);
    }

    /// Notes a success at a component, or with `None` of a whole record.
    #[inline]
    pub fn succeeded(&mut self, cx: &mut Context, at: Option<ComponentId>) {
        if self.breaker.succeeded(at) {
            cx.log(
                Level::Info,
                LogCategory::Lifecycle,
                self.id,
                None,
                "a record has succeeded; the pause is over".to_owned(),
            );
        }
    }

    /// Commits, releases revoked partitions, and frees pages that are nearly finished.
    pub fn supervise(&mut self, cx: &mut Context) {
        if self.lifecycle != Lifecycle::Open {
            return;
        }
        if let Some(PendingRevocation { assignments, deadline }) = &self.revocation
            && (cx.due(*deadline) || !self.keeps_revoked && !self.is_working_on(assignments))
        {
            let assignments =
                self.revocation.take().map(|done| done.assignments).unwrap_or_default();
            self.withdraw(cx, &assignments, true);
            let positions = self.positions(true);
            self.command(cx, SourceCommand::Release(positions));
            self.partitions.remove(&assignments);
        }
        if self.commit_at.take_if(|at| cx.due(*at)).is_some() {
            let positions = self.positions(false);
            if !positions.is_empty() {
                self.command(cx, SourceCommand::Commit(positions));
            }
        }
        for sparse in self.pages.sparse() {
            let number = self.detached.insert(self.pages.extract(sparse.place));
            cx.tracker.reroot(
                sparse.tree,
                Some(TreeRoot { spout: self.id, kind: DETACHED, index: number as u32 }),
            );
        }
    }

    /// Notes how far a committed batch has read a partition.
    pub fn note_committed(&mut self, position: Position) {
        self.partitions.advance(position);
    }

    pub fn note_time(&mut self, last: Origin) {
        self.partitions.note_times(&[last]);
    }

    /// Makes the last commit.
    pub fn close(&mut self, cx: &mut Context) {
        if let unfinished @ 1.. = self.load().tuples {
            let oldest = self
                .oldest()
                .map(|oldest| format!("; the oldest is {}", oldest.name))
                .unwrap_or_default();
            let text = format!(
                "leaves {} uncommitted, for the next run to read{oldest}",
                counted(unfinished, "unfinished record")
            );
            cx.log(Level::Warn, LogCategory::Lifecycle, self.id, None, text);
        }
        self.lifecycle = Lifecycle::Closing;
        let positions = self.positions(true);
        self.command(cx, SourceCommand::Close(positions));
    }

    pub fn is_closed(&self) -> bool {
        self.lifecycle == Lifecycle::Closed
    }

    /// Whether it will send nothing more, unless something fails.
    pub fn is_exhausted(&self, cx: &Context) -> bool {
        if cx.halt.is_some() {
            let queues_move = self.key_queues.has_freed()
                || self.key_queues.waiting() > 0 && self.in_flight() > 0;
            return !queues_move || self.key_drain_deadline.is_some_and(|at| at <= cx.now);
        }
        self.ended
            && !cx.suspended[self.id.0]
            && !self.pages.has_unsent()
            && self.in_flight() == self.load().tuples
    }

    /// Whether a rebalance waits for its records.
    pub fn is_rebalancing(&self) -> bool {
        self.revocation.is_some()
    }

    /// Whether any record waits for its key.
    pub fn has_key_waiters(&self) -> bool {
        self.key_queues.waiting() > 0
    }

    /// How many of its records are in the topology now.
    pub fn in_flight(&self) -> usize {
        self.load().tuples - self.detached.waiting() - self.key_queues.waiting()
    }

    /// The memory that its records hold.
    pub fn footprint(&self) -> usize {
        self.pages.pinned() + self.detached.load().bytes
    }

    fn load(&self) -> Load {
        let new = self.pages.load();
        let old = self.detached.load();
        Load { tuples: new.tuples + old.tuples, bytes: new.bytes + old.bytes }
    }

    fn unfinished(&self) -> impl Iterator<Item = Origin> {
        self.pages.unfinished().chain(self.detached.iter().map(|(_, record)| record.origin))
    }

    fn positions(&mut self, all: bool) -> Vec<Position> {
        let firsts = partitions::firsts(self.unfinished());
        self.partitions.positions(&firsts, all)
    }

    #[inline]
    fn finish_in_page(&mut self, place: PageSlot) -> (Origin, Time) {
        if self.tracks
            && let Some(key) = self.pages.key(place)
        {
            self.key_queues.release(key);
        }
        self.pages.finish(place)
    }

    fn remove_detached(&mut self, number: usize) -> DetachedRecord {
        let record = self.detached.remove(number);
        if let Some(key) = record.key {
            self.key_queues.release(key);
        }
        record
    }

    fn announce(&self, cx: &mut Context, level: Level, what: &str, partitions: usize) {
        if self.in_a_group {
            cx.log(
                level,
                LogCategory::Lifecycle,
                self.id,
                None,
                format!("{what} {}", counted(partitions, "partition")),
            );
        }
    }

    fn command(&self, cx: &mut Context, command: SourceCommand) {
        cx.actions.push(Action::Source(self.id, command));
    }
}
