//! Keeping repeated headers on their way from a spout to a Kafka sink.

use std::collections::BTreeMap;

use polybolt_core::ComponentId;
use polybolt_core::plan::{Kind, Pick, Plan};

use crate::{Connector, SinkConfig};

/// Makes `headers` a list wherever it only becomes a record's headers again. A map would lose the repeats.
pub(super) fn keep_repeats(plan: &mut Plan, connectors: &BTreeMap<ComponentId, Connector>) {
    for index in 0..plan.components.len() {
        let spout = ComponentId(index);
        let readers = plan.iter().filter(|(_, it)| it.inputs.iter().any(|it| it.from == spout));
        let readers: Vec<_> = readers.map(|(id, _)| connectors.get(&id)).collect();
        let only_relays = |field: &String| {
            let uses = Vec::from_iter(readers.iter().map(|reader| use_of(field, *reader)));
            uses.contains(&Use::AsHeaders) && !uses.contains(&Use::Other)
        };
        let fields = plan.component(spout).outputs.iter().take(1).flat_map(|it| &it.fields);
        let relayed: Vec<bool> = fields.map(only_relays).collect();
        if let Kind::Source(source) = &mut plan.components[index].kind {
            for (pick, is_relayed) in source.picks.iter_mut().zip(relayed) {
                if is_relayed && *pick == Pick::Headers {
                    *pick = Pick::HeaderList;
                }
            }
        }
    }
}

#[derive(PartialEq)]
enum Use {
    None,
    AsHeaders,
    Other,
}

fn use_of(field: &String, reader: Option<&Connector>) -> Use {
    match reader {
        Some(Connector::Sink(SinkConfig::Kafka { record, .. })) => {
            let is = |part: &Option<String>| part.as_ref() == Some(field);
            if record.value.is_none() || is(&record.value) || is(&record.key) {
                Use::Other
            } else if is(&record.headers) {
                Use::AsHeaders
            } else {
                Use::None
            }
        }
        Some(Connector::DeadLetters(_)) => Use::None,
        _ => Use::Other,
    }
}
