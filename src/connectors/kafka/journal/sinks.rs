//! Kafka sinks and dead letters, which write in the journal's transactions.

use std::collections::HashSet;
use std::sync::Arc;

use rdkafka::error::RDKafkaErrorCode as Code;

use super::limits::Limits;
use super::producer::Producer;
use super::watch::Watch;
use crate::connectors::error::Result;
use crate::connectors::kafka::sink::Content;
use crate::connectors::link::Events;
use crate::model::{Delivery, SinkEvent, TupleId, push_id};
use crate::topology::Topic;

pub struct Sink {
    pub(super) topic: Topic,
    pub(super) limits: Limits,
    content: Content,
    events: Arc<Events<SinkEvent>>,
}

impl Sink {
    pub fn new(topic: Topic, content: Content, events: Arc<Events<SinkEvent>>) -> Self {
        Self { limits: Limits::of_client(&topic.kafka), topic, content, events }
    }

    pub(super) fn name(&self) -> &str {
        &self.events.name
    }

    /// Answers each tuple as its topic would.
    pub(super) fn check(&mut self, delivery: &Delivery) -> Result<()> {
        let mut unfit = self.unfit(delivery)?;
        if self.holds_letters() {
            unfit.clear();
        }
        let (mut fit, mut unfit) = (Vec::new(), unfit.into_iter().peekable());
        for id in delivery.ids.clone() {
            match unfit.next_if(|&(unfit, _)| unfit as TupleId == id) {
                Some((_, code)) => self.events.send(SinkEvent::Rejected(id, self.why(code))),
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
        let mut abridged = HashSet::new();
        if self.holds_letters() {
            let unfit = self.unfit(delivery)?.into_iter();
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
            let refused = self.content.write(writer, delivery.sender, tuples, is_abridged)?;
            let first = refused.first().map(|&(_, code)| code);
            producer.offered(left.len() - refused.len(), first, watch)?;
            left.retain(|&(id, _)| refused.binary_search_by_key(&(id as usize), |r| r.0).is_ok());
        }
        Ok(())
    }

    /// The engine keeps the tuples until their batch is committed, so this only makes room for more.
    pub(super) fn taken(&self, delivery: Delivery) {
        self.events.send(SinkEvent::Durable(Vec::from([delivery.ids])));
    }

    fn holds_letters(&self) -> bool {
        matches!(self.content, Content::Letters(_))
    }

    fn unfit(&mut self, delivery: &Delivery) -> Result<Vec<(usize, Code)>> {
        let tuples = delivery.ids.clone().zip(delivery.tuples());
        self.content.write(&self.limits, delivery.sender, tuples, |_| false)
    }

    fn why(&self, code: Code) -> String {
        let (topic, bytes) = (&self.topic.name, self.limits.bytes);
        match code {
            Code::InvalidRecord => {
                format!("{topic} is compacted, and takes no record without a key")
            }
            _ => format!("the record is too large: the limit for {topic} is {bytes} bytes"),
        }
    }
}
