//! Handling the messages of a bolt's task: its acks, its fails and its progress.

use std::ops::Range;
use std::time::Duration;

use polybolt_core::{ChildCommand, ChildMessage, Failure, Level, LogCategory, TupleId};

use super::answers::PendingFailure;
use super::task::BoltTask;
use crate::context::Context;
use crate::dataflow::{BisectHint, BisectHints, Tree};
use crate::failure::{FailureCause, FailureKind};

/// Classic `fail`s that come within this of one another count as one failed batch.
const FAILURE_BATCH_WAIT: Duration = Duration::from_millis(100);
/// The bounds of the wait that a `Retry` may ask for.
const MIN_RETRY_WAIT: Duration = Duration::from_millis(1);
const MAX_RETRY_WAIT: Duration = Duration::from_secs(24 * 3600);

impl BoltTask {
    /// Returns whether the message acked anything.
    pub fn handle(&mut self, cx: &mut Context, message: ChildMessage) -> bool {
        match self.child.handle(cx, message) {
            Some(ChildMessage::Ack(ranges)) => return self.acked(cx, ranges),
            Some(ChildMessage::Emit(emit)) => {
                self.end_failure(cx);
                self.emitted(cx, emit)
            }
            Some(ChildMessage::Results(results)) => return self.take_results(cx, results),
            Some(ChildMessage::Fetch(request)) => self.take_fetch(cx, request),
            Some(ChildMessage::Fail(failure)) => self.failed(cx, failure),
            Some(ChildMessage::Postpone(failure, wait)) => self.postponed(cx, failure, wait),
            Some(ChildMessage::BadEmit { anchors, error, wants_task_ids }) => {
                self.send_waiting(cx, TupleId::MAX, &[]);
                self.refuse(cx, &anchors, error, wants_task_ids)
            }
            Some(ChildMessage::Busy(time)) => self.work.stopwatch.report(time),
            Some(ChildMessage::Progress { read, handled }) => {
                self.advance(cx, read);
                self.work.handled = self.work.handled.max(handled.min(self.work.in_flight.read()));
            }
            _ => {}
        }
        false
    }

    fn acked(&mut self, cx: &mut Context, ranges: Vec<Range<TupleId>>) -> bool {
        self.end_failure(cx);
        self.send_waiting(cx, 0, &ranges);
        let completes = ranges.iter().map(|ids| self.work.completes.among(ids.clone())).sum();
        let mut acked = 0;
        for ids in ranges {
            let end = ids.end;
            if let taken @ 1.. = self.answer(cx, ids, "acked", |cx, tree| cx.ledger.release(tree)) {
                self.work.answers.note_acked(end);
                acked += taken;
            }
        }
        cx.totals[self.child.component.0].acked += acked.saturating_sub(completes) as u64;
        if acked > 0 {
            self.child.succeeded();
            cx.health.note_success(self.child.task);
        }
        acked > 0
    }

    fn take_failed(&mut self, cx: &mut Context, ranges: Vec<Range<TupleId>>) -> Vec<Tree> {
        self.send_waiting(cx, 0, &ranges);
        let mut trees = Vec::new();
        for ids in ranges {
            if self.answer(cx, ids.clone(), "failed", |_, tree| trees.push(tree)) > 0 {
                self.work.answers.note_failed(ids.start..ids.end.min(self.work.in_flight.sent()));
            }
        }
        cx.totals[self.child.component.0].failed += trees.len() as u64;
        trees
    }

    fn postponed(&mut self, cx: &mut Context, failure: Failure, wait: Duration) {
        let trees = self.take_failed(cx, failure.ids);
        if wait > MAX_RETRY_WAIT {
            let text = "asked for a retry after more than 24 hours; it comes after 24".to_owned();
            self.child.log(cx, Level::Warn, LogCategory::ProtocolViolation, text);
        }
        let error = failure.error.unwrap_or_else(|| "the bolt asked for a later try".to_owned());
        let kind = FailureKind::Later(wait.clamp(MIN_RETRY_WAIT, MAX_RETRY_WAIT));
        cx.fail(&trees, FailureCause { call: failure.call, ..self.cause(error, kind) });
    }

    fn failed(&mut self, cx: &mut Context, failure: Failure) {
        let last_id = failure.ids.iter().map(|ids| ids.end.saturating_sub(1)).max().unwrap_or(0);
        // The culprit may be a tuple that the host has taken back.
        let has_lost_some = failure.ids.iter().any(|ids| self.work.answers.is_excused(ids.start));
        let named: u64 = failure
            .ids
            .iter()
            .fold(0, |sum, ids| ids.end.saturating_sub(ids.start).saturating_add(sum));
        let trees = self.take_failed(cx, failure.ids);
        if !failure.continues {
            self.end_failure(cx);
        }
        if trees.is_empty() {
            return;
        }
        self.work.explained |= self.is_classic();
        match failure.error {
            Some(error) if self.is_classic() => {
                let complete_at = cx.now + FAILURE_BATCH_WAIT;
                let new = PendingFailure { trees: Vec::new(), error, last_id, complete_at };
                let pending = self.work.pending_failure.get_or_insert(new);
                pending.trees.extend(trees);
                (pending.last_id, pending.complete_at) = (last_id, complete_at);
            }
            error => {
                let error =
                    error.unwrap_or_else(|| "the bolt failed it and gave no reason".to_owned());
                let kind = match failure.reject {
                    _ if has_lost_some && named > trees.len() as u64 => FailureKind::Suspect,
                    true => FailureKind::Reject,
                    false => FailureKind::Charge,
                };
                let is_transient = failure.transient && !failure.reject;
                let cause =
                    FailureCause { is_transient, call: failure.call, ..self.cause(error, kind) };
                self.fail_together(cx, &trees, last_id, cause);
            }
        }
    }

    pub fn flush_pending_failure(&mut self, cx: &mut Context) {
        if let Some(PendingFailure { trees, error, last_id, .. }) = self.work.pending_failure.take()
        {
            self.fail_together(cx, &trees, last_id, self.cause(error, FailureKind::Charge));
        }
    }

    /// The task has moved on from its last failure, so that failure no longer explains an exit.
    fn end_failure(&mut self, cx: &mut Context) {
        self.flush_pending_failure(cx);
        if self.child.is_ready() {
            self.work.explained = false;
        }
    }

    /// Tuples of several trees that fail together become suspects, so that only the culprit is
    /// charged.
    fn fail_together(
        &self,
        cx: &mut Context,
        trees: &[Tree],
        last_id: TupleId,
        mut cause: FailureCause,
    ) {
        cause.is_passed = self.work.answers.is_passed(last_id);
        if cause.kind == FailureKind::Suspect || trees.windows(2).any(|pair| pair[0] != pair[1]) {
            cause.kind = FailureKind::Suspect;
            cause.hints = BisectHints::only(cause.at, BisectHint::after_batch(trees.len()));
        }
        cx.fail(trees, cause);
    }

    /// Removes the tuples among `ids` from the in-flight set, and returns how many they were.
    pub(super) fn answer(
        &mut self,
        cx: &mut Context,
        ids: Range<TupleId>,
        verb: &str,
        mut each: impl FnMut(&mut Context, Tree),
    ) -> usize {
        if ids.is_empty() {
            return 0;
        }
        self.note_mentioned(cx, ids.end - 1);
        let taken = self.work.in_flight.take(ids.clone(), |tree| each(cx, tree));
        if taken > 0 {
            self.work.liveness.note_activity(self.child.clock(cx));
        }
        let unknown = ids.end - ids.start - taken as u64;
        if unknown > 0 && !self.is_harmless(&ids, unknown) {
            let which = if ids.end - ids.start == 1 { "the id" } else { "a range of ids from" };
            let text = format!(
                "{verb} {which} {}, which it had already answered or was never sent; ignored",
                ids.start
            );
            self.child.log(cx, Level::Warn, LogCategory::ProtocolViolation, text);
        }
        taken
    }

    /// Whether an answer for unknown ids needs no warning: they are ticks, or the host has failed
    /// them itself.
    pub(super) fn is_harmless(&self, ids: &Range<TupleId>, unknown: u64) -> bool {
        self.work.answers.is_excused(ids.start) || self.work.ticks.among(ids) >= unknown
    }

    /// A task that names an id must have read it. A classic one must also have handled those before
    /// it.
    pub(super) fn note_mentioned(&mut self, cx: &mut Context, id: TupleId) {
        if id < self.work.in_flight.sent() {
            self.advance(cx, id + 1);
            if self.is_classic() {
                self.work.handled = self.work.handled.max(id);
            }
        }
    }

    /// Drops a tuple that cannot be emitted, and fails its anchors.
    pub(super) fn refuse(
        &mut self,
        cx: &mut Context,
        anchors: &[TupleId],
        error: String,
        wants_task_ids: bool,
    ) {
        if wants_task_ids {
            self.child.send(cx, ChildCommand::TaskIds(Vec::new()));
        }
        let sent = self.work.in_flight.sent();
        let ids: Vec<_> = anchors.iter().copied().filter(|&id| id < sent).collect();
        let last_id = ids.iter().copied().max();
        last_id.into_iter().for_each(|id| self.note_mentioned(cx, id));
        let trees = self.work.confiscate(ids);
        cx.totals[self.child.component.0].failed += trees.len() as u64;
        if trees.is_empty() {
            self.child.log(
                cx,
                Level::Error,
                LogCategory::Failure,
                format!("{error}; the tuple is dropped"),
            );
        }
        let cause = self.cause(format!("it {error}"), FailureKind::Charge);
        self.fail_together(cx, &trees, last_id.unwrap_or(0), cause);
    }
}
