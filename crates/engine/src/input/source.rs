//! The conversation with a Kafka or file spout: credit, assignments, rebalances and the end.

use std::time::Duration;

use polybolt_core::plan::{SourceKind, SourceSpec};
use polybolt_core::{
    Action, AssignmentId, ComponentId, Level, LogCategory, SourceCommand, SourceEvent, Time,
    counted,
};

use super::{Admit, RecordBuffer, Supply};
use crate::context::{Context, Halt};

/// How many pages a source may send ahead.
const CREDIT: usize = 4;
/// Bounded, because the whole consumer group waits while a revoked partition's records are
/// finished.
const MAX_REVOCATION_WAIT: Duration = Duration::from_secs(10);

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
    in_a_group: bool,
    is_bounded: bool,
    records: RecordBuffer,
    /// After a signal, records that wait for their key are still sent until this time.
    key_drain_deadline: Option<Time>,
    revocation: Option<PendingRevocation>,
    ended: bool,
    lifecycle: Lifecycle,
}

impl SourceState {
    /// `until_end` says that the run reads its topics only as far as they reach now.
    pub fn new(cx: &Context, id: ComponentId, settings: &SourceSpec, until_end: bool) -> Self {
        Self {
            id,
            in_a_group: settings.kind == SourceKind::Kafka,
            is_bounded: until_end || settings.kind == SourceKind::File,
            records: RecordBuffer::new(cx, id, id, settings),
            key_drain_deadline: None,
            revocation: None,
            ended: false,
            lifecycle: Lifecycle::Open,
        }
    }

    pub fn records(&self) -> &RecordBuffer {
        &self.records
    }

    pub fn records_mut(&mut self) -> &mut RecordBuffer {
        &mut self.records
    }

    pub fn supply(&self) -> Supply {
        let has_backlog = self.records.has_unsent();
        Supply {
            has_ended: self.ended,
            is_bounded: self.is_bounded,
            has_backlog,
            last_taken_at: self.records.policy.last_new_at(),
        }
    }

    /// Lets the source begin to send records.
    pub fn start(&self, cx: &mut Context) {
        self.command(cx, SourceCommand::Credit(CREDIT));
    }

    pub fn handle(&mut self, cx: &mut Context, event: SourceEvent) {
        let partitions = &mut self.records.partitions;
        match event {
            SourceEvent::Assigned(assigned) => {
                let count = assigned.len();
                assigned.into_iter().for_each(|(id, partition)| partitions.assign(id, partition));
                self.ended = false;
                self.announce(cx, Level::Info, "is assigned", count);
            }
            SourceEvent::Records(records) => self.records.add_records(records),
            SourceEvent::Revoking(mut assignments) => {
                self.announce(cx, Level::Info, "is handing back", assignments.len());
                self.records.revoke(&assignments);
                if let Some(earlier) = self.revocation.take() {
                    assignments.extend(earlier.assignments);
                }
                let deadline = cx.now + cx.plan.drain_timeout.min(MAX_REVOCATION_WAIT);
                self.revocation = Some(PendingRevocation { assignments, deadline });
            }
            SourceEvent::Lost(assignments) => {
                let what = "will leave uncommitted work to be repeated: it has lost";
                self.announce(cx, Level::Warn, what, assignments.len());
                self.records.withdraw(cx, &assignments);
                self.records.partitions.remove(&assignments);
                self.revocation.take_if(|pending| {
                    pending.assignments.iter().all(|id| assignments.contains(id))
                });
            }
            SourceEvent::Starts(starts) => partitions.note_starts(&starts),
            SourceEvent::Ends(ends) => partitions.note_ends(&ends),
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

    /// Whether [`supervise`](Self::supervise) has failures to judge. Once it is closed they are left.
    pub fn has_unjudged(&self) -> bool {
        self.is_open() && self.records.has_unjudged()
    }

    /// Judges failures, and releases revoked partitions. `is_full` says that no batch takes more.
    pub fn supervise(&mut self, cx: &mut Context, is_full: bool) {
        if !self.is_open() {
            return;
        }
        self.records.supervise(cx, self.supply(), is_full);
        let is_over = |pending: &mut PendingRevocation| {
            cx.due(pending.deadline)
                || !cx.permits.keeps_revoked(self.id)
                    && !self.records.is_working_on(cx, &pending.assignments)
        };
        if let Some(PendingRevocation { assignments, .. }) = self.revocation.take_if(is_over) {
            self.records.withdraw(cx, &assignments);
            let positions = self.records.positions(true);
            self.command(cx, SourceCommand::Release(positions));
            self.records.partitions.remove(&assignments);
        }
    }

    pub fn feed(&mut self, cx: &mut Context, gate: Option<&mut dyn Admit>) {
        if let Some(halt) = cx.halt {
            // Records that wait for their key go during the first half of the drain. If they stayed
            // uncommitted, the next run would repeat all the later records that have overtaken them.
            let until = *self.key_drain_deadline.get_or_insert(cx.now + cx.plan.drain_timeout / 2);
            if self.has_key_waiters() && halt == Halt::Drain && !cx.due(until) {
                self.records.feed_freed(cx);
            }
        } else if !cx.permits.must_wait(self.id) {
            self.records.feed(cx, gate);
        } else if self.is_rebalancing() || gate.is_some() {
            // A rebalance or a batch waits for the records in the key queues, even during a pause.
            self.records.feed_freed(cx);
        }
    }

    /// Commits the offsets that have moved.
    pub fn commit_offsets(&mut self, cx: &mut Context) {
        let positions = if self.is_open() { self.records.positions(false) } else { Vec::new() };
        if !positions.is_empty() {
            self.command(cx, SourceCommand::Commit(positions));
        }
    }

    /// Makes the last commit.
    pub fn close(&mut self, cx: &mut Context) {
        if let Some(oldest) = self.records.oldest(cx) {
            let text = format!(
                "leaves {} uncommitted, for the next run to read; the oldest is {}",
                counted(self.records.pending(), "unfinished record"),
                oldest.name,
            );
            cx.log(Level::Warn, LogCategory::Lifecycle, self.id, None, text);
        }
        self.lifecycle = Lifecycle::Closing;
        let positions = self.records.positions(true);
        self.command(cx, SourceCommand::Close(positions));
    }

    pub fn is_closed(&self) -> bool {
        self.lifecycle == Lifecycle::Closed
    }

    pub fn has_ended(&self) -> bool {
        self.ended
    }

    /// Whether it will send nothing more, unless something fails.
    pub fn is_exhausted(&self, cx: &Context) -> bool {
        let RecordBuffer { key_queues, detached, .. } = &self.records;
        if cx.halt.is_some() {
            let queues_move =
                key_queues.has_freed() || self.has_key_waiters() && self.records.in_flight(cx) > 0;
            return !queues_move || self.key_drain_deadline.is_some_and(|at| at <= cx.now);
        }
        self.ended
            && !cx.permits.is_suspended(self.id)
            && !self.records.has_unsent()
            && detached.waiting() + key_queues.waiting() == 0
    }

    /// Whether a rebalance waits for its records.
    pub fn is_rebalancing(&self) -> bool {
        self.revocation.is_some()
    }

    /// Whether any record waits for its key.
    pub fn has_key_waiters(&self) -> bool {
        self.records.key_queues.waiting() > 0
    }

    fn is_open(&self) -> bool {
        self.lifecycle == Lifecycle::Open
    }

    fn announce(&self, cx: &mut Context, level: Level, what: &str, partitions: usize) {
        if self.in_a_group {
            let text = format!("{what} {}", counted(partitions, "partition"));
            cx.log(level, LogCategory::Lifecycle, self.id, None, text);
        }
    }

    fn command(&self, cx: &mut Context, command: SourceCommand) {
        cx.actions.push(Action::Source(self.id, command));
    }
}
