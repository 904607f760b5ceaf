//! A dead letter in a file: one JSON object on one line.

use base64::prelude::{BASE64_STANDARD, Engine};
use polybolt_core::scrub;
use polybolt_core::value::Value;
use polybolt_core::value::json::{self, Mode};
use serde::{Serialize, Serializer};

use super::{Letter, LetterError, Stored, VERSION, check_version};
use crate::record::{Headers, Record};

#[derive(Serialize)]
struct LetterJson<'a> {
    version: i64,
    spout: &'a str,
    topic: &'a str,
    partition: i32,
    offset: i64,
    timestamp: i64,
    key: Option<Raw<'a>>,
    value: Option<Raw<'a>>,
    headers: Vec<(&'a str, Option<Raw<'a>>)>,
    component: &'a str,
    error: &'a str,
    attempts: u32,
    failed_at: i64,
}

/// Bytes that are written as text if they are UTF-8, and otherwise as base64.
struct Raw<'a>(&'a [u8]);

impl Serialize for Raw<'_> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match str::from_utf8(self.0) {
            Ok(text) => serializer.serialize_str(text),
            Err(_) => serializer.collect_map([("$bytes", BASE64_STANDARD.encode(self.0))]),
        }
    }
}

/// Appends the letter, with no line end.
pub fn write(Letter { spout, record, failure }: &Letter<'_>, out: &mut Vec<u8>) {
    let error = scrub(failure.error);
    let line = LetterJson {
        version: VERSION,
        spout,
        topic: record.topic,
        partition: record.partition,
        offset: record.offset,
        timestamp: record.timestamp_ms,
        key: record.key.map(Raw),
        value: record.value.map(Raw),
        headers: record.headers.iter().map(|(name, value)| (name, value.map(Raw))).collect(),
        component: failure.component,
        error: &error,
        attempts: failure.attempts,
        failed_at: failure.failed_at_ms,
    };
    // This cannot fail: every field serializes, and the output is a vector.
    let _ = serde_json::to_writer(out, &line);
}

/// Parses stored lines, reusing its buffers.
#[derive(Default)]
pub struct LetterReader {
    packed: Vec<u8>,
    headers: Vec<u8>,
}

impl LetterReader {
    /// Parses one line. The letter borrows from the reader.
    pub fn read(&mut self, line: &[u8]) -> Result<Stored<'_>, LetterError> {
        self.packed.clear();
        self.headers.clear();
        json::parse(line, Mode::Tagged, &mut self.packed)?;
        let letter = Value::of(&self.packed);
        check_version(part(&letter, "version", integer)?)?;
        part(&letter, "headers", |list| read_headers(list, &mut self.headers))?;
        let record = Record {
            topic: part(&letter, "topic", text)?,
            partition: part(&letter, "partition", integer)?,
            offset: part(&letter, "offset", integer)?,
            timestamp_ms: part(&letter, "timestamp", integer)?,
            key: part(&letter, "key", raw)?,
            value: part(&letter, "value", raw)?,
            headers: Headers(&self.headers),
        };
        Ok(Stored { spout: part(&letter, "spout", text)?, record, has_content: true })
    }
}

fn part<'a, T>(
    letter: &Value<'a>,
    name: &'static str,
    read: impl FnOnce(Value<'a>) -> Option<T>,
) -> Result<T, LetterError> {
    let Value::Map(entries) = letter else { return Err(LetterError::Part(name)) };
    let found = entries.clone().find(|&(key, _)| key == name);
    found.and_then(|(_, value)| read(Value::of(value))).ok_or(LetterError::Part(name))
}

fn integer<T: TryFrom<i128>>(value: Value<'_>) -> Option<T> {
    if let Value::Int(number) = value { number.try_into().ok() } else { None }
}

fn text(value: Value<'_>) -> Option<&str> {
    if let Value::Text(text) = value { Some(text) } else { None }
}

fn raw(value: Value<'_>) -> Option<Option<&[u8]>> {
    match value {
        Value::Nil => Some(None),
        Value::Text(text) => Some(Some(text.as_bytes())),
        Value::Bytes(bytes) => Some(Some(bytes)),
        _ => None,
    }
}

fn read_headers(list: Value<'_>, out: &mut Vec<u8>) -> Option<()> {
    let Value::List(pairs) = list else { return None };
    for pair in pairs {
        let Value::List(mut pair) = Value::of(pair) else { return None };
        Headers::push(out, text(Value::of(pair.next()?))?, raw(Value::of(pair.next()?))?);
    }
    Some(())
}
