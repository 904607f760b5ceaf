//! Numbers. Whether one survives in another type is decided on its decimal digits.

use std::io::Write;

use polybolt_core::value::{Value, json};

use super::{Cell, Misfit};

/// Bounds the digits before and after the point, which `1e999999999` would otherwise make us write out.
const MOST_DIGITS: i64 = 1000;
const NOT_A_NUMBER: Misfit = Misfit::NotA("a number");

/// A decimal number, as `0.DIGITS × 10^point`. The digits have no zero at either end, so zero has none.
#[derive(Debug, Clone, Copy)]
struct Decimal<'a> {
    negative: bool,
    /// They come in two parts, as they were written around the point.
    digits: [&'a str; 2],
    point: i64,
}

impl<'a> Decimal<'a> {
    fn parse(text: &'a str) -> Option<Self> {
        let text = text.trim_ascii();
        let unsigned = text.strip_prefix(['-', '+']).unwrap_or(text);
        let (mantissa, exponent) = unsigned.split_once(['e', 'E']).unwrap_or((unsigned, "0"));
        let (whole, fraction) = mantissa.split_once('.').unwrap_or((mantissa, ""));
        let mut all = whole.bytes().chain(fraction.bytes()).peekable();
        (all.peek().is_some() && all.all(|byte| byte.is_ascii_digit())).then_some(())?;

        let mut digits = [whole.trim_start_matches('0'), fraction];
        let mut point = i64::from(exponent.parse::<i32>().ok()?) + digits[0].len() as i64;
        if digits[0].is_empty() {
            digits[1] = fraction.trim_start_matches('0');
            point -= (fraction.len() - digits[1].len()) as i64;
        }
        digits[1] = digits[1].trim_end_matches('0');
        if digits[1].is_empty() {
            digits[0] = digits[0].trim_end_matches('0');
        }
        let zero = digits == ["", ""];
        Some(Self {
            negative: text.starts_with('-') && !zero,
            digits,
            point: if zero { 0 } else { point },
        })
    }

    fn digits(&self) -> impl Iterator<Item = u8> + use<'a> {
        self.digits[0].bytes().chain(self.digits[1].bytes())
    }

    fn length(&self) -> i64 {
        (self.digits[0].len() + self.digits[1].len()) as i64
    }

    /// The digits needed after the point; less than none if it ends in zeros before it.
    fn scale(&self) -> i64 {
        self.length() - self.point
    }

    /// Whether rounding to `scale` goes away from zero, as it does from a half.
    fn rounds_up(&self, scale: i64) -> bool {
        usize::try_from(self.point + scale).is_ok_and(|cut| self.digits().nth(cut) >= Some(b'5'))
    }

    fn integer(&self, round: bool) -> Result<i128, Misfit> {
        if self.point > 30 {
            return Err(Misfit::OutOfRange);
        } else if self.scale() > 0 && !round {
            return Err(Misfit::Inexact);
        }
        let whole = self.digits().chain(std::iter::repeat(b'0')).take(self.point.max(0) as usize);
        let size = whole.fold(0, |sum, digit| 10 * sum + i128::from(digit - b'0'));
        let size = size + i128::from(self.rounds_up(0));
        Ok(if self.negative { -size } else { size })
    }

    /// With no exponent, which MySQL would read through a float.
    fn write(&self, out: &mut Vec<u8>) {
        let mut digits = self.digits();
        out.extend(self.negative.then_some(b'-'));
        out.extend((self.point <= 0).then_some(b'0'));
        out.extend((0..self.point).map(|_| digits.next().unwrap_or(b'0')));
        out.extend((self.scale() > 0).then_some(b'.'));
        out.extend((self.point..0).map(|_| b'0').chain(digits));
    }

    fn equals(&self, spelling: &str) -> bool {
        Decimal::parse(spelling).is_some_and(|other| {
            (self.negative, self.point) == (other.negative, other.point)
                && self.digits().eq(other.digits())
        })
    }
}

/// Room to spell a number without allocating.
struct Spelling([u8; 64]);

impl Spelling {
    const EMPTY: Self = Self([0; 64]);

    /// Empty if it does not fit.
    fn of(&mut self, number: std::fmt::Arguments<'_>) -> &str {
        let mut room = &mut self.0[..];
        let length = room.write_fmt(number).map_or(0, |()| 64 - room.len());
        str::from_utf8(&self.0[..length]).unwrap_or_default()
    }

    /// A float stands for the shortest decimal that reads back as it.
    fn decimal<'a>(&'a mut self, value: &Value<'a>) -> Result<Decimal<'a>, Misfit> {
        let text = match *value {
            Value::Text(text) => text,
            Value::Int(number) => self.of(format_args!("{number}")),
            Value::Float(float) if float.is_finite() => self.of(format_args!("{float:e}")),
            Value::Float(_) => return Err(Misfit::OutOfRange),
            _ => "",
        };
        Decimal::parse(text).ok_or(NOT_A_NUMBER)
    }
}

#[inline]
pub fn integer(value: &Value<'_>, round: bool) -> Result<i128, Misfit> {
    match *value {
        Value::Int(number) => Ok(number),
        Value::Float(float) if float.fract() == 0.0 => Ok(float as i128),
        _ => { Spelling::EMPTY }.decimal(value)?.integer(round),
    }
}

#[inline]
pub fn cell(number: i128) -> Result<Cell, Misfit> {
    let cell = number.try_into().map(Cell::Int).or_else(|_| number.try_into().map(Cell::Uint));
    cell.map_err(|_| Misfit::OutOfRange)
}

/// A number survives as a float if that, shown with as many digits, is the same number.
#[inline]
pub fn float(value: &Value<'_>, single: bool, round: bool) -> Result<f64, Misfit> {
    let narrow = |float: f64| if single { f64::from(float as f32) } else { float };
    let wide = match *value {
        Value::Float(float) if narrow(float) == float || float.is_nan() => return Ok(float),
        Value::Float(float) => float,
        Value::Int(number) if narrow(number as f64) as i128 == number => return Ok(number as f64),
        Value::Int(_) if !round => return Err(Misfit::Inexact),
        Value::Int(number) => number as f64,
        Value::Text(text) => text.trim_ascii().parse().map_err(|_| NOT_A_NUMBER)?,
        _ => return Err(NOT_A_NUMBER),
    };
    let (mut given, mut kept, float) = (Spelling::EMPTY, Spelling::EMPTY, narrow(wide));
    // What reads as a float but not as digits is a word: NaN or Infinity.
    let Ok(decimal) = given.decimal(value) else {
        return if wide.is_finite() { Err(Misfit::OutOfRange) } else { Ok(wide) };
    };
    let places = (decimal.length() - 1).clamp(0, 40) as usize;
    if !float.is_finite() {
        Err(Misfit::OutOfRange)
    } else if round
        || decimal.equals(kept.of(format_args!("{float:e}")))
        || decimal.equals(kept.of(format_args!("{float:.places$e}")))
    {
        Ok(float)
    } else {
        Err(Misfit::Inexact)
    }
}

/// An integer if it is one, and otherwise a float.
pub fn either(value: &Value<'_>, round: bool) -> Result<Cell, Misfit> {
    match integer(value, false).map(i64::try_from) {
        Ok(Ok(number)) => Ok(Cell::Int(number)),
        _ => match float(value, false, round)? {
            float if float.is_nan() => Err(Misfit::OutOfRange),
            float => Ok(Cell::Float(float)),
        },
    }
}

/// With `round`, it is the server that rounds.
pub fn write_decimal(
    value: &Value<'_>,
    digits: Option<(i64, i64)>,
    round: bool,
    out: &mut Vec<u8>,
) -> Result<(), Misfit> {
    let mut spelling = Spelling::EMPTY;
    let decimal = spelling.decimal(value)?;
    let (precision, scale) = digits.unwrap_or((2 * MOST_DIGITS, MOST_DIGITS));
    let nines = || decimal.digits().take(precision as usize).all(|digit| digit == b'9');
    let overflows = decimal.point > precision - scale
        || (decimal.point == precision - scale && decimal.rounds_up(scale) && nines());
    if decimal.length() > 0 && (overflows || decimal.scale() > MOST_DIGITS) {
        return Err(Misfit::OutOfRange);
    } else if decimal.length() > 0 && decimal.scale() > scale && !round {
        return Err(Misfit::Inexact);
    }
    match value {
        // A column with no scale of its own keeps that of the value: 1.50 stays 1.50.
        Value::Text(text)
            if digits.is_none() && !text.contains(['e', 'E']) && text.len() < 1000 =>
        {
            out.extend_from_slice(text.trim_ascii().as_bytes());
        }
        _ => decimal.write(out),
    }
    Ok(())
}

/// Whether the text reads as a number that is spelled otherwise, as `007` and `1e3` do.
pub fn changes_as_a_number(text: &str) -> bool {
    let is_plain = |number: i64| { Spelling::EMPTY }.of(format_args!("{number}")) == text;
    Decimal::parse(text).is_some() && !text.parse().is_ok_and(is_plain)
}

#[inline]
pub fn spell_float(float: f64, out: &mut Vec<u8>) {
    match float {
        f64::INFINITY => out.extend_from_slice(b"Infinity"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
        _ if float.is_nan() => out.extend_from_slice(b"NaN"),
        _ => json::write_scalar(float, out),
    }
}

/// The value times `10^places`, as an integer.
#[inline]
pub fn shifted(value: &Value<'_>, places: u32, round: bool) -> Result<i128, Misfit> {
    if let Value::Int(number) = value {
        return Ok(number * 10_i128.pow(places));
    }
    let mut spelling = Spelling::EMPTY;
    let decimal = spelling.decimal(value)?;
    Decimal { point: decimal.point + i64::from(places), ..decimal }.integer(round)
}
