//! File and Kafka sinks.

use super::checker::{Checker, Setting};
use super::component::Draft;
use super::diagnostic::quote;
use super::document::Shared;
use super::{Kind, Sink, Stream, kafka};

const KINDS: &[&str] = &["file", "kafka", "sql"];
const KAFKA_KEYS: &[&str] = &["topic", "key", "value"];

impl Checker<'_> {
    pub fn sink(&mut self, draft: &mut Draft<'_>, shared: &Shared) {
        let table = self.table(draft.node, draft.what(), &[&["inputs"], KINDS]);
        let inputs = self.required(&table, "inputs");
        if let Some(empty) = inputs.filter(|inputs| inputs.each().len() == 0) {
            self.report.error(empty.node.at, "`inputs` is empty", "name what the sink writes");
        }
        draft.inputs = self.inputs(inputs);
        draft.outputs = Some(Vec::new());
        let sink = self.one_of(&table, KINDS).and_then(|kind| match kind.key {
            "file" => self.file(kind).map(Sink::File),
            "sql" => self.sql_sink(kind),
            _ => self.kafka_sink(kind, shared),
        });
        draft.kind = sink.map(Kind::Sink);
    }

    fn kafka_sink(&mut self, setting: Setting<'_>, shared: &Shared) -> Option<Sink> {
        let table = self.inner(setting, &[KAFKA_KEYS, kafka::CLUSTER_KEYS]);
        let [key, value] = ["key", "value"]
            .map(|part| table.get(part).and_then(|field| self.text(field)).map(str::to_owned));
        Some(Sink::Kafka { topic: self.topic(&table, shared)?, key, value })
    }

    /// Checks that a stream which a Kafka sink reads has the fields that it writes.
    pub fn sink_fields(&mut self, sink: &Draft<'_>, from: &Draft<'_>, stream: &Stream) {
        let Some(Kind::Sink(Sink::Kafka { .. })) = sink.kind else { return };
        for part in ["key", "value"] {
            let field = sink.node.get("kafka").and_then(|kafka| kafka.get(part));
            if let Some(node) = field.filter(|node| node.text().is_some()) {
                self.field(Setting { key: part, node }, from, stream);
            }
        }
    }

    /// The index of a field in a stream.
    pub fn field(
        &mut self,
        field: Setting<'_>,
        from: &Draft<'_>,
        stream: &Stream,
    ) -> Option<usize> {
        let name = self.text(field)?;
        let index = stream.fields.iter().position(|known| known == name);
        if index.is_none() {
            let (stream_name, from, shown) = (quote(&stream.name), from.what(), field.node.shown());
            let message = format!("the stream {stream_name} of {from} has no field {shown}");
            let known: Vec<&str> = stream.fields.iter().map(String::as_str).collect();
            self.report.unknown(field.node.at, message, name, &known);
        }
        index
    }
}
