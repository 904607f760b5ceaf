//! A dead letter in a topic: the record's own key, value and headers, and then headers of ours.

use std::str::FromStr;

use polybolt_core::scrub;

use super::{Letter, LetterError, Stored, VERSION, check_version};
use crate::record::{Headers, Record};

/// The first of our headers. A record that was dead-lettered before also has one among its original headers.
const VERSION_HEADER: &str = "polybolt.version";
const OMITTED_HEADER: &str = "polybolt.omitted";
/// How much of the error a letter without content keeps, so that it is sure to be small.
const SHORT_ERROR_BYTES: usize = 500;

/// The parts of a Kafka record.
#[derive(Debug)]
pub struct LetterRecord<'a> {
    /// The original record's key, unless the content is omitted.
    pub key: Option<&'a [u8]>,
    /// The original record's value, unless the content is omitted.
    pub value: Option<&'a [u8]>,
    /// As [`Headers`] reads them.
    pub headers: Vec<u8>,
}

/// Encodes a letter with the record's key, value and headers.
pub fn encode<'a>(letter: &Letter<'a>) -> LetterRecord<'a> {
    let mut headers = letter.record.headers.0.to_vec();
    describe(letter, &scrub(letter.failure.error), &mut headers);
    LetterRecord { key: letter.record.key, value: letter.record.value, headers }
}

/// Encodes a letter without the record's content, for a record that is too large for the topic.
pub fn encode_without_content(letter: &Letter<'_>) -> LetterRecord<'static> {
    let (error, mut headers) = (scrub(letter.failure.error), Vec::new());
    describe(letter, &error[..error.floor_char_boundary(SHORT_ERROR_BYTES)], &mut headers);
    let size = letter.record.size();
    let note = format!("the record's content, {size} bytes, is too large for this topic");
    Headers::push(&mut headers, OMITTED_HEADER, Some(note.as_bytes()));
    LetterRecord { key: None, value: None, headers }
}

fn describe(Letter { spout, record, failure }: &Letter<'_>, error: &str, out: &mut Vec<u8>) {
    let headers = [
        (VERSION_HEADER, VERSION.to_string()),
        ("polybolt.spout", (*spout).to_owned()),
        ("polybolt.topic", record.topic.to_owned()),
        ("polybolt.partition", record.partition.to_string()),
        ("polybolt.offset", record.offset.to_string()),
        ("polybolt.timestamp", record.timestamp_ms.to_string()),
        ("polybolt.component", failure.component.to_owned()),
        ("polybolt.error", error.to_owned()),
        ("polybolt.attempts", failure.attempts.to_string()),
        ("polybolt.failed_at", failure.failed_at_ms.to_string()),
    ];
    for (name, value) in headers {
        Headers::push(out, name, Some(value.as_bytes()));
    }
}

/// Reads a record of a dead-letter topic.
pub fn read<'a>(envelope: &Record<'a>) -> Result<Stored<'a>, LetterError> {
    let all = envelope.headers;
    let ours = all.tails().filter(|tail| tail.first_name() == Some(VERSION_HEADER)).last();
    let ours = ours.unwrap_or_default();
    check_version(number(ours, VERSION_HEADER)?)?;
    let record = Record {
        topic: text(ours, "polybolt.topic")?,
        partition: number(ours, "polybolt.partition")?,
        offset: number(ours, "polybolt.offset")?,
        timestamp_ms: number(ours, "polybolt.timestamp")?,
        headers: Headers(&all.0[..all.0.len() - ours.0.len()]),
        ..*envelope
    };
    let has_content = text(ours, OMITTED_HEADER).is_err();
    Ok(Stored { spout: text(ours, "polybolt.spout")?, record, has_content })
}

fn text<'a>(headers: Headers<'a>, wanted: &'static str) -> Result<&'a str, LetterError> {
    let value = headers.iter().find(|&(name, _)| name == wanted).and_then(|(_, value)| value);
    value.and_then(|value| str::from_utf8(value).ok()).ok_or(LetterError::Part(wanted))
}

fn number<T: FromStr>(headers: Headers<'_>, wanted: &'static str) -> Result<T, LetterError> {
    text(headers, wanted)?.parse().map_err(|_| LetterError::Part(wanted))
}
