//! Carrying out the failure policy: a retry, a pause, a dead letter, or the end of the run.

use std::mem;
use std::rc::Rc;
use std::time::Duration;

use polybolt_core::{DeadLetter, Level, LogCategory, Time, counted};

use super::detached::{HELD, RecordState, UNDECIDED};
use super::orphans::Orphan;
use super::{RecordBuffer, Supply, Verdict, letters};
use crate::backoff::pause_before;
use crate::context::{Context, Halt};
use crate::dataflow::{BatchId, Copies, GivenUp, Order, Outcome, Tag, TreeRoot};
use crate::failure::{FailureCause, FailureKind};
use crate::task::Diagnosis;

/// A record no longer holds up its key once it has reached `hold_timeout` this often. A bolt that
/// was late once gets the retry in order.
const OVERDUE_LIMIT: u32 = 2;

impl RecordBuffer {
    /// Takes failed records out of flight. They are judged after the step's other events.
    pub fn failed(&mut self, cx: &mut Context, cause: &Rc<FailureCause>, outcomes: &[Outcome]) {
        let records = outcomes.iter().filter(|it| it.root.kind != TreeRoot::ORPHAN).count();
        if cause.kind == FailureKind::Suspect && !self.policy.is_paused() && records > 0 {
            let text = format!(
                "suspects {} of {}, to be tried again in smaller groups at no charge: {}",
                counted(records, if self.is_source() { "record" } else { "tuple" }),
                cx.name(self.sender.component),
                cause.error
            );
            cx.log(Level::Warn, LogCategory::Failure, cause.at, Some(cause.task), text);
        }
        for &Outcome { root, .. } in outcomes {
            match root.kind {
                TreeRoot::ORPHAN => self.orphan_failed(cx, cause, root),
                TreeRoot::DETACHED => self.note_failure(cx, root.index as usize, cause),
                _ => {
                    let index = self.detach(root.into());
                    self.note_failure(cx, index, cause);
                }
            }
        }
    }

    /// Judges the failures so far, and ends a pause that nothing can decide. `is_full` says that no
    /// batch takes more records.
    pub fn supervise(&mut self, cx: &mut Context, mut supply: Supply, is_full: bool) {
        supply.has_backlog |= self.pages.has_unsent();
        supply.is_bounded |= supply.has_ended;
        let mut unjudged = mem::take(&mut self.unjudged);
        unjudged.retain(|&(index, number)| self.detached.has(index, number));
        let causes = unjudged.iter().filter_map(|it| self.detached.get(it.0).last_failure.as_ref());
        if let Some(cause) = causes.rev().find(|cause| cause.kind == FailureKind::Charge) {
            self.policy.weigh(cx, cause);
        }
        let is_full = is_full || self.room(cx).tuples == 0;
        self.policy.review_pause(cx, supply, is_full, self.pages.first_unsent_number());
        for (index, _) in unjudged {
            self.judge(cx, index, supply);
        }
        for (index, number) in mem::take(&mut self.reprieved) {
            if self.detached.has(index, number) {
                self.give_up_unless_cured(cx, index, true);
            }
        }
        if !self.policy.is_paused() {
            for index in self.detached.held().collect::<Vec<_>>() {
                self.detached.schedule_retry(index, cx.now);
            }
        }
        self.compact(cx);
    }

    pub(super) fn note_failure(
        &mut self,
        cx: &mut Context,
        index: usize,
        cause: &Rc<FailureCause>,
    ) {
        let record = self.detached.get_mut(index);
        let (state, number) = (record.state, record.number);
        record.last_failure = Some(Rc::clone(cause));
        if matches!(state, RecordState::DeadLettering(_)) {
            self.detached.schedule_retry(index, UNDECIDED);
            let why = format!("a dead letter cannot be written: {}", cause.error);
            return cx.fail_run(Halt::Abort, cause.at, &why);
        }
        cx.totals[self.spout.0].failed += 1;
        cx.tallies.add_open(record.batch, usize::from(state == RecordState::Done));
        if !record.batch.is_some() {
            cx.sequencer.note_failure(record.order.place());
        }
        self.policy.note_failure(cx, &mut record.history, number, cause);
        if let Some(tree) = record.tree() {
            let key = record.key.filter(|_| record.has_key);
            let orphan = Orphan { tree, key, record: Some((index, number)) };
            self.orphans.track(self.sender.component, orphan, &mut cx.ledger, &mut self.key_queues);
        }
        self.detached.schedule_retry(index, UNDECIDED);
        self.unjudged.push((index, number));
    }

    /// Leaves a record out of its batch, or else sends its dead letter. Its offset stays uncommitted
    /// until the letter is written.
    pub(super) fn post_letter(&mut self, cx: &mut Context, index: usize, why: DeadLetter<'_>) {
        let (root, Some(sink)) = (self.root_of(index), self.dead_letters) else { return };
        let record = self.detached.get(index);
        let letter = match record.target {
            Some(target) => letters::tuple_letter(
                &cx.plan,
                target,
                (&record.tuple, record.carried.as_deref(), record.stamp),
                why,
            ),
            None => DeadLetter { raw: &record.raw, ..why }.encode(),
        };
        let Some(tally) = cx.tallies.get_mut(record.batch) else {
            cx.sequencer.settle(record.order.place());
            let tree = cx.ledger.register(root, BatchId::NONE, 0);
            cx.ledger.hold(tree, Copies::RESTING);
            cx.ledger.release(tree);
            letters::post(cx, self.spout, sink, &letter, Tag::new(tree, Order::NONE));
            self.detached.set_state(index, RecordState::DeadLettering(tree));
            return;
        };
        let hash = |sender| letters::tuple_hash(&cx.plan, sender, &record.tuple);
        tally.open -= 1;
        tally.given_up.push(GivenUp {
            origin: record.origin,
            order: record.order,
            tuple: record.target.filter(|_| !self.is_source()).map(|it| (it.to, hash(it.sender))),
            component: why.component.to_owned(),
            error: why.error.to_owned(),
            attempts: why.attempts,
            letter: (sink, letter),
        });
        self.release_key(index);
        self.detached.set_state(index, RecordState::Excluded);
    }

    fn orphan_failed(&mut self, cx: &mut Context, cause: &FailureCause, root: TreeRoot) {
        let record = self.orphans.failed(root, &mut cx.ledger, &mut self.key_queues);
        if let (FailureKind::Later(wait), Some((index, number))) = (cause.kind, record)
            && self.detached.has(index, number)
        {
            let record = self.detached.get_mut(index);
            record.not_before = record.not_before.max(cx.now + wait);
            if matches!(record.state, RecordState::AwaitingRetry(until, _) if until < cx.now + wait)
            {
                self.detached.schedule_retry(index, cx.now + wait);
            }
        }
    }

    fn judge(&mut self, cx: &mut Context, index: usize, supply: Supply) {
        let record = self.detached.get_mut(index);
        let Some(cause) = record.last_failure.clone() else { return };
        let (origin, number) = (record.origin, record.number);
        // An outage says nothing about which record is bad.
        if !self.policy.is_free_error(cx.now, supply, &record.history, number, &cause) {
            record.hints.merge(&cause.hints);
        }
        let verdict = self.policy.judge(cx.now, supply, &mut record.history, number, &cause);
        if record.history.overdue >= OVERDUE_LIMIT && !record.batch.is_some() {
            cx.sequencer.settle(mem::replace(&mut record.order, Order::NONE).place());
        }
        let (attempt, not_before) = (record.history.charged, record.not_before);
        let until = match verdict {
            Verdict::GiveUp => return self.give_up_unless_cured(cx, index, false),
            Verdict::Held => HELD,
            Verdict::Charged(wait) => {
                let name = self.name(cx, origin);
                cause.log_retry(cx, &name, attempt, self.policy.retry().attempts, wait);
                cx.now + wait
            }
            Verdict::Free(wait) => {
                self.log_free_retry(cx, index, &cause, wait);
                cx.now + wait
            }
        };
        self.retry_at(index, until.max(not_before));
    }

    fn log_free_retry(&self, cx: &mut Context, index: usize, cause: &FailureCause, wait: Duration) {
        let level = match cause.kind {
            FailureKind::Later(_) => Level::Debug,
            FailureKind::Charge if !self.policy.is_paused() => Level::Warn,
            _ => return,
        };
        let name = self.name(cx, self.detached.get(index).origin);
        let wait = humantime::format_duration(wait);
        let text = format!("{name} is tried again in {wait}, at no charge: {}", cause.error);
        cx.log(level, LogCategory::Failure, cause.at, Some(cause.task), text);
    }

    fn retry_at(&mut self, index: usize, until: Time) {
        if self.partitions.is_revoked(self.detached.get(index).origin.assignment) {
            self.abandon(index);
        } else {
            self.detached.schedule_retry(index, until);
        }
    }

    /// Gives a record up, unless its task fails everything and has yet to be restarted.
    fn give_up_unless_cured(&mut self, cx: &mut Context, index: usize, has_waited: bool) {
        let record = self.detached.get_mut(index);
        let Some(cause) = record.last_failure.clone() else { return };
        match (cause.kind == FailureKind::Charge).then(|| cx.health.diagnose(cause.task)) {
            Some(Diagnosis::Sick) => self.reprieved.push((index, record.number)),
            Some(Diagnosis::Restarted) if has_waited => {
                record.history.charged -= 1;
                self.retry_at(index, cx.now);
            }
            _ => self.give_up(cx, index, &cause),
        }
    }

    fn give_up(&mut self, cx: &mut Context, index: usize, cause: &FailureCause) {
        let record = self.detached.get(index);
        let (name, attempts) = (self.name(cx, record.origin), record.history.charged);
        if cx.tallies.get(record.batch).is_some_and(|tally| tally.is_sealed) {
            return self.insist(cx, index, &name, cause);
        }
        if cause.log_giving_up(cx, self.spout, &name, attempts).is_some() {
            let component = cx.name(cause.at).to_owned();
            let (component, error, failed_at_ms) = (&*component, &*cause.error, cx.now.epoch_ms());
            let why =
                DeadLetter { component, error, attempts, failed_at_ms, raw: &[], receiver: None };
            self.post_letter(cx, index, why);
        }
    }

    /// Retries a record that a store may have committed already, for `retry.breaker_timeout`.
    fn insist(&mut self, cx: &mut Context, index: usize, name: &str, cause: &FailureCause) {
        let retry = self.policy.retry();
        let history = &mut self.detached.get_mut(index).history;
        let (since, attempt) = (*history.failing_since.get_or_insert(cx.now), history.charged);
        let is_final = cx.plan.component(cause.at).process().is_none();
        if is_final || cx.now - since >= retry.breaker_timeout {
            let why = format!(
                "{name} fails at {} in the replay of a batch. A store may have it already, so it cannot be left out. \
                 Finish the batch with the code and the settings that began it: {}",
                cx.name(cause.at),
                cause.error
            );
            return cx.fail_run(Halt::Drain, self.spout, &why);
        }
        let wait = pause_before(attempt);
        cause.log_retry(cx, name, attempt, None, wait);
        self.detached.schedule_retry(index, cx.now + wait);
    }
}
