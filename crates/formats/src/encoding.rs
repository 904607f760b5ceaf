//! How a sink writes to one subject: the schema, and the id that goes with it.

use std::sync::Arc;

use uuid::Uuid;

use crate::mismatch::{MismatchKind, SchemaMismatch};
use crate::protobuf::{self, FileDescriptor, MessageDescriptor};
use crate::registry::{RegisteredSchema, RegistryClient, RegistryError, SchemaId, SubjectVersion};
use crate::{Framing, Hints, SchemaFormat, SchemaLanguage, avro, framing};

pub struct SubjectEncoding {
    /// The framed id. It is empty with no framing.
    pub prefix: Vec<u8>,
    pub schema: WriteSchema,
}

pub enum WriteSchema {
    Avro(Arc<avro::Schema>),
    Protobuf(Messages),
    Json,
}

/// The messages of the file that a sink writes by.
pub struct Messages {
    default: MessageDescriptor,
    default_indexes: Vec<u8>,
    /// Whether the topology chose `default`. If not, it is just the first.
    is_chosen: bool,
    /// The registry's version of the file, in which readers follow a record's indexes.
    registered: FileDescriptor,
}

impl SubjectEncoding {
    pub fn find(
        format: &SchemaFormat,
        client: Option<&RegistryClient>,
        subject: &str,
    ) -> Result<Self, RegistryError> {
        let wanted = || format!("the subject {subject:?}");
        let lacks = |what: &str| RegistryError::Unsuitable {
            wanted: wanted(),
            flaw: format!("has no {what}"),
        };
        if let (SchemaLanguage::Avro(Some((text, schema))), Some(client), Framing::LinkedIn) =
            (&format.language, client, format.framing)
        {
            let prefix = framing::prefix(client.register_with_linkedin(text)?);
            return Ok(Self { prefix, schema: WriteSchema::Avro(schema.clone()) });
        }
        let version = client.map(|client| version_of(format, client, subject)).transpose()?;
        let registered = client.zip(version.as_ref()).map(|(client, it)| move || it.schema(client));
        let compiled = || registered.map(|compile| compile()).transpose();
        let schema = match &format.language {
            SchemaLanguage::Avro(Some((_, schema))) => WriteSchema::Avro(schema.clone()),
            SchemaLanguage::Json(Some(_)) => WriteSchema::Json,
            language => match (language, compiled()?) {
                (SchemaLanguage::Avro(_), Some(RegisteredSchema::Avro(it))) => {
                    WriteSchema::Avro(it)
                }
                (
                    SchemaLanguage::Protobuf { local, name, .. },
                    Some(RegisteredSchema::Protobuf(file)),
                ) => {
                    let missing =
                        || lacks(&format!("message {}", name.as_deref().unwrap_or("to write")));
                    let messages = Messages::new(local.as_ref(), name.as_deref(), file);
                    WriteSchema::Protobuf(messages.ok_or_else(missing)?)
                }
                (SchemaLanguage::Protobuf { local: Some(own), .. }, None) => {
                    let messages = Messages::new(Some(own), None, own.parent_file());
                    WriteSchema::Protobuf(messages.ok_or_else(|| lacks("message to write"))?)
                }
                (SchemaLanguage::Json(_), Some(RegisteredSchema::Json)) | (_, None) => {
                    WriteSchema::Json
                }
                (_, Some(other)) => return Err(other.unsuitable(wanted())),
            },
        };
        // A framed format lacks a registry only on the local broker, where nothing reads the id.
        let id = match (format.framing, version) {
            (Framing::None, _) => return Ok(Self { prefix: Vec::new(), schema }),
            (Framing::LinkedIn, _) => Some(SchemaId::LinkedIn(Uuid::nil())),
            (_, None) => Some(SchemaId::Number(0)),
            (Framing::Confluent, Some(version)) => version.ids.number(),
            (Framing::ConfluentHeader, Some(version)) => version.ids.guid(),
        };
        let id =
            id.ok_or_else(|| lacks("id for this framing; only newer registries give GUIDs"))?;
        Ok(Self { prefix: framing::prefix(id), schema })
    }
}

/// The version that has the topology's own schema, or else the latest.
fn version_of(
    format: &SchemaFormat,
    client: &RegistryClient,
    subject: &str,
) -> Result<SubjectVersion, RegistryError> {
    let registers = format.registers;
    match &format.language {
        SchemaLanguage::Avro(Some((text, _))) => {
            client.version_with(subject, "AVRO", text, registers)
        }
        SchemaLanguage::Json(Some(text)) => client.version_with(subject, "JSON", text, registers),
        SchemaLanguage::Protobuf { local: Some(message), sources, .. } => {
            client.version_with_proto(subject, &message.parent_file(), sources, registers)
        }
        _ => client.latest(subject),
    }
}

impl Messages {
    fn new(
        own: Option<&MessageDescriptor>,
        name: Option<&str>,
        registered: FileDescriptor,
    ) -> Option<Self> {
        let default = match (own, name) {
            (Some(own), _) => own.clone(),
            (None, Some(name)) => protobuf::message_named(&registered, name)?,
            (None, None) => protobuf::message_at(&registered, &[0])?,
        };
        let default_indexes = indexes_in(&registered, &default)?;
        Some(Self {
            default,
            default_indexes,
            is_chosen: own.is_some() || name.is_some(),
            registered,
        })
    }

    /// The message to write a value as: the one that is named, or else the one that it was read as.
    pub fn choose(
        &self,
        value: &[u8],
        hints: Hints<'_>,
    ) -> Result<MessageDescriptor, SchemaMismatch> {
        let named = |name| protobuf::message_named(&self.default.parent_file(), name);
        if let Some(name) = hints.type_name {
            return named(name).ok_or_else(|| {
                let file = self.default.parent_file();
                let known: Vec<_> =
                    file.messages().map(|it| format!("`{}`", it.full_name())).collect();
                SchemaMismatch::unknown_type(name, known.join(" or "))
            });
        }
        let original = protobuf::Original::of(hints.notes);
        let read = original.message.filter(|_| !self.is_chosen).and_then(named);
        let Some(read) = read.filter(|read| *read != self.default) else {
            return Ok(self.default.clone());
        };
        // A bolt that has changed the value may have made it the default message.
        let fits = |kind| protobuf::write(kind, value, hints, &mut Vec::new()).is_ok();
        if original.was_read_as(value) || !fits(&self.default) {
            Ok(read)
        } else if fits(&read) {
            let names = [&self.default, &read].map(|kind| kind.full_name().to_owned());
            Err(SchemaMismatch::new(MismatchKind::TwoMessages(names)))
        } else {
            Ok(self.default.clone())
        }
    }

    /// Appends the indexes of a message that was [chosen](Self::choose).
    pub fn write_indexes(
        &self,
        kind: &MessageDescriptor,
        out: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        if *kind == self.default {
            out.extend_from_slice(&self.default_indexes);
            return Ok(());
        }
        let unknown =
            || SchemaMismatch::unknown_type(kind.full_name(), "others in the registry".into());
        out.extend(indexes_in(&self.registered, kind).ok_or_else(unknown)?);
        Ok(())
    }
}

fn indexes_in(file: &FileDescriptor, kind: &MessageDescriptor) -> Option<Vec<u8>> {
    let same = protobuf::message_named(file, kind.full_name())?;
    Some(framing::indexes(&protobuf::indexes_of(&same)))
}
