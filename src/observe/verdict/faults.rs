//! Rules for what has gone wrong.

use std::time::Duration;

use polybolt_core::plan::Kind;
use polybolt_core::{OldestRecord, RecordStatus, SpoutSnapshot, TaskId, TaskState};

use super::types::{Cause, Verdict};
use crate::observe::human;
use crate::observe::window::{ComponentWindow, Delta, Window, finished};

/// A shorter wait never counts as a fault.
const MIN_STUCK_TIME: Duration = Duration::from_secs(3);
/// To count as a fault, a wait must also be this many times the usual one.
const UNUSUAL_FACTOR: f64 = 3.0;

pub(super) fn outage(window: Window<'_>) -> Option<Verdict> {
    let (component, outage) = window
        .components()
        .find_map(|component| component.outage().map(|outage| (component, outage)))?;
    let why = human::gist(&outage.text);
    let advice = "Nothing is lost meanwhile, and it goes on by itself once that is mended.";
    let (cause, problem) = match component.sink() {
        Some(_) if matches!(component.plan.kind, Kind::Hop(_)) => {
            (Cause::Broker, "cannot write to its broker")
        }
        Some(_) => (Cause::Sink, "is a sink that cannot write"),
        None => (Cause::Broker, "cannot read from its broker"),
    };
    Some(Verdict::at(&component, cause, format_args!("{problem}: {why}")).advise(None, advice))
}

pub(super) fn crashes(window: Window<'_>) -> Option<Verdict> {
    let is_crashing = |component: &ComponentWindow<'_>| {
        let crashes: u64 = component.tasks().map(|task| task.added(|task| task.restarts)).sum();
        crashes > 1 || component.tasks().any(|task| task.now.state == TaskState::Down)
    };
    let component = window.components().find(is_crashing)?;
    let verdict = Verdict::at(
        &component,
        Cause::Crashing,
        format_args!("is crashing{}", last_error(&component)),
    );
    Some(verdict.advise(None, "The log has the whole error. Its tuples are replayed meanwhile."))
}

pub(super) fn breaker(window: Window<'_>) -> Option<Verdict> {
    let (spout, _) = window.spouts().find(|(_, spout)| spout.now.breaker_open)?;
    let component = latest_to_fail(window).unwrap_or_else(|| window.component(spout.id));
    let text =
        format_args!("fails every record, so {} only probes{}", spout.name, last_error(&component));
    let advice = "Mend what it depends on: the first success ends the pause (`retry.breaker`).";
    Some(Verdict::at(&component, Cause::Failing, text).advise("retry.breaker", advice))
}

pub(super) fn hung_task(window: Window<'_>) -> Option<Verdict> {
    window.components().rev().find_map(|component| {
        // A bolt that is blocked by backpressure is not hung.
        if component.bolt().is_none() || component.stats.share(|stats| stats.blocked) > 0.1 {
            return None;
        }
        let stuck = component.tasks().filter_map(|task| Some((task.now.stuck_since?, task.now.task)));
        let (since, task) = stuck.min()?;
        let age = window.age(since);
        is_unusual(&component, age).then(|| {
            let text = format_args!("task {task} has finished no tuple for {}: its handler hangs, or is very slow.", human::duration(age));
            let advice = "Give its calls a time limit. `timeout` and `hold_timeout` set when the host restarts it.";
            Verdict::at(&component, Cause::Hung, text).advise("timeout", advice)
        })
    })
}

pub(super) fn stuck_record(window: Window<'_>) -> Option<Verdict> {
    window.spouts().find_map(|(component, spout)| {
        let oldest = spout
            .now
            .oldest
            .as_ref()
            .filter(|oldest| window.age(oldest.received_at) >= MIN_STUCK_TIME)?;
        match oldest.status {
            _ if oldest.attempts > 1 => Some(failing(&component, oldest)),
            RecordStatus::Held(bolt, task) => {
                unacked(&component, &spout, oldest, &window.component(bolt), task)
            }
            _ => None,
        }
    })
}

fn failing(spout: &ComponentWindow<'_>, oldest: &OldestRecord) -> Verdict {
    let window = spout.window;
    let (component, why) = match &oldest.status {
        RecordStatus::Retrying(at, why) => {
            (window.component(*at), format!(": {}", human::gist(why)))
        }
        _ => {
            let component = latest_to_fail(window).unwrap_or_else(|| window.component(spout.id));
            let why = last_error(&component);
            (component, why)
        }
    };
    let record = human::record(oldest);
    let attempts = oldest.attempts;
    let text = format_args!(
        "keeps failing {record} ({attempts} attempts), which holds back the commit{why}"
    );
    let advice = format!(
        "Mend that, or give {} `retry.attempts` and `dead_letters` to set such records aside.",
        if spout.is_internal() { "`cluster`" } else { spout.name }
    );
    Verdict::at(&component, Cause::Failing, text).advise("retry.attempts", advice)
}

/// Finds a task that holds a tuple and will never ack it.
///
/// Age alone does not show that. Behind a backlog every record is old, and a record that fans out stays long with a busy
/// bolt. So later records must have overtaken this one, or the task must be idle.
fn unacked(
    component: &ComponentWindow<'_>,
    spout: &Delta<'_, SpoutSnapshot>,
    oldest: &OldestRecord,
    holder: &ComponentWindow<'_>,
    task: TaskId,
) -> Option<Verdict> {
    let age = component.window.age(oldest.received_at);
    let is_idle =
        holder.tasks().any(|each| each.now.task == task && each.share(|task| task.occupied) < 0.1);
    let is_kept = spout.before.oldest.as_ref() == Some(oldest)
        && component.window.seconds() >= MIN_STUCK_TIME.as_secs_f64();
    let usual = spout.observed(|spout| &spout.complete_latency).quantile(0.99);
    let is_overtaken = component.stats.added(finished) > 0
        && (is_kept || usual.is_some_and(|usual| age.as_secs_f64() > UNUSUAL_FACTOR * usual));
    // An old record may only be passing through an idle bolt.
    let has_stayed = spout.before.oldest.as_ref().is_none_or(|before| {
        before == oldest || before.status == RecordStatus::Unknown && before.place == oldest.place
    });
    let is_never_acked =
        is_overtaken || (is_idle && has_stayed && holder.stats.share(|stats| stats.blocked) < 0.1);
    (is_never_acked && is_unusual(holder, age)).then(|| {
        let record = human::record(oldest);
        let age = human::duration(age);
        let text = format_args!("task {task} has not acked {record}, now {age} old, and that holds back the commit.");
        let advice = "Ack or fail every tuple, on every path. `hold_timeout` sets when the host fails it and replays the record.";
        Verdict::at(holder, Cause::Unacked, text).advise("hold_timeout", advice)
    })
}

/// Whether `wait` is much longer than the bolt is known to take, or may take on purpose.
fn is_unusual(component: &ComponentWindow<'_>, wait: Duration) -> bool {
    let usual =
        component.bolt().and_then(|bolt| bolt.now.handler_time.quantile(0.99)).unwrap_or(0.0);
    wait >= MIN_STUCK_TIME + 2 * component.holding_time()
        && wait.as_secs_f64() > UNUSUAL_FACTOR * usual
}

fn latest_to_fail(window: Window<'_>) -> Option<ComponentWindow<'_>> {
    let failed = window
        .components()
        .filter(|component| component.spout().is_none() && component.stats.now.totals.failed > 0);
    failed.max_by_key(|component| component.stats.now.errors.last().map(|error| error.at))
}

/// Ends a sentence with the component's last error, or with a full stop if it has none.
fn last_error(component: &ComponentWindow<'_>) -> String {
    component
        .stats
        .now
        .errors
        .last()
        .map_or(".".to_owned(), |error| format!(": {}", human::gist(&error.text)))
}
