//! The journal of exactly-once batches: one thread that takes the lead, and makes every Kafka transaction.
//!
//! The election only says who should try. It is the `transactional.id` that keeps two hosts from both committing.
//! A failed transaction may or may not have been committed. Fencing again and rereading the journal settles that.

mod contents;
mod control;
mod inspect;
mod limits;
mod producer;
mod seek;
mod sinks;
mod takeover;
#[cfg(test)]
mod tests;
mod topic;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use contents::Contents;
use control::JournalControl;
pub use control::JournalMessage;
pub use inspect::probe;
use limits::Limits;
use polybolt_config::{Fingerprint, Kafka, Subscription, Topic};
use polybolt_connector::{Events, JournalOffsets, SinkCommand};
use polybolt_core::plan::Plan;
use polybolt_core::{
    ComponentId, FinishedBatch, JournalCommand, JournalEntry, JournalEvent, Partition, SinkStep,
    SpoutOffset,
};
use producer::TransactionalProducer;
use rdkafka::consumer::ConsumerGroupMetadata;
pub use seek::seek;
pub use sinks::TransactionalSink;

use crate::background_close::CloseInBackground;
use crate::error::{KafkaError, Result};
use crate::offsets::Offsets;

const TICK: Duration = Duration::from_secs(1);
const PART_BYTES: usize = 512 << 10;
/// Room for a part's key.
const KEY_BYTES: usize = 20;

/// Each spout's next offsets after the last finished batch.
pub type OffsetsBySpout = BTreeMap<ComponentId, Offsets>;

/// Where a journal is kept, and the spouts and sinks that it commits for.
pub struct JournalSpec {
    pub plan: Arc<Plan>,
    pub fingerprint: Fingerprint,
    /// With none, the journal is kept in memory.
    pub topic: Option<Topic>,
    /// What each Kafka spout reads in this run.
    pub readers: BTreeMap<ComponentId, Subscription>,
    pub sinks: Vec<TransactionalSink>,
    /// Shared with the spouts, which start there.
    pub offsets: BTreeMap<ComponentId, JournalOffsets>,
    /// Whether the broker is the one in this process, which cannot describe its topics.
    pub local: bool,
    /// Set for a seek or a redrive. Those fail where a host would stand by.
    pub is_one_off: bool,
}

impl JournalSpec {
    /// How the producer reaches Kafka, unless the topology has no use for it.
    fn cluster(&self) -> Option<Kafka> {
        let writers = self.sinks.iter().map(|sink| &sink.topic.kafka);
        let mut all = self.readers.values().take(1).map(|reader| &reader.kafka).chain(writers);
        let mut kafka =
            self.topic.as_ref().map(|topic| &topic.kafka).or_else(|| all.next())?.clone();
        for sink in &self.sinks {
            kafka.properties.extend(sink.topic.kafka.properties.clone());
        }
        Some(kafka)
    }

    /// A topic that the producer may ask about.
    fn first_topic(&self) -> String {
        let written = self.topic.iter().chain(self.sinks.iter().map(|sink| &sink.topic));
        let read = self.readers.values().flat_map(|reader| &reader.topics);
        let mut names = written.filter_map(Topic::own_name).chain(read.map(String::as_str));
        names.next().unwrap_or_default().to_owned()
    }
}

struct Journal {
    spec: JournalSpec,
    control: JournalControl,
    /// As last committed.
    contents: Contents,
    /// The limits of the journal's topic.
    limits: Limits,
    transactional_id: String,
    producer: Option<CloseInBackground<TransactionalProducer>>,
    groups: BTreeMap<ComponentId, Arc<ConsumerGroupMetadata>>,
    /// Why the open transaction cannot commit.
    transaction_error: Option<KafkaError>,
    /// Whether messages from the last term may still come, because the engine has not yet confirmed `Replaced`.
    awaits_confirmation: bool,
    /// Whether the log has said that this host stands by.
    has_logged_standby: bool,
}

/// Runs a journal on the calling thread until it is closed.
pub fn run(spec: JournalSpec, inbox: Receiver<JournalMessage>, events: Arc<Events<JournalEvent>>) {
    let mut journal = Journal::new(spec, inbox, events.clone());
    let Err(error) = journal.run_terms();
    if !journal.control.closing {
        events.fail(&error);
    }
    journal.withdraw();
    while journal.handle_while_idle().is_err() || !journal.control.closing {
        thread::park_timeout(TICK);
    }
    events.send(JournalEvent::Closed);
}

impl Journal {
    fn new(
        spec: JournalSpec,
        inbox: Receiver<JournalMessage>,
        events: Arc<Events<JournalEvent>>,
    ) -> Self {
        // Runs that keep their journals in memory have nothing in common, and must not fence each other.
        let own = || format!("{}-journal-{:016x}", spec.plan.name, fastrand::u64(..));
        Self {
            transactional_id: spec.topic.as_ref().map_or_else(own, |topic| topic.name.clone()),
            limits: Limits::of_client(&spec.cluster().unwrap_or_default()),
            spec,
            control: JournalControl::new(inbox, events),
            contents: Contents::new(),
            producer: None,
            groups: BTreeMap::new(),
            transaction_error: None,
            awaits_confirmation: false,
            has_logged_standby: false,
        }
    }

    fn run_terms(&mut self) -> Result<std::convert::Infallible> {
        self.prepare()?;
        loop {
            self.await_leadership()?;
            let (was_active, error) = match self.fence_and_read().and_then(|()| self.recover()) {
                Ok(recovery) => {
                    self.control.events.send(JournalEvent::Active(recovery));
                    let Err(error) = self.lead();
                    (true, error)
                }
                Err(error) => (false, error),
            };
            if !is_transient(&error) || self.spec.is_one_off {
                return Err(error);
            }
            self.producer = None;
            self.transaction_error = None;
            if let (Some((election, _)), Some(term)) =
                (&self.control.election, self.control.term.take())
            {
                election.resign(term);
            }
            if was_active {
                self.awaits_confirmation = true;
                self.has_logged_standby = false;
                self.control.events.send(JournalEvent::Replaced(error.to_string()));
            } else {
                self.control.events.outage(&error);
            }
        }
    }

    fn lead(&mut self) -> Result<std::convert::Infallible> {
        loop {
            self.control.check()?;
            if let Some(producer) = &mut self.producer {
                producer.serve();
            }
            match self.control.next_message() {
                Some(JournalMessage::Command(JournalCommand::Begin)) => {
                    self.transaction_error = self.begin().err()
                }
                Some(JournalMessage::Command(JournalCommand::Commit { entries, finished })) => {
                    self.finish_transaction(&entries, finished)?
                }
                Some(JournalMessage::Sink(id, SinkCommand::Write(delivery))) => {
                    let Some(sink) = self.spec.sinks.get_mut(id) else { continue };
                    if let (Some(producer), None) = (&mut self.producer, &self.transaction_error) {
                        self.transaction_error =
                            sink.write(&delivery, producer, &mut self.control).err();
                    }
                    sink.ack(&delivery);
                }
                Some(message) => self.handle_without_writing(message)?,
                None if self.control.closing => {}
                None => thread::park_timeout(TICK),
            }
        }
    }

    fn handle_while_idle(&mut self) -> Result<()> {
        while let Some(message) = self.control.next_message() {
            self.handle_without_writing(message)?;
        }
        Ok(())
    }

    /// Handles a message while there is no transaction to write in.
    fn handle_without_writing(&mut self, message: JournalMessage) -> Result<()> {
        match message {
            JournalMessage::Sink(id, message) => match (self.spec.sinks.get_mut(id), message) {
                (Some(sink), SinkCommand::Step(SinkStep::Check(delivery))) => {
                    sink.check(&delivery, &mut self.control)?
                }
                (Some(sink), SinkCommand::Write(delivery)) => sink.ack(&delivery),
                _ => {}
            },
            JournalMessage::ReplacedConfirmed => self.awaits_confirmation = false,
            JournalMessage::Command(_) => {}
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        if self.producer.is_none() {
            self.connect()?;
        }
        self.producer.as_mut().map_or(Ok(()), |producer| producer.begin())
    }

    fn finish_transaction(
        &mut self,
        entries: &[JournalEntry],
        finished: Option<FinishedBatch>,
    ) -> Result<()> {
        let mut contents = self.contents.clone();
        let mut moved = OffsetsBySpout::new();
        for entry in entries {
            contents.add_entry(&self.spec.plan, entry);
        }
        if let Some(FinishedBatch { batch, offsets, last_written }) = finished {
            contents.finish(&batch, last_written);
            for SpoutOffset { spout, partition, offset } in offsets {
                let tp = match partition {
                    Partition::Kafka(topic, number) => (topic, number),
                    Partition::File(name) => (name, 0),
                };
                moved.entry(spout).or_default().insert(tp, offset);
            }
        }
        let committed = match self.transaction_error.take() {
            Some(error) => Err(error),
            None => self.commit(contents, moved),
        };
        let event = match committed {
            Ok(()) => JournalEvent::Committed,
            // A journal in memory has no election to win again and no topic to reread, so the term goes on.
            Err(error) if is_transient(&error) && self.spec.topic.is_none() => {
                self.producer = None;
                JournalEvent::Aborted(error.to_string())
            }
            Err(error) => return Err(error),
        };
        self.control.events.send(event);
        Ok(())
    }

    /// Ends the open transaction, with the journal's new contents and the offsets that have moved.
    fn commit(&mut self, mut contents: Contents, moved: OffsetsBySpout) -> Result<()> {
        let in_kafka = || moved.iter().filter(|(id, _)| self.spec.readers.contains_key(id));
        for (id, offsets) in in_kafka() {
            contents.set_offsets(&self.spec.readers[id].group, offsets);
        }
        if let Some(producer) = &mut self.producer {
            if let Some(topic) = &self.spec.topic {
                let json = contents.encode()?;
                let size = self.limits.bytes.saturating_sub(KEY_BYTES).clamp(1, PART_BYTES);
                let parts: Vec<_> = json.chunks(size).collect();
                producer.write_journal(&topic.name, &parts, &mut self.control)?;
            }
            for (id, offsets) in in_kafka() {
                producer.write_offsets(&self.groups[id], offsets, &mut self.control)?;
            }
            producer.commit(&mut self.control)?;
        }
        self.contents = contents;
        for (spout, offsets) in moved {
            if let Some(shared) = self.spec.offsets.get(&spout) {
                shared.advance(offsets);
            }
        }
        Ok(())
    }

    fn withdraw(&mut self) {
        if let Some(mut producer) = self.producer.take() {
            producer.abort();
        }
        if let Some((election, _)) = self.control.election.take() {
            election.leave();
        }
    }
}

fn is_transient(error: &KafkaError) -> bool {
    matches!(error, KafkaError::Journal(error) if error.is_transient())
}
