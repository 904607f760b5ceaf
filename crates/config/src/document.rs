//! The top level of a topology file.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::Plan;

use crate::checker::{Checker, Setting};
use crate::diagnostic::{Location, quote};
use crate::draft::{ComponentType, Draft};
use crate::graph::Graph;
use crate::inherited::Inherited;
use crate::limits::{
    MAX_COMPONENTS, MAX_CONFIG_BYTES, MAX_FRAME_BYTES, MAX_PATTERNS, MAX_TOPOLOGY_NAME,
};
use crate::storm::StormConfig;
use crate::topology::Topology;
use crate::yaml::{Node, YamlValue};
use crate::{kafka, keys, order, relays};

const SECTIONS: [(&str, ComponentType); 3] = [
    ("spouts", ComponentType::Spout),
    ("bolts", ComponentType::Bolt),
    ("sinks", ComponentType::Sink),
];

const DRAIN_TIMEOUT: Duration = Duration::from_secs(25);
const FRAME_BYTES: usize = 64 << 20;

impl Checker<'_> {
    pub fn document(&mut self, root: &Node) -> Option<Topology> {
        let mut root = root.clone();
        if let YamlValue::Map(entries) = &mut root.value {
            // As in Compose files, these are places to keep anchors.
            entries.retain(|(key, _)| !key.starts_with("x-"));
        }
        let top = self.checked_map(&root, "the topology".into(), &keys::TOPOLOGY);
        let name = self.required(&top, "name").and_then(|name| self.topology_name(name));
        let kafka = match top.get("kafka") {
            Some(setting) => {
                let map = self.nested_map(setting, &keys::KAFKA);
                self.kafka_cluster(&map, &kafka::default_cluster())
            }
            None => kafka::default_cluster(),
        };
        let config = self.config(top.get("config"), &StormConfig::default());
        let inherited = Inherited { name: name.unwrap_or_default().to_owned(), kafka, config };
        let drain_timeout = top.get("drain_timeout").and_then(|s| self.duration(s, Duration::ZERO));
        let frame_bytes = top.get("max_frame_bytes").and_then(|s| self.size(s, MAX_FRAME_BYTES));

        let spouts = self.required(&top, "spouts");
        if let Some(spouts) = spouts.filter(|s| s.node.entries().is_some_and(<[_]>::is_empty)) {
            self.report.error(spouts.node.key_at, "`spouts` is empty", "add at least one spout");
        }
        let mut entries = Vec::new();
        for (key, component_type) in SECTIONS {
            entries.extend(
                self.entries(top.get(key)).into_iter().map(|entry| (component_type, entry)),
            );
        }
        if !self.within_overall_limits(&root, &entries) {
            return None;
        }
        self.distinct_names(&entries);
        let drafts: Vec<Draft<'_>> = entries
            .iter()
            .map(|&(component_type, entry)| self.component(component_type, entry, &inherited))
            .collect();
        // Names in a section that could not be read are unknown, and must not be reported as missing.
        let all_sections_read = SECTIONS.iter().all(|(key, _)| match top.get(key) {
            Some(section) => section.node.entries().is_some(),
            None => !top.explains_absence(key),
        });
        let batching = self.batching(&top, &drafts);
        let (mut exactly_once, journal) =
            batching.as_ref().map(|it| self.exactly_once(it, &inherited, &drafts)).unzip();
        let journal = journal.flatten();
        let state = self.state_storage(
            &top,
            &inherited.name,
            &drafts,
            journal.as_ref(),
            exactly_once.as_mut(),
        );
        let cluster = self.cluster(&top, &inherited, &drafts, batching.as_ref());
        let Graph { components, mut connectors } = self.graph(drafts, all_sections_read)?;
        let mut plan = Plan {
            name: inherited.name,
            components,
            exactly_once,
            clustered: cluster.is_some(),
            drain_timeout: drain_timeout.unwrap_or(DRAIN_TIMEOUT),
            max_frame_bytes: frame_bytes.unwrap_or(FRAME_BYTES),
        };
        plan.mark_tables();
        order::keep_order(&mut plan, &connectors);
        crate::headers::keep_repeats(&mut plan, &connectors);
        relays::mark(&plan, &mut connectors);
        Some(Topology {
            plan: Arc::new(plan),
            connectors,
            journal,
            state,
            cluster,
            secrets: Vec::new(),
        })
    }

    fn topology_name<'n>(&mut self, setting: Setting<'n>) -> Option<&'n str> {
        let name = setting.node.text().filter(|name| {
            name.len() <= MAX_TOPOLOGY_NAME
                && name.starts_with(|first| first != '.' && first != '-')
                && name.chars().all(kafka::is_name_character)
        });
        self.or_report(name, || {
            let wanted =
                format!("up to {MAX_TOPOLOGY_NAME} ASCII letters, digits, `_`, `.` and `-`");
            setting.must_be(&wanted).suggest("it names files and consumer groups: try `word-count`")
        })
    }

    /// Checks the limits that bound the work of reading the components, so it runs before that.
    fn within_overall_limits(
        &mut self,
        root: &Node,
        entries: &[(ComponentType, Setting<'_>)],
    ) -> bool {
        let inherited: usize =
            ["config", "kafka"].iter().filter_map(|key| root.get(key)).map(estimated_bytes).sum();
        let filters = entries.iter().filter_map(|(_, entry)| {
            entry.node.get("where").or(entry.node.get("sql").and_then(|sql| sql.get("delete_when")))
        });
        let patterns = filters.map(patterns).sum();
        let copies = "MiB of `config` and `kafka` once each component has its copy";
        let last = entries.last().map_or(Location::START, |(_, entry)| entry.node.key_at);
        self.within_limit(entries.len(), MAX_COMPONENTS, "components", last)
            && self.within_limit(
                (inherited * entries.len()) >> 20,
                MAX_CONFIG_BYTES >> 20,
                copies,
                last,
            )
            && self.within_limit(patterns, MAX_PATTERNS, "patterns in `where`", last)
    }

    fn distinct_names(&mut self, entries: &[(ComponentType, Setting<'_>)]) {
        let mut seen = HashMap::new();
        for (component_type, Setting { key: name, node }) in entries {
            self.name(name, component_type.word(), node.key_at);
            if name.ends_with(".dead_letters") {
                let message = "names that end in `.dead_letters` are the host's own";
                self.report.error(node.key_at, message, "choose another name");
            }
            if let Some(first) = seen.insert(*name, component_type.word()) {
                let message = format!("there is already a {first} named {}", quote(name));
                self.report.error(
                    node.key_at,
                    message,
                    "spouts, bolts and sinks share their names",
                );
            }
        }
    }
}

/// About how many bytes a copy of the value takes.
fn estimated_bytes(node: &Node) -> usize {
    size_of::<Node>()
        + match &node.value {
            YamlValue::Scalar(scalar) => scalar.text.len(),
            YamlValue::List(items) => items.iter().map(estimated_bytes).sum(),
            YamlValue::Map(entries) => {
                entries.iter().map(|(key, item)| key.len() + estimated_bytes(item)).sum()
            }
        }
}

fn patterns(node: &Node) -> usize {
    let entries = node.entries().unwrap_or_default().iter();
    entries.map(|(key, test)| usize::from(key == "matches") + patterns(test)).sum()
}
