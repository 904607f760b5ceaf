//! Dates and times, which are stored in UTC whatever the server's zone.

use jiff::SignedDuration;
use jiff::civil::{self, Date, DateTime, Time};
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use polybolt_config::Epoch;
use polybolt_core::value::Value;

use super::{CastError, CastRules, number};

const START: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
const NOT_A_TIME: CastError =
    CastError::NotA("an ISO 8601 date or time, like 2026-01-31T12:00:00Z");

fn utc(value: &Value<'_>, rules: CastRules) -> Result<DateTime, CastError> {
    let time = match (rules.epoch, value) {
        (Some(epoch), _) => START.checked_add(since_start(value, epoch, rules.round)?),
        // `20260131` is a date in ISO 8601, but more likely a count that lacks its `cast`.
        (None, Value::Text(text)) if !text.trim_ascii().bytes().all(|b| b.is_ascii_digit()) => {
            let pieces = Pieces::parse(text.trim_ascii()).map_err(|_| NOT_A_TIME)?;
            // The parser would make a leap second the one before it.
            if text.contains(":60") {
                return Err(NOT_A_TIME);
            }
            let offset = pieces.to_numeric_offset();
            if offset.is_none() && pieces.time_zone_annotation().is_some() {
                return Err(CastError::NotA(
                    "a time with an offset, as one with a zone's name must be",
                ));
            }
            let offset = SignedDuration::from_secs(offset.map_or(0, |o| o.seconds().into()));
            pieces.date().to_datetime(pieces.time().unwrap_or_default()).checked_sub(offset)
        }
        (None, Value::Text("")) => return Err(NOT_A_TIME),
        (None, Value::Int(_) | Value::Float(_) | Value::Text(_)) => return Err(CastError::NoEpoch),
        (None, _) => return Err(NOT_A_TIME),
    };
    time.ok().filter(|time| time.year() >= 1).ok_or(CastError::OutOfRange)
}

fn since_start(value: &Value<'_>, epoch: Epoch, round: bool) -> Result<SignedDuration, CastError> {
    // A day is 864 × 10^8 microseconds.
    let (factor, places) = match epoch {
        Epoch::Days => (864, 8),
        Epoch::Seconds => (1, 6),
        Epoch::Milliseconds => (1, 3),
        Epoch::Microseconds => (1, 0),
    };
    let microseconds = number::shifted(value, places, round)?.saturating_mul(factor);
    microseconds.try_into().map(SignedDuration::from_micros).map_err(|_| CastError::OutOfRange)
}

pub fn write_date(value: &Value<'_>, rules: CastRules, out: &mut Vec<u8>) -> Result<(), CastError> {
    match utc(value, rules)? {
        time if time.time() == Time::midnight() || rules.round => print_date(time.date(), out),
        _ => Err(CastError::Inexact),
    }
}

fn print_date(date: Date, out: &mut Vec<u8>) -> Result<(), CastError> {
    DateTimePrinter::new().print_date(&date, out).map_err(|_| CastError::OutOfRange)
}

/// With `round`, a time is cut to the column's digits, so that it never moves to the next day.
pub fn write_timestamp(
    value: &Value<'_>,
    digits: u32,
    zoned: bool,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let mut time = utc(value, rules)?;
    match time.subsec_nanosecond() % 10_i32.pow(9_u32.saturating_sub(digits)) {
        0 => {}
        excess if rules.round => time -= SignedDuration::from_nanos(excess.into()),
        _ => return Err(CastError::Inexact),
    }
    let printer = DateTimePrinter::new().separator(b' ');
    printer.print_datetime(&time, &mut *out).map_err(|_| CastError::OutOfRange)?;
    if zoned {
        out.push(b'Z');
    }
    Ok(())
}

/// Appends a time for a text column that has a `cast`.
pub fn write_text(value: &Value<'_>, rules: CastRules, out: &mut Vec<u8>) -> Result<(), CastError> {
    let digits = match rules.epoch {
        Some(Epoch::Days) => return write_date(value, rules, out),
        Some(Epoch::Seconds) => 0,
        Some(Epoch::Milliseconds) => 3,
        _ => 6,
    };
    let time = utc(value, rules)?;
    if time.subsec_nanosecond() % 10_i32.pow(9 - u32::from(digits)) != 0 && !rules.round {
        return Err(CastError::Inexact);
    }
    // With a fixed width, the texts sort in order of time.
    let printer = DateTimePrinter::new().precision(Some(digits));
    printer.print_datetime(&time, &mut *out).map_err(|_| CastError::OutOfRange)?;
    out.push(b'Z');
    Ok(())
}

pub fn write_clock(
    value: &Value<'_>,
    digits: u32,
    offset: bool,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let Value::Text(text) = value else { return Err(CastError::NotA("text, like 12:30:00")) };
    let after_point = text.rsplit_once('.').map_or("", |(_, rest)| rest);
    let fraction = after_point.split(|c: char| !c.is_ascii_digit()).next().unwrap_or_default();
    if fraction.trim_end_matches('0').len() > digits as usize && !rules.round {
        return Err(CastError::Inexact);
    } else if !offset && text.trim_start_matches('-').contains(['+', '-', 'Z', 'z']) {
        return Err(CastError::Offset);
    }
    out.extend_from_slice(text.as_bytes());
    super::fits(text.as_bytes(), usize::MAX, usize::MAX, false)
}
