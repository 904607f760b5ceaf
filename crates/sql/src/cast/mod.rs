//! Converts a value to its column's type.
//!
//! Databases round, truncate and guess. Here a value is stored exactly or refused.

mod number;
#[cfg(test)]
mod tests;
mod time;

use std::ops::{Range, RangeInclusive};

use jiter::Jiter;
pub use number::write_float;

use polybolt_config::Epoch;
use polybolt_core::value::json;
use polybolt_core::value::{Items, Value};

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
    if matches!(value, Value::Nil) {
        return Ok(Cell::Null);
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
            return any(&value, encoded, *converts, out);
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
            write_text(&value, encoded, out)?;
            if !out[start..].iter().all(|digit| matches!(digit, b'0' | b'1')) {
                return Err(CastError::NotA("a text of bits"));
            }
            has_length(out.len() - start, length)?;
        }
        ColumnType::Choice(choices) => {
            write_text(&value, encoded, out)?;
            if !choices.iter().any(|choice| choice.as_bytes() == &out[start..]) {
                return Err(CastError::NotA("one of the column's values"));
            }
        }
        ColumnType::Decimal { digits } => number::write_decimal(&value, *digits, rules.round, out)?,
        ColumnType::JsonOrNumber if is_json_number(&value) => {
            return number::int_or_float(&value, rules.round);
        }
        ColumnType::Json | ColumnType::JsonOrNumber => match value {
            Value::Text(text) if is_json(text) => out.extend_from_slice(text.as_bytes()),
            Value::Text(_) => return Err(CastError::NotA("JSON")),
            _ => json::export(encoded, out),
        },
        ColumnType::Date => time::write_date(&value, rules, out)?,
        ColumnType::Timestamp { digits, zoned } => {
            time::write_timestamp(&value, *digits, *zoned, rules, out)?
        }
        ColumnType::Clock { digits, offset } => {
            time::write_clock(&value, *digits, *offset, rules, out)?
        }
        ColumnType::Array(item) => match value {
            Value::List(items) => write_array(items, item, rules, out)?,
            _ => return Err(CastError::NotA("a list")),
        },
    }
    Ok(Cell::Text(start..out.len()))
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
        _ => json::export(encoded, out),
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

fn is_json(text: &str) -> bool {
    let mut json = Jiter::new(text.as_bytes());
    json.next_skip().and_then(|()| json.finish()).is_ok()
}

fn is_json_number(value: &Value<'_>) -> bool {
    let begins_one = |first: char| first == '-' || first.is_ascii_digit();
    match *value {
        Value::Text(text) => text.trim_start().starts_with(begins_one) && is_json(text),
        _ => matches!(value, Value::Int(_) | Value::Float(_)),
    }
}

fn any(
    value: &Value<'_>,
    encoded: &[u8],
    converts: bool,
    out: &mut Vec<u8>,
) -> Result<Cell, CastError> {
    let start = out.len();
    match *value {
        Value::Bool(flag) => Ok(Cell::Int(flag.into())),
        Value::Int(number) => number.try_into().map(Cell::Int).map_err(|_| CastError::OutOfRange),
        Value::Float(float) if float.is_nan() => Err(CastError::OutOfRange),
        Value::Float(float) => Ok(Cell::Float(float)),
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

/// Appends a PostgreSQL array literal. A nested list is another dimension, unless the items are JSON.
fn write_array(
    items: Items<'_>,
    kind: &ColumnType,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let (mut content, mut text) = (Vec::new(), Vec::new());
    out.push(b'{');
    for (index, item) in items.enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { b"," });
        match Value::of(item) {
            Value::Nil => out.extend_from_slice(b"NULL"),
            Value::List(inner) if *kind != ColumnType::Json => {
                write_array(inner, kind, rules, out)?
            }
            _ => {
                content.clear();
                text.clear();
                cast(item, kind, rules, &mut content)?.datum(&content).write_text(&mut text);
                out.push(b'"');
                for &byte in &text {
                    if matches!(byte, b'"' | b'\\') {
                        out.push(b'\\');
                    }
                    out.push(byte);
                }
                out.push(b'"');
            }
        }
    }
    out.push(b'}');
    Ok(())
}
