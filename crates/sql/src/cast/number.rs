//! Casts numbers. Their decimal digits decide whether a cast loses anything.

use std::io::Write;

use polybolt_core::value::{Value, json};

use super::{CastError, Cell};

/// Bounds the digits before and after the point, which `1e999999999` would otherwise make us write out.
const MOST_DIGITS: i64 = 1000;
const NOT_A_NUMBER: CastError = CastError::NotA("a number");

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
        if all.peek().is_none() || !all.all(|byte| byte.is_ascii_digit()) {
            return None;
        }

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

    /// The number of digits needed after the point. It is negative for a whole number that ends in zeros.
    fn scale(&self) -> i64 {
        self.length() - self.point
    }

    /// Whether rounding to `scale` goes away from zero. An exact half does.
    fn rounds_up(&self, scale: i64) -> bool {
        usize::try_from(self.point + scale).is_ok_and(|cut| self.digits().nth(cut) >= Some(b'5'))
    }

    fn integer(&self, round: bool) -> Result<i128, CastError> {
        if self.point > 30 {
            return Err(CastError::OutOfRange);
        } else if self.scale() > 0 && !round {
            return Err(CastError::Inexact);
        }
        let whole = self.digits().chain(std::iter::repeat(b'0')).take(self.point.max(0) as usize);
        let size = whole.fold(0, |sum, digit| 10 * sum + i128::from(digit - b'0'));
        let size = size + i128::from(self.rounds_up(0));
        Ok(if self.negative { -size } else { size })
    }

    /// Appends it with no exponent, since MySQL would read that form as a float.
    fn write(&self, out: &mut Vec<u8>) {
        let mut digits = self.digits();
        if self.negative {
            out.push(b'-');
        }
        if self.point <= 0 {
            out.push(b'0');
        }
        out.extend((0..self.point).map(|_| digits.next().unwrap_or(b'0')));
        if self.scale() > 0 {
            out.push(b'.');
        }
        out.extend((self.point..0).map(|_| b'0').chain(digits));
    }

    fn equals(&self, text: &str) -> bool {
        Decimal::parse(text).is_some_and(|other| {
            (self.negative, self.point) == (other.negative, other.point)
                && self.digits().eq(other.digits())
        })
    }
}

/// A buffer for formatting a number without allocating.
struct NumberBuffer([u8; 64]);

impl NumberBuffer {
    const EMPTY: Self = Self([0; 64]);

    /// Formats a number. The result is empty if it does not fit.
    fn of(&mut self, number: std::fmt::Arguments<'_>) -> &str {
        let mut room = &mut self.0[..];
        let length = room.write_fmt(number).map_or(0, |()| 64 - room.len());
        str::from_utf8(&self.0[..length]).unwrap_or_default()
    }

    /// The value as a decimal. For a float, that is the shortest decimal that parses back to it.
    fn decimal<'a>(&'a mut self, value: &Value<'a>) -> Result<Decimal<'a>, CastError> {
        let text = match *value {
            Value::Text(text) | Value::Decimal(text) => text,
            Value::Int(number) => self.of(format_args!("{number}")),
            Value::Float(float) if float.is_finite() => self.of(format_args!("{float:e}")),
            Value::Float(_) => return Err(CastError::OutOfRange),
            _ => "",
        };
        Decimal::parse(text).ok_or(NOT_A_NUMBER)
    }
}

#[inline]
pub fn integer(value: &Value<'_>, round: bool) -> Result<i128, CastError> {
    match *value {
        Value::Int(number) => Ok(number),
        Value::Float(float) if float.fract() == 0.0 => Ok(float as i128),
        _ => {
            let mut buffer = NumberBuffer::EMPTY;
            buffer.decimal(value)?.integer(round)
        }
    }
}

#[inline]
pub fn cell(number: i128) -> Result<Cell, CastError> {
    let cell = number.try_into().map(Cell::Int).or_else(|_| number.try_into().map(Cell::Uint));
    cell.map_err(|_| CastError::OutOfRange)
}

/// Casts to a float. That is lossless if the float, printed with as many digits, gives the same number.
#[inline]
pub fn float(value: &Value<'_>, single: bool, round: bool) -> Result<f64, CastError> {
    let narrow = |float: f64| if single { f64::from(float as f32) } else { float };
    let wide = match *value {
        Value::Float(float) if narrow(float) == float || float.is_nan() => return Ok(float),
        Value::Float(float) => float,
        Value::Int(number) if narrow(number as f64) as i128 == number => return Ok(number as f64),
        Value::Int(_) if !round => return Err(CastError::Inexact),
        Value::Int(number) => number as f64,
        Value::Text(text) | Value::Decimal(text) => {
            text.trim_ascii().parse().map_err(|_| NOT_A_NUMBER)?
        }
        _ => return Err(NOT_A_NUMBER),
    };
    let float = narrow(wide);
    let (mut given, mut kept) = (NumberBuffer::EMPTY, NumberBuffer::EMPTY);
    // Text that parses as a float but not as a decimal is NaN or Infinity.
    let Ok(decimal) = given.decimal(value) else {
        return if wide.is_finite() { Err(CastError::OutOfRange) } else { Ok(wide) };
    };
    let places = (decimal.length() - 1).clamp(0, 40) as usize;
    if !float.is_finite() {
        Err(CastError::OutOfRange)
    } else if round
        || decimal.equals(kept.of(format_args!("{float:e}")))
        || decimal.equals(kept.of(format_args!("{float:.places$e}")))
    {
        Ok(float)
    } else {
        Err(CastError::Inexact)
    }
}

/// An integer if it is one, and otherwise a float.
pub fn int_or_float(value: &Value<'_>, round: bool) -> Result<Cell, CastError> {
    match integer(value, false).map(i64::try_from) {
        Ok(Ok(number)) => Ok(Cell::Int(number)),
        _ => match float(value, false, round)? {
            float if float.is_nan() => Err(CastError::OutOfRange),
            float => Ok(Cell::Float(float)),
        },
    }
}

/// Appends a decimal. With `round` it keeps its extra digits, and the server rounds them.
pub fn write_decimal(
    value: &Value<'_>,
    digits: Option<(i64, i64)>,
    round: bool,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let mut buffer = NumberBuffer::EMPTY;
    let decimal = buffer.decimal(value)?;
    let (precision, scale) = digits.unwrap_or((2 * MOST_DIGITS, MOST_DIGITS));
    let nines = || decimal.digits().take(precision as usize).all(|digit| digit == b'9');
    let overflows = decimal.point > precision - scale
        || (decimal.point == precision - scale && decimal.rounds_up(scale) && nines());
    if decimal.length() > 0 && (overflows || decimal.scale() > MOST_DIGITS) {
        return Err(CastError::OutOfRange);
    } else if decimal.length() > 0 && decimal.scale() > scale && !round {
        return Err(CastError::Inexact);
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

/// Whether storing the text as a number would change how it is written, as with `007` and `1e3`.
pub fn changes_as_a_number(text: &str) -> bool {
    let mut buffer = NumberBuffer::EMPTY;
    let is_plain = |number: i64| buffer.of(format_args!("{number}")) == text;
    Decimal::parse(text).is_some() && !text.parse().is_ok_and(is_plain)
}

#[inline]
pub fn write_float(float: f64, out: &mut Vec<u8>) {
    match float {
        f64::INFINITY => out.extend_from_slice(b"Infinity"),
        f64::NEG_INFINITY => out.extend_from_slice(b"-Infinity"),
        _ if float.is_nan() => out.extend_from_slice(b"NaN"),
        _ => json::write_scalar(float, out),
    }
}

/// The value times `10^places`, as an integer.
#[inline]
pub fn shifted(value: &Value<'_>, places: u32, round: bool) -> Result<i128, CastError> {
    if let Value::Int(number) = value {
        return Ok(number * 10_i128.pow(places));
    }
    let mut buffer = NumberBuffer::EMPTY;
    let decimal = buffer.decimal(value)?;
    Decimal { point: decimal.point + i64::from(places), ..decimal }.integer(round)
}
