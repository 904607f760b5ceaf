//! Casts numbers. Their decimal digits decide whether a cast loses anything.

use std::io::Write;

use polybolt_core::value::decimal::Digits;
use polybolt_core::value::{Value, json};

use super::{CastError, Cell};

/// Bounds the digits before and after the point, which `1e999999999` would otherwise make us write out.
const MOST_DIGITS: i64 = 1000;
/// Up to here, a float holds every integer.
const EXACT_INTEGERS: f64 = (1_u64 << 53) as f64;
const NOT_A_NUMBER: CastError = CastError::NotA("a number");

/// Whether rounding to `scale` goes away from zero. An exact half does.
fn rounds_up(number: &Digits<'_>, scale: i64) -> bool {
    usize::try_from(number.point + scale).is_ok_and(|cut| number.digits().nth(cut) >= Some(b'5'))
}

fn to_integer(number: &Digits<'_>, round: bool) -> Result<i128, CastError> {
    if number.point > 30 {
        return Err(CastError::OutOfRange);
    } else if number.scale() > 0 && !round {
        return Err(CastError::Inexact);
    }
    let whole = number.digits().chain(std::iter::repeat(b'0')).take(number.point.max(0) as usize);
    let size = whole.fold(0, |sum, digit| 10 * sum + i128::from(digit - b'0'));
    let size = size + i128::from(rounds_up(number, 0));
    Ok(if number.negative { -size } else { size })
}

/// Appends a number with no exponent, since MySQL would read that form as a float.
fn write_digits(number: &Digits<'_>, out: &mut Vec<u8>) {
    let mut digits = number.digits();
    if number.negative {
        out.push(b'-');
    }
    if number.point <= 0 {
        out.push(b'0');
    }
    out.extend((0..number.point).map(|_| digits.next().unwrap_or(b'0')));
    if number.scale() > 0 {
        out.push(b'.');
    }
    out.extend((number.point..0).map(|_| b'0').chain(digits));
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
    fn decimal<'a>(&'a mut self, value: &Value<'a>) -> Result<Digits<'a>, CastError> {
        let text = match *value {
            Value::Text(text) => text.trim_ascii(),
            Value::Decimal(text) => text,
            Value::Int(number) => self.of(format_args!("{number}")),
            Value::Float(float) if float.is_finite() => self.of(format_args!("{float:e}")),
            Value::Float(_) => return Err(CastError::OutOfRange),
            _ => "",
        };
        Digits::parse(text).ok_or(NOT_A_NUMBER)
    }
}

/// Whether it is a number, or the text of one.
#[inline]
pub fn is_number(value: &Value<'_>) -> bool {
    match value {
        Value::Text(text) => Digits::parse(text.trim_ascii()).is_some(),
        _ => matches!(value, Value::Int(_) | Value::Float(_) | Value::Decimal(_)),
    }
}

/// NaN or an infinity, if the value is one or names one.
#[inline]
pub fn not_finite(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Float(float) if !float.is_finite() => Some(float),
        Value::Text(text) if !text.bytes().any(|byte| byte.is_ascii_digit()) => {
            text.trim_ascii().parse().ok()
        }
        _ => None,
    }
}

#[inline]
pub fn integer(value: &Value<'_>, round: bool) -> Result<i128, CastError> {
    match *value {
        Value::Int(number) => Ok(number),
        Value::Float(float) if float.fract() == 0.0 && float.abs() <= EXACT_INTEGERS => {
            Ok(float as i128)
        }
        _ => {
            let mut buffer = NumberBuffer::EMPTY;
            match (to_integer(&buffer.decimal(value)?, round)?, value) {
                // Its digits and its bits name two integers, and either may be meant.
                (number, &Value::Float(float)) if number != float as i128 && !round => {
                    Err(CastError::Inexact)
                }
                (number, _) => Ok(number),
            }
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
    let Ok(decimal) = given.decimal(value) else {
        return not_finite(value).ok_or(CastError::OutOfRange);
    };
    let places = (decimal.length() - 1).clamp(0, 40) as usize;
    if !float.is_finite() {
        Err(CastError::OutOfRange)
    } else if round
        || Digits::parse(kept.of(format_args!("{float:e}"))) == Some(decimal)
        || Digits::parse(kept.of(format_args!("{float:.places$e}"))) == Some(decimal)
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
        || (decimal.point == precision - scale && rounds_up(&decimal, scale) && nines());
    if decimal.length() > 0 && (overflows || decimal.scale() > MOST_DIGITS) {
        return Err(CastError::OutOfRange);
    } else if decimal.length() > 0 && decimal.scale() > scale && !round {
        return Err(CastError::Inexact);
    }
    match value {
        // A column with no scale of its own keeps that of the value: 1.50 stays 1.50.
        Value::Text(text) | Value::Decimal(text)
            if digits.is_none() && !text.contains(['e', 'E']) && text.len() < 1000 =>
        {
            out.extend_from_slice(text.trim_ascii().as_bytes());
        }
        Value::Float(_) if digits.is_none() && decimal.scale() <= 0 && decimal.point <= 16 => {
            write_digits(&decimal, out);
            out.extend_from_slice(b".0");
        }
        _ => write_digits(&decimal, out),
    }
    Ok(())
}

/// Appends a number for MySQL's `FLOAT(M,D)`, which must fit both the float and the digits.
pub fn write_scaled_float(
    value: &Value<'_>,
    single: bool,
    digits: (i64, i64),
    round: bool,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let (float, mut buffer) = (float(value, single, round)?, NumberBuffer::EMPTY);
    let shortest = match single {
        true => buffer.of(format_args!("{:e}", float as f32)),
        false => buffer.of(format_args!("{float:e}")),
    };
    write_decimal(&Value::Text(shortest), Some(digits), round, out)
}

/// Whether storing the text as a number would change how it is written, as with `007` and `1e3`.
pub fn changes_as_a_number(text: &str) -> bool {
    let mut buffer = NumberBuffer::EMPTY;
    let is_plain = |number: i64| buffer.of(format_args!("{number}")) == text;
    Digits::parse(text.trim_ascii()).is_some() && !text.parse().is_ok_and(is_plain)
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
    let mut decimal = buffer.decimal(value)?;
    if decimal.length() > 0 {
        decimal.point += i64::from(places);
    }
    to_integer(&decimal, round)
}
