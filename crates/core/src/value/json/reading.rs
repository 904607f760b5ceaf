use std::collections::HashMap;

use base64::prelude::{BASE64_STANDARD, Engine};
use jiter::{Jiter, Peek};

use super::{Mode, Tag};
use crate::value::write::{self, Open};
use crate::value::{Keys, MAX_DEPTH, Value, ValueError, decimal};

/// Appends the next JSON value as checked msgpack. After an error, `out` may end with a part of it.
///
/// The bare words `NaN` and `Infinity` are read if `json` allows them. It may have peeked at the value.
#[inline]
pub fn read(json: &mut Jiter<'_>, mode: Mode, out: &mut Vec<u8>) -> Result<(), ValueError> {
    let peek = json.peek()?;
    value(json, peek, mode, out, MAX_DEPTH)
}

/// [`read`] for a text that holds one value and nothing else. It allows the bare words.
pub fn parse(text: &[u8], mode: Mode, out: &mut Vec<u8>) -> Result<(), ValueError> {
    let mut json = Jiter::new(text).with_allow_inf_nan();
    read(&mut json, mode, out)?;
    Ok(json.finish()?)
}

fn value(
    json: &mut Jiter<'_>,
    peek: Peek,
    mode: Mode,
    out: &mut Vec<u8>,
    levels: usize,
) -> Result<(), ValueError> {
    match peek {
        Peek::String => write::text(out, json.known_str()?),
        Peek::Null => json.known_null().map(|()| write::nil(out))?,
        Peek::True | Peek::False => write::bool(out, json.known_bool(peek)?),
        Peek::Array => list(json, mode, out, levels)?,
        Peek::Object => object(json, mode, out, levels)?,
        _ => number(json.known_number_bytes(peek)?, out)?,
    }
    Ok(())
}

fn number(digits: &[u8], out: &mut Vec<u8>) -> Result<(), ValueError> {
    let text = str::from_utf8(digits).unwrap_or_default();
    if digits.iter().all(|&byte| byte.is_ascii_digit() || byte == b'-') {
        let signed = text.parse().map(|value| write::int(out, value));
        if signed.or_else(|_| text.parse().map(|value| write::uint(out, value))).is_ok() {
            return Ok(());
        }
    } else if let Some(value) = decimal::to_float_with_its_digits(text) {
        write::float(out, value);
        return Ok(());
    }
    if text.len() > decimal::MAX_BYTES {
        return Err(ValueError::LongNumber);
    }
    write::decimal(out, text);
    Ok(())
}

fn deeper(levels: usize) -> Result<usize, ValueError> {
    levels.checked_sub(1).ok_or(ValueError::TooDeep)
}

fn list(
    json: &mut Jiter<'_>,
    mode: Mode,
    out: &mut Vec<u8>,
    levels: usize,
) -> Result<(), ValueError> {
    let (levels, list, mut count) = (deeper(levels)?, Open::new(out), 0);
    let mut next = json.known_array()?;
    while let Some(peek) = next {
        value(json, peek, mode, out, levels)?;
        count += 1;
        next = json.array_step()?;
    }
    list.close_list(out, count);
    Ok(())
}

fn object(
    json: &mut Jiter<'_>,
    mode: Mode,
    out: &mut Vec<u8>,
    levels: usize,
) -> Result<(), ValueError> {
    let tag = if mode == Mode::Tagged { sole_tag(json.clone())? } else { None };
    let Some(tag) = tag else { return map(json, mode, out, levels) };
    json.known_object()?;
    match (tag, json.peek()?) {
        (Tag::Bytes, Peek::String) => {
            let bytes = BASE64_STANDARD.decode(json.known_str()?);
            write::bytes(out, &bytes.map_err(|_| ValueError::BadBytes)?);
        }
        (Tag::Float, Peek::String) => match json.known_str()? {
            "NaN" => write::float(out, f64::NAN),
            "Infinity" => write::float(out, f64::INFINITY),
            "-Infinity" => write::float(out, f64::NEG_INFINITY),
            _ => return Err(ValueError::BadFloat),
        },
        (Tag::Map, Peek::Object) => map(json, mode, out, levels)?,
        (Tag::Bytes, _) => return Err(ValueError::BadBytes),
        (Tag::Float, _) => return Err(ValueError::BadFloat),
        (Tag::Map, _) => return Err(ValueError::BadMap),
    }
    json.next_key()?;
    Ok(())
}

/// The tag that is the only key of the object ahead, if there is one.
fn sole_tag(mut ahead: Jiter<'_>) -> Result<Option<Tag>, ValueError> {
    let Some(tag) = ahead.known_object()?.and_then(|key| Tag::of(key.as_bytes())) else {
        return Ok(None);
    };
    ahead.next_skip()?;
    Ok(ahead.next_key()?.is_none().then_some(tag))
}

fn map(
    json: &mut Jiter<'_>,
    mode: Mode,
    out: &mut Vec<u8>,
    levels: usize,
) -> Result<(), ValueError> {
    let start = out.len();
    let (levels, map, mut count) = (deeper(levels)?, Open::new(out), 0);
    let mut keys = Keys::default();
    let mut next = json.known_object()?;
    while let Some(key) = next {
        keys.note(key.as_bytes());
        write::text(out, key);
        let peek = json.peek()?;
        value(json, peek, mode, out, levels)?;
        count += 1;
        next = json.next_key()?;
    }
    map.close_map(out, count);
    match keys.check_unique(&out[start..]) {
        Err(_) if mode == Mode::Plain => keep_last_of_each_key(out, start),
        checked => return checked,
    }
    Ok(())
}

/// Rewrites the map at `start`. A repeated key keeps its first place and its last value, as in Python and JavaScript.
#[cold]
fn keep_last_of_each_key(out: &mut Vec<u8>, start: usize) {
    let map = out.split_off(start);
    let Value::Map(entries) = Value::of(&map) else { return };
    let mut last: HashMap<_, _> = entries.clone().collect();
    write::map(out, last.len());
    for (key, value) in entries.filter_map(|(key, _)| last.remove_entry(key)) {
        write::text(out, key);
        out.extend_from_slice(value);
    }
}
