//! From a record to a tuple: a spout's `format`, `where` and `outputs`.

mod batch;
mod error;
mod filter;
mod paths;
mod side_decoder;
mod times;
mod tracking;

use polybolt_core::plan::{PathSegment, Pick, SourceKind, SourceSpec};
use polybolt_core::value::{Value, json, write};

use self::error::DecodeError;
use self::paths::PathId;
use self::side_decoder::{Projection, SideDecoder};
use crate::Side;
use crate::reader::SchemaReader;
use crate::record::{Headers, Record};
use crate::settings::Decoding;

pub use batch::{BATCH_BYTES, BATCH_RECORDS, Batcher};
pub use filter::{Check, Operand};
pub use times::epoch_ms;

/// What a field of the tuple holds.
enum OutputField {
    /// The value, or a part of it.
    Value(Option<PathId>),
    Key(Option<PathId>),
    /// The name of a side's type.
    Type(Side),
    /// Something that needs no decoding.
    Other(Pick),
}

impl OutputField {
    fn new(pick: &Pick, key: &mut Projection, value: &mut Projection) -> Self {
        match pick {
            Pick::Value(steps) => Self::Value(value.pick(steps)),
            Pick::DecodedKey(steps) => Self::Key(key.pick(steps)),
            Pick::Key => Self::Key(key.pick(&[])),
            Pick::Type | Pick::KeyType => Self::Type(typed_side(pick, key, value)),
            other => Self::Other(other.clone()),
        }
    }
}

/// The side whose type is picked. It is asked to name its types.
fn typed_side(pick: &Pick, key: &mut Projection, value: &mut Projection) -> Side {
    let (side, projection) =
        if *pick == Pick::KeyType { (Side::Key, key) } else { (Side::Value, value) };
    projection.name_type();
    side
}

/// A name in a test may leave out its namespace or package.
fn type_passes(check: &Check, full_name: Option<&str>) -> bool {
    let passes = |name: &str| check.passes(Operand::Text(name.as_bytes()));
    match (check, full_name) {
        (_, None) => check.passes(Operand::Nil),
        (Check::Not(check), _) => !type_passes(check, full_name),
        (Check::OneOf { .. }, Some(name)) => {
            passes(name) || name.match_indices('.').any(|(dot, _)| passes(&name[dot + 1..]))
        }
        (_, Some(name)) => passes(name),
    }
}

struct Decoder {
    key: SideDecoder,
    value: SideDecoder,
    /// Whether the key or the value has to be parsed before it is picked from.
    needs_parsing: bool,
    fields: Vec<OutputField>,
    /// Tests that need no decoding.
    early_checks: Vec<(Pick, Check)>,
    key_checks: Vec<(PathId, Check)>,
    value_checks: Vec<(PathId, Check)>,
    /// [`Decoding::required`]: each list's first path as it is written, and the trails of all.
    required: Vec<(String, Vec<Vec<PathId>>)>,
    type_checks: Vec<(Side, Check)>,
    /// The topic that the registries' readers were last told of, if there are any.
    topic: Option<String>,
    /// Where in the value the event time is, and room to decode it.
    event_time: Option<(Option<PathId>, Vec<u8>)>,
    header_starts: Vec<usize>,
}

impl Decoder {
    fn new(source: &SourceSpec, decoding: &Decoding) -> Self {
        let (mut key, mut value) = (Projection::default(), Projection::default());
        let fields =
            source.picks.iter().map(|pick| OutputField::new(pick, &mut key, &mut value)).collect();
        let (mut early_checks, mut key_checks, mut value_checks) = (vec![], vec![], vec![]);
        let mut type_checks = Vec::new();
        for condition in &decoding.conditions {
            let check = Check::new(&condition.test);
            match &condition.pick {
                Pick::Value(steps) if !steps.is_empty() => {
                    value_checks.push((value.path(steps), check))
                }
                Pick::DecodedKey(steps) => key_checks.push((key.path(steps), check)),
                pick @ (Pick::Type | Pick::KeyType) => {
                    type_checks.push((typed_side(pick, &mut key, &mut value), check))
                }
                whole => early_checks.push((whole.clone(), check)),
            }
        }
        let event_time = match &source.event_time.field {
            Some(Pick::Value(steps)) => Some((value.pick(steps), Vec::new())),
            _ => None,
        };
        let required = (decoding.required.iter())
            .map(|paths| (written(&paths[0]), paths.iter().map(|it| value.trail(it)).collect()))
            .collect();
        let formats = &decoding.formats;
        let has_registry = formats.key.registry().or(formats.value.registry()).is_some();
        let is_line = source.kind == SourceKind::File;
        let key = SideDecoder::new(Side::Key, &decoding.formats, key, is_line);
        let value = SideDecoder::new(Side::Value, &decoding.formats, value, is_line);
        Self {
            needs_parsing: key.needs_parsing() || value.needs_parsing(),
            key,
            value,
            fields,
            early_checks,
            key_checks,
            value_checks,
            required,
            type_checks,
            topic: has_registry.then(String::new),
            event_time,
            header_starts: Vec::new(),
        }
    }

    fn readers(&mut self) -> impl Iterator<Item = &mut SchemaReader> {
        [&mut self.key, &mut self.value].into_iter().filter_map(SideDecoder::reader)
    }

    /// Whether `where` keeps the record. It also finds the parts that [`write`](Self::write) needs.
    #[inline]
    fn admits(&mut self, record: &Record<'_>, received_ms: i64) -> Result<bool, DecodeError> {
        let passes =
            |(pick, check): &(Pick, Check)| check.passes(operand(pick, record, received_ms));
        if !self.early_checks.iter().all(passes) {
            return Ok(false);
        }
        if !self.needs_parsing {
            return Ok(true);
        }
        self.follow_topic(record);
        Ok(self.key.admits(&self.key_checks, record.key, record.headers)?
            && self.value.admits(&self.value_checks, record.value, record.headers)?
            && (self.type_checks.iter())
                .all(|(side, check)| type_passes(check, self.type_name(*side, record)))
            && self.has_required(record.value)?)
    }

    /// As [`admits`](Self::admits), for a record that has a key, with no test of its value.
    fn admits_key(&mut self, record: &Record<'_>, received_ms: i64) -> Result<bool, DecodeError> {
        let passes = |(pick, check): &(Pick, Check)| {
            matches!(pick, Pick::Value(_)) || check.passes(operand(pick, record, received_ms))
        };
        if record.key.is_none() || !self.early_checks.iter().all(passes) {
            return Ok(false);
        }
        self.follow_topic(record);
        Ok(self.key.admits(&self.key_checks, record.key, record.headers)?
            && self.value.admits(&[], record.value, record.headers)?
            && self.type_checks.iter().all(|(side, check)| {
                *side == Side::Value || type_passes(check, self.type_name(*side, record))
            }))
    }

    #[inline]
    fn follow_topic(&mut self, record: &Record<'_>) {
        if self.topic.as_ref().is_some_and(|topic| topic != record.topic) {
            self.topic = Some(record.topic.to_owned());
            self.readers().for_each(|reader| reader.set_topic(record.topic));
        }
    }

    #[inline]
    fn has_required(&self, value: Option<&[u8]>) -> Result<bool, DecodeError> {
        for (first, trails) in &self.required {
            if value.is_some() && !trails.iter().any(|trail| self.value.has(trail, value)) {
                return Err(DecodeError::LikeTombstone(first.clone()));
            }
        }
        Ok(true)
    }

    fn type_name(&self, side: Side, record: &Record<'_>) -> Option<&str> {
        match side {
            Side::Key => self.key.type_name(record.key),
            Side::Value => self.value.type_name(record.value),
        }
    }

    /// The notes on the key and the value of the record last admitted.
    fn notes(&self, record: &Record<'_>) -> [&[u8]; 2] {
        [self.key.notes(record.key), self.value.notes(record.value)]
    }

    /// The event time of the record last admitted, if the spout has an `event_time.field`.
    #[inline]
    fn event_time(&mut self, record: &Record<'_>) -> Result<Option<i64>, DecodeError> {
        let Some((path, packed)) = &mut self.event_time else { return Ok(None) };
        packed.clear();
        self.value.write(*path, record.value, packed)?;
        epoch_ms(&Value::of(packed)).map(Some).ok_or_else(|| {
            let mut shown = Vec::new();
            json::write(packed, &mut shown);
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
                OutputField::Value(path) => self.value.write(*path, record.value, out)?,
                OutputField::Key(path) => self.key.write(*path, record.key, out)?,
                OutputField::Type(side) => match self.type_name(*side, record) {
                    Some(name) => write::text(out, name),
                    None => write::nil(out),
                },
                OutputField::Other(Pick::Topic) => write::text(out, record.topic),
                OutputField::Other(Pick::Partition) => write::int(out, record.partition.into()),
                OutputField::Other(Pick::Offset) => write::int(out, record.offset),
                OutputField::Other(Pick::Timestamp) => write::int(out, record.timestamp_ms),
                OutputField::Other(Pick::Attempt) => write::int(out, 1),
                OutputField::Other(Pick::ReceivedAt) => write::int(out, received_ms),
                OutputField::Other(Pick::HeaderList) => put_header_list(out, record.headers),
                OutputField::Other(_) => put_headers(out, record.headers, &mut self.header_starts),
            }
        }
        Ok(())
    }
}

fn written(path: &[PathSegment]) -> String {
    let step = |step: &PathSegment| match step {
        PathSegment::Key(key) => format!(".{key}"),
        PathSegment::Index(index) => format!("[{index}]"),
    };
    format!("value{}", path.iter().map(step).collect::<String>())
}

fn operand<'a>(pick: &Pick, record: &Record<'a>, received_ms: i64) -> Operand<'a> {
    match pick {
        Pick::Value(_) => record.value.map_or(Operand::Nil, Operand::Text),
        Pick::Key | Pick::DecodedKey(_) => record.key.map_or(Operand::Nil, Operand::Text),
        Pick::Topic => Operand::Text(record.topic.as_bytes()),
        Pick::Partition => Operand::Int(record.partition.into()),
        Pick::Offset => Operand::Int(record.offset.into()),
        Pick::Timestamp => Operand::Int(record.timestamp_ms.into()),
        Pick::Attempt => Operand::Int(1),
        Pick::ReceivedAt => Operand::Int(received_ms.into()),
        Pick::Type | Pick::KeyType => Operand::Nil,
        Pick::Headers | Pick::HeaderList => Operand::Container,
    }
}

fn put_header_list(out: &mut Vec<u8>, headers: Headers<'_>) {
    write::list(out, headers.iter().count());
    for (name, value) in headers.iter() {
        write::list(out, 2);
        Headers::push(out, name, value);
    }
}

/// Appends headers as a map. A map cannot repeat a key, so only the last header of each name is kept.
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
