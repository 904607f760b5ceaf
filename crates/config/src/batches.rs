//! The keys of exactly-once batches, and what cannot go with them.

use std::collections::BTreeSet;
use std::time::Duration;

use polybolt_core::plan::{EventTime, ExactlyOnce, Kind, Pick, SinkKind};
use polybolt_formats::Formats;

use crate::checker::{Checker, MILLISECOND, Setting, Table};
use crate::component::Draft;
use crate::diagnostic::{Place, quote};
use crate::document::Shared;
use crate::keys::{self, MapSpec};
use crate::limits::{MAX_COUNT, MAX_PENDING_BYTES, MAX_SHARDS};
use crate::{Connector, Kafka, LetterStore, ReadFrom, SinkConfig, SourceConfig, Topic};

const SHARDS: usize = 64;
const TURN_IT_ON: &str = "add `exactly_once: true` at the top of the file";

/// One component's use of Kafka.
struct Client<'d> {
    kafka: &'d Kafka,
    topics: &'d [String],
    writes: bool,
    draft: &'d Draft<'d>,
    /// The keys that lead to its `kafka` table.
    path: &'static [&'static str],
}

impl Client<'_> {
    fn place(&self, key: &str) -> Place {
        self.draft.place(&[self.path, &[key]].concat())
    }
}

impl Checker<'_> {
    /// Reads `exactly_once` with the journal's topic, and checks each component against it.
    pub fn exactly_once(
        &mut self,
        top: &Table<'_>,
        shared: &Shared,
        drafts: &[Draft<'_>],
    ) -> Option<(ExactlyOnce, Option<Topic>)> {
        let Some(table) = self.switch(top, "exactly_once", &keys::EXACTLY_ONCE) else {
            if !top.excuses("exactly_once") {
                drafts.iter().for_each(|draft| self.without_batches(draft));
            }
            return None;
        };
        drafts.iter().for_each(|draft| self.within_batches(draft));
        let clients: Vec<_> = drafts.iter().flat_map(clients).collect();
        self.one_transaction(&clients);
        let [batch_bytes, staging_bytes] = ["batch_bytes", "staging_bytes"]
            .map(|key| table.get(key).and_then(|size| self.size(size, MAX_PENDING_BYTES)));
        let batch_size = table.get("batch_size").and_then(|size| self.count(size, 1..=MAX_COUNT));
        let interval = table.get("interval").and_then(|span| self.duration(span, MILLISECOND));
        let default = ExactlyOnce::default();
        let batching = ExactlyOnce {
            batch_size: batch_size.unwrap_or(default.batch_size),
            batch_bytes: batch_bytes.unwrap_or(default.batch_bytes),
            interval: interval.unwrap_or(default.interval),
            staging_bytes: staging_bytes.unwrap_or(default.staging_bytes),
        };
        Some((batching, self.journal(&table, shared, drafts, &clients)))
    }

    /// A bolt's number of shards, if it is a state.
    pub fn shards(&mut self, bolt: &Table<'_>) -> Option<u32> {
        let table = self.switch(bolt, "state", &keys::STATE)?;
        let shards = table.get("shards").and_then(|count| self.count(count, 1..=MAX_SHARDS));
        Some(shards.unwrap_or(SHARDS) as u32)
    }

    pub fn event_time(&mut self, spout: &Table<'_>, formats: &Formats) -> EventTime {
        let default = EventTime::default();
        let Some(setting) = spout.get("event_time") else { return default };
        let table = self.inner(setting, &keys::EVENT_TIME);
        let idle = table.get("idle").and_then(|span| self.duration(span, Duration::ZERO));
        let field = table.get("field").and_then(|field| self.time_field(field, formats));
        EventTime { field, idle: idle.unwrap_or(default.idle) }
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

    /// A key that takes a map of settings, `true` for their defaults, or `false`.
    pub fn switch<'n>(
        &mut self,
        parent: &Table<'n>,
        key: &'static str,
        spec: &'static MapSpec,
    ) -> Option<Table<'n>> {
        let Some(setting) = parent.get(key) else {
            let mut entries = parent.node.entries().unwrap_or_default().iter();
            if let Some((_, empty)) = entries.find(|(name, _)| name == key) {
                let message = format!("`{key}` has no value, so it is off");
                self.report.warn(empty.key_at, message, format!("write `{key}: true`"));
            }
            return None;
        };
        match setting.node.text().map(str::to_ascii_lowercase).as_deref() {
            Some("false") => None,
            Some("true") => Some(Table::without_keys(setting, spec)),
            _ => Some(self.inner(setting, spec)),
        }
    }

    fn without_batches(&mut self, draft: &Draft<'_>) {
        match &draft.kind {
            Some(Kind::Bolt(bolt)) if bolt.shards.is_some() => {
                let message = "a state commits batches, which need `exactly_once`";
                self.report.error(draft.place(&["state"]), message, TURN_IT_ON);
            }
            Some(Kind::Source(_)) if draft.node.get("event_time").is_some() => {
                let message = "`event_time` has no effect without `exactly_once`";
                self.report.warn(draft.place(&["event_time"]), message, TURN_IT_ON);
            }
            _ => {}
        }
    }

    fn within_batches(&mut self, draft: &Draft<'_>) {
        self.tracking_in_batches(draft);
        match &draft.kind {
            Some(Kind::Spout(_)) => self.report.error(
                draft.place(&["command"]),
                "`exactly_once` must read a batch again, which a `command` spout cannot do",
                "let it write to a topic, and read that with a Kafka spout",
            ),
            Some(Kind::Sink(SinkKind::File)) => self.report.warn(
                draft.place(&["file"]),
                "a `file` sink is at-least-once: a commit that is repeated writes its lines again",
                "for exact results, use a `kafka` or `sql` sink, or a state",
            ),
            Some(Kind::Bolt(bolt)) => match bolt.shards {
                Some(shards) => self.state(draft, shards),
                None => self.repeatable_inputs(draft),
            },
            _ => {}
        }
    }

    fn repeatable_inputs(&mut self, bolt: &Draft<'_>) {
        for input in bolt.inputs.iter().filter(|input| input.is_partial_key()) {
            self.report.warn(
                input.from.node.at,
                "`partial_key` goes by load, so a replayed batch may be shared differently",
                "use `fields` or `shuffle` if the results depend on which task gets a tuple",
            );
        }
    }

    fn state(&mut self, state: &Draft<'_>, shards: u32) {
        for input in state.inputs.iter().filter(|input| input.ignores_keys()) {
            self.report.error(
                input.from.node.at,
                "a state's input must send each key to one shard",
                "give it `grouping: {fields: [FIELD]}` or `grouping: global`",
            );
        }
        if let idle @ 1.. = state.parallelism.saturating_sub(shards as usize) {
            let message = format!("{idle} of {} tasks would have no shard", state.parallelism);
            let cure = format!("lower `parallelism` to {shards}");
            self.report.warn(state.place(&["parallelism"]), message, cure);
        }
        if state.node.get("tick").is_some() {
            self.report.warn(
                state.place(&["tick"]),
                "`tick` has no effect on a state",
                "use `commit`, which runs for every batch, empty ones too",
            );
        }
    }

    /// Whatever is read or written in Kafka commits together, through one producer.
    fn one_transaction(&mut self, clients: &[Client<'_>]) {
        let brokers = |client: &Client<'_>| -> BTreeSet<String> {
            client.kafka.brokers.split(',').map(str::to_ascii_lowercase).collect()
        };
        let Some((first, others)) = clients.split_first() else { return };
        for other in others.iter().filter(|other| brokers(other).is_disjoint(&brokers(first))) {
            let message = format!(
                "`exactly_once` needs one Kafka cluster, and these brokers are not those of {}",
                first.draft.what()
            );
            self.report.error(other.place("brokers"), message, "set `brokers` once, at the top");
        }
        let mut writers = clients.iter().filter(|client| client.writes);
        let Some(first) = writers.next() else { return };
        for other in writers.filter(|other| other.kafka.properties != first.kafka.properties) {
            let message = format!(
                "under `exactly_once` one producer writes everything, and these properties are not those of {}",
                first.draft.what()
            );
            let cure = "set them once, at the top; as it is, the producer gets both sets";
            self.report.warn(other.place("properties"), message, cure);
        }
    }

    fn journal(
        &mut self,
        table: &Table<'_>,
        shared: &Shared,
        drafts: &[Draft<'_>],
        clients: &[Client<'_>],
    ) -> Option<Topic> {
        let setting = table.get("topic");
        let named = setting.and_then(|topic| self.topic_name(topic));
        let reader = clients.iter().find(|client| !client.writes);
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
                self.report.error(file.place(&["file"]), message, "load the file into a topic");
            }
            (Some(_), None, Some(topic)) => {
                let message = "`topic` has no effect: file spouts keep the journal in memory";
                self.report.warn(topic.node.key_at, message, "remove it");
            }
            _ => {}
        }
        let kafka = reader?.kafka.clone();
        let name = named.unwrap_or_else(|| format!("{}-journal", shared.name));
        if let Some(user) = clients.iter().find(|client| client.topics.contains(&name)) {
            let message =
                format!("the journal's topic, {}, is used by {}", quote(&name), user.draft.what());
            let at = setting.map_or(table.node.key_at, |topic| topic.node.at);
            self.report.error(at, message, "give the journal its own with `exactly_once.topic`");
        }
        Some(Topic { kafka, name })
    }
}

fn clients<'d>(draft: &'d Draft<'d>) -> impl Iterator<Item = Client<'d>> {
    let writer = |topic: &'d Topic, path| {
        let topics = std::slice::from_ref(&topic.name);
        Client { kafka: &topic.kafka, topics, writes: true, draft, path }
    };
    let own = match &draft.connector {
        Some(Connector::Source(SourceConfig { from: ReadFrom::Kafka(read), .. })) => {
            let (kafka, topics) = (&read.kafka, &read.topics);
            Some(Client { kafka, topics, writes: false, draft, path: &["kafka"] })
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
