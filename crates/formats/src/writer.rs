//! Encodes values as keys or values of records.

use std::collections::HashMap;

use polybolt_core::value::{Head, json};

use crate::encoding::{SubjectEncoding, WriteSchema};
use crate::record::Headers;
use crate::registry::{RegistryClient, RegistryError, retry_outages};
use crate::{Format, Framing, Hints, SchemaMismatch, Side, avro, protobuf};

/// Why a value gives no key or value of a record.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum WriteError {
    #[error("cannot encode the {0}: {1}")]
    SchemaMismatch(&'static str, #[source] SchemaMismatch),
    #[error("no schema is at hand for the topic {0}")]
    Unprepared(String),
}

/// Called for each outage of a registry. It may stop the retries by returning an error.
pub type OnOutage<'a, E> = &'a mut dyn FnMut(RegistryError) -> Result<(), E>;

/// Encodes the keys, or the values, of a sink's records in one format.
pub struct Encoder {
    format: Format,
    side: Side,
    client: Option<RegistryClient>,
    /// By topic; under the empty name if all topics share it.
    encodings: HashMap<String, SubjectEncoding>,
}

impl Encoder {
    /// An encoder for one side of a record. No registry is contacted until [`start`](Self::start).
    pub fn new(format: &Format, side: Side) -> Self {
        let client = match format {
            Format::Schema(format) => {
                format.registry.as_ref().map(|to| RegistryClient::new(to, format.framing))
            }
            _ => None,
        };
        Self { format: format.clone(), side, client, encodings: HashMap::new() }
    }

    /// Whether it writes text and bytes as they are.
    pub fn is_plain(&self) -> bool {
        !self.format.has_parts()
    }

    /// Whether the format is Avro, Protobuf or framed JSON.
    pub fn has_schema(&self) -> bool {
        matches!(self.format, Format::Schema(_))
    }

    /// Whether the schema's id goes in a header, instead of in front of the data.
    pub fn writes_header(&self) -> bool {
        matches!(&self.format, Format::Schema(format) if format.framing == Framing::ConfluentHeader)
    }

    /// Pings the registry, and prepares for `topic`. With no topic, it prepares only if all topics share one schema.
    pub fn start<E: From<RegistryError>>(
        &mut self,
        topic: Option<&str>,
        on_outage: OnOutage<'_, E>,
    ) -> Result<(), E> {
        if let Some(client) = &self.client {
            retry_outages(|| client.ping(), &mut *on_outage)?;
        }
        match topic {
            None if self.varies_by_topic() => Ok(()),
            topic => self.prepare(topic.unwrap_or_default(), on_outage),
        }
    }

    /// Fetches the schema and its id for a topic, unless they are cached.
    pub fn prepare<E: From<RegistryError>>(
        &mut self,
        topic: &str,
        on_outage: OnOutage<'_, E>,
    ) -> Result<(), E> {
        let topic = if self.varies_by_topic() { topic } else { "" };
        if let Format::Schema(format) = &self.format
            && !self.encodings.contains_key(topic)
        {
            let subject = format.subject_for(topic, self.side);
            let find = || SubjectEncoding::find(format, self.client.as_ref(), &subject);
            let encoding = retry_outages(find, on_outage)?;
            self.encodings.insert(topic.to_owned(), encoding);
        }
        Ok(())
    }

    /// Whether nil is a value of the schema. If not, it is a tombstone or no key.
    pub fn takes_nil(&self, topic: &str, hints: Hints<'_>) -> bool {
        matches!(
            self.encoding(topic),
            Some(SubjectEncoding { schema: WriteSchema::Avro(schema), .. }) if schema.takes_nil(hints)
        )
    }

    /// Appends a value to `out`, and any header that goes with it to `headers`. The value must be valid msgpack.
    pub fn write(
        &self,
        value: &[u8],
        topic: &str,
        hints: Hints<'_>,
        out: &mut Vec<u8>,
        headers: &mut Vec<u8>,
    ) -> Result<(), WriteError> {
        let content = match Head::read(&mut &*value) {
            Ok(Head::Text(bytes) | Head::Bytes(bytes)) => Some(bytes),
            _ => None,
        };
        let Format::Schema(format) = &self.format else {
            match content.filter(|_| self.is_plain()) {
                Some(bytes) => out.extend_from_slice(bytes),
                None => json::export(value, out),
            }
            return Ok(());
        };
        let SubjectEncoding { prefix, schema } =
            self.encoding(topic).ok_or_else(|| WriteError::Unprepared(topic.to_owned()))?;
        let mismatch = |mismatch| WriteError::SchemaMismatch(self.side.name(), mismatch);
        let start = out.len();
        out.extend_from_slice(prefix);
        // The indexes of a message belong with the id.
        let mut end_prefix = |out: &mut Vec<u8>| {
            if format.framing == Framing::ConfluentHeader {
                Headers::push(headers, self.side.header(), Some(&out[start..]));
                out.truncate(start);
            }
        };
        match schema {
            WriteSchema::Avro(schema) => {
                end_prefix(out);
                let is_bare = schema.is_bytes() && format.framing.is_confluent();
                let written = if is_bare {
                    write_bare(schema, value, hints, out)
                } else {
                    schema.write(value, hints, out)
                };
                written.map_err(mismatch)
            }
            WriteSchema::Protobuf(messages) => {
                let kind = messages.choose(value, hints).map_err(mismatch)?;
                if format.framing != Framing::None {
                    messages.write_indexes(&kind, out).map_err(mismatch)?;
                }
                end_prefix(out);
                protobuf::write(&kind, value, hints, out).map_err(mismatch)
            }
            WriteSchema::Json => {
                end_prefix(out);
                json::export(value, out);
                Ok(())
            }
        }
    }

    fn encoding(&self, topic: &str) -> Option<&SubjectEncoding> {
        self.encodings.get(if self.varies_by_topic() { topic } else { "" })
    }

    fn varies_by_topic(&self) -> bool {
        self.client.is_some()
            && matches!(&self.format, Format::Schema(format) if format.subject.is_none())
    }
}

/// Writes by a schema that is just `bytes`, with no length, as Confluent's serializers do.
fn write_bare(
    schema: &avro::Schema,
    value: &[u8],
    hints: Hints<'_>,
    out: &mut Vec<u8>,
) -> Result<(), SchemaMismatch> {
    if let (Ok(Head::Text(text)), true) = (Head::read(&mut &*value), schema.is_plain_bytes()) {
        out.extend_from_slice(text);
        return Ok(());
    }
    let mut sized = Vec::new();
    schema.write(value, hints, &mut sized)?;
    let mut bytes = &sized[..];
    avro::read_long(&mut bytes)?;
    out.extend_from_slice(bytes);
    Ok(())
}
