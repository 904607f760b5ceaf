//! A sink with a producer and a thread of its own, which acks tuples from their delivery reports.
//!
//! If its records have keys, the producer stops at the first batch that fails, so that no later record overtakes it.
//! A new producer then takes the [`Backlog`].

use std::sync::mpsc::{Receiver, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

use polybolt_config::Topic;
use polybolt_core::{Delivery, TupleId, push_id};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::backlog::Backlog;
use super::unacked::UnackedDeliveries;
use super::{Queued, TopicSink, is_too_large};
use crate::background_close::close_in_background;
use crate::error::Result;
use crate::pacer::Pacer;
use crate::retry::{Patient, Waiter};
use crate::settings;
use crate::writer::{DeliveryReport, STALL_LIMIT, Writer};

const TICK: Duration = Duration::from_secs(1);
const PURGE_PERIOD: Duration = Duration::from_millis(10);
/// A broker that takes this long to answer is slow.
const GRACE: Duration = Duration::from_millis(25);
const CONNECT_WAIT: Duration = Duration::from_millis(500);

struct DirectSink {
    sink: TopicSink,
    writer: Writer,
    unacked: UnackedDeliveries,
    backlog: Backlog,
    pacer: Pacer,
    /// Whether the broker has refused one of this producer's batches for its size.
    has_large_batches: bool,
    /// When a tuple was last acked or rejected, or none was waiting.
    last_progress: Instant,
    reports: Vec<DeliveryReport>,
}

/// Writes deliveries until the engine has gone, or something fails for good.
pub fn run(mut sink: TopicSink, inbox: &Receiver<Delivery>) -> Result<()> {
    if sink.keeps_order() {
        sink.topic.kafka = settings::keeping_order(&sink.topic.kafka);
    }
    let (writer, events) = (connect(&sink.topic)?, sink.events.clone());
    if writer.has_topic() {
        Patient(&events).retry_request(writer.health(), |wait| writer.check_own_topic(wait))?;
    }
    sink.prepare(&mut Patient(&events))?;
    let mut direct = DirectSink {
        backlog: Backlog::new(sink.keeps_order()),
        pacer: Pacer::new(GRACE + settings::linger(&sink.topic.kafka)),
        sink,
        writer,
        unacked: UnackedDeliveries::default(),
        has_large_batches: false,
        last_progress: Instant::now(),
        reports: Vec::new(),
    };
    loop {
        direct.handle_reports()?;
        direct.resend()?;
        let is_clear = direct.backlog.is_clear();
        match if is_clear { inbox.try_recv() } else { Err(TryRecvError::Empty) } {
            Ok(delivery) => direct.send(delivery)?,
            Err(TryRecvError::Disconnected) => return Ok(()),
            Err(TryRecvError::Empty) if direct.unacked.is_empty() => thread::park(),
            Err(TryRecvError::Empty) => direct.await_reports()?,
        }
    }
}

fn connect(topic: &Topic) -> Result<Writer> {
    let mut writer = Writer::new(topic)?;
    writer.wake_this_thread();
    Ok(writer)
}

impl DirectSink {
    fn send(&mut self, delivery: Delivery) -> Result<()> {
        let (writer, events) = (&self.writer, self.sink.events.clone());
        let look_up = |topic: &str, timeout| writer.check_topic(topic, timeout);
        self.sink.add_topics(&delivery, &mut Patient(&events), writer.health(), look_up)?;
        if self.unacked.is_empty() {
            self.last_progress = Instant::now();
        }
        let tuples = delivery.ids.clone().zip(delivery.tuples());
        let queued = self.sink.queue(writer, self.backlog.is_idle(), delivery.sender, tuples)?;
        self.unacked.add(delivery);
        self.handle_queued(queued)?;
        Ok(())
    }

    fn resend(&mut self) -> Result<()> {
        while let Some(round) = self.backlog.begin_round() {
            if self.has_large_batches || self.writer.has_stopped_at_gap() {
                self.replace_writer()?;
            }
            for _ in 0..round {
                let Some(id) = self.backlog.pop() else { break };
                let Some((sender, tuple)) = self.unacked.get(id) else { continue };
                let (one, is_idle) = ([(id, tuple)].into_iter(), self.backlog.is_idle());
                let queued = self.sink.queue(&self.writer, is_idle, sender, one)?;
                if !self.handle_queued(queued)? {
                    break;
                }
            }
        }
        Ok(())
    }

    fn replace_writer(&mut self) -> Result<()> {
        let kafka = &mut self.sink.topic.kafka;
        // The topic's limit is below the old size, so the new one is never less than half of the limit.
        if std::mem::take(&mut self.has_large_batches) {
            let half = settings::batch_bytes(kafka).div_ceil(2).to_string();
            *kafka = settings::overridden(kafka, [("batch.size", &half)]);
        }
        close_in_background(std::mem::replace(&mut self.writer, connect(&self.sink.topic)?));
        if self.writer.has_topic() {
            // This only makes the producer start sooner. Trouble shows in its reports.
            let _ = self.writer.check_own_topic(CONNECT_WAIT);
        }
        // Only an empty queue wakes this thread, and the new client has logged to it already.
        self.handle_reports()
    }

    /// Returns false if the producer takes no more for now.
    fn handle_queued(&mut self, queued: Queued) -> Result<bool> {
        let Queued { taken, invalid, refused, mut waiting } = queued;
        self.backlog.sent(taken);
        for (id, why) in invalid {
            self.unacked.answer(id..id + 1);
            self.sink.reject(id, &why);
        }
        for (id, code) in refused {
            if is_too_large(code) || self.is_route_error(code) {
                self.handle_bad_record(id, code)?;
            } else if self.is_behind_gap(code) {
                waiting.push(id);
            } else {
                return Err(self.writer.explain(code));
            }
        }
        waiting.iter().for_each(|&id| self.backlog.put_back(id));
        Ok(waiting.is_empty())
    }

    /// Handles every delivery report that has come, and acks the written tuples in one event.
    fn handle_reports(&mut self) -> Result<()> {
        let mut written = Vec::new();
        let mut reports = std::mem::take(&mut self.reports);
        let held = self.backlog.in_flight();
        while self.writer.next_reports(&mut reports) {
            self.backlog.answered(reports.len());
            reports.retain(|&DeliveryReport { id, partition, outcome }| {
                if outcome.is_ok() && self.backlog.accepts(id as TupleId, partition) {
                    written.push(id as TupleId);
                }
                outcome.is_err()
            });
            self.handle_failed_batch(&reports)?;
        }
        self.reports = reports;
        if self.backlog.in_flight() < held {
            self.pacer.answered(Instant::now(), self.backlog.in_flight());
            self.writer.set_paused(false);
        }
        if written.is_empty() {
            return Ok(());
        }
        // Each partition's ids rise already, and this sort merges such runs quickly.
        written.sort();
        let mut ranges = Vec::new();
        for id in written {
            push_id(&mut ranges, id);
        }
        for ids in &ranges {
            self.unacked.answer(ids.clone());
        }
        self.last_progress = Instant::now();
        if !self.unacked.is_overdue() {
            self.writer.health().clear();
            self.sink.events.recovered();
        }
        self.sink.ack(ranges);
        Ok(())
    }

    fn handle_failed_batch(&mut self, batch: &[DeliveryReport]) -> Result<()> {
        // A broker may say which records it objects to.
        let is_bystander = |code| code == Code::InvalidDifferentRecord;
        let names_culprits =
            batch.len() == 1 || batch.iter().any(|report| report.outcome.is_err_and(is_bystander));
        for &DeliveryReport { id, partition, outcome } in batch {
            let (id, Err(code)) = (id as TupleId, outcome) else { continue };
            if self.is_route_error(code) || (self.sink.is_record_error(code) && names_culprits) {
                self.backlog.rejected();
                self.handle_bad_record(id, code)?;
                continue;
            }
            if self.sink.is_record_error(code) {
                self.last_progress = Instant::now();
                self.has_large_batches |= is_too_large(code);
                self.backlog.narrow(batch.len());
            } else if is_transient(code) {
                self.sink.events.outage(&self.writer.explain(code));
            } else if !is_bystander(code) && !self.is_behind_gap(code) {
                return Err(self.writer.explain(code));
            }
            self.backlog.failed(id, partition);
        }
        Ok(())
    }

    /// Whether a record has failed only because the producer stopped at an earlier one.
    fn is_behind_gap(&self, code: Code) -> bool {
        matches!(
            code,
            Code::Fatal
                | Code::GaplessGuarantee
                | Code::PurgeQueue
                | Code::PurgeInflight
                | Code::OutOfOrderSequenceNumber
                | Code::UnknownProducerId
                | Code::Retry
        ) && self.writer.has_stopped_at_gap()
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
        if self.sink.strip(id, code, &error) {
            self.backlog.put_back(id);
        } else if self.sink.holds_letters() {
            return Err(error);
        } else {
            self.unacked.answer(id..id + 1);
            self.sink.reject(id, &error);
        }
        Ok(())
    }

    fn await_reports(&mut self) -> Result<()> {
        if self.last_progress.elapsed() >= STALL_LIMIT || self.unacked.is_overdue() {
            if let Some(error) = self.writer.fatal_error() {
                return Err(error);
            }
            self.sink.events.outage(&self.writer.health().diagnose());
        }
        let has_stopped = self.writer.has_stopped_at_gap();
        if has_stopped {
            // It puts the batches that were on their way back in its queue, and would keep them there for ever.
            self.writer.purge_queue();
        }
        let mut wait = if has_stopped { PURGE_PERIOD } else { TICK };
        if !self.backlog.is_idle() {
            wait = wait.min(self.pacer.advance(Instant::now()));
            self.writer.set_paused(self.pacer.is_paused());
        }
        thread::park_timeout(wait);
        Ok(())
    }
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
