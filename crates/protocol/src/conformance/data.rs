//! Messages as JSON values. Whichever codec carried one, the kit holds it in the protocol's JSON form,
//! where `$bytes`, `$float` and `$map` stand for what JSON lacks. The kit's own `$decimal` holds a number's digits.

use std::sync::LazyLock;

use base64::prelude::{BASE64_STANDARD, Engine};
use polybolt_core::printable;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Head, MAX_DEPTH, ValueError, write};
use regex::Regex;
use serde_json::{Map, Value, json};

/// The key and value of a map that has only one.
fn only_entry(entries: &Map<String, Value>) -> Option<(&str, &Value)> {
    entries.iter().next().filter(|_| entries.len() == 1).map(|(key, value)| (key.as_str(), value))
}

/// Replaces the shorthands that case files have for values too large to write out.
pub fn expand(data: Value) -> Value {
    match data {
        Value::Array(items) => items.into_iter().map(expand).collect(),
        Value::Object(entries) => {
            let entries = entries.into_iter().map(|(key, value)| (key, expand(value))).collect();
            shorthand(&entries).unwrap_or(Value::Object(entries))
        }
        scalar => scalar,
    }
}

fn shorthand(entries: &Map<String, Value>) -> Option<Value> {
    let (key, arguments) = only_entry(entries)?;
    let (part, count) = (arguments.get(0)?, arguments.get(1)?.as_u64()? as usize);
    match key {
        "$text" => Some(part.as_str()?.repeat(count).into()),
        "$list" => Some(vec![part.clone(); count].into()),
        "$nest" => Some((0..count).fold(part.clone(), |inner, _| Value::Array(vec![inner]))),
        _ => None,
    }
}

/// `data` as JSON, with each `$decimal` as a bare number. serde_json alone would round it.
pub fn to_json(data: &Value) -> String {
    // Quotes inside a string are escaped, so no text can match.
    static DECIMAL: LazyLock<Result<Regex, regex::Error>> =
        LazyLock::new(|| Regex::new(r#"\{"\$decimal":"([^"]*)"\}"#));
    let text = data.to_string();
    DECIMAL.as_ref().map(|form| form.replace_all(&text, "$1").into_owned()).unwrap_or(text)
}

/// Reads JSON as the host does, so that a number whose digits no float keeps is a `$decimal`.
pub fn from_json_with_decimals(text: &[u8]) -> Result<Value, ValueError> {
    let mut packed = Vec::new();
    json::parse(text, Mode::Tagged, &mut packed)?;
    unpack(&mut &packed[..])
}

pub fn holds_decimal(data: &Value) -> bool {
    match data {
        Value::Array(items) => items.iter().any(holds_decimal),
        Value::Object(map) => map.contains_key("$decimal") || map.values().any(holds_decimal),
        _ => false,
    }
}

/// Appends `data` as msgpack. `{"$msgpack": [BYTE, …]}` stands for exactly those bytes.
///
/// rmp-serde cannot do this: it has no way to put raw bytes inside a list or a map.
pub fn pack(data: &Value, out: &mut Vec<u8>) {
    match data {
        Value::String(text) => write::text(out, text),
        Value::Array(items) => {
            write::list(out, items.len());
            for item in items {
                pack(item, out);
            }
        }
        Value::Object(entries) => match only_entry(entries) {
            Some(("$msgpack", Value::Array(bytes))) => {
                out.extend(bytes.iter().filter_map(Value::as_u64).map(|byte| byte as u8));
            }
            Some(("$decimal", Value::String(digits))) => write::decimal(out, digits),
            Some(("$bytes" | "$float", _)) => pack_scalar(data, out),
            Some(("$map", Value::Object(inner))) => pack_map(inner, out),
            _ => pack_map(entries, out),
        },
        _ => pack_scalar(data, out),
    }
}

fn pack_scalar(data: &Value, out: &mut Vec<u8>) {
    if json::parse(data.to_string().as_bytes(), Mode::Tagged, out).is_err() {
        write::nil(out);
    }
}

fn pack_map(entries: &Map<String, Value>, out: &mut Vec<u8>) {
    write::map(out, entries.len());
    for (key, value) in entries {
        write::text(out, key);
        pack(value, out);
    }
}

/// Takes one message off the front of `input`.
///
/// rmp-serde is too lenient for this: it reads text that is not UTF-8 as bytes, and the kit must refuse it.
pub fn unpack(input: &mut &[u8]) -> Result<Value, ValueError> {
    // A value is nested at most six deep in its message: report, results, result, effects, effect, tuple.
    unpack_within(input, MAX_DEPTH + 6)
}

fn unpack_within(input: &mut &[u8], levels: usize) -> Result<Value, ValueError> {
    Ok(match Head::read(input)? {
        Head::Nil => Value::Null,
        Head::Bool(value) => value.into(),
        Head::Uint(value) => value.into(),
        Head::Negative(value) => value.into(),
        Head::Float(value) if value.is_finite() => value.into(),
        Head::Float(value) if value.is_nan() => json!({"$float": "NaN"}),
        Head::Float(value) => json!({"$float": if value > 0.0 { "Infinity" } else { "-Infinity" }}),
        Head::Text(text) => str::from_utf8(text).map_err(|_| ValueError::NotUtf8)?.into(),
        Head::Bytes(bytes) => json!({"$bytes": BASE64_STANDARD.encode(bytes)}),
        Head::Decimal(digits) => json!({"$decimal": String::from_utf8_lossy(digits)}),
        Head::Ext => return Err(ValueError::Ext),
        Head::List(_) | Head::Map(_) if levels == 0 => return Err(ValueError::TooDeep),
        Head::List(count) => {
            (0..count).map(|_| unpack_within(input, levels - 1)).collect::<Result<_, _>>()?
        }
        Head::Map(count) => {
            let mut entries = Map::new();
            for _ in 0..count {
                let Value::String(key) = unpack_within(input, 0)? else {
                    return Err(ValueError::KeyNotText);
                };
                if entries.insert(key.clone(), unpack_within(input, levels - 1)?).is_some() {
                    return Err(ValueError::DuplicateKey(key));
                }
            }
            match only_entry(&entries) {
                Some(("$bytes" | "$float" | "$map", _)) => json!({"$map": entries}),
                _ => entries.into(),
            }
        }
    })
}

/// Whether two values are equal. An integer never equals a float, floats must match in every bit,
/// and the order of a map does not matter.
pub fn same(one: &Value, other: &Value) -> bool {
    match (one, other) {
        (Value::Number(one), Value::Number(other)) if one.is_f64() && other.is_f64() => {
            one.as_f64().map(f64::to_bits) == other.as_f64().map(f64::to_bits)
        }
        (Value::Array(one), Value::Array(other)) => {
            one.len() == other.len() && one.iter().zip(other).all(|(one, other)| same(one, other))
        }
        (Value::Object(one), Value::Object(other)) => {
            let (one_is_form, one) = unwrapped(one);
            let (other_is_form, other) = unwrapped(other);
            one_is_form == other_is_form
                && one.len() == other.len()
                && one.iter().all(|(key, one)| other.get(key).is_some_and(|other| same(one, other)))
        }
        _ => one == other,
    }
}

/// Whether an object is `$bytes` or `$float`, and its entries without any `$map` around them.
fn unwrapped(entries: &Map<String, Value>) -> (bool, &Map<String, Value>) {
    match only_entry(entries) {
        Some(("$map", Value::Object(inner))) => (false, inner),
        Some(("$map" | "$bytes" | "$float", _)) => (true, entries),
        _ => (false, entries),
    }
}

/// The text as one line that is safe on a terminal, cut to a few hundred bytes.
pub fn abbreviate(text: impl ToString) -> String {
    const LONGEST: usize = 400;
    let text = text.to_string();
    let start = printable(&text[..text.floor_char_boundary(LONGEST)]);
    if text.len() > LONGEST {
        format!("{start}… ({} bytes)", text.len())
    } else {
        start.to_string()
    }
}
