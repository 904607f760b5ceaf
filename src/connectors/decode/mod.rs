//! From a record to a tuple: a spout's `format`, `where` and `outputs`.

mod batch;
mod filter;
mod paths;
#[cfg(test)]
mod tests;
mod tracking;

pub use batch::{BATCH_BYTES, BATCH_RECORDS, Batcher};
pub use filter::{Check, Seen};
use paths::{PathId, Paths};

use super::record::{Headers, Record, put_bytes};
use crate::topology::{Format, Pick, Source};
use crate::value::json::{self, Mode};
use crate::value::{ValueError, write};

/// Why a record gives no tuple.
#[derive(Debug, thiserror::Error)]
enum DecodeError {
    #[error("the {0} is not valid UTF-8")]
    NotUtf8(&'static str),
    #[error("cannot decode the value: {0}")]
    Json(#[from] ValueError),
}

/// What a field of the tuple holds.
enum Field {
    /// A part of the JSON value.
    Path(PathId),
    /// Something that needs no search.
    Whole(Pick),
}

struct Decoder {
    format: Format,
    fields: Vec<Field>,
    /// Tests that need no decoding.
    early_checks: Vec<(Pick, Check)>,
    path_checks: Vec<(PathId, Check)>,
    /// Absent if the format is not JSON, or if transcoding the whole value is all there is to do.
    paths: Option<Paths>,
    header_starts: Vec<usize>,
}

impl Decoder {
    fn new(source: &Source) -> Self {
        let mut paths = Paths::default();
        let mut field = |pick: &Pick| match pick {
            Pick::Value(steps) if !steps.is_empty() => Field::Path(paths.add(steps)),
            whole => Field::Whole(whole.clone()),
        };
        let fields = source.picks.iter().map(&mut field).collect();
        let (mut early_checks, mut path_checks) = (Vec::new(), Vec::new());
        for condition in &source.conditions {
            match field(&condition.pick) {
                Field::Path(path) => path_checks.push((path, Check::new(&condition.test))),
                Field::Whole(pick) => early_checks.push((pick, Check::new(&condition.test))),
            }
        }
        let only_whole = paths.is_empty() && source.picks.contains(&Pick::Value(Vec::new()));
        Self {
            format: source.format.clone(),
            fields,
            early_checks,
            path_checks,
            paths: (source.format == Format::Json && !only_whole).then_some(paths),
            header_starts: Vec::new(),
        }
    }

    /// Whether `where` keeps the record. It also finds the parts that [`write`](Self::write) needs.
    #[inline]
    fn admits(&mut self, record: &Record<'_>, received_ms: i64) -> Result<bool, DecodeError> {
        let passes = |(pick, check): &(Pick, Check)| check.passes(seen(pick, record, received_ms));
        if !self.early_checks.iter().all(passes) {
            return Ok(false);
        }
        let Some(paths) = &mut self.paths else { return Ok(true) };
        paths.search(record.value)?;
        for (path, check) in &self.path_checks {
            if !check.passes_json(paths.found(*path, record.value))? {
                return Ok(false);
            }
        }
        Ok(true)
    }

    #[inline]
    fn write(
        &mut self,
        record: &Record<'_>,
        received_ms: i64,
        out: &mut Vec<u8>,
    ) -> Result<(), DecodeError> {
        write::list(out, self.fields.len());
        for field in &self.fields {
            match field {
                Field::Whole(Pick::Value(_)) => match self.format {
                    Format::Text => put_text(out, record.value, "value")?,
                    Format::Bytes => put_bytes(out, record.value),
                    Format::Json => put_json(out, record.value)?,
                },
                Field::Path(path) => {
                    let part = self.paths.as_ref().and_then(|all| all.found(*path, record.value));
                    put_json(out, part)?;
                }
                Field::Whole(Pick::Key) => put_text(out, record.key, "key")?,
                Field::Whole(Pick::Topic) => write::text(out, record.topic),
                Field::Whole(Pick::Partition) => write::int(out, record.partition.into()),
                Field::Whole(Pick::Offset) => write::int(out, record.offset),
                Field::Whole(Pick::Timestamp) => write::int(out, record.timestamp_ms),
                Field::Whole(Pick::Attempt) => write::int(out, 1),
                Field::Whole(Pick::ReceivedAt) => write::int(out, received_ms),
                Field::Whole(Pick::Headers) => {
                    put_headers(out, record.headers, &mut self.header_starts);
                }
            }
        }
        Ok(())
    }
}

fn seen<'a>(pick: &Pick, record: &Record<'a>, received_ms: i64) -> Seen<'a> {
    match pick {
        Pick::Value(_) => record.value.map_or(Seen::Nil, Seen::Undecoded),
        Pick::Key => record.key.map_or(Seen::Nil, Seen::Text),
        Pick::Topic => Seen::Text(record.topic.as_bytes()),
        Pick::Partition => Seen::Int(record.partition.into()),
        Pick::Offset => Seen::Int(record.offset.into()),
        Pick::Timestamp => Seen::Int(record.timestamp_ms.into()),
        Pick::Attempt => Seen::Int(1),
        Pick::ReceivedAt => Seen::Int(received_ms.into()),
        Pick::Headers => Seen::Container,
    }
}

#[inline]
fn put_text(
    out: &mut Vec<u8>,
    bytes: Option<&[u8]>,
    part: &'static str,
) -> Result<(), DecodeError> {
    match bytes.map(simdutf8::basic::from_utf8) {
        Some(Ok(text)) => write::text(out, text),
        Some(Err(_)) => return Err(DecodeError::NotUtf8(part)),
        None => write::nil(out),
    }
    Ok(())
}

fn put_json(out: &mut Vec<u8>, text: Option<&[u8]>) -> Result<(), ValueError> {
    match text {
        Some(text) => json::parse(text, Mode::Plain, out)?,
        None => write::nil(out),
    }
    Ok(())
}

/// A map has no key twice, so of headers with one name only the last is kept.
fn put_headers(out: &mut Vec<u8>, headers: Headers<'_>, starts: &mut Vec<usize>) {
    let from = |start: usize| Headers(&headers.0[start..]);
    starts.clear();
    starts.extend(headers.tails().map(|tail| headers.0.len() - tail.0.len()));
    starts.sort_unstable_by_key(|&start| (from(start).first_name(), std::cmp::Reverse(start)));
    starts.dedup_by_key(|start| from(*start).first_name());
    starts.sort_unstable();
    write::map(out, starts.len());
    for (name, value, _) in starts.iter().filter_map(|&start| from(start).split_first()) {
        Headers::push(out, name, value);
    }
}
