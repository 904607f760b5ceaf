//! Handling the messages of a bolt's task: emits, acks and fails.

use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use polybolt_core::{
    Anchors, ChildCommand, ChildMessage, Emit, Failure, Level, LogCategory, Sender, TupleId,
};

use super::task::{BoltTask, PendingFailure};
use crate::bisect::BisectHint;
use crate::context::Context;
use crate::failure::FailureKind;
use crate::queue::Span;
use crate::router::Address;
use crate::tracker::Tree;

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
            Some(ChildMessage::Emit(emit)) => self.emitted(cx, emit),
            Some(ChildMessage::Fail(failure)) => self.failed(cx, failure),
            Some(ChildMessage::Postpone(failure, wait)) => self.postponed(cx, failure, wait),
            Some(ChildMessage::BadEmit { anchors, error, wants_task_ids }) => {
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
        let completes = ranges.iter().map(|ids| self.work.completes.among(ids.clone())).sum();
        let acked: usize =
            ranges.into_iter().map(|ids| self.answer(cx, ids, "acked", Context::release)).sum();
        cx.totals[self.child.component.0].acked += acked.saturating_sub(completes) as u64;
        if acked > 0 {
            self.child.succeeded();
        }
        acked > 0
    }

    fn take_failed(&mut self, cx: &mut Context, ranges: Vec<Range<TupleId>>) -> Vec<Tree> {
        let mut trees = Vec::new();
        for ids in ranges {
            self.answer(cx, ids, "failed", |_, tree| trees.push(tree));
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
        self.fail(
            cx,
            &trees,
            error,
            FailureKind::Later(wait.clamp(MIN_RETRY_WAIT, MAX_RETRY_WAIT)),
        );
    }

    fn failed(&mut self, cx: &mut Context, failure: Failure) {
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
                let pending_failure = self.work.pending_failure.get_or_insert(PendingFailure {
                    trees: Vec::new(),
                    error,
                    complete_at,
                });
                pending_failure.trees.extend(trees);
                pending_failure.complete_at = complete_at;
            }
            error => {
                let error =
                    error.unwrap_or_else(|| "the bolt failed it and gave no reason".to_owned());
                self.fail_together(
                    cx,
                    &trees,
                    error,
                    if failure.reject { FailureKind::Reject } else { FailureKind::Charge },
                );
            }
        }
    }

    pub fn flush_pending_failure(&mut self, cx: &mut Context) {
        if let Some(PendingFailure { trees, error, .. }) = self.work.pending_failure.take() {
            self.fail_together(cx, &trees, error, FailureKind::Charge);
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
    fn fail_together(&self, cx: &mut Context, trees: &[Tree], error: String, kind: FailureKind) {
        let several = trees.windows(2).any(|pair| pair[0] != pair[1]);
        self.fail(
            cx,
            trees,
            error,
            if several { FailureKind::Suspect(BisectHint::after_batch(trees.len())) } else { kind },
        );
    }

    /// Removes the tuples among `ids` from the in-flight set, and returns how many they were.
    fn answer(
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
            self.work.active_at = self.child.clock(cx);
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
    fn is_harmless(&self, ids: &Range<TupleId>, unknown: u64) -> bool {
        let ticks = self.work.ticks.recent.iter().filter(|tick| ids.contains(tick)).count();
        ids.start < self.work.host_failed_below || ticks as u64 >= unknown
    }

    /// A task that names an id must have read it. A classic one must also have handled those before
    /// it.
    fn note_mentioned(&mut self, cx: &mut Context, id: TupleId) {
        if id < self.work.in_flight.sent() {
            self.advance(cx, id + 1);
            if self.is_classic() {
                self.work.handled = self.work.handled.max(id);
            }
        }
    }

    fn emitted(&mut self, cx: &mut Context, emit: Emit) {
        self.end_failure(cx);
        let sender =
            Sender { component: self.child.component, stream: emit.stream, task: self.child.task };
        let count = emit.tuples.len();
        let copies = match cx.router.copies_to(sender, emit.direct) {
            Ok(copies) => copies,
            Err(error) => {
                for index in 0..count {
                    self.refuse(
                        cx,
                        anchors_of(&emit.anchors, index),
                        error.to_string(),
                        emit.wants_task_ids,
                    );
                }
                return;
            }
        };
        let trees: Rc<[Tree]> = match &emit.anchors {
            Anchors::Single(ids) => self.hold_single(cx, ids, copies),
            Anchors::Several(lists) => self.hold_several(cx, lists, copies),
            Anchors::None | Anchors::Roots(_) => {
                std::iter::repeat_n(Tree::UNTRACKED, count).collect()
            }
        };
        cx.totals[sender.component.0].emitted += count as u64;
        let address = Address { direct: emit.direct, bind: emit.wants_task_ids };
        let tasks =
            cx.router.route(&Span::new(sender, emit.tuples.into(), trees), address, &cx.tracker);
        if emit.wants_task_ids {
            self.child.send(cx, ChildCommand::TaskIds(tasks));
        }
    }

    fn hold_single(&mut self, cx: &mut Context, ids: &[TupleId], copies: usize) -> Rc<[Tree]> {
        ids.iter()
            .map(|&id| {
                let tree = self.anchor(cx, id);
                cx.tracker.hold(tree, copies);
                tree
            })
            .collect()
    }

    fn hold_several(
        &mut self,
        cx: &mut Context,
        lists: &[Vec<TupleId>],
        copies: usize,
    ) -> Rc<[Tree]> {
        let mut trees = Vec::with_capacity(lists.len());
        // A batch's emits share their anchors, and so one join.
        for alike in lists.chunk_by(|a, b| a == b) {
            let anchors = alike[0].iter().map(|&id| self.anchor(cx, id)).collect();
            let joined = cx.tracker.join(anchors);
            cx.tracker.hold(joined, copies * alike.len());
            cx.release(joined);
            trees.extend(std::iter::repeat_n(joined, alike.len()));
        }
        trees.into()
    }

    #[inline]
    fn anchor(&mut self, cx: &mut Context, id: TupleId) -> Tree {
        self.work.in_flight.tree(id).unwrap_or_else(|| self.anchor_slow_path(cx, id))
    }

    fn anchor_slow_path(&mut self, cx: &mut Context, id: TupleId) -> Tree {
        self.note_mentioned(cx, id);
        let tree = self.work.in_flight.tree(id);
        if tree.is_none() && !self.is_harmless(&(id..id.saturating_add(1)), 1) {
            let text = format!(
                "anchored a tuple to the id {id}, which it had already answered or was never sent; \
                 the tuple is delivered without that anchor. Emit first, then ack"
            );
            self.child.log(cx, Level::Warn, LogCategory::ProtocolViolation, text);
        }
        tree.unwrap_or(Tree::UNTRACKED)
    }

    /// Drops a tuple that cannot be emitted, and fails its anchors.
    fn refuse(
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
        let mut trees = Vec::new();
        for &id in anchors.iter().filter(|&&id| id < sent) {
            self.note_mentioned(cx, id);
            self.work.in_flight.take(id..id + 1, |tree| trees.push(tree));
            self.work.host_failed_below = self.work.host_failed_below.max(id + 1);
        }
        cx.totals[self.child.component.0].failed += trees.len() as u64;
        if trees.is_empty() {
            self.child.log(
                cx,
                Level::Error,
                LogCategory::Failure,
                format!("{error}; the tuple is dropped"),
            );
        }
        self.fail_together(cx, &trees, format!("it {error}"), FailureKind::Charge);
    }
}

fn anchors_of(anchors: &Anchors, index: usize) -> &[TupleId] {
    match anchors {
        Anchors::Single(ids) => &ids[index..=index],
        Anchors::Several(lists) => &lists[index],
        Anchors::None | Anchors::Roots(_) => &[],
    }
}
