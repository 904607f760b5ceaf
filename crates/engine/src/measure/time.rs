//! Small accumulators of time, shared by components and tasks.

use std::time::Duration;

use polybolt_core::Time;

/// Since when something has had work and finished none.
#[derive(Debug, Clone, Copy, Default)]
pub struct StuckTimer {
    finished: u64,
    pub stuck_since: Option<Time>,
}

impl StuckTimer {
    pub fn note(&mut self, now: Time, finished: u64, has_work: bool) {
        let moved = std::mem::replace(&mut self.finished, finished) != finished;
        self.stuck_since = has_work.then(|| self.stuck_since.filter(|_| !moved).unwrap_or(now));
    }
}

/// Adds `span` for each of `count` things.
pub fn add_times(total: &mut Duration, span: Duration, count: usize) {
    *total = total.saturating_add(span.saturating_mul(count.try_into().unwrap_or(u32::MAX)));
}
