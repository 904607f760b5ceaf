//! Starts the source or sink that each component's settings call for.

mod error;
mod probe;

use std::sync::Arc;

pub use error::ConnectorError;
use polybolt_config::{Connector, FileOrStdio, LetterStore, ReadFrom, SinkConfig, Topology};
use polybolt_connector::{Clock, Events, RunOptions, Sink, SinkHandle, Source, SourceHandle};
use polybolt_core::plan::Kind;
use polybolt_core::{ComponentId, SinkEvent, SourceEvent};
use polybolt_files::{FileInput, FileSink, FileSource};
use polybolt_formats::rows::Layouts;
use polybolt_kafka::Clients;
use polybolt_sql::SqlSink;
pub use probe::probe;

/// Starts a topology's sources and sinks.
pub struct Connectors {
    topology: Arc<Topology>,
    redrive: bool,
    clock: Clock,
    kafka: Clients,
}

impl Connectors {
    /// Checks the options and the Kafka properties, and starts the local broker and its feeds if asked.
    pub fn open(
        topology: &Arc<Topology>,
        options: RunOptions,
        clock: Clock,
    ) -> Result<Self, ConnectorError> {
        if !options.local && !options.feeds.is_empty() {
            return Err(ConnectorError::FeedWithoutLocal);
        }
        if options.until_end && !options.redrive && topology.cluster.is_some() {
            return Err(ConnectorError::EndWithCluster);
        }
        if options.redrive {
            check_redrive(topology)?;
        }
        let topology = if options.local {
            Arc::new(Topology::clone(topology).without_registries())
        } else {
            Arc::clone(topology)
        };
        let redrive = options.redrive;
        let kafka = Clients::open(Arc::clone(&topology), options, clock)?;
        Ok(Self { topology, redrive, clock, kafka })
    }

    pub fn kafka(&self) -> &Clients {
        &self.kafka
    }

    /// Starts the component if it is a Kafka or file spout. In a redrive it reads its dead letters.
    pub fn start_source(
        &self,
        id: ComponentId,
        events: impl Fn(SourceEvent) + Send + Sync + 'static,
    ) -> Result<Option<SourceHandle>, ConnectorError> {
        let topology = &self.topology;
        let Some(((_, config), batcher)) = topology.source(id).zip(topology.batcher(id)) else {
            return Ok(None);
        };
        let events = Events::new(topology.name_of(id), events);
        let file = |input, batcher| FileSource {
            input,
            batcher,
            clock: self.clock,
            journal: self.kafka.journal_offsets(id),
        };
        let started = if self.redrive {
            match topology.letter_store(id) {
                Some(LetterStore::Kafka(topic)) => {
                    start_source(self.kafka.redrive_source(id, topic, batcher), events)
                }
                Some(LetterStore::File(FileOrStdio::Path(path))) => {
                    start_source(file(FileInput::DeadLetters(path.clone()), batcher), events)
                }
                _ => start_source(file(FileInput::Empty, batcher), events),
            }
        } else {
            match &config.from {
                ReadFrom::Kafka(subscription) => {
                    start_source(self.kafka.source(id, subscription, batcher), events)
                }
                ReadFrom::File(path) => {
                    let input = FileInput::Lines(path.clone(), topology.plan.max_frame_bytes);
                    start_source(file(input, batcher), events)
                }
            }
        };
        started.map(Some).map_err(|error| error.within(topology.name_of(id)))
    }

    /// Starts the component if it is a sink, a hop, or a spout's store of dead letters.
    pub fn start_sink(
        &self,
        id: ComponentId,
        events: impl Fn(SinkEvent) + Send + Sync + 'static,
    ) -> Result<Option<SinkHandle>, ConnectorError> {
        let (topology, plan) = (&self.topology, &self.topology.plan);
        let events = Events::new(topology.name_of(id), events);
        let started = match (&plan.component(id).kind, topology.connectors.get(&id)) {
            (_, Some(Connector::Sink(sink))) => match sink {
                SinkConfig::File(file) => {
                    start_sink(FileSink::of_tuples(file, Layouts::new(plan, id)), events)
                }
                SinkConfig::Sql(config) => {
                    start_sink(SqlSink::new(plan, id, config).in_redrive(self.redrive), events)
                }
                SinkConfig::Kafka { topic, record } => {
                    start_sink(self.kafka.sink(id, topic, record), events)
                }
            },
            (Kind::DeadLetters(letters), Some(Connector::DeadLetters(store))) => {
                let spout = topology.name_of(letters.spout);
                match store {
                    LetterStore::File(file) => {
                        start_sink(FileSink::of_letters(file, spout), events)
                    }
                    LetterStore::Kafka(topic) => {
                        start_sink(self.kafka.letter_sink(topic, spout), events)
                    }
                }
            }
            (_, Some(Connector::Hop(hop))) => start_sink(self.kafka.hop_sink(hop), events),
            _ => return Ok(None),
        };
        started.map(Some).map_err(|error| error.within(topology.name_of(id)))
    }
}

fn start_source(
    source: impl Source<Error: Into<ConnectorError>>,
    events: Arc<Events<SourceEvent>>,
) -> Result<SourceHandle, ConnectorError> {
    source.start(events).map_err(Into::into)
}

fn start_sink(
    sink: impl Sink<Error: Into<ConnectorError>>,
    events: Arc<Events<SinkEvent>>,
) -> Result<SinkHandle, ConnectorError> {
    sink.start(events).map_err(Into::into)
}

fn check_redrive(topology: &Topology) -> Result<(), ConnectorError> {
    let mut has_letters = false;
    for (&id, connector) in &topology.connectors {
        let Connector::DeadLetters(store) = connector else { continue };
        if matches!(store, LetterStore::File(FileOrStdio::Standard)) {
            return Err(ConnectorError::LettersOnStdout.within(topology.name_of(id)));
        }
        has_letters = true;
    }
    if has_letters { Ok(()) } else { Err(ConnectorError::NoDeadLetters) }
}
