//! Rules for what has gone wrong.

use std::time::Duration;

use polybolt_core::plan::Kind;
use polybolt_core::{OldestRecord, SpoutSnapshot, TaskId, TaskState, Whereabouts};

use super::{Cause, Verdict};
use crate::observe::window::{Change, Part, Window, finished};
use crate::observe::words;

/// No shorter wait is taken for trouble.
const PATIENCE: Duration = Duration::from_secs(3);
/// Nor is one that is less than this many times the usual.
const UNUSUAL: f64 = 3.0;

pub fn outage(window: Window<'_>) -> Option<Verdict> {
    let (part, outage) =
        window.parts().find_map(|part| part.outage().map(|outage| (part, outage)))?;
    let why = words::gist(&outage.text);
    let advice = "Nothing is lost meanwhile, and it goes on by itself once that is mended.";
    Some(
        match part.sink() {
            Some(_) if matches!(part.plan.kind, Kind::Hop(_)) => {
                Verdict::at(&part, Cause::Broker, format_args!("cannot write to its broker: {why}"))
            }
            Some(_) => {
                Verdict::at(&part, Cause::Sink, format_args!("is a sink that cannot write: {why}"))
            }
            None => Verdict::at(
                &part,
                Cause::Broker,
                format_args!("cannot read from its broker: {why}"),
            ),
        }
        .advise(None, advice),
    )
}

pub fn crashes(window: Window<'_>) -> Option<Verdict> {
    let is_crashing = |part: &Part<'_>| {
        let crashes: u64 = part.tasks().map(|task| task.added(|task| task.restarts)).sum();
        crashes > 1 || part.tasks().any(|task| task.now.state == TaskState::Down)
    };
    let part = window.parts().find(is_crashing)?;
    let verdict =
        Verdict::at(&part, Cause::Crashing, format_args!("is crashing{}", last_error(&part)));
    Some(verdict.advise(None, "The log has the whole error. Its tuples are replayed meanwhile."))
}

pub fn breaker(window: Window<'_>) -> Option<Verdict> {
    let (spout, _) = window.spouts().find(|(_, spout)| spout.now.breaker_open)?;
    let part = latest_to_fail(window).unwrap_or_else(|| window.part(spout.id));
    let text =
        format_args!("fails every record, so {} only probes{}", spout.name, last_error(&part));
    let advice = "Mend what it depends on: the first success ends the pause (`retry.breaker`).";
    Some(Verdict::at(&part, Cause::Failing, text).advise("retry.breaker", advice))
}

pub fn hung_task(window: Window<'_>) -> Option<Verdict> {
    window.parts().rev().find_map(|part| {
        // A bolt that cannot emit is not to blame.
        if part.bolt().is_none() || part.all.share(|all| all.blocked) > 0.1 {
            return None;
        }
        let stuck = part.tasks().filter_map(|task| Some((task.now.stuck_since?, task.now.task)));
        let (since, task) = stuck.min()?;
        let age = window.age(since);
        is_unusual(&part, age).then(|| {
            let text = format_args!("task {task} has finished no tuple for {}: its handler hangs, or is very slow.", words::span(age));
            let advice = "Give its calls a time limit. `timeout` and `hold_timeout` set when the host restarts it.";
            Verdict::at(&part, Cause::Hung, text).advise("timeout", advice)
        })
    })
}

pub fn stuck_record(window: Window<'_>) -> Option<Verdict> {
    window.spouts().find_map(|(part, spout)| {
        let oldest = spout
            .now
            .oldest
            .as_ref()
            .filter(|oldest| window.age(oldest.received_at) >= PATIENCE)?;
        match oldest.whereabouts {
            _ if oldest.attempts > 1 => Some(failing(&part, oldest)),
            Whereabouts::Held(bolt, task) => {
                unacked(&part, &spout, oldest, &window.part(bolt), task)
            }
            _ => None,
        }
    })
}

fn failing(spout: &Part<'_>, oldest: &OldestRecord) -> Verdict {
    let window = spout.window;
    let (part, why) = match &oldest.whereabouts {
        Whereabouts::Retrying(at, why) => (window.part(*at), format!(": {}", words::gist(why))),
        _ => {
            let part = latest_to_fail(window).unwrap_or_else(|| window.part(spout.id));
            let why = last_error(&part);
            (part, why)
        }
    };
    let (record, attempts) = (words::record(oldest), oldest.attempts);
    let text = format_args!(
        "keeps failing {record} ({attempts} attempts), which holds back the commit{why}"
    );
    let advice = format!(
        "Mend that, or give {} `retry.attempts` and `dead_letters` to set such records aside.",
        if spout.is_internal() { "`cluster`" } else { spout.name }
    );
    Verdict::at(&part, Cause::Failing, text).advise("retry.attempts", advice)
}

/// Behind a backlog every record is old, and one that fans out is with a busy bolt for long. Neither is this.
fn unacked(
    part: &Part<'_>,
    spout: &Change<'_, SpoutSnapshot>,
    oldest: &OldestRecord,
    holder: &Part<'_>,
    task: TaskId,
) -> Option<Verdict> {
    let age = part.window.age(oldest.received_at);
    let is_idle =
        holder.tasks().any(|each| each.now.task == task && each.share(|task| task.occupied) < 0.1);
    let is_kept = spout.before.oldest.as_ref() == Some(oldest)
        && part.window.seconds() >= PATIENCE.as_secs_f64();
    let usual = spout.observed(|spout| &spout.complete_latency).quantile(0.99);
    let is_overtaken = part.all.added(finished) > 0
        && (is_kept || usual.is_some_and(|usual| age.as_secs_f64() > UNUSUAL * usual));
    // An old record may only be passing through an idle bolt.
    let has_stayed = spout.before.oldest.as_ref().is_none_or(|before| {
        before == oldest
            || before.whereabouts == Whereabouts::Unknown && before.place == oldest.place
    });
    let is_forgotten =
        is_overtaken || (is_idle && has_stayed && holder.all.share(|all| all.blocked) < 0.1);
    (is_forgotten && is_unusual(holder, age)).then(|| {
        let (record, age) = (words::record(oldest), words::span(age));
        let text = format_args!("task {task} has not acked {record}, now {age} old, and that holds back the commit.");
        let advice = "Ack or fail every tuple, on every path. `hold_timeout` sets when the host fails it and replays the record.";
        Verdict::at(holder, Cause::Unacked, text).advise("hold_timeout", advice)
    })
}

/// Whether that is much longer than the bolt is known to take, or may take on purpose.
fn is_unusual(part: &Part<'_>, wait: Duration) -> bool {
    let usual = part.bolt().and_then(|bolt| bolt.now.handler_time.quantile(0.99)).unwrap_or(0.0);
    wait >= PATIENCE + 2 * part.holding_time() && wait.as_secs_f64() > UNUSUAL * usual
}

fn latest_to_fail(window: Window<'_>) -> Option<Part<'_>> {
    let failed =
        window.parts().filter(|part| part.spout().is_none() && part.all.now.totals.failed > 0);
    failed.max_by_key(|part| part.all.now.errors.last().map(|error| error.at))
}

/// The end of a sentence.
fn last_error(part: &Part<'_>) -> String {
    part.all
        .now
        .errors
        .last()
        .map_or(".".to_owned(), |error| format!(": {}", words::gist(&error.text)))
}
