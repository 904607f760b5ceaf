//! Sampling a bolt's load for `auto`, and carrying out the tuner's decisions.

use std::time::Duration;

use polybolt_core::{Level, LogCategory};

use super::BoltState;
use super::change::Goal;
use super::meter::Workload;
use super::task::BoltTask;
use super::tuner::{Decision, Knob, LoadSample};
use crate::context::Context;

const CHECK_PERIOD: Duration = Duration::from_millis(250);
/// The least length of the warm-up after a change, and of a sample: a time, and a number of tuples
/// for each handler in use.
const SETTLING: (Duration, f64) = (Duration::from_millis(500), 1.0);
const MEASURING: (Duration, f64) = (Duration::from_secs(2), 6.0);
/// A sample ends after this long, however few tuples it has seen.
const MAX_SAMPLE_TIME: Duration = Duration::from_secs(60);

/// A sample that is being taken. Times are in seconds.
#[derive(Debug, Default)]
pub struct LoadSampler {
    settled: bool,
    elapsed: f64,
    backlogged: f64,
    held_back: f64,
    /// Summed over the handlers in use.
    in_use: f64,
    /// The bolt's sums when it began.
    start: Option<Sums>,
}

#[derive(Debug, Clone, Copy)]
struct Sums {
    executed: u64,
    failed: u64,
    busy: Duration,
}

impl BoltState {
    /// Accounts for the time since the last step.
    pub(super) fn extend_sample(&mut self, cx: &Context, span: Duration, load: &Workload) {
        if !self.is_tuned() || self.is_changing() {
            self.sampler = LoadSampler::default();
            return;
        }
        let held_back = cx.router.is_blocked(self.id) || self.is_throttled(cx);
        let span = span.as_secs_f64();
        let sums = self.sums(cx);
        let sampler = &mut self.sampler;
        sampler.start.get_or_insert(sums);
        sampler.elapsed += span;
        sampler.in_use += span * (load.unhandled - load.waiting) as f64;
        if held_back {
            sampler.held_back += span;
        } else if !cx.router.inbox(self.id).is_empty() {
            sampler.backlogged += span;
        }
    }

    pub(super) fn tune(&mut self, cx: &mut Context) {
        if !self.is_tuned() {
            return;
        }
        cx.due(cx.now + CHECK_PERIOD);
        let decision = self.sample(cx).and_then(|sample| self.tuner.decide(cx.now, sample));
        let Some(Decision { knob, level, why }) = decision else { return };
        self.sampler = LoadSampler::default();
        let key = if knob == Knob::Concurrency { "concurrency" } else { "parallelism" };
        cx.log(
            Level::Info,
            LogCategory::Lifecycle,
            self.id,
            None,
            format!("`{key}: auto` goes to {level}: {why}"),
        );
        match knob {
            Knob::Concurrency => {
                for task in &mut self.tasks {
                    task.set_concurrency(level);
                }
            }
            Knob::Parallelism => self.begin_change(cx, None, Goal::Scale(level), 0),
        }
    }

    /// A classic bolt handles one tuple at a time, whatever it is sent.
    pub(super) fn controls_concurrency(&self) -> bool {
        self.tuner.controls(Knob::Concurrency) && !self.tasks[0].is_classic()
    }

    fn is_tuned(&self) -> bool {
        self.tuner.controls(Knob::Parallelism) || self.controls_concurrency()
    }

    fn sums(&self, cx: &Context) -> Sums {
        Sums {
            executed: self.meter.executed,
            failed: cx.totals[self.id.0].failed,
            busy: self.meter.busy,
        }
    }

    /// Ends the sample if it has seen enough. Returns it, unless it was the warm-up after a change.
    fn sample(&mut self, cx: &Context) -> Option<LoadSample> {
        let start = self.sampler.start?;
        let end = self.sums(cx);
        let LoadSampler { settled, elapsed, .. } = self.sampler;
        let (time, each) = if settled { MEASURING } else { SETTLING };
        let executed = (end.executed - start.executed) as f64;
        let in_use = self.sampler.in_use / elapsed;
        if elapsed < time.as_secs_f64()
            || executed < each * in_use && elapsed < MAX_SAMPLE_TIME.as_secs_f64()
        {
            return None;
        }
        let next = LoadSampler { settled: true, start: Some(end), ..LoadSampler::default() };
        let sampler = std::mem::replace(&mut self.sampler, next);
        let levels = [self.tasks[0].handlers(), self.tasks.len()];
        let busy = (end.busy - start.busy).as_secs_f64() / (levels[0] * levels[1]) as f64;
        settled.then_some(LoadSample {
            levels,
            rate: (executed - (end.failed - start.failed) as f64) / elapsed,
            saturated: sampler.held_back < 0.2 * elapsed
                && (sampler.backlogged > 0.5 * elapsed || busy > 0.9 * elapsed),
            in_use,
        })
    }
}

impl BoltTask {
    pub fn set_concurrency(&mut self, concurrency: usize) {
        self.concurrency = concurrency;
        self.work.flow.set_concurrency(concurrency);
    }
}
