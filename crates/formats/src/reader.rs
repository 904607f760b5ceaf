//! Decodes keys or values by their writers' schemas, which it fetches without ever blocking.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use polybolt_connector::Events;
use polybolt_core::SourceEvent;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Head, ValueError, write};

use crate::debezium::EventError;
use crate::error::{FormatError, Result};
use crate::framing::{self, FramedPayload, FramingError};
use crate::record::Headers;
use crate::registry::{
    BackgroundRequest, RegisteredSchema, RegistryClient, RegistryError, SchemaId,
};
use crate::{SchemaFormat, SchemaLanguage, SchemaMismatch, Selection, Side, avro, protobuf};

const MOST_SCHEMAS: usize = 1024;
/// How long a failed lookup is cached. It is short, since a new id may not yet have reached the registry node that was
/// asked.
const FAILURE_CACHE_TIME: Duration = Duration::from_secs(5);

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
    Protobuf(protobuf::MessageDescriptor),
}

/// A writer's schema, ready for use.
enum PreparedSchema {
    Avro(avro::DatumReader),
    Protobuf(protobuf::FileDescriptor),
}

pub struct SchemaReader {
    format: Arc<SchemaFormat>,
    side: Side,
    wanted: Selection,
    /// Reads with the topology's own schema file, when there is no registry to ask.
    own_avro: Option<avro::DatumReader>,
    client: Option<Arc<RegistryClient>>,
    schemas: Vec<PreparedSchema>,
    schema_positions: HashMap<SchemaId, usize>,
    last: Option<(SchemaId, usize)>,
    failures: HashMap<SchemaId, (Arc<RegistryError>, Instant)>,
    pending: Option<PendingRequest>,
    message_indexes: Vec<usize>,
    scratch: [Vec<u8>; 2],
}

/// The request that the reader waits for. With no `id`, it is the first ping of the registry.
struct PendingRequest {
    id: Option<SchemaId>,
    request: Option<BackgroundRequest<Option<RegisteredSchema>>>,
    met_outage: bool,
}

impl PendingRequest {
    fn new(id: Option<SchemaId>) -> Self {
        Self { id, request: None, met_outage: false }
    }
}

impl SchemaReader {
    pub fn new(format: Arc<SchemaFormat>, side: Side, wanted: Selection) -> Self {
        let client =
            format.registry.as_ref().map(|registry| RegistryClient::new(registry, format.framing));
        Self {
            own_avro: own_schema(&format)
                .map(|own| avro::DatumReader::new(own.clone(), None, &wanted)),
            pending: client.is_some().then(|| PendingRequest::new(None)),
            client: client.map(Arc::new),
            format,
            side,
            wanted,
            schemas: Vec::new(),
            schema_positions: HashMap::new(),
            last: None,
            failures: HashMap::new(),
            message_indexes: Vec::new(),
            scratch: Default::default(),
        }
    }

    /// Whether reading is blocked until [`poll_registry`](Self::poll_registry) gets a response.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.pending.is_some()
    }

    /// Starts the pending request, or handles its response. The calling thread is unparked when there is one to handle.
    pub fn poll_registry(&mut self, events: &Events<SourceEvent>) -> Result<()> {
        let (Some(pending), Some(client)) = (&mut self.pending, &self.client) else {
            return Ok(());
        };
        let Some(request) = &pending.request else {
            let (id, client) = (pending.id, client.clone());
            pending.request = Some(BackgroundRequest::start(move || match id {
                Some(id) => client.schema(id).map(Some),
                None => client.ping().map(|()| None),
            })?);
            return Ok(());
        };
        let outcome = match request.poll() {
            None => return Ok(()),
            Some(Err(error)) if error.is_outage() => {
                pending.met_outage = true;
                events.outage(&error);
                return Ok(());
            }
            Some(outcome) => outcome,
        };
        if pending.met_outage {
            events.recovered();
        }
        match (self.pending.take().and_then(|pending| pending.id), outcome.transpose()) {
            (Some(id), Some(outcome)) => self.cache(id, outcome),
            (None, Some(Err(error))) => return Err(FormatError::from(error)),
            _ => {}
        }
        Ok(())
    }

    fn cache(&mut self, id: SchemaId, outcome: Result<RegisteredSchema, RegistryError>) {
        let prepared = outcome.and_then(|schema| match (schema, &self.format.language) {
            (RegisteredSchema::Avro(writer), SchemaLanguage::Avro(_)) => {
                let reader = own_schema(&self.format).map(Arc::as_ref);
                Ok(PreparedSchema::Avro(avro::DatumReader::new(writer, reader, &self.wanted)))
            }
            (RegisteredSchema::Protobuf(file), SchemaLanguage::Protobuf { .. }) => {
                Ok(PreparedSchema::Protobuf(file))
            }
            (other, _) => Err(other.unsuitable(format!("schema {id}"))),
        });
        match prepared {
            Ok(prepared) => {
                if self.schemas.len() == MOST_SCHEMAS {
                    self.schemas.clear();
                    self.schema_positions.clear();
                    self.last = None;
                }
                self.schema_positions.insert(id, self.schemas.len());
                self.schemas.push(prepared);
            }
            Err(error) => {
                if self.failures.len() == MOST_SCHEMAS {
                    self.failures.clear();
                }
                self.failures.insert(id, (Arc::new(error), Instant::now()));
            }
        }
    }

    /// Appends the wanted parts of a key or value.
    #[inline]
    pub fn read(
        &mut self,
        raw: &[u8],
        headers: Headers<'_>,
        out: &mut Vec<u8>,
    ) -> Result<(), ReadError> {
        let has_indexes = matches!(self.format.language, SchemaLanguage::Protobuf { .. });
        let message_indexes = has_indexes.then_some(&mut self.message_indexes);
        let FramedPayload { id, body } =
            framing::unframe(self.format.framing, self.side, raw, headers, message_indexes)?;
        let Some(id) = id.filter(|_| self.client.is_some()) else {
            return self.read_by_file(body, out).map_err(|mismatch| match (id, raw) {
                (None, [0, 0, ..]) => ReadError::Unframed(mismatch),
                _ => mismatch.into(),
            });
        };
        let position = self.schema_position(id)?;
        match &self.schemas[position] {
            PreparedSchema::Avro(reader) => Ok(self.read_avro(reader, body, out)?),
            PreparedSchema::Protobuf(file) => {
                Ok(protobuf::read(&self.message(id, file)?, body, &self.wanted, out)?)
            }
        }
    }

    /// Appends the wanted parts of a JSON line, as a round trip through the schema gives them.
    pub fn read_line(&mut self, line: &[u8], out: &mut Vec<u8>) -> Result<(), ReadError> {
        let [value, encoded] = &mut self.scratch;
        value.clear();
        encoded.clear();
        json::parse(line, Mode::Tagged, value).map_err(ReadError::NotJson)?;
        match &self.format.language {
            _ if Head::read(&mut &value[..]) == Ok(Head::Nil) => {
                write::nil(out);
                return Ok(());
            }
            SchemaLanguage::Avro(Some((_, schema))) => schema.write(value, &[], encoded)?,
            SchemaLanguage::Protobuf { local: Some(kind), .. } => {
                protobuf::write(kind, value, &[], encoded)?
            }
            _ => {}
        }
        Ok(self.read_by_file(&self.scratch[1], out)?)
    }

    #[inline]
    fn read_by_file(&self, body: &[u8], out: &mut Vec<u8>) -> Result<(), SchemaMismatch> {
        match (&self.own_avro, &self.format.language) {
            (Some(reader), _) => self.read_avro(reader, body, out),
            (_, SchemaLanguage::Protobuf { local: Some(kind), .. }) => {
                protobuf::read(kind, body, &self.wanted, out)
            }
            // A format with no registry has a file.
            _ => Ok(()),
        }
    }

    #[inline]
    fn read_avro(
        &self,
        reader: &avro::DatumReader,
        body: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), SchemaMismatch> {
        if reader.is_of_bytes() && self.format.framing.is_confluent() {
            write::bytes(out, body);
            return Ok(());
        }
        reader.read(body, out)
    }

    #[inline]
    fn schema_position(&mut self, id: SchemaId) -> Result<usize, ReadError> {
        if let Some((_, position)) = self.last.filter(|(last, _)| *last == id) {
            return Ok(position);
        }
        if let Some(&position) = self.schema_positions.get(&id) {
            self.last = Some((id, position));
            return Ok(position);
        }
        match self.failures.get(&id) {
            Some((error, since)) if since.elapsed() < FAILURE_CACHE_TIME => {
                Err(ReadError::Schema(error.clone()))
            }
            _ => {
                self.pending = Some(PendingRequest::new(Some(id)));
                Err(ReadError::Waiting)
            }
        }
    }

    /// The schema of the record last read.
    pub fn read_by(&self) -> Option<ReadBy<'_>> {
        Some(match (&self.format.language, self.last) {
            (SchemaLanguage::Avro(Some((_, own))), _) => ReadBy::Avro(own),
            (SchemaLanguage::Protobuf { local: Some(own), .. }, _) => ReadBy::Protobuf(own.clone()),
            (_, last) => match last.map(|(id, position)| (id, &self.schemas[position]))? {
                (_, PreparedSchema::Avro(reader)) => ReadBy::Avro(reader.writer()),
                (id, PreparedSchema::Protobuf(file)) => {
                    ReadBy::Protobuf(self.message(id, file).ok()?)
                }
            },
        })
    }

    /// The message that the record's indexes name, or the topology's own version of it.
    fn message(
        &self,
        id: SchemaId,
        file: &protobuf::FileDescriptor,
    ) -> Result<protobuf::MessageDescriptor, ReadError> {
        let written = protobuf::message_at(file, &self.message_indexes);
        let written =
            written.ok_or_else(|| ReadError::NoMessage(id, self.message_indexes.clone()))?;
        let (read, wanted) = match &self.format.language {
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
}

fn own_schema(format: &SchemaFormat) -> Option<&Arc<avro::Schema>> {
    if let SchemaLanguage::Avro(Some((_, schema))) = &format.language { Some(schema) } else { None }
}
