//! Dates and timestamps, which are stored in UTC whatever the server's zone.

use std::io::Write;

use jiff::SignedDuration;
use jiff::civil::{self, DateTime, Time};
use jiff::fmt::temporal::{DateTimePrinter, Pieces};
use polybolt_config::Epoch;
use polybolt_core::value::Value;

use super::{CastError, CastRules, number};

const START: DateTime = civil::datetime(1970, 1, 1, 0, 0, 0, 0);
/// The calendar repeats itself after so many years.
const CYCLE: i32 = 400;
/// PostgreSQL's first day, in 4714 BC, and the last years of its types.
const FIRST_DAY: (i32, i8, i8) = (-4713, 11, 24);
const LAST_DATE_YEAR: i32 = 5_874_897;
const LAST_TIMESTAMP_YEAR: i32 = 294_276;
const NOT_A_TIME: CastError =
    CastError::NotA("an ISO 8601 date or time, like 2026-01-31T12:00:00Z");

/// A time in UTC. The library's years end at 9999, so a far one is moved by whole cycles.
#[derive(Clone, Copy)]
struct Moment {
    near: DateTime,
    years_moved: i32,
}

impl Moment {
    #[inline]
    fn of(value: &Value<'_>, rules: CastRules) -> Result<Self, CastError> {
        match (rules.epoch, value) {
            (Some(epoch), _) => {
                let time = START.checked_add(since_start(value, epoch, rules.round)?);
                // A count that leaves the years 1 to 9999 most likely has the wrong unit.
                let near = time.ok().filter(|time| time.year() >= 1);
                Ok(Self { near: near.ok_or(CastError::OutOfRange)?, years_moved: 0 })
            }
            (None, Value::Text("")) => Err(NOT_A_TIME),
            // `20260131` is a date in ISO 8601, but more likely a count that lacks its `cast`.
            (None, _) if number::is_number(value) => Err(CastError::NoEpoch),
            (None, Value::Text(text)) => {
                let text = text.trim_ascii();
                parse(text).map(|near| Self { near, years_moved: 0 }).or_else(|error| {
                    let (iso, years_moved) = in_iso_8601(text).ok_or(error)?;
                    Ok(Self { near: parse(&iso)?, years_moved })
                })
            }
            (None, _) => Err(NOT_A_TIME),
        }
    }

    /// As in ISO 8601, where 0 is 1 BC.
    fn year(self) -> i32 {
        i32::from(self.near.year()) + self.years_moved
    }

    /// Appends the date and what `rest` adds. Only a column with a `last_year` holds years outside 1 to 9999.
    #[inline]
    fn write(
        self,
        last_year: Option<i32>,
        out: &mut Vec<u8>,
        rest: impl FnOnce(&mut Vec<u8>) -> Result<(), jiff::Error>,
    ) -> Result<(), CastError> {
        let (year, month, day) = (self.year(), self.near.month(), self.near.day());
        let is_usual = (1..=9999).contains(&year);
        let is_held = |last| year <= last && (year, month, day) >= FIRST_DAY;
        if is_usual && self.years_moved == 0 {
            let printed = DateTimePrinter::new().print_date(&self.near.date(), &mut *out);
            printed.map_err(|_| CastError::OutOfRange)?;
        } else if is_usual || last_year.is_some_and(is_held) {
            let _ = write!(out, "{:04}-{month:02}-{day:02}", year.max(1 - year));
        } else {
            return Err(CastError::OutOfRange);
        }
        rest(out).map_err(|_| CastError::OutOfRange)?;
        if year < 1 {
            out.extend_from_slice(b" BC");
        }
        Ok(())
    }
}

fn parse(text: &str) -> Result<DateTime, CastError> {
    let pieces = Pieces::parse(text).map_err(|_| NOT_A_TIME)?;
    // The parser would make a leap second the one before it.
    if text.contains(":60") {
        return Err(NOT_A_TIME);
    }
    let offset = pieces.to_numeric_offset();
    if offset.is_none() && pieces.time_zone_annotation().is_some() {
        return Err(CastError::NotA("a time with an offset, as one with a zone's name must be"));
    }
    let offset = SignedDuration::from_secs(offset.map_or(0, |o| o.seconds().into()));
    let local = pieces.date().to_datetime(pieces.time().unwrap_or_default());
    local.checked_sub(offset).map_err(|_| CastError::OutOfRange)
}

/// Rewrites what PostgreSQL, Ruby, Go and Java print: a far year, `BC`, or a zone after a space. It also gives the
/// years by which the result was moved.
#[cold]
fn in_iso_8601(text: &str) -> Option<(String, i32)> {
    let (text, before_christ) = text.strip_suffix(" BC").map_or((text, false), |rest| (rest, true));
    let (year, rest) = text.split_at(1 + text.get(1..)?.find('-')?);
    let digits = year.trim_start_matches(['+', '-']).len();
    let year = match year.parse::<i32>().ok().filter(|_| (4..=9).contains(&digits))? {
        year if !before_christ => year,
        year @ 1.. => 1 - year,
        _ => return None,
    };
    let near_year = 5 * CYCLE + year.rem_euclid(CYCLE);
    // Go names the zone after its offset.
    let is_offset = |word: &str| word.starts_with(['+', '-']);
    let (time, zone) = match rest.rsplit_once(' ') {
        Some((before, name)) => match before.rsplit_once(' ') {
            Some((time, offset)) if is_offset(offset) && name != "AM" && name != "PM" => {
                (time, offset)
            }
            _ if is_offset(name) => (before, name),
            _ if matches!(name, "UTC" | "GMT" | "Z") => (before, ""),
            _ => (rest, ""),
        },
        None => (rest, ""),
    };
    Some((format!("{near_year}{time}{zone}"), year - near_year))
}

#[inline]
fn since_start(value: &Value<'_>, epoch: Epoch, round: bool) -> Result<SignedDuration, CastError> {
    let nanoseconds = nanoseconds(value, epoch, round)?;
    // Dividing in 128 bits is slow, and needed only after the year 2262.
    let near = nanoseconds.try_into().ok().map(SignedDuration::from_nanos);
    near.or_else(|| SignedDuration::try_from_nanos_i128(nanoseconds)).ok_or(CastError::OutOfRange)
}

/// A count of the unit that `cast` names, in nanoseconds.
#[inline]
pub fn nanoseconds(value: &Value<'_>, epoch: Epoch, round: bool) -> Result<i128, CastError> {
    // A day is 864 × 10^11 nanoseconds.
    let (factor, places) = match epoch {
        Epoch::Days => (864, 11),
        Epoch::Seconds => (1, 9),
        Epoch::Milliseconds => (1, 6),
        Epoch::Microseconds => (1, 3),
        Epoch::Nanoseconds => (1, 0),
    };
    Ok(number::shifted(value, places, round)? * factor)
}

/// Appends `infinity` or `-infinity`, if the value is one.
#[inline]
pub fn write_infinity(value: &Value<'_>, out: &mut Vec<u8>) -> bool {
    let Value::Text(text) = *value else { return false };
    let word = text.strip_prefix(['+', '-']).unwrap_or(text);
    let is_infinite = word.eq_ignore_ascii_case("infinity");
    if is_infinite {
        out.extend_from_slice(if text.starts_with('-') { b"-infinity" } else { b"infinity" });
    }
    is_infinite
}

pub fn write_date(
    value: &Value<'_>,
    wide: bool,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    if wide && write_infinity(value, out) {
        return Ok(());
    }
    let moment = Moment::of(value, rules)?;
    if moment.near.time() != Time::midnight() && !rules.round {
        return Err(CastError::Inexact);
    }
    moment.write(wide.then_some(LAST_DATE_YEAR), out, |_| Ok(()))
}

/// With `round`, a time is cut to the column's digits, so that it never moves to the next day.
pub fn write_timestamp(
    value: &Value<'_>,
    digits: u32,
    zoned: bool,
    wide: bool,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    if wide && write_infinity(value, out) {
        return Ok(());
    }
    let moment = Moment::of(value, rules)?;
    let time = cut(moment.near.time(), digits, rules.round)?;
    moment.write(wide.then_some(LAST_TIMESTAMP_YEAR), out, |out| {
        out.push(b' ');
        DateTimePrinter::new().print_time(&time, &mut *out)?;
        if zoned {
            out.push(b'Z');
        }
        Ok(())
    })
}

#[inline]
fn cut(time: Time, digits: u32, round: bool) -> Result<Time, CastError> {
    match time.subsec_nanosecond() % 10_i32.pow(9_u32.saturating_sub(digits)) {
        0 => Ok(time),
        excess if round => Ok(time - SignedDuration::from_nanos(excess.into())),
        _ => Err(CastError::Inexact),
    }
}

/// Appends a time for a text column that has a `cast`.
pub fn write_text(value: &Value<'_>, rules: CastRules, out: &mut Vec<u8>) -> Result<(), CastError> {
    let digits = match rules.epoch {
        Some(Epoch::Days) => return write_date(value, false, rules, out),
        Some(Epoch::Seconds) => 0,
        Some(Epoch::Milliseconds) => 3,
        Some(Epoch::Nanoseconds) => 9,
        Some(Epoch::Microseconds) | None => 6,
    };
    let moment = Moment::of(value, rules)?;
    let time = cut(moment.near.time(), digits.into(), rules.round)?;
    moment.write(None, out, |out| {
        out.push(b'T');
        // With a fixed width, the texts sort in order of time.
        DateTimePrinter::new().precision(Some(digits)).print_time(&time, &mut *out)?;
        out.push(b'Z');
        Ok(())
    })
}
