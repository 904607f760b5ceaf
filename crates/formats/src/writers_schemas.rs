//! The schemas that a spout's records name, which are fetched without ever blocking.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use polybolt_connector::Events;
use polybolt_core::SourceEvent;

use crate::error::{FormatError, Result};
use crate::reader::ReadError;
use crate::registry::{
    BackgroundRequest, RegisteredSchema, RegistryClient, RegistryError, SchemaId,
};
use crate::{SchemaFormat, SchemaLanguage, Selection, avro, protobuf};

const MOST_SCHEMAS: usize = 1024;
/// How long a failed lookup is cached. It is short, since a new id may not yet have reached the registry node that was
/// asked.
const FAILURE_CACHE_TIME: Duration = Duration::from_secs(5);

/// A writer's schema, ready for use.
pub enum PreparedSchema {
    Avro(avro::DatumReader),
    Protobuf(protobuf::FileDescriptor),
}

/// A subject and an id. Subjects in different contexts may use one id for different schemas.
type SchemaKey = (Arc<str>, SchemaId);

pub struct WritersSchemas {
    format: Arc<SchemaFormat>,
    wanted: Selection,
    client: Option<Arc<RegistryClient>>,
    /// That of the records now being read.
    subject: Arc<str>,
    schemas: Vec<PreparedSchema>,
    positions: HashMap<SchemaKey, usize>,
    last: Option<(SchemaId, usize)>,
    failures: HashMap<SchemaKey, (Arc<RegistryError>, Instant)>,
    pending: Option<PendingRequest>,
}

/// The request that the reader waits for. With no `key`, it is the first ping of the registry.
struct PendingRequest {
    key: Option<SchemaKey>,
    request: Option<BackgroundRequest<Option<RegisteredSchema>>>,
    met_outage: bool,
}

impl PendingRequest {
    fn new(key: Option<SchemaKey>) -> Self {
        Self { key, request: None, met_outage: false }
    }
}

impl WritersSchemas {
    pub fn new(format: Arc<SchemaFormat>, wanted: Selection) -> Self {
        let client =
            format.registry.as_ref().map(|registry| RegistryClient::new(registry, format.framing));
        Self {
            pending: client.is_some().then(|| PendingRequest::new(None)),
            client: client.map(Arc::new),
            format,
            wanted,
            subject: Arc::default(),
            schemas: Vec::new(),
            positions: HashMap::new(),
            last: None,
            failures: HashMap::new(),
        }
    }

    #[inline]
    pub fn has_registry(&self) -> bool {
        self.client.is_some()
    }

    /// Sets the subject of the records that follow.
    pub fn set_subject(&mut self, subject: &str) {
        self.subject = subject.into();
        self.last = None;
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
            let (key, client) = (pending.key.clone(), client.clone());
            pending.request = Some(BackgroundRequest::start(move || match &key {
                Some((subject, id)) => client.schema(*id, subject).map(Some),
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
        match (self.pending.take().and_then(|pending| pending.key), outcome.transpose()) {
            (Some(key), Some(outcome)) => self.cache(key, outcome),
            (None, Some(Err(error))) => return Err(FormatError::from(error)),
            _ => {}
        }
        Ok(())
    }

    fn cache(&mut self, key: SchemaKey, outcome: Result<RegisteredSchema, RegistryError>) {
        match outcome.and_then(|schema| self.prepare(&key, schema)) {
            Ok(prepared) => {
                if self.schemas.len() == MOST_SCHEMAS {
                    self.schemas.clear();
                    self.positions.clear();
                    self.last = None;
                }
                self.positions.insert(key, self.schemas.len());
                self.schemas.push(prepared);
            }
            Err(error) => {
                if self.failures.len() == MOST_SCHEMAS {
                    self.failures.clear();
                }
                self.failures.insert(key, (Arc::new(error), Instant::now()));
            }
        }
    }

    fn prepare(
        &self,
        (subject, id): &SchemaKey,
        schema: RegisteredSchema,
    ) -> Result<PreparedSchema, RegistryError> {
        match (schema, &self.format.language) {
            (RegisteredSchema::Avro(writer), SchemaLanguage::Avro(own)) => {
                let own = own.as_ref().map(|(_, schema)| &**schema);
                let reader = avro::DatumReader::new(writer, own, &self.wanted);
                if self.format.is_relayed && !reader.dropped_fields().is_empty() {
                    tracing::warn!(
                        "schema {id} of {subject} has fields that the spout's `schema` lacks, and no sink gets them: {:.500}",
                        reader.dropped_fields().join(", ")
                    );
                }
                Ok(PreparedSchema::Avro(reader))
            }
            (RegisteredSchema::Protobuf(file), SchemaLanguage::Protobuf { .. }) => {
                Ok(PreparedSchema::Protobuf(file))
            }
            (other, _) => Err(other.unsuitable(format!("schema {id}"))),
        }
    }

    /// The schema with this id. If it has yet to be fetched, the reader [is waiting](Self::is_waiting) afterwards.
    #[inline]
    pub fn get(&mut self, id: SchemaId) -> Result<&PreparedSchema, ReadError> {
        let position = match self.last {
            Some((last, position)) if last == id => position,
            _ => self.position(id)?,
        };
        Ok(&self.schemas[position])
    }

    fn position(&mut self, id: SchemaId) -> Result<usize, ReadError> {
        let key = (self.subject.clone(), id);
        if let Some(&position) = self.positions.get(&key) {
            self.last = Some((id, position));
            return Ok(position);
        }
        match self.failures.get(&key) {
            Some((error, since)) if since.elapsed() < FAILURE_CACHE_TIME => {
                Err(ReadError::Schema(error.clone()))
            }
            _ => {
                self.pending = Some(PendingRequest::new(Some(key)));
                Err(ReadError::Waiting)
            }
        }
    }
}
