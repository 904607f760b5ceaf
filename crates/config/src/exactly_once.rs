//! The keys of exactly-once batches, and what cannot go with them.

use std::collections::BTreeSet;
use std::time::Duration;

use polybolt_core::plan::{BoltSpec, EventTime, ExactlyOnce, Kind, Pick, SinkKind};
use polybolt_formats::Formats;

use crate::batching::Batching;
use crate::checker::{CheckedMap, Checker, MILLISECOND, Setting};
use crate::diagnostic::{Location, quote};
use crate::draft::Draft;
use crate::inherited::Inherited;
use crate::limits::{MAX_COUNT, MAX_PENDING_BYTES, MAX_SHARDS};
use crate::{
    Connector, FileOrStdio, Kafka, LetterStore, ReadFrom, SinkConfig, SourceConfig, Topic, keys,
};

const SHARDS: usize = 64;

/// One component's use of Kafka.
struct KafkaUse<'d> {
    kafka: &'d Kafka,
    topics: &'d [String],
    writes: bool,
    draft: &'d Draft<'d>,
    /// The keys that lead to its `kafka` map.
    path: &'static [&'static str],
}

impl KafkaUse<'_> {
    fn place(&self, key: &str) -> Location {
        self.draft.place(&[self.path, &[key]].concat())
    }
}

impl Checker<'_> {
    /// Reads the settings of `exactly_once` with the journal's topic, and checks each component against it.
    pub fn exactly_once(
        &mut self,
        batching: &Batching<'_>,
        inherited: &Inherited,
        drafts: &[Draft<'_>],
    ) -> (ExactlyOnce, Option<Topic>) {
        for draft in drafts {
            self.check_under_exactly_once(batching, draft);
        }
        let kafka_uses: Vec<_> = drafts.iter().flat_map(uses_of_kafka).collect();
        self.check_one_transaction(batching, &kafka_uses);
        let map = batching.settings();
        let [batch_bytes, staging_bytes] = ["batch_bytes", "staging_bytes"]
            .map(|key| map.get(key).and_then(|size| self.size(size, MAX_PENDING_BYTES)));
        let batch_size = map.get("batch_size").and_then(|size| self.count(size, 1..=MAX_COUNT));
        let interval = map.get("interval").and_then(|span| self.duration(span, MILLISECOND));
        let default = ExactlyOnce::default();
        let settings = ExactlyOnce {
            batch_size: batch_size.unwrap_or(default.batch_size),
            batch_bytes: batch_bytes.unwrap_or(default.batch_bytes),
            interval: interval.unwrap_or(default.interval),
            staging_bytes: staging_bytes.unwrap_or(default.staging_bytes),
            ..default
        };
        (settings, self.journal(batching, inherited, drafts, &kafka_uses))
    }

    /// A bolt's number of shards, if it is a state.
    pub fn shards(&mut self, bolt: &CheckedMap<'_>) -> Option<u32> {
        let map = self.optional_feature(bolt, "state", &keys::STATE)?;
        let shards = map.get("shards").and_then(|count| self.count(count, 1..=MAX_SHARDS));
        Some(shards.unwrap_or(SHARDS) as u32)
    }

    pub fn event_time(&mut self, spout: &CheckedMap<'_>, formats: &Formats) -> EventTime {
        let default = EventTime::default();
        let Some(setting) = spout.get("event_time") else { return default };
        let map = self.nested_map(setting, &keys::EVENT_TIME);
        let idle = match map.get("idle") {
            Some(idle) if idle.node.text() == Some("never") => None,
            idle => idle.and_then(|span| self.duration(span, Duration::ZERO)).or(default.idle),
        };
        let lag = map.get("lag").and_then(|span| self.span(span, Duration::ZERO));
        let max_skew = map.get("max_skew").and_then(|span| self.span(span, MILLISECOND));
        let field = map.get("field").and_then(|field| self.time_field(field, formats));
        let (lag, max_skew) = (lag.unwrap_or(default.lag), max_skew.unwrap_or(default.max_skew));
        EventTime { field, lag, idle, max_skew }
    }

    fn time_field(&mut self, setting: Setting<'_>, formats: &Formats) -> Option<Pick> {
        let text = self.text(setting)?;
        match self.pick(text, setting.node.at, formats)? {
            Pick::Timestamp => None,
            pick if text.starts_with("value") => Some(pick),
            _ => {
                let error = setting.must_be("`timestamp` or a part of the value");
                self.report.add(error.suggest("write it like `value.created_at`"));
                None
            }
        }
    }

    fn check_under_exactly_once(&mut self, batching: &Batching<'_>, draft: &Draft<'_>) {
        let is_printed = matches!(
            draft.connector,
            Some(Connector::Sink(SinkConfig::File(FileOrStdio::Standard)))
        );
        match &draft.kind {
            Some(Kind::Spout(_)) => self.report.add(batching.conflict(
                draft.place(&["command"]),
                "`exactly_once` must read a batch again, which a `command` spout cannot do",
                "let it write to a topic, and read that with a Kafka spout",
            )),
            Some(Kind::Sink(SinkKind::File)) if !is_printed => self.report.warn(
                draft.place(&["file"]),
                "a `file` sink is at-least-once: a commit that is repeated writes its lines again",
                "for exact results, use a `kafka` or `sql` sink, or a state",
            ),
            Some(Kind::Bolt(BoltSpec { shards: Some(shards), .. })) => {
                self.check_state(draft, *shards)
            }
            _ => {}
        }
    }

    fn check_state(&mut self, state: &Draft<'_>, shards: u32) {
        for input in state.inputs.iter().filter(|input| input.ignores_keys()) {
            self.report.error(
                input.from.node.at,
                "a state's input must send each key to one shard",
                "give it `grouping: {fields: [FIELD]}` or `grouping: global`",
            );
        }
        let idle = state.parallelism.saturating_sub(shards as usize);
        if idle > 0 {
            let message = format!("{idle} of {} tasks would have no shard", state.parallelism);
            let suggestion = format!("lower `parallelism` to {shards}");
            self.report.warn(state.place(&["parallelism"]), message, suggestion);
        }
        if state.node.get("tick").is_some() {
            self.report.warn(
                state.place(&["tick"]),
                "`tick` has no effect on a state",
                "use `commit`, which runs for every batch, empty ones too",
            );
        }
    }

    /// Checks that all uses of Kafka fit in one transaction, which needs one cluster and one producer.
    fn check_one_transaction(&mut self, batching: &Batching<'_>, kafka_uses: &[KafkaUse<'_>]) {
        let brokers = |used: &KafkaUse<'_>| -> BTreeSet<String> {
            used.kafka.brokers.split(',').map(str::to_ascii_lowercase).collect()
        };
        let Some((first, others)) = kafka_uses.split_first() else { return };
        for other in others.iter().filter(|other| brokers(other).is_disjoint(&brokers(first))) {
            let message = format!(
                "`exactly_once` needs one Kafka cluster, and these brokers are not those of {}",
                first.draft.what()
            );
            let suggestion = "set `brokers` once, at the top";
            self.report.add(batching.conflict(other.place("brokers"), &message, suggestion));
        }
        let mut writers = kafka_uses.iter().filter(|used| used.writes);
        let Some(first) = writers.next() else { return };
        for other in writers.filter(|other| other.kafka.properties != first.kafka.properties) {
            let message = format!(
                "under `exactly_once` one producer writes everything, and these properties are not those of {}",
                first.draft.what()
            );
            let suggestion = "set them once, at the top; as it is, the producer gets both sets";
            self.report.warn(other.place("properties"), message, suggestion);
        }
    }

    fn journal(
        &mut self,
        batching: &Batching<'_>,
        inherited: &Inherited,
        drafts: &[Draft<'_>],
        kafka_uses: &[KafkaUse<'_>],
    ) -> Option<Topic> {
        let map = batching.settings();
        let setting = map.get("topic");
        let named = setting.and_then(|topic| self.topic_name(topic));
        let reader = kafka_uses.iter().find(|used| !used.writes);
        let file = drafts.iter().find(|draft| {
            matches!(
                draft.connector,
                Some(Connector::Source(SourceConfig { from: ReadFrom::File(_), .. }))
            )
        });
        match (file, reader, setting) {
            (Some(file), Some(reader), _) => {
                let message = format!(
                    "a file is read whole on each run, so it cannot share a journal with {}",
                    reader.draft.what()
                );
                let suggestion = "load the file into a topic";
                self.report.add(batching.conflict(file.place(&["file"]), &message, suggestion));
            }
            (Some(_), None, Some(topic)) => {
                let message = "`topic` has no effect: file spouts keep the journal in memory";
                self.report.warn(topic.node.key_at, message, "remove it");
            }
            _ => {}
        }
        let kafka = reader?.kafka.clone();
        let name = named.unwrap_or_else(|| format!("{}-journal", inherited.name));
        if let Some(user) = user_of_topic(drafts, &name) {
            let message =
                format!("the journal's topic, {}, is used by {}", quote(&name), user.what());
            let at = setting.map_or(map.node.key_at, |topic| topic.node.at);
            let suggestion = "give the journal its own with `exactly_once.topic`";
            self.report.add(batching.conflict(at, &message, suggestion));
        }
        Some(Topic { kafka, name })
    }
}

/// A component that reads or writes this topic.
pub(super) fn user_of_topic<'d>(drafts: &'d [Draft<'d>], name: &str) -> Option<&'d Draft<'d>> {
    let mut uses = drafts.iter().flat_map(uses_of_kafka);
    uses.find(|used| used.topics.iter().any(|topic| topic == name)).map(|used| used.draft)
}

fn uses_of_kafka<'d>(draft: &'d Draft<'d>) -> impl Iterator<Item = KafkaUse<'d>> {
    let writer = |topic: &'d Topic, path| {
        let topics = std::slice::from_ref(&topic.name);
        KafkaUse { kafka: &topic.kafka, topics, writes: true, draft, path }
    };
    let own = match &draft.connector {
        Some(Connector::Source(SourceConfig { from: ReadFrom::Kafka(read), .. })) => {
            let (kafka, topics) = (&read.kafka, &read.topics);
            Some(KafkaUse { kafka, topics, writes: false, draft, path: &["kafka"] })
        }
        Some(Connector::Sink(SinkConfig::Kafka { topic, .. })) => Some(writer(topic, &["kafka"])),
        _ => None,
    };
    let letters = match &draft.dead_letters {
        Some(LetterStore::Kafka(topic)) => Some(writer(topic, &["dead_letters", "kafka"])),
        _ => None,
    };
    own.into_iter().chain(letters)
}
