//! Why a client's connections have failed.
//!
//! A call to an unreachable broker only times out. The cause, with its host and port, comes separately in librdkafka's
//! errors and log lines. It is kept here until a failed call has to be explained.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use polybolt_connector::lock;
use polybolt_core::scrub;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};

use crate::error::{KafkaError, OutageCause};
use crate::error_text::{
    is_about_a_certificate, is_certificate_alert, is_closed_by_peer, is_connection_failure,
    is_interrupted_sign_in, is_request_timeout, split_failure,
};
use crate::oauth::TokenRefresher;

const PROTOCOL_ADVICE: &str = " (if this lasts, check that security.protocol suits the listener)";
const CERTIFICATE_ADVICE: &str = " (the broker wants a client certificate that it trusts: \
    check ssl.certificate.location and ssl.key.location)";

/// The recent failures of one client's connections.
pub struct Health {
    brokers: String,
    tokens: OnceLock<Arc<TokenRefresher>>,
    failures: Mutex<Failures>,
}

#[derive(Default)]
struct Failures {
    /// The last failure of each `host:port`.
    causes: BTreeMap<String, String>,
    /// The address and the cause of the last failure to authenticate.
    auth_failure: Option<(String, String)>,
    has_new_failure: bool,
    has_answered: bool,
}

impl Health {
    pub fn new(brokers: &str) -> Self {
        Self { brokers: brokers.to_owned(), tokens: OnceLock::new(), failures: Mutex::default() }
    }

    /// Notes where the client's tokens come from, since a missing token can explain a failure.
    pub fn set_token_refresher(&self, refresher: Arc<TokenRefresher>) {
        self.tokens.get_or_init(|| refresher);
    }

    /// Waits for the first run of the token command, if there is one. That has its own time limit.
    pub fn await_token_command(&self) {
        if let Some(refresher) = self.tokens.get() {
            refresher.await_first_run();
        }
    }

    pub fn awaits_first_token(&self) -> bool {
        self.tokens.get().is_some_and(|refresher| refresher.is_in_first_run())
    }

    fn token_error(&self) -> Option<KafkaError> {
        self.tokens.get()?.token_error(&self.brokers)
    }

    pub fn handle_log(&self, facility: &str, line: &str) {
        tracing::debug!("librdkafka: {facility} {line}");
        if is_connection_failure(facility) {
            self.record_failure(line);
        }
    }

    pub fn handle_error(&self, error: &ClientError, reason: &str) {
        tracing::debug!("librdkafka: {reason}");
        match error.rdkafka_error_code() {
            // An expired token counts as an outage of the token command. The next good token ends it.
            Some(Code::Authentication) if self.token_error().is_some() => {
                self.record_failure(reason)
            }
            Some(Code::Authentication) if is_interrupted_sign_in(reason) => {
                self.record_failure(reason)
            }
            Some(Code::Authentication) => self.record_auth_failure(reason),
            Some(Code::SSL) if is_about_a_certificate(reason) => self.record_auth_failure(reason),
            Some(Code::BrokerTransportFailure | Code::Resolve | Code::SSL) => {
                self.record_failure(reason)
            }
            _ => lock(&self.failures).has_new_failure = true,
        }
    }

    fn record_failure(&self, failure: &str) {
        // Under TLS 1.3 the broker refuses a client's certificate after the handshake, so it looks like a broken
        // connection.
        if is_certificate_alert(failure) {
            self.record_auth_failure(failure);
        }
        let mut failures = lock(&self.failures);
        failures.has_new_failure = true;
        if let Some((address, cause)) = split_failure(failure) {
            // A listener for another security protocol just hangs up.
            let suspects_protocol = !failures.has_answered && is_closed_by_peer(cause);
            let advice = if suspects_protocol { PROTOCOL_ADVICE } else { "" };
            failures.causes.insert(address.to_owned(), to_keep(cause, advice));
        }
    }

    fn record_auth_failure(&self, failure: &str) {
        let (address, cause) = split_failure(failure).unwrap_or((&self.brokers, failure));
        let advice = if is_certificate_alert(cause) { CERTIFICATE_ADVICE } else { "" };
        lock(&self.failures).auth_failure = Some((address.to_owned(), to_keep(cause, advice)));
    }

    /// Whether anything went wrong since this was last asked.
    pub fn take_new_failure(&self) -> bool {
        std::mem::take(&mut lock(&self.failures).has_new_failure)
    }

    /// Whether more is known than that the broker is slow.
    pub fn knows_a_cause(&self) -> bool {
        // These follow from our own timeouts, so the broker may be only slow.
        let is_ours = |cause: &String| is_request_timeout(cause) || is_interrupted_sign_in(cause);
        self.token_error().is_some() || !lock(&self.failures).causes.values().all(is_ours)
    }

    /// Whether the broker is merely slow, or has hung up and has not refused a new connection.
    pub fn may_answer_soon(&self) -> bool {
        let may_pass = |cause: &String| {
            is_request_timeout(cause) || is_interrupted_sign_in(cause) || is_closed_by_peer(cause)
        };
        self.token_error().is_none() && lock(&self.failures).causes.values().all(may_pass)
    }

    /// Whether the client cannot sign in, which no wait for an answer will cure.
    pub fn is_refused(&self) -> bool {
        !self.diagnose().is_outage()
    }

    /// Forgets old causes, once Kafka has answered.
    pub fn clear(&self) {
        let mut failures = lock(&self.failures);
        failures.causes.clear();
        failures.auth_failure = None;
        failures.has_answered = true;
    }

    /// Why Kafka does not answer, as far as is known.
    pub fn diagnose(&self) -> KafkaError {
        if let Some(error) = self.token_error() {
            return error;
        }
        let failures = lock(&self.failures);
        if let Some((address, cause)) = failures.auth_failure.clone() {
            return KafkaError::Authentication { address, cause };
        }
        KafkaError::Unreachable(if failures.causes.is_empty() {
            OutageCause::NoAnswer { brokers: self.brokers.clone() }
        } else {
            OutageCause::Connections(failures.causes.clone())
        })
    }

    /// The error for a failed call. `action` completes "cannot …", as in "read the offsets".
    pub fn explain(&self, action: &str, code: Code) -> KafkaError {
        match code {
            Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::BrokerTransportFailure
            | Code::AllBrokersDown
            | Code::Resolve
            | Code::SSL
            | Code::Authentication
            | Code::WaitingForCoordinator => self.diagnose(),
            code => {
                KafkaError::Kafka { action: action.to_owned(), brokers: self.brokers.clone(), code }
            }
        }
    }

    pub fn missing(&self, topic: &str) -> KafkaError {
        KafkaError::MissingTopic { topic: topic.to_owned(), brokers: self.brokers.clone() }
    }
}

pub fn code_of(error: &ClientError) -> Code {
    error.rdkafka_error_code().unwrap_or(Code::Fail)
}

/// A cause may be shown long after a token that it quotes has been unregistered, so it is scrubbed now.
fn to_keep(cause: &str, advice: &str) -> String {
    scrub(cause) + advice
}
