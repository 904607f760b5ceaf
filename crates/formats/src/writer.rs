//! Encodes values as keys or values of records.

use std::collections::HashMap;
use std::sync::Arc;

use polybolt_core::value::Head;
use polybolt_core::value::json::{self, Mode};
use uuid::Uuid;

use crate::record::Headers;
use crate::registry::{Client, Registered, RegistryError, SchemaId, insist};
use crate::{Format, Framing, Misfit, SchemaFormat, SchemaLanguage, Side, avro, framing, protobuf};

/// Why a value gives no key or value of a record.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum WriteError {
    #[error("cannot encode the {0}: {1}")]
    Misfit(&'static str, #[source] Misfit),
    #[error("no schema is at hand for the topic {0}")]
    Unprepared(String),
}

/// Hears of each outage of a registry, and may stop the waiting with an error.
pub type Patience<'a, E> = &'a mut dyn FnMut(RegistryError) -> Result<(), E>;

pub struct Encoder {
    format: Format,
    side: Side,
    client: Option<Client>,
    /// By topic; under the empty name if all topics share it.
    targets: HashMap<String, Target>,
}

/// How to write to one subject.
struct Target {
    prefix: Vec<u8>,
    schema: Writing,
}

enum Writing {
    Avro(Arc<avro::Schema>),
    Protobuf(protobuf::MessageDescriptor),
    Json,
}

impl Encoder {
    pub fn new(format: &Format, side: Side) -> Self {
        let client = match format {
            Format::Schema(format) => {
                format.registry.as_ref().map(|to| Client::new(to, format.framing))
            }
            _ => None,
        };
        Self { format: format.clone(), side, client, targets: HashMap::new() }
    }

    /// Whether it writes text and bytes as they are.
    pub fn is_plain(&self) -> bool {
        !self.format.has_parts()
    }

    pub fn has_schema(&self) -> bool {
        matches!(self.format, Format::Schema(_))
    }

    pub fn writes_header(&self) -> bool {
        matches!(&self.format, Format::Schema(format) if format.framing == Framing::ConfluentHeader)
    }

    /// Meets the registry, and prepares for the sink's own topic, or for all if they share their schema.
    pub fn start<E: From<RegistryError>>(
        &mut self,
        topic: Option<&str>,
        patience: Patience<'_, E>,
    ) -> Result<(), E> {
        if let Some(client) = &self.client {
            insist(|| client.greet(), &mut *patience)?;
        }
        match topic {
            None if self.varies_by_topic() => Ok(()),
            topic => self.prepare(topic.unwrap_or_default(), patience),
        }
    }

    /// Gets the schema and its id for a topic, unless they are at hand.
    pub fn prepare<E: From<RegistryError>>(
        &mut self,
        topic: &str,
        patience: Patience<'_, E>,
    ) -> Result<(), E> {
        let topic = if self.varies_by_topic() { topic } else { "" };
        if let Format::Schema(format) = &self.format
            && !self.targets.contains_key(topic)
        {
            let subject =
                format.subject.clone().unwrap_or_else(|| format!("{topic}-{}", self.side.name()));
            let target = insist(|| find_target(format, self.client.as_ref(), &subject), patience)?;
            self.targets.insert(topic.to_owned(), target);
        }
        Ok(())
    }

    /// Appends a checked value that is not nil to `out`, and any header that goes with it to `headers`.
    ///
    /// `spare` names the keys of a map that a schema need not have.
    pub fn write(
        &self,
        value: &[u8],
        topic: &str,
        spare: &[String],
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
                None => json::write(value, Mode::Plain, out),
            }
            return Ok(());
        };
        let target = self.targets.get(if self.varies_by_topic() { topic } else { "" });
        let Target { prefix, schema } =
            target.ok_or_else(|| WriteError::Unprepared(topic.to_owned()))?;
        match format.framing {
            Framing::ConfluentHeader => Headers::push(headers, self.side.header(), Some(prefix)),
            _ => out.extend_from_slice(prefix),
        }
        let misfit = |misfit| WriteError::Misfit(self.side.name(), misfit);
        match (schema, content) {
            (Writing::Avro(schema), Some(bytes))
                if schema.is_bytes() && format.framing.is_confluent() =>
            {
                out.extend_from_slice(bytes);
            }
            (Writing::Avro(schema), _) => schema.write(value, spare, out).map_err(misfit)?,
            (Writing::Protobuf(kind), _) => {
                protobuf::write(kind, value, spare, out).map_err(misfit)?
            }
            (Writing::Json, _) => json::write(value, Mode::Plain, out),
        }
        Ok(())
    }

    fn varies_by_topic(&self) -> bool {
        self.client.is_some()
            && matches!(&self.format, Format::Schema(format) if format.subject.is_none())
    }
}

fn find_target(
    format: &SchemaFormat,
    client: Option<&Client>,
    subject: &str,
) -> Result<Target, RegistryError> {
    let wanted = || format!("the subject {subject:?}");
    let lacks = |what: String| RegistryError::Unsuitable {
        wanted: wanted(),
        flaw: format!("has no {what}"),
    };
    let registers = format.registers;
    let (names, schema) = match (&format.language, client) {
        (SchemaLanguage::Avro(Some((text, schema))), Some(client))
            if format.framing == Framing::LinkedIn =>
        {
            let prefix = framing::prefix(client.register_with_linkedin(text)?, None);
            return Ok(Target { prefix, schema: Writing::Avro(schema.clone()) });
        }
        (SchemaLanguage::Avro(Some((text, schema))), _) => {
            let names = client.map(|client| client.enrol(subject, "AVRO", text, registers));
            (names.transpose()?, Writing::Avro(schema.clone()))
        }
        (SchemaLanguage::Protobuf { local: Some(message), .. }, _) => {
            let names = client.map(|to| to.enrol_proto(subject, &message.parent_file(), registers));
            (names.transpose()?, Writing::Protobuf(message.clone()))
        }
        (SchemaLanguage::Json(Some(text)), Some(client)) => {
            (Some(client.enrol(subject, "JSON", text, registers)?), Writing::Json)
        }
        (_, None) => (None, Writing::Json),
        (language, Some(client)) => match (client.latest(subject)?, language) {
            ((names, Registered::Avro(schema)), SchemaLanguage::Avro(_)) => {
                (Some(names), Writing::Avro(schema))
            }
            ((names, Registered::Json), SchemaLanguage::Json(_)) => (Some(names), Writing::Json),
            ((names, Registered::Protobuf(file)), SchemaLanguage::Protobuf { name, .. }) => {
                let message = match name {
                    Some(name) => protobuf::message_named(&file, name),
                    None => file.messages().next(),
                };
                let missing = || lacks(format!("message {}", name.as_deref().unwrap_or("at all")));
                (Some(names), Writing::Protobuf(message.ok_or_else(missing)?))
            }
            ((_, other), _) => return Err(other.unsuitable(wanted())),
        },
    };
    // With no registry, which is only on the local broker, nobody looks at the id.
    let id = match (format.framing, names) {
        (Framing::None, _) => return Ok(Target { prefix: Vec::new(), schema }),
        (Framing::LinkedIn, _) => Some(SchemaId::LinkedIn(Uuid::nil())),
        (_, None) => Some(SchemaId::Number(0)),
        (Framing::Confluent, Some(names)) => names.number(),
        (Framing::ConfluentHeader, Some(names)) => names.guid(),
    };
    let id =
        id.ok_or_else(|| lacks("id for this framing; only newer registries give GUIDs".into()))?;
    let indexes = match &schema {
        Writing::Protobuf(message) => Some(protobuf::indexes_of(message)),
        _ => None,
    };
    Ok(Target { prefix: framing::prefix(id, indexes.as_deref()), schema })
}
