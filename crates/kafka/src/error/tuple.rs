use std::sync::Arc;

use polybolt_formats::WriteError;

use super::KafkaError;

/// Why a tuple can never become a record.
#[derive(Debug, thiserror::Error)]
pub enum TupleError {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("the field for the record's {part} must hold {wanted}, not this {found}")]
    Field { part: &'static str, wanted: &'static str, found: &'static str },
    /// The topic that it names could not be used a moment ago.
    #[error(transparent)]
    BlockedTopic(Arc<KafkaError>),
    #[error("a sink writes to at most {0} topics")]
    TooManyTopics(usize),
    #[error("{0:?} is not the name of a topic")]
    BadTopicName(String),
}
