//! The Kafka sink: it finds the topics that tuples name, queues their records in order, and answers the engine.
//!
//! A sink writes [directly](direct), or in the journal's transactions. That decides whose producer takes the records,
//! and when they are acked.

mod backlog;
mod content;
mod direct;
mod records;
mod routes;
mod unacked;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::fmt::Display;
use std::ops::Range;
use std::sync::Arc;
use std::time::Duration;

pub use content::SinkContent;
use content::WriteFailures;
pub use direct::run;
use polybolt_config::Topic;
use polybolt_connector::Events;
use polybolt_core::{Delivery, Sender, SinkEvent, TupleId};
use polybolt_formats::registry::RegistryError;
use rdkafka::error::RDKafkaErrorCode as Code;
pub use records::RecordEncoder;

use crate::error::{Result, TupleError};
use crate::health::Health;
use crate::native::Outgoing;
use crate::retry::{TopicWait, Waiter};
use crate::writer::{Extras, Produce};

/// One Kafka sink, hop, or topic of dead letters.
pub struct TopicSink {
    pub topic: Topic,
    pub events: Arc<Events<SinkEvent>>,
    content: SinkContent,
    /// Dead letters that were too large with their content.
    stripped: BTreeSet<TupleId>,
}

/// What became of the tuples that were offered to a producer. Each list is in the tuples' order.
#[derive(Default)]
pub struct Queued {
    /// How many the producer took.
    pub taken: usize,
    /// Those that can never become a record.
    pub invalid: Vec<(TupleId, TupleError)>,
    /// Those whose records the producer refused.
    pub refused: Vec<(TupleId, Code)>,
    /// Those that found its queue full. None after the first of them was taken.
    pub waiting: Vec<TupleId>,
}

impl TopicSink {
    pub fn new(topic: Topic, content: SinkContent, events: Arc<Events<SinkEvent>>) -> Self {
        Self { topic, events, content, stripped: BTreeSet::new() }
    }

    pub fn holds_letters(&self) -> bool {
        matches!(self.content, SinkContent::Letters(_))
    }

    /// Whether a broker's refusal blames the record. A timestamp that no tuple gave is the fault of the host's clock.
    fn is_record_error(&self, code: Code) -> bool {
        match (code, &self.content) {
            (Code::InvalidTimestamp, SinkContent::Tuples(records)) => records.has_timestamp(),
            _ => is_too_large(code) || code == Code::InvalidRecord,
        }
    }

    /// Whether its records have keys whose order matters.
    fn keeps_order(&self) -> bool {
        match &self.content {
            SinkContent::Tuples(records) => records.has_key(),
            SinkContent::Letters(_) => false,
            SinkContent::Hop => true,
        }
    }

    /// Gets the schemas to write with.
    pub fn prepare(&mut self, waiter: &mut impl Waiter) -> Result<()> {
        self.content.prepare(&mut registry_outage_handler(&self.events, waiter))?;
        self.events.recovered();
        Ok(())
    }

    /// Looks up each topic that these tuples are the first to name, and gets its schemas.
    pub fn add_topics(
        &mut self,
        delivery: &Delivery,
        waiter: &mut impl Waiter,
        health: &Health,
        mut look_up: impl FnMut(&str, Duration) -> Result<()>,
    ) -> Result<()> {
        let topics = self.content.new_topics(delivery);
        let wait = TopicWait::shared(&topics, &mut look_up);
        for topic in topics {
            let found = waiter.retry_request_with(wait, health, |timeout| look_up(&topic, timeout));
            let mut on_outage = registry_outage_handler(&self.events, waiter);
            self.content.add_topic(topic, found, &mut on_outage)?;
            self.events.recovered();
        }
        Ok(())
    }

    /// Offers tuples from one sender to a producer. `is_idle` says that it holds no record.
    pub fn queue<'a>(
        &self,
        producer: &impl Produce,
        is_idle: bool,
        sender: Sender,
        tuples: impl Iterator<Item = (TupleId, &'a [u8])>,
    ) -> Result<Queued> {
        let (producer, mut count) = (InOrder { producer, is_full: Cell::new(false) }, 0);
        let (tuples, is_stripped) =
            (tuples.inspect(|_| count += 1), |id| self.stripped.contains(&id));
        let WriteFailures { invalid, not_queued } =
            self.content.write(&producer, sender, tuples, is_stripped)?;
        let taken = count - invalid.len() - not_queued.len();
        let mut queued = Queued { taken, invalid, ..Queued::default() };
        let mut is_first_in_queue = is_idle && taken == 0;
        for (id, code) in not_queued {
            match code {
                // A record that does not fit into an empty queue is larger than the queue.
                Code::QueueFull if std::mem::take(&mut is_first_in_queue) => {
                    queued.refused.push((id as TupleId, Code::MessageSizeTooLarge))
                }
                Code::QueueFull => queued.waiting.push(id as TupleId),
                code => queued.refused.push((id as TupleId, code)),
            }
        }
        Ok(queued)
    }

    /// Has a dead letter that is too large go without its content. Returns false if that cannot help.
    pub fn strip(&mut self, id: TupleId, code: Code, why: &impl Display) -> bool {
        let helps = self.holds_letters() && is_too_large(code) && self.stripped.insert(id);
        if helps {
            tracing::warn!("{}: a letter is too large with its content: {why}", self.events.name);
        }
        helps
    }

    pub fn ack(&mut self, ranges: Vec<Range<TupleId>>) {
        self.stripped.retain(|id| !ranges.iter().any(|ids| ids.contains(id)));
        self.events.send(SinkEvent::Durable(ranges));
    }

    pub fn reject(&self, id: TupleId, why: &impl Display) {
        self.events.send(SinkEvent::Rejected(id, why.to_string()));
    }
}

/// Refuses every record after one that found the queue full, so that none overtakes it.
struct InOrder<'a, P> {
    producer: &'a P,
    is_full: Cell<bool>,
}

impl<P: Produce> Produce for InOrder<'_, P> {
    /// In a batch call, the client itself refuses all that follow.
    fn write<'a>(&self, records: impl Iterator<Item = Outgoing<'a>>) -> Vec<(usize, Code)> {
        self.producer.write(records)
    }

    fn write_with(&self, record: Outgoing<'_>, extras: Extras<'_>) -> Result<(), Code> {
        if self.is_full.get() {
            return Err(Code::QueueFull);
        }
        let taken = self.producer.write_with(record, extras);
        self.is_full.set(taken == Err(Code::QueueFull));
        taken
    }
}

/// Reports each outage of a schema registry, and keeps trying for as long as `waiter` does.
fn registry_outage_handler(
    events: &Events<SinkEvent>,
    waiter: &mut impl Waiter,
) -> impl FnMut(RegistryError) -> Result<()> {
    |outage| {
        events.outage(&outage);
        waiter.check()
    }
}

fn is_too_large(code: Code) -> bool {
    matches!(code, Code::MessageSizeTooLarge | Code::MessageBatchTooLarge)
}
