//! A dead letter in a topic: a record's own key, value and headers, or a tuple's values as JSON; then headers of ours.

use std::borrow::Cow;
use std::str::FromStr;

use jiter::Jiter;
use polybolt_core::value::ValueError;
use polybolt_core::value::json;
use polybolt_core::{Partition, scrub};

use super::{
    Content, Letter, LetterError, RECORD_VERSION, Stored, StoredTuple, Subject, TUPLE_VERSION,
    tuple,
};
use crate::record::{Headers, Record};

/// The first of our headers. A record that was dead-lettered before also has one among its original headers.
const VERSION_HEADER: &str = "polybolt.version";
const ORIGIN_HEADER: &str = "polybolt.origin";
const OMITTED_HEADER: &str = "polybolt.omitted";
/// How much of the error a letter without content keeps, so that it is sure to be small.
const SHORT_ERROR_BYTES: usize = 500;

/// The parts of a Kafka record.
#[derive(Debug)]
pub struct LetterRecord<'a> {
    /// The original record's key, unless the content is omitted.
    pub key: Option<&'a [u8]>,
    /// The original record's value or the tuple's values, unless the content is omitted.
    pub value: Option<Cow<'a, [u8]>>,
    /// As [`Headers`] reads them.
    pub headers: Vec<u8>,
}

/// Encodes a letter with its content.
pub fn encode<'a>(letter: &Letter<'a>) -> LetterRecord<'a> {
    let error = scrub(letter.failure.error);
    match letter.subject {
        Subject::Record(record) => {
            let mut headers = record.headers.0.to_vec();
            describe(letter, &error, &mut headers);
            LetterRecord { key: record.key, value: record.value.map(Cow::Borrowed), headers }
        }
        Subject::Tuple(_, tuple) => {
            let mut headers = Vec::new();
            describe(letter, &error, &mut headers);
            if let Some(carried) = tuple.origin {
                Headers::push(&mut headers, ORIGIN_HEADER, Some(&as_json(carried)));
            }
            LetterRecord { key: None, value: Some(as_json(tuple.tuple).into()), headers }
        }
    }
}

/// Encodes a letter without its content, which is too large for the topic.
///
/// A record is still in its own topic. Nothing else holds a tuple, so that is an error.
pub fn encode_without_content(letter: &Letter<'_>) -> Result<LetterRecord<'static>, LetterError> {
    let size = match letter.subject {
        Subject::Record(record) => record.size(),
        Subject::Tuple(receiver, tuple) => {
            return Err(LetterError::TooLarge(receiver.to_owned(), as_json(tuple.tuple).len()));
        }
    };
    let (error, mut headers) = (scrub(letter.failure.error), Vec::new());
    describe(letter, &error[..error.floor_char_boundary(SHORT_ERROR_BYTES)], &mut headers);
    let note = format!("the record's content, {size} bytes, is too large for this topic");
    Headers::push(&mut headers, OMITTED_HEADER, Some(note.as_bytes()));
    Ok(LetterRecord { key: None, value: None, headers })
}

fn as_json(encoded: &[u8]) -> Vec<u8> {
    let mut text = Vec::new();
    json::write(encoded, &mut text);
    text
}

fn describe(Letter { spout, subject, failure }: &Letter<'_>, error: &str, out: &mut Vec<u8>) {
    let mut push = |name, value: &str| Headers::push(out, name, Some(value.as_bytes()));
    match subject {
        Subject::Record(record) => {
            push(VERSION_HEADER, &RECORD_VERSION.to_string());
            push("polybolt.spout", spout);
            push("polybolt.topic", record.topic);
            push("polybolt.partition", &record.partition.to_string());
            push("polybolt.offset", &record.offset.to_string());
            push("polybolt.timestamp", &record.timestamp_ms.to_string());
        }
        Subject::Tuple(receiver, tuple) => {
            push(VERSION_HEADER, &TUPLE_VERSION.to_string());
            push("polybolt.spout", spout);
            push("polybolt.sender", tuple.component);
            push("polybolt.stream", tuple.stream);
            push("polybolt.receiver", receiver);
        }
    }
    push("polybolt.component", failure.component);
    push("polybolt.error", error);
    push("polybolt.attempts", &failure.attempts.to_string());
    push("polybolt.failed_at", &failure.failed_at_ms.to_string());
}

/// Reads a record of a dead-letter topic.
pub fn read<'a>(envelope: &Record<'a>) -> Result<Stored<'a>, LetterError> {
    let tails = envelope.headers.tails();
    let ours = tails.filter(|tail| tail.first_name() == Some(VERSION_HEADER)).last();
    let ours = ours.unwrap_or_default();
    let content = match number(ours, VERSION_HEADER)? {
        RECORD_VERSION => read_record(envelope, ours)?,
        TUPLE_VERSION => read_tuple(envelope, ours)?,
        other => return Err(LetterError::Version(other)),
    };
    Ok(Stored { spout: text(ours, "polybolt.spout")?, content })
}

fn read_record<'a>(envelope: &Record<'a>, ours: Headers<'a>) -> Result<Content<'a>, LetterError> {
    let all = envelope.headers;
    let record = Record {
        topic: text(ours, "polybolt.topic")?,
        partition: number(ours, "polybolt.partition")?,
        offset: number(ours, "polybolt.offset")?,
        timestamp_ms: number(ours, "polybolt.timestamp")?,
        headers: Headers(&all.0[..all.0.len() - ours.0.len()]),
        ..*envelope
    };
    if text(ours, OMITTED_HEADER).is_ok() {
        let partition = Partition::Kafka(record.topic.to_owned(), record.partition);
        return Ok(Content::Omitted(partition.record(record.offset)));
    }
    Ok(Content::Record(record))
}

fn read_tuple<'a>(envelope: &Record<'a>, ours: Headers<'a>) -> Result<Content<'a>, LetterError> {
    let receiver = text(ours, "polybolt.receiver")?;
    let values = from_json(envelope.value.unwrap_or(b"null"))?;
    let carried = from_json(text(ours, ORIGIN_HEADER).unwrap_or("null").as_bytes())?;
    Ok(Content::Tuple(StoredTuple {
        sender: text(ours, "polybolt.sender")?,
        stream: text(ours, "polybolt.stream")?,
        receiver,
        values: tuple::values(&values).ok_or(LetterError::Part("value"))?,
        carried: tuple::carried(&carried).ok_or(LetterError::Part(ORIGIN_HEADER))?,
    }))
}

fn from_json(text: &[u8]) -> Result<Vec<u8>, ValueError> {
    let (mut json, mut encoded) = (Jiter::new(text).with_allow_inf_nan(), Vec::new());
    tuple::read_json(&mut json, &mut encoded)?;
    json.finish()?;
    Ok(encoded)
}

fn text<'a>(headers: Headers<'a>, wanted: &'static str) -> Result<&'a str, LetterError> {
    let value = headers.iter().find(|&(name, _)| name == wanted).and_then(|(_, value)| value);
    value.and_then(|value| str::from_utf8(value).ok()).ok_or(LetterError::Part(wanted))
}

fn number<T: FromStr>(headers: Headers<'_>, wanted: &'static str) -> Result<T, LetterError> {
    text(headers, wanted)?.parse().map_err(|_| LetterError::Part(wanted))
}
