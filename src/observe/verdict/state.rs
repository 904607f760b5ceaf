//! Rules for state in the host.

use polybolt_core::plan::Late;

use super::types::{Cause, Verdict};
use crate::observe::human;
use crate::observe::state::{RestoreReport, StateReport};
use crate::observe::window::{ComponentWindow, Window};

/// With this share of a bolt's tuples late, its results matter more than its pace.
const MANY_LATE: f64 = 0.05;

pub(super) fn restoring(window: Window<'_>) -> Option<Verdict> {
    let progress = RestoreReport::of(window)?.in_words();
    let text = format!("The local copy of the state is being restored: {progress}.");
    let advice = "A host restores only what its copy lacks. Keep `state_dir` on a disk that outlasts it, or run a standby.";
    Some(Verdict::plain(Cause::Restoring, text).advise("state_dir", advice))
}

pub(super) fn many_late(window: Window<'_>) -> Option<Verdict> {
    window.components().find_map(|component| late(&component, MANY_LATE))
}

pub(super) fn any_late(window: Window<'_>) -> Option<Verdict> {
    window.components().find_map(|component| late(&component, 0.0))
}

fn late(component: &ComponentWindow<'_>, least_share: f64) -> Option<Verdict> {
    let late = component.stats.added(|stats| stats.totals.late);
    let all = component.stats.added(|stats| stats.totals.executed);
    if late == 0 || (late as f64) < least_share * all as f64 {
        return None;
    }
    let fate = match component.plan.state.as_ref()?.late {
        Late::Stream(_) => "go to its late stream",
        Late::DeadLetters => "become dead letters",
        Late::Drop => "are dropped",
    };
    let count = human::counted_with_commas(component.stats.now.totals.late, "late tuple");
    let text = format_args!("has had {count}. Such tuples {fate}.");
    let advice = match StateReport::of(component)?.lag_needed {
        Some(lag) => format!(
            "`lag: {lag}` in the spout's `event_time` would have covered them. Results then come that much later."
        ),
        None => "Raise `lag` in the spout's `event_time`.".to_owned(),
    };
    Some(Verdict::at(component, Cause::Late, text).advise("event_time.lag", advice))
}
