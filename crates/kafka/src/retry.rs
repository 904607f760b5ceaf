//! Retries a request to Kafka until it is answered.

use std::collections::BTreeSet;
use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use polybolt_connector::{Backoff, ConnectorEvent, Events, retry};

use crate::error::{KafkaError, Result};
use crate::health::Health;
use crate::wait::{SHORTEST_TIMEOUT, Timeouts};

/// The pauses are short, because most requests that fail have already waited out a timeout.
const BACKOFF: Backoff = Backoff::new(Duration::from_millis(60), Duration::from_millis(250));
/// Trouble shorter than this, such as a coordinator being chosen, is not reported.
const QUIET_PERIOD: Duration = Duration::from_millis(900);
/// The same while the token command runs for the first time, which may be slow.
const QUIET_PERIOD_FOR_TOKEN: Duration = Duration::from_secs(5);
/// A topic that was created a moment ago, perhaps by our own asking, may not be known to every broker yet.
const MISSING_TOPIC_WAIT: Duration = Duration::from_secs(2);

/// When the wait for a missing topic began. By default it begins when the topic is first found missing.
#[derive(Default, Clone, Copy)]
pub struct TopicWait(Option<Instant>);

impl TopicWait {
    /// One wait for many topics, so that their waits do not add up.
    ///
    /// Each topic is requested first, because that may be what creates it.
    pub fn shared<T>(
        topics: &BTreeSet<String>,
        mut request: impl FnMut(&str, Duration) -> Result<T>,
    ) -> Self {
        let is_unanswered =
            |topic: &String| request(topic, SHORTEST_TIMEOUT).is_err_and(|it| it.is_outage());
        let were_asked = topics.len() > 1 && !topics.iter().any(is_unanswered);
        Self(were_asked.then(Instant::now))
    }
}

/// Whoever waits for Kafka. It hears of outages, and says when to stop waiting.
pub trait Waiter: Send {
    fn outage(&self, error: &KafkaError);

    fn recovered(&self);

    /// Fails once there is no more reason to wait.
    fn check(&mut self) -> Result<()>;

    /// Retries a request until Kafka answers or [`check`](Self::check) fails.
    fn retry_request<T>(
        &mut self,
        health: &Health,
        request: impl FnMut(Duration) -> Result<T>,
    ) -> Result<T> {
        self.retry_request_with(TopicWait::default(), health, request)
    }

    fn retry_request_with<T>(
        &mut self,
        topic_wait: TopicWait,
        health: &Health,
        request: impl FnMut(Duration) -> Result<T>,
    ) -> Result<T> {
        let answer = self.await_answer(topic_wait, health, request)?;
        self.recovered();
        Ok(answer)
    }

    /// Like [`retry_request`](Self::retry_request), but an answer does not end the outage.
    fn await_answer<T>(
        &mut self,
        topic_wait: TopicWait,
        health: &Health,
        request: impl FnMut(Duration) -> Result<T>,
    ) -> Result<T> {
        self.check()?;
        let mut checked = Ok(());
        let keep_trying = |outage: Option<&KafkaError>| {
            if let Some(error) = outage {
                self.outage(error);
            }
            checked = self.check();
            checked.is_ok()
        };
        let answer = retry_request_with(topic_wait, health, request, keep_trying);
        checked.and(answer)
    }
}

/// Waits for as long as an outage lasts, and reports it.
pub struct Patient<'a, E>(pub &'a Events<E>);

impl<E: ConnectorEvent> Waiter for Patient<'_, E> {
    fn outage(&self, error: &KafkaError) {
        self.0.outage(error);
    }

    fn recovered(&self) {
        self.0.recovered();
    }

    fn check(&mut self) -> Result<()> {
        Ok(())
    }
}

/// Calls `request` with a timeout until it succeeds, fails for good, or `keep_trying` returns false.
///
/// `keep_trying` is called between attempts and [during them](Timeouts::attempt). It is given the outage once that has
/// lasted long enough to report.
pub fn retry_request<T>(
    health: &Health,
    request: impl FnMut(Duration) -> Result<T>,
    keep_trying: impl FnMut(Option<&KafkaError>) -> bool + Send,
) -> Result<T> {
    retry_request_with(TopicWait::default(), health, request, keep_trying)
}

/// [`retry_request`], with a wait for a missing topic that may have begun already.
fn retry_request_with<T>(
    TopicWait(mut missing_since): TopicWait,
    health: &Health,
    mut request: impl FnMut(Duration) -> Result<T>,
    mut keep_trying: impl FnMut(Option<&KafkaError>) -> bool + Send,
) -> Result<T> {
    let began = Instant::now();
    let mut timeouts = Timeouts::default();
    let quiet = || if health.awaits_first_token() { QUIET_PERIOD_FOR_TOKEN } else { QUIET_PERIOD };
    retry(BACKOFF, || {
        let mut is_wanted = true;
        let keep_waiting = |waited| {
            let outage = (waited >= quiet()).then(|| health.diagnose());
            is_wanted = keep_trying(outage.as_ref().filter(|error| error.is_outage()));
            is_wanted
        };
        let error = match timeouts.attempt(health, &mut request, keep_waiting) {
            Ok(answer) => {
                health.clear();
                return ControlFlow::Break(Ok(answer));
            }
            Err(error) => error,
        };
        let may_appear = matches!(error, KafkaError::MissingTopic { .. })
            && missing_since.get_or_insert_with(Instant::now).elapsed() < MISSING_TOPIC_WAIT;
        let outage = (!may_appear && began.elapsed() >= quiet()).then_some(&error);
        if !(may_appear || error.is_outage()) || !is_wanted || !keep_trying(outage) {
            return ControlFlow::Break(Err(error));
        }
        ControlFlow::Continue(())
    })
}
