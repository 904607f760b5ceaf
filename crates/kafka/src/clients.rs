//! Makes the Kafka sources, sinks, journal and election of one run.

use std::sync::Arc;

use polybolt_config::{
    Fingerprint, HopConfig, Kafka, RecordShape, Start, Subscription, Topic, Topology,
};
use polybolt_connector::{
    Clock, Events, JournalOffsets, RunOptions, Sink, SinkHandle, Source, SourceHandle, Worker,
};
use polybolt_core::{ComponentId, JournalEvent, SinkEvent, SourceEvent};
use polybolt_formats::decode::Batcher;
use polybolt_formats::rows::Layouts;

use crate::check::check_settings_as;
use crate::election::{ElectionGroup, LeaderElection};
use crate::error::{KafkaError, Result};
use crate::local::LocalBroker;
use crate::member::Member;
use crate::sink::{self, RecordEncoder, SinkContent, TopicSink};
use crate::source::{self, ConsumerSpec, End};
use crate::transactions::{JournalHandle, Participants};
use crate::{fingerprint, hop, journal};

/// What the Kafka clients of one run share. It must outlive them.
pub struct Clients {
    topology: Arc<Topology>,
    options: RunOptions,
    clock: Clock,
    local: Option<LocalBroker>,
    /// Set under `exactly_once`.
    participants: Option<Participants>,
}

impl Clients {
    /// Starts the local broker and its feeds if asked, and checks the Kafka properties.
    pub fn open(topology: Arc<Topology>, options: RunOptions, clock: Clock) -> Result<Self> {
        let local =
            options.local.then(|| LocalBroker::start(&topology, &options.feeds)).transpose()?;
        let participants = topology.plan.exactly_once.is_some().then(Participants::default);
        let clients = Self { topology, options, clock, local, participants };
        let errors = check_settings_as(&clients.topology, |kafka| clients.cluster(kafka));
        errors.into_iter().next().map_or(Ok(clients), Err)
    }

    /// A spout that reads topics.
    pub fn source(
        &self,
        id: ComponentId,
        subscription: &Subscription,
        batcher: Batcher,
    ) -> KafkaSource<'_> {
        let subscription = match &self.local {
            Some(local) => local.redirect_spout(id, subscription),
            None => self.with_fingerprint(subscription),
        };
        let RunOptions { until_end, redrive, .. } = self.options;
        let end = match self.local.as_ref().and_then(|local| local.feeds.clone()) {
            Some(feeds) if !redrive => End::Fed(feeds, id),
            _ if until_end || redrive => End::Present,
            _ => End::Never,
        };
        let spec = ConsumerSpec {
            journal: (self.participants.as_ref())
                .map(|all| (all.add_source(id, Some(&subscription)), all.lineage(id))),
            subscription,
            end,
            redrive,
            batcher,
            clock: self.clock,
            awaits_lead: self.electing_spout().is_some(),
            hop: self.topology.hop_read_by(id).filter(|_| !redrive).cloned(),
        };
        KafkaSource { clients: self, spec }
    }

    /// A spout that reads its own dead letters from `topic`, in a redrive.
    pub fn redrive_source(
        &self,
        id: ComponentId,
        topic: &Topic,
        batcher: Batcher,
    ) -> KafkaSource<'_> {
        let letters = Subscription {
            kafka: topic.kafka.clone(),
            topics: vec![topic.name.clone()],
            group: redrive_group(&self.topology, id),
            start: Start::Earliest,
            // Expired letters are gone for good, and `seek` does not move this group.
            reset_out_of_range: true,
        };
        self.source(id, &letters, batcher)
    }

    /// Under `exactly_once`, the journal's offsets for a spout that reads no topic.
    pub fn journal_offsets(&self, spout: ComponentId) -> Option<JournalOffsets> {
        self.participants.as_ref().map(|all| all.add_source(spout, None))
    }

    /// A sink that writes a record for each tuple.
    pub fn sink(&self, id: ComponentId, topic: &Topic, record: &RecordShape) -> KafkaSink<'_> {
        let records =
            RecordEncoder::new(Layouts::new(&self.topology.plan, id), &topic.name, record);
        self.sink_of(topic, SinkContent::Tuples(Box::new(records)))
    }

    /// The sink of a spout's dead letters.
    pub fn letter_sink(&self, topic: &Topic, spout: &str) -> KafkaSink<'_> {
        self.sink_of(topic, SinkContent::Letters(spout.to_owned()))
    }

    /// The writer of a repartition topic.
    pub fn hop_sink(&self, hop: &HopConfig) -> impl Sink<Error = KafkaError> + use<> {
        hop::HopSink { hop: hop.clone() }
    }

    /// Starts the journal if the topology has one. Every source and sink must have been started.
    pub fn start_journal(
        &self,
        events: impl Fn(JournalEvent) + Send + Sync + 'static,
    ) -> Result<Option<JournalHandle>> {
        let Some(participants) = &self.participants else { return Ok(None) };
        participants
            .start_journal(&self.topology, self.local.as_ref(), &self.options, events)
            .map(Some)
    }

    /// Enters the election, if only one host may be active. Its errors are reported as the first Kafka spout's.
    ///
    /// `on_change` is called whenever the leader may have changed.
    pub fn enter_election(
        &self,
        events: impl Fn(ComponentId, SourceEvent) + Send + Sync + 'static,
        on_change: impl Fn() + Send + 'static,
    ) -> Result<Option<LeaderElection>> {
        let Some((spout, Subscription { kafka, group, topics, .. })) = self.electing_spout() else {
            return Ok(None);
        };
        let election_group = ElectionGroup {
            kafka: fingerprint::with_fingerprint(kafka, Fingerprint::of(&self.topology)),
            group: format!("{group}-standby"),
            topics: topics.clone(),
            topics_exist: false,
        };
        let events = Events::new(self.topology.name_of(spout), move |event| events(spout, event));
        let election = LeaderElection::enter(election_group, events.clone(), move |failure| {
            if let Some(error) = failure {
                events.fail(&error);
            }
            on_change();
        });
        election.map(Some)
    }

    fn sink_of(&self, topic: &Topic, content: SinkContent) -> KafkaSink<'_> {
        let topic = Topic { kafka: self.cluster(&topic.kafka), name: topic.name.clone() };
        KafkaSink { clients: self, topic, content }
    }

    fn cluster(&self, kafka: &Kafka) -> Kafka {
        self.local.as_ref().map_or_else(|| kafka.clone(), |local| local.redirect(kafka))
    }

    /// The Kafka spout whose name comes first, if there is to be an election.
    fn electing_spout(&self) -> Option<(ComponentId, &Subscription)> {
        let first = self.topology.subscriptions().min_by_key(|&(id, _)| self.topology.name_of(id));
        first.filter(|_| self.shares_groups() && self.topology.plan.needs_one_host())
    }

    /// Adds the topology's fingerprint to the client id. An id that the user chose is left alone, since quotas may
    /// depend on it.
    fn with_fingerprint(&self, subscription: &Subscription) -> Subscription {
        let mut subscription = subscription.clone();
        if self.shares_groups()
            && !subscription.kafka.properties.contains_key(fingerprint::CLIENT_ID)
        {
            subscription.kafka =
                fingerprint::with_fingerprint(&subscription.kafka, Fingerprint::of(&self.topology));
        }
        subscription
    }

    /// Whether other hosts may be in this run's groups.
    fn shares_groups(&self) -> bool {
        !self.options.local && !self.options.redrive
    }
}

/// A source that reads topics.
pub struct KafkaSource<'a> {
    clients: &'a Clients,
    spec: ConsumerSpec,
}

impl Source for KafkaSource<'_> {
    type Error = KafkaError;

    fn start(self, events: Arc<Events<SourceEvent>>) -> Result<SourceHandle> {
        let Self { clients, spec } = self;
        let Subscription { kafka, group, .. } = &spec.subscription;
        let member = Member::new(kafka, Some(group))?;
        let broker = clients.local.as_ref().map(LocalBroker::hold);
        Ok(SourceHandle::spawn("kafka source", move |inbox| {
            source::run(member, spec, inbox, events);
            drop(broker);
        })?)
    }
}

/// A sink that writes to Kafka. Under `exactly_once` it writes in the journal's transactions.
pub struct KafkaSink<'a> {
    clients: &'a Clients,
    topic: Topic,
    content: SinkContent,
}

impl Sink for KafkaSink<'_> {
    type Error = KafkaError;

    fn start(self, events: Arc<Events<SinkEvent>>) -> Result<SinkHandle> {
        let Self { clients, topic, content } = self;
        let sink = TopicSink::new(topic, content, events.clone());
        if let Some(participants) = &clients.participants {
            return Ok(participants.add_sink(journal::TransactionalSink::new(sink)));
        }
        let broker = clients.local.as_ref().map(LocalBroker::hold);
        let worker = Worker::spawn("kafka sink", move |inbox| {
            if let Err(error) = sink::run(sink, &inbox) {
                events.fail(&error);
            }
            drop(broker);
        })?;
        Ok(worker.into())
    }
}

/// Each spout needs a group of its own, because it skips the dead letters of the other spouts.
fn redrive_group(topology: &Topology, spout: ComponentId) -> String {
    let groups = topology.subscriptions().map(|(id, subscription)| (id, &subscription.group));
    let (own, others): (Vec<_>, Vec<_>) = groups.partition(|&(id, _)| id == spout);
    let name = topology.name_of(spout);
    match own.first() {
        None => format!("{}-{name}-redrive", topology.plan.name),
        Some((_, group)) if others.iter().any(|(_, other)| other == group) => {
            format!("{group}-{name}-redrive")
        }
        Some((_, group)) => format!("{group}-redrive"),
    }
}
