//! The Kafka sink: one thread that queues tuples with a producer, and acks them from its delivery reports.
//!
//! A broker refuses a whole batch for one bad record, or for the batch's size. So a refused batch is sent
//! again in halves, with nothing else in flight, and only a record that is refused alone is rejected.

mod content;
mod records;
mod routes;
mod unacked;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

pub use content::{SinkContent, WriteFailures};
use polybolt_connector::Events;
use polybolt_core::{Delivery, SinkEvent, TupleId, push_id};
use polybolt_formats::registry::RegistryError;
use rdkafka::error::RDKafkaErrorCode as Code;
pub use records::RecordEncoder;
use unacked::UnackedDeliveries;

use crate::error::{KafkaError, Result};
use crate::retry::{TopicWait, retry_request, retry_request_with};
use crate::writer::{DeliveryReport, Writer};

/// How long tuples may wait with no delivery report before that is an outage.
const STALL_LIMIT: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_secs(1);

struct ProducerLoop<'a> {
    writer: Writer,
    content: SinkContent,
    events: &'a Events<SinkEvent>,
    unacked: UnackedDeliveries,
    /// Records that the producer has yet to report on.
    in_flight: usize,
    /// Groups to send again, one at a time, each under its first id.
    resend_groups: BTreeMap<TupleId, Vec<TupleId>>,
    /// Whether what is in flight is such a group.
    isolating: bool,
    /// Dead letters that were too large with their content.
    stripped: BTreeSet<TupleId>,
    /// When a tuple was last acked or rejected, or none was waiting.
    last_progress: Instant,
    reports: Vec<DeliveryReport>,
}

/// Writes deliveries until the engine has gone, or something fails for good.
pub fn run(
    mut writer: Writer,
    mut content: SinkContent,
    inbox: &Receiver<Delivery>,
    events: &Events<SinkEvent>,
) -> Result<()> {
    writer.wake_this_thread();
    if writer.has_topic() {
        retry_request(
            writer.health(),
            |timeout| writer.check_own_topic(timeout),
            kafka_outage_handler(events),
        )?;
    }
    content.prepare(&mut registry_outage_handler(events))?;
    events.recovered();
    let mut sink = ProducerLoop {
        writer,
        content,
        events,
        unacked: UnackedDeliveries::default(),
        in_flight: 0,
        resend_groups: BTreeMap::new(),
        isolating: false,
        stripped: BTreeSet::new(),
        last_progress: Instant::now(),
        reports: Vec::new(),
    };
    loop {
        sink.handle_reports()?;
        sink.resend()?;
        let next = if sink.isolating { Err(TryRecvError::Empty) } else { inbox.try_recv() };
        match next {
            Ok(delivery) => sink.send(delivery)?,
            Err(TryRecvError::Disconnected) => return Ok(()),
            Err(TryRecvError::Empty) if sink.unacked.is_empty() => thread::park(),
            Err(TryRecvError::Empty) => {
                sink.report_if_stalled()?;
                thread::park_timeout(TICK);
            }
        }
    }
}

/// Reports each outage of Kafka, and keeps trying.
fn kafka_outage_handler(events: &Events<SinkEvent>) -> impl Fn(Option<&KafkaError>) -> bool {
    |outage| {
        if let Some(error) = outage {
            events.outage(error);
        }
        true
    }
}

/// The same for a schema registry.
fn registry_outage_handler(events: &Events<SinkEvent>) -> impl FnMut(RegistryError) -> Result<()> {
    |outage| {
        events.outage(&outage);
        Ok(())
    }
}

impl ProducerLoop<'_> {
    fn send(&mut self, delivery: Delivery) -> Result<()> {
        let topics = self.content.new_topics(&delivery);
        let topic_wait =
            TopicWait::shared(&topics, |topic, timeout| self.writer.check_topic(topic, timeout));
        for topic in topics {
            let look = |timeout| self.writer.check_topic(&topic, timeout);
            let found = retry_request_with(
                topic_wait,
                self.writer.health(),
                look,
                kafka_outage_handler(self.events),
            );
            self.content.add_topic(topic, found, &mut registry_outage_handler(self.events))?;
            self.events.recovered();
        }
        if self.unacked.is_empty() {
            self.last_progress = Instant::now();
        }
        let tuples = delivery.ids.clone().zip(delivery.tuples());
        let refused = self.content.write(&self.writer, delivery.sender, tuples, |_| false)?;
        self.in_flight += delivery.ids.clone().count() - refused.count();
        self.unacked.add(delivery);
        for (id, why) in refused.invalid {
            self.reject(id, why.to_string());
        }
        self.handle_not_queued(refused.not_queued)
    }

    fn resend(&mut self) -> Result<()> {
        self.isolating = !self.resend_groups.is_empty() || (self.isolating && self.in_flight > 0);
        while self.in_flight == 0 {
            let Some((_, ids)) = self.resend_groups.pop_first() else {
                self.isolating = false;
                break;
            };
            let mut refused = Vec::new();
            for id in ids {
                let Some((sender, tuple)) = self.unacked.get(id) else { continue };
                let one = [(id, tuple)].into_iter();
                let is_stripped = |id| self.stripped.contains(&id);
                let refusal = self.content.write(&self.writer, sender, one, is_stripped)?;
                self.in_flight += 1 - refusal.count();
                for (id, why) in refusal.invalid {
                    self.reject(id, why.to_string());
                }
                refused.extend(refusal.not_queued);
            }
            self.handle_not_queued(refused)?;
        }
        Ok(())
    }

    fn handle_not_queued(&mut self, refused: Vec<(usize, Code)>) -> Result<()> {
        let mut waiting = Vec::new();
        for (id, code) in refused {
            match code {
                Code::QueueFull => waiting.push(id as TupleId),
                Code::MessageSizeTooLarge => self.handle_bad_record(id as TupleId, code)?,
                code if self.is_route_error(code) => self.handle_bad_record(id as TupleId, code)?,
                code => return Err(self.writer.explain(code)),
            }
        }
        match waiting.split_first() {
            // A record that does not fit into an empty queue is larger than the queue.
            Some((&first, rest)) if self.in_flight == 0 => {
                self.queue_resend(rest);
                self.handle_bad_record(first, Code::MessageSizeTooLarge)?;
            }
            _ => self.queue_resend(&waiting),
        }
        Ok(())
    }

    fn queue_resend(&mut self, ids: &[TupleId]) {
        if let Some(&first) = ids.first() {
            self.resend_groups.insert(first, ids.to_vec());
        }
    }

    /// Handles every delivery report that has come, and acks the written tuples in one event.
    fn handle_reports(&mut self) -> Result<()> {
        let mut written = Vec::new();
        let mut reports = std::mem::take(&mut self.reports);
        while self.writer.next_reports(&mut reports) {
            self.in_flight -= reports.len();
            let (mut failed, mut cause) = (Vec::new(), None);
            for &(id, outcome) in &reports {
                match outcome {
                    Ok(_) => written.push(id as TupleId),
                    Err(code) => {
                        failed.push(id as TupleId);
                        cause = Some(code);
                    }
                }
            }
            if let Some(code) = cause {
                self.batch_failed(&failed, code)?;
            }
        }
        self.reports = reports;
        if written.is_empty() {
            return Ok(());
        }
        // Each partition's ids rise already, and this sort merges such runs quickly.
        written.sort();
        let mut ranges = Vec::new();
        for &id in &written {
            push_id(&mut ranges, id);
        }
        for ids in &ranges {
            self.unacked.answer(ids.clone());
        }
        self.stripped.retain(|id| written.binary_search(id).is_err());
        self.last_progress = Instant::now();
        if !self.unacked.is_overdue() {
            self.writer.health().clear();
            self.events.recovered();
        }
        self.events.send(SinkEvent::Durable(ranges));
        Ok(())
    }

    fn batch_failed(&mut self, ids: &[TupleId], code: Code) -> Result<()> {
        match (code, ids) {
            (code, &[id]) if is_record_error(code) => self.handle_bad_record(id, code)?,
            (code, _) if is_record_error(code) => {
                self.last_progress = Instant::now();
                let (first, second) = ids.split_at(ids.len() / 2);
                self.queue_resend(first);
                self.queue_resend(second);
            }
            (code, _) if self.is_route_error(code) => {
                for &id in ids {
                    self.handle_bad_record(id, code)?;
                }
            }
            (code, _) if is_transient(code) => {
                self.events.outage(&self.writer.explain(code));
                self.queue_resend(ids);
            }
            (code, _) => return Err(self.writer.explain(code)),
        }
        Ok(())
    }

    /// Whether the trouble is with a topic that a tuple has named, so that the others can go on.
    fn is_route_error(&self, code: Code) -> bool {
        !self.writer.has_topic()
            && matches!(
                code,
                Code::TopicAuthorizationFailed | Code::UnknownTopic | Code::UnknownTopicOrPartition
            )
    }

    /// Deals with a record that Kafka will never take as it is.
    fn handle_bad_record(&mut self, id: TupleId, code: Code) -> Result<()> {
        self.last_progress = Instant::now();
        let error = self.writer.explain(code);
        if !matches!(self.content, SinkContent::Letters(_)) {
            self.reject(id, error.to_string());
        } else if is_too_large(code) && self.stripped.insert(id) {
            tracing::warn!("{}: a letter goes without its content: {error}", self.events.name);
            self.queue_resend(&[id]);
        } else {
            return Err(error);
        }
        Ok(())
    }

    fn reject(&mut self, id: TupleId, why: String) {
        self.unacked.answer(id..id + 1);
        self.events.send(SinkEvent::Rejected(id, why));
    }

    fn report_if_stalled(&self) -> Result<()> {
        if self.last_progress.elapsed() >= STALL_LIMIT || self.unacked.is_overdue() {
            if let Some(error) = self.writer.fatal_error() {
                return Err(error);
            }
            self.events.outage(&self.writer.health().diagnose());
        }
        Ok(())
    }
}

fn is_too_large(code: Code) -> bool {
    matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)
}

fn is_record_error(code: Code) -> bool {
    is_too_large(code)
        || matches!(
            code,
            Code::InvalidRecord | Code::InvalidDifferentRecord | Code::InvalidTimestamp
        )
}

/// The client retries these itself. It reports them only if the user's properties limit its retries, or a broker
/// throttles.
fn is_transient(code: Code) -> bool {
    matches!(
        code,
        Code::MessageTimedOut
            | Code::OperationTimedOut
            | Code::TimedOutQueue
            | Code::RequestTimedOut
            | Code::BrokerTransportFailure
            | Code::NetworkException
            | Code::NotEnoughReplicas
            | Code::NotEnoughReplicasAfterAppend
            | Code::NotLeaderForPartition
            | Code::LeaderNotAvailable
            | Code::KafkaStorageError
            | Code::PolicyViolation
            | Code::ThrottlingQuotaExceeded
    )
}
