//! Decodes keys or values by their writers' schemas, which it fetches without ever blocking.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use polybolt_connector::Events;
use polybolt_core::SourceEvent;
use polybolt_core::value::json::{self, Mode};
use polybolt_core::value::{Head, ValueError, write};

use crate::error::{FormatError, Result};
use crate::framing::{self, Framed, FramingError};
use crate::record::Headers;
use crate::registry::{Client, Errand, Registered, RegistryError, SchemaId};
use crate::{Misfit, SchemaFormat, SchemaLanguage, Selection, Side, avro, protobuf};

const MOST_SCHEMAS: usize = 1024;
/// An id that was unknown may have been new to the node that was asked.
const FAILURE_MEMORY: Duration = Duration::from_secs(5);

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
    Misfit(#[from] Misfit),
    #[error("{0}. If it starts with a schema id, set `framing`")]
    Unframed(#[source] Misfit),
    #[error("a file spout reads JSON lines, and this is not one: {0}")]
    NotJson(#[source] ValueError),
}

/// A writer's schema, ready for use.
enum Prepared {
    Avro(avro::Reader),
    Protobuf(protobuf::FileDescriptor),
}

pub struct SchemaReader {
    format: Arc<SchemaFormat>,
    side: Side,
    wanted: Selection,
    /// For records that are read by the topology's own file.
    own_avro: Option<avro::Reader>,
    client: Option<Arc<Client>>,
    schemas: Vec<Prepared>,
    places: HashMap<SchemaId, usize>,
    last: Option<(SchemaId, usize)>,
    failures: HashMap<SchemaId, (Arc<RegistryError>, Instant)>,
    question: Option<Question>,
    indexes: Vec<usize>,
    scratch: [Vec<u8>; 2],
}

/// What the reader waits for: a schema, or at first just the registry's welcome.
struct Question {
    id: Option<SchemaId>,
    errand: Option<Errand<Option<Registered>>>,
    met_outage: bool,
}

impl Question {
    fn about(id: Option<SchemaId>) -> Option<Self> {
        Some(Self { id, errand: None, met_outage: false })
    }
}

impl SchemaReader {
    pub fn new(format: Arc<SchemaFormat>, side: Side, wanted: Selection) -> Self {
        let client = format.registry.as_ref().map(|registry| Client::new(registry, format.framing));
        Self {
            own_avro: own_schema(&format).map(|own| avro::Reader::new(own.clone(), None, &wanted)),
            question: client.as_ref().and_then(|_| Question::about(None)),
            client: client.map(Arc::new),
            format,
            side,
            wanted,
            schemas: Vec::new(),
            places: HashMap::new(),
            last: None,
            failures: HashMap::new(),
            indexes: Vec::new(),
            scratch: Default::default(),
        }
    }

    /// Whether no record can be read until [`attend`](Self::attend) has an answer.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.question.is_some()
    }

    /// Asks the registry what needs asking, and takes in its news. The calling thread is unparked for more.
    pub fn attend(&mut self, events: &Events<SourceEvent>) -> Result<()> {
        let (Some(question), Some(client)) = (&mut self.question, &self.client) else {
            return Ok(());
        };
        let Some(errand) = &question.errand else {
            let (id, client) = (question.id, client.clone());
            question.errand = Some(Errand::start(move || match id {
                Some(id) => client.schema(id).map(Some),
                None => client.greet().map(|()| None),
            })?);
            return Ok(());
        };
        let outcome = match errand.news() {
            None => return Ok(()),
            Some(Err(error)) if error.is_outage() => {
                question.met_outage = true;
                events.outage(&error);
                return Ok(());
            }
            Some(outcome) => outcome,
        };
        if question.met_outage {
            events.recovered();
        }
        match (self.question.take().and_then(|question| question.id), outcome.transpose()) {
            (Some(id), Some(outcome)) => self.learn(id, outcome),
            (None, Some(Err(error))) => return Err(FormatError::from(error)),
            _ => {}
        }
        Ok(())
    }

    pub(super) fn learn(&mut self, id: SchemaId, outcome: Result<Registered, RegistryError>) {
        let prepared = outcome.and_then(|schema| match (schema, &self.format.language) {
            (Registered::Avro(writer), SchemaLanguage::Avro(_)) => {
                let reader = own_schema(&self.format).map(Arc::as_ref);
                Ok(Prepared::Avro(avro::Reader::new(writer, reader, &self.wanted)))
            }
            (Registered::Protobuf(file), SchemaLanguage::Protobuf { .. }) => {
                Ok(Prepared::Protobuf(file))
            }
            (other, _) => Err(other.unsuitable(format!("schema {id}"))),
        });
        match prepared {
            Ok(prepared) => {
                if self.schemas.len() == MOST_SCHEMAS {
                    (self.schemas, self.places, self.last) = Default::default();
                }
                self.places.insert(id, self.schemas.len());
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
        let indexes = has_indexes.then_some(&mut self.indexes);
        let Framed { id, body } =
            framing::unframe(self.format.framing, self.side, raw, headers, indexes)?;
        let Some(id) = id.filter(|_| self.client.is_some()) else {
            return self.read_by_file(body, out).map_err(|misfit| match (id, raw) {
                (None, [0, 0, ..]) => ReadError::Unframed(misfit),
                _ => misfit.into(),
            });
        };
        let place = self.place_of(id)?;
        match &self.schemas[place] {
            Prepared::Avro(reader) => Ok(self.read_avro(reader, body, out)?),
            Prepared::Protobuf(file) => {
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
    fn read_by_file(&self, body: &[u8], out: &mut Vec<u8>) -> Result<(), Misfit> {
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
        reader: &avro::Reader,
        body: &[u8],
        out: &mut Vec<u8>,
    ) -> Result<(), Misfit> {
        if reader.is_of_bytes() && self.format.framing.is_confluent() {
            write::bytes(out, body);
            return Ok(());
        }
        reader.read(body, out)
    }

    #[inline]
    fn place_of(&mut self, id: SchemaId) -> Result<usize, ReadError> {
        if let Some((_, place)) = self.last.filter(|(last, _)| *last == id) {
            return Ok(place);
        }
        if let Some(&place) = self.places.get(&id) {
            self.last = Some((id, place));
            return Ok(place);
        }
        match self.failures.get(&id) {
            Some((error, since)) if since.elapsed() < FAILURE_MEMORY => {
                Err(ReadError::Schema(error.clone()))
            }
            _ => {
                self.question = Question::about(Some(id));
                Err(ReadError::Waiting)
            }
        }
    }

    /// The message that the record's indexes name, or the topology's own version of it.
    fn message(
        &self,
        id: SchemaId,
        file: &protobuf::FileDescriptor,
    ) -> Result<protobuf::MessageDescriptor, ReadError> {
        let written = protobuf::message_at(file, &self.indexes);
        let written = written.ok_or_else(|| ReadError::NoMessage(id, self.indexes.clone()))?;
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
