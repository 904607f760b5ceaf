//! Times and sizes as people write them.

/// Why a text is not a time.
#[derive(Debug, Clone, Copy, PartialEq, Eq, thiserror::Error)]
pub enum TimeError {
    /// It has a time of day, but no offset from UTC.
    #[error("the time has no zone: end it with `Z` or an offset such as `+02:00`")]
    NoZone,
    /// It is a number of ten digits.
    #[error("the number looks like epoch seconds: add `000` to make it milliseconds")]
    Seconds,
    /// Kafka has no negative timestamps.
    #[error("the time is before 1970")]
    BeforeEpoch,
    /// It is nothing like a time.
    #[error(
        "a time is written `2026-01-31T09:00:00Z`, `2026-01-31` (UTC) or in epoch milliseconds"
    )]
    Unreadable,
}

/// Reads an RFC 3339 time, a date (midnight in UTC) or a number, as epoch milliseconds.
pub fn parse_time(text: &str) -> Result<i64, TimeError> {
    let text = text.trim();
    let milliseconds = if let Ok(number) = text.parse::<i64>() {
        if (1_000_000_000..10_000_000_000).contains(&number) {
            return Err(TimeError::Seconds);
        }
        jiff::Timestamp::from_millisecond(number).map_err(|_| TimeError::Unreadable)?;
        number
    } else {
        let time = text.parse::<jiff::Timestamp>().or_else(|_| format!("{text}T00:00:00Z").parse());
        let fault = match text.parse::<jiff::civil::DateTime>() {
            Ok(_) => TimeError::NoZone,
            Err(_) => TimeError::Unreadable,
        };
        time.map_err(|_| fault)?.as_millisecond()
    };
    if milliseconds < 0 { Err(TimeError::BeforeEpoch) } else { Ok(milliseconds) }
}

/// Reads `4096`, `10MB` or `1.5 GiB` as bytes.
pub(super) fn parse_size(text: &str) -> Option<usize> {
    let unit = text.trim_start_matches(|character: char| matches!(character, '0'..='9' | '.'));
    let number: f64 = text[..text.len() - unit.len()].parse().ok()?;
    let unit_bytes: u32 = match unit.trim().to_ascii_lowercase().as_str() {
        "" | "b" => 1,
        "kb" => 1_000,
        "mb" => 1_000_000,
        "gb" => 1_000_000_000,
        "kib" => 1 << 10,
        "mib" => 1 << 20,
        "gib" => 1 << 30,
        _ => return None,
    };
    Some((number * f64::from(unit_bytes)).round() as usize)
}
