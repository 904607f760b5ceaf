//! Conversions of numbers for the schema formats. Only a float ever rounds.

use std::io::Write;

use bigdecimal::BigDecimal;
use bigdecimal::num_bigint::BigInt;
use polybolt_core::value::{Value, decimal as exact, write};

use crate::mismatch::{MismatchKind, SchemaMismatch};

/// Arithmetic on longer decimals takes quadratic time.
const MOST_DECIMAL_BYTES: usize = 512;
const LARGEST_SCALE: u64 = 1000;

/// An integer, or a float or decimal with a whole value, if it is in the range of `T`.
pub fn whole<T: TryFrom<i128>>(value: &Value<'_>) -> Option<T> {
    match *value {
        Value::Int(number) => number.try_into().ok(),
        Value::Float(number) if number.fract() == 0.0 => (number as i128).try_into().ok(),
        Value::Decimal(text) => exact::to_integer(text)?.try_into().ok(),
        _ => None,
    }
}

/// A float, the float nearest to a decimal, or an integer that a float holds exactly.
pub fn double(value: &Value<'_>) -> Option<f64> {
    match *value {
        Value::Float(number) => Some(number),
        Value::Decimal(text) => Some(exact::to_float(text)).filter(|float| float.is_finite()),
        Value::Int(number) => Some(number as f64).filter(|float| *float as i128 == number),
        _ => None,
    }
}

/// The nearest 32-bit float, unless the number is beyond their range.
pub fn single(value: &Value<'_>) -> Option<f32> {
    let wide = double(value)?;
    // By way of 64 bits, a decimal would be rounded twice.
    let narrow = if let Value::Decimal(text) = value { text.parse().ok()? } else { wide as f32 };
    Some(narrow).filter(|narrow| narrow.is_finite() == wide.is_finite())
}

/// A decimal from any number, or from its text. A float stands for its shortest text, which is what JSON had.
pub fn decimal(value: &Value<'_>) -> Option<BigDecimal> {
    let number: BigDecimal = match *value {
        Value::Text(text) | Value::Decimal(text) if text.len() <= 2 * MOST_DECIMAL_BYTES => {
            text.parse().ok()?
        }
        Value::Int(number) => number.into(),
        Value::Float(number) => format!("{number:e}").parse().ok()?,
        _ => return None,
    };
    Some(number).filter(|number| number.fractional_digit_count().unsigned_abs() <= LARGEST_SCALE)
}

/// A decimal's digits at `scale`, in big-endian two's complement. Returns `None` if digits would be lost or exceed
/// `precision`.
pub fn unscaled(number: &BigDecimal, precision: usize, scale: usize) -> Option<Vec<u8>> {
    let scaled = (scale as u64 <= LARGEST_SCALE).then(|| number.with_scale(scale as i64))?;
    (scaled == *number && scaled.digits() <= precision as u64)
        .then(|| scaled.into_bigint_and_scale().0.to_signed_bytes_be())
}

/// Appends a decimal as text with exactly `scale` places, from its digits in big-endian two's complement.
pub fn write_decimal(out: &mut Vec<u8>, unscaled: &[u8], scale: i64) -> Result<(), SchemaMismatch> {
    if unscaled.len() > MOST_DECIMAL_BYTES || scale.unsigned_abs() > LARGEST_SCALE {
        return Err(SchemaMismatch::new(MismatchKind::OutOfRange("a decimal")));
    }
    if unscaled.len() > size_of::<i128>() || !(0..=38).contains(&scale) {
        let number = BigDecimal::new(BigInt::from_signed_bytes_be(unscaled), scale);
        write::text(out, &number.to_plain_string());
        return Ok(());
    }
    // The usual decimal needs no allocation.
    let is_negative = unscaled.first().is_some_and(|first| *first >= 0x80);
    let extend = |number: i128, byte: &u8| number << 8 | i128::from(*byte);
    let size = unscaled.iter().fold(-i128::from(is_negative), extend).unsigned_abs();
    let (sign, unit) = (if is_negative { "-" } else { "" }, 10u128.pow(scale as u32));
    let mut text = [0; 48];
    let mut room = &mut text[..];
    // There is room for a sign, a point and the 39 digits of any such number.
    let _ = match scale as usize {
        0 => write!(room, "{sign}{size}"),
        places => write!(room, "{sign}{}.{:0places$}", size / unit, size % unit),
    };
    let unused = room.len();
    write::utf8(out, &text[..text.len() - unused]);
    Ok(())
}
