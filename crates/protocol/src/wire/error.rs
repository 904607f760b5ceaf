use std::fmt;

use jiter::JiterErrorType;
use polybolt_core::printable;
use polybolt_core::value::ValueError;

use super::run::MAX_RUNS;

pub(super) const USE_STDERR: &str =
    "standard output is for the protocol alone, so print to stderr instead";

/// A breach of the protocol after which nothing from that process can be trusted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum WireError {
    #[error("wrote {bytes}, which is not a message: {fault}; {USE_STDERR}")]
    Junk {
        #[source]
        fault: Fault,
        bytes: Quote,
    },
    #[error("wrote the message {bytes}, in which {fault}")]
    Malformed {
        #[source]
        fault: Fault,
        bytes: Quote,
    },
    #[error(
        "wrote a message of at least {length} bytes, over the max_frame_bytes of {limit}; it starts {bytes}"
    )]
    TooLong { length: usize, limit: usize, bytes: Quote },
    #[error("closed its output in the middle of the message {0}")]
    Truncated(Quote),
    #[error("speaks msgpack, but was greeted in JSON: set `serializer: msgpack` on this component")]
    SpeaksMsgpack,
    #[error("speaks JSON, but was greeted in msgpack: set `serializer: json` on this component")]
    SpeaksJson,
    #[error("chose the {what} {chosen}, but the host offered only {offered}")]
    NotOffered { what: &'static str, chosen: String, offered: String },
    #[error("wrote {0} before answering the handshake with its pid")]
    NoPid(Quote),
}

/// What is wrong with one frame or message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum Fault {
    #[error("invalid JSON ({0})")]
    Json(JiterErrorType),
    #[error(transparent)]
    Msgpack(ValueError),
    #[error("it is not a map")]
    NotMap,
    #[error("more bytes follow the map")]
    Trailing,
    #[error("a frame starts with its length")]
    NoLength,
    #[error("the line `end` is missing between two messages")]
    NoEnd,
    #[error("`{key}` must be {expected}")]
    Shape { key: &'static str, expected: &'static str },
    #[error("there are more than {MAX_RUNS} runs and bad tuples")]
    TooManyRuns,
}

impl Fault {
    /// The error for a message that has this fault.
    pub(super) fn of(self, message: &[u8]) -> WireError {
        let bytes = Quote::of(message);
        match self {
            Self::Shape { .. } | Self::TooManyRuns | Self::NoEnd => {
                WireError::Malformed { fault: self, bytes }
            }
            _ => WireError::Junk { fault: self, bytes },
        }
    }
}

impl From<ValueError> for Fault {
    fn from(error: ValueError) -> Self {
        match error {
            ValueError::Json(error) => Self::Json(error.error_type),
            other => Self::Msgpack(other),
        }
    }
}

/// The start of what a child wrote, escaped so that it is safe on a terminal.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Quote(String);

impl Quote {
    const LONGEST: usize = 200;

    /// Quotes `bytes`.
    pub fn of(bytes: &[u8]) -> Self {
        let mut quote = String::new();
        for chunk in bytes[..bytes.len().min(Self::LONGEST)].utf8_chunks() {
            quote += &printable(chunk.valid());
            quote.extend(chunk.invalid().escape_ascii().map(char::from));
        }
        if bytes.len() > Self::LONGEST {
            quote.push('…');
        }
        Self(quote)
    }
}

impl fmt::Display for Quote {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "`{}`", self.0)
    }
}
