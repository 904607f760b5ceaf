//! A dead letter in a file: one JSON object on one line.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiter::{Jiter, Peek};
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::write::{self, Open};
use polybolt_core::value::{Keys, Value, ValueError};
use polybolt_core::{HopRecord, scrub};
use serde::{Serialize, Serializer};

use super::{
    Content, Letter, LetterError, RECORD_VERSION, Stored, StoredTuple, Subject, TUPLE_VERSION,
    tuple,
};
use crate::record::{Headers, Record};

#[derive(Serialize)]
struct RecordLetter<'a> {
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
pub fn write(letter: &Letter<'_>, out: &mut Vec<u8>) {
    match &letter.subject {
        Subject::Record(record) => write_record(letter, record, out),
        Subject::Tuple(receiver, tuple) => write_tuple(letter, receiver, tuple, out),
    }
}

fn write_record(
    Letter { spout, failure, .. }: &Letter<'_>,
    record: &Record<'_>,
    out: &mut Vec<u8>,
) {
    let error = scrub(failure.error);
    let line = RecordLetter {
        version: RECORD_VERSION,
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

fn write_tuple(
    Letter { spout, failure, .. }: &Letter<'_>,
    receiver: &str,
    tuple: &HopRecord<'_>,
    out: &mut Vec<u8>,
) {
    fn key<'a>(name: &str, out: &'a mut Vec<u8>) -> &'a mut Vec<u8> {
        out.push(b',');
        json::write_text(name, out);
        out.push(b':');
        out
    }
    out.extend_from_slice(br#"{"version":"#);
    json::write_scalar(TUPLE_VERSION, out);
    json::write_text(spout, key("spout", out));
    json::write_text(tuple.component, key("sender", out));
    json::write_text(tuple.stream, key("stream", out));
    json::write_text(receiver, key("receiver", out));
    json::write(tuple.tuple, key("values", out));
    match tuple.origin {
        Some(carried) => json::write(carried, key("origin", out)),
        None => json::write_scalar((), key("origin", out)),
    }
    json::write_text(failure.component, key("component", out));
    json::write_text(&scrub(failure.error), key("error", out));
    json::write_scalar(failure.attempts, key("attempts", out));
    json::write_scalar(failure.failed_at_ms, key("failed_at", out));
    out.push(b'}');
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
        parse(line, &mut self.packed)?;
        let letter = Value::of(&self.packed);
        let content = match part(&letter, "version", integer)? {
            RECORD_VERSION => Content::Record(read_record(&letter, &mut self.headers)?),
            TUPLE_VERSION => Content::Tuple(StoredTuple {
                sender: part(&letter, "sender", text)?,
                stream: part(&letter, "stream", text)?,
                receiver: part(&letter, "receiver", text)?,
                values: encoded_part(&letter, "values", tuple::values)?,
                carried: encoded_part(&letter, "origin", tuple::carried)?,
            }),
            other => return Err(LetterError::Version(other)),
        };
        Ok(Stored { spout: part(&letter, "spout", text)?, content })
    }
}

/// As [`json::parse`], but the letter and its list of values do not count toward a value's depth.
fn parse(line: &[u8], out: &mut Vec<u8>) -> Result<(), ValueError> {
    let mut json = Jiter::new(line).with_allow_inf_nan();
    if json.peek()? != Peek::Object {
        return json::parse(line, Mode::Tagged, out);
    }
    let (map, mut keys, mut count) = (Open::new(out), Keys::default(), 0);
    let mut next = json.known_object()?;
    while let Some(key) = next {
        keys.note(key.as_bytes());
        write::text(out, key);
        tuple::read_json(&mut json, out)?;
        count += 1;
        next = json.next_key()?;
    }
    map.close_map(out, count);
    json.finish()?;
    keys.check_unique(out)
}

fn read_record<'a>(
    letter: &Value<'a>,
    headers: &'a mut Vec<u8>,
) -> Result<Record<'a>, LetterError> {
    part(letter, "headers", |list| read_headers(list, headers))?;
    Ok(Record {
        topic: part(letter, "topic", text)?,
        partition: part(letter, "partition", integer)?,
        offset: part(letter, "offset", integer)?,
        timestamp_ms: part(letter, "timestamp", integer)?,
        key: part(letter, "key", raw)?,
        value: part(letter, "value", raw)?,
        headers: Headers(headers),
    })
}

fn part<'a, T>(
    letter: &Value<'a>,
    name: &'static str,
    read: impl FnOnce(Value<'a>) -> Option<T>,
) -> Result<T, LetterError> {
    encoded_part(letter, name, |encoded| read(Value::of(encoded)))
}

fn encoded_part<'a, T>(
    letter: &Value<'a>,
    name: &'static str,
    read: impl FnOnce(&'a [u8]) -> Option<T>,
) -> Result<T, LetterError> {
    let Value::Map(entries) = letter else { return Err(LetterError::Part(name)) };
    let found = entries.clone().find(|&(key, _)| key == name);
    found.and_then(|(_, value)| read(value)).ok_or(LetterError::Part(name))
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
