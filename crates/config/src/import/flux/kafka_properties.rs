//! Translates the properties of Kafka's Java client to librdkafka's.

use regex::Regex;

use super::file::Item;
use super::objects::FluxImporter;
use crate::import::draft::JsonMap;
use crate::import::error::ImportError;
use crate::refused_property;

const SAME_NAME: &[&str] = &[
    "acks",
    "batch.size",
    "check.crcs",
    "client.id",
    "client.rack",
    "compression.type",
    "connections.max.idle.ms",
    "delivery.timeout.ms",
    "enable.idempotence",
    "fetch.max.bytes",
    "fetch.min.bytes",
    "heartbeat.interval.ms",
    "isolation.level",
    "linger.ms",
    "max.in.flight.requests.per.connection",
    "max.partition.fetch.bytes",
    "max.poll.interval.ms",
    "metadata.max.age.ms",
    "reconnect.backoff.max.ms",
    "reconnect.backoff.ms",
    "retry.backoff.ms",
    "sasl.mechanism",
    "security.protocol",
    "session.timeout.ms",
    "ssl.endpoint.identification.algorithm",
    "ssl.key.password",
];
const RENAMED: &[(&str, &str)] =
    &[("fetch.max.wait.ms", "fetch.wait.max.ms"), ("max.request.size", "message.max.bytes")];

/// A Java client's properties. Setting one again replaces it.
#[derive(Default)]
pub(super) struct JavaProperties<'f>(Vec<(&'f str, &'f str)>);

impl<'f> JavaProperties<'f> {
    pub fn set(&mut self, name: &'f str, value: &'f str) {
        self.take(name);
        self.0.push((name, value));
    }

    pub fn take(&mut self, name: &str) -> Option<&'f str> {
        let index = self.0.iter().position(|(known, _)| *known == name)?;
        Some(self.0.remove(index).1)
    }

    fn set_all(&mut self, arguments: &[Item<'f>]) -> Result<bool, ImportError> {
        match arguments {
            [name, value] => self.set(name.text()?, value.text()?),
            [map] if map.get("ref").is_none() => {
                for (name, value) in map.entries()? {
                    self.set(name, value.text()?);
                }
            }
            _ => return Ok(false),
        }
        Ok(true)
    }
}

/// The polybolt format that matches a serializer or deserializer class, if there is one.
pub(super) fn format_of(class: &str) -> Option<&'static str> {
    let name = class.strip_prefix("org.apache.kafka.common.serialization.")?;
    match name.strip_suffix("Deserializer").or(name.strip_suffix("Serializer"))? {
        "String" => Some("text"),
        "ByteArray" | "ByteBuffer" | "Bytes" => Some("bytes"),
        _ => None,
    }
}

impl<'f> FluxImporter<'f, '_> {
    /// Reads a name and a value, a map, or a reference to a `java.util.Properties` or a map.
    pub fn java_properties(
        &mut self,
        component: &str,
        arguments: &[Item<'f>],
        properties: &mut JavaProperties<'f>,
    ) -> Result<(), ImportError> {
        if properties.set_all(arguments)? {
            return Ok(());
        }
        for &argument in arguments {
            let object = self.resolve_ref(argument)?;
            let object = object.ok_or_else(|| argument.error("properties are needed here"))?;
            if !object.class.starts_with("java.util.") {
                self.note(
                    component,
                    format!("the properties that {} makes are not carried over", object.class),
                );
            }
            properties.set_all(&object.arguments)?;
            for call in &object.calls {
                let sets = matches!(call.method.as_str(), "put" | "putAll" | "setProperty");
                if !(sets && properties.set_all(&call.arguments)?) {
                    self.skip(component, call);
                }
            }
        }
        Ok(())
    }

    /// Adds `brokers` and `properties` to a `kafka` table.
    pub fn cluster(&mut self, component: &str, mut java: JavaProperties<'_>, kafka: &mut JsonMap) {
        match java.take("bootstrap.servers") {
            Some(brokers) => {
                kafka.shift_insert(0, "brokers".into(), brokers.into());
            }
            None => self.note(component, "it names no brokers: set `kafka.brokers`"),
        }
        let mut properties = JsonMap::new();
        for (name, value) in java.0 {
            let renamed = RENAMED.iter().find(|(java, _)| *java == name).map(|(_, ours)| *ours);
            if let Some(why) = refused_property(name, value) {
                self.note(component, format!("the property `{name}` is dropped: {why}"));
            } else if let Some(ours) = renamed.or(SAME_NAME.contains(&name).then_some(name)) {
                let unchecked = name == "ssl.endpoint.identification.algorithm" && value.is_empty();
                properties.insert(ours.into(), if unchecked { "none" } else { value }.into());
            } else if let Some([user, password]) =
                login(value).filter(|_| name == "sasl.jaas.config")
            {
                properties.insert("sasl.username".into(), user.into());
                properties.insert("sasl.password".into(), password.into());
            } else if name.starts_with("ssl.truststore.") || name.starts_with("ssl.keystore.") {
                let instead = "give PEM files in `ssl.ca.location`, `ssl.certificate.location` and `ssl.key.location`";
                self.note(component, format!("the property `{name}` is dropped: {instead}"));
            } else {
                self.note(
                    component,
                    format!("the property `{name}` is dropped: it has no twin here"),
                );
            }
        }
        if !properties.is_empty() {
            kafka.insert("properties".into(), properties.into());
        }
    }
}

/// The user and password in a JAAS entry for PLAIN or SCRAM.
fn login(entry: &str) -> Option<[&str; 2]> {
    let option = |name: &str| {
        let pattern =
            Regex::new(&format!(r#"\b{name}\s*=\s*(?:"([^"]*)"|'([^']*)'|([^\s;]+))"#)).ok()?;
        Some(pattern.captures(entry)?.iter().skip(1).flatten().next()?.as_str())
    };
    Some([option("username")?, option("password")?])
}
