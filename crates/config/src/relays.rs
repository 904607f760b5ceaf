//! Finds the spouts whose records may be written again in their own schema language.

use std::collections::BTreeMap;
use std::mem::discriminant;
use std::sync::Arc;

use polybolt_core::ComponentId;
use polybolt_core::plan::Plan;
use polybolt_formats::Format;

use crate::{Connector, SinkConfig};

/// Sets [`is_relayed`](polybolt_formats::SchemaFormat::is_relayed) on their formats.
pub(super) fn mark(plan: &Plan, connectors: &mut BTreeMap<ComponentId, Connector>) {
    let sinks = connectors.iter().filter_map(|(&id, connector)| match connector {
        Connector::Sink(SinkConfig::Kafka { record, .. }) => Some((id, record.formats.clone())),
        _ => None,
    });
    for (sink, written) in sinks.collect::<Vec<_>>() {
        for id in plan.upstream_of([sink]) {
            let Some(Connector::Source(source)) = connectors.get_mut(&id) else { continue };
            let read = &mut source.decoding.formats;
            // Its values no longer have the types of the schema that they were read by.
            if read.debezium {
                continue;
            }
            for pair in [(&mut read.key, &written.key), (&mut read.value, &written.value)] {
                if pair.0.has_types()
                    && let (Format::Schema(read), Format::Schema(written)) = pair
                    && discriminant(&read.language) == discriminant(&written.language)
                {
                    Arc::make_mut(read).is_relayed = true;
                }
            }
        }
    }
}
