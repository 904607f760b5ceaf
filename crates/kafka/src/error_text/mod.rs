//! What only the text of a librdkafka or OpenSSL message reveals. Every other error is told by its code.
//!
//! A new version of either library may change these words. So the tests make the real libraries say each phrase.

#[cfg(test)]
mod tests;

use rdkafka::types::RDKafkaRespErr;

use crate::native::describe_code;

/// Whether a log line of this facility reports a failed connection. Some of those never come as errors.
pub fn is_connection_failure(facility: &str) -> bool {
    facility == "FAIL"
}

/// The address and the cause in `ssl://host:9093/1: Connect to … failed: CAUSE (after 2ms in state CONNECT)`.
pub fn split_failure(failure: &str) -> Option<(&str, &str)> {
    let (mut broker, mut cause) = failure.split_once(": ")?;
    // A coordinator's line begins with its role, such as `GroupCoordinator`, and has the address next.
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

/// Whether a connection that was in use has failed, as opposed to an attempt to connect.
pub fn was_connected(failure: &str) -> bool {
    failure.contains(" in state UP")
}

/// Whether the other end hung up. Its code is the same as for any other broken connection.
pub fn is_closed_by_peer(failure: &str) -> bool {
    failure.contains("closed by peer")
}

/// Whether the client itself dropped the connection, because its requests had timed out.
pub fn is_request_timeout(failure: &str) -> bool {
    failure.contains("request(s) timed out")
}

/// Whether a sign-in was cut off before the broker answered.
///
/// librdkafka reports this under the same code as wrong credentials, and quotes the text of the real code.
pub fn is_interrupted_sign_in(failure: &str) -> bool {
    [RDKafkaRespErr::RD_KAFKA_RESP_ERR__TRANSPORT, RDKafkaRespErr::RD_KAFKA_RESP_ERR__TIMED_OUT]
        .into_iter()
        .any(|code| failure.contains(&describe_code(code)))
}

/// Whether a TLS failure is about either side's certificate. All TLS failures share one code.
pub fn is_about_a_certificate(failure: &str) -> bool {
    failure.contains("certificate")
}

/// Whether the broker refused our certificate, or the lack of one. These are OpenSSL's words.
pub fn is_certificate_alert(failure: &str) -> bool {
    let alert = failure.split_once(" alert ").map_or("", |(_, alert)| alert);
    alert.contains("certificate") || alert.starts_with("unknown ca")
}

/// Whether the reason why a client could not be created is about this property. Such a failure has no code.
pub fn names_property(reason: &str, property: &str) -> bool {
    reason.contains(property)
}

/// Removes the value from `Invalid value "VALUE" for configuration property "NAME"`. Other text stays as it is.
pub fn without_value(reason: &str) -> String {
    match (reason.split_once(" value \""), reason.rsplit_once("\" for configuration")) {
        (Some((start, _)), Some((_, end))) => format!("{start} value for configuration{end}"),
        _ => reason.to_owned(),
    }
}
