//! The liveness and readiness checks behind `/healthz` and `/readyz`.

use std::time::Duration;

use polybolt_core::{Phase, Role, TaskState};

use super::window::{ComponentWindow, Window};
use super::{human, state};

/// How long the host may make no progress, where no process's `timeout` applies.
const STALL_TIMEOUT: Duration = Duration::from_secs(30);

/// Why the host should be restarted. `sample_age` is the time since the engine last gave a sample.
///
/// The host restarts its own tasks, waits out outages and exits when the run fails. It only cannot cure itself.
pub(super) fn why_unhealthy(sample_age: Duration) -> Option<String> {
    (sample_age > STALL_TIMEOUT).then(|| {
        format!("the host's main thread has not answered for {}", human::duration(sample_age))
    })
}

/// Why the host is not ready. Anyone may read the reason, so it never quotes an error.
pub(super) fn why_unready(window: Window<'_>, sample_age: Duration) -> Option<String> {
    if window.now.snapshot.failure.is_some() {
        return Some("the run has failed".to_owned());
    }
    match window.now.snapshot.phase {
        Phase::Starting | Phase::Running if state::restoring(window).is_some() => {
            return Some("restoring its state".to_owned());
        }
        Phase::Starting => return Some("starting".to_owned()),
        Phase::Ending => return Some("ending".to_owned()),
        Phase::Running => {}
    }
    let problem = |component: ComponentWindow<'_>| {
        let states = || component.tasks().map(|task| task.now.state);
        let why = if component.outage().is_some() {
            "is in an outage"
        } else if component.spout().is_some_and(|spout| spout.now.breaker_open) {
            "is paused by its breaker"
        } else if states().any(|state| state == TaskState::Down)
            && !states().any(|state| state == TaskState::Ready)
        {
            "has no running task"
        } else {
            return None;
        };
        Some(format!("{} {why}", component.name))
    };
    why_unhealthy(sample_age)
        .or_else(|| window.components().find_map(problem))
        .or_else(|| window.components().rev().find_map(|component| stall(&component)))
}

/// Says so if the component has had work for too long without finishing any.
pub(super) fn stall(component: &ComponentWindow<'_>) -> Option<String> {
    let window = component.window;
    if window.now.snapshot.role == Role::Standby {
        return None;
    }
    let stall_timeout = |component: &ComponentWindow<'_>| {
        Some(component.plan.process()?.timeout + 2 * component.holding_time())
    };
    let (since, limit) = if component.bolt().is_some() {
        // One hung task among several stalls its keys and every partition's commit.
        (
            component.tasks().filter_map(|task| task.now.stuck_since).min()?,
            stall_timeout(component)?,
        )
    } else {
        let slowest = window.components().filter_map(|component| stall_timeout(&component)).max();
        let interval = window.plan.exactly_once.as_ref().map(|batches| batches.interval);
        (
            component.stats.now.stuck_since?,
            slowest.unwrap_or(STALL_TIMEOUT) + interval.unwrap_or_default(),
        )
    };
    let age = window.age(since);
    (age > limit && !waits_on_purpose(component)).then(|| {
        format!("{} has had work and finished none for {}", component.name, human::duration(age))
    })
}

/// A spout's records may be waiting for a rate limit, or because a bolt asked to try later.
fn waits_on_purpose(component: &ComponentWindow<'_>) -> bool {
    component.spout().is_some_and(|spout| {
        let is_postponed = spout.now.retrying + spout.now.behind_key >= spout.now.pending
            && !spout.now.breaker_open
            && spout.now.oldest.as_ref().is_some_and(|oldest| oldest.attempts == 0);
        let mut bolts = component.window.components().filter_map(|component| component.bolt());
        is_postponed || bolts.any(|bolt| bolt.share(|bolt| bolt.throttled) > 0.9)
    })
}
