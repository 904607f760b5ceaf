//! Which records of a failed batch are to blame.
//!
//! A failed attempt runs on to its end, so that one replay can go without all its bad records.

use std::collections::{BTreeMap, BTreeSet};
use std::ops::Range;
use std::rc::Rc;
use std::time::Duration;

use polybolt_core::{Batch, Exclusion, Level, LogCategory, Txid, counted};

use super::cut::Rank;
use super::flight::Flight;
use super::specs::settings_of;
use crate::backoff::backoff;
use crate::bisect::BisectHints;
use crate::context::Context;
use crate::failure::{FailureCause, FailureKind};
use crate::source::FREE_REPLAY_WAIT;

/// The waits before replays that no record's own back-off sets.
pub const FIRST_WAIT: Duration = Duration::from_millis(100);
pub const LONGEST_WAIT: Duration = Duration::from_secs(10);

#[derive(Debug, Default)]
struct History {
    charged: u32,
    hints: BisectHints,
    /// It failed in a long streak, in an attempt in which other records succeeded there.
    doubted: bool,
}

#[derive(Debug, Default)]
pub struct Troubles {
    records: BTreeMap<Rank, History>,
    /// This attempt's failures of records, not yet judged.
    pub failures: Vec<(Rank, Rc<FailureCause>)>,
    /// Its first failure that is no record's.
    pub mishap: Option<Rc<FailureCause>>,
    /// Replays that no record was charged for.
    fruitless: u32,
    /// The last failure, and its record if it has one.
    pub last: Option<(Rc<FailureCause>, Option<Rank>)>,
}

impl Troubles {
    pub fn hints(&self, ranks: Range<Rank>) -> impl Iterator<Item = (Rank, &BisectHints)> {
        self.records.range(ranks).map(|(&rank, history)| (rank, &history.hints))
    }
}

/// Tells an outage from bad records, as `retry.breaker` does, for one component.
#[derive(Debug, Default)]
pub struct BatchBreaker {
    /// The different records that have failed since the last success.
    records: BTreeSet<(Txid, Rank)>,
    is_long: bool,
    /// Since the last replay began: the records that failed in a long streak, and whether any succeeded.
    excused: BTreeSet<(Txid, Rank)>,
    succeeded: bool,
}

impl BatchBreaker {
    pub fn failed(&mut self, record: (Txid, Rank), breaker: usize) {
        self.records.insert(record);
        self.is_long |= self.records.len() >= breaker;
        if self.is_long {
            self.excused.extend(std::mem::take(&mut self.records));
        }
    }

    pub fn succeeded(&mut self) {
        self.records.clear();
        (self.is_long, self.succeeded) = (false, true);
    }

    pub fn replayed(&mut self) {
        self.excused.clear();
        self.succeeded = false;
    }
}

impl Flight {
    /// Charges and excludes the records that failed, and returns how long the replay must wait, if anything failed.
    pub fn judge(&mut self, cx: &mut Context, breakers: &[BatchBreaker]) -> Option<Duration> {
        let (mut wait, mut spared) = (None, self.troubles.mishap.take());
        let mut excused = 0;
        for (rank, cause) in std::mem::take(&mut self.troubles.failures) {
            cx.totals[self.cut.find(rank).0.spout.0].failed += 1;
            let its_wait = self.judge_record(cx, rank, &cause, &breakers[cause.at.0]);
            if its_wait.is_none() {
                excused += usize::from(!self.sealed);
                spared.get_or_insert_with(|| Rc::clone(&cause));
            }
            wait = wait.max(its_wait);
            self.troubles.last = Some((cause, Some(rank)));
        }
        let Some(cause) = spared else { return wait };
        self.troubles.fruitless += 1;
        let own = match cause.kind {
            FailureKind::Later(asked) => asked,
            _ => backoff(FIRST_WAIT, LONGEST_WAIT, self.troubles.fruitless),
        };
        let wait = own.max(wait.unwrap_or_default());
        let why = match excused {
            0 => String::new(),
            _ => {
                let failures = counted(excused, "failure");
                format!(" ({failures} in a row look like an outage; if not, raise `retry.breaker`)")
            }
        };
        let Batch { txid, attempt, .. } = self.batch;
        let text = format!(
            "batch {txid} failed attempt {attempt}, at no record's charge{why}; the next is in {}: {}",
            humantime::format_duration(wait),
            cause.error
        );
        cx.log(Level::Warn, LogCategory::Failure, cause.at, Some(cause.task), text);
        self.troubles.last.take_if(|(last, _)| !Rc::ptr_eq(last, &cause));
        self.troubles.last.get_or_insert((cause, None));
        Some(wait)
    }

    /// Returns the record's back-off, or nothing if the failure tells nothing about it.
    fn judge_record(
        &mut self,
        cx: &mut Context,
        rank: Rank,
        cause: &FailureCause,
        breaker: &BatchBreaker,
    ) -> Option<Duration> {
        let spout = self.cut.find(rank).0.spout;
        let retry = settings_of(&cx.plan, spout)?.retry;
        let history = self.troubles.records.entry(rank).or_default();
        match cause.kind {
            FailureKind::Suspect(hint) => history.hints.set(cause.at, hint),
            FailureKind::Bystander => {}
            FailureKind::Later(wait) => return Some(wait),
            _ if self.sealed => return None,
            FailureKind::Charge | FailureKind::Reject => {
                if breaker.excused.contains(&(self.batch.txid, rank))
                    && !(std::mem::replace(&mut history.doubted, breaker.succeeded)
                        && breaker.succeeded)
                {
                    return None;
                }
                history.charged = history.charged.saturating_add(1);
                let attempt = history.charged;
                if cause.kind == FailureKind::Reject
                    || retry.attempts.is_some_and(|most| attempt >= most)
                {
                    self.exclude(cx, rank, cause, attempt);
                    return Some(Duration::ZERO);
                }
                let wait = backoff(retry.backoff, retry.max_backoff, attempt);
                cause.log_retry(cx, &self.cut.name(rank), attempt, retry.attempts, wait);
                return Some(wait);
            }
        }
        Some(retry.backoff.min(FREE_REPLAY_WAIT))
    }

    fn exclude(&mut self, cx: &mut Context, rank: Rank, cause: &FailureCause, attempts: u32) {
        let (extent, page, index) = self.cut.find(rank);
        if cause.log_giving_up(cx, extent.spout, &self.cut.name(rank), attempts).is_some() {
            let exclusion = Exclusion {
                range: self.cut.run_of(rank).extent,
                offset: page.origin(index).offset,
                component: cx.name(cause.at).to_owned(),
                error: cause.error.clone(),
                attempts,
            };
            self.excluded.insert(rank, exclusion);
        }
    }
}
