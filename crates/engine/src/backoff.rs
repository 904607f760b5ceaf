//! Exponential back-off.

use std::time::Duration;

/// The wait before try number `round + 1`: `first`, doubling, up to `longest`.
pub fn backoff(first: Duration, longest: Duration, round: u32) -> Duration {
    first.saturating_mul(1 << round.saturating_sub(1).min(31)).min(longest)
}

/// The wait before a replay that no record's own back-off sets.
pub fn pause_before(round: u32) -> Duration {
    backoff(Duration::from_millis(100), Duration::from_secs(10), round)
}
