//! When to pause a producer that waits for a slow broker. It does no I/O and reads no clock.
//!
//! An idempotent librdkafka producer (2.16) spins while a partition has records that are due and a batch in flight,
//! unless that partition is paused. Which partitions wait is not known here. So when no answer has come for a while,
//! all are paused, and are let go for a moment now and then, and at each answer.

use std::time::{Duration, Instant};

/// Long enough for the client to send what it can.
const SHORTEST_RUN: Duration = Duration::from_millis(2);
/// After an answer it may have to build a batch for every partition.
const RUN_PER_RECORD: Duration = Duration::from_micros(20);
const SHORTEST_PAUSE: Duration = Duration::from_millis(20);
const LONGEST_PAUSE: Duration = Duration::from_millis(500);

pub struct Pacer {
    /// A silence of this length means that the broker is slow.
    grace: Duration,
    /// Absent while the producer holds no record.
    waiting: Option<Waiting>,
}

#[derive(Clone, Copy)]
struct Waiting {
    silent_since: Instant,
    is_paused: bool,
    /// When to go from running to paused, or back.
    until: Instant,
}

impl Pacer {
    pub fn new(grace: Duration) -> Self {
        Self { grace, waiting: None }
    }

    /// An answer has come, and the producer still holds this many records.
    pub fn answered(&mut self, now: Instant, held: usize) {
        let is_slow = self.waiting.is_some_and(|it| now - it.silent_since >= self.grace);
        let needed = RUN_PER_RECORD.saturating_mul(held.try_into().unwrap_or(u32::MAX));
        let run = if is_slow { needed.max(SHORTEST_RUN).min(self.grace) } else { self.grace };
        self.waiting =
            (held > 0).then_some(Waiting { silent_since: now, is_paused: false, until: now + run });
    }

    pub fn is_paused(&self) -> bool {
        self.waiting.is_some_and(|it| it.is_paused)
    }

    /// Moves on to the present while the producer holds records. Returns how soon to call it again.
    pub fn advance(&mut self, now: Instant) -> Duration {
        let first = Waiting { silent_since: now, is_paused: false, until: now + self.grace };
        let Waiting { silent_since, is_paused, until } = self.waiting.get_or_insert(first);
        if now >= *until {
            *is_paused = !*is_paused;
            let pause = ((now - *silent_since) / 2).clamp(SHORTEST_PAUSE, LONGEST_PAUSE);
            *until = now + if *is_paused { pause } else { SHORTEST_RUN };
        }
        *until - now
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const GRACE: Duration = Duration::from_millis(25);

    /// The share of a minute for which a producer runs, if its broker answers at this interval.
    fn running_share(interval_ms: u32) -> f64 {
        let (mut pacer, began) = (Pacer::new(GRACE), Instant::now());
        let is_running = |&ms: &u32| {
            let now = began + Duration::from_millis(ms.into());
            if ms.is_multiple_of(interval_ms) {
                pacer.answered(now, 100);
            }
            pacer.advance(now);
            !pacer.is_paused()
        };
        (0..60_000).filter(is_running).count() as f64 / 60_000.0
    }

    #[test]
    fn a_quick_broker_s_producer_is_never_paused_and_a_slow_one_s_nearly_always() {
        assert!(running_share(24) >= 1.0);
        assert!(running_share(200) < 0.1);
        assert!((0.001..0.01).contains(&running_share(u32::MAX)));
    }

    #[test]
    fn a_producer_that_has_been_idle_gets_its_grace_again() {
        let (mut pacer, began) = (Pacer::new(GRACE), Instant::now());
        pacer.advance(began);
        pacer.advance(began + GRACE);
        assert!(pacer.is_paused());

        pacer.answered(began + 2 * GRACE, 0);

        assert_eq!((pacer.advance(began + 9 * GRACE), pacer.is_paused()), (GRACE, false));
    }
}
