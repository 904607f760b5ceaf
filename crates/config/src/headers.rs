//! Keeping repeated headers on their way from a spout to a Kafka sink.

use std::collections::BTreeMap;

use polybolt_core::ComponentId;
use polybolt_core::plan::{Kind, Pick, Plan};

use crate::{Connector, SinkConfig};

/// Makes `headers` a list wherever it only becomes a record's headers again. A map would lose the repeats.
pub(super) fn keep_repeats(plan: &mut Plan, connectors: &BTreeMap<ComponentId, Connector>) {
    for index in 0..plan.components.len() {
        let spout = ComponentId(index);
        let only_relays = |field: &String| {
            let mut readers =
                plan.iter().filter(|(_, it)| it.inputs.iter().any(|it| it.from == spout));
            readers.all(|(id, _)| match connectors.get(&id) {
                Some(Connector::Sink(SinkConfig::Kafka { record, .. })) => {
                    [&record.key, &record.value].iter().all(|it| it.as_ref() != Some(field))
                        && record.value.is_some()
                }
                other => matches!(other, Some(Connector::DeadLetters(_))),
            })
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
