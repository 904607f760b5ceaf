//! Whether a host is getting on with its work, and whether it is fit to be given any.

use std::time::Duration;

use polybolt_core::{Phase, Role, TaskState};

use super::window::{Part, Window};
use super::words;

/// What may pass without progress where no `timeout` says.
const STALL: Duration = Duration::from_secs(30);

/// Why the host is not healthy. `silence` is the time since the engine last gave a sample.
pub fn illness(window: Window<'_>, silence: Duration) -> Option<String> {
    if silence > STALL {
        return Some(format!(
            "the host's main thread has not answered for {}",
            words::span(silence)
        ));
    }
    if window.now.snapshot.failure.is_some() {
        return Some("the run has failed".to_owned());
    }
    if window.now.snapshot.role == Role::Standby {
        return None;
    }
    window.parts().rev().find_map(|part| stall(&part))
}

/// Why the host is not ready.
pub fn unreadiness(window: Window<'_>, silence: Duration) -> Option<String> {
    match window.now.snapshot.phase {
        Phase::Starting => return Some("starting".to_owned()),
        Phase::Ending => return Some("ending".to_owned()),
        Phase::Running => {}
    }
    let hindrance = |part: Part<'_>| {
        let states = || part.tasks().map(|task| task.now.state);
        let why = if part.outage().is_some() {
            "is in an outage"
        } else if part.spout().is_some_and(|spout| spout.now.breaker_open) {
            "is paused by its breaker"
        } else if states().any(|state| state == TaskState::Down)
            && !states().any(|state| state == TaskState::Ready)
        {
            "has no running task"
        } else {
            return None;
        };
        Some(format!("{} {why}", part.name))
    };
    illness(window, silence).or_else(|| window.parts().find_map(hindrance))
}

fn stall(part: &Part<'_>) -> Option<String> {
    let window = part.window;
    let patience = |part: &Part<'_>| Some(part.plan.process()?.timeout + 2 * part.holding_time());
    let (since, limit) = if part.bolt().is_some() {
        // One hung task among several stalls its keys and every partition's commit.
        (part.tasks().filter_map(|task| task.now.stuck_since).min()?, patience(part)?)
    } else {
        let slowest = window.parts().filter_map(|part| patience(&part)).max();
        let interval = window.plan.exactly_once.as_ref().map(|batches| batches.interval);
        (part.all.now.stuck_since?, slowest.unwrap_or(STALL) + interval.unwrap_or_default())
    };
    let age = window.age(since);
    (age > limit && !waits_on_purpose(part))
        .then(|| format!("{} has had work and finished none for {}", part.name, words::span(age)))
}

/// A spout's records may be waiting for a rate limit, or because a bolt asked to try later.
fn waits_on_purpose(part: &Part<'_>) -> bool {
    part.spout().is_some_and(|spout| {
        let is_postponed = spout.now.retrying + spout.now.behind_key >= spout.now.pending
            && !spout.now.breaker_open
            && spout.now.oldest.as_ref().is_some_and(|oldest| oldest.attempts == 0);
        let mut bolts = part.window.parts().filter_map(|part| part.bolt());
        is_postponed || bolts.any(|bolt| bolt.share(|bolt| bolt.throttled) > 0.9)
    })
}
