//! A tuple as a record: its key, value, topic, headers and timestamp.

use std::collections::BTreeSet;
use std::ops::Range;

use polybolt_config::RecordShape;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Head, Value, fields};
use polybolt_core::{Delivery, Sender, TupleId};
use polybolt_formats::decode::epoch_ms;
use polybolt_formats::record::Headers;
use polybolt_formats::registry::RegistryError;
use polybolt_formats::rows::{Layout, Layouts};
use polybolt_formats::{Encoder, Patience, Side, WriteError};

use super::content::Refusals;
use super::routes::Routes;
use crate::error::{KafkaError, Result};
use crate::native::Outgoing;
use crate::writer::{Extras, Outlet};

/// Why a tuple can never become a record.
#[derive(Debug, thiserror::Error)]
enum Unfit {
    #[error(transparent)]
    Write(#[from] WriteError),
    #[error("the field for the record's {part} must hold {wanted}, not this {found}")]
    Field { part: &'static str, wanted: &'static str, found: &'static str },
    #[error("{0}")]
    Route(String),
}

pub struct Records {
    layouts: Layouts,
    shape: RecordShape,
    /// The sink's own, unless a field names each record's.
    topic: String,
    key: Encoder,
    value: Encoder,
    /// Fields that serve the record in another way, and so need not be in the value's schema.
    spare: Vec<String>,
    routes: Routes,
}

/// Where one input's tuples have the fields that the sink names.
struct Places<'a> {
    layout: &'a Layout,
    key: Option<usize>,
    value: Option<usize>,
    topic: Option<usize>,
    headers: Option<usize>,
    timestamp: Option<usize>,
}

/// A key or a value.
enum Part<'a> {
    AsItIs(Option<&'a [u8]>),
    /// Its place among the encoded bytes.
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
    fn record<'a>(&'a self, id: TupleId, [key, value]: [Part<'a>; 2]) -> Outgoing<'a> {
        let bytes = |part| match part {
            Part::AsItIs(bytes) => bytes,
            Part::Encoded(place) => Some(&self.encoded[place]),
        };
        Outgoing { id: id as usize, key: bytes(key), value: bytes(value) }
    }
}

impl Records {
    pub fn new(layouts: Layouts, topic: &str, shape: &RecordShape) -> Self {
        let spare = [&shape.key, &shape.topic, &shape.headers, &shape.timestamp];
        Self {
            layouts,
            topic: topic.to_owned(),
            key: Encoder::new(&shape.formats.key, Side::Key),
            value: Encoder::new(&shape.formats.value, Side::Value),
            spare: spare.into_iter().flatten().cloned().collect(),
            routes: Routes::default(),
            shape: shape.clone(),
        }
    }

    pub(super) fn prepare(&mut self, patience: Patience<'_, KafkaError>) -> Result<()> {
        let topic = self.shape.topic.is_none().then_some(self.topic.as_str());
        self.key.start(topic, patience)?;
        self.value.start(topic, patience)
    }

    pub(super) fn new_topics(&mut self, delivery: &Delivery) -> BTreeSet<String> {
        let Some(place) = self.places(delivery.sender).topic else { return BTreeSet::new() };
        let named = delivery.tuples().filter_map(|tuple| match Value::of(field(tuple, place)) {
            Value::Text(name) => Some(name),
            _ => None,
        });
        self.routes.unknown_among(named)
    }

    pub(super) fn admit(
        &mut self,
        topic: String,
        found: Result<()>,
        patience: Patience<'_, KafkaError>,
    ) -> Result<()> {
        let ready = found
            .and_then(|()| self.key.prepare(&topic, patience))
            .and_then(|()| self.value.prepare(&topic, patience));
        match ready {
            Ok(()) => self.routes.open(topic),
            Err(error) if blames_the_topic(&error) => self.routes.bar(topic, error.to_string()),
            Err(error) => return Err(error),
        }
        Ok(())
    }

    pub(super) fn write<'a>(
        &self,
        outlet: &impl Outlet,
        sender: Sender,
        tuples: impl Iterator<Item = (TupleId, &'a [u8])>,
    ) -> Refusals {
        let (places, mut scratch, mut refusals) =
            (self.places(sender), Scratch::default(), Refusals::default());
        let has_extras = places.topic.or(places.headers).or(places.timestamp).is_some();
        if has_extras || self.key.writes_header() || self.value.writes_header() {
            for (id, tuple) in tuples {
                scratch.encoded.clear();
                match self.extras_and_parts(&places, tuple, &mut scratch) {
                    Ok((extras, parts)) => {
                        let extras = Extras { headers: Headers(&scratch.headers), ..extras };
                        let taken = outlet.write_with(scratch.record(id, parts), extras);
                        refusals.untaken.extend(taken.err().map(|code| (id as usize, code)));
                    }
                    Err(why) => refusals.unfit.push((id, why.to_string())),
                }
            }
            return refusals;
        }
        // The client takes plain records many at a time.
        let mut records = Vec::with_capacity(tuples.size_hint().0);
        for (id, tuple) in tuples {
            match self.parts(&places, tuple, &self.topic, &mut scratch) {
                Ok(parts) => records.push((id, parts)),
                Err(why) => refusals.unfit.push((id, why.to_string())),
            }
        }
        let untaken =
            outlet.write(records.into_iter().map(|(id, parts)| scratch.record(id, parts)));
        Refusals { untaken, ..refusals }
    }

    fn places(&self, sender: Sender) -> Places<'_> {
        let (layout, shape) = (self.layouts.of(sender), &self.shape);
        let [key, value, topic, headers, timestamp] =
            [&shape.key, &shape.value, &shape.topic, &shape.headers, &shape.timestamp]
                .map(|name| layout.position(name.as_ref()?));
        Places { layout, key, value, topic, headers, timestamp }
    }

    /// The headers are left in `scratch`.
    fn extras_and_parts<'a>(
        &self,
        places: &Places<'_>,
        tuple: &'a [u8],
        scratch: &mut Scratch,
    ) -> Result<(Extras<'a>, [Part<'a>; 2]), Unfit> {
        let given = |place: Option<usize>| place.map(|place| Value::of(field(tuple, place)));
        let unfit =
            |part, wanted, found: Value<'_>| Unfit::Field { part, wanted, found: found.kind() };
        let topic = match given(places.topic) {
            None => None,
            Some(Value::Text(name)) => {
                Some(self.routes.check(name).map(|()| name).map_err(Unfit::Route)?)
            }
            Some(other) => return Err(unfit("topic", "text", other)),
        };
        let timestamp_ms = match given(places.timestamp) {
            None | Some(Value::Nil) => None,
            Some(time) => {
                let wanted = "epoch milliseconds or an RFC 3339 time, from 1970 on";
                Some(epoch_ms(&time).ok_or_else(|| unfit("timestamp", wanted, time))?)
            }
        };
        scratch.headers.clear();
        match given(places.headers) {
            None | Some(Value::Nil) => {}
            Some(Value::Map(entries)) => {
                for (name, value) in entries.filter(|(name, _)| !self.is_stale(name, places, tuple))
                {
                    scratch.map.clear();
                    let bytes = as_it_is(value).unwrap_or_else(|| {
                        json::write(value, Mode::Plain, &mut scratch.map);
                        Some(&scratch.map)
                    });
                    Headers::push(&mut scratch.headers, name, bytes);
                }
            }
            Some(other) => return Err(unfit("headers", "a map", other)),
        }
        let parts = self.parts(places, tuple, topic.unwrap_or(&self.topic), scratch)?;
        Ok((Extras { topic, timestamp_ms, ..Extras::default() }, parts))
    }

    /// A schema's id that came with the input would mislead those who read what is encoded anew.
    fn is_stale(&self, header: &str, places: &Places<'_>, tuple: &[u8]) -> bool {
        let goes_as_it_is = |encoder: &Encoder, place: Option<usize>| {
            encoder.is_plain() && place.is_some_and(|at| as_it_is(field(tuple, at)).is_some())
        };
        (header == Side::Key.header() && !goes_as_it_is(&self.key, places.key))
            || (header == Side::Value.header() && !goes_as_it_is(&self.value, places.value))
    }

    #[inline]
    fn parts<'a>(
        &self,
        places: &Places<'_>,
        tuple: &'a [u8],
        topic: &str,
        scratch: &mut Scratch,
    ) -> Result<[Part<'a>; 2], WriteError> {
        let Scratch { encoded, headers, map } = scratch;
        let mut part = |encoder: &Encoder, place| {
            let value = field(tuple, place);
            match as_it_is(value) {
                Some(bytes) if bytes.is_none() || encoder.is_plain() => Ok(Part::AsItIs(bytes)),
                _ => written(encoded, |out| encoder.write(value, topic, &[], out, headers)),
            }
        };
        let key = places.key.map_or(Ok(Part::AsItIs(None)), |place| part(&self.key, place))?;
        let value = match places.value {
            Some(place) => part(&self.value, place)?,
            None if self.value.has_schema() => {
                map.clear();
                places.layout.write_map(tuple, map);
                written(encoded, |out| self.value.write(map, topic, &self.spare, out, headers))?
            }
            None => written(encoded, |out| {
                places.layout.write_object(tuple, out);
                Ok(())
            })?,
        };
        Ok([key, value])
    }
}

/// Whether the tuples for other topics can go on.
fn blames_the_topic(error: &KafkaError) -> bool {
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
fn field(tuple: &[u8], place: usize) -> &[u8] {
    fields(tuple).nth(place).unwrap_or_default()
}

/// The content of text, bytes or nil.
#[inline]
fn as_it_is(mut value: &[u8]) -> Option<Option<&[u8]>> {
    match Head::read(&mut value) {
        Ok(Head::Text(bytes) | Head::Bytes(bytes)) => Some(Some(bytes)),
        Ok(Head::Nil) => Some(None),
        _ => None,
    }
}

fn written<'a>(
    encoded: &mut Vec<u8>,
    write: impl FnOnce(&mut Vec<u8>) -> Result<(), WriteError>,
) -> Result<Part<'a>, WriteError> {
    let start = encoded.len();
    write(encoded).inspect_err(|_| encoded.truncate(start))?;
    Ok(Part::Encoded(start..encoded.len()))
}
