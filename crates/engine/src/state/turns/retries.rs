//! What follows a failed turn. Only a call that fails as the first of its turn is charged.

use std::time::Duration;

use polybolt_core::{ComponentId, Time, Txid};

use crate::backoff::pause_before;
use crate::context::{Context, Halt};
use crate::dataflow::BisectHints;
use crate::failure::{FailureCause, FailureKind};
use crate::input::{FailurePolicy, History, Supply, Verdict, number_in_batch};

/// After a success a key's turns may be this many times as long.
const GROWTH: usize = 8;

/// What has happened to a key's next call.
#[derive(Debug)]
pub struct Retries {
    /// The most calls in its next turn.
    pub most: usize,
    pub hints: BisectHints,
    history: History,
    /// How often the breaker has held it.
    holds: u32,
    /// The breaker counts each key once.
    has_failed: bool,
}

impl Default for Retries {
    fn default() -> Self {
        let (hints, history) = Default::default();
        Self { most: usize::MAX, hints, history, holds: 0, has_failed: false }
    }
}

impl Retries {
    pub fn succeeded(&mut self) {
        *self = Self { most: self.most.saturating_mul(GROWTH), ..Self::default() };
    }
}

#[derive(Debug, Clone, Copy)]
pub enum Decision {
    RetryAt(Time),
    /// Its first call becomes a dead letter, after so many attempts.
    GiveUp(u32),
}

/// What a bolt's failures in one batch are judged by.
#[derive(Debug)]
pub struct Judge<'a> {
    pub policy: &'a mut FailurePolicy,
    /// The spout whose settings hold.
    pub spout: ComponentId,
    pub supply: Supply,
    pub txid: Txid,
    /// No store has seen its results yet, so a call can still be left out.
    pub may_exclude: bool,
    /// Whether the policy knows of a success in this step.
    pub has_succeeded: bool,
}

impl Judge<'_> {
    #[inline]
    pub(super) fn succeeded(&mut self, cx: &mut Context, bolt: ComponentId, key: usize) {
        if !std::mem::replace(&mut self.has_succeeded, true) {
            self.policy.succeeded_at(cx, bolt);
        }
        self.policy.succeeded(cx, number_in_batch(self.txid, key));
    }

    /// Judges the failure of a turn with so many calls, for the key of that number. `what` names its first call.
    pub(super) fn judge(
        &mut self,
        cx: &mut Context,
        retries: &mut Retries,
        cause: &FailureCause,
        (key, calls): (usize, usize),
        what: &str,
    ) -> Decision {
        let is_own = cause.kind.is_own();
        retries.hints.merge(&cause.hints);
        if is_own && calls > 1 && cause.call != Some(0) {
            retries.most = cause.call.filter(|&call| call < calls).unwrap_or(calls / 2);
            let wait =
                if let FailureKind::Later(wait) = cause.kind { wait } else { Duration::ZERO };
            return Decision::RetryAt(cx.now + wait);
        }
        let (policy, number) = (&mut *self.policy, number_in_batch(self.txid, key));
        if is_own {
            retries.most = 1;
            if std::mem::replace(&mut retries.has_failed, true) {
                retries.history.failing_since.get_or_insert(cx.now);
            }
            policy.note_failure(cx, &mut retries.history, number, cause);
            policy.weigh(cx, cause);
            self.has_succeeded = false;
        }
        policy.review_pause(cx, self.supply, true, number_in_batch(self.txid + 1, 0));
        let (retry, name) = (policy.retry(), format!("{what} in batch {}", self.txid));
        let wait = match policy.judge(cx.now, self.supply, &mut retries.history, number, cause) {
            Verdict::Free(wait) => wait,
            Verdict::Held => {
                retries.holds += 1;
                pause_before(retries.holds)
            }
            Verdict::Charged(wait) => {
                cause.log_retry(cx, &name, retries.history.charged, retry.attempts, wait);
                wait
            }
            Verdict::GiveUp if self.may_exclude => {
                let attempts = retries.history.charged;
                if cause.log_giving_up(cx, self.spout, &name, attempts).is_some() {
                    *retries = Retries { most: GROWTH, has_failed: true, ..Retries::default() };
                    return Decision::GiveUp(attempts);
                }
                Duration::MAX
            }
            Verdict::GiveUp => {
                if cx.now - *retries.history.failing_since.get_or_insert(cx.now)
                    >= retry.breaker_timeout
                {
                    let why = format!(
                        "{name} fails in a replay. A store may have its results already, so it cannot be left out. \
                         Finish the batch with the code and the settings that began it: {}",
                        cause.error
                    );
                    cx.fail_run(Halt::Drain, cause.at, &why);
                }
                let wait = pause_before(retries.history.charged);
                cause.log_retry(cx, &name, retries.history.charged, None, wait);
                wait
            }
        };
        Decision::RetryAt(cx.now + wait)
    }
}
