//! Where the order of each key's records is kept: `ordered`, and the sinks that ask for it.

use std::collections::{BTreeMap, BTreeSet};

use polybolt_core::ComponentId;
use polybolt_core::plan::{Kind, Ordered, Plan};

use crate::Connector;
use crate::checker::{CheckedMap, Checker};

impl Checker<'_> {
    /// Reads `ordered`. The default holds only if [`keep_order`] finds a sink that needs it.
    pub(super) fn ordered(&mut self, spout: &CheckedMap<'_>) -> Ordered {
        let Some(setting) = spout.get("ordered") else { return Ordered::AtSinks };
        let ordered = self.choice(setting, &[("key", Ordered::Key), ("none", Ordered::None)]);
        if ordered == Some(Ordered::Key) && spout.get("file").is_some() {
            let message = "`ordered: key` has no effect on a file, whose lines have no keys";
            let suggestion = "to give bolts all lines in order, set `max_pending: 1`";
            self.report.warn(setting.node.key_at, message, suggestion);
        }
        ordered.unwrap_or(Ordered::AtSinks)
    }
}

/// Marks the sinks that have a key, and spares the spouts that reach none the cost of order.
pub(super) fn keep_order(plan: &mut Plan, connectors: &BTreeMap<ComponentId, Connector>) {
    for (id, connector) in connectors {
        plan.components[id.0].keeps_order =
            matches!(connector, Connector::Sink(sink) if sink.has_key());
    }
    let on_the_way = toward_keyed_sinks(plan);
    for (index, component) in plan.components.iter_mut().enumerate() {
        if let Kind::Source(source) = &mut component.kind
            && source.ordered == Ordered::AtSinks
            && !on_the_way.contains(&ComponentId(index))
        {
            source.ordered = Ordered::None;
        }
    }
}

/// The sinks that have a key, and all that feed them on any host.
pub(super) fn toward_keyed_sinks(plan: &Plan) -> BTreeSet<ComponentId> {
    plan.upstream_of(plan.iter().filter(|(_, it)| it.keeps_order).map(|(id, _)| id))
}
