//! What holds a topology back, and what to do about it.
//!
//! The rules are tried in order: first faults that stop everything, then bottlenecks that only limit the rate.
//! They compare shares of time, because those are the same on a quiet machine and on a loaded one.

mod bottlenecks;
mod faults;
mod state;
#[cfg(test)]
mod tests;
mod types;

use polybolt_core::{Phase, Role, TaskState};

use self::types::Cause;
pub(super) use self::types::Verdict;
use super::human;
use super::window::{ComponentWindow, Window};

/// The verdict of the first rule that applies.
pub(super) fn diagnose(window: Window<'_>) -> Verdict {
    let rules = [
        run_phase,
        faults::outage,
        faults::crashes,
        state::restoring,
        faults::breaker,
        faults::hung_task,
        faults::stuck_record,
        paused,
        state::many_late,
        bottlenecks::capped_by_a_sink,
        bottlenecks::overloaded,
        bottlenecks::waiting_for_a_sink,
        bottlenecks::capped,
        bottlenecks::host,
        bottlenecks::starved,
        bottlenecks::later_stage,
        bottlenecks::falling_behind,
        state::any_late,
    ];
    rules.into_iter().find_map(|rule| rule(window)).unwrap_or_else(|| no_bottleneck(window))
}

fn run_phase(window: Window<'_>) -> Option<Verdict> {
    let snapshot = &window.now.snapshot;
    if let Some(why) = &snapshot.failure {
        let text = format!("The run has failed, and is ending: {}", human::gist(why));
        return Some(Verdict::plain(Cause::Ending, text));
    }
    Some(match (snapshot.phase, snapshot.role) {
        (Phase::Ending, _) => Verdict::plain(Cause::Ending, "The run is ending."),
        (Phase::Starting, _) => {
            let is_late = |component: &ComponentWindow<'_>| {
                component.tasks().any(|task| task.now.state != TaskState::Ready)
            };
            let late = window.components().find(is_late)?;
            Verdict::at(
                &late,
                Cause::Starting,
                "is still starting, and no record is read until it is ready.",
            )
        }
        (Phase::Running, Role::Standby) => {
            faults::outage(window).or_else(|| state::restoring(window)).unwrap_or_else(|| {
                Verdict::plain(
                    Cause::Standby,
                    "This host stands by, ready to take over from the active one.",
                )
            })
        }
        (Phase::Running, _) => return None,
    })
}

fn paused(window: Window<'_>) -> Option<Verdict> {
    let (component, _) = window.spouts().find(|(_, spout)| spout.now.paused)?;
    let advice = format!("`polybolt resume {}` goes on.", window.plan.name);
    Some(Verdict::at(&component, Cause::Paused, "is paused.").advise(None, advice))
}

fn no_bottleneck(window: Window<'_>) -> Verdict {
    let (_, rate) = window.finished();
    if rate > 0.0 || window.spouts().any(|(_, spout)| spout.now.pending > 0) {
        let text =
            format!("Nothing holds it back: it keeps up with its input, at {}.", human::rate(rate));
        return Verdict::plain(Cause::None, text);
    }
    let mut spouts = window
        .spouts()
        .filter(|(component, _)| component.reads_kafka() && !component.is_internal());
    match spouts.find(|(_, spout)| spout.now.partitions.is_empty()) {
        Some((component, _)) => {
            let why = "it is joining its group, or other hosts have them all";
            Verdict::plain(
                Cause::Idle,
                format!("Idle: {} has no partitions; {why}.", component.name),
            )
        }
        None => Verdict::plain(Cause::Idle, "Idle: there is nothing to read."),
    }
}
