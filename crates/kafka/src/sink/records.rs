//! A tuple as a record: its key, value, topic, headers and timestamp.

use std::collections::BTreeSet;
use std::ops::Range;

use polybolt_config::RecordShape;
use polybolt_core::value::json;
use polybolt_core::value::{Head, Value, fields};
use polybolt_core::{Delivery, Sender, TupleId};
use polybolt_formats::decode::epoch_ms;
use polybolt_formats::record::Headers;
use polybolt_formats::registry::RegistryError;
use polybolt_formats::rows::{Layout, Layouts};
use polybolt_formats::{Encoder, Hints, OnOutage, Side, WriteError};

use super::content::WriteFailures;
use super::routes::Routes;
use crate::error::{KafkaError, Result, TupleError};
use crate::native::Outgoing;
use crate::writer::{Extras, Produce};

/// Encodes the tuples of one sink.
pub struct RecordEncoder {
    layouts: Layouts,
    shape: RecordShape,
    /// The sink's own, unless a field names each record's.
    topic: String,
    key: Encoder,
    value: Encoder,
    /// Fields that are used for the key, topic, headers, timestamp or types, and so need not be in the value's schema.
    non_value_fields: Vec<String>,
    routes: Routes,
}

/// Where one input's tuples have the fields that the sink names.
struct FieldIndexes<'a> {
    layout: &'a Layout,
    key: Option<usize>,
    value: Option<usize>,
    topic: Option<usize>,
    headers: Option<usize>,
    timestamp: Option<usize>,
    /// Those of the key's type and the value's.
    types: [Option<usize>; 2],
}

/// A key or a value.
enum KeyOrValue<'a> {
    Raw(Option<&'a [u8]>),
    /// Its range in the buffer of encoded bytes.
    Encoded(Range<usize>),
}

#[derive(Default)]
struct Scratch {
    encoded: Vec<u8>,
    headers: Vec<u8>,
    map: Vec<u8>,
}

impl Scratch {
    #[inline]
    fn record<'a>(&'a self, id: TupleId, [key, value]: [KeyOrValue<'a>; 2]) -> Outgoing<'a> {
        let bytes = |part| match part {
            KeyOrValue::Raw(bytes) => bytes,
            KeyOrValue::Encoded(range) => Some(&self.encoded[range]),
        };
        Outgoing { id: id as usize, key: bytes(key), value: bytes(value) }
    }
}

impl RecordEncoder {
    pub fn new(layouts: Layouts, topic: &str, shape: &RecordShape) -> Self {
        let non_value_fields = [
            &shape.key,
            &shape.topic,
            &shape.headers,
            &shape.timestamp,
            &shape.key_type,
            &shape.value_type,
        ];
        Self {
            layouts,
            topic: topic.to_owned(),
            key: Encoder::new(&shape.formats.key, Side::Key),
            value: Encoder::new(&shape.formats.value, Side::Value),
            non_value_fields: non_value_fields.into_iter().flatten().cloned().collect(),
            routes: Routes::default(),
            shape: shape.clone(),
        }
    }

    pub(super) fn has_timestamp(&self) -> bool {
        self.shape.timestamp.is_some()
    }

    pub(super) fn has_key(&self) -> bool {
        self.shape.key.is_some()
    }

    pub(super) fn prepare(&mut self, on_outage: OnOutage<'_, KafkaError>) -> Result<()> {
        let topic = self.shape.topic.is_none().then_some(self.topic.as_str());
        self.key.start(topic, on_outage)?;
        self.value.start(topic, on_outage)
    }

    pub(super) fn new_topics(&mut self, delivery: &Delivery) -> BTreeSet<String> {
        let Some(index) = self.indexes(delivery.sender).topic else { return BTreeSet::new() };
        let named = delivery.tuples().filter_map(|tuple| match Value::of(field(tuple, index)) {
            Value::Text(name) => Some(name),
            _ => None,
        });
        self.routes.unknown_among(named)
    }

    pub(super) fn add_topic(
        &mut self,
        topic: String,
        found: Result<()>,
        on_outage: OnOutage<'_, KafkaError>,
    ) -> Result<()> {
        let ready = found
            .and_then(|()| self.key.prepare(&topic, on_outage))
            .and_then(|()| self.value.prepare(&topic, on_outage));
        match ready {
            Ok(()) => self.routes.open(topic),
            Err(error) if is_topic_error(&error) => self.routes.block(topic, error),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(super) fn write<'a>(
        &self,
        producer: &impl Produce,
        sender: Sender,
        tuples: impl Iterator<Item = (TupleId, &'a [u8])>,
    ) -> WriteFailures {
        let indexes = self.indexes(sender);
        let mut scratch = Scratch::default();
        let mut failures = WriteFailures::default();
        let has_extras = indexes.topic.or(indexes.headers).or(indexes.timestamp).is_some();
        if has_extras || self.key.writes_header() || self.value.writes_header() {
            for (id, tuple) in tuples {
                scratch.encoded.clear();
                match self.extras_and_parts(&indexes, tuple, &mut scratch) {
                    Ok((extras, parts)) => {
                        let extras = Extras { headers: Headers(&scratch.headers), ..extras };
                        let taken = producer.write_with(scratch.record(id, parts), extras);
                        failures.not_queued.extend(taken.err().map(|code| (id as usize, code)));
                    }
                    Err(why) => failures.invalid.push((id, why)),
                }
            }
            return failures;
        }
        // The client takes plain records many at a time.
        let mut records = Vec::with_capacity(tuples.size_hint().0);
        for (id, tuple) in tuples {
            match self.parts(&indexes, tuple, &self.topic, &mut scratch) {
                Ok(parts) => records.push((id, parts)),
                Err(why) => failures.invalid.push((id, why)),
            }
        }
        let not_queued =
            producer.write(records.into_iter().map(|(id, parts)| scratch.record(id, parts)));
        WriteFailures { not_queued, ..failures }
    }

    fn indexes(&self, sender: Sender) -> FieldIndexes<'_> {
        let (layout, shape) = (self.layouts.of(sender), &self.shape);
        let [key, value, topic, headers, timestamp] =
            [&shape.key, &shape.value, &shape.topic, &shape.headers, &shape.timestamp]
                .map(|name| layout.position(name.as_ref()?));
        let types =
            [&shape.key_type, &shape.value_type].map(|name| layout.position(name.as_ref()?));
        FieldIndexes { layout, key, value, topic, headers, timestamp, types }
    }

    /// The headers are left in `scratch`.
    fn extras_and_parts<'a>(
        &self,
        indexes: &FieldIndexes<'_>,
        tuple: &'a [u8],
        scratch: &mut Scratch,
    ) -> Result<(Extras<'a>, [KeyOrValue<'a>; 2]), TupleError> {
        let given = |index: Option<usize>| index.map(|index| Value::of(field(tuple, index)));
        let wrong_type = |part, wanted, found: Value<'_>| TupleError::Field {
            part,
            wanted,
            found: found.kind(),
        };
        let topic = match given(indexes.topic) {
            None => None,
            Some(Value::Text(name)) => {
                self.routes.check(name)?;
                Some(name)
            }
            Some(other) => return Err(wrong_type("topic", "text", other)),
        };
        let timestamp_ms = match given(indexes.timestamp) {
            None | Some(Value::Nil) => None,
            Some(time) => {
                let wanted = "epoch milliseconds or an RFC 3339 time, from 1970 on";
                Some(epoch_ms(&time).ok_or_else(|| wrong_type("timestamp", wanted, time))?)
            }
        };
        scratch.headers.clear();
        let mut push = |name, value| {
            if !self.is_stale(name, indexes, tuple) {
                scratch.map.clear();
                let bytes = raw_bytes(value).unwrap_or_else(|| {
                    json::export(value, &mut scratch.map);
                    Some(&scratch.map)
                });
                Headers::push(&mut scratch.headers, name, bytes);
            }
        };
        let not_headers =
            |found| wrong_type("headers", "a map, or a list of [name, value] pairs", found);
        match given(indexes.headers) {
            None | Some(Value::Nil) => {}
            Some(Value::Map(entries)) => entries.for_each(|(name, value)| push(name, value)),
            Some(Value::List(pairs)) => {
                for pair in pairs.map(Value::of) {
                    let (name, value) = header_pair(&pair).ok_or_else(|| not_headers(pair))?;
                    push(name, value);
                }
            }
            Some(other) => return Err(not_headers(other)),
        }
        let parts = self.parts(indexes, tuple, topic.unwrap_or(&self.topic), scratch)?;
        Ok((Extras { topic, timestamp_ms, ..Extras::default() }, parts))
    }

    /// Whether a header is the input's schema id for a key or value that is encoded anew. It would mislead readers.
    fn is_stale(&self, header: &str, indexes: &FieldIndexes<'_>, tuple: &[u8]) -> bool {
        let goes_raw = |encoder: &Encoder, index: Option<usize>| {
            encoder.is_plain() && index.is_some_and(|at| raw_bytes(field(tuple, at)).is_some())
        };
        (header == Side::Key.header() && !goes_raw(&self.key, indexes.key))
            || (header == Side::Value.header() && !goes_raw(&self.value, indexes.value))
    }

    #[inline]
    fn parts<'a>(
        &self,
        indexes: &FieldIndexes<'_>,
        tuple: &'a [u8],
        topic: &str,
        scratch: &mut Scratch,
    ) -> Result<[KeyOrValue<'a>; 2], TupleError> {
        let Scratch { encoded, headers, map } = scratch;
        let [key_hints, hints] = if self.key.has_schema() || self.value.has_schema() {
            hints(indexes, tuple)?
        } else {
            Default::default()
        };
        let mut part = |encoder: &Encoder, index, hints| {
            let value = field(tuple, index);
            match raw_bytes(value) {
                Some(bytes) if encoder.is_plain() => Ok(KeyOrValue::Raw(bytes)),
                Some(None) if !encoder.takes_nil(topic, hints) => Ok(KeyOrValue::Raw(None)),
                _ => written(encoded, |out| encoder.write(value, topic, hints, out, headers)),
            }
        };
        let key =
            indexes.key.map_or(Ok(KeyOrValue::Raw(None)), |at| part(&self.key, at, key_hints))?;
        let value = match indexes.value {
            Some(index) => part(&self.value, index, hints)?,
            None if self.value.has_schema() => {
                map.clear();
                indexes.layout.write_map(tuple, map);
                let hints = Hints { optional_keys: &self.non_value_fields, ..hints };
                written(encoded, |out| self.value.write(map, topic, hints, out, headers))?
            }
            None => written(encoded, |out| {
                indexes.layout.write_object(tuple, out);
                Ok(())
            })?,
        };
        Ok([key, value])
    }
}

/// What the writers of a tuple's key and value are told.
fn hints<'a>(indexes: &FieldIndexes<'_>, tuple: &'a [u8]) -> Result<[Hints<'a>; 2], TupleError> {
    let notes = indexes.layout.notes(tuple);
    let of_side = |side: usize, part| {
        let type_name = match indexes.types[side].map(|index| Value::of(field(tuple, index))) {
            None | Some(Value::Nil) => None,
            Some(Value::Text(name)) => Some(name),
            Some(other) => {
                return Err(TupleError::Field { part, wanted: "text", found: other.kind() });
            }
        };
        Ok(Hints { optional_keys: &[], type_name, notes: notes[side] })
    };
    Ok([of_side(0, "key_type")?, of_side(1, "type")?])
}

/// Whether an error concerns only one topic, so that the tuples for other topics can go on.
fn is_topic_error(error: &KafkaError) -> bool {
    use rdkafka::error::RDKafkaErrorCode as Code;
    matches!(
        error,
        KafkaError::MissingTopic { .. }
            | KafkaError::ReservedTopic(_)
            | KafkaError::Registry(RegistryError::Unknown { .. })
            | KafkaError::Kafka { code: Code::TopicAuthorizationFailed | Code::InvalidTopic, .. }
    )
}

#[inline]
fn field(tuple: &[u8], index: usize) -> &[u8] {
    fields(tuple).nth(index).unwrap_or_default()
}

fn header_pair<'a>(pair: &Value<'a>) -> Option<(&'a str, &'a [u8])> {
    let Value::List(mut items) = pair.clone() else { return None };
    match (Value::of(items.next()?), items.next()?, items.next()) {
        (Value::Text(name), value, None) => Some((name, value)),
        _ => None,
    }
}

/// The content of text, bytes or nil.
#[inline]
fn raw_bytes(mut value: &[u8]) -> Option<Option<&[u8]>> {
    match Head::read(&mut value) {
        Ok(Head::Text(bytes) | Head::Bytes(bytes)) => Some(Some(bytes)),
        Ok(Head::Nil) => Some(None),
        _ => None,
    }
}

fn written<'a>(
    encoded: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), WriteError>,
) -> Result<KeyOrValue<'a>, WriteError> {
    let start = encoded.len();
    write(encoded).inspect_err(|_| encoded.truncate(start))?;
    Ok(KeyOrValue::Encoded(start..encoded.len()))
}
