//! The sources and sinks that the host runs itself: Kafka, files, and dead letters in either.
//!
//! Each has a thread of its own. It takes commands through a handle that never blocks, and answers with events.

mod batches;
mod clock;
mod decode;
mod endpoints;
mod error;
mod file;
mod formats;
mod handles;
mod hosts;
mod inspect;
mod kafka;
mod letters;
mod link;
mod record;
mod redrive;
mod registry;
mod rows;
mod sql;
#[cfg(test)]
pub(crate) mod testing;

use std::path::PathBuf;
use std::sync::Arc;

pub use batches::JournalHandle;
pub use clock::Clock;
use decode::Batcher;
use endpoints::{Endpoint, endpoints};
pub use error::ConnectorError;
use error::Result;
use file::source::FileSource;
pub use formats::{LineError, WriteError};
use handles::SinkMailbox;
pub use handles::{SinkHandle, SinkOrder, SourceHandle};
pub use hosts::Candidacy;
pub use inspect::{check_settings, probe};
pub use kafka::Moved;
use kafka::source::{End, Job};
use kafka::{LocalBroker, Member, Writer};
pub use letters::LetterError;
use link::{Events, Mailbox, Orders};
pub use registry::RegistryError;
use rows::Layouts;
pub use sql::SqlError;

use crate::model::{ComponentId, SinkEvent, SourceCommand, SourceEvent};
use crate::topology::{
    DeadLetters, File, Kafka, Kind, LetterStore, Plan, Reader, Sink, Source, Start, Subscription,
    Topic,
};

/// How a run differs from the plain one.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Kafka spouts end at the last stable offsets seen at start.
    pub until_end: bool,
    /// Every Kafka connection goes to an in-process broker.
    pub local: bool,
    /// Topics of the local broker, each with a file whose lines go into it.
    pub feeds: Vec<(String, PathBuf)>,
    /// Each source reads its dead letters instead.
    pub redrive: bool,
}

/// Starts a plan's sources and sinks.
pub struct Connectors {
    plan: Arc<Plan>,
    options: Options,
    clock: Clock,
    local: Option<LocalBroker>,
    batches: Option<batches::Gathered>,
}

impl Connectors {
    /// Checks the options and the Kafka properties, and starts the local broker and its feeds if asked.
    pub fn open(plan: Arc<Plan>, options: Options, clock: Clock) -> Result<Self, ConnectorError> {
        if !options.local && !options.feeds.is_empty() {
            return Err(ConnectorError::FeedWithoutLocal);
        }
        if options.until_end && !options.redrive && plan.cluster.is_some() {
            return Err(ConnectorError::EndWithCluster);
        }
        if options.redrive {
            redrive::check(&plan)?;
        }
        let plan = if options.local { Arc::new(formats::for_local_broker(&plan)) } else { plan };
        let local = options.local.then(|| LocalBroker::start(&plan, &options.feeds)).transpose()?;
        let batches = plan.exactly_once.as_ref().map(|_| batches::Gathered::default());
        let connectors = Self { plan, options, clock, local, batches };
        let refusals =
            inspect::check_settings_as(&connectors.plan, |kafka| connectors.cluster(kafka));
        refusals.into_iter().next().map_or(Ok(connectors), Err)
    }

    /// Starts a Kafka or file spout. It answers `Close` with `Closed`, or with `Failed` if it cannot commit.
    pub fn source(
        &self,
        id: ComponentId,
        events: impl Fn(SourceEvent) + Send + Sync + 'static,
    ) -> Result<SourceHandle, ConnectorError> {
        let component = self.plan.component(id);
        let events = Events::new(&component.name, events);
        let started = match &component.kind {
            Kind::Source(source) if self.options.redrive => self.redrive(id, source, events),
            Kind::Source(source) => match &source.reader {
                Reader::Kafka(subscription) => self.read_topics(id, source, subscription, events),
                Reader::File(file) => {
                    let (file, line_limit) = (file.clone(), self.plan.max_frame_bytes);
                    self.file_source(id, source, events, move |reader| {
                        reader.read(file, line_limit)
                    })
                }
            },
            _ => Err(ConnectorError::WrongKind("a Kafka or file spout")),
        };
        started.map(SourceHandle).map_err(|error| error.within(&component.name))
    }

    /// Starts a sink, or a spout's store of dead letters.
    pub fn sink(
        &self,
        id: ComponentId,
        events: impl Fn(SinkEvent) + Send + Sync + 'static,
    ) -> Result<SinkHandle, ConnectorError> {
        let component = self.plan.component(id);
        let events = Events::new(&component.name, events);
        let layouts = Layouts::new(&self.plan, id);
        let started = match &component.kind {
            Kind::Sink(Sink::Sql(sink)) => sql::start(&self.plan, id, sink, events),
            Kind::Sink(Sink::File(file)) => {
                write_file(file, file::sink::Content::Tuples(layouts), events)
            }
            Kind::Sink(Sink::Kafka { topic, record }) => {
                let records = kafka::sink::Records::new(layouts, &topic.name, record);
                self.write_topic(topic, kafka::sink::Content::Tuples(Box::new(records)), events)
            }
            Kind::DeadLetters(DeadLetters { spout, store }) => {
                let spout = self.plan.component(*spout).name.clone();
                match store {
                    LetterStore::File(file) => {
                        write_file(file, file::sink::Content::Letters(spout), events)
                    }
                    LetterStore::Kafka(topic) => {
                        self.write_topic(topic, kafka::sink::Content::Letters(spout), events)
                    }
                }
            }
            Kind::Hop(hop) => self.write_hop(hop, events),
            _ => Err(ConnectorError::WrongKind("a sink")),
        };
        started.map_err(|error| error.within(&component.name))
    }

    fn cluster(&self, kafka: &Kafka) -> Kafka {
        self.local.as_ref().map_or_else(|| kafka.clone(), |local| local.redirect(kafka))
    }

    fn file_source(
        &self,
        id: ComponentId,
        source: &Source,
        events: Arc<Events<SourceEvent>>,
        work: impl FnOnce(FileSource<'_>) + Send + 'static,
    ) -> Result<Mailbox<SourceCommand>> {
        let (batcher, clock) = (Batcher::new(source), self.clock);
        let leading = self.leading(id, None);
        Mailbox::spawn("file source", move |inbox| {
            work(FileSource {
                batcher,
                clock,
                orders: Orders::new(inbox),
                leading,
                events: &events,
            });
        })
    }

    fn read_topics(
        &self,
        id: ComponentId,
        source: &Source,
        subscription: &Subscription,
        events: Arc<Events<SourceEvent>>,
    ) -> Result<Mailbox<SourceCommand>> {
        let local = self.local.as_ref();
        let subscription = local.map_or_else(
            || self.in_company(subscription),
            |local| local.redirect_spout(id, subscription),
        );
        let Options { until_end, redrive, .. } = self.options;
        let end = match local.and_then(|local| local.feeds.clone()) {
            Some(feeds) if !redrive => End::Fed(feeds, id),
            _ if until_end || redrive => End::Present,
            _ => End::Never,
        };
        let member =
            Member::new(&subscription.kafka, Some(&subscription.group), &self.plan.secrets)?;
        let leading = self.leading(id, Some(&subscription));
        let job = Job {
            subscription,
            end,
            redrive,
            batcher: Batcher::new(source),
            clock: self.clock,
            leading,
            awaits_lead: self.electing_spout().is_some(),
            hop: self
                .plan
                .hops()
                .find(|(_, hop)| hop.reader == id && !redrive)
                .map(|(_, hop)| hop.clone()),
        };
        let broker = local.map(LocalBroker::hold);
        Mailbox::spawn("kafka source", move |inbox| {
            kafka::source::run(member, job, Orders::new(inbox), events);
            drop(broker);
        })
    }

    fn write_topic(
        &self,
        topic: &Topic,
        content: kafka::sink::Content,
        events: Arc<Events<SinkEvent>>,
    ) -> Result<SinkHandle> {
        let topic = Topic { kafka: self.cluster(&topic.kafka), name: topic.name.clone() };
        if let Some(batches) = &self.batches {
            return Ok(batches.add_sink(kafka::journal::Sink::new(topic, content, events)));
        }
        let writer = Writer::new(&topic, &self.plan.secrets)?;
        let broker = self.local.as_ref().map(LocalBroker::hold);
        Mailbox::spawn("kafka sink", move |inbox| {
            kafka::sink::run(writer, content, &inbox, &events)
                .unwrap_or_else(|error| events.fail(&error));
            drop(broker);
        })
        .map(SinkHandle::from)
    }
}

fn write_file(
    file: &File,
    content: file::sink::Content,
    events: Arc<Events<SinkEvent>>,
) -> Result<SinkHandle> {
    let file = file.clone();
    Mailbox::spawn("file sink", move |inbox| {
        file::sink::run(&file, &content, &inbox, &events)
            .unwrap_or_else(|error| events.fail(&error));
    })
    .map(SinkHandle::from)
}

/// Moves the offsets of a Kafka spout's group, which must have no live member.
///
/// `abandon` gives up its records in unfinished batches.
pub fn seek(
    plan: &Plan,
    spout: ComponentId,
    to: &Start,
    abandon: bool,
) -> Result<Vec<Moved>, ConnectorError> {
    let component = plan.component(spout);
    let moved = match &component.kind {
        Kind::Source(Source { reader: Reader::Kafka(subscription), .. }) => {
            match batches::topic_of(plan) {
                Some(_) => batches::seek(plan, spout, to, abandon),
                None => kafka::seek(subscription, to, &plan.secrets),
            }
        }
        _ => Err(ConnectorError::WrongKind("a Kafka spout")),
    };
    moved.map_err(|error| error.within(&component.name))
}
