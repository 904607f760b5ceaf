//! The one loop by which a connector tries again after trouble that waiting may cure.

use std::ops::ControlFlow;
use std::thread;
use std::time::Duration;

/// Waits that double from one retry to the next, up to a limit.
#[derive(Debug, Clone, Copy)]
pub struct Backoff {
    next: Duration,
    longest: Duration,
    is_interruptible: bool,
}

impl Backoff {
    /// Begins at `first`, and stays at `longest` once it is there.
    pub const fn new(first: Duration, longest: Duration) -> Self {
        Self { next: first, longest, is_interruptible: false }
    }

    /// Lets an unpark of the thread cut a wait short, so that a command such as a close is seen at once.
    pub const fn interruptible(self) -> Self {
        Self { is_interruptible: true, ..self }
    }

    /// The next wait, less a random part of up to a half, so that hosts do not all retry at the same moment.
    fn next_wait(&mut self) -> Duration {
        let wait = self.next;
        self.next = self.longest.min(2 * wait);
        wait.mul_f64(1.0 - fastrand::f64() / 2.0)
    }
}

/// Calls `attempt` until it breaks, and sleeps between the calls.
pub fn retry<T>(mut backoff: Backoff, mut attempt: impl FnMut() -> ControlFlow<T>) -> T {
    loop {
        if let ControlFlow::Break(outcome) = attempt() {
            return outcome;
        }
        let wait = backoff.next_wait();
        if backoff.is_interruptible {
            thread::park_timeout(wait);
        } else {
            thread::sleep(wait);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn waits_double_up_to_the_longest_and_differ_from_one_another() {
        fastrand::seed(1);
        let mut backoff = Backoff::new(Duration::from_millis(100), Duration::from_millis(500));

        let waits = [100, 200, 400, 500, 500].map(|most_ms| {
            let (wait, most) = (backoff.next_wait(), Duration::from_millis(most_ms));
            assert!(most / 2 <= wait && wait <= most, "{wait:?} for {most:?}");
            wait
        });

        assert_ne!(waits[3], waits[4]);
    }

    #[test]
    fn an_unpark_cuts_an_interruptible_wait_short() {
        let minute = Duration::from_secs(60);
        let began = std::time::Instant::now();
        let mut outcomes = [ControlFlow::Continue(()), ControlFlow::Break(())].into_iter();

        retry(Backoff::new(minute, minute).interruptible(), || {
            thread::current().unpark();
            outcomes.next().unwrap()
        });

        assert!(began.elapsed() < minute / 2);
    }

    #[test]
    fn it_ends_with_the_first_attempt_that_breaks() {
        let mut attempts = 0;
        let outcome = retry(Backoff::new(Duration::ZERO, Duration::ZERO), || {
            attempts += 1;
            if attempts < 3 { ControlFlow::Continue(()) } else { ControlFlow::Break(attempts) }
        });
        assert_eq!((outcome, attempts), (3, 3));
    }
}
