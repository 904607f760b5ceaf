//! Kafka sinks and dead letters, which write in the journal's transactions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use polybolt_config::Topic;
use polybolt_connector::Events;
use polybolt_core::{Delivery, SinkEvent, TupleId, push_id};
use polybolt_formats::registry::RegistryError;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::control::JournalControl;
use super::limits::{LimitCheck, Limits};
use super::producer::TransactionalProducer;
use crate::background_close::CloseInBackground;
use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::retry::TopicWait;
use crate::sink::{SinkContent, WriteFailures};

/// A Kafka sink that runs on the journal's thread.
pub struct TransactionalSink {
    pub(super) topic: Topic,
    pub(super) limits: Limits,
    /// The limits of the topics that tuples have named.
    named: HashMap<String, Limits>,
    /// An admin client to look those up, and the name of the journal's topic, which tuples may not name.
    /// Absent for the local broker, which creates any topic.
    pub(super) admin: Option<(CloseInBackground<Member>, Option<String>)>,
    content: SinkContent,
    events: Arc<Events<SinkEvent>>,
}

impl TransactionalSink {
    pub fn new(topic: Topic, content: SinkContent, events: Arc<Events<SinkEvent>>) -> Self {
        let limits = Limits::of_client(&topic.kafka);
        Self { limits, named: HashMap::new(), admin: None, topic, content, events }
    }

    pub(super) fn name(&self) -> &str {
        &self.events.name
    }

    /// Gets the schemas to write with.
    pub(super) fn prepare(&mut self, control: &mut JournalControl) -> Result<()> {
        self.content.prepare(&mut registry_outage_handler(&self.events, control))?;
        self.events.recovered();
        Ok(())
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
            if self.holds_letters() {
                Ok(WriteFailures::default())
            } else {
                self.check_limits(delivery)
            }
        });
        let WriteFailures { invalid, not_queued } = tried.inspect_err(|_| self.ack(delivery))?;
        let not_queued =
            not_queued.into_iter().map(|(id, code)| (id as TupleId, self.explain(code)));
        let invalid = invalid.into_iter().map(|(id, why)| (id, why.to_string()));
        let mut rejected: BTreeMap<_, _> = not_queued.chain(invalid).collect();
        let mut accepted = Vec::new();
        for id in delivery.ids.clone() {
            match rejected.remove(&id) {
                Some(why) => self.events.send(SinkEvent::Rejected(id, why)),
                None => push_id(&mut accepted, id),
            }
        }
        self.events.send(SinkEvent::Durable(accepted));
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
        let mut stripped = HashSet::new();
        if self.holds_letters() {
            let refused = self.check_limits(delivery)?.not_queued.into_iter();
            for (id, code) in refused.filter(|&(_, code)| code == Code::MessageSizeTooLarge) {
                let (name, why) = (self.name(), self.explain(code));
                tracing::warn!("{name}: a letter goes without its content: {why}");
                stripped.insert(id as TupleId);
            }
        }
        let mut left: Vec<_> = delivery.ids.clone().zip(delivery.tuples()).collect();
        while !left.is_empty() {
            let (writer, tuples) = (producer.writer(&self.topic.name)?, left.iter().copied());
            let is_stripped = |id| stripped.contains(&id);
            let WriteFailures { invalid, not_queued: refused } =
                self.content.write(&writer, delivery.sender, tuples, is_stripped)?;
            if let Some((_, why)) = invalid.into_iter().next() {
                return Err(KafkaError::Unwritable(Box::new(why)).within(self.name()));
            }
            let first = refused.first().map(|&(_, code)| code);
            producer.handle_queued(left.len() - refused.len(), first, control)?;
            left.retain(|&(id, _)| refused.binary_search_by_key(&(id as usize), |r| r.0).is_ok());
        }
        Ok(())
    }

    /// Acks tuples before they are durable. The engine keeps them until their batch is committed, so this only makes
    /// room for more.
    pub(super) fn ack(&self, delivery: &Delivery) {
        self.events.send(SinkEvent::Durable(Vec::from([delivery.ids.clone()])));
    }

    fn holds_letters(&self) -> bool {
        matches!(self.content, SinkContent::Letters(_))
    }

    fn add_topics(&mut self, delivery: &Delivery, control: &mut JournalControl) -> Result<()> {
        let topics = self.content.new_topics(delivery);
        let topic_wait = self.admin.as_ref().map_or_else(TopicWait::default, |(admin, _)| {
            TopicWait::shared(&topics, |topic, timeout| {
                admin.partitions(&[topic.to_owned()], timeout)
            })
        });
        for topic in topics {
            let limits = match &self.admin {
                None => Ok(self.limits.clone()),
                Some((_, Some(journal))) if *journal == topic => {
                    Err(KafkaError::ReservedTopic(topic.clone()))
                }
                Some((admin, _)) => {
                    control.retry_request_with(topic_wait, admin.health(), |timeout| {
                        self.limits.of_topic(admin, &topic, timeout)
                    })
                }
            };
            let found = match limits {
                Ok(limits) => {
                    self.named.insert(topic.clone(), limits);
                    Ok(())
                }
                Err(error) => Err(error),
            };
            self.content.add_topic(
                topic,
                found,
                &mut registry_outage_handler(&self.events, control),
            )?;
            self.events.recovered();
        }
        Ok(())
    }

    fn check_limits(&self, delivery: &Delivery) -> Result<WriteFailures> {
        let check = LimitCheck { own: &self.limits, named: &self.named };
        self.content.write(
            &check,
            delivery.sender,
            delivery.ids.clone().zip(delivery.tuples()),
            |_| false,
        )
    }

    fn explain(&self, code: Code) -> String {
        let (topic, bytes) = (self.topic.own_name(), self.limits.bytes);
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

/// Reports each outage of a schema registry, and keeps trying until the journal closes or its term ends.
fn registry_outage_handler(
    events: &Events<SinkEvent>,
    control: &mut JournalControl,
) -> impl FnMut(RegistryError) -> Result<()> {
    |outage| {
        events.outage(&outage);
        control.check()
    }
}
