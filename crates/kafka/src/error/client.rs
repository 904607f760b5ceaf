//! The causes of a Kafka client's errors: its properties, its connections, or the client itself.

use std::collections::BTreeMap;
use std::io;
use std::path::PathBuf;
use std::sync::Arc;

use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};

use super::token::TokenError;

/// What is wrong with a client's properties.
#[derive(Debug, thiserror::Error)]
pub enum PropertyError {
    /// Only librdkafka's text is kept, because its typed error holds the property's value, which may be a secret.
    #[error("{0}")]
    Rejected(String),
    #[error("{property}: cannot read {}: {source}", path.display())]
    UnreadableFile { property: &'static str, path: PathBuf, source: io::Error },
    #[error("OAUTHBEARER needs tokens: add `oauth: {{command: […]}}` beside `properties`")]
    NoTokenCommand,
}

/// Where Kafka cannot be reached, and why.
#[derive(Debug, thiserror::Error)]
pub enum OutageCause {
    #[error("{brokers}: no answer")]
    NoAnswer { brokers: String },
    /// The last failure of each `host:port`, in librdkafka's words.
    #[error("{}", list_failures(.0))]
    Connections(BTreeMap<String, String>),
    #[error("{brokers}: there is no valid token, because {failure}")]
    TokenExpired {
        brokers: String,
        #[source]
        failure: Arc<TokenError>,
    },
    #[error("{brokers}: the token command `{program}` has not finished")]
    TokenPending { brokers: String, program: String },
}

fn list_failures(failures: &BTreeMap<String, String>) -> String {
    let failures = failures.iter().map(|(address, cause)| format!("{address}: {cause}"));
    failures.collect::<Vec<_>>().join("; and at ")
}

/// Why a client can no longer be used.
#[derive(Debug, thiserror::Error)]
pub enum ClientFailure {
    /// A call that needs no broker has failed, such as an assignment.
    #[error(transparent)]
    Call(ClientError),
    /// librdkafka has raised a fatal error.
    #[error("{reason}")]
    Fatal {
        #[source]
        code: Code,
        reason: String,
    },
    /// An outage lasted too long. This is the text of its last report.
    #[error("{0}")]
    Outage(String),
}
