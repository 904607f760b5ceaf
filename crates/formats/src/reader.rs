//! Decodes keys or values by their writers' schemas.

use std::borrow::Cow;
use std::sync::Arc;

use polybolt_connector::Events;
use polybolt_core::SourceEvent;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Head, ValueError, write};

use crate::debezium::EventError;
use crate::error::Result;
use crate::framing::{self, FramedPayload, FramingError};
use crate::protobuf::MessageDescriptor;
use crate::record::Headers;
use crate::registry::{RegistryError, SchemaId};
use crate::writers_schemas::{PreparedSchema, WritersSchemas};
use crate::{Hints, SchemaFormat, SchemaLanguage, SchemaMismatch, Selection, Side, avro, protobuf};

#[derive(Debug, thiserror::Error)]
pub enum ReadError {
    #[error("its schema has yet to be fetched")]
    Waiting,
    #[error(transparent)]
    Framing(#[from] FramingError),
    #[error(transparent)]
    Schema(Arc<RegistryError>),
    #[error("schema {0} has no message at the indexes {1:?}")]
    NoMessage(SchemaId, Vec<usize>),
    #[error("it is a `{found}`, not a `{wanted}`")]
    OtherMessage { found: String, wanted: String },
    #[error(transparent)]
    SchemaMismatch(#[from] SchemaMismatch),
    #[error("{0}. If it starts with a schema id, set `framing`")]
    Unframed(#[source] SchemaMismatch),
    #[error("a file spout reads JSON lines, and this is not one: {0}")]
    NotJson(#[source] ValueError),
    #[error(transparent)]
    Event(#[from] EventError),
}

/// The schema in whose shape a record was read.
pub enum ReadBy<'a> {
    Avro(&'a avro::Schema),
    Protobuf(MessageDescriptor),
}

pub struct SchemaReader {
    side: Side,
    /// Reads with the topology's own schema file, when there is no registry to ask.
    own_avro: Option<avro::DatumReader>,
    schemas: WritersSchemas,
    body: BodyReader,
    last_id: Option<SchemaId>,
    message_indexes: Vec<usize>,
    scratch: [Vec<u8>; 2],
}

/// Reads what follows a record's framing, and keeps what it has learnt beside the value.
struct BodyReader {
    format: Arc<SchemaFormat>,
    wanted: Selection,
    /// Whether anything asks for `type_name` or `notes`.
    describes: bool,
    type_name: String,
    notes: Vec<u8>,
    has_warned: bool,
}

impl SchemaReader {
    /// With `names_types`, it keeps each record's [type](Self::type_name).
    pub fn new(
        format: Arc<SchemaFormat>,
        side: Side,
        wanted: Selection,
        names_types: bool,
    ) -> Self {
        let own_avro = match &format.language {
            SchemaLanguage::Avro(Some((_, own))) => {
                Some(avro::DatumReader::new(own.clone(), None, &wanted))
            }
            _ => None,
        };
        let schemas = WritersSchemas::new(format.clone(), wanted.clone());
        let describes = names_types || format.is_relayed;
        let (type_name, notes, has_warned) = Default::default();
        let body = BodyReader { format, wanted, describes, type_name, notes, has_warned };
        Self {
            side,
            own_avro,
            schemas,
            body,
            last_id: None,
            message_indexes: Vec::new(),
            scratch: Default::default(),
        }
    }

    /// Whether reading is blocked until [`poll_registry`](Self::poll_registry) gets a response.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.schemas.is_waiting()
    }

    /// Starts the pending request, or handles its response. The calling thread is unparked when there is one to handle.
    pub fn poll_registry(&mut self, events: &Events<SourceEvent>) -> Result<()> {
        self.schemas.poll_registry(events)
    }

    /// Sets the topic of the records that follow.
    pub fn set_topic(&mut self, topic: &str) {
        self.schemas.set_subject(&self.body.format.subject_for(topic, self.side));
    }

    /// Whether it takes [notes](Self::notes).
    pub fn is_relayed(&self) -> bool {
        self.body.format.is_relayed
    }

    /// The name of the type, branch or message of the record last read.
    pub fn type_name(&self) -> &str {
        &self.body.type_name
    }

    /// The [notes](polybolt_core::notes) on the record last read, as msgpack. They are empty if it needs none.
    pub fn notes(&self) -> &[u8] {
        &self.body.notes
    }

    /// The schema of the record last read.
    pub fn read_by(&mut self) -> Option<ReadBy<'_>> {
        let format = &self.body.format;
        Some(match &format.language {
            SchemaLanguage::Avro(Some((_, own))) => ReadBy::Avro(own),
            SchemaLanguage::Protobuf { local: Some(own), .. } => ReadBy::Protobuf(own.clone()),
            _ => match self.schemas.get(self.last_id?).ok()? {
                PreparedSchema::Avro(reader) => ReadBy::Avro(reader.writer()),
                PreparedSchema::Protobuf(file) => ReadBy::Protobuf(
                    message(format, self.last_id?, file, &self.message_indexes).ok()?,
                ),
            },
        })
    }

    /// Appends the wanted parts of a key or value.
    #[inline]
    pub fn read(
        &mut self,
        raw: &[u8],
        headers: Headers<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), ReadError> {
        let format = &self.body.format;
        let has_indexes = matches!(format.language, SchemaLanguage::Protobuf { .. });
        let message_indexes = has_indexes.then_some(&mut self.message_indexes);
        let FramedPayload { id, body } =
            framing::unframe(format.framing, self.side, raw, headers, message_indexes)?;
        let Some(id) = id.filter(|_| self.schemas.has_registry()) else {
            let read = self.body.by_file(self.own_avro.as_ref(), body, out);
            return read.map_err(|mismatch| match (id, raw) {
                (None, [0, 0, ..]) => ReadError::Unframed(mismatch),
                _ => mismatch.into(),
            });
        };
        self.last_id = Some(id);
        match self.schemas.get(id)? {
            PreparedSchema::Avro(reader) => Ok(self.body.avro::<true>(reader, body, out)?),
            PreparedSchema::Protobuf(file) => {
                let kind = message(format, id, file, &self.message_indexes)?;
                Ok(self.body.protobuf(&kind, body, out)?)
            }
        }
    }

    /// Appends the wanted parts of a JSON line, as a round trip through the schema gives them.
    pub fn read_line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Result<(), ReadError> {
        let [value, encoded] = &mut self.scratch;
        value.clear();
        encoded.clear();
        json::parse(line, Mode::Tagged, value).map_err(ReadError::NotJson)?;
        match &self.body.format.language {
            _ if Head::read(&mut &value[..]) == Ok(Head::Nil) => {
                self.body.type_name.clear();
                self.body.notes.clear();
                write::nil(out);
                return Ok(());
            }
            SchemaLanguage::Avro(Some((_, schema))) => {
                schema.write(value, Hints::default(), encoded)?
            }
            SchemaLanguage::Protobuf { local: Some(kind), .. } => {
                protobuf::write(kind, value, Hints::default(), encoded)?
            }
            _ => {}
        }
        Ok(self.body.by_file(self.own_avro.as_ref(), encoded, out)?)
    }
}

impl BodyReader {
    #[inline]
    fn by_file(
        &mut self,
        own_avro: Option<&avro::DatumReader>,
        body: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        match (own_avro, &self.format.language) {
            (Some(reader), _) => self.avro::<false>(reader, body, out),
            (_, SchemaLanguage::Protobuf { local: Some(kind), .. }) => {
                self.protobuf(&kind.clone(), body, out)
            }
            // A format with no registry has a file.
            _ => Ok(()),
        }
    }

    /// Confluent's deserializers pass over bytes after the datum. That is safe only if the record named its schema:
    /// under a file, they are the sign of another one.
    #[inline]
    fn avro<const IS_NAMED: bool>(
        &mut self,
        reader: &avro::DatumReader,
        body: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        let (start, mut datum) = (out.len(), Cow::Borrowed(body));
        if reader.is_of_bytes() && self.format.framing.is_confluent() {
            let mut sized = Vec::new();
            avro::write_sized(&mut sized, body);
            datum = sized.into();
        }
        if IS_NAMED {
            reader.read_front(&datum, out)?;
        } else {
            reader.read(&datum, out)?;
        }
        if self.describes {
            self.describe_as(reader.type_name(&datum));
            if self.format.is_relayed {
                reader.note(&datum, &out[start..], &mut self.notes)?;
            }
        }
        Ok(())
    }

    fn protobuf(
        &mut self,
        kind: &MessageDescriptor,
        body: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        let (start, message) = (out.len(), protobuf::decode(kind, body)?);
        protobuf::read(&message, body, &self.wanted, out)?;
        if self.describes {
            self.describe_as(kind.full_name());
        }
        if self.format.is_relayed
            && let Some(field) =
                protobuf::note(&message, body, &self.wanted, &out[start..], &mut self.notes)
            && !std::mem::replace(&mut self.has_warned, true)
        {
            tracing::warn!(
                "a record has the field {field}, which the spout's schema lacks. A sink writes such fields only if no bolt has changed the value"
            );
        }
        Ok(())
    }

    fn describe_as(&mut self, type_name: &str) {
        type_name.clone_into(&mut self.type_name);
        self.notes.clear();
    }
}

/// The message that a record's indexes name, or the topology's own version of it.
fn message(
    format: &SchemaFormat,
    id: SchemaId,
    file: &protobuf::FileDescriptor,
    indexes: &[usize],
) -> Result<MessageDescriptor, ReadError> {
    let written = protobuf::message_at(file, indexes);
    let written = written.ok_or_else(|| ReadError::NoMessage(id, indexes.to_vec()))?;
    let (read, wanted) = match &format.language {
        SchemaLanguage::Protobuf { local: Some(own), .. } => (own, own.full_name()),
        SchemaLanguage::Protobuf { name: Some(name), .. } => (&written, name.as_str()),
        _ => return Ok(written),
    };
    if protobuf::is_named(&written, wanted) {
        return Ok(read.clone());
    }
    let (found, wanted) = (written.full_name().to_owned(), wanted.to_owned());
    Err(ReadError::OtherMessage { found, wanted })
}
