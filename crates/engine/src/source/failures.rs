//! What follows a record's failure: a retry, a pause, a dead letter, or the end of the run.

use std::rc::Rc;
use std::time::Duration;

use polybolt_core::plan::Kind;
use polybolt_core::value::Tuples;
use polybolt_core::{ComponentId, DeadLetter, Level, LogCategory, Time, Undecodable, counted};

use super::remnants::Remnant;
use super::stragglers::{State, Straggler};
use super::{REMNANTS, STRAGGLERS, Source};
use crate::backoff::backoff;
use crate::context::{Context, Halt};
use crate::failure::{Blame, Verdict};
use crate::ledger::Root;
use crate::queue::Span;

/// A replay that costs no attempt waits at most this long.
pub const FREE_REPLAY_WAIT: Duration = Duration::from_millis(100);

impl Source {
    pub fn failed(&mut self, cx: &mut Context, blame: &Rc<Blame>, roots: &[Root]) {
        let records = roots.iter().filter(|root| root.shelf != REMNANTS).count();
        if matches!(blame.verdict, Verdict::Suspect(_)) && !self.breaker.is_paused() && records > 0
        {
            let text = format!(
                "suspects {} of {}, to be tried again in smaller groups at no charge: {}",
                counted(records, "record"),
                cx.name(self.id),
                blame.error
            );
            cx.log(Level::Warn, LogCategory::Failure, blame.at, Some(blame.task), text);
        }
        for &root in roots {
            let key = match root.shelf {
                REMNANTS => {
                    self.remnant_failed(cx, blame, root);
                    continue;
                }
                STRAGGLERS => root.index as usize,
                _ => self.stragglers.insert(self.pages.extract(root.into())),
            };
            let record = self.stragglers.get(key);
            if let Some(tree) = record.tree() {
                let remnant = Remnant { tree, key: record.key, record: Some((key, record.origin)) };
                self.follow(cx, remnant);
            }
            self.judge(cx, key, blame);
        }
    }

    pub(super) fn undecodable(&mut self, cx: &mut Context, record: Undecodable, received_at: Time) {
        let key = self.stragglers.insert(Straggler::new(
            Vec::new(),
            record.raw,
            record.origin,
            received_at,
        ));
        let error = format!("it cannot be decoded: {}", record.error);
        self.judge(
            cx,
            key,
            &Rc::new(Blame {
                at: self.id,
                task: self.sender.task,
                error,
                verdict: Verdict::Reject,
            }),
        );
    }

    fn judge(&mut self, cx: &mut Context, key: usize, blame: &Rc<Blame>) {
        let retry = self.retry;
        let record = self.stragglers.get(key);
        if matches!(record.state, State::Burying(_)) {
            self.stragglers.park(key, cx.now);
            cx.fail_run(
                Halt::Abort,
                blame.at,
                &format!("a dead letter cannot be written: {}", blame.error),
            );
            return;
        }
        cx.totals[self.id.0].failed += 1;
        record.last_failure = Some(Rc::clone(blame));
        let origin = record.origin;
        let mut wait = retry.backoff.min(FREE_REPLAY_WAIT);
        match blame.verdict {
            Verdict::Reject => {
                record.charged = record.charged.saturating_add(1);
                self.give_up(cx, key, blame);
                return;
            }
            Verdict::Suspect(caution) => record.cautions.set(blame.at, caution),
            Verdict::Charge if !self.breaker.is_paused() => {
                record.charged = record.charged.saturating_add(1);
                let attempt = record.charged;
                let exhausted = retry.attempts.is_some_and(|attempts| attempt >= attempts);
                if self.breaker.failed(cx.now, blame.at, origin, attempt, exhausted) {
                    self.report_pause(cx, blame);
                }
                if exhausted {
                    self.give_up(cx, key, blame);
                    return;
                }
                wait = backoff(retry.backoff, retry.max_backoff, attempt);
                blame.log_retry(cx, &self.partitions.record(origin), attempt, retry.attempts, wait);
            }
            Verdict::Later(asked) => {
                wait = asked;
                let name = self.partitions.record(origin);
                let wait = humantime::format_duration(wait);
                let text =
                    format!("{name} is tried again in {wait}, at no charge: {}", blame.error);
                cx.log(Level::Debug, LogCategory::Failure, blame.at, Some(blame.task), text);
            }
            Verdict::Charge | Verdict::Bystander => {}
        }
        if self.is_revoking(origin.assignment) {
            self.abandon(key);
        } else {
            self.stragglers.park(key, cx.now + wait);
        }
    }

    fn give_up(&mut self, cx: &mut Context, key: usize, blame: &Blame) {
        let record = self.stragglers.get(key);
        let name = self.partitions.record(record.origin);
        let Some(sink) = blame.log_giving_up(cx, self.id, &name, record.charged) else {
            self.stragglers.park(key, cx.now);
            return;
        };
        let attempts = record.charged;
        let failed_at_ms = cx.now.epoch_ms();
        let letter = DeadLetter {
            raw: &record.raw,
            component: cx.name(blame.at),
            error: &blame.error,
            attempts,
            failed_at_ms,
        }
        .encode();
        let tree =
            cx.ledger.plant(Root { spout: self.id, shelf: STRAGGLERS, index: key as u32 }, 1);
        let span = Span::new(self.sender, Tuples::from_iter([letter]).into(), Rc::new([tree]));
        cx.router.inbox_mut(sink).lanes[0].queue.push(span);
        record.state = State::Burying(tree);
    }

    fn report_pause(&self, cx: &mut Context, blame: &Blame) {
        let text = format!(
            "paused: {} different records failed in a row (`retry.breaker`), which looks like an outage. \
             Probing until one succeeds; no attempt is charged meanwhile. The last failed at {}: {}",
            self.retry.breaker,
            cx.name(blame.at),
            blame.error
        );
        cx.log(Level::Error, LogCategory::Life, self.id, None, text);
    }
}

impl Blame {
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

    /// Says that a record is given up, and returns where its letter goes. If it has no such place, the run fails.
    pub fn log_giving_up(
        &self,
        cx: &mut Context,
        spout: ComponentId,
        record: &str,
        attempts: u32,
    ) -> Option<ComponentId> {
        let component = cx.name(self.at);
        let error = &self.error;
        let what = match self.verdict {
            Verdict::Reject if self.at == spout => "is bad".to_owned(),
            Verdict::Reject => format!("was rejected by {component}"),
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
