//! What a sink's tuples become in Kafka, in or out of a transaction.

use std::collections::BTreeSet;

use polybolt_core::value::{self, Head};
use polybolt_core::{Delivery, Sender, TupleId};
use polybolt_formats::Patience;
use polybolt_formats::letters::{Letter, topic};
use polybolt_formats::record::Headers;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::Records;
use crate::error::{KafkaError, Result};
use crate::native::Outgoing;
use crate::writer::{Extras, Outlet};

pub enum Content {
    Tuples(Box<Records>),
    /// The dead letters of the spout with this name.
    Letters(String),
    /// Tuples that are a record's key and value, as bytes.
    Hop,
}

/// The tuples that were not queued, each kind in their order.
#[derive(Default)]
pub struct Refusals {
    /// Those that can never become a record, with the reason.
    pub unfit: Vec<(TupleId, String)>,
    /// Those whose records the client did not take.
    pub untaken: Vec<(usize, Code)>,
}

impl Refusals {
    pub fn count(&self) -> usize {
        self.unfit.len() + self.untaken.len()
    }
}

impl Content {
    /// Gets the schemas to write with. Call it once, before anything is written.
    pub fn prepare(&mut self, patience: Patience<'_, KafkaError>) -> Result<()> {
        if let Self::Tuples(records) = self { records.prepare(patience) } else { Ok(()) }
    }

    /// The topics that these tuples name, and that must be [admitted](Self::admit) before they are written.
    pub fn new_topics(&mut self, delivery: &Delivery) -> BTreeSet<String> {
        if let Self::Tuples(records) = self {
            records.new_topics(delivery)
        } else {
            BTreeSet::new()
        }
    }

    /// Notes whether a topic was `found`, and gets its schemas. If either is missing, its tuples are unfit.
    pub fn admit(
        &mut self,
        topic: String,
        found: Result<()>,
        patience: Patience<'_, KafkaError>,
    ) -> Result<()> {
        if let Self::Tuples(records) = self { records.admit(topic, found, patience) } else { found }
    }

    /// Queues tuples from one sender. `is_abridged` names the dead letters that go without their content.
    pub fn write<'a>(
        &self,
        outlet: &impl Outlet,
        sender: Sender,
        tuples: impl Iterator<Item = (TupleId, &'a [u8])>,
        is_abridged: impl Fn(TupleId) -> bool,
    ) -> Result<Refusals> {
        let spout = match self {
            Self::Tuples(records) => return Ok(records.write(outlet, sender, tuples)),
            Self::Hop => {
                let untaken = outlet.write(tuples.map(as_it_is));
                return Ok(Refusals { untaken, ..Refusals::default() });
            }
            Self::Letters(spout) => spout,
        };
        let mut refusals = Refusals::default();
        for (id, tuple) in tuples {
            let letter = Letter::open(spout, tuple)?;
            let topic::Envelope { key, value, headers } = if is_abridged(id) {
                topic::seal_without_content(&letter)
            } else {
                topic::seal(&letter)
            };
            let record = Outgoing { id: id as usize, key, value };
            let taken = outlet
                .write_with(record, Extras { headers: Headers(&headers), ..Extras::default() });
            refusals.untaken.extend(taken.err().map(|code| (record.id, code)));
        }
        Ok(refusals)
    }
}

fn as_it_is((id, tuple): (TupleId, &[u8])) -> Outgoing<'_> {
    let mut halves = value::fields(tuple).map_while(|mut field| match Head::read(&mut field) {
        Ok(Head::Bytes(bytes)) => Some(bytes),
        _ => None,
    });
    Outgoing { id: id as usize, key: halves.next(), value: halves.next() }
}
