//! Waiting for a broker that may be slow.
//!
//! A broker answers a connection's requests in order, so one that is sent again only queues behind the first. So a
//! request gets a long timeout. Meanwhile a second thread reports the outage, and ends the wait if nobody wants the
//! answer any more.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Condvar, Mutex, PoisonError};
use std::thread;
use std::time::{Duration, Instant};

use polybolt_connector::{lock, spawn};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::health::Health;

/// How often a wait looks at anything but its answer.
pub const STEP: Duration = Duration::from_millis(100);
/// For a client whose connections have failed. Its next request may find another broker.
pub const SHORTEST_TIMEOUT: Duration = Duration::from_secs(1);
/// For a broker that is only silent. It is librdkafka's `socket.timeout.ms`.
const SILENT_TIMEOUT: Duration = Duration::from_secs(60);
/// The most that `socket.timeout.ms` can be.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(300);

thread_local! {
    /// Set while the request that this thread is making is no longer wanted.
    static CANCELLED: Arc<AtomicBool> = Arc::default();
}

/// The timeouts of one request and its retries. Each that runs out doubles the next.
#[derive(Default)]
pub struct Timeouts {
    least: Duration,
}

impl Timeouts {
    /// Calls `request` with the next timeout.
    ///
    /// Once it has taken a [`STEP`], another thread calls `keep_waiting` at every step, with the time so far. If that
    /// returns false, the request's waits end as if they had timed out.
    pub fn attempt<T>(
        &mut self,
        health: &Health,
        request: impl FnOnce(Duration) -> T,
        mut keep_waiting: impl FnMut(Duration) -> bool + Send,
    ) -> T {
        let is_failing = health.knows_a_cause() || health.is_refused();
        let timeout = self.least.max(if is_failing { SHORTEST_TIMEOUT } else { SILENT_TIMEOUT });
        let (began, cancelled) = (Instant::now(), &CANCELLED.with(Arc::clone));
        let (under_way, ended) = mpsc::channel::<()>();
        let watch = move || {
            while ended.recv_timeout(STEP) == Err(RecvTimeoutError::Timeout) {
                if !keep_waiting(began.elapsed()) {
                    return cancelled.store(true, Ordering::Relaxed);
                }
            }
        };
        let answer = thread::scope(|scope| {
            // If no thread can be started, the request still ends at its timeout.
            let _ = thread::Builder::new().name("kafka wait".to_owned()).spawn_scoped(scope, watch);
            let _under_way = under_way;
            request(timeout)
        });
        cancelled.store(false, Ordering::Relaxed);
        // The end of the scope may have used up a wake-up that was meant for the caller.
        thread::current().unpark();
        if began.elapsed() >= timeout {
            self.least = LONGEST_TIMEOUT.min(2 * timeout);
        }
        answer
    }
}

/// Whether a wait is over: its time is up, or its [attempt](Timeouts::attempt) is no longer wanted.
pub fn is_over(deadline: Instant) -> bool {
    Instant::now() >= deadline || CANCELLED.with(|cancelled| cancelled.load(Ordering::Relaxed))
}

/// Makes one of librdkafka's blocking calls on a thread of its own, which is left behind if the wait ends first.
///
/// `serve` polls the client, so that its errors reach `health`. The wait ends early if a connection fails. The answer
/// must hold nothing of the client's, since it may outlive it.
pub fn for_call<T: Send + 'static>(
    health: &Health,
    timeout: Duration,
    serve: impl Fn(),
    call: impl FnOnce() -> Result<T, Code> + Send + 'static,
) -> Result<T, Code> {
    let (began, was_failing) = (Instant::now(), health.knows_a_cause());
    // A channel would use up the wake-ups of a thread that sleeps by parking.
    let slot = Arc::new((Mutex::new(None), Condvar::new()));
    let theirs = slot.clone();
    let started = spawn("kafka call", move || {
        let answer = call();
        *lock(&theirs.0) = Some(answer);
        theirs.1.notify_one();
    });
    started.map_err(|_| Code::CriticalSystemResource)?;
    loop {
        let waited = slot.1.wait_timeout_while(lock(&slot.0), STEP, |answer| answer.is_none());
        let answer = waited.unwrap_or_else(PoisonError::into_inner).0.take();
        if let Some(answer) = answer {
            return answer;
        }
        serve();
        let has_failed = || health.is_refused() || (!was_failing && health.knows_a_cause());
        if is_over(began + timeout) || (began.elapsed() >= SHORTEST_TIMEOUT && has_failed()) {
            return Err(Code::OperationTimedOut);
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn failing() -> Health {
        let health = Health::new("a:1");
        health.handle_log("FAIL", "a:1/1: Disconnected (after 3ms in state UP)");
        health
    }

    /// A call that returns only when `hold` is dropped.
    fn stuck(health: &Health, timeout: Duration, hold: mpsc::Receiver<()>) -> Result<(), Code> {
        for_call(health, timeout, || (), move || hold.recv().map_err(|_| Code::Fail))
    }

    #[test]
    fn a_request_that_is_no_longer_wanted_ends_and_the_next_waits_again() {
        let (health, mut timeouts) = (Health::new("a:1"), Timeouts::default());
        let (_hold, held) = mpsc::channel();
        let began = Instant::now();
        let answer = timeouts.attempt(&health, |timeout| stuck(&health, timeout, held), |_| false);
        assert!(answer == Err(Code::OperationTimedOut) && began.elapsed() < SILENT_TIMEOUT);

        let (release, held) = mpsc::channel();
        let answer_late = move |waited| waited < 3 * STEP || release.send(()).is_ok();
        let answer =
            timeouts.attempt(&health, |timeout| stuck(&health, timeout, held), answer_late);
        assert_eq!(answer, Ok(()));
    }

    #[test]
    fn timeouts_grow_although_an_old_failure_is_still_known() {
        let (health, mut timeouts) = (failing(), Timeouts::default());
        let mut next = |takes_it_all| {
            let request = |timeout| {
                thread::sleep(if takes_it_all { timeout } else { Duration::ZERO });
                timeout.as_secs()
            };
            timeouts.attempt(&health, request, |_| true)
        };

        assert_eq!([false, true, false].map(&mut next), [1, 1, 2]);
    }
}
