//! Encodes values as keys or values of records.

use std::collections::HashMap;
use std::sync::Arc;

use polybolt_core::value::Head;
use polybolt_core::value::json;
use uuid::Uuid;

use crate::record::Headers;
use crate::registry::{RegisteredSchema, RegistryClient, RegistryError, SchemaId, retry_outages};
use crate::{
    Format, Framing, SchemaFormat, SchemaLanguage, SchemaMismatch, Side, avro, framing, protobuf,
};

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

/// How to write to one subject.
struct SubjectEncoding {
    prefix: Vec<u8>,
    schema: WriteSchema,
}

enum WriteSchema {
    Avro(Arc<avro::Schema>),
    Protobuf(protobuf::MessageDescriptor),
    Json,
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
            let subject =
                format.subject.clone().unwrap_or_else(|| format!("{topic}-{}", self.side.name()));
            let encoding =
                retry_outages(|| find_encoding(format, self.client.as_ref(), &subject), on_outage)?;
            self.encodings.insert(topic.to_owned(), encoding);
        }
        Ok(())
    }

    /// Appends a value to `out`, and any header that goes with it to `headers`. The value must be valid msgpack, and
    /// not nil.
    ///
    /// `optional_keys` names the keys of a map that a schema need not have.
    pub fn write(
        &self,
        value: &[u8],
        topic: &str,
        optional_keys: &[String],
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
        let encoding = self.encodings.get(if self.varies_by_topic() { topic } else { "" });
        let SubjectEncoding { prefix, schema } =
            encoding.ok_or_else(|| WriteError::Unprepared(topic.to_owned()))?;
        match format.framing {
            Framing::ConfluentHeader => Headers::push(headers, self.side.header(), Some(prefix)),
            _ => out.extend_from_slice(prefix),
        }
        let mismatch = |mismatch| WriteError::SchemaMismatch(self.side.name(), mismatch);
        match (schema, content) {
            (WriteSchema::Avro(schema), Some(bytes))
                if schema.is_bytes() && format.framing.is_confluent() =>
            {
                out.extend_from_slice(bytes);
            }
            (WriteSchema::Avro(schema), _) => {
                schema.write(value, optional_keys, out).map_err(mismatch)?
            }
            (WriteSchema::Protobuf(kind), _) => {
                protobuf::write(kind, value, optional_keys, out).map_err(mismatch)?
            }
            (WriteSchema::Json, _) => json::export(value, out),
        }
        Ok(())
    }

    fn varies_by_topic(&self) -> bool {
        self.client.is_some()
            && matches!(&self.format, Format::Schema(format) if format.subject.is_none())
    }
}

fn find_encoding(
    format: &SchemaFormat,
    client: Option<&RegistryClient>,
    subject: &str,
) -> Result<SubjectEncoding, RegistryError> {
    let wanted = || format!("the subject {subject:?}");
    let lacks = |what: String| RegistryError::Unsuitable {
        wanted: wanted(),
        flaw: format!("has no {what}"),
    };
    let registers = format.registers;
    let (ids, schema) = match (&format.language, client) {
        (SchemaLanguage::Avro(Some((text, schema))), Some(client))
            if format.framing == Framing::LinkedIn =>
        {
            let prefix = framing::prefix(client.register_with_linkedin(text)?, None);
            return Ok(SubjectEncoding { prefix, schema: WriteSchema::Avro(schema.clone()) });
        }
        (SchemaLanguage::Avro(Some((text, schema))), _) => {
            let ids =
                client.map(|client| client.register_or_look_up(subject, "AVRO", text, registers));
            (ids.transpose()?, WriteSchema::Avro(schema.clone()))
        }
        (SchemaLanguage::Protobuf { local: Some(message), .. }, _) => {
            let ids = client
                .map(|to| to.register_or_look_up_proto(subject, &message.parent_file(), registers));
            (ids.transpose()?, WriteSchema::Protobuf(message.clone()))
        }
        (SchemaLanguage::Json(Some(text)), Some(client)) => {
            (Some(client.register_or_look_up(subject, "JSON", text, registers)?), WriteSchema::Json)
        }
        (_, None) => (None, WriteSchema::Json),
        (language, Some(client)) => match (client.latest(subject)?, language) {
            ((ids, RegisteredSchema::Avro(schema)), SchemaLanguage::Avro(_)) => {
                (Some(ids), WriteSchema::Avro(schema))
            }
            ((ids, RegisteredSchema::Json), SchemaLanguage::Json(_)) => {
                (Some(ids), WriteSchema::Json)
            }
            ((ids, RegisteredSchema::Protobuf(file)), SchemaLanguage::Protobuf { name, .. }) => {
                let message = match name {
                    Some(name) => protobuf::message_named(&file, name),
                    None => file.messages().next(),
                };
                let missing = || lacks(format!("message {}", name.as_deref().unwrap_or("at all")));
                (Some(ids), WriteSchema::Protobuf(message.ok_or_else(missing)?))
            }
            ((_, other), _) => return Err(other.unsuitable(wanted())),
        },
    };
    // A framed format lacks a registry only on the local broker, where nothing reads the id.
    let id = match (format.framing, ids) {
        (Framing::None, _) => return Ok(SubjectEncoding { prefix: Vec::new(), schema }),
        (Framing::LinkedIn, _) => Some(SchemaId::LinkedIn(Uuid::nil())),
        (_, None) => Some(SchemaId::Number(0)),
        (Framing::Confluent, Some(ids)) => ids.number(),
        (Framing::ConfluentHeader, Some(ids)) => ids.guid(),
    };
    let id =
        id.ok_or_else(|| lacks("id for this framing; only newer registries give GUIDs".into()))?;
    let indexes = match &schema {
        WriteSchema::Protobuf(message) => Some(protobuf::indexes_of(message)),
        _ => None,
    };
    Ok(SubjectEncoding { prefix: framing::prefix(id, indexes.as_deref()), schema })
}
