//! A producer, and the topic that its records go to unless they name their own.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use polybolt_config::Topic;
use polybolt_connector::lock;
use polybolt_formats::record::Headers;
use rdkafka::config::RDKafkaLogLevel;
use rdkafka::error::{KafkaError as ClientError, RDKafkaErrorCode as Code};
use rdkafka::message::{DeliveryResult, Header, OwnedHeaders};
use rdkafka::producer::{BaseProducer, BaseRecord, Producer, ProducerContext, PurgeConfig};
use rdkafka::{ClientContext, Message};

use crate::error::{ClientFailure, KafkaError, Result};
use crate::error_text::{is_connection_failure, was_connected};
use crate::health::{Health, code_of};
use crate::native::{ANY_PARTITION, ClientQueue, OAuthHandle, Outgoing, Pause, TopicWriter};
use crate::oauth::{self, TokenRegistration};
use crate::offsets::partitions_of;
use crate::partition_counts::PartitionCounts;
use crate::settings;

/// How long records may wait with no answer before that is an outage.
pub const STALL_LIMIT: Duration = Duration::from_secs(3);

/// What became of a record.
#[derive(Debug, Clone, Copy)]
pub struct DeliveryReport {
    pub id: usize,
    pub partition: i32,
    /// Its offset, or why it has none.
    pub outcome: Result<i64, Code>,
}

pub(super) struct DeliveryContext {
    pub health: Health,
    reports: Mutex<Vec<DeliveryReport>>,
    broken_connections: AtomicU64,
}

impl ClientContext for DeliveryContext {
    fn log(&self, level: RDKafkaLogLevel, facility: &str, line: &str) {
        if !matches!(level, RDKafkaLogLevel::Debug) {
            return self.health.handle_log(facility, line);
        }
        // These include the connections that the client closes on purpose, which explain no outage.
        tracing::debug!("librdkafka: {facility} {line}");
        if is_connection_failure(facility) && was_connected(line) {
            self.broken_connections.fetch_add(1, Ordering::Relaxed);
        }
    }

    fn error(&self, error: ClientError, reason: &str) {
        self.health.handle_error(&error, reason);
    }
}

impl ProducerContext for DeliveryContext {
    type DeliveryOpaque = usize;

    fn delivery(&self, result: &DeliveryResult<'_>, id: usize) {
        let (message, outcome) = match result {
            Ok(message) => (message, Ok(message.offset())),
            Err((error, message)) => (message, Err(code_of(error))),
        };
        lock(&self.reports).push(DeliveryReport { id, partition: message.partition(), outcome });
    }
}

/// Takes records: a real producer, or a check of what one would accept.
pub trait Produce {
    /// Returns the records that were not queued. They get no delivery report.
    fn write<'a>(&self, records: impl Iterator<Item = Outgoing<'a>>) -> Vec<(usize, Code)>;

    fn write_with(&self, record: Outgoing<'_>, extras: Extras<'_>) -> Result<(), Code>;
}

/// What a record may have besides its key and value.
#[derive(Default, Clone, Copy)]
pub struct Extras<'a> {
    pub headers: Headers<'a>,
    pub topic: Option<&'a str>,
    pub timestamp_ms: Option<i64>,
}

pub struct Writer {
    _tokens: Option<TokenRegistration>,
    main: ClientQueue,
    /// Absent if every record names its topic.
    writer: Option<TopicWriter>,
    pub(super) producer: Arc<BaseProducer<DeliveryContext>>,
    topic: String,
    /// Reports that came while a topic was being looked up.
    buffered_reports: RefCell<VecDeque<Vec<DeliveryReport>>>,
    partitions: Arc<PartitionCounts>,
    pause: Option<Pause>,
}

impl Writer {
    pub fn new(Topic { kafka, name }: &Topic) -> Result<Self> {
        let health = Health::new(&kafka.brokers);
        let context = DeliveryContext {
            health,
            reports: Mutex::default(),
            broken_connections: AtomicU64::new(0),
        };
        let producer = settings::producer(kafka).create_with_context(context);
        let producer: Arc<BaseProducer<DeliveryContext>> =
            Arc::new(producer.map_err(settings::creation_error)?);
        let oauth_handle = OAuthHandle::new(&producer, Producer::client);
        let _tokens = oauth::register(kafka, &producer.context().health, oauth_handle)?;
        let partitions = Arc::new(PartitionCounts::start(&producer)?);
        Ok(Self { _tokens, ..Self::of(producer, partitions, name)? })
    }

    /// A writer to another topic through the same producer. It must not outlive this one.
    pub(super) fn for_topic(&self, topic: &str) -> Result<Self> {
        Self::of(self.producer.clone(), self.partitions.clone(), topic)
    }

    fn of(
        producer: Arc<BaseProducer<DeliveryContext>>,
        partitions: Arc<PartitionCounts>,
        name: &str,
    ) -> Result<Self> {
        let writer = (!name.is_empty())
            .then(|| TopicWriter::new(&producer, name))
            .transpose()
            .map_err(|code| producer.context().health.explain(&format!("write to {name}"), code))?;
        partitions.add(name);
        let main = ClientQueue::of_producer(&producer);
        Ok(Self {
            _tokens: None,
            main,
            writer,
            producer,
            topic: name.to_owned(),
            buffered_reports: RefCell::default(),
            partitions,
            pause: None,
        })
    }

    pub(super) fn health(&self) -> &Health {
        &self.producer.context().health
    }

    pub(super) fn wake_this_thread(&mut self) {
        self.main.wake_this_thread();
    }

    pub(super) fn has_topic(&self) -> bool {
        self.writer.is_some()
    }

    /// Like [`Produce::write`], to one partition.
    pub(super) fn write_to<'a>(
        &self,
        partition: i32,
        records: impl Iterator<Item = Outgoing<'a>>,
    ) -> Vec<(usize, Code)> {
        match &self.writer {
            Some(writer) => writer.write(partition, records),
            None => records.map(|record| (record.id, Code::InvalidTopic)).collect(),
        }
    }

    /// Checks that the writer's own topic exists.
    pub(super) fn check_own_topic(&self, timeout: Duration) -> Result<()> {
        // Ask twice. An idempotent producer requests its id when a broker of the cluster sends it metadata, or else
        // after half a second. The first answer may come from a bootstrap address, which does not count.
        self.check_topic(&self.topic, timeout)?;
        self.check_topic(&self.topic, timeout)
    }

    /// Checks that a topic exists. Reports that come meanwhile are kept for [`next_reports`](Self::next_reports).
    pub(super) fn check_topic(&self, topic: &str, timeout: Duration) -> Result<()> {
        let serve = || {
            let mut reports = Vec::new();
            while self.poll(&mut reports) {
                if !reports.is_empty() {
                    self.buffered_reports.borrow_mut().push_back(std::mem::take(&mut reports));
                }
            }
        };
        partitions_of(&self.producer, Producer::client, self.health(), topic, timeout, serve)?;
        Ok(())
    }

    /// Serves one event, and returns false if none was waiting.
    ///
    /// `reports` is replaced by the reports of one batch as the broker saw it, or by none.
    pub(super) fn next_reports(&self, reports: &mut Vec<DeliveryReport>) -> bool {
        if let Some(buffered_reports) = self.buffered_reports.borrow_mut().pop_front() {
            *reports = buffered_reports;
            return true;
        }
        self.poll(reports)
    }

    fn poll(&self, reports: &mut Vec<DeliveryReport>) -> bool {
        reports.clear();
        if self.main.is_empty() {
            return false;
        }
        self.producer.poll(Duration::ZERO);
        std::mem::swap(reports, &mut lock(&self.producer.context().reports));
        true
    }

    /// Stops the producer from sending, or lets it go on. See [`Pacer`](crate::pacer::Pacer).
    pub(super) fn set_paused(&mut self, is_paused: bool) {
        if is_paused != self.pause.is_some() {
            self.pause = is_paused.then(|| Pause::new(&self.producer, self.partitions.list()));
        }
    }

    /// How many connections have failed while in use, as far as the client has been served.
    ///
    /// Only `debug: broker` shows them all, and without it none is counted.
    pub(super) fn broken_connections(&self) -> u64 {
        self.producer.context().broken_connections.load(Ordering::Relaxed)
    }

    /// Whether the producer has stopped at a failed batch, so that no later record overtakes it.
    pub(super) fn has_stopped_at_gap(&self) -> bool {
        matches!(self.producer.client().fatal_error(), Some((Code::GaplessGuarantee, _)))
    }

    /// Has the client fail the records that it has yet to send.
    pub(super) fn purge_queue(&self) {
        self.producer.purge(PurgeConfig::default().queue().non_blocking());
    }

    /// The producer's fatal error, unless it is a [gap](Self::has_stopped_at_gap), which a new producer cures.
    pub(super) fn fatal_error(&self) -> Option<KafkaError> {
        let (code, reason) = self.producer.client().fatal_error()?;
        (code != Code::GaplessGuarantee).then(|| ClientFailure::Fatal { code, reason }.into())
    }

    pub(super) fn explain(&self, code: Code) -> KafkaError {
        let topic = if self.has_topic() { &self.topic } else { "that a tuple names" };
        self.fatal_error().unwrap_or_else(|| match code {
            Code::UnknownTopic | Code::UnknownTopicOrPartition => self.health().missing(topic),
            code if self.has_topic() => self.health().explain(&format!("write to {topic}"), code),
            code => self.health().explain(&format!("write to the topic {topic}"), code),
        })
    }
}

impl Produce for Writer {
    fn write<'a>(&self, records: impl Iterator<Item = Outgoing<'a>>) -> Vec<(usize, Code)> {
        self.write_to(ANY_PARTITION, records)
    }

    fn write_with(&self, record: Outgoing<'_>, extras: Extras<'_>) -> Result<(), Code> {
        let add = |all: OwnedHeaders, (key, value)| all.insert(Header::<&[u8]> { key, value });
        if let Some(topic) = extras.topic {
            self.partitions.add(topic);
        }
        let has_headers = !extras.headers.0.is_empty();
        let record = BaseRecord {
            key: record.key,
            payload: record.value,
            headers: has_headers.then(|| extras.headers.iter().fold(OwnedHeaders::new(), add)),
            timestamp: extras.timestamp_ms,
            ..BaseRecord::with_opaque_to(extras.topic.unwrap_or(&self.topic), record.id)
        };
        self.producer.send(record).map_err(|(error, _)| code_of(&error))
    }
}
