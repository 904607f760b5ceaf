//! Deciding what happens to the tuples that a bolt's process had when it ended.

use std::mem;

use polybolt_core::plan::Grouping;
use polybolt_core::{Exit, Time};

use super::task::{BoltSession, BoltTask};
use crate::bisect::BisectHint;
use crate::child::{CrashCause, Death};
use crate::context::Context;
use crate::failure::FailureKind;
use crate::queue::Span;
use crate::tracker::Tree;

impl BoltTask {
    /// Fails the tuples that it had read, and requeues the rest. `last_crash` is shared by all of
    /// the bolt's tasks.
    pub fn exited(&mut self, cx: &mut Context, exit: Exit, last_crash: &mut Option<Time>) {
        self.flush_pending_failure(cx);
        let death = self.child.exited(cx, exit);
        let mut work = mem::replace(&mut self.work, BoltSession::new(self.concurrency));
        let mut unread_hint = None;
        let crash_cause = if !death.crash {
            CrashCause::Reported
        } else if work.explained && (death.voluntary || death.killed) {
            if death.killed { CrashCause::Culprit } else { CrashCause::Reported }
        } else if self.charge_lone_suspect(cx, &mut work, &death) {
            CrashCause::Culprit
        } else if work.in_flight.is_empty() {
            if work.ticks.finals > 0 { CrashCause::WhileFinishing } else { CrashCause::Unknown }
        } else {
            // A tuple may crash its bolt some time after it was read, but no later than
            // `hold_timeout`. So crashes that close together count as repeated.
            let repeated = last_crash
                .replace(cx.now)
                .is_some_and(|before| cx.now - before <= self.hold_timeout);
            unread_hint = Some(self.fail_suspects(cx, &mut work, &death, repeated));
            CrashCause::Unknown
        };
        let bystanders = work.in_flight.take_trees(0..work.in_flight.sent());
        self.drop_held(cx, &bystanders, &death, FailureKind::Bystander);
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
        let Some(ids) = work
            .isolated
            .as_ref()
            .map(|isolated| isolated.ids.clone())
            .filter(|ids| ids.end - ids.start == 1)
        else {
            return false;
        };
        let alone = work.in_flight.held() + work.in_flight.unread().tuples == 1;
        if !alone && work.handled >= ids.end {
            return false;
        }
        let totals = &mut cx.totals[self.child.component.0];
        totals.executed += work.in_flight.advance(ids.end) as u64;
        let culprit = work.in_flight.take_trees(ids);
        totals.failed += culprit.len() as u64;
        self.drop_held(cx, &culprit, death, FailureKind::Charge);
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
        let ids = match &work.isolated {
            Some(isolated)
                if isolated.until_acked
                    && unread + work.in_flight.count(isolated.ids.clone()) > 0 =>
            {
                isolated.ids.clone()
            }
            _ => 0..work.in_flight.sent(),
        };
        let kept = work.in_flight.count(0..work.handled) > 0;
        let held = work.in_flight.take_trees(ids);
        let hint = BisectHint::after_crash(held.len() + unread, repeated, kept);
        self.drop_held(cx, &held, death, FailureKind::Suspect(hint));
        hint
    }

    fn drop_held(&self, cx: &mut Context, trees: &[Tree], death: &Death, kind: FailureKind) {
        if death.crash {
            let untracked = trees.iter().filter(|&&tree| tree == Tree::UNTRACKED).count();
            cx.totals[self.child.component.0].lost += untracked as u64;
        }
        self.fail(cx, trees, format!("its task {}", death.with_last_words()), kind);
    }

    /// Puts unread tuples back. Shuffled ones go to the shared queue, so that they need not wait
    /// for this task's restart.
    fn requeue(&self, cx: &mut Context, span: Span) {
        let mut inputs = cx.plan.component(self.child.component).inputs.iter();
        let shuffled = inputs.any(|input| {
            (input.from, input.stream, &input.grouping)
                == (span.sender.component, span.sender.stream, &Grouping::Shuffle)
        });
        let inbox = cx.router.inbox_mut(self.child.component);
        let queue = if shuffled && inbox.lanes.len() > 1 {
            &mut inbox.shared
        } else {
            &mut inbox.lanes[self.lane].queue
        };
        queue.push_front(span);
    }
}
