//! The latest samples of a run, for any thread but the engine's to read.

use std::collections::VecDeque;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use polybolt_core::plan::Plan;
use polybolt_core::{Detail, Histogram, Snapshot, SpoutSnapshot};
use serde::Serialize;

use super::figures::Spread;
use super::window::{Sample, Window};
use super::{Progress, Report, health, metrics};

/// Rates and the verdict look back this far.
const WINDOW: Duration = Duration::from_secs(5);
/// But no less far than this, and a chart's points are at least this far apart.
const SHORTEST: Duration = Duration::from_millis(800);
const MOST_POINTS: usize = 300;

/// Keeps samples, and answers questions from them.
#[derive(Debug)]
pub struct Board {
    plan: Arc<Plan>,
    state: Mutex<State>,
}

#[derive(Debug, Default)]
struct State {
    /// About one a second, oldest first.
    kept: VecDeque<Arc<Sample>>,
    latest: Option<(Arc<Sample>, Instant)>,
    points: VecDeque<Point>,
}

/// One second of the page's charts. Latencies are those of the slowest spout.
#[derive(Debug, Clone, Serialize)]
pub(super) struct Point {
    time_ms: i64,
    rate: f64,
    p50_ms: Option<f64>,
    p99_ms: Option<f64>,
    lag: Option<u64>,
}

impl Board {
    /// An empty one.
    pub fn new(plan: Arc<Plan>) -> Self {
        Self { plan, state: Mutex::default() }
    }

    /// Adds a sample, which must be later than the others.
    pub fn post(&self, sample: Sample) {
        let (now, mut state) = (Arc::new(sample), self.state());
        state.latest = Some((now.clone(), Instant::now()));
        if let Some(before) = state.kept.back().cloned() {
            if now.snapshot.at - before.snapshot.at < SHORTEST {
                return;
            }
            if state.points.len() == MOST_POINTS {
                state.points.pop_front();
            }
            state.points.push_back(Point::of(Window {
                plan: &self.plan,
                before: &before,
                now: &now,
            }));
        }
        while state.kept.len() > 1
            && now.snapshot.at - state.kept[0].snapshot.at > WINDOW + SHORTEST
        {
            state.kept.pop_front();
        }
        state.kept.push_back(now);
    }

    /// Nothing until there is a sample.
    pub fn report(&self) -> Option<Report> {
        self.look(Report::of)
    }

    /// `has_total` says whether the spouts' lag is all that is still to come.
    pub fn progress(&self, has_total: bool) -> Option<Progress> {
        self.look(|window, _| {
            let (done, rate) = window.finished();
            Progress { done, left: window.lag().filter(|_| has_total), rate }
        })
    }

    pub(super) fn metrics(&self) -> Option<String> {
        self.look(metrics::exposition)
    }

    pub(super) fn illness(&self) -> Option<String> {
        self.look(health::illness).flatten()
    }

    pub(super) fn unreadiness(&self) -> Option<String> {
        self.look(health::unreadiness).unwrap_or_else(|| Some("starting".to_owned()))
    }

    pub(super) fn points(&self) -> VecDeque<Point> {
        self.state().points.clone()
    }

    /// The window reaches back no further than the last pause, scaling or change of role, whose effect is what people look for.
    fn look<T>(&self, at: impl FnOnce(Window<'_>, Duration) -> T) -> Option<T> {
        let state = self.state();
        let (now, taken) = state.latest.clone()?;
        let old_enough = || {
            state.kept.iter().rev().filter(|kept| now.snapshot.at - kept.snapshot.at >= SHORTEST)
        };
        let alike = old_enough().take_while(|kept| is_alike(&kept.snapshot, &now.snapshot)).last();
        let before = alike.or(old_enough().next()).or(state.kept.front())?.clone();
        drop(state);
        Some(at(Window { plan: &self.plan, before: &before, now: &now }, taken.elapsed()))
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

fn is_alike(a: &Snapshot, b: &Snapshot) -> bool {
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

impl Point {
    fn of(window: Window<'_>) -> Self {
        fn latency(spout: &SpoutSnapshot) -> &Histogram {
            &spout.complete_latency
        }
        let spreads =
            window.spouts().filter_map(|(_, spout)| Spread::of(&spout.observed(latency), 1e3));
        let slowest = spreads.max_by(|a, b| a.p99.total_cmp(&b.p99));
        Self {
            time_ms: window.now.snapshot.at.epoch_ms(),
            rate: window.finished().1,
            p50_ms: slowest.map(|spread| spread.p50),
            p99_ms: slowest.map(|spread| spread.p99),
            lag: window.lag(),
        }
    }
}
