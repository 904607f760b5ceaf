use base64::prelude::{BASE64_STANDARD, Engine};
use serde::Serialize;

use super::{Mode, Tag};
use crate::value::view::as_str;
use crate::value::{Head, MAX_DEPTH};

/// A frame, its list of tuples and the tuple lie around a value.
const OUTER_LEVELS: usize = 3;

/// Appends a checked value, or a tuple or frame of them, in the protocol's JSON and on one line.
pub fn write(mut checked: &[u8], out: &mut Vec<u8>) {
    value(&mut checked, Mode::Tagged, out, MAX_DEPTH + OUTER_LEVELS);
}

/// Appends a checked value as JSON for another system, which knows none of the protocol's forms.
///
/// NaN is null, an infinity is the text `Infinity` or `-Infinity`, and bytes are their base64.
pub fn export(mut checked: &[u8], out: &mut Vec<u8>) {
    value(&mut checked, Mode::Plain, out, MAX_DEPTH + OUTER_LEVELS);
}

/// Appends a JSON string.
#[inline]
pub fn write_text(text: &str, out: &mut Vec<u8>) {
    write_scalar(text, out);
}

/// Appends a number, bool or string as JSON.
#[inline]
pub fn write_scalar(scalar: impl Serialize, out: &mut Vec<u8>) {
    // A scalar cannot fail to serialize, nor a vector to take it.
    let _ = serde_json::to_writer(out, &scalar);
}

fn value(input: &mut &[u8], mode: Mode, out: &mut Vec<u8>, levels: usize) {
    match Head::read(input) {
        Ok(Head::Text(text)) => write_text(as_str(text), out),
        Ok(Head::Bool(value)) => write_scalar(value, out),
        Ok(Head::Uint(value)) => write_scalar(value, out),
        Ok(Head::Negative(value)) => write_scalar(value, out),
        Ok(Head::Float(value)) if value.is_finite() => write_scalar(value, out),
        Ok(Head::Float(f64::INFINITY)) => tagged("$float", "Infinity", mode, out),
        Ok(Head::Float(f64::NEG_INFINITY)) => tagged("$float", "-Infinity", mode, out),
        Ok(Head::Float(_)) if mode == Mode::Tagged => tagged("$float", "NaN", mode, out),
        Ok(Head::Decimal(text)) => out.extend_from_slice(text),
        Ok(Head::Bytes(bytes)) => tagged("$bytes", &BASE64_STANDARD.encode(bytes), mode, out),
        Ok(Head::List(count)) if levels > 0 => {
            enclose(*b"[]", count, input, out, |input, out| value(input, mode, out, levels - 1));
        }
        Ok(Head::Map(count)) if levels > 0 => map(input, count, mode, out, levels - 1),
        _ => out.extend_from_slice(b"null"),
    }
}

fn map(input: &mut &[u8], count: usize, mode: Mode, out: &mut Vec<u8>, levels: usize) {
    let wrapped = mode == Mode::Tagged
        && count == 1
        && matches!(Head::read(&mut &**input), Ok(Head::Text(key)) if Tag::of(key).is_some());
    if wrapped {
        out.extend_from_slice(br#"{"$map":"#);
    }
    enclose(*b"{}", count, input, out, |input, out| {
        value(input, mode, out, 0);
        out.push(b':');
        value(input, mode, out, levels);
    });
    if wrapped {
        out.push(b'}');
    }
}

fn enclose(
    [open, close]: [u8; 2],
    count: usize,
    input: &mut &[u8],
    out: &mut Vec<u8>,
    item: impl Fn(&mut &[u8], &mut Vec<u8>),
) {
    out.push(open);
    for index in 0..count {
        if input.is_empty() {
            break;
        }
        if index > 0 {
            out.push(b',');
        }
        item(input, out);
    }
    out.push(close);
}

/// Neither text needs an escape.
fn tagged(tag: &str, text: &str, mode: Mode, out: &mut Vec<u8>) {
    let parts: &[&str] = match mode {
        Mode::Tagged => &["{\"", tag, "\":\"", text, "\"}"],
        Mode::Plain => &["\"", text, "\""],
    };
    for part in parts {
        out.extend_from_slice(part.as_bytes());
    }
}
