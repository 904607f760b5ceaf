//! A bolt's `rate_limit`.
//!
//! The host cannot see when a handler makes its call. It knows only that the call is after the
//! tuple was sent and before it is reported as handled. So a tuple takes a permit when it is sent,
//! and the permit comes back a whole period after that report. However long tuples wait in a pipe,
//! no period then holds more calls than there are permits.

use std::collections::VecDeque;
use std::time::Duration;

use polybolt_core::Time;
use polybolt_core::plan::RateLimit;

use crate::context::Context;

/// Tuples are also spread over the period: at most this fraction of the permits goes at once.
const BURSTS_PER_PERIOD: usize = 20;
/// Permits that are used within this fraction of a period come back together, which bounds the
/// list.
const MARKS_PER_PERIOD: u32 = 1000;
/// A queue holds what the limit lets through in this time. A longer one would delay shutdown.
const QUEUE_HORIZON: Duration = Duration::from_millis(250);

#[derive(Debug)]
pub struct Throttle {
    limit: RateLimit,
    /// Permits of tuples that are not yet handled.
    out: usize,
    /// When permits come back, and how many.
    returning: VecDeque<(Time, usize)>,
    free: usize,
    /// How many tuples the even spread allows now.
    credit: f64,
    credited_at: Time,
}

impl Throttle {
    pub fn new(limit: RateLimit) -> Self {
        let returning = VecDeque::new();
        let free = limit.count;
        Self { limit, out: 0, returning, free, credit: 0.0, credited_at: Time(0) }
    }

    /// Updates the permits, given how many tuples the bolt has yet to handle.
    pub fn refresh(&mut self, now: Time, unhandled: usize) {
        let RateLimit { count, period } = self.limit;
        if let handled @ 1.. = self.out.saturating_sub(unhandled) {
            self.out -= handled;
            match self.returning.back_mut() {
                Some((until, permits)) if *until >= now + period => *permits += handled,
                _ => self.returning.push_back((now + period + period / MARKS_PER_PERIOD, handled)),
            }
        }
        while let Some((_, permits)) = self.returning.pop_front_if(|(until, _)| *until <= now) {
            self.free += permits;
        }
        // Allow just under one more than a burst, so that a late timer loses no credit.
        let most = (count / BURSTS_PER_PERIOD).max(1) as f64 + 0.999;
        self.credit = (self.credit + self.tuples_in(now - self.credited_at)).min(most);
        self.credited_at = now;
    }

    /// How many tuples may be sent now.
    pub fn allowance(&self) -> usize {
        self.free.min(self.credit as usize)
    }

    pub fn spend(&mut self, tuples: usize) {
        self.free -= tuples;
        self.out += tuples;
        self.credit -= tuples as f64;
    }

    /// Sets a timer for when there is an allowance again.
    pub fn wait(&self, cx: &mut Context) {
        let RateLimit { count, period } = self.limit;
        if self.credit < 1.0 {
            let missing = period.mul_f64((1.0 - self.credit) / count as f64);
            cx.due(cx.now + missing + Duration::from_micros(1));
        } else if let Some(&(until, _)) = self.returning.front() {
            cx.due(until);
        }
    }

    /// The largest window worth having, over all tasks.
    pub fn window(&self) -> usize {
        self.tuples_in(QUEUE_HORIZON) as usize
    }

    fn tuples_in(&self, span: Duration) -> f64 {
        span.div_duration_f64(self.limit.period) * self.limit.count as f64
    }
}
