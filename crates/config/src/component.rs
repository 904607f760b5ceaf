//! One component, read by itself, before its inputs are joined to others' streams.

use std::collections::HashSet;

use polybolt_core::plan::{BoltSpec, Kind, Stream};

use crate::checker::{Checker, MILLISECOND, Setting, Table};
use crate::diagnostic::{Place, quote};
use crate::document::Shared;
use crate::inputs::Wanted;
use crate::limits::{MAX_FIELDS, MAX_STREAMS};
use crate::yaml::Node;
use crate::{Connector, LetterStore, keys, storm};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Role {
    Spout,
    Bolt,
    Sink,
}

impl Role {
    pub fn word(self) -> &'static str {
        match self {
            Self::Spout => "spout",
            Self::Bolt => "bolt",
            Self::Sink => "sink",
        }
    }
}

/// A component as far as it could be read. A part that is `None` has been reported, and causes no further errors.
pub(super) struct Draft<'n> {
    pub name: &'n str,
    pub role: Role,
    pub node: &'n Node,
    pub kind: Option<Kind>,
    /// Set along with `kind`, for a source or a sink.
    pub connector: Option<Connector>,
    pub parallelism: usize,
    pub inputs: Vec<Wanted<'n>>,
    pub outputs: Option<Vec<Stream>>,
    pub dead_letters: Option<LetterStore>,
}

impl Draft<'_> {
    /// "bolt `split`".
    pub fn what(&self) -> String {
        format!("{} {}", self.role.word(), quote(self.name))
    }

    /// The place of the deepest of these nested keys that is written.
    pub fn place(&self, keys: &[&str]) -> Place {
        let mut node = self.node;
        for key in keys {
            node = node.get(key).unwrap_or(node);
        }
        node.key_at
    }
}

impl Checker<'_> {
    pub fn component<'n>(&mut self, role: Role, entry: Setting<'n>, shared: &Shared) -> Draft<'n> {
        let mut draft = Draft {
            name: entry.key,
            role,
            node: entry.node,
            kind: None,
            connector: None,
            parallelism: 1,
            inputs: Vec::new(),
            outputs: None,
            dead_letters: None,
        };
        if let Some(stub) = entry.node.get("stub") {
            self.stub(stub, &draft.what());
            return draft;
        }
        match role {
            Role::Spout => self.spout(&mut draft, shared),
            Role::Bolt => self.bolt(&mut draft, shared),
            Role::Sink => self.sink(&mut draft, shared),
        }
        draft
    }

    /// Refuses what `polybolt import` could only mark.
    pub fn stub(&mut self, stub: &Node, what: &str) {
        let message = format!("{what} is a stub for {}, which cannot run here", stub.shown());
        self.report.error(stub.key_at, message, "write what takes its place, and delete `stub`");
    }

    fn bolt<'n>(&mut self, draft: &mut Draft<'n>, shared: &Shared) {
        let table = self.table(draft.node, draft.what(), &keys::BOLT);
        let config = self.config(table.get("config"), &shared.config);
        let tick = table.get("tick").and_then(|tick| self.duration(tick, MILLISECOND));
        let shards = self.shards(&table);
        let tick = tick.or(config.tick).filter(|_| shards.is_none());
        draft.parallelism = self.parallelism(&table, &config);
        draft.outputs = self.streams(&table, Vec::new());
        draft.inputs = self.inputs(table.get("inputs"));
        let inputs = table.get("inputs").map_or(0, |inputs| inputs.each().len());
        if inputs == 0 && !table.excuses("inputs") {
            let message = format!("{} has no inputs, so no tuple reaches it", table.what);
            self.report.warn(table.node.key_at, message, "add `inputs: [COMPONENT]`");
        }
        let mut process = self.process(&table, &config, &shared.name);
        process.conf.insert(storm::TICK.into(), tick.map(storm::seconds).into());
        let pacing = self.pacing(&table, &config, draft, &mut process);
        draft.kind = Some(Kind::Bolt(BoltSpec { process, tick, shards, pacing }));
    }

    /// A process's `outputs`: the fields of its default stream, or fields by stream.
    pub fn streams(&mut self, table: &Table<'_>, default: Vec<Stream>) -> Option<Vec<Stream>> {
        let Some(outputs) = table.get("outputs") else {
            return (!table.excuses("outputs")).then_some(default);
        };
        let Some(entries) = outputs.node.entries() else {
            return Some(vec![Stream { name: "default".into(), fields: self.fields(outputs)? }]);
        };
        self.within(entries.len(), MAX_STREAMS, "streams", outputs.node.key_at).then_some(())?;
        let streams = entries.iter().map(|(name, node)| {
            self.name(name, "stream", node.key_at);
            Some(Stream { name: name.clone(), fields: self.fields(Setting { key: name, node })? })
        });
        all(streams)
    }

    fn fields(&mut self, setting: Setting<'_>) -> Option<Vec<String>> {
        let named = all(setting.each().map(|field| {
            let name = self.or_report(field.node.text(), || field.must_be("a list of field names"));
            Some((name?.to_owned(), field.node.at))
        }))?;
        self.field_names(named, setting.node.key_at, "give each field a name of its own")
    }

    pub fn field_names(
        &mut self,
        named: Vec<(String, Place)>,
        at: Place,
        cure_for_twins: &str,
    ) -> Option<Vec<String>> {
        self.within(named.len(), MAX_FIELDS, "fields", at).then_some(())?;
        let mut seen = HashSet::new();
        for (name, at) in &named {
            self.name(name, "field", *at);
            if !seen.insert(name) {
                let message = format!("two fields are named {}", quote(name));
                self.report.error(*at, message, cure_for_twins);
            }
        }
        Some(named.into_iter().map(|(name, _)| name).collect())
    }
}

/// Every item, if none is missing. Unlike `collect`, it goes on past a missing one, so that each is reported.
pub(super) fn all<T>(items: impl Iterator<Item = Option<T>>) -> Option<Vec<T>> {
    let items: Vec<Option<T>> = items.collect();
    items.into_iter().collect()
}
