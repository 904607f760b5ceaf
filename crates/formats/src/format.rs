//! The settings that say how keys and values are encoded.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use polybolt_core::Secret;

use crate::{Side, TokenSource, avro, protobuf};

/// How a record's key or value is encoded.
#[derive(Debug, Clone, Default)]
pub enum Format {
    /// As UTF-8.
    #[default]
    Text,
    /// Not at all.
    Bytes,
    /// As JSON.
    Json,
    /// By a schema, or behind a schema's id.
    Schema(Arc<SchemaFormat>),
}

impl Format {
    /// Whether its values have parts to pick.
    pub fn has_parts(&self) -> bool {
        matches!(self, Self::Json | Self::Schema(_))
    }

    /// Whether its values have named types: Avro's, or Protobuf's messages.
    pub fn has_types(&self) -> bool {
        matches!(self, Self::Schema(it) if !matches!(it.language, SchemaLanguage::Json(_)))
    }

    /// The names that its values' types can have, if a schema's file says.
    pub fn type_names(&self) -> Option<Vec<&str>> {
        let Self::Schema(format) = self else { return None };
        match &format.language {
            SchemaLanguage::Avro(Some((_, schema))) => Some(schema.type_names()),
            SchemaLanguage::Protobuf { local: Some(message), .. } => {
                Some(vec![message.full_name()])
            }
            _ => None,
        }
    }

    /// Its registry, if it has one.
    pub fn registry(&self) -> Option<&Registry> {
        if let Self::Schema(format) = self { format.registry.as_ref() } else { None }
    }
}

/// The formats of a record's key and value.
#[derive(Debug, Clone, Default)]
pub struct Formats {
    /// `key_format`.
    pub key: Format,
    /// `format`.
    pub value: Format,
    /// Whether the records are Debezium's change events, in those formats.
    pub debezium: bool,
}

/// Avro, Protobuf or framed JSON. It has a file, a registry or both; JSON may have neither.
#[derive(Debug, Clone)]
pub struct SchemaFormat {
    /// The schema language, with any schema from the topology's own files.
    pub language: SchemaLanguage,
    /// Where a record has its schema's id.
    pub framing: Framing,
    /// Where ids are looked up.
    pub registry: Option<Registry>,
    /// The subject to write under, instead of `TOPIC-key` or `TOPIC-value`.
    pub subject: Option<String>,
    /// Whether a sink registers its file, or only looks it up.
    pub registers: bool,
    /// Whether a sink downstream writes the same language, so that a spout takes [notes](polybolt_core::notes).
    pub is_relayed: bool,
}

impl SchemaFormat {
    /// The subject that has the schemas of one side of a topic.
    pub(crate) fn subject_for(&self, topic: &str, side: Side) -> String {
        self.subject.clone().unwrap_or_else(|| format!("{topic}-{}", side.name()))
    }
}

/// A kind of schema.
#[derive(Debug, Clone)]
pub enum SchemaLanguage {
    /// Avro. If it has a file, this holds the file's text and the parsed schema.
    Avro(Option<(String, Arc<avro::Schema>)>),
    /// Protobuf.
    Protobuf {
        /// The message, from a file.
        local: Option<protobuf::MessageDescriptor>,
        /// The message's name, as it was written.
        name: Option<String>,
        /// The text of that file and of its imports, by name.
        sources: Arc<HashMap<String, String>>,
    },
    /// With the text of a JSON Schema, which only a registry reads.
    Json(Option<String>),
}

impl SchemaLanguage {
    /// Whether the topology has the schema in a file.
    pub fn has_file(&self) -> bool {
        matches!(
            self,
            Self::Avro(Some(_)) | Self::Protobuf { local: Some(_), .. } | Self::Json(Some(_))
        )
    }
}

/// Where a record has its schema's id.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Framing {
    /// Nowhere.
    None,
    /// In front, in four bytes. A reader also looks in the headers.
    Confluent,
    /// In a header, as a GUID. A reader also looks in front.
    ConfluentHeader,
    /// In front, in sixteen bytes.
    LinkedIn,
}

impl Framing {
    /// Whether it is either of Confluent's.
    pub fn is_confluent(self) -> bool {
        matches!(self, Self::Confluent | Self::ConfluentHeader)
    }
}

/// How to reach a schema registry.
#[derive(Clone, Default)]
pub struct Registry {
    /// Its addresses, tried in turn. They have no credentials and no final slash.
    pub urls: Vec<String>,
    /// A user's name and password.
    pub credentials: Option<(String, Secret)>,
    /// Where its bearer tokens come from.
    pub tokens: Option<TokenSource>,
    /// The certificates to trust instead of the system's, in DER.
    pub authorities: Vec<Vec<u8>>,
    /// The client's chain in DER, and its key in PEM.
    pub identity: Option<(Vec<Vec<u8>>, Vec<u8>)>,
}

impl fmt::Debug for Registry {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Registry").field("urls", &self.urls).finish_non_exhaustive()
    }
}
