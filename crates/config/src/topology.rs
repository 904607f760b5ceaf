//! A checked topology: the engine's plan, and beside it the settings of the connectors.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use polybolt_core::plan::{Kind, Plan, Retry, SourceSpec};
use polybolt_core::{ComponentId, Secret};
use polybolt_formats::Format;
use polybolt_formats::decode::Batcher;

use crate::connectors::{
    Connector, FileOrStdio, HopConfig, Kafka, LetterStore, ReadFrom, SinkConfig, SourceConfig,
    Subscription, Topic,
};

/// A topology that is ready to run, with every default filled in.
#[derive(Debug, Clone)]
pub struct Topology {
    /// What the engine runs.
    pub plan: Arc<Plan>,
    /// The settings of each component that is not a child process.
    pub connectors: BTreeMap<ComponentId, Connector>,
    /// The journal's topic under `exactly_once`. With none, the journal is kept in memory.
    pub journal: Option<Topic>,
    /// Set if the host keeps the state of any bolt.
    pub state: Option<StateConfig>,
    /// Set if keyed edges pass between hosts.
    pub cluster: Option<Cluster>,
    /// The passwords and the like that are anywhere in it, longest first.
    pub secrets: Vec<Secret>,
}

/// Where state is kept.
#[derive(Debug, Clone)]
pub struct StateConfig {
    /// The state topic. With none, as with the journal's, state lasts for the run.
    pub topic: Option<Topic>,
    /// `state_dir`, absolute, if it is set.
    pub dir: Option<std::path::PathBuf>,
}

/// How keyed edges pass between hosts.
#[derive(Debug, Clone)]
pub struct Cluster {
    /// Where the internal topics are.
    pub kafka: Kafka,
    /// How many partitions each has.
    pub partitions: u32,
    /// The start of their names.
    pub topic_prefix: String,
    /// The retention of those that the host creates.
    pub retention: Duration,
    /// How many records may wait in a topic before the stage that writes it pauses.
    pub max_lag: u64,
    /// How every later stage retries. With none, it does as the first spout upstream does.
    pub retry: Option<Retry>,
    /// Where every later stage puts its dead letters. With none, it does as the first spout upstream does.
    pub dead_letters: Option<LetterStore>,
}

/// The topics or the file that a component reads or writes.
#[derive(Debug, Clone, Copy)]
pub enum Endpoint<'a> {
    /// A Kafka spout.
    ReadsTopics(&'a Subscription),
    /// A Kafka sink, a hop, or dead letters in a topic.
    WritesTopic(&'a Topic),
    /// A file spout.
    ReadsFile(&'a FileOrStdio),
    /// A file sink, or dead letters in a file.
    WritesFile(&'a FileOrStdio),
}

impl Topology {
    /// The name of a component.
    pub fn name_of(&self, id: ComponentId) -> &str {
        &self.plan.component(id).name
    }

    /// Each component that uses topics or a file, with what it uses.
    pub fn endpoints(&self) -> impl Iterator<Item = (ComponentId, Endpoint<'_>)> {
        self.connectors.iter().filter_map(|(&id, connector)| {
            let endpoint = match connector {
                Connector::Source(source) => match &source.from {
                    ReadFrom::Kafka(subscription) => Endpoint::ReadsTopics(subscription),
                    ReadFrom::File(file) => Endpoint::ReadsFile(file),
                },
                Connector::Sink(SinkConfig::Kafka { topic, .. })
                | Connector::Hop(HopConfig { topic, .. })
                | Connector::DeadLetters(LetterStore::Kafka(topic)) => Endpoint::WritesTopic(topic),
                Connector::Sink(SinkConfig::File(file))
                | Connector::DeadLetters(LetterStore::File(file)) => Endpoint::WritesFile(file),
                Connector::Sink(SinkConfig::Sql(_)) => return None,
            };
            Some((id, endpoint))
        })
    }

    /// Each Kafka spout, with what it reads.
    pub fn subscriptions(&self) -> impl Iterator<Item = (ComponentId, &Subscription)> {
        self.endpoints().filter_map(|(id, endpoint)| match endpoint {
            Endpoint::ReadsTopics(subscription) => Some((id, subscription)),
            _ => None,
        })
    }

    /// Both parts of a Kafka or file spout's settings.
    pub fn source(&self, id: ComponentId) -> Option<(&SourceSpec, &SourceConfig)> {
        match (&self.plan.component(id).kind, self.connectors.get(&id)?) {
            (Kind::Source(spec), Connector::Source(config)) => Some((spec, config)),
            _ => None,
        }
    }

    /// What turns the records of a Kafka or file spout into tuples.
    pub fn batcher(&self, id: ComponentId) -> Option<Batcher> {
        self.source(id).map(|(spec, config)| Batcher::new(&self.plan, spec, &config.decoding))
    }

    /// Where a spout keeps its dead letters, if it does.
    pub fn letter_store(&self, spout: ComponentId) -> Option<&LetterStore> {
        match self.connectors.get(&self.source(spout)?.0.dead_letters?)? {
            Connector::DeadLetters(store) => Some(store),
            _ => None,
        }
    }

    /// The repartition topic that a source reads, if it reads one.
    pub fn hop_read_by(&self, source: ComponentId) -> Option<&HopConfig> {
        let (writer, _) = self.plan.hops().find(|(_, hop)| hop.reader == source)?;
        match self.connectors.get(&writer)? {
            Connector::Hop(hop) => Some(hop),
            _ => None,
        }
    }

    /// Drops the registry of each format that has a schema file.
    ///
    /// This is for a run on the local broker, which should need no registry and must not change one.
    pub fn without_registries(mut self) -> Self {
        for connector in self.connectors.values_mut() {
            let formats = match connector {
                Connector::Source(source) => &mut source.decoding.formats,
                Connector::Sink(SinkConfig::Kafka { record, .. }) => &mut record.formats,
                _ => continue,
            };
            for format in [&mut formats.key, &mut formats.value] {
                if let Format::Schema(format) = format
                    && format.language.has_file()
                {
                    Arc::make_mut(format).registry = None;
                }
            }
        }
        self
    }
}
