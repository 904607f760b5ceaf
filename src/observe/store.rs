//! The latest samples of a run, for any thread but the engine's to read.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex};
use std::time::{Duration, Instant};

use polybolt_connector::lock;
use polybolt_core::plan::Plan;
use polybolt_core::{Detail, Histogram, Snapshot, SpoutSnapshot};
use serde::Serialize;

use super::figures::HistogramReport;
use super::progress::RunProgress;
use super::report::StatusReport;
use super::window::{Sample, Window};
use super::{health, metrics};

/// Rates and the verdict look back this far.
const WINDOW: Duration = Duration::from_secs(5);
/// They look back at least this far. Kept samples and a chart's points are also at least this far apart.
const MIN_WINDOW: Duration = Duration::from_millis(800);
const MAX_POINTS: usize = 300;

/// Keeps samples, and answers questions from them.
#[derive(Debug)]
pub struct SampleStore {
    plan: Arc<Plan>,
    state: Mutex<StoredSamples>,
}

#[derive(Debug, Default)]
struct StoredSamples {
    /// About one a second, oldest first.
    kept: VecDeque<Arc<Sample>>,
    latest: Option<(Arc<Sample>, Instant)>,
    points: VecDeque<ChartPoint>,
}

/// One second of the page's charts. Latencies are those of the slowest spout.
#[derive(Debug, Clone, Serialize)]
pub(super) struct ChartPoint {
    time_ms: i64,
    rate: f64,
    p50_ms: Option<f64>,
    p99_ms: Option<f64>,
    lag: Option<u64>,
}

impl SampleStore {
    /// A store with no samples.
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { plan, state: Mutex::default() }
    }

    /// Adds a sample, which must be later than the others.
    pub fn add(&self, sample: Sample) {
        let now = Arc::new(sample);
        let mut state = lock(&self.state);
        state.latest = Some((now.clone(), Instant::now()));
        if let Some(before) = state.kept.back().cloned() {
            if now.snapshot.at - before.snapshot.at < MIN_WINDOW {
                return;
            }
            if state.points.len() == MAX_POINTS {
                state.points.pop_front();
            }
            state.points.push_back(ChartPoint::of(Window {
                plan: &self.plan,
                before: &before,
                now: &now,
            }));
        }
        while state.kept.len() > 1
            && now.snapshot.at - state.kept[0].snapshot.at > WINDOW + MIN_WINDOW
        {
            state.kept.pop_front();
        }
        state.kept.push_back(now);
    }

    /// What `status` shows, or `None` before the first sample.
    pub fn report(&self) -> Option<StatusReport> {
        self.with_window(StatusReport::of)
    }

    /// `has_total` says whether the spouts' lag is all that is still to come.
    pub fn progress(&self, has_total: bool) -> Option<RunProgress> {
        self.with_window(|window, _| {
            let (done, rate) = window.finished();
            RunProgress { done, left: window.lag().filter(|_| has_total), rate }
        })
    }

    pub(super) fn metrics(&self) -> Option<String> {
        self.with_window(metrics::exposition)
    }

    pub(super) fn why_unhealthy(&self) -> Option<String> {
        self.with_window(|_, sample_age| health::why_unhealthy(sample_age)).flatten()
    }

    pub(super) fn why_unready(&self) -> Option<String> {
        self.with_window(health::why_unready).unwrap_or_else(|| Some("starting".to_owned()))
    }

    pub(super) fn points(&self) -> VecDeque<ChartPoint> {
        lock(&self.state).points.clone()
    }

    /// Calls `read` with the current window and the age of its last sample. Returns `None` before the first sample.
    ///
    /// The window starts after the last pause, scaling or change of role, so that the effect of one shows at once.
    fn with_window<T>(&self, read: impl FnOnce(Window<'_>, Duration) -> T) -> Option<T> {
        let state = lock(&self.state);
        let (now, taken) = state.latest.clone()?;
        let old_enough = || {
            state.kept.iter().rev().filter(|kept| now.snapshot.at - kept.snapshot.at >= MIN_WINDOW)
        };
        let comparable =
            old_enough().take_while(|kept| is_comparable(&kept.snapshot, &now.snapshot)).last();
        let before = comparable.or(old_enough().next()).or(state.kept.front())?.clone();
        drop(state);
        Some(read(Window { plan: &self.plan, before: &before, now: &now }, taken.elapsed()))
    }
}

/// Whether the phase, the role, the pauses, the parallelism and the concurrency are the same in both.
fn is_comparable(a: &Snapshot, b: &Snapshot) -> bool {
    let setting = |detail: &Detail| match detail {
        Detail::Spout(spout) => usize::from(spout.paused),
        Detail::Bolt(bolt) => bolt.concurrency,
        Detail::Sink(_) | Detail::None => 0,
    };
    let mut pairs = a.components.iter().zip(&b.components);
    (a.phase, a.role) == (b.phase, b.role)
        && pairs.all(|(a, b)| {
            a.tasks.len() == b.tasks.len() && setting(&a.detail) == setting(&b.detail)
        })
}

impl ChartPoint {
    fn of(window: Window<'_>) -> Self {
        fn latency(spout: &SpoutSnapshot) -> &Histogram {
            &spout.complete_latency
        }
        let reports = window
            .spouts()
            .filter_map(|(_, spout)| HistogramReport::of(&spout.observed(latency), 1e3));
        let slowest = reports.max_by(|a, b| a.p99.total_cmp(&b.p99));
        Self {
            time_ms: window.now.snapshot.at.epoch_ms(),
            rate: window.finished().1,
            p50_ms: slowest.map(|report| report.p50),
            p99_ms: slowest.map(|report| report.p99),
            lag: window.lag(),
        }
    }
}
