//! The Kafka sink: one thread that queues tuples with a producer, and acks them from its delivery reports.
//!
//! A broker refuses a whole batch for one bad record, or for the batch's size. So a refused batch is sent
//! again in halves, with nothing else in flight, and only a record that is refused alone is rejected.

mod content;
mod records;
mod routes;
mod unanswered;

use std::collections::{BTreeMap, BTreeSet};
use std::sync::mpsc::{Receiver, TryRecvError};
use std::thread;
use std::time::{Duration, Instant};

pub use content::{Content, Refusals};
use polybolt_connector::Events;
use polybolt_core::{Delivery, SinkEvent, TupleId, push_id};
use polybolt_formats::registry::RegistryError;
use rdkafka::error::RDKafkaErrorCode as Code;
pub use records::Records;
use unanswered::Unanswered;

use crate::error::{KafkaError, Result};
use crate::patience::{Grace, persist, persist_within};
use crate::writer::{Report, Writer};

/// How long tuples may wait with no answer before that is an outage.
const SILENCE: Duration = Duration::from_secs(3);
const TICK: Duration = Duration::from_secs(1);

struct ProducerLoop<'a> {
    writer: Writer,
    content: Content,
    events: &'a Events<SinkEvent>,
    unanswered: Unanswered,
    /// Records that the producer has yet to report on.
    in_flight: usize,
    /// Groups to send again, one at a time, each under its first id.
    again: BTreeMap<TupleId, Vec<TupleId>>,
    /// Whether what is in flight is such a group.
    isolating: bool,
    /// Dead letters that were too large with their content.
    abridged: BTreeSet<TupleId>,
    /// When a tuple was last answered, or there was none to answer.
    answered_at: Instant,
    reports: Vec<Report>,
}

/// Writes deliveries until the engine has gone, or something fails for good.
pub fn run(
    mut writer: Writer,
    mut content: Content,
    inbox: &Receiver<Delivery>,
    events: &Events<SinkEvent>,
) -> Result<()> {
    writer.wake_this_thread();
    if writer.has_topic() {
        persist(writer.health(), |timeout| writer.look_up(timeout), reporting(events))?;
    }
    content.prepare(&mut waiting(events))?;
    events.recovered();
    let mut sink = ProducerLoop {
        writer,
        content,
        events,
        unanswered: Unanswered::default(),
        in_flight: 0,
        again: BTreeMap::new(),
        isolating: false,
        abridged: BTreeSet::new(),
        answered_at: Instant::now(),
        reports: Vec::new(),
    };
    loop {
        sink.collect()?;
        sink.send_again()?;
        let next = if sink.isolating { Err(TryRecvError::Empty) } else { inbox.try_recv() };
        match next {
            Ok(delivery) => sink.send(delivery)?,
            Err(TryRecvError::Disconnected) => return Ok(()),
            Err(TryRecvError::Empty) if sink.unanswered.is_empty() => thread::park(),
            Err(TryRecvError::Empty) => {
                sink.mind_silence()?;
                thread::park_timeout(TICK);
            }
        }
    }
}

/// Reports each outage of Kafka, and goes on.
fn reporting(events: &Events<SinkEvent>) -> impl Fn(Option<&KafkaError>) -> bool {
    |outage| {
        outage.inspect(|error| events.outage(error));
        true
    }
}

/// The same for a schema registry.
fn waiting(events: &Events<SinkEvent>) -> impl FnMut(RegistryError) -> Result<()> {
    |outage| {
        events.outage(&outage);
        Ok(())
    }
}

impl ProducerLoop<'_> {
    fn send(&mut self, delivery: Delivery) -> Result<()> {
        let topics = self.content.new_topics(&delivery);
        let grace = Grace::shared(&topics, |topic, timeout| self.writer.look_for(topic, timeout));
        for topic in topics {
            let look = |timeout| self.writer.look_for(&topic, timeout);
            let found = persist_within(grace, self.writer.health(), look, reporting(self.events));
            self.content.admit(topic, found, &mut waiting(self.events))?;
            self.events.recovered();
        }
        if self.unanswered.is_empty() {
            self.answered_at = Instant::now();
        }
        let tuples = delivery.ids.clone().zip(delivery.tuples());
        let refused = self.content.write(&self.writer, delivery.sender, tuples, |_| false)?;
        self.in_flight += delivery.ids.clone().count() - refused.count();
        self.unanswered.add(delivery);
        refused.unfit.into_iter().for_each(|(id, why)| self.reject(id, why));
        self.not_taken(refused.untaken)
    }

    fn send_again(&mut self) -> Result<()> {
        self.isolating = !self.again.is_empty() || (self.isolating && self.in_flight > 0);
        while self.in_flight == 0 {
            let Some((_, ids)) = self.again.pop_first() else {
                self.isolating = false;
                break;
            };
            let mut refused = Vec::new();
            for id in ids {
                let Some((sender, tuple)) = self.unanswered.get(id) else { continue };
                let (one, is_abridged) =
                    ([(id, tuple)].into_iter(), |id| self.abridged.contains(&id));
                let refusal = self.content.write(&self.writer, sender, one, is_abridged)?;
                self.in_flight += 1 - refusal.count();
                refusal.unfit.into_iter().for_each(|(id, why)| self.reject(id, why));
                refused.extend(refusal.untaken);
            }
            self.not_taken(refused)?;
        }
        Ok(())
    }

    fn not_taken(&mut self, refused: Vec<(usize, Code)>) -> Result<()> {
        let mut waiting = Vec::new();
        for (id, code) in refused {
            match code {
                Code::QueueFull => waiting.push(id as TupleId),
                Code::MessageSizeTooLarge => self.refuse(id as TupleId, code)?,
                code if self.blames_a_route(code) => self.refuse(id as TupleId, code)?,
                code => return Err(self.writer.explain(code)),
            }
        }
        match waiting.split_first() {
            // What finds an empty queue full is larger than the queue.
            Some((&first, rest)) if self.in_flight == 0 => {
                self.send_later(rest);
                self.refuse(first, Code::MessageSizeTooLarge)?;
            }
            _ => self.send_later(&waiting),
        }
        Ok(())
    }

    fn send_later(&mut self, ids: &[TupleId]) {
        if let Some(&first) = ids.first() {
            self.again.insert(first, ids.to_vec());
        }
    }

    /// Answers for all that has been reported, in one event.
    fn collect(&mut self) -> Result<()> {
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
        written.iter().for_each(|&id| push_id(&mut ranges, id));
        ranges.iter().for_each(|ids| self.unanswered.answer(ids.clone()));
        self.abridged.retain(|id| written.binary_search(id).is_err());
        self.answered_at = Instant::now();
        if !self.unanswered.is_overdue() {
            self.writer.health().clear();
            self.events.recovered();
        }
        self.events.send(SinkEvent::Durable(ranges));
        Ok(())
    }

    fn batch_failed(&mut self, ids: &[TupleId], code: Code) -> Result<()> {
        match (code, ids) {
            (code, &[id]) if blames_a_record(code) => self.refuse(id, code)?,
            (code, _) if blames_a_record(code) => {
                self.answered_at = Instant::now();
                let (first, second) = ids.split_at(ids.len() / 2);
                self.send_later(first);
                self.send_later(second);
            }
            (code, _) if self.blames_a_route(code) => {
                ids.iter().try_for_each(|&id| self.refuse(id, code))?;
            }
            (code, _) if may_pass(code) => {
                self.events.outage(&self.writer.explain(code));
                self.send_later(ids);
            }
            (code, _) => return Err(self.writer.explain(code)),
        }
        Ok(())
    }

    /// Whether the trouble is with a topic that a tuple has named, so that the others can go on.
    fn blames_a_route(&self, code: Code) -> bool {
        !self.writer.has_topic()
            && matches!(
                code,
                Code::TopicAuthorizationFailed | Code::UnknownTopic | Code::UnknownTopicOrPartition
            )
    }

    /// Deals with a record that Kafka will never take as it is.
    fn refuse(&mut self, id: TupleId, code: Code) -> Result<()> {
        self.answered_at = Instant::now();
        let error = self.writer.explain(code);
        if !matches!(self.content, Content::Letters(_)) {
            self.reject(id, error.to_string());
        } else if is_too_large(code) && self.abridged.insert(id) {
            tracing::warn!("{}: a letter goes without its content: {error}", self.events.name);
            self.send_later(&[id]);
        } else {
            return Err(error);
        }
        Ok(())
    }

    fn reject(&mut self, id: TupleId, why: String) {
        self.unanswered.answer(id..id + 1);
        self.events.send(SinkEvent::Rejected(id, why));
    }

    fn mind_silence(&self) -> Result<()> {
        if self.answered_at.elapsed() >= SILENCE || self.unanswered.is_overdue() {
            self.writer.death().map_or(Ok(()), Err)?;
            self.events.outage(&self.writer.health().silence());
        }
        Ok(())
    }
}

fn is_too_large(code: Code) -> bool {
    matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)
}

fn blames_a_record(code: Code) -> bool {
    is_too_large(code)
        || matches!(
            code,
            Code::InvalidRecord | Code::InvalidDifferentRecord | Code::InvalidTimestamp
        )
}

/// What the client reports only when the user's properties limit its own retries, or a broker throttles.
fn may_pass(code: Code) -> bool {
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
