//! Times of day and lengths of time.
//!
//! The servers' own parsers drop a date, a zone or a unit that the column lacks, and each reads `1230` in its own way.
//! So the text is read here, and sent in a form that has one meaning.

use std::io::Write;

use polybolt_config::Epoch;
use polybolt_core::value::Value;

use super::{CastError, CastRules, number, time};
use crate::table::IntervalUnit;

/// In nanoseconds.
const SECOND: i128 = 1_000_000_000;
const MINUTE: i128 = 60 * SECOND;
const HOUR: i128 = 60 * MINUTE;
const DAY: i128 = 24 * HOUR;
const LONGEST_MYSQL_TIME: i128 = 839 * HOUR - SECOND;
/// Amounts are counted in billionths, so that `1.5 days` is exact.
const PLACES: u32 = 9;
const ONE: i128 = 10_i128.pow(PLACES);

const NOT_A_CLOCK: CastError = CastError::NotA("a time of day, like 12:30:00");
const NOT_A_SPAN: CastError =
    CastError::NotA("a length of time, like 26:30:00, P1DT2H30M or 1 day 2 hours");

/// A length of time. As in PostgreSQL, months and days are kept apart, since their lengths vary.
#[derive(Default)]
struct Span {
    months: i128,
    days: i128,
    nanoseconds: i128,
}

#[derive(Clone, Copy)]
enum Unit {
    /// Of which a fraction must be whole months.
    Years(i128),
    Month,
    Days(i128),
    Nanoseconds(i128),
}

impl Unit {
    fn named(word: &str) -> Option<Self> {
        Some(match word {
            "millennium" | "millennia" | "millenniums" => Self::Years(1000),
            "century" | "centuries" => Self::Years(100),
            "decade" | "decades" => Self::Years(10),
            "y" | "yr" | "yrs" | "year" | "years" => Self::Years(1),
            "mon" | "mons" | "month" | "months" => Self::Month,
            "w" | "week" | "weeks" => Self::Days(7),
            "d" | "day" | "days" => Self::Days(1),
            "h" | "hr" | "hrs" | "hour" | "hours" => Self::Nanoseconds(HOUR),
            "m" | "min" | "mins" | "minute" | "minutes" => Self::Nanoseconds(MINUTE),
            "s" | "sec" | "secs" | "second" | "seconds" => Self::Nanoseconds(SECOND),
            "ms" | "msec" | "msecs" | "millisecond" | "milliseconds" => {
                Self::Nanoseconds(1_000_000)
            }
            "us" | "usec" | "usecs" | "microsecond" | "microseconds" => Self::Nanoseconds(1000),
            "ns" | "nanosecond" | "nanoseconds" => Self::Nanoseconds(1),
            _ => return None,
        })
    }
}

impl Span {
    fn of(value: &Value<'_>, rules: CastRules) -> Result<Self, CastError> {
        let text = match (rules.epoch, value) {
            (Some(Epoch::Days), _) => {
                let mut span = Self::default();
                span.add(number::shifted(value, PLACES, rules.round)?, Unit::Days(1), rules.round)?;
                return Ok(span);
            }
            (Some(epoch), _) => {
                let nanoseconds = time::nanoseconds(value, epoch, rules.round)?;
                return Ok(Self { nanoseconds, ..Self::default() });
            }
            (None, _) if number::is_number(value) => return Err(CastError::NoEpoch),
            (None, Value::Text(text)) => text.trim_ascii().to_ascii_lowercase(),
            (None, _) => return Err(NOT_A_SPAN),
        };
        let mut span = Self::default();
        let (sign, unsigned) = split_sign(&text);
        let sign = match (unsigned.strip_prefix('p'), text.strip_suffix(" ago")) {
            (Some(iso), _) => span.add_iso_8601(iso, rules.round).map(|()| sign),
            (None, Some(words)) => span.add_words(words, rules.round).map(|()| -1),
            (None, None) => span.add_words(&text, rules.round).map(|()| 1),
        }?;
        let Self { months, days, nanoseconds } = span;
        Ok(Self { months: sign * months, days: sign * days, nanoseconds: sign * nanoseconds })
    }

    /// Adds billionths of a unit. As in PostgreSQL, a fraction of a month counts 30 days, and one of a day 24 hours.
    fn add(&mut self, amount: i128, unit: Unit, round: bool) -> Result<(), CastError> {
        let times = |factor: i128| amount.checked_mul(factor).ok_or(CastError::OutOfRange);
        let (part, total, smaller) = match unit {
            Unit::Years(years) => (&mut self.months, times(12 * years)?, None),
            Unit::Month => (&mut self.months, amount, Some(Unit::Days(30))),
            Unit::Days(days) => (&mut self.days, times(days)?, Some(Unit::Nanoseconds(DAY))),
            Unit::Nanoseconds(length) => (&mut self.nanoseconds, times(length)?, None),
        };
        *part = part.checked_add(total / ONE).ok_or(CastError::OutOfRange)?;
        match (total % ONE, smaller) {
            (0, _) => Ok(()),
            (rest, Some(smaller)) => self.add(rest, smaller, round),
            (_, None) if round => Ok(()),
            (_, None) => Err(CastError::Inexact),
        }
    }

    /// Adds what follows the `P` of `P1Y2M3DT4H5M6.7S`. Each amount may have a sign.
    fn add_iso_8601(&mut self, text: &str, round: bool) -> Result<(), CastError> {
        let (date, time) = text.split_once('t').unwrap_or((text, ""));
        if date.is_empty() && time.is_empty() {
            return Err(NOT_A_SPAN);
        }
        for (mut rest, letters) in [(date, &["y", "m", "w", "d"][..]), (time, &["h", "m", "s"])] {
            for &letter in letters {
                let Some((digits, after)) = rest.split_once(letter) else { continue };
                let is_month = letter == "m" && letters[0] == "y";
                let unit = if is_month { Some(Unit::Month) } else { Unit::named(letter) };
                self.add(amount(digits, round)?, unit.ok_or(NOT_A_SPAN)?, round)?;
                rest = after;
            }
            if !rest.is_empty() {
                return Err(NOT_A_SPAN);
            }
        }
        Ok(())
    }

    /// Adds what PostgreSQL, Python, Go or .NET print: `1 year -2 mons 03:00:00`, `1 day, 5:00:00`, `1h30m`, or
    /// `1.05:00:00`.
    fn add_words(&mut self, text: &str, round: bool) -> Result<(), CastError> {
        let mut rest = text.strip_prefix('@').unwrap_or(text).trim_ascii_start();
        // In `-1h30m`, as Go prints it, the sign is that of the whole.
        let mut joined_sign = 1;
        loop {
            let (digits, after) = split_while(rest, |c| c.is_ascii_digit() || "+-.:".contains(c));
            let (word, after) = split_while(after.trim_ascii_start(), |c| c.is_ascii_lowercase());
            let (sign, unsigned) = split_sign(digits);
            if !word.is_empty() {
                let unit = Unit::named(word).ok_or(NOT_A_SPAN)?;
                self.add(joined_sign * amount(digits, round)?, unit, round)?;
            } else if let Some((hours, _)) = unsigned.split_once(':') {
                let (days, time) = unsigned.split_at(hours.find('.').map_or(0, |at| at + 1));
                if let Some(days) = days.strip_suffix('.') {
                    self.days += sign * whole(days).ok_or(NOT_A_SPAN)?;
                }
                self.nanoseconds += joined_sign * sign * clock(time, round, NOT_A_SPAN)?;
                // What follows could only be an offset.
                return if after.is_empty() { Ok(()) } else { Err(NOT_A_SPAN) };
            } else if let Some((years, months)) = digits.split_once('-').filter(|_| sign == 1) {
                let both = whole(years).zip(whole(months)).filter(|&(_, months)| months < 12);
                self.months += both.map(|(years, months)| 12 * years + months).ok_or(NOT_A_SPAN)?;
            } else if split_while(after, |c| c.is_ascii_digit()).1.starts_with(':') {
                // `1 02:00:00`. With a sign, the servers disagree on how far that reaches.
                self.days += whole(digits).ok_or(NOT_A_SPAN)?;
            } else {
                return Err(NOT_A_SPAN);
            }
            let is_joined = !word.is_empty() && after.starts_with(|c: char| c.is_ascii_digit());
            joined_sign = if is_joined { joined_sign * sign } else { 1 };
            rest = after.strip_prefix(", ").unwrap_or(after).trim_ascii_start();
            if rest.is_empty() {
                return Ok(());
            }
        }
    }
}

fn split_sign(text: &str) -> (i128, &str) {
    (if text.starts_with('-') { -1 } else { 1 }, text.strip_prefix(['+', '-']).unwrap_or(text))
}

fn split_while(text: &str, belongs: impl Fn(char) -> bool) -> (&str, &str) {
    text.split_at(text.find(|c| !belongs(c)).unwrap_or(text.len()))
}

/// A number with nothing but digits.
fn whole(digits: &str) -> Option<i128> {
    digits.parse::<u32>().ok().filter(|_| !digits.starts_with('+')).map(Into::into)
}

/// A number, in billionths.
fn amount(digits: &str, round: bool) -> Result<i128, CastError> {
    number::shifted(&Value::Text(digits), PLACES, round).map_err(|error| match error {
        CastError::NotA(_) => NOT_A_SPAN,
        other => other,
    })
}

/// The nanoseconds in `H:MM` or `H:MM:SS.FRACTION`, with any number of hours.
fn clock(text: &str, round: bool, malformed: CastError) -> Result<i128, CastError> {
    let (text, fraction) = text.split_once('.').unwrap_or((text, ""));
    let mut parts = text.split(':').map(whole);
    let seconds = match [(); 4].map(|()| parts.next()) {
        [Some(Some(h)), Some(Some(m @ ..60)), None, _] if fraction.is_empty() => 3600 * h + 60 * m,
        [Some(Some(h)), Some(Some(m @ ..60)), Some(Some(s @ ..60)), None] => 3600 * h + 60 * m + s,
        _ => return Err(malformed),
    };
    if !fraction.bytes().all(|byte| byte.is_ascii_digit()) {
        return Err(malformed);
    } else if fraction.trim_end_matches('0').len() > PLACES as usize && !round {
        return Err(CastError::Inexact);
    }
    let digits = fraction.bytes().chain(std::iter::repeat(b'0')).take(PLACES as usize);
    Ok(digits.fold(seconds, |sum, digit| 10 * sum + i128::from(digit - b'0')))
}

/// The nanoseconds of an offset: `Z`, `UTC`, `+02`, `-0530` or `+05:30`.
fn offset(zone: &str) -> Option<i128> {
    let (sign, digits) = split_sign(zone);
    let length = match zone {
        "" | "Z" | "z" | "UTC" | "GMT" => 0,
        _ if digits.len() == zone.len() => return None,
        _ if digits.contains(':') => clock(digits, false, NOT_A_CLOCK).ok()?,
        _ if digits.len() <= 2 => whole(digits)? * HOUR,
        _ => whole(digits)
            .filter(|n| digits.len() == 4 && n % 100 < 60)
            .map(|number| number / 100 * HOUR + number % 100 * MINUTE)?,
    };
    (length < 16 * HOUR && length % SECOND == 0).then_some(sign * length)
}

/// Cuts an amount to a multiple of `step`, if `round` allows that.
fn cut(amount: i128, step: i128, round: bool) -> Result<i128, CastError> {
    match amount % step {
        excess if excess == 0 || round => Ok(amount - excess),
        _ => Err(CastError::Inexact),
    }
}

fn last_digit(digits: u32) -> i128 {
    10_i128.pow(PLACES.saturating_sub(digits))
}

/// The hours, minutes, seconds and microseconds of a length, without its sign.
fn parts(nanoseconds: i128) -> [i128; 4] {
    let length = nanoseconds.abs();
    [length / HOUR, length % HOUR / MINUTE, length % MINUTE / SECOND, length % SECOND / 1000]
}

/// A time of day as text, with its offset.
fn time_of_day(text: &str, round: bool) -> Result<(i128, i128), CastError> {
    let text = text.trim_ascii();
    let text = text.strip_prefix('T').unwrap_or(text);
    let (time, rest) = split_while(text, |c| c.is_ascii_digit() || c == ':' || c == '.');
    let (time, rest) = (clock(time, round, NOT_A_CLOCK)?, rest.trim_ascii_start());
    let is_on_a_dial = (HOUR..13 * HOUR).contains(&time);
    match rest {
        "AM" | "am" if is_on_a_dial => Ok((time % (12 * HOUR), 0)),
        "PM" | "pm" if is_on_a_dial => Ok((time % (12 * HOUR) + 12 * HOUR, 0)),
        zone => Ok((time, offset(zone).ok_or(NOT_A_CLOCK)?)),
    }
}

/// Appends PostgreSQL's `time` or `timetz`. With `cast`, a number counts from midnight.
pub fn write_clock(
    value: &Value<'_>,
    digits: u32,
    zoned: bool,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let (time, offset) = match (rules.epoch, value) {
        (Some(epoch), _) => (time::nanoseconds(value, epoch, rules.round)?, 0),
        (None, _) if number::is_number(value) => return Err(CastError::NoEpoch),
        (None, Value::Text(text)) => time_of_day(text, rules.round)?,
        (None, _) => return Err(NOT_A_CLOCK),
    };
    if !(0..=DAY).contains(&time) {
        return Err(CastError::OutOfRange);
    } else if offset != 0 && !zoned {
        return Err(CastError::Offset);
    }
    let [hours, minutes, seconds, micros] = parts(cut(time, last_digit(digits), rules.round)?);
    let _ = write!(out, "{hours:02}:{minutes:02}:{seconds:02}.{micros:06}");
    if zoned {
        let ([hours, minutes, seconds, _], sign) =
            (parts(offset), if offset < 0 { '-' } else { '+' });
        let _ = write!(out, "{sign}{hours:02}:{minutes:02}:{seconds:02}");
    }
    Ok(())
}

/// Appends MySQL's `TIME`, which is a time of day or a length of time.
pub fn write_duration(
    value: &Value<'_>,
    digits: u32,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let length = match (Span::of(value, rules), value) {
        (Ok(Span { months: 0, days, nanoseconds }), _) => {
            days.saturating_mul(DAY).saturating_add(nanoseconds)
        }
        (Ok(_), _) => return Err(CastError::OutOfRange),
        (Err(error), Value::Text(text)) => match time_of_day(text, rules.round).or(Err(error))? {
            (time, 0) => time,
            _ => return Err(CastError::Offset),
        },
        (Err(error), _) => return Err(error),
    };
    if !(-LONGEST_MYSQL_TIME..=LONGEST_MYSQL_TIME).contains(&length) {
        return Err(CastError::OutOfRange);
    }
    let length = cut(length, last_digit(digits), rules.round)?;
    let ([hours, minutes, seconds, micros], sign) =
        (parts(length), if length < 0 { "-" } else { "" });
    let _ = write!(out, "{sign}{hours:02}:{minutes:02}:{seconds:02}.{micros:06}");
    Ok(())
}

/// Appends PostgreSQL's `interval`, in ISO 8601, which no setting of the server reads in another way.
pub fn write_interval(
    value: &Value<'_>,
    smallest: IntervalUnit,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    if time::write_infinity(value, out) {
        return Ok(());
    }
    const NONE: i128 = i128::MAX;
    let (months_step, days_step, time_step) = match smallest {
        IntervalUnit::Year => (12, NONE, NONE),
        IntervalUnit::Month => (1, NONE, NONE),
        IntervalUnit::Day => (1, 1, NONE),
        IntervalUnit::Hour => (1, 1, HOUR),
        IntervalUnit::Minute => (1, 1, MINUTE),
        IntervalUnit::Second { digits } => (1, 1, last_digit(digits)),
    };
    let span = Span::of(value, rules)?;
    let months = cut(span.months, months_step, rules.round)?;
    let days = cut(span.days, days_step, rules.round)?;
    let time = cut(span.nanoseconds, time_step, rules.round)?;
    if i32::try_from(months).and(i32::try_from(days)).and(i64::try_from(time / 1000)).is_err() {
        return Err(CastError::OutOfRange);
    }
    let ([hours, minutes, seconds, micros], sign) = (parts(time), if time < 0 { "-" } else { "" });
    let _ =
        write!(out, "P{months}M{days}DT{sign}{hours}H{sign}{minutes}M{sign}{seconds}.{micros:06}S");
    Ok(())
}
