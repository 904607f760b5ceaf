//! What follows a record's failure: a retry, a pause, a dead letter, or the end of the run.

use std::rc::Rc;
use std::time::Duration;

use polybolt_core::plan::Kind;
use polybolt_core::value::Tuples;
use polybolt_core::{ComponentId, DeadLetter, Level, LogCategory, Time, Undecodable, counted};

use super::detached::{DetachedRecord, RecordState};
use super::orphans::OrphanedTree;
use super::{DETACHED, ORPHANS, SourceState};
use crate::backoff::backoff;
use crate::context::{Context, Halt};
use crate::failure::{FailureCause, FailureKind};
use crate::queue::Span;
use crate::tracker::TreeRoot;

/// A replay that costs no attempt waits at most this long.
pub const FREE_REPLAY_WAIT: Duration = Duration::from_millis(100);

impl SourceState {
    pub fn failed(&mut self, cx: &mut Context, cause: &Rc<FailureCause>, roots: &[TreeRoot]) {
        let records = roots.iter().filter(|root| root.kind != ORPHANS).count();
        if matches!(cause.kind, FailureKind::Suspect(_)) && !self.breaker.is_open() && records > 0 {
            let text = format!(
                "suspects {} of {}, to be tried again in smaller groups at no charge: {}",
                counted(records, "record"),
                cx.name(self.id),
                cause.error
            );
            cx.log(Level::Warn, LogCategory::Failure, cause.at, Some(cause.task), text);
        }
        for &root in roots {
            let number = match root.kind {
                ORPHANS => {
                    self.orphan_failed(cx, cause, root);
                    continue;
                }
                DETACHED => root.index as usize,
                _ => self.detached.insert(self.pages.extract(root.into())),
            };
            let record = self.detached.get(number);
            if let Some(tree) = record.tree() {
                let orphan =
                    OrphanedTree { tree, key: record.key, record: Some((number, record.origin)) };
                self.track_orphan(cx, orphan);
            }
            self.handle_failure(cx, number, cause);
        }
    }

    pub(super) fn undecodable(&mut self, cx: &mut Context, record: Undecodable, received_at: Time) {
        let number = self.detached.insert(DetachedRecord::new(
            Vec::new(),
            record.raw,
            record.origin,
            received_at,
        ));
        let error = format!("it cannot be decoded: {}", record.error);
        self.handle_failure(
            cx,
            number,
            &Rc::new(FailureCause {
                at: self.id,
                task: self.sender.task,
                error,
                kind: FailureKind::Reject,
            }),
        );
    }

    /// Schedules the retry of a detached record, or gives it up.
    fn handle_failure(&mut self, cx: &mut Context, number: usize, cause: &Rc<FailureCause>) {
        let retry = self.retry;
        let record = self.detached.get(number);
        if matches!(record.state, RecordState::DeadLettering(_)) {
            self.detached.schedule_retry(number, cx.now);
            cx.fail_run(
                Halt::Abort,
                cause.at,
                &format!("a dead letter cannot be written: {}", cause.error),
            );
            return;
        }
        cx.totals[self.id.0].failed += 1;
        record.last_failure = Some(Rc::clone(cause));
        let origin = record.origin;
        let mut wait = retry.backoff.min(FREE_REPLAY_WAIT);
        match cause.kind {
            FailureKind::Reject => {
                record.charged = record.charged.saturating_add(1);
                self.give_up(cx, number, cause);
                return;
            }
            FailureKind::Suspect(hint) => record.hints.set(cause.at, hint),
            FailureKind::Charge if !self.breaker.is_open() => {
                record.charged = record.charged.saturating_add(1);
                let attempt = record.charged;
                let exhausted = retry.attempts.is_some_and(|attempts| attempt >= attempts);
                if self.breaker.failed(cx.now, cause.at, origin, attempt, exhausted) {
                    self.report_pause(cx, cause);
                }
                if exhausted {
                    self.give_up(cx, number, cause);
                    return;
                }
                wait = backoff(retry.backoff, retry.max_backoff, attempt);
                cause.log_retry(cx, &self.partitions.record(origin), attempt, retry.attempts, wait);
            }
            FailureKind::Later(asked) => {
                wait = asked;
                let name = self.partitions.record(origin);
                let wait = humantime::format_duration(wait);
                let text =
                    format!("{name} is tried again in {wait}, at no charge: {}", cause.error);
                cx.log(Level::Debug, LogCategory::Failure, cause.at, Some(cause.task), text);
            }
            FailureKind::Charge | FailureKind::Bystander => {}
        }
        if self.is_revoking(origin.assignment) {
            self.abandon(number);
        } else {
            self.detached.schedule_retry(number, cx.now + wait);
        }
    }

    /// Sends the record's dead letter. Its offset stays uncommitted until the letter is written.
    fn give_up(&mut self, cx: &mut Context, number: usize, cause: &FailureCause) {
        let record = self.detached.get(number);
        let name = self.partitions.record(record.origin);
        let Some(sink) = cause.log_giving_up(cx, self.id, &name, record.charged) else {
            self.detached.schedule_retry(number, cx.now);
            return;
        };
        let attempts = record.charged;
        let failed_at_ms = cx.now.epoch_ms();
        let letter = DeadLetter {
            raw: &record.raw,
            component: cx.name(cause.at),
            error: &cause.error,
            attempts,
            failed_at_ms,
            receiver: None,
        }
        .encode();
        let tree = cx
            .tracker
            .register(TreeRoot { spout: self.id, kind: DETACHED, index: number as u32 }, 1);
        let span = Span::new(self.sender, Tuples::from_iter([letter]).into(), Rc::new([tree]));
        cx.router.inbox_mut(sink).lanes[0].queue.push(span);
        record.state = RecordState::DeadLettering(tree);
    }

    fn report_pause(&self, cx: &mut Context, cause: &FailureCause) {
        let text = format!(
            "paused: {} different records failed in a row (`retry.breaker`), which looks like an outage. \
             Probing until one succeeds; no attempt is charged meanwhile. The last failed at {}: {}",
            self.retry.breaker,
            cx.name(cause.at),
            cause.error
        );
        cx.log(Level::Error, LogCategory::Lifecycle, self.id, None, text);
    }
}

impl FailureCause {
    pub fn log_retry(
        &self,
        cx: &mut Context,
        record: &str,
        attempt: u32,
        of: Option<u32>,
        wait: Duration,
    ) {
        let of = of.map(|attempts| format!(" of {attempts}")).unwrap_or_default();
        let wait = humantime::format_duration(wait);
        let text =
            format!("{record} failed attempt {attempt}{of}; the next is in {wait}: {}", self.error);
        cx.log(Level::Warn, LogCategory::Failure, self.at, Some(self.task), text);
    }

    /// Logs that a record is given up, and returns the sink for its dead letter. If the spout has
    /// none, the run fails.
    pub fn log_giving_up(
        &self,
        cx: &mut Context,
        spout: ComponentId,
        record: &str,
        attempts: u32,
    ) -> Option<ComponentId> {
        let component = cx.name(self.at);
        let error = &self.error;
        let what = match self.kind {
            FailureKind::Reject if self.at == spout => "is bad".to_owned(),
            FailureKind::Reject => format!("was rejected by {component}"),
            _ => format!("failed at {component} on attempt {attempts}, its last"),
        };
        let Kind::Source(settings) = &cx.plan.component(spout).kind else { return None };
        let sink = settings.dead_letters;
        if sink.is_some() {
            let text = format!("{record} {what}, and goes to the dead letters: {error}");
            cx.log(Level::Warn, LogCategory::DeadLetter, spout, None, text);
        } else {
            let why =
                format!("{record} {what}, and the spout has no `dead_letters` to keep it: {error}");
            cx.fail_run(Halt::Drain, spout, &why);
        }
        sink
    }
}
