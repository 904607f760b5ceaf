//! Keys and values that have a schema: their framing, and reading and writing them. `docs/formats.md` has the behaviour.

mod feed;
mod framing;
mod reader;
mod writer;

use std::sync::Arc;

pub use feed::{FeedEncoder, LineError};
pub use framing::unframe;
pub use reader::{ReadError, SchemaReader};
pub use writer::{Encoder, Patience, WriteError};

use super::ConnectorError;
use super::registry::Client;
use crate::topology::{Format, Kind, Plan, Sink};

/// A half of a record.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Key,
    Value,
}

impl Side {
    pub fn name(self) -> &'static str {
        match self {
            Self::Key => "key",
            Self::Value => "value",
        }
    }

    /// The header that may hold its schema's id.
    pub fn header(self) -> &'static str {
        match self {
            Self::Key => "__key_schema_id",
            Self::Value => "__value_schema_id",
        }
    }
}

/// The plan for a trial on the local broker, which should need no registry and must change none.
pub fn for_local_broker(plan: &Plan) -> Plan {
    let mut plan = plan.clone();
    for component in &mut plan.components {
        let formats = match &mut component.kind {
            Kind::Source(source) => &mut source.formats,
            Kind::Sink(Sink::Kafka { record, .. }) => &mut record.formats,
            _ => continue,
        };
        for format in [&mut formats.key, &mut formats.value] {
            if let Format::Schema(format) = format
                && format.language.has_file()
            {
                Arc::make_mut(format).registry = None;
            }
        }
    }
    plan
}

/// Tries a component's registries once, and changes nothing in them.
pub fn probe(kind: &Kind) -> Vec<ConnectorError> {
    let (formats, topic) = match kind {
        Kind::Source(source) => (&source.formats, None),
        Kind::Sink(Sink::Kafka { topic, record }) => (&record.formats, Some(topic.own_name())),
        _ => return Vec::new(),
    };
    let trial = |(side, format): (Side, &Format)| {
        let Format::Schema(schema) = format else { return None };
        let registry = schema.registry.as_ref()?;
        match topic {
            // A sink that registers nothing can find its schema as it will in a run.
            Some(topic) if !(schema.registers && schema.language.has_file()) => {
                Encoder::new(format, side).start(topic, &mut |outage| Err(outage.into())).err()
            }
            _ => Client::new(registry, schema.framing).identify().err().map(Into::into),
        }
    };
    [(Side::Key, &formats.key), (Side::Value, &formats.value)]
        .into_iter()
        .filter_map(trial)
        .collect()
}
