//! File and Kafka sinks.

use polybolt_core::plan::{Kind, Stream};

use crate::checker::{CheckedMap, Checker, Setting};
use crate::diagnostic::quote;
use crate::draft::Draft;
use crate::formats::FormatUse;
use crate::inherited::Inherited;
use crate::{Connector, RecordShape, SinkConfig, Topic, keys};

/// The keys under a sink's `kafka` that name a field.
const FIELD_KEYS: [&str; 6] = ["key", "value", "headers", "timestamp", "type", "key_type"];

impl Checker<'_> {
    pub fn sink(&mut self, draft: &mut Draft<'_>, inherited: &Inherited) {
        let map = self.checked_map(draft.node, draft.what(), &keys::SINK);
        let inputs = self.required(&map, "inputs");
        if let Some(empty) = inputs.filter(|inputs| inputs.each().len() == 0) {
            self.report.error(empty.node.at, "`inputs` is empty", "name what the sink writes");
        }
        draft.inputs = self.inputs(inputs);
        draft.outputs = Some(Vec::new());
        let sink = self.exclusive(&map).and_then(|kind| match kind.key {
            "file" => self.file(kind).map(SinkConfig::File),
            "sql" => self.sql_sink(kind),
            _ => self.kafka_sink(&map, kind, inherited),
        });
        if map.get("kafka").is_none() && sink.is_some() {
            self.refuse_keys(&map, &keys::FORMATS.names(), "a Kafka sink", "remove it");
        }
        draft.kind = sink.as_ref().map(|sink| Kind::Sink(sink.kind()));
        draft.connector = sink.map(Connector::Sink);
    }

    fn kafka_sink(
        &mut self,
        sink: &CheckedMap<'_>,
        setting: Setting<'_>,
        inherited: &Inherited,
    ) -> Option<SinkConfig> {
        let map = self.nested_map(setting, &keys::KAFKA_SINK);
        let [key, value, headers, timestamp, value_type, key_type] = FIELD_KEYS
            .map(|part| map.get(part).and_then(|field| self.text(field)).map(str::to_owned));
        if map.get("key").is_none() && !map.explains_absence("key") {
            self.refuse_keys(
                sink,
                &["key_format"],
                "a sink with a `key`",
                "name its field under `kafka`",
            );
        }
        let formats = self.formats(sink, FormatUse::WriteTopics);
        for (key, format) in [("type", &formats.value), ("key_type", &formats.key)] {
            if !format.has_types() {
                self.refuse_keys(&map, &[key], "a format that is Avro or Protobuf", "remove it");
            }
        }
        let mut record = Box::new(RecordShape {
            key,
            value,
            topic: None,
            headers,
            timestamp,
            value_type,
            key_type,
            formats,
        });
        let Some(choice) = map.get("topic").filter(|topic| topic.node.entries().is_some()) else {
            return Some(SinkConfig::Kafka { topic: self.topic(&map, inherited)?, record });
        };
        let topic =
            Topic { kafka: self.kafka_cluster(&map, &inherited.kafka), name: String::new() };
        let choice = self.nested_map(choice, &keys::TOPIC_FIELD);
        let field = self.required(&choice, "field").and_then(|field| self.text(field))?;
        record.topic = Some(field.to_owned());
        Some(SinkConfig::Kafka { topic, record })
    }

    /// Checks that a stream which a Kafka sink reads has the fields that it writes.
    pub fn sink_fields(&mut self, sink: &Draft<'_>, from: &Draft<'_>, stream: &Stream) {
        let Some(Connector::Sink(SinkConfig::Kafka { .. })) = sink.connector else { return };
        let part = |key| (key, sink.node.get("kafka").and_then(|kafka| kafka.get(key)));
        let topic = ("field", part("topic").1.and_then(|topic| topic.get("field")));
        for (part, field) in FIELD_KEYS.map(part).into_iter().chain([topic]) {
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
