//! Protocol violations that end a session.

use std::fmt;

use jiter::JiterErrorType;
use polybolt_core::printable;
use polybolt_core::value::ValueError;

/// A bad tuple can be one byte long, yet it costs the host a whole message, so their number is limited.
pub(super) const MAX_RUNS: usize = 1 << 18;

pub(super) const USE_STDERR: &str =
    "standard output is for the protocol alone, so print to stderr instead";

/// A protocol violation after which no output of that process can be trusted.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum WireError {
    /// Output that is not a message at all, such as a stray print.
    #[error("wrote {bytes}, which is not a message: {cause}; {USE_STDERR}")]
    NotAMessage {
        /// The rule that it breaks.
        #[source]
        cause: MessageError,
        /// The start of what the child wrote.
        bytes: Quote,
    },
    /// A message that parses, but breaks a rule of its dialect.
    #[error("wrote the message {bytes}, in which {cause}")]
    Malformed {
        /// The rule that it breaks.
        #[source]
        cause: MessageError,
        /// The start of what the child wrote.
        bytes: Quote,
    },
    /// A message over `max_frame_bytes`.
    #[error(
        "wrote a message of at least {length} bytes, over the max_frame_bytes of {limit}; it starts {bytes}"
    )]
    TooLong {
        /// Its size in bytes, as far as it is known.
        length: usize,
        /// The value of `max_frame_bytes`.
        limit: usize,
        /// The start of what the child wrote.
        bytes: Quote,
    },
    /// The output ended partway through this message.
    #[error("closed its output in the middle of the message {0}")]
    Truncated(Quote),
    /// The child answered a JSON handshake in msgpack.
    #[error("speaks msgpack, but was greeted in JSON: set `serializer: msgpack` on this component")]
    SpeaksMsgpack,
    /// The child wrote JSON after a msgpack handshake.
    #[error("speaks JSON, but was greeted in msgpack: set `serializer: json` on this component")]
    SpeaksJson,
    /// The answer to the handshake chose something that was not offered.
    #[error("chose the {what} {chosen}, but the host offered only {offered}")]
    NotOffered {
        /// `version` or `codec`.
        what: &'static str,
        /// The child's choice, quoted if it is text.
        chosen: String,
        /// The allowed choices, joined by "and".
        offered: String,
    },
    /// A message other than a log, an error or a metric came before the answer to the handshake.
    #[error("wrote {0} before answering the handshake with its pid")]
    NoPid(Quote),
}

/// What is wrong with one frame or message.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum MessageError {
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

impl MessageError {
    /// Makes the session's error, quoting the message.
    pub(super) fn of(self, message: &[u8]) -> WireError {
        let bytes = Quote::of(message);
        match self {
            Self::Shape { .. } | Self::TooManyRuns | Self::NoEnd => {
                WireError::Malformed { cause: self, bytes }
            }
            _ => WireError::NotAMessage { cause: self, bytes },
        }
    }
}

impl From<ValueError> for MessageError {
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

    /// Escapes the first 200 bytes, and marks the cut if there are more.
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
