//! Asking Kafka again until it answers.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use crate::error::{KafkaError, Result};
use crate::health::Health;

const FIRST_TIMEOUT: Duration = Duration::from_secs(1);
const LONGEST_TIMEOUT: Duration = Duration::from_secs(8);
const PAUSE: Duration = Duration::from_millis(50);
/// Trouble shorter than this, such as a coordinator being chosen, is not worth a word.
const QUIET_SPELL: Duration = Duration::from_millis(900);
/// Nor is a token command that takes this long to start.
const QUIET_TOKEN_SPELL: Duration = Duration::from_secs(5);
/// A topic that was created a moment ago, perhaps by our own asking, may not be known to every broker yet.
const TOPIC_GRACE: Duration = Duration::from_secs(2);

/// How long missing topics are waited for. By default it begins when one is first missed.
#[derive(Default, Clone, Copy)]
pub struct Grace(Option<Instant>);

impl Grace {
    /// One grace for many topics. Each is asked for first, which may be what creates it.
    pub fn shared<T>(
        topics: &BTreeSet<String>,
        mut ask: impl FnMut(&str, Duration) -> Result<T>,
    ) -> Self {
        let is_unanswered =
            |topic: &String| ask(topic, FIRST_TIMEOUT).is_err_and(|it| it.is_outage());
        let were_asked = topics.len() > 1 && !topics.iter().any(is_unanswered);
        Self(were_asked.then(Instant::now))
    }
}

/// Calls `ask` with a timeout until it succeeds, fails for good, or `go_on` says no.
///
/// `go_on` is given the outage, once it has lasted long enough to tell of.
pub fn persist<T>(
    health: &Health,
    ask: impl FnMut(Duration) -> Result<T>,
    go_on: impl FnMut(Option<&KafkaError>) -> bool,
) -> Result<T> {
    persist_within(Grace::default(), health, ask, go_on)
}

pub fn persist_within<T>(
    Grace(mut missing_since): Grace,
    health: &Health,
    mut ask: impl FnMut(Duration) -> Result<T>,
    mut go_on: impl FnMut(Option<&KafkaError>) -> bool,
) -> Result<T> {
    let began = Instant::now();
    let mut timeout = FIRST_TIMEOUT;
    loop {
        let error = match ask(timeout) {
            Ok(answer) => {
                health.clear();
                return Ok(answer);
            }
            Err(error) => error,
        };
        let may_appear = matches!(error, KafkaError::MissingTopic { .. })
            && missing_since.get_or_insert_with(Instant::now).elapsed() < TOPIC_GRACE;
        let quiet = if health.awaits_first_token() { QUIET_TOKEN_SPELL } else { QUIET_SPELL };
        let outage = Some(&error).filter(|_| !may_appear && began.elapsed() >= quiet);
        if !(may_appear || error.is_outage()) || !go_on(outage) {
            return Err(error);
        }
        // Silence with no cause may be a broker that is only slow.
        let slow = !health.knows_a_cause();
        timeout = if slow { LONGEST_TIMEOUT.min(2 * timeout) } else { FIRST_TIMEOUT };
        thread::sleep(PAUSE);
    }
}
