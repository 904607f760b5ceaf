//! A component's `inputs`: reading them, and joining each to a stream.

use polybolt_core::plan::{Grouping, Input, Scope};
use polybolt_core::{ComponentId, StreamId};

use crate::checker::{Checker, Setting};
use crate::component::{Draft, Role, all};
use crate::keys;
use crate::limits::{MAX_FIELDS, MAX_INPUTS};

const GROUPINGS: &[(&str, Grouping)] = &[
    ("shuffle", Grouping::Shuffle),
    ("all", Grouping::All),
    ("global", Grouping::Global),
    ("direct", Grouping::Direct),
    ("none", Grouping::Shuffle),
    ("local_or_shuffle", Grouping::Shuffle),
];

/// An input as it is written.
pub(super) struct Wanted<'n> {
    pub from: Setting<'n>,
    pub stream: Option<Setting<'n>>,
    sharing: Option<Sharing<'n>>,
    scope: Scope,
}

enum Sharing<'n> {
    Plain(Grouping),
    /// `fields` or `partial_key`, with its list.
    Keyed(Setting<'n>),
}

impl Wanted<'_> {
    pub fn is_partial_key(&self) -> bool {
        matches!(self.sharing, Some(Sharing::Keyed(fields)) if fields.key == "partial_key")
    }

    pub fn is_direct(&self) -> bool {
        matches!(self.sharing, Some(Sharing::Plain(Grouping::Direct)))
    }

    /// Whether it is to hold over all hosts, though an internal topic cannot carry it.
    pub fn cannot_hop(&self) -> bool {
        let is_all = matches!(self.sharing, Some(Sharing::Plain(Grouping::All)));
        self.scope == Scope::Topology && (is_all || self.is_direct() || self.is_partial_key())
    }

    /// Whether equal keys may go to different tasks.
    pub fn ignores_keys(&self) -> bool {
        matches!(&self.sharing, Some(Sharing::Plain(grouping)) if *grouping != Grouping::Global)
            || self.is_partial_key()
    }
}

impl Checker<'_> {
    pub fn inputs<'n>(&mut self, setting: Option<Setting<'n>>) -> Vec<Wanted<'n>> {
        let within = |inputs: &Setting<'_>| {
            self.within(inputs.each().len(), MAX_INPUTS, "inputs", inputs.node.key_at)
        };
        let items = setting.filter(within).into_iter().flat_map(Setting::each);
        items.filter_map(|item| self.input(item)).collect()
    }

    fn input<'n>(&mut self, item: Setting<'n>) -> Option<Wanted<'n>> {
        let shuffle = Some(Sharing::Plain(Grouping::Shuffle));
        if item.node.entries().is_none() {
            self.or_report(item.node.text(), || item.must_be("a list of components"))?;
            return Some(Wanted {
                from: item,
                stream: None,
                sharing: shuffle,
                scope: Scope::Topology,
            });
        }
        let table = self.table(item.node, "an input".into(), &keys::INPUT);
        let sharing = table.get("grouping").map_or(shuffle, |grouping| self.sharing(grouping));
        let scope = self.scope(table.get("scope"));
        let from = self.required(&table, "from").filter(|from| self.text(*from).is_some())?;
        (!table.excuses("stream")).then(|| Wanted {
            from,
            stream: table.get("stream"),
            sharing,
            scope,
        })
    }

    fn sharing<'n>(&mut self, setting: Setting<'n>) -> Option<Sharing<'n>> {
        if let Some(stub) = setting.node.get("stub") {
            self.stub(stub, "this grouping");
            return None;
        }
        if let Some(word) = setting.node.text() {
            if keys::KEYED_GROUPING.names().contains(&word) {
                let message = format!("the grouping `{word}` needs its fields");
                self.report.error(setting.node.at, message, format!("write `{{{word}: [FIELD]}}`"));
                return None;
            }
            return self.choice(setting, GROUPINGS).map(Sharing::Plain);
        }
        let table = self.inner(setting, &keys::KEYED_GROUPING);
        let fields = self.exclusive(&table)?;
        if fields.each().len() == 0 {
            let message = format!("`{}` is empty", fields.key);
            self.report.error(fields.node.at, message, "for one task, use `grouping: global`");
        }
        self.within(fields.each().len(), MAX_FIELDS, "fields", fields.node.at)
            .then_some(Sharing::Keyed(fields))
    }

    /// Joins an input of `reader` to a stream of `drafts[from]`.
    pub fn join(
        &mut self,
        wanted: &Wanted<'_>,
        reader: &Draft<'_>,
        from: usize,
        drafts: &[Draft<'_>],
    ) -> Option<Input> {
        let emitter = &drafts[from];
        let at = wanted.stream.unwrap_or(wanted.from).node.at;
        if emitter.role == Role::Sink {
            let message = format!("{} emits nothing", emitter.what());
            self.report.error(wanted.from.node.at, message, "read from the sink's own inputs");
            return None;
        }
        let streams = emitter.outputs.as_ref()?;
        if streams.is_empty() {
            let message = format!("{} declares no outputs", emitter.what());
            self.report.error(at, message, "give it `outputs: [FIELD]`");
            return None;
        }
        let name = wanted.stream.map_or(Some("default"), |stream| self.text(stream))?;
        let Some(index) = streams.iter().position(|stream| stream.name == name) else {
            let shown = wanted.stream.map_or("`default`".into(), |stream| stream.node.shown());
            let message = format!("{} has no stream {shown}", emitter.what());
            let known: Vec<&str> = streams.iter().map(|stream| stream.name.as_str()).collect();
            self.report.unknown(at, message, name, &known);
            return None;
        };
        self.sink_fields(reader, emitter, &streams[index]);
        let grouping = match wanted.sharing.as_ref()? {
            Sharing::Plain(grouping) => grouping.clone(),
            Sharing::Keyed(fields) => {
                let indexes = fields.each().map(|name| self.field(name, emitter, &streams[index]));
                match fields.key {
                    "fields" => Grouping::Fields(all(indexes)?),
                    _ => Grouping::PartialKey(all(indexes)?),
                }
            }
        };
        Some(Input {
            from: ComponentId(from),
            stream: StreamId(index),
            grouping,
            scope: wanted.scope,
        })
    }
}
