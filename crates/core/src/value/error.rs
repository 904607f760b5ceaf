use jiter::{JiterError, JiterErrorType, JsonErrorType};

use super::{MAX_DEPTH, decimal};

/// Why some bytes are not a value.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum ValueError {
    #[error("the msgpack ends in the middle of a value")]
    Truncated,
    #[error("the byte 0xc1 is not msgpack")]
    Reserved,
    #[error("no msgpack ext type but the decimal is a value")]
    Ext,
    #[error("the text is not valid UTF-8")]
    NotUtf8,
    #[error("the text has a lone surrogate")]
    LoneSurrogate,
    #[error("a map's key is not text")]
    KeyNotText,
    #[error("a map has the key {0:?} twice")]
    DuplicateKey(String),
    #[error("lists and maps nest more than {MAX_DEPTH} deep")]
    TooDeep,
    #[error("a number is longer than {} characters", decimal::MAX_BYTES)]
    LongNumber,
    #[error("a decimal must hold a JSON number of at most {} characters", decimal::MAX_BYTES)]
    BadDecimal,
    #[error("$bytes must hold standard base64 with padding")]
    BadBytes,
    #[error("$float must hold \"NaN\", \"Infinity\" or \"-Infinity\"")]
    BadFloat,
    #[error("$map must hold an object")]
    BadMap,
    #[error("invalid JSON: {0}")]
    Json(#[source] Box<JiterError>),
}

impl From<JiterError> for ValueError {
    #[cold]
    fn from(error: JiterError) -> Self {
        match &error.error_type {
            JiterErrorType::JsonError(JsonErrorType::InvalidUnicodeCodePoint) => Self::NotUtf8,
            JiterErrorType::JsonError(JsonErrorType::RecursionLimitExceeded) => Self::TooDeep,
            JiterErrorType::JsonError(JsonErrorType::NumberOutOfRange) => Self::LongNumber,
            JiterErrorType::JsonError(
                JsonErrorType::LoneLeadingSurrogateInHexEscape
                | JsonErrorType::UnexpectedEndOfHexEscape,
            ) => Self::LoneSurrogate,
            _ => Self::Json(Box::new(error)),
        }
    }
}

/// The start of a key or number, short enough for an error.
pub fn excerpt(text: &[u8]) -> String {
    const LONGEST: usize = 60;
    match text.split_at_checked(LONGEST) {
        Some((start, [_, ..])) => format!("{}…", String::from_utf8_lossy(start)),
        _ => String::from_utf8_lossy(text).into_owned(),
    }
}
