//! The `kafka` maps: clusters, their properties, and what a spout reads.

use std::collections::BTreeMap;

use crate::checker::{CheckedMap, Checker, Setting, collect_all};
use crate::diagnostic::{Diagnostic, quote};
use crate::inherited::Inherited;
use crate::limits::MAX_TOPICS;
use crate::{Kafka, Start, Subscription, Topic, keys, parse_time};

const LONGEST_TOPIC: usize = 249;
/// 1973, in epoch milliseconds. A smaller `start` was more likely meant as an offset.
const EARLIEST_LIKELY_TIME: i64 = 100_000_000_000;

const COMMITS: &str = "the host commits a record only when it has been acked";
/// Properties that the host sets itself, and what to do instead.
const RESERVED: &[(&str, &str)] = &[
    ("bootstrap.servers", "use `brokers`"),
    ("metadata.broker.list", "use `brokers`"),
    ("group.id", "use the spout's `kafka.group`"),
    ("auto.offset.reset", "use the spout's `kafka.start` and `kafka.on_out_of_range`"),
    ("enable.auto.commit", COMMITS),
    ("auto.commit.enable", COMMITS),
    ("enable.auto.offset.store", COMMITS),
    ("offset.store.method", COMMITS),
    ("enable.partition.eof", "the host needs it to find where a partition ends"),
    ("delivery.report.only.error", "a sink acks from its delivery reports"),
    ("transactional.id", "set `exactly_once` to write in transactions"),
];

/// Why a librdkafka property may not be set to this value, if it may not.
pub fn refused_property(name: &str, value: &str) -> Option<&'static str> {
    // librdkafka takes a topic's properties with this prefix too.
    let name = name.strip_prefix("topic.").unwrap_or(name);
    if is_acks(name) && value.trim().parse() == Ok(0) {
        return Some("with no answer from the broker, a sink would ack records that are lost");
    }
    RESERVED.iter().find(|(reserved, _)| *reserved == name).map(|(_, instead)| *instead)
}

fn is_acks(name: &str) -> bool {
    matches!(name, "acks" | "request.required.acks")
}

pub(super) fn default_cluster() -> Kafka {
    Kafka { brokers: "localhost:9092".into(), ..Kafka::default() }
}

pub(super) fn is_name_character(character: char) -> bool {
    character.is_ascii_alphanumeric() || matches!(character, '.' | '_' | '-')
}

/// Whether Kafka allows a topic this name.
pub fn is_topic_name(name: &str) -> bool {
    name.len() <= LONGEST_TOPIC
        && !matches!(name, "" | "." | "..")
        && name.chars().all(is_name_character)
}

/// `[PROTOCOL://]HOST[:PORT]`.
fn is_broker(broker: &str) -> bool {
    let address = broker.split_once("://").map_or(broker, |(_, address)| address);
    let (host, port) = match address.rsplit_once(':') {
        Some((host, port)) if !address.ends_with(']') => (host, port),
        _ => (address, "9092"),
    };
    let bracketed = host.starts_with('[') && host.ends_with(']');
    port.parse::<u16>().is_ok_and(|port| port > 0)
        && !host.is_empty()
        && (bracketed || host.chars().all(is_name_character))
}

impl Checker<'_> {
    pub fn kafka_cluster(&mut self, map: &CheckedMap<'_>, inherited: &Kafka) -> Kafka {
        let mut kafka = Kafka { folder: self.folder.to_owned(), ..inherited.clone() };
        if let Some(brokers) = map.get("brokers").and_then(|brokers| self.brokers(brokers)) {
            kafka.brokers = brokers;
        }
        for property in self.entries(map.get("properties")) {
            if let Some(value) = self.property(property) {
                kafka.properties.insert(property.key.to_owned(), value.to_owned());
            }
        }
        kafka.oauth = self.oauth(map, &kafka);
        kafka
    }

    fn brokers(&mut self, setting: Setting<'_>) -> Option<String> {
        let lists = collect_all(setting.each().map(|item| {
            let brokers = self.any_text(item)?.split([',', ' ']).filter(|word| !word.is_empty());
            let brokers: Vec<&str> = brokers.collect();
            let valid = brokers.iter().all(|broker| is_broker(broker));
            self.or_report(valid.then_some(brokers), || {
                item.must_be("a list of `HOST:PORT`").suggest("write it like `one:9092,two:9092`")
            })
        }))?;
        self.or_report(Some(lists.concat().join(",")).filter(|all| !all.is_empty()), || {
            Diagnostic::error(setting.node.at, "`brokers` is empty")
        })
    }

    fn property<'n>(&mut self, property: Setting<'n>) -> Option<&'n str> {
        let (name, at) = (property.key, property.node.key_at);
        let value = self.any_text(property)?;
        if name.is_empty() || !name.chars().all(is_name_character) {
            let message = format!("{} cannot be the name of a property", quote(name));
            self.report.error(at, message, "write `name: value`");
        } else if let Some(instead) = refused_property(name, value) {
            let verb = if name.ends_with("acks") { "be 0" } else { "be set" };
            self.report.error(at, format!("the property `{name}` cannot {verb}"), instead);
        } else if is_acks(name) && value == "1" {
            let message = "a record that only its leader has is lost if that broker fails";
            self.report.warn(at, message, "remove the property, or set it to `all`");
        } else if name == "isolation.level" && value == "read_uncommitted" {
            let message = "records of aborted transactions will be delivered";
            self.report.warn(at, message, "remove the property to read only committed records");
        }
        Some(value)
    }

    /// Reads a map's `topic`, and the cluster that it is on.
    pub fn topic(&mut self, map: &CheckedMap<'_>, inherited: &Inherited) -> Option<Topic> {
        let kafka = self.kafka_cluster(map, &inherited.kafka);
        let name = self.required(map, "topic")?;
        Some(Topic { kafka, name: self.topic_name(name)? })
    }

    pub fn topic_name(&mut self, setting: Setting<'_>) -> Option<String> {
        let name = setting.node.text().filter(|name| is_topic_name(name));
        self.or_report(name.map(str::to_owned), || {
            let rule =
                format!("a name has up to {LONGEST_TOPIC} letters, digits, `_`, `.` and `-`");
            setting.must_be("the name of a topic").suggest(rule)
        })
    }

    pub fn subscription(
        &mut self,
        setting: Setting<'_>,
        inherited: &Inherited,
        spout: &str,
    ) -> Option<Subscription> {
        let map = self.nested_map(setting, &keys::KAFKA_SPOUT);
        let kafka = self.kafka_cluster(&map, &inherited.kafka);
        let topics = self.required(&map, "topics").and_then(|topics| self.topics(topics));
        let group = map.get("group").and_then(|group| self.text(group));
        let start = map.get("start").and_then(|start| self.start(start, topics.as_deref()));
        let reset = map
            .get("on_out_of_range")
            .and_then(|choice| self.choice(choice, &[("fail", false), ("earliest", true)]));
        Some(Subscription {
            kafka,
            topics: topics?,
            group: group.map_or_else(|| format!("{}-{spout}", inherited.name), str::to_owned),
            start: start.unwrap_or(Start::Earliest),
            reset_out_of_range: reset.unwrap_or_default(),
        })
    }

    fn topics(&mut self, setting: Setting<'_>) -> Option<Vec<String>> {
        if !self.within_limit(setting.each().len(), MAX_TOPICS, "topics", setting.node.at) {
            return None;
        }
        let topics = collect_all(setting.each().map(|topic| self.topic_name(topic)))?;
        for (index, topic) in setting.each().enumerate() {
            if topics[..index].contains(&topics[index]) {
                let message = format!("the topic {} is listed twice", topic.node.shown());
                self.report.error(topic.node.at, message, "remove one");
                return None;
            }
        }
        self.or_report(Some(topics).filter(|topics| !topics.is_empty()), || {
            Diagnostic::error(setting.node.at, "`topics` is empty")
        })
    }

    fn start(&mut self, setting: Setting<'_>, topics: Option<&[String]>) -> Option<Start> {
        let at = setting.node.at;
        match setting.node.text() {
            None if setting.node.entries().is_some() => self.offsets(setting, topics?),
            Some(text) if text.starts_with(|first: char| first.is_ascii_digit()) => {
                let time = match parse_time(text) {
                    Ok(time) => time,
                    Err(why) => {
                        self.report.add(setting.must_be("a time").suggest(why.to_string()));
                        return None;
                    }
                };
                if (1..EARLIEST_LIKELY_TIME).contains(&time) {
                    let message =
                        "a number in `start` is epoch milliseconds, and this is before 1974";
                    self.report.warn(at, message, "for an offset, write `{PARTITION: OFFSET}`");
                }
                Some(Start::Time(time))
            }
            _ => self.choice(setting, &[("earliest", Start::Earliest), ("latest", Start::Latest)]),
        }
    }

    /// `{PARTITION: OFFSET}` for a spout with one topic, or `{TOPIC: {PARTITION: OFFSET}}`.
    fn offsets(&mut self, setting: Setting<'_>, topics: &[String]) -> Option<Start> {
        let mut offsets = BTreeMap::new();
        for entry in self.entries(Some(setting)) {
            let at = entry.node.key_at;
            if entry.node.entries().is_none() {
                if let [topic] = topics {
                    offsets.extend(self.offset(topic, entry));
                } else {
                    let message = "this spout has several topics, so an offset must name its topic";
                    self.report.error(at, message, "write `{TOPIC: {PARTITION: OFFSET}}`");
                }
            } else if topics.iter().any(|topic| topic == entry.key) {
                for partition in self.entries(Some(entry)) {
                    offsets.extend(self.offset(entry.key, partition));
                }
            } else {
                let message = format!("this spout does not read the topic {}", quote(entry.key));
                let topics: Vec<&str> = topics.iter().map(String::as_str).collect();
                self.report.unknown(at, message, entry.key, &topics);
            }
        }
        Some(Start::Offsets(offsets))
    }

    fn offset(&mut self, topic: &str, entry: Setting<'_>) -> Option<((String, i32), i64)> {
        let partition = entry.key.parse().ok().filter(|partition| *partition >= 0);
        let partition = self.or_report(partition, || {
            let message = format!("{} is not the number of a partition", quote(entry.key));
            Diagnostic::error(entry.node.key_at, message).suggest("write `{PARTITION: OFFSET}`")
        })?;
        let offset = entry.node.text().and_then(|text| text.parse().ok());
        let offset = self.or_report(offset.filter(|offset| *offset >= 0), || {
            entry.must_be("an offset: a whole number from 0")
        })?;
        Some(((topic.to_owned(), partition), offset))
    }
}
