//! Encodes values as keys or values of records.

use std::collections::HashMap;
use std::sync::Arc;

use uuid::Uuid;

use super::{Side, framing};
use crate::connectors::registry::{Client, Registered, RegistryError, SchemaId, insist};
use crate::topology::{Format, Framing, Language, SchemaFormat};
use crate::value::json::{self, Mode};
use crate::value::{Head, Misfit, avro, protobuf};

/// Why a value gives no key or value of a record.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum WriteError {
    #[error("cannot encode the {0}: {1}")]
    Misfit(&'static str, #[source] Misfit),
    #[error(transparent)]
    Registry(#[from] RegistryError),
}

/// Hears of an outage, and may hand it back to stop the waiting.
pub type Patience<'a> = &'a dyn Fn(RegistryError) -> Result<(), RegistryError>;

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

    /// Meets the registry, and gets the schema for a topic that is known ahead.
    pub fn prepare(
        &mut self,
        topic: Option<&str>,
        patience: Patience<'_>,
    ) -> Result<(), RegistryError> {
        let (Some(client), Format::Schema(format)) = (&self.client, &self.format) else {
            return Ok(());
        };
        insist(|| client.greet(), patience)?;
        match topic.or(format.subject.as_ref().map(|_| "")) {
            Some(topic) => self.target(topic, patience).map(drop),
            None => Ok(()),
        }
    }

    /// Appends a checked value that is not nil, and returns the header that is to go with it.
    ///
    /// `spare` names the keys of a map that a schema need not have.
    pub fn write(
        &mut self,
        value: &[u8],
        topic: &str,
        spare: &[String],
        patience: Patience<'_>,
        out: &mut Vec<u8>,
    ) -> Result<Option<&[u8]>, WriteError> {
        let (side, head) = (self.side, Head::read(&mut &*value));
        let framing = match (&self.format, &head) {
            (Format::Schema(format), _) => format.framing,
            (Format::Text | Format::Bytes, Ok(Head::Text(bytes) | Head::Bytes(bytes))) => {
                out.extend_from_slice(bytes);
                return Ok(None);
            }
            _ => {
                json::write(value, Mode::Plain, out);
                return Ok(None);
            }
        };
        let Some(Target { prefix, schema }) = self.target(topic, patience)? else {
            return Ok(None);
        };
        let in_header = framing == Framing::ConfluentHeader;
        if !in_header {
            out.extend_from_slice(prefix);
        }
        let written = match (schema, head) {
            (Writing::Avro(schema), Ok(Head::Text(bytes) | Head::Bytes(bytes)))
                if schema.is_bytes() && framing.is_confluent() =>
            {
                out.extend_from_slice(bytes);
                Ok(())
            }
            (Writing::Avro(schema), _) => schema.write(value, spare, out),
            (Writing::Protobuf(message), _) => protobuf::write(message, value, spare, out),
            (Writing::Json, _) => {
                json::write(value, Mode::Plain, out);
                Ok(())
            }
        };
        written.map_err(|misfit| WriteError::Misfit(side.name(), misfit))?;
        Ok(in_header.then_some(prefix))
    }

    fn target(
        &mut self,
        topic: &str,
        patience: Patience<'_>,
    ) -> Result<Option<&Target>, RegistryError> {
        let Format::Schema(format) = &self.format else { return Ok(None) };
        let topic = if self.client.is_some() && format.subject.is_none() { topic } else { "" };
        if !self.targets.contains_key(topic) {
            let subject =
                format.subject.clone().unwrap_or_else(|| format!("{topic}-{}", self.side.name()));
            let target = insist(|| find_target(format, self.client.as_ref(), &subject), patience)?;
            self.targets.insert(topic.to_owned(), target);
        }
        Ok(self.targets.get(topic))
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
        (Language::Avro(Some((text, schema))), Some(client))
            if format.framing == Framing::LinkedIn =>
        {
            let prefix = framing::prefix(client.register_with_linkedin(text)?, None);
            return Ok(Target { prefix, schema: Writing::Avro(schema.clone()) });
        }
        (Language::Avro(Some((text, schema))), _) => {
            let names = client.map(|client| client.enrol(subject, "AVRO", text, registers));
            (names.transpose()?, Writing::Avro(schema.clone()))
        }
        (Language::Protobuf { local: Some(message), .. }, _) => {
            let names = client.map(|to| to.enrol_proto(subject, &message.parent_file(), registers));
            (names.transpose()?, Writing::Protobuf(message.clone()))
        }
        (Language::Json(Some(text)), Some(client)) => {
            (Some(client.enrol(subject, "JSON", text, registers)?), Writing::Json)
        }
        (_, None) => (None, Writing::Json),
        (language, Some(client)) => match (client.latest(subject)?, language) {
            ((names, Registered::Avro(schema)), Language::Avro(_)) => {
                (Some(names), Writing::Avro(schema))
            }
            ((names, Registered::Json), Language::Json(_)) => (Some(names), Writing::Json),
            ((names, Registered::Protobuf(file)), Language::Protobuf { name, .. }) => {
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
