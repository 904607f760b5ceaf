//! Kafka sinks and dead letters, which write in the journal's transactions.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use polybolt_config::Topic;
use polybolt_connector::Events;
use polybolt_core::{Delivery, SinkEvent, TupleId, push_id};
use polybolt_formats::registry::RegistryError;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::limits::{Limits, Trial};
use super::producer::Producer;
use super::watch::Watch;
use crate::aside::Aside;
use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::patience::Grace;
use crate::sink::{Content, Refusals};

pub struct Sink {
    pub(super) topic: Topic,
    pub(super) limits: Limits,
    /// The limits of the topics that tuples have named.
    named: HashMap<String, Limits>,
    /// Looks those up, unless the broker is the local one, which makes any topic. With the journal's topic.
    pub(super) scout: Option<(Aside<Member>, Option<String>)>,
    content: Content,
    events: Arc<Events<SinkEvent>>,
}

impl Sink {
    pub fn new(topic: Topic, content: Content, events: Arc<Events<SinkEvent>>) -> Self {
        let limits = Limits::of_client(&topic.kafka);
        Self { limits, named: HashMap::new(), scout: None, topic, content, events }
    }

    pub(super) fn name(&self) -> &str {
        &self.events.name
    }

    /// Gets the schemas to write with.
    pub(super) fn prepare(&mut self, watch: &mut Watch) -> Result<()> {
        self.content.prepare(&mut waiting(&self.events, watch))?;
        self.events.recovered();
        Ok(())
    }

    /// Answers each tuple as its topic would. An error ends the lead, and the engine needs its answers even then.
    pub(super) fn check(&mut self, delivery: &Delivery, watch: &mut Watch) -> Result<()> {
        let tried = self.admit_topics(delivery, watch).and_then(|()| {
            if self.holds_letters() { Ok(Refusals::default()) } else { self.refusals(delivery) }
        });
        let Refusals { unfit, untaken } = tried.inspect_err(|_| self.taken(delivery))?;
        let untaken = untaken.into_iter().map(|(id, code)| (id as TupleId, self.why(code)));
        let (mut unfit, mut fit): (BTreeMap<_, _>, _) =
            (untaken.chain(unfit).collect(), Vec::new());
        for id in delivery.ids.clone() {
            match unfit.remove(&id) {
                Some(why) => self.events.send(SinkEvent::Rejected(id, why)),
                None => push_id(&mut fit, id),
            }
        }
        self.events.send(SinkEvent::Durable(fit));
        Ok(())
    }

    /// Adds tuples to the open transaction.
    pub(super) fn write(
        &mut self,
        delivery: &Delivery,
        producer: &mut Producer,
        watch: &mut Watch,
    ) -> Result<()> {
        self.admit_topics(delivery, watch)?;
        let mut abridged = HashSet::new();
        if self.holds_letters() {
            let unfit = self.refusals(delivery)?.untaken.into_iter();
            for (id, code) in unfit.filter(|&(_, code)| code == Code::MessageSizeTooLarge) {
                let (name, why) = (self.name(), self.why(code));
                tracing::warn!("{name}: a letter goes without its content: {why}");
                abridged.insert(id as TupleId);
            }
        }
        let mut left: Vec<_> = delivery.ids.clone().zip(delivery.tuples()).collect();
        while !left.is_empty() {
            let (writer, tuples) = (producer.writer(&self.topic.name)?, left.iter().copied());
            let is_abridged = |id| abridged.contains(&id);
            let Refusals { unfit, untaken: refused } =
                self.content.write(&writer, delivery.sender, tuples, is_abridged)?;
            if let Some((_, why)) = unfit.into_iter().next() {
                return Err(KafkaError::Unwritable(why).within(self.name()));
            }
            let first = refused.first().map(|&(_, code)| code);
            producer.offered(left.len() - refused.len(), first, watch)?;
            left.retain(|&(id, _)| refused.binary_search_by_key(&(id as usize), |r| r.0).is_ok());
        }
        Ok(())
    }

    /// The engine keeps the tuples until their batch is committed, so this only makes room for more.
    pub(super) fn taken(&self, delivery: &Delivery) {
        self.events.send(SinkEvent::Durable(Vec::from([delivery.ids.clone()])));
    }

    fn holds_letters(&self) -> bool {
        matches!(self.content, Content::Letters(_))
    }

    fn admit_topics(&mut self, delivery: &Delivery, watch: &mut Watch) -> Result<()> {
        let topics = self.content.new_topics(delivery);
        let grace = self.scout.as_ref().map_or_else(Grace::default, |(scout, _)| {
            Grace::shared(&topics, |topic, timeout| scout.places(&[topic.to_owned()], timeout))
        });
        for topic in topics {
            let limits = match &self.scout {
                None => Ok(self.limits.clone()),
                Some((_, Some(journal))) if *journal == topic => {
                    Err(KafkaError::ReservedTopic(topic.clone()))
                }
                Some((scout, _)) => watch.persist_within(grace, scout.health(), |timeout| {
                    self.limits.within(scout, &topic, timeout)
                }),
            };
            let found = limits.map(|limits| drop(self.named.insert(topic.clone(), limits)));
            self.content.admit(topic, found, &mut waiting(&self.events, watch))?;
            self.events.recovered();
        }
        Ok(())
    }

    fn refusals(&self, delivery: &Delivery) -> Result<Refusals> {
        let trial = Trial { own: &self.limits, named: &self.named };
        self.content.write(
            &trial,
            delivery.sender,
            delivery.ids.clone().zip(delivery.tuples()),
            |_| false,
        )
    }

    fn why(&self, code: Code) -> String {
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

/// Waits out a schema registry's outage, for as long as the journal has reason to.
fn waiting(
    events: &Events<SinkEvent>,
    watch: &mut Watch,
) -> impl FnMut(RegistryError) -> Result<()> {
    |outage| {
        events.outage(&outage);
        watch.check()
    }
}
