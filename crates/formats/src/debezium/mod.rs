//! Debezium's change events. `docs/debezium.md` has the behaviour.
//!
//! A key or value is first read as JSON, Avro or Protobuf. Its [`schemas`] give each part one of Connect's types, by
//! which its [`values`] become those that they stand for.

mod reader;
mod schemas;
#[cfg(test)]
mod tests;
mod times;
mod values;

use base64::prelude::{BASE64_STANDARD, Engine};
use polybolt_core::value::Value;
pub(crate) use reader::{ChangeReader, EventError};
pub(crate) use schemas::of_avro;
pub use times::{INFINITE_COUNT, TimeUnit};
pub use values::ConnectType;

/// The field that has a record's key, unless the spout has `outputs`.
pub const KEY_FIELD: &str = "key";
/// The field that has its event. A SQL sink applies a field of this name.
pub const CHANGE_FIELD: &str = "change";
/// What stands for a large value that an update has left alone, in a column of any type.
pub const UNAVAILABLE: &str = "__debezium_unavailable_value";
/// The part of an event that says whether it is one half of a change of key.
pub const KEY_CHANGED: &str = "key_changed";
/// The part of an event that names its [`Types`].
const TYPES: &str = "types";

/// Which types an event came with. A value of any other is as Debezium wrote it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Types {
    /// All of Connect's and Debezium's.
    Connect,
    /// Decimals and bytes, but none of Debezium's times or bits.
    Protobuf,
    /// None: it was JSON without its schema.
    Json,
}

impl Types {
    /// Those that an event names. One that a bolt has made needs none.
    pub fn of(event: &[u8]) -> Self {
        match part(event, TYPES).map(Value::of) {
            Some(Value::Text("protobuf")) => Self::Protobuf,
            Some(Value::Text("json")) => Self::Json,
            _ => Self::Connect,
        }
    }

    fn name(self) -> &'static str {
        match self {
            Self::Connect => "connect",
            Self::Protobuf => "protobuf",
            Self::Json => "json",
        }
    }
}

/// An entry of a map in valid msgpack.
pub fn part<'a>(map: &'a [u8], name: &str) -> Option<&'a [u8]> {
    let Value::Map(mut entries) = Value::of(map) else { return None };
    entries.find(|(key, _)| *key == name).map(|(_, part)| part)
}

/// Bytes, as Connect writes them in JSON.
pub fn from_base64(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD.decode(text).ok()
}
