//! Schema registries, Confluent's and LinkedIn's.

mod client;
mod reading;
mod retrying;
mod rules;
mod writing;

use std::fmt;
use std::sync::Arc;

pub(crate) use client::RegistryClient;
pub(crate) use reading::SubjectVersion;
pub(crate) use retrying::{BackgroundRequest, retry_outages};
use uuid::Uuid;

use crate::{SchemaError, avro, protobuf};

/// The id by which a record names its schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(crate) enum SchemaId {
    Number(u32),
    Guid(Uuid),
    LinkedIn(Uuid),
}

impl fmt::Display for SchemaId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Number(number) => number.fmt(f),
            Self::Guid(guid) => guid.fmt(f),
            Self::LinkedIn(digest) => digest.simple().fmt(f),
        }
    }
}

/// A registry's schema, with all that it refers to.
pub(crate) enum RegisteredSchema {
    Avro(Arc<avro::Schema>),
    Protobuf(protobuf::FileDescriptor),
    Json,
}

impl RegisteredSchema {
    /// The error for a schema of another kind than the format's.
    pub fn unsuitable(&self, wanted: String) -> RegistryError {
        let language = match self {
            Self::Avro(_) => "Avro",
            Self::Protobuf(_) => "Protobuf",
            Self::Json => "JSON",
        };
        RegistryError::Unsuitable {
            wanted,
            flaw: format!("is for {language}, not for this format"),
        }
    }
}

/// Why a registry gave no useful answer. No text in it holds a secret.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum RegistryError {
    #[error("cannot reach the schema registry at {url}: {cause}")]
    Unreachable { url: String, cause: String },
    #[error("authentication failed with the schema registry at {url}: {cause}")]
    Refused { url: String, cause: String },
    #[error("the schema registry at {url} does not have {wanted}")]
    Unknown { url: String, wanted: String },
    #[error("the schema registry at {url} denies access to {wanted}: {cause}")]
    Denied { url: String, wanted: String, cause: String },
    #[error("there is no token for the schema registry at {url}: {source}")]
    NoToken { url: String, source: Box<dyn std::error::Error + Send + Sync> },
    #[error("the schema registry at {url} does not take {wanted}: {cause}")]
    Rejected { url: String, wanted: String, cause: String },
    #[error("{wanted} is not valid: {source}")]
    Invalid { wanted: String, source: SchemaError },
    #[error("{wanted} {flaw}")]
    Unsuitable { wanted: String, flaw: String },
}

impl RegistryError {
    /// Whether waiting may cure it.
    pub fn is_outage(&self) -> bool {
        matches!(self, Self::Unreachable { .. })
    }
}

type Result<T, E = RegistryError> = std::result::Result<T, E>;
