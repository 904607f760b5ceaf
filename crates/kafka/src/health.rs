//! What a client has heard of its connections.
//!
//! A call to a broker that is away only times out. The cause, with its host and port, comes separately as
//! librdkafka's errors and log lines, and is kept here until a call needs explaining.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use polybolt_connector::lock;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};

use crate::error::KafkaError;
use crate::oauth::Keeper;

const PROTOCOL_ADVICE: &str = " (if this lasts, check that security.protocol suits the listener)";
const CERTIFICATE_ADVICE: &str = " (the broker wants a client certificate that it trusts: \
    check ssl.certificate.location and ssl.key.location)";

pub struct Health {
    brokers: String,
    tokens: OnceLock<Arc<Keeper>>,
    heard: Mutex<Heard>,
}

#[derive(Default)]
struct Heard {
    /// The last failure of each `host:port`.
    causes: BTreeMap<String, String>,
    refusal: Option<String>,
    is_news: bool,
    has_answered: bool,
}

impl Health {
    pub fn new(brokers: &str) -> Self {
        let (tokens, heard) = Default::default();
        Self { brokers: brokers.to_owned(), tokens, heard }
    }

    /// The client signs in with this keeper's tokens.
    pub fn rely_on(&self, keeper: Arc<Keeper>) {
        self.tokens.get_or_init(|| keeper);
    }

    /// Waits for the first run of the token command, if there is one. That has its own time limit.
    pub fn await_token_command(&self) {
        self.tokens.get().inspect(|keeper| keeper.await_first_run());
    }

    pub fn awaits_first_token(&self) -> bool {
        self.tokens.get().is_some_and(|keeper| keeper.is_in_first_run())
    }

    fn lack_of_token(&self) -> Option<KafkaError> {
        self.tokens.get()?.lack(&self.brokers)
    }

    pub fn hear_log(&self, facility: &str, line: &str) {
        tracing::debug!("librdkafka: {facility} {line}");
        if facility == "FAIL" {
            self.note(line);
        }
    }

    pub fn hear_error(&self, error: &ClientError, reason: &str) {
        tracing::debug!("librdkafka: {reason}");
        match error.rdkafka_error_code() {
            // An expired token is an outage of its command, which the next one ends.
            Some(Code::Authentication) if self.lack_of_token().is_some() => self.note(reason),
            Some(Code::Authentication) if is_broken_off(reason) => self.note(reason),
            Some(Code::Authentication) => self.note_refusal(reason),
            Some(Code::SSL) if reason.contains("certificate") => self.note_refusal(reason),
            Some(Code::BrokerTransportFailure | Code::Resolve | Code::SSL) => self.note(reason),
            _ => lock(&self.heard).is_news = true,
        }
    }

    fn note(&self, failure: &str) {
        // Under TLS 1.3 the verdict on a client's certificate comes after the handshake, as a broken connection.
        if is_certificate_alert(failure) {
            self.note_refusal(failure);
        }
        let mut heard = lock(&self.heard);
        heard.is_news = true;
        if let Some((address, cause)) = split_failure(failure) {
            // A listener of another kind just hangs up.
            let suspect = !heard.has_answered && cause.contains("closed by peer");
            let advice = if suspect { PROTOCOL_ADVICE } else { "" };
            heard.causes.insert(address.to_owned(), format!("{cause}{advice}"));
        }
    }

    fn note_refusal(&self, failure: &str) {
        let (address, cause) = split_failure(failure).unwrap_or((&self.brokers, failure));
        let advice = if is_certificate_alert(cause) { CERTIFICATE_ADVICE } else { "" };
        lock(&self.heard).refusal = Some(format!("{address}: {cause}{advice}"));
    }

    /// Whether anything went wrong since this was last asked.
    pub fn take_news(&self) -> bool {
        std::mem::take(&mut lock(&self.heard).is_news)
    }

    pub fn knows_a_cause(&self) -> bool {
        // These follow from our own timeouts, so the broker may be only slow.
        let is_ours =
            |cause: &String| cause.contains("request(s) timed out") || is_broken_off(cause);
        self.lack_of_token().is_some() || !lock(&self.heard).causes.values().all(is_ours)
    }

    /// Forgets old causes, once Kafka has answered.
    pub fn clear(&self) {
        let mut heard = lock(&self.heard);
        heard.causes.clear();
        heard.refusal = None;
        heard.has_answered = true;
    }

    /// Why Kafka does not answer, as far as is known.
    pub fn silence(&self) -> KafkaError {
        if let Some(lack) = self.lack_of_token() {
            return lack;
        }
        let heard = lock(&self.heard);
        if let Some(refusal) = &heard.refusal {
            return KafkaError::Authentication(refusal.clone());
        }
        let causes: Vec<_> = heard.causes.iter().map(|(at, why)| format!("{at}: {why}")).collect();
        KafkaError::Unreachable(if causes.is_empty() {
            format!("{}: no answer", self.brokers)
        } else {
            causes.join("; and at ")
        })
    }

    /// The error of a call that was to `action`.
    pub fn explain(&self, action: &str, code: Code) -> KafkaError {
        match code {
            Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::BrokerTransportFailure
            | Code::AllBrokersDown
            | Code::Resolve
            | Code::SSL
            | Code::Authentication
            | Code::WaitingForCoordinator => self.silence(),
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

/// Whether a sign-in got no verdict, which librdkafka reports under the same code as a refusal.
fn is_broken_off(failure: &str) -> bool {
    ["Local: Broker transport failure", "Local: Timed out"].iter().any(|end| failure.contains(end))
}

/// Whether the broker refused our certificate, or the lack of one, in OpenSSL's words.
fn is_certificate_alert(failure: &str) -> bool {
    let alert = failure.split_once(" alert ").map_or("", |(_, alert)| alert);
    alert.contains("certificate") || alert.starts_with("unknown ca")
}

/// The address and the cause in `ssl://host:9093/1: Connect to … failed: CAUSE (after 2ms in state CONNECT)`.
fn split_failure(failure: &str) -> Option<(&str, &str)> {
    let (mut broker, mut cause) = failure.split_once(": ")?;
    // A coordinator goes by its role first.
    if !broker.contains(':') {
        (broker, cause) = cause.split_once(": ")?;
    }
    let address = broker.rsplit("://").next()?.split('/').next()?;
    address.rsplit_once(':')?.1.parse::<u16>().ok()?;
    cause = cause.rsplit_once(" (after ").map_or(cause, |(cause, _)| cause);
    if cause.starts_with("Connect to ") {
        cause = cause.split_once(" failed: ").map_or(cause, |(_, cause)| cause);
    }
    Some((address, cause))
}
