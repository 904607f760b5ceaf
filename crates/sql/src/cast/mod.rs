//! Converts a value to its column's type.
//!
//! Databases round, truncate and guess. Here a value is stored exactly or refused.

mod choice;
mod document;
mod literal;
mod number;
mod span;
#[cfg(test)]
mod tests;
mod time;

use std::ops::{Range, RangeInclusive};

pub use number::write_float;

use polybolt_config::Epoch;
use polybolt_core::value::Value;

use crate::table::ColumnType;

/// A value that is ready to bind. Ranges are in the buffer that [`cast`] was given.
#[derive(Debug, Clone, PartialEq)]
pub enum Cell {
    Null,
    Int(i64),
    Uint(u64),
    Float(f64),
    Text(Range<usize>),
    Bytes(Range<usize>),
}

/// Why a column cannot hold a value.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
pub enum CastError {
    #[error("it is NOT NULL")]
    Nil,
    #[error("it is part of the key")]
    NilKey,
    #[error(
        "it stands for a large value that is unchanged. To keep that, read the topic with \
         `format: {{debezium: …}}` and no `outputs`"
    )]
    Unavailable,
    #[error("it is not {0}")]
    NotA(&'static str),
    #[error("it is out of range")]
    OutOfRange,
    #[error("JSON has no infinity")]
    Infinite,
    #[error("it would be rounded (list the column in `round` to allow that)")]
    Inexact,
    #[error("it is too long")]
    TooLong,
    #[error("it would be padded")]
    TooShort,
    #[error("it has a NUL character")]
    Nul,
    #[error("its offset would be dropped")]
    Offset,
    #[error("SQLite would store it as a number; declare the column TEXT")]
    Converted,
    #[error("it is not a time; for a number, say what it counts with `cast`")]
    NoEpoch,
}

/// The topology's `cast` and `round` settings for a column.
#[derive(Debug, Clone, Copy, Default)]
pub struct CastRules {
    pub epoch: Option<Epoch>,
    pub round: bool,
}

/// Casts a value, which must be valid msgpack. Text and bytes are appended to `out`. After an error, `out` may end with
/// a part of them.
#[inline]
pub fn cast(
    encoded: &[u8],
    kind: &ColumnType,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<Cell, CastError> {
    let value = Value::of(encoded);
    match value {
        Value::Nil => return Ok(Cell::Null),
        // It is how pandas and NumPy say that a value is missing.
        Value::Float(float) if float.is_nan() && !kind.holds_nan() => return Ok(Cell::Null),
        _ => {}
    }
    let start = out.len();
    match kind {
        ColumnType::Bool => return boolean(&value).map(Cell::Int).ok_or(CastError::NotA("a bool")),
        ColumnType::Int { range, or_bool } => {
            let number = number::integer(&value, rules.round).or_else(|error| {
                boolean(&value).filter(|_| *or_bool).map(Into::into).ok_or(error)
            })?;
            return if range.contains(&number) {
                number::cell(number)
            } else {
                Err(CastError::OutOfRange)
            };
        }
        ColumnType::Year => {
            return match number::integer(&value, rules.round)? {
                year @ (0 | 1901..=2155) => number::cell(year),
                _ => Err(CastError::OutOfRange),
            };
        }
        ColumnType::BitField { length } => return bit_field(&value, *length),
        ColumnType::Float { single, infinite, nan } => {
            return match number::float(&value, *single, rules.round)? {
                odd if (odd.is_nan() && !nan) || (odd.is_infinite() && !infinite) => {
                    Err(CastError::OutOfRange)
                }
                float => Ok(Cell::Float(float)),
            };
        }
        ColumnType::Number => return number::int_or_float(&value, rules.round),
        ColumnType::Bytes { length } => {
            match value {
                Value::Bytes(bytes) => out.extend_from_slice(bytes),
                _ => write_text(&value, encoded, out)?,
            }
            return has_length(out.len() - start, length).map(|()| Cell::Bytes(start..out.len()));
        }
        ColumnType::Any { converts } if rules.epoch.is_none() => {
            return any(&value, encoded, *converts, rules.round, out);
        }
        ColumnType::Any { .. } => time::write_text(&value, rules, out)?,
        ColumnType::Text { chars, bytes, nul } => {
            match rules.epoch {
                Some(_) => time::write_text(&value, rules, out)?,
                None => write_text(&value, encoded, out)?,
            }
            fits(&out[start..], *chars, *bytes, *nul)?;
        }
        ColumnType::Bits { length } => {
            match value {
                Value::Text(text) if is_bits(text) => out.extend_from_slice(text.as_bytes()),
                Value::Bool(false) | Value::Int(0) => out.push(b'0'),
                Value::Bool(true) | Value::Int(1) => out.push(b'1'),
                _ => return Err(CastError::NotA("a text of bits")),
            }
            has_length(out.len() - start, length)?;
        }
        ColumnType::Choice(choices) => choice::write_one(encoded, choices, out)?,
        ColumnType::Set(choices) => choice::write_set(encoded, choices, out)?,
        ColumnType::Decimal { digits, infinite, nan } => match number::not_finite(&value) {
            None => number::write_decimal(&value, *digits, rules.round, out)?,
            Some(odd) if (odd.is_nan() && *nan) || (odd.is_infinite() && *infinite) => {
                write_float(odd, out);
            }
            Some(_) => return Err(CastError::OutOfRange),
        },
        ColumnType::ScaledFloat { single, digits } => {
            number::write_scaled_float(&value, *single, *digits, rules.round, out)?
        }
        ColumnType::JsonOrNumber if document::is_number(&value) => {
            return number::int_or_float(&value, rules.round);
        }
        ColumnType::Json | ColumnType::JsonOrNumber => document::write(&value, encoded, out)?,
        ColumnType::JsonOfDoubles => {
            document::write(&value, encoded, out)?;
            document::write_for_mysql(&out.split_off(start), rules.round, out)?;
        }
        ColumnType::Date { wide } => time::write_date(&value, *wide, rules, out)?,
        ColumnType::Timestamp { digits, zoned, wide } => {
            time::write_timestamp(&value, *digits, *zoned, *wide, rules, out)?
        }
        ColumnType::Clock { digits, zoned } => {
            span::write_clock(&value, *digits, *zoned, rules, out)?
        }
        ColumnType::Duration { digits } => span::write_duration(&value, *digits, rules, out)?,
        ColumnType::Interval(smallest) => span::write_interval(&value, *smallest, rules, out)?,
        ColumnType::Array(item) => match value {
            Value::List(items) => literal::write_array(items, item, rules, out)?,
            _ => return Err(CastError::NotA("a list")),
        },
        ColumnType::Range { bound, many } => match value {
            Value::Text(text) => literal::write_ranges(text, bound, *many, rules, out)?,
            _ => return Err(CastError::NotA("the text of a range, like [1,5)")),
        },
        ColumnType::Record(fields) => match value {
            Value::Text(text) => literal::write_record(text, fields, rules, out)?,
            _ => return Err(literal::NOT_A_RECORD),
        },
        ColumnType::Pairs => literal::write_pairs(encoded, out)?,
    }
    Ok(Cell::Text(start..out.len()))
}

fn is_bits(text: &str) -> bool {
    text.bytes().all(|digit| matches!(digit, b'0' | b'1'))
}

/// Takes a number, a bool, bytes with the highest first, or a text with every one of the bits.
fn bit_field(value: &Value<'_>, length: u32) -> Result<Cell, CastError> {
    let push =
        |base| move |sum: i128, part: u8| sum.saturating_mul(base).saturating_add(part.into());
    let number = match *value {
        Value::Text(text) if is_bits(text) && text.len() == length as usize => {
            text.bytes().map(|digit| digit - b'0').fold(0, push(2))
        }
        // `10` may mean two or ten.
        Value::Text(text) if is_bits(text) && text.len() > 1 => {
            return Err(CastError::NotA("a number, or a text with as many bits as the column"));
        }
        Value::Bytes(bytes) => bytes.iter().copied().fold(0, push(256)),
        _ => boolean(value).map_or_else(|| number::integer(value, false), |bit| Ok(bit.into()))?,
    };
    if number >> length == 0 { number::cell(number) } else { Err(CastError::OutOfRange) }
}

fn boolean(value: &Value<'_>) -> Option<i64> {
    let among = |text: &str, words: [&str; 5]| {
        words.iter().any(|word| text.trim().eq_ignore_ascii_case(word))
    };
    match *value {
        Value::Bool(flag) => Some(flag.into()),
        Value::Int(number @ (0 | 1)) => Some(number as i64),
        Value::Text(text) if among(text, ["true", "t", "yes", "on", "1"]) => Some(1),
        Value::Text(text) if among(text, ["false", "f", "no", "off", "0"]) => Some(0),
        _ => None,
    }
}

/// Appends text as it is, and anything else as JSON.
#[inline]
fn write_text(value: &Value<'_>, encoded: &[u8], out: &mut Vec<u8>) -> Result<(), CastError> {
    match *value {
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) if str::from_utf8(bytes).is_ok() => out.extend_from_slice(bytes),
        Value::Bytes(_) => return Err(CastError::NotA("UTF-8 text")),
        Value::Float(float) => write_float(float, out),
        _ => document::export(encoded, out)?,
    }
    Ok(())
}

#[inline]
fn fits(text: &[u8], chars: usize, bytes: usize, nul: bool) -> Result<(), CastError> {
    let characters = || text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    if text.len() > bytes || (text.len() > chars && characters() > chars) {
        Err(CastError::TooLong)
    } else if !nul && text.contains(&0) {
        Err(CastError::Nul)
    } else {
        Ok(())
    }
}

fn has_length(length: usize, allowed: &RangeInclusive<usize>) -> Result<(), CastError> {
    match length {
        long if long > *allowed.end() => Err(CastError::TooLong),
        short if short < *allowed.start() => Err(CastError::TooShort),
        _ => Ok(()),
    }
}

fn any(
    value: &Value<'_>,
    encoded: &[u8],
    converts: bool,
    round: bool,
    out: &mut Vec<u8>,
) -> Result<Cell, CastError> {
    let start = out.len();
    match *value {
        Value::Bool(flag) => Ok(Cell::Int(flag.into())),
        Value::Int(number) => number.try_into().map(Cell::Int).map_err(|_| CastError::OutOfRange),
        Value::Float(float) => Ok(Cell::Float(float)),
        Value::Decimal(_) => number::int_or_float(value, round),
        Value::Bytes(bytes) => {
            out.extend_from_slice(bytes);
            Ok(Cell::Bytes(start..out.len()))
        }
        Value::Text(text) if converts && number::changes_as_a_number(text) => {
            Err(CastError::Converted)
        }
        _ => write_text(value, encoded, out).map(|()| Cell::Text(start..out.len())),
    }
}
