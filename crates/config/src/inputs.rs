//! A component's `inputs`: reading them, and joining each to a stream.

use polybolt_core::plan::{Grouping, Input, Scope};
use polybolt_core::{ComponentId, StreamId};

use crate::checker::{Checker, Setting, collect_all};
use crate::draft::{ComponentType, Draft, GroupingDraft, InputDraft};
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

impl Checker<'_> {
    pub fn inputs<'n>(&mut self, setting: Option<Setting<'n>>) -> Vec<InputDraft<'n>> {
        let within = |inputs: &Setting<'_>| {
            self.within_limit(inputs.each().len(), MAX_INPUTS, "inputs", inputs.node.key_at)
        };
        let items = setting.filter(within).into_iter().flat_map(Setting::each);
        items.filter_map(|item| self.input(item)).collect()
    }

    fn input<'n>(&mut self, item: Setting<'n>) -> Option<InputDraft<'n>> {
        let shuffle = Some(GroupingDraft::Plain(Grouping::Shuffle));
        if item.node.entries().is_none() {
            self.or_report(item.node.text(), || item.must_be("a list of components"))?;
            return Some(InputDraft {
                from: item,
                stream: None,
                grouping: shuffle,
                scope: Scope::Topology,
            });
        }
        let map = self.checked_map(item.node, "an input".into(), &keys::INPUT);
        let grouping = map.get("grouping").map_or(shuffle, |grouping| self.grouping(grouping));
        let scope = self.scope(map.get("scope"));
        let from = self.required(&map, "from").filter(|from| self.text(*from).is_some())?;
        (!map.explains_absence("stream")).then(|| InputDraft {
            from,
            stream: map.get("stream"),
            grouping,
            scope,
        })
    }

    fn grouping<'n>(&mut self, setting: Setting<'n>) -> Option<GroupingDraft<'n>> {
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
            return self.choice(setting, GROUPINGS).map(GroupingDraft::Plain);
        }
        let map = self.nested_map(setting, &keys::KEYED_GROUPING);
        let fields = self.exclusive(&map)?;
        if fields.each().len() == 0 {
            let message = format!("`{}` is empty", fields.key);
            self.report.error(fields.node.at, message, "for one task, use `grouping: global`");
        }
        self.within_limit(fields.each().len(), MAX_FIELDS, "fields", fields.node.at)
            .then_some(GroupingDraft::Keyed(fields))
    }

    /// Joins an input of `reader` to a stream of `drafts[from]`.
    pub fn join(
        &mut self,
        declared: &InputDraft<'_>,
        reader: &Draft<'_>,
        from: usize,
        drafts: &[Draft<'_>],
    ) -> Option<Input> {
        let emitter = &drafts[from];
        let at = declared.stream.unwrap_or(declared.from).node.at;
        if emitter.component_type == ComponentType::Sink {
            let message = format!("{} emits nothing", emitter.what());
            self.report.error(declared.from.node.at, message, "read from the sink's own inputs");
            return None;
        }
        let streams = emitter.outputs.as_ref()?;
        if streams.is_empty() {
            let message = format!("{} declares no outputs", emitter.what());
            self.report.error(at, message, "give it `outputs: [FIELD]`");
            return None;
        }
        let name = declared.stream.map_or(Some("default"), |stream| self.text(stream))?;
        let Some(index) = streams.iter().position(|stream| stream.name == name) else {
            let shown = declared.stream.map_or("`default`".into(), |stream| stream.node.shown());
            let message = format!("{} has no stream {shown}", emitter.what());
            let known: Vec<&str> = streams.iter().map(|stream| stream.name.as_str()).collect();
            self.report.unknown(at, message, name, &known);
            return None;
        };
        self.sink_fields(reader, emitter, &streams[index]);
        let grouping = match declared.grouping.as_ref()? {
            GroupingDraft::Plain(grouping) => grouping.clone(),
            GroupingDraft::Keyed(fields) => {
                let indexes = fields.each().map(|name| self.field(name, emitter, &streams[index]));
                match fields.key {
                    "fields" => Grouping::Fields(collect_all(indexes)?),
                    _ => Grouping::PartialKey(collect_all(indexes)?),
                }
            }
        };
        Some(Input {
            from: ComponentId(from),
            stream: StreamId(index),
            grouping,
            scope: declared.scope,
        })
    }
}
