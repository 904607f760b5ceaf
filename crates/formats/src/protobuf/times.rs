//! `google.protobuf.Timestamp` as RFC 3339 text.
//!
//! jiff's own timestamps end a day before Protobuf's, whose last second often stands for "never".

use jiff::SignedDuration;
use jiff::civil::{DateTime, datetime};
use jiff::fmt::temporal::Pieces;

const EPOCH: DateTime = datetime(1970, 1, 1, 0, 0, 0, 0);

pub fn text(seconds: i64, nanos: i32) -> Option<String> {
    let span =
        SignedDuration::from_secs(seconds).checked_add(SignedDuration::from_nanos(nanos.into()))?;
    EPOCH.checked_add(span).ok().map(|time| format!("{time}Z"))
}

/// Seconds, and the nanoseconds after them.
pub fn parse(text: &str) -> Option<(i64, i32)> {
    let pieces = Pieces::parse(text).ok()?;
    let local = pieces.date().to_datetime(pieces.time()?).duration_since(EPOCH);
    let offset = SignedDuration::from_secs(pieces.to_numeric_offset()?.seconds().into());
    let nanos = (local - offset).as_nanos();
    Some((nanos.div_euclid(1_000_000_000) as i64, nanos.rem_euclid(1_000_000_000) as i32))
}
