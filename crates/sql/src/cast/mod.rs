//! From a value to what its column holds. Databases round, cut and guess; here a value arrives whole or not at all.

mod number;
#[cfg(test)]
mod tests;
mod time;

use std::ops::{Range, RangeInclusive};

use jiter::Jiter;
pub use number::spell_float;

use polybolt_config::Epoch;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Items, Value};

use crate::table::Kind;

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
pub enum Misfit {
    #[error("it is NOT NULL")]
    Nil,
    #[error("it is part of the key")]
    NilKey,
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

/// What the topology says of a column.
#[derive(Debug, Clone, Copy, Default)]
pub struct Rules {
    pub epoch: Option<Epoch>,
    pub round: bool,
}

/// Casts a checked value. Text and bytes are appended to `out`, also in part at an error.
#[inline]
pub fn cast(encoded: &[u8], kind: &Kind, rules: Rules, out: &mut Vec<u8>) -> Result<Cell, Misfit> {
    let value = Value::of(encoded);
    if matches!(value, Value::Nil) {
        return Ok(Cell::Null);
    }
    let start = out.len();
    match kind {
        Kind::Bool => return boolean(&value).map(Cell::Int).ok_or(Misfit::NotA("a bool")),
        Kind::Int { range, or_bool } => {
            let number = number::integer(&value, rules.round).or_else(|misfit| {
                boolean(&value).filter(|_| *or_bool).map(Into::into).ok_or(misfit)
            })?;
            return if range.contains(&number) {
                number::cell(number)
            } else {
                Err(Misfit::OutOfRange)
            };
        }
        Kind::Float { single, infinite, nan } => {
            return match number::float(&value, *single, rules.round)? {
                odd if (odd.is_nan() && !nan) || (odd.is_infinite() && !infinite) => {
                    Err(Misfit::OutOfRange)
                }
                float => Ok(Cell::Float(float)),
            };
        }
        Kind::Number => return number::either(&value, rules.round),
        Kind::Bytes { length } => {
            match value {
                Value::Bytes(bytes) => out.extend_from_slice(bytes),
                _ => spell(&value, encoded, out)?,
            }
            return has_length(out.len() - start, length).map(|()| Cell::Bytes(start..out.len()));
        }
        Kind::Any { converts } if rules.epoch.is_none() => {
            return any(&value, encoded, *converts, out);
        }
        Kind::Any { .. } => time::write_text(&value, rules, out)?,
        Kind::Text { chars, bytes, nul } => {
            match rules.epoch {
                Some(_) => time::write_text(&value, rules, out)?,
                None => spell(&value, encoded, out)?,
            }
            fits(&out[start..], *chars, *bytes, *nul)?;
        }
        Kind::Bits { length } => {
            spell(&value, encoded, out)?;
            if !out[start..].iter().all(|digit| matches!(digit, b'0' | b'1')) {
                return Err(Misfit::NotA("a text of bits"));
            }
            has_length(out.len() - start, length)?;
        }
        Kind::Choice(choices) => {
            spell(&value, encoded, out)?;
            if !choices.iter().any(|choice| choice.as_bytes() == &out[start..]) {
                return Err(Misfit::NotA("one of the column's values"));
            }
        }
        Kind::Decimal { digits } => number::write_decimal(&value, *digits, rules.round, out)?,
        Kind::JsonOrNumber if is_json_number(&value) => return number::either(&value, rules.round),
        Kind::Json | Kind::JsonOrNumber => match value {
            Value::Text(text) if is_json(text) => out.extend_from_slice(text.as_bytes()),
            Value::Text(_) => return Err(Misfit::NotA("JSON")),
            _ => json::write(encoded, Mode::Plain, out),
        },
        Kind::Date => time::write_date(&value, rules, out)?,
        Kind::Timestamp { digits, zoned } => {
            time::write_stamp(&value, *digits, *zoned, rules, out)?
        }
        Kind::Clock { digits, offset } => time::write_clock(&value, *digits, *offset, rules, out)?,
        Kind::Array(item) => match value {
            Value::List(items) => write_array(items, item, rules, out)?,
            _ => return Err(Misfit::NotA("a list")),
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

/// Text as it is, and anything else as JSON.
#[inline]
fn spell(value: &Value<'_>, encoded: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
    match *value {
        Value::Text(text) => out.extend_from_slice(text.as_bytes()),
        Value::Bytes(bytes) if str::from_utf8(bytes).is_ok() => out.extend_from_slice(bytes),
        Value::Bytes(_) => return Err(Misfit::NotA("UTF-8 text")),
        Value::Float(float) => spell_float(float, out),
        _ => json::write(encoded, Mode::Plain, out),
    }
    Ok(())
}

#[inline]
fn fits(text: &[u8], chars: usize, bytes: usize, nul: bool) -> Result<(), Misfit> {
    let characters = || text.iter().filter(|&&byte| byte & 0xc0 != 0x80).count();
    if text.len() > bytes || (text.len() > chars && characters() > chars) {
        Err(Misfit::TooLong)
    } else if !nul && text.contains(&0) {
        Err(Misfit::Nul)
    } else {
        Ok(())
    }
}

fn has_length(length: usize, allowed: &RangeInclusive<usize>) -> Result<(), Misfit> {
    match length {
        long if long > *allowed.end() => Err(Misfit::TooLong),
        short if short < *allowed.start() => Err(Misfit::TooShort),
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
) -> Result<Cell, Misfit> {
    let start = out.len();
    match *value {
        Value::Bool(flag) => Ok(Cell::Int(flag.into())),
        Value::Int(number) => number.try_into().map(Cell::Int).map_err(|_| Misfit::OutOfRange),
        Value::Float(float) if float.is_nan() => Err(Misfit::OutOfRange),
        Value::Float(float) => Ok(Cell::Float(float)),
        Value::Bytes(bytes) => {
            out.extend_from_slice(bytes);
            Ok(Cell::Bytes(start..out.len()))
        }
        Value::Text(text) if converts && number::changes_as_a_number(text) => {
            Err(Misfit::Converted)
        }
        _ => spell(value, encoded, out).map(|()| Cell::Text(start..out.len())),
    }
}

/// PostgreSQL's literal, in which a nested list is another dimension unless the items are JSON.
fn write_array(
    items: Items<'_>,
    kind: &Kind,
    rules: Rules,
    out: &mut Vec<u8>,
) -> Result<(), Misfit> {
    let (mut content, mut spelling) = (Vec::new(), Vec::new());
    out.push(b'{');
    for (index, item) in items.enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { b"," });
        match Value::of(item) {
            Value::Nil => out.extend_from_slice(b"NULL"),
            Value::List(inner) if *kind != Kind::Json => write_array(inner, kind, rules, out)?,
            _ => {
                content.clear();
                spelling.clear();
                cast(item, kind, rules, &mut content)?.open(&content).spell(&mut spelling);
                out.push(b'"');
                for &byte in &spelling {
                    out.extend(matches!(byte, b'"' | b'\\').then_some(b'\\'));
                    out.push(byte);
                }
                out.push(b'"');
            }
        }
    }
    out.push(b'}');
    Ok(())
}
