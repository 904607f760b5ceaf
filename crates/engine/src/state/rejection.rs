//! Why the host will not take a tuple into a bolt's state, or a turn's result.

use crate::time::shown;

/// A key, an entry's key, a distinct value or a name may be this long.
pub const MAX_KEY_BYTES: usize = 16 << 10;

/// Its text is the error of a dead letter.
#[derive(Debug, Clone, thiserror::Error)]
#[allow(missing_docs)]
pub enum Rejection {
    #[error("`{column}` cannot take {value}: it needs {needs}")]
    WrongType { column: String, value: String, needs: &'static str },
    #[error("`{0}` would overflow 64 bits")]
    Overflow(String),
    #[error("{what} would take {bytes} bytes, and the limit is {limit}")]
    TooLarge { what: &'static str, bytes: usize, limit: usize },
    #[error("it is late: its time is {}, and the watermark was {}", shown(*.time), shown(*.watermark))]
    Late { time: i64, watermark: i64 },
    #[error(
        "it set the timer `{0}` again for a time that is not later, so that would fire for ever"
    )]
    Loop(String),
    /// The turn is made again with so many calls, and is not charged.
    #[error("it set a timer that is due after {0} of its calls")]
    Overtaken(usize),
    #[error("it used `{0}` both as a list and as a map")]
    TwoKinds(String),
    #[error("it emitted on the stream `{0}`, which is not among its declared `outputs`")]
    Stream(String),
    #[error("it emitted {values} values on the stream `{stream}`, whose fields are [{fields}]")]
    Fields { values: usize, stream: String, fields: String },
    #[error("it broke the protocol of turns: {0}")]
    Protocol(&'static str),
}

impl Rejection {
    #[inline]
    pub(crate) fn check_size(what: &'static str, bytes: usize, limit: usize) -> Result<(), Self> {
        if bytes > limit { Err(Self::TooLarge { what, bytes, limit }) } else { Ok(()) }
    }
}
