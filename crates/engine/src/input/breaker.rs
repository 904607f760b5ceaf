//! The circuit breaker of `retry.breaker`. Many different records that fail one after another at
//! their first attempt are taken for an outage.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::{ComponentId, Time};

use crate::backoff::backoff;
use crate::context::Context;

const FIRST_PROBE_WAIT: Duration = Duration::from_millis(50);
const MAX_PROBE_WAIT: Duration = Duration::from_secs(1);
/// Each probe takes twice as many unread records as the last, up to this, to get past a long run of
/// bad ones.
const MAX_UNREAD_PER_PROBE: usize = 4096;

#[derive(Debug)]
struct Pause {
    /// The component whose success ends it. With `None`, any finished record does.
    at: Option<ComponentId>,
    probes: u32,
    probe_at: Time,
}

#[derive(Debug)]
pub struct Breaker {
    limit: usize,
    /// The failures at each component since its last success.
    streaks: BTreeMap<ComponentId, usize>,
    /// Stretches of neighbouring records that failed, from the first number to just past the last. A
    /// bolt may ack most tuples of each record and still fail every record.
    stretches: BTreeMap<u64, u64>,
    /// The number after the latest record that has succeeded.
    succeeded_below: u64,
    pause: Option<Pause>,
}

impl Breaker {
    pub fn new(limit: usize) -> Self {
        let (streaks, stretches) = Default::default();
        Self { limit, streaks, stretches, succeeded_below: 0, pause: None }
    }

    pub fn is_open(&self) -> bool {
        self.pause.is_some()
    }

    /// Notes a record's first failure. `at` is the component, unless that has acked a later tuple.
    pub fn failed(&mut self, at: Option<ComponentId>, number: u64) {
        if let Some(at) = at {
            *self.streaks.entry(at).or_default() += 1;
        }
        while self.stretches.first_key_value().is_some_and(|(_, &end)| end < self.succeeded_below) {
            self.stretches.pop_first();
        }
        let end = self.stretches.remove(&(number + 1)).unwrap_or(number + 1);
        match self.stretches.range_mut(..number).next_back() {
            Some((_, before)) if *before == number => *before = end,
            _ => drop(self.stretches.insert(number, end)),
        }
    }

    /// Opens if enough has failed, and returns whether it did. Call it after all events of a step, as
    /// a bolt reports its acks and its failures apart.
    pub fn trip(&mut self, now: Time) -> bool {
        if self.is_open() {
            return false;
        }
        let at = self.streaks.iter().find(|(_, streak)| **streak >= self.limit).map(|(&at, _)| at);
        let is_long = |(&start, &end): (&u64, &u64)| {
            end >= self.succeeded_below && end - start >= self.limit as u64
        };
        if at.is_some() || self.stretches.iter().any(is_long) {
            self.pause = Some(Pause { at, probes: 0, probe_at: now });
        }
        self.is_open()
    }

    /// Notes that a component has acked a tuple. Returns whether that closes the breaker.
    pub fn succeeded_at(&mut self, at: ComponentId) -> bool {
        self.streaks.remove(&at);
        self.pause.take_if(|pause| pause.at == Some(at)).is_some()
    }

    /// Notes that a whole record has succeeded. Returns whether that closes the breaker.
    #[inline]
    pub fn succeeded(&mut self, number: u64) -> bool {
        self.succeeded_below = self.succeeded_below.max(number + 1);
        let closes = self.pause.take_if(|pause| pause.at.is_none()).is_some();
        if closes {
            self.stretches.clear();
        }
        closes
    }

    /// Closes, and forgets what has failed.
    pub fn reset(&mut self) {
        *self = Self { succeeded_below: self.succeeded_below, ..Self::new(self.limit) };
    }

    /// How many unread records a probe takes, if one is due.
    pub fn probe(&mut self, cx: &mut Context) -> Option<usize> {
        let pause = self.pause.as_mut().filter(|pause| cx.due(pause.probe_at))?;
        pause.probes = pause.probes.saturating_add(1);
        pause.probe_at = cx.now + backoff(FIRST_PROBE_WAIT, MAX_PROBE_WAIT, pause.probes);
        cx.due(pause.probe_at);
        Some((1 << (pause.probes - 1).min(16)).min(MAX_UNREAD_PER_PROBE))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const BOLT: ComponentId = ComponentId(1);

    #[test]
    fn scattered_failures_do_not_open_it_however_they_are_reported() {
        let mut breaker = Breaker::new(3);
        for number in (0..30).step_by(3) {
            breaker.failed(Some(BOLT), number);
        }
        breaker.succeeded_at(BOLT);
        assert!(!breaker.trip(Time(0)));
    }

    #[test]
    fn neighbours_that_fail_open_it_unless_a_later_record_has_succeeded() {
        for (succeeded, opens) in [(4, true), (8, false)] {
            let mut breaker = Breaker::new(3);
            for number in [7, 5, 6] {
                breaker.failed(None, number);
            }
            breaker.succeeded(succeeded);
            assert_eq!(breaker.trip(Time(0)), opens);
        }
    }
}
