use polybolt_core::value::ValueError;

use crate::reader::ReadError;

/// Why a record gives no tuple.
#[derive(Debug, thiserror::Error)]
pub enum DecodeError {
    #[error("the {0} is not valid UTF-8")]
    NotUtf8(&'static str),
    #[error("cannot decode the {0}: {1}")]
    Json(&'static str, #[source] ValueError),
    #[error("cannot decode the {0}: {1}")]
    Schema(&'static str, #[source] ReadError),
    #[error("cannot decode the {side}: it is {found}, and the spout picks from {wanted}")]
    Shape { side: &'static str, found: &'static str, wanted: &'static str },
    #[error(
        "it has no `{0}`, so `delete_when` would take it for a tombstone. Correct the pick, or for \
         change events use `format: {{debezium: …}}`"
    )]
    LikeTombstone(String),
    #[error("the event time is {0:.80}, which is neither epoch milliseconds nor an RFC 3339 time")]
    EventTime(String),
}
