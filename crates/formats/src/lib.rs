//! Between a record's bytes and a tuple: JSON, Avro, Protobuf, schema registries, and dead letters.
//!
//! `docs/formats.md` has the behaviour.

pub mod avro;
mod budget;
pub mod debezium;
pub mod decode;
mod encoding;
mod error;
mod feed;
mod format;
mod framing;
mod hints;
pub mod letters;
mod mismatch;
mod numbers;
mod part_type;
mod probe;
pub mod protobuf;
mod reader;
pub mod record;
pub mod registry;
pub mod rows;
mod selection;
mod settings;
mod side;
mod tokens;
mod writer;
mod writers_schemas;

pub use error::FormatError;
pub use feed::{FeedEncoder, LineError};
pub use format::{Format, Formats, Framing, Registry, SchemaFormat, SchemaLanguage};
pub use hints::Hints;
pub use mismatch::{SchemaError, SchemaMismatch};
pub use part_type::{PartType, PartTypes};
pub use probe::{probe_reading, probe_writing};
pub use selection::Selection;
pub use settings::{Condition, Decoding, Literal, Predicate};
pub use side::Side;
pub use tokens::{BearerToken, TokenCommand, TokenSource};
pub use writer::{Encoder, OnOutage, WriteError};

/// The most files that a schema may import, or schemas that it may refer to.
pub const MAX_SCHEMA_FILES: usize = 256;
