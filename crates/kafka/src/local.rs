//! The in-process broker of `--local`, which stands in for every cluster in the topology.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use polybolt_config::{Endpoint, FileOrStdio, Kafka, Start, Subscription, Topic, Topology};
use polybolt_connector::spawn;
use polybolt_core::ComponentId;
use polybolt_core::plan::{Kind, Plan};
use polybolt_formats::FeedEncoder;

use crate::error::{FeedError, KafkaError, Result};
use crate::feed::{self, Feed, Feeds};
use crate::native::MockBroker;
use crate::writer::Writer;

/// For topics that are not fed.
const PARTITIONS: i32 = 4;
/// The broker has no authentication or encryption, and its one member needs no other group settings.
const DROPPED_PREFIXES: &[&str] =
    &["security.", "sasl.", "ssl.", "enable.ssl.", "enable.sasl.", "group."];

pub struct LocalBroker {
    broker: Arc<MockBroker>,
    /// Absent if nothing is fed, and so the spouts have no end.
    pub feeds: Option<Arc<Feeds>>,
}

impl LocalBroker {
    /// Starts the broker with every topic of the topology, and the feeds.
    pub fn start(topology: &Topology, feeds: &[(String, PathBuf)]) -> Result<Self> {
        let (mut readers, mut topics) = (Vec::new(), BTreeSet::new());
        for (id, endpoint) in topology.endpoints() {
            match endpoint {
                Endpoint::ReadsTopics(Subscription { topics: read, .. }) => {
                    readers.extend(read.iter().map(|topic| (id, topic.clone())));
                    topics.extend(read);
                }
                Endpoint::WritesTopic(topic) => {
                    topics.extend(topic.own_name().map(|_| &topic.name))
                }
                Endpoint::ReadsFile(_) | Endpoint::WritesFile(_) => {}
            }
        }
        for (topic, path) in feeds {
            check_feed(topic, path, &readers)?;
        }

        let failed = |code| {
            let (action, brokers) = ("start the local broker".to_owned(), "127.0.0.1".to_owned());
            KafkaError::Kafka { action, brokers, code }
        };
        let broker = Arc::new(MockBroker::start().map_err(failed)?);
        let fed: BTreeSet<_> = feeds.iter().map(|(topic, _)| topic).collect();
        for topic in topics {
            let partitions = if fed.contains(topic) { 1 } else { PARTITIONS };
            broker.create_topic(topic, partitions).map_err(failed)?;
        }
        tracing::info!("the local broker is at {}", broker.address());

        let is_table = |kind: &Kind| matches!(kind, Kind::Source(it) if it.table.is_some());
        let tables = topology.plan.iter().filter(|(_, it)| is_table(&it.kind)).map(|it| it.0);
        let running = fed.iter().copied().cloned().collect();
        let awaited = awaited_topics(&topology.plan, &readers);
        let shared = Arc::new(Feeds::new(running, readers, tables.collect(), awaited));
        let local = Self { broker, feeds: (!fed.is_empty()).then(|| shared.clone()) };
        for topic in fed {
            let files =
                feeds.iter().filter(|(into, _)| into == topic).map(|(_, path)| as_file(path));
            local.start_feed(topic, files.collect(), topology, &shared)?;
        }
        Ok(local)
    }

    fn start_feed(
        &self,
        topic: &str,
        files: Vec<FileOrStdio>,
        topology: &Topology,
        feeds: &Arc<Feeds>,
    ) -> Result<()> {
        let properties = feed::PROPERTIES.iter().map(|&(name, value)| (name.into(), value.into()));
        let kafka = Kafka {
            brokers: self.broker.address(),
            properties: properties.collect(),
            ..Kafka::default()
        };
        let writer = Writer::new(&Topic { kafka, name: topic.to_owned() })?;
        let spouts = topology
            .subscriptions()
            .filter(|(_, read)| read.topics.iter().any(|name| name == topic));
        let formats = spouts.filter_map(|(id, _)| Some(&topology.source(id)?.1.decoding.formats));
        let encoder = FeedEncoder::for_topic(topic, formats)?;
        let line_limit = topology.plan.max_frame_bytes;
        let feed = Feed { topic: topic.to_owned(), files, line_limit, encoder };
        let feeds = feeds.clone();
        spawn("feed", move || feeds.run(writer, feed))?;
        Ok(())
    }

    /// The settings with which a client reaches this broker in place of its own cluster.
    pub fn redirect(&self, kafka: &Kafka) -> Kafka {
        let mut properties = kafka.properties.clone();
        properties
            .retain(|name, _| !DROPPED_PREFIXES.iter().any(|prefix| name.starts_with(prefix)));
        // The mock broker waits out a fetch's whole time, even if records arrive.
        properties.insert("fetch.wait.max.ms".to_owned(), "10".to_owned());
        Kafka { brokers: self.broker.address(), properties, ..Kafka::default() }
    }

    pub fn redirect_spout(&self, id: ComponentId, subscription: &Subscription) -> Subscription {
        Subscription {
            kafka: self.redirect(&subscription.kafka),
            // A second member would make this broker's group rebalance for many seconds.
            group: format!("{}-{}", subscription.group, id.0),
            // Every topic is new, and a feed may have begun.
            start: Start::Earliest,
            ..subscription.clone()
        }
    }

    /// Keeps the broker running until the result is dropped.
    pub fn hold(&self) -> impl Send + use<> {
        self.broker.clone()
    }
}

fn as_file(path: &Path) -> FileOrStdio {
    if path == Path::new("-") { FileOrStdio::Standard } else { FileOrStdio::Path(path.to_owned()) }
}

fn check_feed(
    topic: &str,
    path: &Path,
    readers: &[(ComponentId, String)],
) -> Result<(), FeedError> {
    let read: BTreeSet<_> = readers.iter().map(|(_, topic)| topic.clone()).collect();
    if !read.contains(topic) {
        let (topic, read) = (topic.to_owned(), read.into_iter().collect());
        return Err(FeedError::Unread { topic, read });
    }
    match as_file(path) {
        FileOrStdio::Standard => Ok(()),
        FileOrStdio::Path(path) => polybolt_files::check_readable(&path)
            .map_err(|source| FeedError::Unreadable { path: path.display().to_string(), source }),
    }
}

/// The topics that one spout reads for a join's table, and another for the stream that waits for it.
fn awaited_topics(plan: &Plan, readers: &[(ComponentId, String)]) -> BTreeSet<String> {
    let mut awaited = BTreeSet::new();
    for (join, spec) in plan.states() {
        let Some((table, _)) = spec.operator.table() else { continue };
        let above = |input: usize| plan.upstream_of([plan.component(join).inputs[input].from]);
        let (tables, streams) = (above(table), above(1 - table));
        let topics_of = |spouts: &BTreeSet<ComponentId>| -> BTreeSet<String> {
            readers.iter().filter(|it| spouts.contains(&it.0)).map(|it| it.1.clone()).collect()
        };
        // A spout that is on both sides waits for nothing.
        awaited.extend(&topics_of(&(&tables - &streams)) & &topics_of(&streams));
    }
    awaited
}
