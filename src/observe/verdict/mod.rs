//! What holds a topology back, and what to do about it.
//!
//! The rules are tried in order, from what stops everything to what only sets the pace. They go by shares of time,
//! which say the same on a quiet machine and on a crowded one.

mod pace;
#[cfg(test)]
mod tests;
mod trouble;

use polybolt_core::{Phase, Role, TaskState};
use serde::Serialize;

use super::window::{Part, Window};
use super::words;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Cause {
    Starting,
    Standby,
    Ending,
    Paused,
    Failing,
    Crashing,
    Hung,
    Unacked,
    Cpu,
    Waiting,
    HotKey,
    RateLimit,
    Sink,
    Broker,
    Reading,
    MaxPending,
    Host,
    LaterStage,
    Idle,
    None,
}

#[derive(Debug, Clone, Serialize)]
pub struct Verdict {
    pub kind: Cause,
    /// The bottleneck.
    pub component: Option<String>,
    /// The key of the topology file that the advice is about.
    pub setting: Option<&'static str>,
    pub text: String,
    pub advice: Option<String>,
}

impl Verdict {
    pub fn of(window: Window<'_>) -> Self {
        let rules = [
            stage,
            trouble::outage,
            trouble::crashes,
            trouble::breaker,
            trouble::hung_task,
            trouble::stuck_record,
            paused,
            pace::capped_by_a_sink,
            pace::strained,
            pace::waiting_for_a_sink,
            pace::capped,
            pace::host,
            pace::starved,
            pace::later_stage,
            pace::falling_behind,
        ];
        rules.into_iter().find_map(|rule| rule(window)).unwrap_or_else(|| at_ease(window))
    }

    fn plain(kind: Cause, text: impl Into<String>) -> Self {
        Self { kind, component: None, setting: None, text: text.into(), advice: None }
    }

    /// `text` follows the component's name.
    fn at(part: &Part<'_>, kind: Cause, text: impl std::fmt::Display) -> Self {
        let component = Some(part.name.to_owned());
        Self { component, ..Self::plain(kind, format!("{} {text}", part.name)) }
    }

    fn advise(self, setting: impl Into<Option<&'static str>>, advice: impl Into<String>) -> Self {
        Self { setting: setting.into(), advice: Some(advice.into()), ..self }
    }
}

fn stage(window: Window<'_>) -> Option<Verdict> {
    let snapshot = &window.now.snapshot;
    if let Some(why) = &snapshot.failure {
        let text = format!("The run has failed, and is ending: {}", words::gist(why));
        return Some(Verdict::plain(Cause::Ending, text));
    }
    Some(match (snapshot.phase, snapshot.role) {
        (Phase::Ending, _) => Verdict::plain(Cause::Ending, "The run is ending."),
        (Phase::Starting, _) => {
            let is_late =
                |part: &Part<'_>| part.tasks().any(|task| task.now.state != TaskState::Ready);
            let late = window.parts().find(is_late)?;
            Verdict::at(
                &late,
                Cause::Starting,
                "is still starting, and no record is read until it is ready.",
            )
        }
        (Phase::Running, Role::Standby) => trouble::outage(window).unwrap_or_else(|| {
            Verdict::plain(
                Cause::Standby,
                "This host stands by, ready to take over from the active one.",
            )
        }),
        (Phase::Running, _) => return None,
    })
}

fn paused(window: Window<'_>) -> Option<Verdict> {
    let (part, _) = window.spouts().find(|(_, spout)| spout.now.paused)?;
    let advice = format!("`polybolt resume {}` goes on.", window.plan.name);
    Some(Verdict::at(&part, Cause::Paused, "is paused.").advise(None, advice))
}

fn at_ease(window: Window<'_>) -> Verdict {
    let (_, rate) = window.finished();
    if rate > 0.0 || window.spouts().any(|(_, spout)| spout.now.pending > 0) {
        let text =
            format!("Nothing holds it back: it keeps up with its input, at {}.", words::rate(rate));
        return Verdict::plain(Cause::None, text);
    }
    let mut spouts = window.spouts().filter(|(part, _)| part.reads_kafka() && !part.is_internal());
    match spouts.find(|(_, spout)| spout.now.partitions.is_empty()) {
        Some((part, _)) => {
            let why = "it is joining its group, or other hosts have them all";
            Verdict::plain(Cause::Idle, format!("Idle: {} has no partitions; {why}.", part.name))
        }
        None => Verdict::plain(Cause::Idle, "Idle: there is nothing to read."),
    }
}
