//! Event time: each partition's watermark, what a tuple carries of it, and a bolt's watermark.

mod clock;
mod lead;
mod mark;

pub use self::clock::{advance, watermark};
pub use self::lead::Lead;
pub use self::mark::{Mark, Marks};

use std::time::Duration;

/// Event times are held within this of the epoch, so that no sum of a time and a span overflows.
pub const TIME_LIMIT: i64 = 1 << 52;

pub fn millis(span: Duration) -> i64 {
    span.as_millis().min(TIME_LIMIT as u128) as i64
}

/// An event time, for people.
pub fn shown(time_ms: i64) -> String {
    jiff::Timestamp::from_millisecond(time_ms).map_or(time_ms.to_string(), |time| time.to_string())
}
