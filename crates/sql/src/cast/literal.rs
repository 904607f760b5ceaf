//! PostgreSQL's literals that hold other values: arrays, ranges, composites and `hstore`.
//!
//! Each inner value is cast like a column's.

use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Items, Value, write};

use super::{CastError, CastRules, Cell, cast};
use crate::table::{Column, ColumnType};

static TEXT: ColumnType = ColumnType::text(false);
const NOT_A_RANGE: CastError = CastError::NotA("a range, like [1,5)");
pub const NOT_A_RECORD: CastError = CastError::NotA("a text with each field, like (1,a)");

/// Appends a value in double quotes, or `NULL`.
fn write_item(
    encoded: &[u8],
    kind: &ColumnType,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let start = out.len();
    let cell = cast(encoded, kind, rules, out)?;
    let mut text = Vec::new();
    cell.datum(out).write_text(&mut text);
    out.truncate(start);
    if cell == Cell::Null {
        out.extend_from_slice(b"NULL");
        return Ok(());
    }
    out.push(b'"');
    for byte in text {
        if matches!(byte, b'"' | b'\\') {
            out.push(b'\\');
        }
        out.push(byte);
    }
    out.push(b'"');
    Ok(())
}

/// A nested list is another dimension, unless the items are JSON.
pub fn write_array(
    items: Items<'_>,
    kind: &ColumnType,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    out.push(b'{');
    for (index, item) in items.enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { b"," });
        match Value::of(item) {
            Value::List(inner) if *kind != ColumnType::Json => {
                write_array(inner, kind, rules, out)?
            }
            _ => write_item(item, kind, rules, out)?,
        }
    }
    out.push(b'}');
    Ok(())
}

/// Appends a range, or with `many` a multirange. Left to itself the server would cut a time from a date, drop an
/// offset, or apply its own zone.
pub fn write_ranges(
    text: &str,
    bound: &ColumnType,
    many: bool,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let mut rest = text.trim_ascii();
    if many {
        let inner = rest.strip_prefix('{').and_then(|rest| rest.strip_suffix('}'));
        rest = inner.ok_or(CastError::NotA("a multirange, like {[1,5),[7,9)}"))?.trim_ascii();
        out.push(b'{');
    }
    if !(many && rest.is_empty()) {
        rest = write_range(rest, bound, rules, out)?;
    }
    while many && let Some(next) = rest.strip_prefix(',') {
        out.push(b',');
        rest = write_range(next.trim_ascii_start(), bound, rules, out)?;
    }
    if many {
        out.push(b'}');
    }
    if rest.is_empty() { Ok(()) } else { Err(NOT_A_RANGE) }
}

/// Appends the range at the start of a text, and returns the rest.
fn write_range<'a>(
    text: &'a str,
    kind: &ColumnType,
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<&'a str, CastError> {
    if let Some((word, rest)) = text.split_at_checked("empty".len())
        && word.eq_ignore_ascii_case("empty")
    {
        out.extend_from_slice(b"empty");
        return Ok(rest.trim_ascii_start());
    }
    let mut rest = text;
    for (marks, has_bound) in [("[(", true), (",", true), ("])", false)] {
        let mark = rest.bytes().next().filter(|mark| marks.as_bytes().contains(mark));
        out.push(mark.ok_or(NOT_A_RANGE)?);
        rest = &rest[1..];
        if has_bound {
            write_part(&mut rest, &[',', ']', ')'], kind, rules, out, NOT_A_RANGE)?;
        }
    }
    Ok(rest.trim_ascii_start())
}

/// Appends a value of a composite type.
pub fn write_record(
    text: &str,
    fields: &[Column],
    rules: CastRules,
    out: &mut Vec<u8>,
) -> Result<(), CastError> {
    let mut rest = text.trim_ascii();
    for (index, field) in fields.iter().enumerate() {
        let mark = if index == 0 { b'(' } else { b',' };
        rest = rest.strip_prefix(char::from(mark)).ok_or(NOT_A_RECORD)?;
        out.push(mark);
        // Here money is written in the server's locale.
        let kind = if field.declared == "money" { &TEXT } else { &field.kind };
        write_part(&mut rest, &[',', ')'], kind, rules, out, NOT_A_RECORD)?;
    }
    out.push(b')');
    if rest == ")" { Ok(()) } else { Err(NOT_A_RECORD) }
}

/// Moves a bound or a field from the start of a text to `out`. One that is left out is unlimited, or NULL.
fn write_part(
    rest: &mut &str,
    ends: &[char],
    kind: &ColumnType,
    rules: CastRules,
    out: &mut Vec<u8>,
    malformed: CastError,
) -> Result<(), CastError> {
    if rest.starts_with(ends) {
        return Ok(());
    }
    let mut encoded = Vec::new();
    write::text(&mut encoded, &unquote(rest, ends).ok_or(malformed)?);
    // These are in the server's own notation already.
    let is_literal = matches!(kind, ColumnType::Bytes { .. } | ColumnType::Array(_));
    write_item(&encoded, if is_literal { &TEXT } else { kind }, rules, out)
}

/// Takes the text before the first of `ends`, without its quotes and escapes.
fn unquote(rest: &mut &str, ends: &[char]) -> Option<String> {
    let (mut part, mut is_quoted) = (String::new(), false);
    let mut characters = rest.char_indices().peekable();
    loop {
        match characters.next()? {
            (_, '\\') => part.push(characters.next()?.1),
            (_, '"') if is_quoted && characters.next_if(|&(_, c)| c == '"').is_some() => {
                part.push('"');
            }
            (_, '"') => is_quoted = !is_quoted,
            (at, end) if !is_quoted && ends.contains(&end) => {
                *rest = &rest[at..];
                return Some(part);
            }
            (_, plain) => part.push(plain),
        }
    }
}

/// Appends an `hstore`, from a map, a JSON object's text, or its own text.
pub fn write_pairs(encoded: &[u8], out: &mut Vec<u8>) -> Result<(), CastError> {
    let (rules, mut map) = (CastRules::default(), Vec::new());
    let entries = match Value::of(encoded) {
        Value::Map(entries) => entries,
        Value::Text(text) if text.trim_ascii_start().starts_with('{') => {
            json::parse(text.as_bytes(), Mode::Plain, &mut map).or(Err(CastError::NotA("JSON")))?;
            return write_pairs(&map, out);
        }
        Value::Text(_) => return cast(encoded, &TEXT, rules, out).map(drop),
        _ => return Err(CastError::NotA("a map")),
    };
    for (index, (key, value)) in entries.enumerate() {
        out.extend_from_slice(if index == 0 { b"" } else { b"," });
        map.clear();
        write::text(&mut map, key);
        write_item(&map, &TEXT, rules, out)?;
        out.extend_from_slice(b"=>");
        write_item(value, &TEXT, rules, out)?;
    }
    Ok(())
}
