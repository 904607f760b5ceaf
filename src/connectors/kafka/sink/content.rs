//! What a sink's tuples become in Kafka.

use std::ops::Range;

use rdkafka::error::RDKafkaErrorCode as Code;

use crate::connectors::error::Result;
use crate::connectors::kafka::native::Outgoing;
use crate::connectors::kafka::writer::Outlet;
use crate::connectors::letters::{Letter, topic};
use crate::connectors::record::Headers;
use crate::connectors::rows::Layouts;
use crate::model::{Sender, TupleId};
use crate::value::json::{self, Mode};
use crate::value::{Head, fields};

pub enum Content {
    /// The names of the fields that become the key and the value.
    Tuples { layouts: Layouts, key: Option<String>, value: Option<String> },
    /// The dead letters of the spout with this name.
    Letters(String),
}

/// A key or a value.
enum Part<'a> {
    AsItIs(Option<&'a [u8]>),
    /// Its place in the JSON written for this call.
    Json(Range<usize>),
}

impl Content {
    /// Queues tuples from one sender, and returns those that the client did not take.
    ///
    /// `is_abridged` names the dead letters that go without their content.
    pub fn write<'a>(
        &self,
        writer: &impl Outlet,
        sender: Sender,
        tuples: impl Iterator<Item = (TupleId, &'a [u8])>,
        is_abridged: impl Fn(TupleId) -> bool,
    ) -> Result<Vec<(usize, Code)>> {
        match self {
            Self::Tuples { layouts, key, value } => {
                let layout = layouts.of(sender);
                let [key, value] = [key, value].map(|name| layout.position(name.as_ref()?));
                let mut json = Vec::new();
                let split = |(id, tuple)| {
                    let key =
                        key.map_or(Part::AsItIs(None), |index| field(tuple, index, &mut json));
                    let value = match value {
                        Some(index) => field(tuple, index, &mut json),
                        None => written(&mut json, |out| layout.write_object(tuple, out)),
                    };
                    (id as usize, key, value)
                };
                let records: Vec<_> = tuples.map(split).collect();
                let bytes = |part| match part {
                    Part::AsItIs(bytes) => bytes,
                    Part::Json(place) => Some(&json[place]),
                };
                let outgoing =
                    |(id, key, value)| Outgoing { id, key: bytes(key), value: bytes(value) };
                Ok(writer.write(records.into_iter().map(outgoing)))
            }
            Self::Letters(spout) => {
                let mut refused = Vec::new();
                for (id, tuple) in tuples {
                    let letter = Letter::open(spout, tuple)?;
                    let topic::Envelope { key, value, headers } = if is_abridged(id) {
                        topic::seal_without_content(&letter)
                    } else {
                        topic::seal(&letter)
                    };
                    let record = Outgoing { id: id as usize, key, value };
                    let taken = writer.write_with_headers(record, Headers(&headers));
                    refused.extend(taken.err().map(|code| (record.id, code)));
                }
                Ok(refused)
            }
        }
    }
}

#[inline]
fn field<'a>(tuple: &'a [u8], index: usize, json: &mut Vec<u8>) -> Part<'a> {
    let value = fields(tuple).nth(index).unwrap_or_default();
    match Head::read(&mut &*value) {
        Ok(Head::Text(bytes) | Head::Bytes(bytes)) => Part::AsItIs(Some(bytes)),
        Ok(Head::Nil) => Part::AsItIs(None),
        _ => written(json, |out| json::write(value, Mode::Plain, out)),
    }
}

fn written<'a>(json: &mut Vec<u8>, write: impl FnOnce(&mut Vec<u8>)) -> Part<'a> {
    let start = json.len();
    write(json);
    Part::Json(start..json.len())
}
