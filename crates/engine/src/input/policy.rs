//! The failure policy: whether a failure costs an attempt, and what follows it.
//!
//! An outage, a bad record and a bad deploy look alike. They are told apart by what happens to other
//! records. When no more of those can be had, the failed ones are charged, so that the run ends.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::plan::Retry;
use polybolt_core::{ComponentId, Level, LogCategory, Time, Txid};

use super::Supply;
use super::breaker::Breaker;
use crate::backoff::backoff;
use crate::context::Context;
use crate::failure::{FailureCause, FailureKind};

/// A replay after another's failure waits at most this long.
const FREE_REPLAY_WAIT: Duration = Duration::from_millis(100);
/// An error that costs no attempt is followed by at least this wait, which doubles.
const MIN_TRANSIENT_WAIT: Duration = Duration::from_millis(10);
const MIN_LONGEST_TRANSIENT_WAIT: Duration = Duration::from_millis(250);

/// What has happened to one record.
#[derive(Debug, Clone, Copy, Default)]
pub struct History {
    /// Attempts used up.
    pub charged: u32,
    /// How often it has reached `hold_timeout`.
    pub overdue: u32,
    /// When it first failed by itself.
    pub failing_since: Option<Time>,
    /// When it first met a transient error, and how many have been free.
    transient: Option<(Time, u32)>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Verdict {
    /// Try it again after this long. It has used up an attempt.
    Charged(Duration),
    /// Try it again after this long, at no charge.
    Free(Duration),
    /// It waits for the breaker.
    Held,
    GiveUp,
}

#[derive(Debug)]
pub struct FailurePolicy {
    owner: ComponentId,
    retry: Retry,
    breaker: Breaker,
    /// The records with lower numbers are charged whatever the breaker says.
    released_below: u64,
    /// When a record was last sent for the first time.
    last_new_at: Time,
    last_success_at: BTreeMap<ComponentId, Time>,
}

impl FailurePolicy {
    pub fn new(owner: ComponentId, retry: Retry) -> Self {
        let (breaker, last_success_at) = (Breaker::new(retry.breaker), BTreeMap::new());
        Self { owner, retry, breaker, released_below: 0, last_new_at: Time(0), last_success_at }
    }

    pub fn retry(&self) -> Retry {
        self.retry
    }

    pub fn is_paused(&self) -> bool {
        self.breaker.is_open()
    }

    /// Whether this record's retries wait for the breaker.
    pub fn holds(&self, number: u64) -> bool {
        self.is_paused() && number >= self.released_below
    }

    /// Forgets the failures of records that are gone. They would count twice if they were read again.
    pub fn forget(&mut self) {
        self.breaker.reset();
    }

    pub fn last_new_at(&self) -> Time {
        self.last_new_at
    }

    pub fn note_new_records(&mut self, now: Time) {
        self.last_new_at = now;
    }

    /// Counts a failure as evidence, when it is reported. It is judged after the step's other events.
    pub fn note_failure(
        &mut self,
        cx: &mut Context,
        history: &mut History,
        number: u64,
        cause: &FailureCause,
    ) {
        if cause.kind != FailureKind::Charge || history.failing_since.is_some() {
            return;
        }
        history.failing_since = Some(cx.now);
        if number >= self.released_below {
            self.breaker.failed((!cause.is_passed).then_some(cause.at), number);
        }
        if !cause.is_passed && !cause.is_overdue {
            cx.health.note_failure(cause.task, cx.now, self.retry.breaker_timeout);
        }
    }

    /// Notes that a component has acked a tuple.
    pub fn succeeded_at(&mut self, cx: &mut Context, at: ComponentId) {
        self.last_success_at.insert(at, cx.now);
        if self.breaker.succeeded_at(at) {
            self.report_success(cx);
        }
    }

    /// Notes that a whole record has succeeded.
    #[inline]
    pub fn succeeded(&mut self, cx: &mut Context, number: u64) {
        if self.breaker.succeeded(number) {
            self.report_success(cx);
        }
    }

    /// Opens the breaker if the failures so far call for it. `cause` is the latest.
    pub fn weigh(&mut self, cx: &mut Context, cause: &FailureCause) {
        if self.breaker.trip(cx.now) {
            let text = format!(
                "paused: {} different records failed in a row (`retry.breaker`), which looks like an outage. \
                 Probing until one succeeds; no attempt is charged meanwhile. The last failed at {}: {}",
                self.retry.breaker,
                cx.name(cause.at),
                cause.error
            );
            cx.log(Level::Error, LogCategory::Lifecycle, self.owner, None, text);
        }
    }

    /// How many unread records to send in search of a success, if a probe is due.
    pub fn probe(&mut self, cx: &mut Context) -> Option<usize> {
        self.breaker.probe(cx)
    }

    /// Ends a pause that no further record can decide. `is_full` says that none can be taken up, and
    /// `sent` is how many have been.
    pub fn review_pause(&mut self, cx: &mut Context, supply: Supply, is_full: bool, sent: u64) {
        if !self.is_paused() || self.retry.attempts.is_none() {
            return;
        }
        let why = match supply {
            Supply { has_ended: true, has_backlog: false, .. } => "the input has ended",
            Supply { is_bounded: true, .. } if is_full => "no more records fit in `max_pending`",
            Supply { has_backlog: false, .. }
                if cx.due(
                    self.last_new_at.max(supply.last_taken_at) + self.retry.breaker_timeout,
                ) =>
            {
                "no record has come for `retry.breaker_timeout`"
            }
            _ => return,
        };
        self.release(cx, sent, why);
    }

    /// Has the first `sent` records charged for their failures from now on, at the user's word.
    pub fn resume(&mut self, cx: &mut Context, sent: u64) {
        self.release(cx, sent, "`resume` was asked for");
    }

    fn release(&mut self, cx: &mut Context, sent: u64, why: &str) {
        self.released_below = sent;
        if self.is_paused() {
            let text =
                format!("the pause is over, and the failed records use up their attempts: {why}");
            cx.log(Level::Warn, LogCategory::Lifecycle, self.owner, None, text);
        }
        self.breaker.reset();
    }

    pub fn judge(
        &self,
        now: Time,
        supply: Supply,
        history: &mut History,
        number: u64,
        cause: &FailureCause,
    ) -> Verdict {
        let Retry { attempts, backoff: first, max_backoff, .. } = self.retry;
        history.overdue += u32::from(cause.is_overdue);
        if self.is_free_error(now, supply, history, number, cause) {
            let (_, count) = history.transient.get_or_insert((now, 0));
            *count = count.saturating_add(1);
            let longest = max_backoff.max(MIN_LONGEST_TRANSIENT_WAIT);
            return Verdict::Free(backoff(first.max(MIN_TRANSIENT_WAIT), longest, *count));
        }
        match cause.kind {
            FailureKind::Later(wait) => Verdict::Free(wait),
            FailureKind::Suspect | FailureKind::Bystander => {
                Verdict::Free(first.min(FREE_REPLAY_WAIT))
            }
            FailureKind::Charge if self.holds(number) => Verdict::Held,
            FailureKind::Charge | FailureKind::Reject => {
                history.charged = history.charged.saturating_add(1);
                let is_last = attempts.is_some_and(|most| history.charged >= most);
                if is_last || cause.kind == FailureKind::Reject {
                    Verdict::GiveUp
                } else {
                    Verdict::Charged(backoff(first, max_backoff, history.charged))
                }
            }
        }
    }

    /// Whether this is a transient error that is still taken for an outage.
    pub fn is_free_error(
        &self,
        now: Time,
        supply: Supply,
        history: &History,
        number: u64,
        cause: &FailureCause,
    ) -> bool {
        let is_recent = |time: Time| now - time < self.retry.breaker_timeout;
        let keep_arriving = is_recent(self.last_new_at.max(supply.last_taken_at))
            || supply.has_backlog && !supply.is_bounded;
        let all_fail = !self.last_success_at.get(&cause.at).is_some_and(|&at| is_recent(at));
        cause.is_transient
            && matches!(cause.kind, FailureKind::Charge | FailureKind::Suspect)
            && (is_recent(history.transient.map_or(now, |(since, _)| since))
                || keep_arriving && all_fail && number >= self.released_below)
    }

    fn report_success(&self, cx: &mut Context) {
        let text = "a record has succeeded; the pause is over".to_owned();
        cx.log(Level::Info, LogCategory::Lifecycle, self.owner, None, text);
    }
}

/// Numbers a stateful bolt's tuples or keys for the breaker.
pub fn number_in_batch(txid: Txid, index: usize) -> u64 {
    txid << 32 | index as u64
}
