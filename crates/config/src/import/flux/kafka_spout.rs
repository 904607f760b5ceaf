//! `KafkaSpout`, with the `KafkaSpoutConfig` and its builder behind it.

use std::time::Duration;

use serde_json::json;

use super::file::Item;
use super::kafka_properties::{JavaProperties, format_of};
use super::objects::{FluxImporter, JavaObject, MethodCall, all_texts};
use crate::import::draft::{DraftComponent, JsonMap};
use crate::import::error::ImportError;
use crate::import::references::variable_name;
use crate::limits::{MAX_COUNT, MAX_DURATION};

const DEFAULT_FIELDS: [&str; 5] = ["topic", "partition", "offset", "key", "value"];

impl<'f> FluxImporter<'f, '_> {
    pub fn kafka_spout(
        &mut self,
        spout: &mut DraftComponent,
        object: &JavaObject<'f>,
    ) -> Result<(), ImportError> {
        let config = self.sole_argument(object)?;
        if let Some(config) = config.as_ref().filter(|config| config.is("SpoutConfig")) {
            return self.zookeeper_spout(spout, config);
        }
        let config = config.filter(|config| config.is("KafkaSpoutConfig"));
        let builder =
            config.as_ref().map(|config| self.sole_argument(config)).transpose()?.flatten();
        let builder = builder.filter(|builder| {
            builder.is("KafkaSpoutConfig$Builder")
                || (builder.is("KafkaSpoutConfig") && builder.factory == Some("builder"))
        });
        if object.class.ends_with(".spout.KafkaSpout") {
            *spout.stream("default") = DEFAULT_FIELDS.map(str::to_owned).into();
        }
        let (Some(config), Some(builder)) = (config, builder) else {
            self.note(
                &spout.name,
                "Java code makes its configuration: write its `kafka` table yourself",
            );
            return self.stub(spout, object);
        };
        let [brokers, topics @ ..] = builder.arguments.as_slice() else {
            return Err(builder
                .item
                .error("the builder needs brokers and topics as its arguments"));
        };
        let mut java = JavaProperties::default();
        java.set("bootstrap.servers", brokers.text()?);
        // This reserves the first place in the output for `kafka`, which is filled in last.
        spout.set("kafka", JsonMap::new());
        let mut kafka = JsonMap::from_iter([("topics".into(), json!(self.topics(spout, topics)?))]);
        for call in builder.calls.iter().chain(&config.calls).chain(&object.calls) {
            self.builder_call(spout, call, &mut java, &mut kafka)?;
        }
        match java.take("group.id") {
            Some(group) => {
                kafka.insert("group".into(), group.into());
            }
            None => {
                self.note(&spout.name, "it names no group, so it has no offsets to resume from")
            }
        }
        match java.take("auto.offset.reset") {
            Some("earliest") => {
                kafka.insert("on_out_of_range".into(), "earliest".into());
            }
            Some("none") | None => {}
            Some(_) => self.note(
                &spout.name,
                "`auto.offset.reset` is dropped: an offset out of range stops the run",
            ),
        }
        self.deserializers(spout, &mut java);
        self.cluster(&spout.name, java, &mut kafka);
        spout.set("kafka", kafka);
        Ok(())
    }

    pub fn sole_argument(
        &mut self,
        object: &JavaObject<'f>,
    ) -> Result<Option<JavaObject<'f>>, ImportError> {
        match object.arguments.as_slice() {
            [only] => self.resolve_ref(*only),
            _ => Ok(None),
        }
    }

    fn topics(
        &mut self,
        spout: &mut DraftComponent,
        arguments: &[Item<'f>],
    ) -> Result<Vec<String>, ImportError> {
        let first = arguments.first().map(|first| self.resolve_ref(*first)).transpose()?.flatten();
        match first {
            None => all_texts(arguments),
            Some(filter) if filter.is("NamedTopicFilter") => all_texts(&filter.arguments),
            Some(other) => {
                spout.stub(other.class);
                self.note(
                    &spout.name,
                    format!("{} chooses its topics: list them in `topics`", other.class),
                );
                Ok(Vec::new())
            }
        }
    }

    fn builder_call(
        &mut self,
        spout: &mut DraftComponent,
        call: &MethodCall<'f>,
        java: &mut JavaProperties<'f>,
        kafka: &mut JsonMap,
    ) -> Result<(), ImportError> {
        match (call.method.as_str(), call.arguments.as_slice()) {
            ("setProp", arguments) => self.java_properties(&spout.name, arguments, java)?,
            ("setGroupId" | "setConsumerGroupId", [group]) => java.set("group.id", group.text()?),
            ("setFirstPollOffsetStrategy", [strategy]) => {
                let start = self.start(&spout.name, *strategy)?;
                kafka.insert("start".into(), start.into());
            }
            ("setRecordTranslator", [translator, ..]) => {
                self.translator(spout, *translator, call)?
            }
            ("setRetry", [service]) => self.retry(spout, *service, call)?,
            ("setProcessingGuarantee", [guarantee]) => {
                if guarantee.text()? != "AT_LEAST_ONCE" {
                    self.note(&spout.name, "its processing guarantee becomes at least once");
                }
            }
            _ => self.skip(&spout.name, call),
        }
        Ok(())
    }

    fn start(&mut self, spout: &str, strategy: Item<'f>) -> Result<&'static str, ImportError> {
        let name = strategy.text()?;
        let start = match name.trim_start_matches("UNCOMMITTED_") {
            "EARLIEST" => "earliest",
            "LATEST" => "latest",
            "TIMESTAMP" => {
                self.note(
                    spout,
                    format!("{name} has no effect on Storm's spout; here `start` may be a time"),
                );
                return Ok("earliest");
            }
            _ => return Err(strategy.error("this is not one of Storm's first-poll strategies")),
        };
        if !name.starts_with("UNCOMMITTED_") {
            let instead = format!("to start over, run `polybolt seek` with `--to {start}`");
            self.note(
                spout,
                format!("unlike {name} on Storm, it resumes from its group's offsets; {instead}"),
            );
        }
        Ok(start)
    }

    fn translator(
        &mut self,
        spout: &mut DraftComponent,
        argument: Item<'f>,
        call: &MethodCall<'f>,
    ) -> Result<(), ImportError> {
        let translator =
            self.resolve_ref(argument)?.ok_or_else(|| argument.error("a `ref` is needed here"))?;
        if translator.is("OnlyValueRecordTranslator") {
            *spout.stream("default") = vec!["value".into()];
        } else if !translator.is("DefaultRecordTranslator") {
            spout.stub(translator.class);
            self.note(
                &spout.name,
                format!("{} makes its tuples: write them as picks in `outputs`", translator.class),
            );
            let beside =
                call.arguments.get(1).map(|fields| self.fields(*fields)).transpose()?.flatten();
            *spout.stream("default") = beside.or(self.any_fields(&translator)?).unwrap_or_default();
        }
        Ok(())
    }

    fn deserializers(&mut self, spout: &mut DraftComponent, java: &mut JavaProperties<'_>) {
        if let Some(class) =
            java.take("key.deserializer").filter(|class| format_of(class) != Some("text"))
        {
            self.note(&spout.name, format!("its keys arrive as text, not through {class}"));
        }
        match java.take("value.deserializer").map(|class| (class, format_of(class))) {
            None | Some((_, Some("text"))) => {}
            Some((_, Some(format))) => spout.set("format", format),
            Some((class, None)) => {
                spout.stub(class);
                self.note(&spout.name, format!("{class} decodes its values: choose a `format`"));
            }
        }
    }

    fn retry(
        &mut self,
        spout: &mut DraftComponent,
        argument: Item<'f>,
        call: &MethodCall<'f>,
    ) -> Result<(), ImportError> {
        let service = self
            .resolve_ref(argument)?
            .filter(|service| service.is("KafkaSpoutRetryExponentialBackoff"));
        let arguments = service.map(|service| service.arguments).unwrap_or_default();
        let [_, period, retries, longest] = arguments[..] else {
            self.skip(&spout.name, call);
            return Ok(());
        };
        let (Some(period), Some(longest)) = (self.interval(period)?, self.interval(longest)?)
        else {
            self.skip(&spout.name, call);
            return Ok(());
        };
        let written =
            |span: Duration| humantime::format_duration(span.min(MAX_DURATION)).to_string();
        let mut retry =
            json!({"backoff": written(period.min(longest)), "max_backoff": written(longest)});
        self.note(
            &spout.name,
            "its first retry waits for the delay period; the initial delay is dropped",
        );
        let attempts = retries.json()?.as_u64().map(|retries| retries.saturating_add(1));
        let attempts = attempts.filter(|attempts| *attempts <= MAX_COUNT as u64);
        if let Some(attempts) = attempts {
            retry["attempts"] = attempts.into();
        }
        spout.set("retry", retry);
        if attempts.is_some() {
            let path = format!("{}.dead.jsonl", variable_name(&spout.name).to_lowercase());
            self.note(
                &spout.name,
                format!("a record that Storm would drop after its retries goes to {path}"),
            );
            spout.set("dead_letters", json!({"file": {"path": path}}));
        }
        Ok(())
    }

    /// A `TimeInterval`, from its constructor or one of its factories.
    fn interval(&mut self, argument: Item<'f>) -> Result<Option<Duration>, ImportError> {
        let Some(interval) = self.resolve_ref(argument)? else { return Ok(None) };
        let (count, unit) = match (interval.factory, interval.arguments.as_slice()) {
            (Some(unit), [count]) => (count, unit),
            (None, [count, unit]) => (count, unit.text()?),
            _ => return Ok(None),
        };
        let unit = match unit.to_ascii_lowercase().as_str() {
            "milliseconds" => "ms".to_owned(),
            "microseconds" => "us".to_owned(),
            "nanoseconds" => "ns".to_owned(),
            other => other.to_owned(),
        };
        Ok(humantime::parse_duration(&format!("{}{unit}", count.json()?)).ok())
    }
}
