//! Joins the sources and the Kafka sinks of an exactly-once topology to its journal.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock};

use rdkafka::types::RDKafkaType;

use super::error::{ConnectorError, Result};
use super::kafka::journal::{self, Bookmarks, Job, Order, Sink};
use super::kafka::{Moved, settings};
use super::link::{Events, Mailbox, lock};
use super::{Connectors, Endpoint, SinkHandle, SinkMailbox, SinkOrder, endpoints};
use crate::model::{ComponentId, JournalCommand, JournalEvent};
use crate::topology::{Kafka, Plan, Start, Subscription, Topic};

const NAME: &str = "the journal";

/// The way to the journal's thread.
#[derive(Debug, Clone, Default)]
pub struct JournalHandle(Arc<OnceLock<Mailbox<Order>>>);

impl JournalHandle {
    /// Passes on a command.
    pub fn send(&self, command: JournalCommand) {
        self.post(Order::Command(command));
    }

    /// Says that all which the engine ordered before it heard `Replaced` has been passed on.
    pub fn stood_down(&self) {
        self.post(Order::StoodDown);
    }

    pub(super) fn tell_sink(&self, sink: usize, order: SinkOrder) {
        self.post(Order::Sink(sink, order));
    }

    fn post(&self, order: Order) {
        if let Some(mailbox) = self.0.get() {
            mailbox.post(order);
        }
    }
}

/// What a source needs to follow the journal.
#[derive(Clone)]
pub struct Leading {
    spout: ComponentId,
    bookmarks: Arc<Mutex<Bookmarks>>,
    pub plan: Arc<Plan>,
}

impl Leading {
    /// Where the spout stands after the last finished batch. A file counts as partition 0 of its name.
    pub fn bookmarks(&self) -> BTreeMap<(String, i32), i64> {
        lock(&self.bookmarks).get(&self.spout).cloned().unwrap_or_default()
    }
}

/// What is gathered for the journal while the sources and sinks are opened.
#[derive(Default)]
pub(super) struct Gathered {
    handle: JournalHandle,
    readers: Mutex<BTreeMap<ComponentId, Subscription>>,
    sinks: Mutex<Vec<Sink>>,
    bookmarks: Arc<Mutex<Bookmarks>>,
}

impl Gathered {
    pub fn add_sink(&self, sink: Sink) -> SinkHandle {
        let mut sinks = lock(&self.sinks);
        sinks.push(sink);
        SinkHandle(SinkMailbox::Journalled(self.handle.clone(), sinks.len() - 1))
    }
}

impl Connectors {
    /// Starts the journal if the topology has one. Every source and sink must have been started.
    pub fn journal(
        &self,
        events: impl Fn(JournalEvent) + Send + Sync + 'static,
    ) -> Result<Option<JournalHandle>, ConnectorError> {
        let Some(gathered) = &self.batches else { return Ok(None) };
        let job = Job {
            plan: self.plan.clone(),
            topic: topic_of(&self.plan).filter(|_| self.local.is_none()).cloned(),
            readers: std::mem::take(&mut lock(&gathered.readers)),
            sinks: std::mem::take(&mut lock(&gathered.sinks)),
            bookmarks: gathered.bookmarks.clone(),
            local: self.local.is_some(),
            is_errand: self.options.redrive,
        };
        let events = Events::new(NAME, events);
        let broker = self.local.as_ref().map(|local| local.hold());
        let mailbox = Mailbox::spawn("journal", move |inbox| {
            journal::run(job, inbox, events);
            drop(broker);
        })?;
        gathered.handle.0.get_or_init(|| mailbox);
        Ok(Some(gathered.handle.clone()))
    }

    /// Under `exactly_once`, tells the journal of a source and what it reads in Kafka.
    pub(super) fn leading(
        &self,
        spout: ComponentId,
        reads: Option<&Subscription>,
    ) -> Option<Leading> {
        let gathered = self.batches.as_ref()?;
        lock(&gathered.readers).extend(reads.map(|reads| (spout, reads.clone())));
        Some(Leading { spout, bookmarks: gathered.bookmarks.clone(), plan: self.plan.clone() })
    }
}

pub(super) fn topic_of(plan: &Plan) -> Option<&Topic> {
    plan.exactly_once.as_ref()?.journal.as_ref()
}

/// Moves a spout of a topology whose journal is in a topic.
pub(super) fn seek(
    plan: &Plan,
    spout: ComponentId,
    to: &Start,
    abandon: bool,
) -> Result<Vec<Moved>> {
    let readers = endpoints(plan).filter_map(|(id, endpoint)| match endpoint {
        Endpoint::ReadsTopics(subscription) if id == spout => Some((id, subscription.clone())),
        _ => None,
    });
    let job = Job {
        plan: Arc::new(plan.clone()),
        topic: topic_of(plan).cloned(),
        readers: readers.collect(),
        sinks: Vec::new(),
        bookmarks: Arc::default(),
        local: false,
        is_errand: true,
    };
    journal::seek(job, spout, to, abandon)
}

/// What librdkafka refuses of a producer that makes transactions, such as `acks: 1`.
pub(super) fn check_settings(
    plan: &Plan,
    adapt: impl Fn(&Kafka) -> Kafka,
) -> Option<ConnectorError> {
    plan.exactly_once.as_ref()?;
    let written = endpoints(plan).filter_map(|(_, endpoint)| match endpoint {
        Endpoint::WritesTopic(topic) => Some(topic),
        _ => None,
    });
    let refusal = topic_of(plan).into_iter().chain(written).find_map(|topic| {
        let own = [("transactional.id", &*plan.name), ("enable.idempotence", "true")];
        let config = settings::producer(&settings::overridden(&adapt(&topic.kafka), own));
        settings::check(config, RDKafkaType::RD_KAFKA_PRODUCER, &plan.secrets).err()
    });
    refusal.map(|error| error.within("exactly_once"))
}

pub(super) fn probe(plan: &Plan) -> Option<ConnectorError> {
    journal::probe(topic_of(plan)?, plan).err().map(|error| error.within(NAME))
}
