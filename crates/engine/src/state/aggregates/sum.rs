//! Sums that are exact, and so the same in whatever order and batches their numbers come.
//!
//! A float counts as its shortest digits, which is how it was written in JSON.

use std::cmp::Ordering;
use std::str::FromStr;

use bigdecimal::BigDecimal;
use polybolt_core::value::{Value, write};

use crate::state::encoding::Reader;

/// A number may have this many digits on each side of its point.
const MAX_DIGITS: i64 = 1000;
/// The most that a stored sum takes.
pub const MAX_BYTES: usize = 2 * MAX_DIGITS as usize + 128;
/// Most floats are a whole number of millionths, and are added as that.
const MILLION: f64 = 1e6;

/// The widest kind of number that a sum has had, which is the kind of its total.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
enum Kind {
    #[default]
    Integer,
    Float,
    Decimal,
}

#[derive(Debug)]
pub enum Addend {
    Whole(i128),
    Millionths(i128),
    Float(BigDecimal),
    Decimal(BigDecimal),
}

impl Addend {
    #[inline]
    pub fn of(value: &[u8]) -> Option<Self> {
        Some(match Value::of(value) {
            Value::Int(whole) => Self::Whole(whole),
            Value::Float(float)
                if float.abs() < 1e9 && (float * MILLION).round() / MILLION == float =>
            {
                Self::Millionths((float * MILLION).round() as i128)
            }
            float @ Value::Float(_) => Self::Float(digits(&float)?),
            other => Self::Decimal(digits(&other)?),
        })
    }
}

#[derive(Debug, Clone, Default)]
pub struct Sum {
    count: u64,
    kind: Kind,
    whole: i128,
    millionths: i128,
    rest: Option<BigDecimal>,
}

impl Sum {
    pub fn read(mut parts: Reader<'_>) -> Self {
        let count = parts.uint();
        let whole = if let Value::Int(whole) = Value::of(parts.raw()) { whole } else { 0 };
        let kind = [Kind::Integer, Kind::Float, Kind::Decimal][parts.uint().min(2) as usize];
        let millionths = parts.bytes().try_into().map_or(0, i128::from_le_bytes);
        Self { count, kind, whole, millionths, rest: parts.text().and_then(|it| it.parse().ok()) }
    }

    pub fn write(&self, out: &mut Vec<u8>) {
        write::list(out, if self.kind == Kind::Integer { 2 } else { 5 });
        write::uint(out, self.count);
        write_whole(self.whole, out);
        if self.kind != Kind::Integer {
            write::uint(out, self.kind as u64);
            write::bytes(out, &self.millionths.to_le_bytes());
            match &self.rest {
                Some(rest) => write::text(out, &rest.to_plain_string()),
                None => write::nil(out),
            }
        }
    }

    #[inline]
    pub fn overflows_with(&self, addend: &Addend) -> bool {
        let fitting = i128::from(i64::MIN)..=i128::from(u64::MAX);
        matches!(addend, Addend::Whole(more) if !fitting.contains(&(self.whole + more)))
    }

    #[inline]
    pub fn add(&mut self, addend: Addend) {
        self.count += 1;
        match addend {
            // Only a mean goes on past 64 bits.
            Addend::Whole(more) if self.overflows_with(&addend) => {
                self.add_rest(&more.into(), Kind::Decimal)
            }
            Addend::Whole(more) => self.whole += more,
            Addend::Millionths(more) => {
                (self.millionths, self.kind) = (self.millionths + more, self.kind.max(Kind::Float))
            }
            Addend::Float(more) => self.add_rest(&more, Kind::Float),
            Addend::Decimal(more) => self.add_rest(&more, Kind::Decimal),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        self.count += other.count;
        self.whole += other.whole;
        self.millionths += other.millionths;
        self.kind = self.kind.max(other.kind);
        other.rest.iter().for_each(|more| self.add_rest(more, other.kind));
    }

    pub fn write_total(&self, out: &mut Vec<u8>) {
        match self.kind {
            _ if self.count == 0 => write::nil(out),
            Kind::Integer => write_whole(self.whole, out),
            Kind::Float if self.nearest().is_finite() => write::float(out, self.nearest()),
            Kind::Float | Kind::Decimal => write::decimal(out, &self.total().to_plain_string()),
        }
    }

    pub fn write_mean(&self, out: &mut Vec<u8>) {
        match self.count {
            0 => write::nil(out),
            count => write::float(out, self.nearest() / count as f64),
        }
    }

    fn add_rest(&mut self, more: &BigDecimal, kind: Kind) {
        let scale = more.fractional_digit_count().max(self.scale());
        let sum = self.rest.take().map_or_else(|| more.clone(), |rest| rest + more);
        (self.rest, self.kind) = (Some(sum.with_scale(scale)), self.kind.max(kind));
    }

    /// The digits after the point that its longest number had.
    fn scale(&self) -> i64 {
        self.rest.as_ref().map_or(0, BigDecimal::fractional_digit_count)
    }

    fn total(&self) -> BigDecimal {
        let millionths = BigDecimal::new(self.millionths.into(), 6).normalized();
        let scale = self.scale().max(millionths.fractional_digit_count());
        (BigDecimal::from(self.whole) + millionths + self.rest.clone().unwrap_or_default())
            .with_scale(scale)
    }

    fn nearest(&self) -> f64 {
        let millionths = self.whole * MILLION as i128 + self.millionths;
        match self.rest {
            None if self.kind == Kind::Integer => self.whole as f64,
            None if millionths.abs() < 1 << 53 => millionths as f64 / MILLION,
            _ => self.total().to_plain_string().parse().unwrap_or(f64::NAN),
        }
    }
}

/// Panes that each fit in 64 bits may not together.
fn write_whole(whole: i128, out: &mut Vec<u8>) {
    match (u64::try_from(whole), i64::try_from(whole)) {
        (Ok(whole), _) => write::uint(out, whole),
        (_, Ok(whole)) => write::int(out, whole),
        _ => write::decimal(out, &whole.to_string()),
    }
}

/// A finite number's digits, if they are within the limit.
fn digits(number: &Value<'_>) -> Option<BigDecimal> {
    let digits = match *number {
        Value::Int(whole) => BigDecimal::from(whole),
        Value::Float(float) => BigDecimal::from_str(&format!("{float:e}")).ok()?,
        Value::Decimal(text) => BigDecimal::from_str(text).ok()?,
        _ => return None,
    };
    let scale = digits.fractional_digit_count();
    (scale <= MAX_DIGITS && (digits.digits() as i64).saturating_sub(scale) <= MAX_DIGITS)
        .then_some(digits)
}

/// The order of two numbers that are not NaN.
#[inline]
pub fn compare(a: &Value<'_>, b: &Value<'_>) -> Ordering {
    let near = |number: &Value<'_>| match *number {
        Value::Int(whole) => whole as f64,
        Value::Float(float) => float,
        Value::Decimal(text) => polybolt_core::value::decimal::to_float(text),
        _ => f64::NAN,
    };
    match (a, b) {
        (Value::Int(a), Value::Int(b)) => a.cmp(b),
        _ if a == b => Ordering::Equal,
        _ => near(a)
            .partial_cmp(&near(b))
            .unwrap_or(Ordering::Equal)
            .then_with(|| digits(a).cmp(&digits(b))),
    }
}

#[cfg(test)]
mod tests {
    use polybolt_core::value::json::{self, Mode};

    use super::*;

    fn packed(text: &str) -> Vec<u8> {
        let mut value = Vec::new();
        json::parse(text.as_bytes(), Mode::Tagged, &mut value).unwrap();
        value
    }

    /// The total, with the sum stored and read again after each number.
    fn total(numbers: &[&str]) -> String {
        let mut sum = Sum::default();
        for number in numbers {
            let mut row = Vec::new();
            sum.add(Addend::of(&packed(number)).unwrap());
            sum.write(&mut row);
            sum = Sum::read(Reader::new(&row));
        }
        let (mut value, mut text) = (Vec::new(), Vec::new());
        sum.write_total(&mut value);
        json::write(&value, &mut text);
        String::from_utf8(text).unwrap()
    }

    #[test]
    fn sums_keep_every_digit_and_the_widest_kind() {
        assert_eq!(total(&[]), "null");
        assert_eq!(total(&["9007199254740993", "-2"]), "9007199254740991");
        assert_eq!(total(&["0.1", "0.2"]), "0.3");
        assert_eq!(total(&["1e30", "0.5", "-1e30"]), "0.5");
        assert_eq!(total(&["19.90", "0.1", "1"]), "21.00");
        assert_eq!(total(&["1.50", "-1.50", "0.125"]), "0.125");
        assert_eq!(total(&["90071992547409.93", "0.01"]), "90071992547409.94");
    }

    #[test]
    fn what_is_no_finite_number_cannot_be_added() {
        for value in ["\"1\"", "true", "[1]", "NaN", "Infinity", "1e5000", "0.10e-5000"] {
            assert!(Addend::of(&packed(value)).is_none(), "{value}");
        }
    }
}
