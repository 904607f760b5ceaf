//! Debezium's counts of time, as ISO 8601 text.

use jiff::SignedDuration;
use jiff::civil::date;

/// The calendar repeats itself after 400 years, which have so many days.
const CYCLE_DAYS: i64 = 146_097;
const DAY_SECONDS: i64 = 86_400;
/// PostgreSQL's dates, in days since 1970. Debezium's counts for its infinities lie outside.
const FIRST_DAY: i64 = -2_440_588;
const LAST_DAY: i64 = 2_145_042_905;
/// What some releases of Debezium write for `infinity`, after an overflow.
const WRAPPED_INFINITY: i64 = -2_147_472_692;
/// From here on a timestamp of any unit is infinite.
pub const INFINITE_COUNT: u64 = 9_223_372_036_825_200_000;

/// What a time is counted in.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum TimeUnit {
    Millis = 3,
    Micros = 6,
    Nanos = 9,
}

impl TimeUnit {
    fn per_second(self) -> i64 {
        10_i64.pow(self as u32)
    }
}

pub fn day(days: i64) -> String {
    match days {
        FIRST_DAY..=LAST_DAY => calendar_day(days),
        WRAPPED_INFINITY | 0.. => "infinity".into(),
        _ => "-infinity".into(),
    }
}

/// The library's years end at 9999, so whole cycles are counted apart.
fn calendar_day(days: i64) -> String {
    let since = SignedDuration::from_hours(24 * days.rem_euclid(CYCLE_DAYS));
    let near = date(1970, 1, 1).saturating_add(since);
    let (month, day) = (near.month(), near.day());
    match i64::from(near.year()) + 400 * days.div_euclid(CYCLE_DAYS) {
        year @ 0..=9999 => format!("{year:04}-{month:02}-{day:02}"),
        year => format!("{year:+07}-{month:02}-{day:02}"),
    }
}

pub fn timestamp(count: i64, unit: TimeUnit) -> String {
    if count.unsigned_abs() >= INFINITE_COUNT {
        return if count > 0 { "infinity" } else { "-infinity" }.into();
    }
    let per_day = DAY_SECONDS * unit.per_second();
    format!("{}T{}", calendar_day(count.div_euclid(per_day)), time(count.rem_euclid(per_day), unit))
}

/// A time of day. MySQL's may be negative, or longer than a day.
pub fn time(count: i64, unit: TimeUnit) -> String {
    let (sign, seconds, fraction) = split(count, unit);
    let (hours, minutes, seconds) = (seconds / 3600, seconds / 60 % 60, seconds % 60);
    format!("{sign}{hours:02}:{minutes:02}:{seconds:02}.{fraction}")
}

pub fn duration(count: i64, unit: TimeUnit) -> String {
    let (sign, seconds, fraction) = split(count, unit);
    let (days, hours) = (seconds / DAY_SECONDS.unsigned_abs(), seconds / 3600 % 24);
    format!("{sign}P{days}DT{hours}H{}M{}.{fraction}S", seconds / 60 % 60, seconds % 60)
}

fn split(count: i64, unit: TimeUnit) -> (&'static str, u64, String) {
    let (size, per_second) = (count.unsigned_abs(), unit.per_second().unsigned_abs());
    let fraction = format!("{:0digits$}", size % per_second, digits = unit as usize);
    (if count < 0 { "-" } else { "" }, size / per_second, fraction)
}
