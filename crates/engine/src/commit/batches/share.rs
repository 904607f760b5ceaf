//! One task's or shard's share of a batch, and what follows when it fails.
//!
//! An aggregator fails a share as a whole. So it is given parts of the share, whose results are
//! dropped, until the tuples that fail by themselves are found. Only those are charged.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use polybolt_core::{Batch, ComponentId, Level, LogCategory, Time, TupleExclusion, Txid};

use super::stateful::Stateful;
use crate::backoff::pause_before;
use crate::context::{Context, Halt};
use crate::dataflow::{Place, Tree};
use crate::failure::{FailureCause, FailureKind};
use crate::input::{History, Supply, Verdict, number_in_batch};

/// Some of a share's tuples, by their indexes in it.
#[derive(Debug, Clone)]
struct Part {
    rows: Range<usize>,
    history: History,
    /// How often the breaker has held it.
    holds: u32,
    due: Time,
}

impl Part {
    fn new(rows: Range<usize>) -> Self {
        Self { rows, history: History::default(), holds: 0, due: Time(0) }
    }
}

/// A share, or a part of one, that has been begun.
#[derive(Debug, Clone, Copy)]
pub struct Attempt {
    pub tree: Tree,
    /// How many tuples it has been given, and the hash and the place of the last if it is a part.
    pub tuples: usize,
    pub hash: u64,
    pub place: Place,
}

/// What a share's failure is judged by.
#[derive(Debug, Clone, Copy)]
pub struct Circumstances<'a> {
    pub batch: &'a Batch,
    pub supply: Supply,
    /// No store has seen its results yet, so a tuple can still be left out.
    pub may_exclude: bool,
}

#[derive(Debug, Default)]
pub struct Share {
    pub attempt: Option<Attempt>,
    pub is_done: bool,
    /// How often it has been begun.
    pub tries: u32,
    pub last_failure: Option<Rc<FailureCause>>,
    /// The most tuples that it has been seen to have.
    pub rows: usize,
    due: Time,
    history: History,
    /// Failures of the whole since a tuple was last left out.
    failures: u32,
    /// Its parts have been tried since then.
    is_searched: bool,
    /// The record of the last tuple that failed by itself. The breaker counts each record once.
    last_blamed: Option<Place>,
    /// The parts to try before the whole is tried again.
    parts: VecDeque<Part>,
}

impl Share {
    /// When to begin it next, and with which tuples if not with all.
    pub fn next(&self) -> (Time, Option<Range<usize>>) {
        self.parts.front().map_or((self.due, None), |part| (part.due, Some(part.rows.clone())))
    }

    pub fn succeeded(
        &mut self,
        cx: &mut Context,
        bolt: &mut Stateful,
        at: ComponentId,
        txid: Txid,
    ) {
        let part = self.parts.pop_front();
        self.is_done = part.is_none();
        if self.attempt.take().is_some_and(|attempt| attempt.tuples > 0) {
            let last = part.map_or(self.rows, |part| part.rows.end) - 1;
            bolt.policy.succeeded_at(cx, at);
            bolt.policy.succeeded(cx, number_in_batch(txid, last));
        }
    }

    /// Returns a tuple to leave out, if one is found.
    pub fn failed(
        &mut self,
        cx: &mut Context,
        bolt: &mut Stateful,
        cause: &Rc<FailureCause>,
        circumstances: Circumstances<'_>,
    ) -> Option<TupleExclusion> {
        let attempt = self.attempt.take()?;
        self.last_failure = Some(Rc::clone(cause));
        // A crash makes suspects and bystanders, but the task had nothing but shares.
        let kind = match cause.kind {
            FailureKind::Suspect | FailureKind::Bystander => FailureKind::Charge,
            kind => kind,
        };
        let cause = FailureCause { kind, is_passed: false, ..FailureCause::clone(cause) };
        match self.parts.pop_front() {
            None => self.whole_failed(cx, bolt, &cause, circumstances),
            Some(mut part) if part.rows.len() == 1 && attempt.tuples == 1 => {
                let number = number_in_batch(circumstances.batch.txid, part.rows.start);
                if self.last_blamed.replace(attempt.place) == Some(attempt.place) {
                    part.history.failing_since.get_or_insert(cx.now);
                }
                bolt.policy.note_failure(cx, &mut part.history, number, &cause);
                bolt.policy.weigh(cx, &cause);
                return self.tuple_failed(cx, bolt, &cause, circumstances, part).map(|attempts| {
                    let receiver = cx.name(cause.at).to_owned();
                    let (component, error) = (receiver.clone(), cause.error.clone());
                    TupleExclusion { receiver, hash: attempt.hash, component, error, attempts }
                });
            }
            Some(Part { rows, .. }) if rows.len() > 1 => self.split(rows),
            // It fails with no tuple, so none is to blame.
            Some(_) => self.parts.clear(),
        }
        None
    }

    fn whole_failed(
        &mut self,
        cx: &mut Context,
        bolt: &mut Stateful,
        cause: &FailureCause,
        circumstances: Circumstances<'_>,
    ) {
        let Circumstances { batch, supply, may_exclude } = circumstances;
        self.failures += 1;
        bolt.policy.review_pause(cx, supply, true, number_in_batch(batch.txid + 1, 0));
        let since = *self.history.failing_since.get_or_insert(cx.now);
        let mut wait = pause_before(self.failures);
        let may_search = may_exclude && self.rows > 0;
        let is_hopeless = self.failures > 2 && (self.is_searched || !may_search);
        match bolt.policy.judge(
            cx.now,
            supply,
            &mut self.history,
            number_in_batch(batch.txid, 0),
            cause,
        ) {
            Verdict::Free(asked) if matches!(cause.kind, FailureKind::Later(_)) => wait = asked,
            Verdict::Free(_) | Verdict::Held => {}
            Verdict::GiveUp
                if is_hopeless && cx.now - since >= bolt.policy.retry().breaker_timeout =>
            {
                let why = format!(
                    "it has failed batch {} {} times, and no tuple can be left out to cure that: {}",
                    batch.txid, self.failures, cause.error
                );
                return cx.fail_run(Halt::Drain, cause.at, &why);
            }
            Verdict::GiveUp | Verdict::Charged(_) => {
                if may_search && (self.failures > 1 || cause.kind == FailureKind::Reject) {
                    self.is_searched = true;
                    self.split(0..self.rows);
                    self.parts.push_front(Part::new(0..0));
                }
            }
        }
        self.due = cx.now + wait;
        let text = format!(
            "batch {} failed attempt {}, at no record's charge; the next is in {}: {}",
            batch.txid,
            batch.attempt.saturating_add(self.tries - 1),
            humantime::format_duration(wait),
            cause.error
        );
        cx.log(Level::Warn, LogCategory::Failure, cause.at, Some(cause.task), text);
    }

    /// Returns the attempts of a tuple that is given up.
    fn tuple_failed(
        &mut self,
        cx: &mut Context,
        bolt: &mut Stateful,
        cause: &FailureCause,
        Circumstances { batch, supply, .. }: Circumstances<'_>,
        mut part: Part,
    ) -> Option<u32> {
        bolt.policy.review_pause(cx, supply, true, number_in_batch(batch.txid + 1, 0));
        let name = format!("a tuple for {} in batch {}", cx.name(cause.at), batch.txid);
        match bolt.policy.judge(
            cx.now,
            supply,
            &mut part.history,
            number_in_batch(batch.txid, part.rows.start),
            cause,
        ) {
            // The parts that are still untried are the probes.
            Verdict::Held => {
                part.holds += 1;
                self.parts.push_back(Part { due: cx.now + pause_before(part.holds), ..part })
            }
            Verdict::Free(wait) => self.parts.push_back(Part { due: cx.now + wait, ..part }),
            Verdict::Charged(wait) => {
                cause.log_retry(
                    cx,
                    &name,
                    part.history.charged,
                    bolt.policy.retry().attempts,
                    wait,
                );
                self.parts.push_back(Part { due: cx.now + wait, ..part });
            }
            Verdict::GiveUp => {
                cause.log_giving_up(cx, bolt.spout, &name, part.history.charged)?;
                (self.failures, self.history, self.is_searched) = Default::default();
                self.due = cx.now;
                return Some(part.history.charged);
            }
        }
        None
    }

    /// The halves go first, so that every tuple is found before any is tried a second time.
    fn split(&mut self, rows: Range<usize>) {
        let middle = rows.start + rows.len() / 2;
        for rows in [middle..rows.end, rows.start..middle].into_iter().filter(|it| !it.is_empty()) {
            self.parts.push_front(Part::new(rows));
        }
    }
}
