//! Reads one component into a draft. Bolts are read here; spouts, sinks and state have files of their own.

use std::collections::HashSet;

use polybolt_core::plan::{BoltSpec, Kind, Stream};

use crate::checker::{CheckedMap, Checker, MILLISECOND, Setting, collect_all};
use crate::diagnostic::{Location, quote};
use crate::draft::{ComponentType, Draft};
use crate::inherited::Inherited;
use crate::limits::{MAX_FIELDS, MAX_STREAMS};
use crate::yaml::Node;
use crate::{keys, storm};

impl Checker<'_> {
    pub fn component<'n>(
        &mut self,
        component_type: ComponentType,
        entry: Setting<'n>,
        inherited: &Inherited,
    ) -> Draft<'n> {
        let mut draft = Draft {
            name: entry.key,
            component_type,
            node: entry.node,
            kind: None,
            connector: None,
            parallelism: 1,
            inputs: Vec::new(),
            outputs: None,
            dead_letters: None,
            stateful: None,
            state: None,
        };
        if let Some(stub) = entry.node.get("stub") {
            self.stub(stub, &draft.what());
            return draft;
        }
        match component_type {
            ComponentType::Spout => self.spout(&mut draft, inherited),
            ComponentType::Bolt => self.bolt(&mut draft, inherited),
            ComponentType::Sink => self.sink(&mut draft, inherited),
        }
        draft
    }

    /// Refuses a `stub`, which `polybolt import` writes for what it cannot translate.
    pub fn stub(&mut self, stub: &Node, what: &str) {
        let message = format!("{what} is a stub for {}, which cannot run here", stub.shown());
        self.report.error(stub.key_at, message, "write what takes its place, and delete `stub`");
    }

    fn bolt<'n>(&mut self, draft: &mut Draft<'n>, inherited: &Inherited) {
        let map = self.checked_map(draft.node, draft.what(), &keys::BOLT);
        draft.inputs = self.inputs(map.get("inputs"));
        match self.exclusive(&map) {
            Some(kind) if kind.key != "command" => self.built_in(&map, kind, draft),
            _ => self.process_bolt(&map, draft, inherited),
        }
        let inputs = map.get("inputs").map_or(0, |inputs| inputs.each().len());
        if inputs == 0 && !map.explains_absence("inputs") {
            let (at, what) = (map.node.key_at, &map.what);
            let message = format!("{what} has no inputs, so no tuple reaches it");
            if draft.stateful.is_some() {
                let suggestion = "add `inputs: [{from: COMPONENT, grouping: {fields: [FIELD]}}]`";
                self.report.error(at, message, suggestion);
            } else {
                self.report.warn(at, message, "add `inputs: [COMPONENT]`");
            }
        }
    }

    fn process_bolt<'n>(
        &mut self,
        map: &CheckedMap<'n>,
        draft: &mut Draft<'n>,
        inherited: &Inherited,
    ) {
        let config = self.config(map.get("config"), &inherited.config);
        draft.stateful = self.process_state(map);
        let tick = map.get("tick").and_then(|tick| self.duration(tick, MILLISECOND));
        let shards = self.shards(map).filter(|_| draft.stateful.is_none());
        let tick = tick.or(config.tick).filter(|_| shards.is_none() && draft.stateful.is_none());
        draft.parallelism = self.parallelism(map, &config);
        draft.outputs = self.streams(map, Vec::new());
        let mut process = self.process(map, &config, &inherited.name);
        process.conf.insert(storm::TICK.into(), tick.map(storm::seconds).into());
        let mut pacing = self.pacing(map, &config, draft, &mut process);
        if draft.stateful.is_some() {
            (process.concurrency, pacing.auto_concurrency) = (1, false);
        }
        draft.kind = Some(Kind::Bolt(BoltSpec { process, tick, shards, pacing }));
    }

    /// A process's `outputs`: the fields of its default stream, or fields by stream.
    pub fn streams(&mut self, map: &CheckedMap<'_>, default: Vec<Stream>) -> Option<Vec<Stream>> {
        let Some(outputs) = map.get("outputs") else {
            return (!map.explains_absence("outputs")).then_some(default);
        };
        let Some(entries) = outputs.node.entries() else {
            return Some(vec![Stream { name: "default".into(), fields: self.fields(outputs)? }]);
        };
        if !self.within_limit(entries.len(), MAX_STREAMS, "streams", outputs.node.key_at) {
            return None;
        }
        let streams = entries.iter().map(|(name, node)| {
            self.name(name, "stream", node.key_at);
            Some(Stream { name: name.clone(), fields: self.fields(Setting { key: name, node })? })
        });
        collect_all(streams)
    }

    fn fields(&mut self, setting: Setting<'_>) -> Option<Vec<String>> {
        let named = collect_all(setting.each().map(|field| {
            let name = self.or_report(field.node.text(), || field.must_be("a list of field names"));
            Some((name?.to_owned(), field.node.at))
        }))?;
        self.field_names(named, setting.node.key_at, "give each field a name of its own")
    }

    pub fn field_names(
        &mut self,
        named: Vec<(String, Location)>,
        at: Location,
        duplicate_suggestion: &str,
    ) -> Option<Vec<String>> {
        if !self.within_limit(named.len(), MAX_FIELDS, "fields", at) {
            return None;
        }
        let mut seen = HashSet::new();
        for (name, at) in &named {
            self.name(name, "field", *at);
            if !seen.insert(name) {
                let message = format!("two fields are named {}", quote(name));
                self.report.error(*at, message, duplicate_suggestion);
            }
        }
        Some(named.into_iter().map(|(name, _)| name).collect())
    }
}
