//! Accounting for what a bolt's process had when it ended.

use std::mem;

use polybolt_core::plan::Grouping;
use polybolt_core::{Exit, Time};

use super::task::{Task, Work};
use crate::caution::Caution;
use crate::child::{Death, Explanation};
use crate::context::Context;
use crate::failure::Verdict;
use crate::ledger::Tree;
use crate::queue::Span;

impl Task {
    /// `last_crash` is the bolt's, whichever task it was.
    pub fn exited(&mut self, cx: &mut Context, exit: Exit, last_crash: &mut Option<Time>) {
        self.settle_accusation(cx);
        let death = self.child.exited(cx, exit);
        let mut work = mem::replace(&mut self.work, Work::new(self.concurrency));
        let mut unread_caution = None;
        let explanation = if !death.crash {
            Explanation::Given
        } else if work.explained && (death.voluntary || death.killed) {
            if death.killed { Explanation::Culprit } else { Explanation::Given }
        } else if self.charge_lone_suspect(cx, &mut work, &death) {
            Explanation::Culprit
        } else if work.custody.is_empty() {
            if work.ticks.finals > 0 { Explanation::Fruitless } else { Explanation::Unknown }
        } else {
            // A tuple that kills its bolt some time after it was read does so within `hold_timeout`.
            let repeated = last_crash
                .replace(cx.now)
                .is_some_and(|before| cx.now - before <= self.hold_timeout);
            unread_caution = Some(self.suspect(cx, &mut work, &death, repeated));
            Explanation::Unknown
        };
        let bystanders = work.custody.take_trees(0..work.custody.sent());
        self.drop_held(cx, &bystanders, &death, Verdict::Bystander);
        for mut span in work.custody.take_unread().into_iter().rev() {
            span.caution = unread_caution.or(span.caution);
            self.requeue(cx, span);
        }
        if death.crash {
            self.child.restart(cx, &death, explanation);
        }
    }

    /// Charges the tuple of a trial of one, if nothing else can have been the cause.
    fn charge_lone_suspect(&self, cx: &mut Context, work: &mut Work, death: &Death) -> bool {
        let Some(ids) = work
            .trial
            .as_ref()
            .map(|trial| trial.ids.clone())
            .filter(|ids| ids.end - ids.start == 1)
        else {
            return false;
        };
        let alone = work.custody.held() + work.custody.unread().tuples == 1;
        if !alone && work.handled >= ids.end {
            return false;
        }
        let totals = &mut cx.totals[self.child.component.0];
        totals.executed += work.custody.advance(ids.end) as u64;
        let culprit = work.custody.take_trees(ids);
        totals.failed += culprit.len() as u64;
        self.drop_held(cx, &culprit, death, Verdict::Charge);
        !culprit.is_empty()
    }

    /// Replays the held suspects, and returns how they and the unread ones are to be delivered.
    fn suspect(&self, cx: &mut Context, work: &mut Work, death: &Death, repeated: bool) -> Caution {
        let unread = work.custody.unread().tuples;
        let ids = match &work.trial {
            Some(trial) if trial.patient && unread + work.custody.count(trial.ids.clone()) > 0 => {
                trial.ids.clone()
            }
            _ => 0..work.custody.sent(),
        };
        let kept = work.custody.count(0..work.handled) > 0;
        let held = work.custody.take_trees(ids);
        let caution = Caution::after_crash(held.len() + unread, repeated, kept);
        self.drop_held(cx, &held, death, Verdict::Suspect(caution));
        caution
    }

    fn drop_held(&self, cx: &mut Context, trees: &[Tree], death: &Death, verdict: Verdict) {
        if death.crash {
            let untracked = trees.iter().filter(|&&tree| tree == Tree::UNTRACKED).count();
            cx.totals[self.child.component.0].lost += untracked as u64;
        }
        self.fail(cx, trees, format!("its task {}", death.with_last_words()), verdict);
    }

    /// Shuffled tuples need not wait for this task to come back.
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
