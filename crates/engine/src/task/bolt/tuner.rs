//! The policy of `auto`: grow while throughput grows, shrink when idle, and never flap.
//!
//! A saturated bolt is tried one size up, and the size is kept only if throughput rises. An
//! experiment that failed is not repeated until the bolt's speed has changed or a long time has
//! passed. Each such wait is twice the last.

use std::time::Duration;

use polybolt_core::Time;
use polybolt_core::plan::BoltSpec;

use crate::backoff::backoff;

/// The share that doubling must add to the throughput.
const MIN_GAIN: f64 = 0.15;
/// If throughput has changed by this share, a failed experiment is repeated sooner.
const CHANGE_THRESHOLD: f64 = 0.3;
const RETRY_IF_CHANGED: Duration = Duration::from_secs(60);
const RETRY_ANYWAY: Duration = Duration::from_secs(600);
const MAX_RETRY_WAIT: Duration = Duration::from_secs(6 * 3600);
/// How long half of the capacity must be idle before it shrinks. This doubles whenever a shrink
/// proves premature.
const FIRST_IDLE_WAIT: Duration = Duration::from_secs(20);
const MAX_IDLE_WAIT: Duration = Duration::from_secs(1800);
/// A shrink was premature if the bolt has to grow again within this time.
const PREMATURE_WITHIN: Duration = Duration::from_secs(600);
/// The share of the capacity that is in use after a shrink.
const TARGET_UTILIZATION: f64 = 0.6;

/// What `auto` can set, in the order in which it tries them: another handler costs less than
/// another process.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Knob {
    Concurrency,
    Parallelism,
}

/// A bolt's load over a few seconds.
#[derive(Debug, Clone, Copy)]
pub struct LoadSample {
    /// By [`Knob`].
    pub levels: [usize; 2],
    /// Tuples a second that were handled and did not fail.
    pub rate: f64,
    /// The bolt was the bottleneck: tuples waited for it, and nothing held it back.
    pub saturated: bool,
    /// The mean number of handlers in use, over all tasks.
    pub in_use: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Decision {
    pub knob: Knob,
    pub level: usize,
    pub why: &'static str,
}

/// A step up that is being measured against the rate before it.
#[derive(Debug)]
struct Experiment {
    knob: Knob,
    from: usize,
    rate: f64,
    /// One sample has shown no gain. It takes two, because one may be noise and a failed experiment
    /// is not soon repeated.
    doubted: bool,
}

impl Experiment {
    fn growth_and_gain(&self, sample: LoadSample) -> (f64, f64) {
        (sample.levels[self.knob as usize] as f64 / self.from as f64, sample.rate / self.rate)
    }

    fn pays(&self, sample: LoadSample) -> bool {
        let (growth, gain) = self.growth_and_gain(sample);
        growth > 1.0 && (!sample.saturated || gain >= 1.0 + MIN_GAIN * (growth - 1.0).min(1.0))
    }
}

/// A level from which growing brought no gain.
#[derive(Debug, Clone, Copy)]
struct Ceiling {
    level: usize,
    rate: f64,
    at: Time,
    times: u32,
}

#[derive(Debug, Default)]
struct KnobState {
    /// The upper bound. It is `None` unless the setting is `auto`.
    max: Option<usize>,
    ceiling: Option<Ceiling>,
    /// Throughput grew almost as much as the last step did, so the next step quadruples.
    long_step: bool,
}

#[derive(Debug)]
pub struct Tuner {
    knobs: [KnobState; 2],
    experiment: Option<Experiment>,
    /// Since when it could have been smaller, and the most handlers in use since.
    idle: Option<(Time, f64)>,
    shrunk_at: Option<Time>,
    premature_shrinks: u32,
}

impl Tuner {
    pub fn new(settings: &BoltSpec) -> Self {
        let pacing = settings.pacing;
        let tasks = pacing.max_parallelism.filter(|_| pacing.auto_parallelism);
        let tasks = tasks.map(|max| max.min(settings.shards.unwrap_or(max)) as usize);
        Self::within([pacing.auto_concurrency.then_some(settings.process.concurrency), tasks])
    }

    fn within(bounds: [Option<usize>; 2]) -> Self {
        let knobs = bounds.map(|max| KnobState { max, ..KnobState::default() });
        Self { knobs, experiment: None, idle: None, shrunk_at: None, premature_shrinks: 0 }
    }

    pub fn controls(&self, knob: Knob) -> bool {
        self.knobs[knob as usize].max.is_some()
    }

    /// Turns `parallelism: auto` off, and returns whether it was on.
    pub fn pin_parallelism(&mut self) -> bool {
        self.experiment.take_if(|experiment| experiment.knob == Knob::Parallelism);
        self.knobs[Knob::Parallelism as usize].max.take().is_some()
    }

    pub fn decide(&mut self, now: Time, sample: LoadSample) -> Option<Decision> {
        if let Some(experiment) = self
            .experiment
            .as_mut()
            .filter(|experiment| !experiment.doubted && !experiment.pays(sample))
        {
            experiment.doubted = true;
            return None;
        }
        if let Some(back) =
            self.experiment.take().and_then(|experiment| self.evaluate(now, &experiment, sample))
        {
            return Some(back);
        }
        if sample.saturated {
            self.idle = None;
            [Knob::Concurrency, Knob::Parallelism]
                .into_iter()
                .find_map(|knob| self.grow(now, knob, sample))
        } else {
            self.shrink(now, sample)
        }
    }

    /// Returns the decision that undoes the experiment, if it brought no gain.
    fn evaluate(
        &mut self,
        now: Time,
        experiment: &Experiment,
        sample: LoadSample,
    ) -> Option<Decision> {
        let knob = experiment.knob;
        let state = &mut self.knobs[experiment.knob as usize];
        let (growth, gain) = experiment.growth_and_gain(sample);
        let was_long_step = std::mem::replace(
            &mut state.long_step,
            knob == Knob::Concurrency && gain > 0.8 * growth,
        );
        if experiment.pays(sample) {
            return None;
        }
        // A long step may have passed the best level, so a short one is still worth trying.
        if !was_long_step {
            let times = state.ceiling.map_or(1, |before| before.times + 1);
            state.ceiling =
                Some(Ceiling { level: experiment.from, rate: experiment.rate, at: now, times });
        }
        (growth > 1.0).then_some(Decision {
            knob,
            level: experiment.from,
            why: "more did not speed it up",
        })
    }

    fn grow(&mut self, now: Time, knob: Knob, sample: LoadSample) -> Option<Decision> {
        let state = &self.knobs[knob as usize];
        let from = sample.levels[knob as usize];
        let level = (from * if state.long_step { 4 } else { 2 }).min(state.max?);
        let still_applies = |ceiling: Ceiling| {
            let changed = (sample.rate / ceiling.rate - 1.0).abs() > CHANGE_THRESHOLD;
            let first = if changed { RETRY_IF_CHANGED } else { RETRY_ANYWAY };
            from >= ceiling.level
                && now - ceiling.at < backoff(first, MAX_RETRY_WAIT, ceiling.times)
        };
        if level <= from || sample.rate <= 0.0 || state.ceiling.is_some_and(still_applies) {
            return None;
        }
        self.premature_shrinks +=
            u32::from(self.shrunk_at.take().is_some_and(|at| now - at < PREMATURE_WITHIN));
        self.experiment = Some(Experiment { knob, from, rate: sample.rate, doubted: false });
        Some(Decision { knob, level, why: "tuples are waiting for it" })
    }

    fn shrink(&mut self, now: Time, sample: LoadSample) -> Option<Decision> {
        let (since, peak) = self.idle.take().unwrap_or((now, 0.0));
        let peak = peak.max(sample.in_use);
        let handlers = (sample.levels[0] * sample.levels[1]) as f64;
        let decision = [Knob::Parallelism, Knob::Concurrency].into_iter().find_map(|knob| {
            let from = sample.levels[knob as usize];
            let level =
                ((from as f64 * peak / handlers / TARGET_UTILIZATION).ceil() as usize).max(1);
            (self.controls(knob) && level <= from / 2).then_some(Decision {
                knob,
                level,
                why: "it was mostly idle",
            })
        })?;
        if now - since < backoff(FIRST_IDLE_WAIT, MAX_IDLE_WAIT, self.premature_shrinks + 1) {
            self.idle = Some((since, peak));
            return None;
        }
        self.shrunk_at = Some(now);
        Some(decision)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const MINUTE: u64 = 60;
    const ENDLESS: f64 = 1e9;

    /// Each level that the tuner sets, with its second. `speed` gives the bolt's throughput at a
    /// level, and `load` what it is offered at a time.
    fn history(
        knob: Knob,
        seconds: u64,
        speed: impl Fn(f64) -> f64,
        load: impl Fn(u64) -> f64,
    ) -> Vec<(u64, usize)> {
        let mut bounds = [None; 2];
        bounds[knob as usize] = Some(1000);
        let mut tuner = Tuner::within(bounds);
        let mut levels = [1, 1];
        let mut history = Vec::new();
        let mut noise = fastrand::Rng::with_seed(7);
        for second in (3..seconds).step_by(3) {
            let level = levels[knob as usize] as f64;
            let max = speed(level) * (0.95 + noise.f64() / 10.0);
            let offered = load(second);
            let rate = max.min(offered);
            let saturated = offered > max;
            let sample = LoadSample { levels, rate, saturated, in_use: level * rate / max };
            if let Some(decision) = tuner.decide(Time(second * 1_000_000), sample) {
                levels[knob as usize] = decision.level;
                history.push((second, decision.level));
            }
        }
        history
    }

    fn levels(history: &[(u64, usize)]) -> Vec<usize> {
        history.iter().map(|&(_, level)| level).collect()
    }

    #[test]
    fn it_grows_to_the_cores_tries_one_more_and_then_rests() {
        let history =
            history(Knob::Parallelism, 10 * MINUTE, |tasks| 100.0 * tasks.min(4.0), |_| ENDLESS);
        assert_eq!(levels(&history), [2, 4, 8, 4]);
    }

    #[test]
    fn a_waiting_bolt_reaches_a_high_bound_in_half_a_minute() {
        let history =
            history(Knob::Concurrency, 10 * MINUTE, |handlers| 10.0 * handlers, |_| ENDLESS);
        assert_eq!(history.last(), Some(&(18, 1000)));
    }

    #[test]
    fn a_long_step_into_overload_is_taken_back_and_halved() {
        let speed = |handlers: f64| if handlers <= 20.0 { 10.0 * handlers } else { 50.0 };
        let history = history(Knob::Concurrency, 10 * MINUTE, speed, |_| ENDLESS);
        assert_eq!(levels(&history).last(), Some(&16));
    }

    #[test]
    fn one_slow_reading_does_not_end_the_growth() {
        let hiccup = std::cell::Cell::new(true);
        let speed = |tasks: f64| match tasks == 2.0 && hiccup.take() {
            true => 90.0,
            false => 100.0 * tasks.min(4.0),
        };
        assert_eq!(levels(&history(Knob::Parallelism, MINUTE, speed, |_| ENDLESS)), [2, 4, 8, 4]);
    }

    #[test]
    fn tries_that_do_not_pay_become_ever_rarer() {
        let history = history(Knob::Parallelism, 24 * 60 * MINUTE, |_| 100.0, |_| ENDLESS);
        assert!(history.len() <= 2 * 9, "{history:?}");
    }

    #[test]
    fn it_stops_at_what_the_load_needs_and_shrinks_when_idle() {
        let load = |second| if second < 5 * MINUTE { 700.0 } else { 10.0 };
        let history = history(Knob::Parallelism, 6 * MINUTE, |tasks| 100.0 * tasks, load);
        assert_eq!(levels(&history), [2, 4, 8, 1]);
    }

    #[test]
    fn a_load_that_comes_and_goes_does_not_make_it_flap() {
        let load = |second| if second % (2 * MINUTE) < 30 { 350.0 } else { 0.0 };
        let history = history(Knob::Parallelism, 120 * MINUTE, |tasks| 100.0 * tasks, load);
        assert!(
            matches!(history.last(), Some(&(second, 4)) if second < 10 * MINUTE),
            "{history:?}"
        );
    }
}
