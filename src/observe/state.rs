//! The figures of state in the host: each bolt's, and a restore's.

use std::time::Duration;

use polybolt_config::operator_in_words;
use polybolt_core::printable;
use polybolt_core::state::Restoring;
use serde::Serialize;

use super::human;
use super::window::{ComponentWindow, Window};

#[derive(Debug, Serialize)]
pub(super) struct StateReport {
    /// What the bolt is, in words.
    kind: String,
    /// Only the active host knows these.
    pub keys: Option<u64>,
    pub bytes: Option<u64>,
    pub open: Option<u64>,
    pub watermark_ms: Option<i64>,
    pub held_by: Option<HeldByReport>,
    pub late: u64,
    /// The `lag` that would have covered the late tuples, as a topology would write it.
    pub lag_needed: Option<String>,
    lag_needed_seconds: Option<f64>,
}

/// The partition that holds a watermark back.
#[derive(Debug, Serialize)]
pub(super) struct HeldByReport {
    spout: String,
    pub partition: String,
}

#[derive(Debug, Serialize)]
pub(super) struct RestoreReport {
    done: u64,
    left: u64,
    seconds_left: Option<f64>,
}

impl StateReport {
    pub fn of(component: &ComponentWindow<'_>) -> Option<Self> {
        let spec = component.plan.state.as_ref()?;
        let state = component.stats.now.state.as_ref();
        let held_by =
            state.and_then(|it| it.held_by.as_ref()).map(|(spout, partition)| HeldByReport {
                spout: component.window.component(*spout).name.to_owned(),
                partition: printable(&partition.to_string()),
            });
        let lag_needed = state.and_then(|it| it.lag_needed);
        Some(Self {
            kind: operator_in_words(&spec.operator),
            keys: state.map(|it| it.keys),
            bytes: state.map(|it| it.bytes),
            open: state.map(|it| it.open),
            watermark_ms: state.and_then(|it| it.watermark_ms),
            held_by,
            late: component.stats.now.totals.late,
            lag_needed: lag_needed.map(as_setting),
            lag_needed_seconds: lag_needed.map(|lag| lag.as_secs_f64()),
        })
    }
}

impl RestoreReport {
    pub fn of(window: Window<'_>) -> Option<Self> {
        let Restoring { done, left, time_left } = restoring(window)?;
        Some(Self { done, left, seconds_left: time_left.map(|time| time.as_secs_f64()) })
    }

    /// "40% done, 12.0 s left".
    pub fn in_words(&self) -> String {
        let share = self.done as f64 / (self.done as f64 + self.left as f64);
        let left = match self.seconds_left {
            Some(seconds) => human::time(seconds),
            None => human::counted_with_commas(self.left, "record"),
        };
        format!("{} done, {left} left", human::percent(share.min(0.99)))
    }
}

/// The restore that is under way.
pub(super) fn restoring(window: Window<'_>) -> Option<Restoring> {
    window.now.snapshot.restoring.filter(|restoring| restoring.left > 0)
}

/// A span as a topology would write it, rounded up so that it still covers the span.
fn as_setting(span: Duration) -> String {
    const UNITS: [(u128, &str); 4] =
        [(86_400_000, "d"), (3_600_000, "h"), (60_000, "m"), (1000, "s")];
    let milliseconds = span.as_millis();
    let fits = |&(size, _): &(u128, &str)| {
        milliseconds >= 5 * size || (milliseconds > 0 && milliseconds.is_multiple_of(size))
    };
    let (size, unit) = UNITS.into_iter().find(fits).unwrap_or((1, "ms"));
    format!("{}{unit}", milliseconds.div_ceil(size))
}

#[test]
fn the_lag_that_is_advised_is_never_too_short() {
    let shown =
        [250, 2000, 2500, 7001, 120_000, 301_000].map(Duration::from_millis).map(as_setting);
    assert_eq!(shown, ["250ms", "2s", "2500ms", "8s", "2m", "6m"]);
}
