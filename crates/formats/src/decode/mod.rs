//! From a record to a tuple: a spout's `format`, `where` and `outputs`.

mod batch;
mod filter;
mod half;
mod paths;
mod times;
mod tracking;

pub use batch::{BATCH_BYTES, BATCH_RECORDS, Batcher};
pub use filter::{Check, Seen};
use half::{Half, Wants};
use paths::PathId;
use polybolt_core::plan::SourceKind;

use crate::reader::{ReadError, SchemaReader};
use crate::settings::Decoding;
pub use times::epoch_ms;

use polybolt_core::plan::{Pick, SourceSpec};
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Value, ValueError, write};

use crate::Side;
use crate::record::{Headers, Record};

/// Why a record gives no tuple.
#[derive(Debug, thiserror::Error)]
enum DecodeError {
    #[error("the {0} is not valid UTF-8")]
    NotUtf8(&'static str),
    #[error("cannot decode the {0}: {1}")]
    Json(&'static str, #[source] ValueError),
    #[error("cannot decode the {0}: {1}")]
    Schema(&'static str, #[source] ReadError),
    #[error("the event time is {0:.80}, which is neither epoch milliseconds nor an RFC 3339 time")]
    EventTime(String),
}

/// What a field of the tuple holds.
enum Field {
    /// The value, or a part of it.
    Value(Option<PathId>),
    Key(Option<PathId>),
    /// Something that needs no decoding.
    Other(Pick),
}

impl Field {
    fn new(pick: &Pick, key: &mut Wants, value: &mut Wants) -> Self {
        match pick {
            Pick::Value(steps) => Self::Value(value.pick(steps)),
            Pick::DecodedKey(steps) => Self::Key(key.pick(steps)),
            Pick::Key => Self::Key(key.pick(&[])),
            other => Self::Other(other.clone()),
        }
    }
}

struct Decoder {
    key: Half,
    value: Half,
    /// Whether either half has to be opened before it is picked from.
    opens: bool,
    fields: Vec<Field>,
    /// Tests that need no decoding.
    early_checks: Vec<(Pick, Check)>,
    key_checks: Vec<(PathId, Check)>,
    value_checks: Vec<(PathId, Check)>,
    /// Where in the value the event time is, and room to decode it.
    event_time: Option<(Option<PathId>, Vec<u8>)>,
    header_starts: Vec<usize>,
}

impl Decoder {
    fn new(source: &SourceSpec, decoding: &Decoding) -> Self {
        let (mut key, mut value) = (Wants::default(), Wants::default());
        let fields =
            source.picks.iter().map(|pick| Field::new(pick, &mut key, &mut value)).collect();
        let (mut early_checks, mut key_checks, mut value_checks) = (vec![], vec![], vec![]);
        for condition in &decoding.conditions {
            let check = Check::new(&condition.test);
            match &condition.pick {
                Pick::Value(steps) if !steps.is_empty() => {
                    value_checks.push((value.path(steps), check))
                }
                Pick::DecodedKey(steps) => key_checks.push((key.path(steps), check)),
                whole => early_checks.push((whole.clone(), check)),
            }
        }
        let event_time = match &source.event_time.field {
            Some(Pick::Value(steps)) => Some((value.pick(steps), Vec::new())),
            _ => None,
        };
        let is_line = source.kind == SourceKind::File;
        let key = Half::new(Side::Key, &decoding.formats.key, key, is_line);
        let value = Half::new(Side::Value, &decoding.formats.value, value, is_line);
        Self {
            opens: key.needs_opening() || value.needs_opening(),
            key,
            value,
            fields,
            early_checks,
            key_checks,
            value_checks,
            event_time,
            header_starts: Vec::new(),
        }
    }

    fn readers(&mut self) -> impl Iterator<Item = &mut SchemaReader> {
        [&mut self.key, &mut self.value].into_iter().filter_map(Half::reader)
    }

    /// Whether `where` keeps the record. It also finds the parts that [`write`](Self::write) needs.
    #[inline]
    fn admits(&mut self, record: &Record<'_>, received_ms: i64) -> Result<bool, DecodeError> {
        let passes = |(pick, check): &(Pick, Check)| check.passes(seen(pick, record, received_ms));
        if !self.early_checks.iter().all(passes) {
            return Ok(false);
        }
        Ok(!self.opens
            || (self.key.admits(&self.key_checks, record.key, record.headers)?
                && self.value.admits(&self.value_checks, record.value, record.headers)?))
    }

    /// The event time of the record last admitted, if the spout has an `event_time.field`.
    #[inline]
    fn event_time(&mut self, record: &Record<'_>) -> Result<Option<i64>, DecodeError> {
        let Some((path, packed)) = &mut self.event_time else { return Ok(None) };
        packed.clear();
        self.value.write(*path, record.value, packed)?;
        epoch_ms(&Value::of(packed)).map(Some).ok_or_else(|| {
            let mut shown = Vec::new();
            json::write(packed, Mode::Plain, &mut shown);
            DecodeError::EventTime(String::from_utf8_lossy(&shown).into_owned())
        })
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
                Field::Value(path) => self.value.write(*path, record.value, out)?,
                Field::Key(path) => self.key.write(*path, record.key, out)?,
                Field::Other(Pick::Topic) => write::text(out, record.topic),
                Field::Other(Pick::Partition) => write::int(out, record.partition.into()),
                Field::Other(Pick::Offset) => write::int(out, record.offset),
                Field::Other(Pick::Timestamp) => write::int(out, record.timestamp_ms),
                Field::Other(Pick::Attempt) => write::int(out, 1),
                Field::Other(Pick::ReceivedAt) => write::int(out, received_ms),
                Field::Other(_) => put_headers(out, record.headers, &mut self.header_starts),
            }
        }
        Ok(())
    }
}

fn seen<'a>(pick: &Pick, record: &Record<'a>, received_ms: i64) -> Seen<'a> {
    match pick {
        Pick::Value(_) => record.value.map_or(Seen::Nil, Seen::Undecoded),
        Pick::Key | Pick::DecodedKey(_) => record.key.map_or(Seen::Nil, Seen::Text),
        Pick::Topic => Seen::Text(record.topic.as_bytes()),
        Pick::Partition => Seen::Int(record.partition.into()),
        Pick::Offset => Seen::Int(record.offset.into()),
        Pick::Timestamp => Seen::Int(record.timestamp_ms.into()),
        Pick::Attempt => Seen::Int(1),
        Pick::ReceivedAt => Seen::Int(received_ms.into()),
        Pick::Headers => Seen::Container,
    }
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
