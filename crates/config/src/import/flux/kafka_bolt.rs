//! `KafkaBolt`, which becomes a Kafka sink.

use super::file::Item;
use super::kafka_properties::{JavaProperties, format_of};
use super::objects::{FluxImporter, JavaObject};
use crate::import::draft::{DraftComponent, DraftInput, JsonMap, Section};
use crate::import::error::ImportError;

impl<'f> FluxImporter<'f, '_> {
    pub fn kafka_bolt(
        &mut self,
        sink: &mut DraftComponent,
        object: &JavaObject<'f>,
        config: &JsonMap,
    ) -> Result<(), ImportError> {
        sink.section = Section::Sinks;
        let mut java = JavaProperties::default();
        // Without a selector, the bolt takes its topic from the topology's configuration.
        let mut kafka = JsonMap::from_iter([
            ("topic".into(), config.get("topic").cloned().unwrap_or_default()),
            ("key".into(), "key".into()),
            ("value".into(), "message".into()),
        ]);
        for call in &object.calls {
            match (call.method.as_str(), call.arguments.as_slice()) {
                ("withProducerProperties", arguments) => {
                    self.java_properties(&sink.name, arguments, &mut java)?
                }
                ("withTopicSelector", [selector]) => {
                    self.topic_selector(sink, *selector, &mut kafka)?
                }
                ("withTupleToKafkaMapper", [mapper]) => self.mapper(sink, *mapper, &mut kafka)?,
                _ => self.skip(&sink.name, call),
            }
        }
        for part in ["key", "value"] {
            let class = java.take(&format!("{part}.serializer"));
            if let Some(class) = class.filter(|class| format_of(class).is_none()) {
                sink.stub(class);
                self.note(&sink.name, format!("{class} encodes each {part}: do that in a bolt"));
            }
        }
        self.cluster(&sink.name, java, &mut kafka);
        sink.set("kafka", kafka);
        Ok(())
    }

    fn topic_selector(
        &mut self,
        sink: &mut DraftComponent,
        argument: Item<'f>,
        kafka: &mut JsonMap,
    ) -> Result<(), ImportError> {
        let topic = match self.resolve_ref(argument)? {
            None => argument,
            Some(selector) => match selector.arguments[..] {
                [topic] if selector.is("DefaultTopicSelector") => topic,
                _ => {
                    sink.stub(selector.class);
                    self.note(
                        &sink.name,
                        format!("{} chooses its topic: use a sink for each", selector.class),
                    );
                    return Ok(());
                }
            },
        };
        kafka.insert("topic".into(), topic.text()?.into());
        Ok(())
    }

    fn mapper(
        &mut self,
        sink: &mut DraftComponent,
        argument: Item<'f>,
        kafka: &mut JsonMap,
    ) -> Result<(), ImportError> {
        let mapper =
            self.resolve_ref(argument)?.ok_or_else(|| argument.error("a `ref` is needed here"))?;
        if !mapper.is("FieldNameBasedTupleToKafkaMapper") {
            sink.stub(mapper.class);
            self.note(
                &sink.name,
                format!(
                    "{} makes its records: name their fields in `key` and `value`",
                    mapper.class
                ),
            );
            return Ok(());
        }
        for (part, field) in ["key", "value"].into_iter().zip(&mapper.arguments) {
            kafka.insert(part.into(), field.text()?.into());
        }
        for call in &mapper.calls {
            match (call.method.as_str(), call.arguments.as_slice()) {
                ("setBoltKeyField", [field]) => kafka["key"] = field.text()?.into(),
                ("setBoltMessageField", [field]) => kafka["value"] = field.text()?.into(),
                _ => self.skip(&sink.name, call),
            }
        }
        Ok(())
    }
}

/// Removes a sink's `key` if an input lacks that field. Storm writes a null key for such a tuple.
pub(super) fn drop_absent_keys(
    components: &mut [DraftComponent],
    importer: &mut FluxImporter<'_, '_>,
) {
    for index in 0..components.len() {
        let sink = &components[index];
        let Some(key) = sink.keys.get("kafka").and_then(|kafka| kafka["key"].as_str()) else {
            continue;
        };
        let has_key = |input: &DraftInput| {
            let streams = components
                .iter()
                .filter(|from| from.name == input.from)
                .flat_map(|from| &from.outputs);
            streams
                .filter(|(name, _)| *name == input.stream)
                .any(|(_, fields)| fields.iter().any(|field| field == key))
        };
        if !sink.inputs.iter().all(has_key) {
            importer.note(
                &sink.name,
                format!("not every input has the field `{key}`, so its records have no key"),
            );
            if let Some(kafka) =
                components[index].keys.get_mut("kafka").and_then(|kafka| kafka.as_object_mut())
            {
                kafka.shift_remove("key");
            }
        }
    }
}
