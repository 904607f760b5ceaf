//! Kafka sinks and dead letters that write in the journal's transactions.
//!
//! One record that the broker refuses would abort the transaction, so their topics' [`Limits`] answer in its place.

use std::collections::{BTreeMap, HashMap};

use polybolt_core::{Delivery, TupleId, push_id};
use rdkafka::error::RDKafkaErrorCode as Code;

use super::control::JournalControl;
use super::limits::{LimitCheck, Limits};
use super::producer::TransactionalProducer;
use crate::background_close::CloseInBackground;
use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::sink::{Queued, TopicSink};

/// A Kafka sink that runs on the journal's thread.
pub struct TransactionalSink {
    pub(super) sink: TopicSink,
    pub(super) limits: Limits,
    /// The limits of the topics that tuples have named.
    named: HashMap<String, Limits>,
    /// Set if tuples name their topics.
    pub(super) lookup: Option<TopicLookup>,
}

/// Finds the topics that tuples name.
pub struct TopicLookup {
    pub admin: CloseInBackground<Member>,
    /// The journal's topic and the state topic, which tuples may not name.
    pub reserved: Vec<String>,
    /// The local broker creates any topic, and describes none.
    pub is_local: bool,
}

impl TransactionalSink {
    pub fn new(sink: TopicSink) -> Self {
        let limits = Limits::of_client(&sink.topic.kafka);
        Self { sink, limits, named: HashMap::new(), lookup: None }
    }

    pub(super) fn name(&self) -> &str {
        &self.sink.events.name
    }

    /// Acks or rejects each tuple as its topic would, without writing it.
    ///
    /// An error ends the term. The tuples are then all acked, since the engine still waits for their answers.
    pub(super) fn check(
        &mut self,
        delivery: &Delivery,
        control: &mut JournalControl,
    ) -> Result<()> {
        let tried = self.add_topics(delivery, control).and_then(|()| {
            if self.sink.holds_letters() { Ok(Queued::default()) } else { self.try_out(delivery) }
        });
        let Queued { invalid, refused, .. } = tried.inspect_err(|_| self.ack(delivery))?;
        let refused = refused.into_iter().map(|(id, code)| (id, self.explain(code)));
        let invalid = invalid.into_iter().map(|(id, why)| (id, why.to_string()));
        let mut rejected: BTreeMap<_, _> = refused.chain(invalid).collect();
        let mut accepted = Vec::new();
        for id in delivery.ids.clone() {
            match rejected.remove(&id) {
                Some(why) => self.sink.reject(id, &why),
                None => push_id(&mut accepted, id),
            }
        }
        self.sink.ack(accepted);
        Ok(())
    }

    /// Adds tuples to the open transaction.
    pub(super) fn write(
        &mut self,
        delivery: &Delivery,
        producer: &mut TransactionalProducer,
        control: &mut JournalControl,
    ) -> Result<()> {
        self.add_topics(delivery, control)?;
        if self.sink.holds_letters() {
            for (id, code) in self.try_out(delivery)?.refused {
                let why = self.explain(code);
                self.sink.strip(id, code, &why);
            }
        }
        let tuples: Vec<(TupleId, _)> = delivery.ids.clone().zip(delivery.tuples()).collect();
        let mut left = &tuples[..];
        while !left.is_empty() {
            let (is_idle, writer) = (producer.is_idle(), producer.writer(&self.sink.topic.name)?);
            let Queued { taken, invalid, refused, waiting } =
                self.sink.queue(writer, is_idle, delivery.sender, left.iter().copied())?;
            if let Some((_, why)) = invalid.into_iter().next() {
                return Err(KafkaError::Unwritable(Box::new(why)).within(self.name()));
            }
            let refusal = refused.first().map(|&(_, code)| code);
            let refusal = refusal.or(waiting.first().map(|_| Code::QueueFull));
            producer.handle_queued(taken, refusal, control)?;
            left = &left[taken..];
        }
        Ok(())
    }

    /// Acks tuples before they are durable. The engine keeps them until their batch is committed, so this only makes
    /// room for more.
    pub(super) fn ack(&mut self, delivery: &Delivery) {
        self.sink.ack(Vec::from([delivery.ids.clone()]));
    }

    fn add_topics(&mut self, delivery: &Delivery, control: &mut JournalControl) -> Result<()> {
        let Some(TopicLookup { admin, reserved, is_local }) = &self.lookup else { return Ok(()) };
        self.sink.add_topics(delivery, control, admin.health(), |topic, timeout| {
            if reserved.iter().any(|name| name == topic) {
                return Err(KafkaError::ReservedTopic(topic.to_owned()));
            }
            if !is_local {
                self.named.insert(topic.to_owned(), self.limits.of_topic(admin, topic, timeout)?);
            }
            Ok(())
        })
    }

    /// Offers the tuples to their topics' limits.
    fn try_out(&self, delivery: &Delivery) -> Result<Queued> {
        let check = LimitCheck { own: &self.limits, named: &self.named };
        let tuples = delivery.ids.clone().zip(delivery.tuples());
        self.sink.queue(&check, true, delivery.sender, tuples)
    }

    fn explain(&self, code: Code) -> String {
        let (topic, bytes) = (self.sink.topic.own_name(), self.limits.bytes);
        match (code, topic, topic.unwrap_or("its topic")) {
            (Code::InvalidRecord, _, topic) => {
                format!("{topic} is compacted, and takes no record without a key")
            }
            (Code::InvalidTimestamp, _, topic) => {
                format!("the record's timestamp is too far from the present for {topic}")
            }
            (_, Some(topic), _) => {
                format!("the record is too large: the limit for {topic} is {bytes} bytes")
            }
            (_, None, _) => "the record is too large for its topic".to_owned(),
        }
    }
}
