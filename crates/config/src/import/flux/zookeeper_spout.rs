//! The `KafkaSpout` of Storm 1 and earlier, which has a `SpoutConfig` and keeps its offsets in ZooKeeper.

use serde_json::json;

use super::file::Item;
use super::objects::{FluxImporter, JavaObject};
use crate::import::draft::DraftComponent;
use crate::import::error::ImportError;
use crate::import::references::reference;

/// What `startOffsetTime` is for a topic's end.
const LATEST_TIME: i64 = -1;
/// Each scheme's fields. The first holds the record's value.
const SCHEMES: &[(&str, &[&str])] = &[
    ("RawScheme", &["bytes"]),
    ("RawMultiScheme", &["bytes"]),
    ("StringScheme", &["str"]),
    ("StringMultiSchemeWithTopic", &["str", "topic"]),
    ("StringMessageAndMetadataScheme", &["str", "partition", "offset"]),
];

impl<'f> FluxImporter<'f, '_> {
    pub fn zookeeper_spout(
        &mut self,
        spout: &mut DraftComponent,
        config: &JavaObject<'f>,
    ) -> Result<(), ImportError> {
        let [hosts, topic, .., group] = config.arguments[..] else {
            return Err(config
                .item
                .error("it needs hosts, a topic, a root and an id as its arguments"));
        };
        self.resolve_ref(hosts)?;
        let brokers = reference("KAFKA_BROKERS");
        let mut kafka =
            json!({"brokers": brokers, "topics": [topic.text()?], "group": group.text()?});
        self.note(&spout.name, "it finds its brokers in ZooKeeper: set the variable KAFKA_BROKERS");
        self.note(
            &spout.name,
            "its offsets are in ZooKeeper, so the group has none: set them with `polybolt seek`",
        );
        let mut scheme = None;
        for call in &config.calls {
            match (call.method.as_str(), &call.arguments[..]) {
                ("setScheme", &[argument]) => scheme = self.innermost_scheme(argument)?,
                ("setStartOffsetTime", &[time]) if time.json()? == LATEST_TIME => {
                    kafka["start"] = "latest".into()
                }
                _ => self.skip(&spout.name, call),
            }
        }
        spout.set("kafka", kafka);
        let is_used = |name| scheme.as_ref().is_none_or(|scheme| scheme.is(name));
        let Some((_, fields)) = SCHEMES.iter().find(|(name, _)| is_used(name)) else {
            let class = scheme.map_or("", |scheme| scheme.class);
            spout.stub(class);
            self.note(
                &spout.name,
                format!("{class} makes its tuples: write them as picks in `outputs`"),
            );
            return Ok(());
        };
        if fields[0] == "bytes" {
            spout.set("format", "bytes");
        }
        spout.value_field = Some(fields[0]);
        *spout.stream("default") = fields.iter().map(|&field| field.to_owned()).collect();
        Ok(())
    }

    /// A scheme, without the adapter that makes a `MultiScheme` of it.
    fn innermost_scheme(
        &mut self,
        argument: Item<'f>,
    ) -> Result<Option<JavaObject<'f>>, ImportError> {
        match self.resolve_ref(argument)? {
            Some(it)
                if it.is("SchemeAsMultiScheme") || it.is("MessageMetadataSchemeAsMultiScheme") =>
            {
                Ok(self.sole_argument(&it)?.or(Some(it)))
            }
            other => Ok(other),
        }
    }
}
