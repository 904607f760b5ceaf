//! Deciding what happens to the tuples that a bolt's process had when it ended.

use std::mem;
use std::rc::Rc;

use polybolt_core::plan::Grouping;
use polybolt_core::{Exit, Time};

use super::isolation::Isolation;
use super::task::{BoltSession, BoltTask};
use crate::context::Context;
use crate::dataflow::Span;
use crate::dataflow::Tree;
use crate::dataflow::{BisectHint, BisectHints};
use crate::failure::{FailureCause, FailureKind};
use crate::task::child::{CrashCause, Death};

impl BoltTask {
    /// Fails the tuples that it had read, and requeues the rest. `last_crash` is shared by all of
    /// the bolt's tasks.
    pub fn exited(&mut self, cx: &mut Context, exit: Exit, last_crash: &mut Option<Time>) {
        self.flush_pending_failure(cx);
        let death = self.child.exited(cx, exit);
        let mut work = mem::replace(&mut self.work, BoltSession::new(self.concurrency));
        cx.health.note_restart(self.child.task);
        let mut unread_hint = None;
        let crash_cause = if !death.crash {
            CrashCause::Reported
        } else if work.explained && (death.voluntary || death.killed) {
            if death.killed { CrashCause::Culprit } else { CrashCause::Reported }
        } else if self.charge_lone_suspect(cx, &mut work, &death) {
            CrashCause::Culprit
        } else if work.in_flight.is_empty() {
            if work.ticks.has_sent_final() {
                CrashCause::WhileFinishing
            } else {
                CrashCause::Unknown
            }
        } else {
            // A tuple may crash its bolt some time after it was read, but no later than
            // `hold_timeout`. So crashes that close together count as repeated, as does one
            // with a suspect.
            let repeated = last_crash
                .replace(cx.now)
                .is_some_and(|before| cx.now - before <= self.hold_timeout)
                || work.isolation.is_some()
                || work
                    .in_flight
                    .trees()
                    .any(|tree| cx.ledger.hint(tree, self.child.component).is_some());
            unread_hint = Some(self.fail_suspects(cx, &mut work, &death, repeated));
            CrashCause::Unknown
        };
        let mut bystanders = work.in_flight.take_trees(0..work.in_flight.sent());
        bystanders.extend(work.isolation.as_mut().and_then(Isolation::take_owner));
        // It may have acked a tuple, and died before the emits that it does not anchor.
        if !work.all_handled()
            && cx.tallies.unanchored_emitters.contains(&self.child.component)
            && let Some(tally) = cx.tallies.get_mut(work.batch)
        {
            let cause = self.cause(format!("its task {}", death.how), FailureKind::Bystander);
            (tally.has_unanchored, tally.trouble) = (true, Some(Rc::new(cause)));
        }
        self.drop_held(cx, &bystanders, &death, FailureKind::Bystander, BisectHints::default());
        for mut span in work.in_flight.take_unread().into_iter().rev() {
            span.hint = unread_hint.or(span.hint);
            self.requeue(cx, span);
        }
        if death.crash {
            self.child.restart(cx, &death, crash_cause);
        }
    }

    /// Charges a suspect that was retried alone, if nothing else can have caused the crash.
    fn charge_lone_suspect(&self, cx: &mut Context, work: &mut BoltSession, death: &Death) -> bool {
        let Some(ids) =
            work.isolation.as_ref().map(Isolation::ids).filter(|ids| ids.end - ids.start == 1)
        else {
            return false;
        };
        let alone = work.in_flight.held() + work.in_flight.unread().tuples == 1;
        if !alone && work.handled >= ids.end || !work.has_no_other_suspect() {
            return false;
        }
        let totals = &mut cx.totals[self.child.component.0];
        totals.executed += work.in_flight.advance(ids.end) as u64;
        let culprit = work.in_flight.take_trees(ids);
        totals.failed += culprit.len() as u64;
        self.drop_held(cx, &culprit, death, FailureKind::Charge, BisectHints::default());
        !culprit.is_empty()
    }

    /// Fails the held tuples as suspects. Returns the hint for them and for the unread ones.
    fn fail_suspects(
        &self,
        cx: &mut Context,
        work: &mut BoltSession,
        death: &Death,
        repeated: bool,
    ) -> BisectHint {
        let unread = work.in_flight.unread().tuples;
        let ids = match &work.isolation {
            Some(group)
                if group.until_acked() && unread + work.in_flight.count(group.ids()) > 0 =>
            {
                group.ids()
            }
            _ => 0..work.in_flight.sent(),
        };
        let kept = work.in_flight.count(0..work.handled) > 0;
        let held = work.in_flight.take_trees(ids);
        let hint = BisectHint::after_crash(held.len() + unread, repeated, kept);
        let hints = BisectHints::only(self.child.component, hint);
        self.drop_held(cx, &held, death, FailureKind::Suspect, hints);
        hint
    }

    fn drop_held(
        &self,
        cx: &mut Context,
        trees: &[Tree],
        death: &Death,
        kind: FailureKind,
        hints: BisectHints,
    ) {
        if death.crash {
            let untracked = trees.iter().filter(|&&tree| tree == Tree::UNTRACKED).count();
            cx.totals[self.child.component.0].lost += untracked as u64;
        }
        let error = format!("its task {}", death.with_last_words());
        cx.fail(trees, FailureCause { hints, ..self.cause(error, kind) });
    }

    /// Puts unread tuples back. Turns and shuffled tuples go to the shared queue, so that they need not wait
    /// for this task's restart.
    fn requeue(&self, cx: &mut Context, span: Span) {
        let takes_turns = cx.plan.component(self.child.component).state.is_some();
        if cx.router.is_stateful(self.child.component) && !takes_turns
            || cx.tallies.is_over(span.batch)
        {
            // A share is begun again from its start.
            let cause = self.cause("its task ended".to_owned(), FailureKind::Bystander);
            return cx.fail(&span.trees().collect::<Vec<_>>(), cause);
        }
        let mut inputs = cx.plan.component(self.child.component).inputs.iter();
        let shuffled = takes_turns
            || inputs.any(|input| {
                (input.from, input.stream, &input.grouping)
                    == (span.sender.component, span.sender.stream, &Grouping::Shuffle)
            });
        let inbox = cx.router.inbox_mut(self.child.component);
        let lane = Some(self.lane).filter(|_| !shuffled || inbox.lanes() == 1);
        inbox.queue_mut(span.batch, lane).push_front(span);
    }
}
