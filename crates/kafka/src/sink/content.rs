//! What a sink's tuples become in Kafka, in or out of a transaction.

use std::collections::BTreeSet;

use polybolt_core::value::{self, Head};
use polybolt_core::{Delivery, Sender, TupleId};
use polybolt_formats::OnOutage;
use polybolt_formats::letters::{Letter, topic};
use polybolt_formats::record::Headers;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::RecordEncoder;
use crate::error::{KafkaError, Result, TupleError};
use crate::native::Outgoing;
use crate::writer::{Extras, Produce};

/// What a sink writes.
pub enum SinkContent {
    Tuples(Box<RecordEncoder>),
    /// The dead letters of the spout with this name.
    Letters(String),
    /// Tuples that are a record's key and value, as bytes.
    Hop,
}

/// The tuples that were not queued. Each list is in the tuples' order.
#[derive(Default)]
pub struct WriteFailures {
    /// Those that can never become a record, with the reason.
    pub invalid: Vec<(TupleId, TupleError)>,
    /// Those whose records the client did not take.
    pub not_queued: Vec<(usize, Code)>,
}

impl SinkContent {
    /// Gets the schemas to write with. Call it once, before anything is written.
    pub fn prepare(&mut self, on_outage: OnOutage<'_, KafkaError>) -> Result<()> {
        if let Self::Tuples(records) = self { records.prepare(on_outage) } else { Ok(()) }
    }

    /// The topics that these tuples name, and that must be [added](Self::add_topic) before they are written.
    pub fn new_topics(&mut self, delivery: &Delivery) -> BTreeSet<String> {
        if let Self::Tuples(records) = self {
            records.new_topics(delivery)
        } else {
            BTreeSet::new()
        }
    }

    /// Notes whether a topic was `found`, and gets its schemas. If either is missing, its tuples are rejected.
    pub fn add_topic(
        &mut self,
        topic: String,
        found: Result<()>,
        on_outage: OnOutage<'_, KafkaError>,
    ) -> Result<()> {
        if let Self::Tuples(records) = self {
            records.add_topic(topic, found, on_outage)
        } else {
            found
        }
    }

    /// Queues tuples from one sender. `is_stripped` picks the dead letters that go without their content.
    pub fn write<'a>(
        &self,
        producer: &impl Produce,
        sender: Sender,
        tuples: impl Iterator<Item = (TupleId, &'a [u8])>,
        is_stripped: impl Fn(TupleId) -> bool,
    ) -> Result<WriteFailures> {
        let spout = match self {
            Self::Tuples(records) => return Ok(records.write(producer, sender, tuples)),
            Self::Hop => {
                let not_queued = producer.write(tuples.map(hop_record));
                return Ok(WriteFailures { not_queued, ..WriteFailures::default() });
            }
            Self::Letters(spout) => spout,
        };
        let mut failures = WriteFailures::default();
        for (id, tuple) in tuples {
            let letter = Letter::from_tuple(spout, tuple)?;
            let topic::LetterRecord { key, value, headers } = if is_stripped(id) {
                topic::encode_without_content(&letter)?
            } else {
                topic::encode(&letter)
            };
            let record = Outgoing { id: id as usize, key, value: value.as_deref() };
            let taken = producer
                .write_with(record, Extras { headers: Headers(&headers), ..Extras::default() });
            failures.not_queued.extend(taken.err().map(|code| (record.id, code)));
        }
        Ok(failures)
    }
}

fn hop_record((id, tuple): (TupleId, &[u8])) -> Outgoing<'_> {
    let mut halves = value::fields(tuple).map_while(|mut field| match Head::read(&mut field) {
        Ok(Head::Bytes(bytes)) => Some(bytes),
        _ => None,
    });
    Outgoing { id: id as usize, key: halves.next(), value: halves.next() }
}
