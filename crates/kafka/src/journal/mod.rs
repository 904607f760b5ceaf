//! The journal of exactly-once batches: one thread that takes the lead, and makes every Kafka transaction.
//!
//! The election only says who should try. What keeps two hosts from both committing is the `transactional.id`, and
//! whatever a failed transaction left in doubt is settled by fencing anew and reading the journal again.

mod contents;
mod inspect;
mod limits;
mod producer;
mod seek;
mod sinks;
mod takeover;
#[cfg(test)]
mod tests;
mod topic;
mod watch;

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

use contents::Contents;
pub use inspect::probe;
use limits::Limits;
use polybolt_config::Fingerprint;
use polybolt_config::{Kafka, Subscription, Topic};
use polybolt_connector::JournalOffsets;
use polybolt_connector::{Events, SinkCommand};
use polybolt_core::plan::Plan;
use polybolt_core::{
    ComponentId, FinishedBatch, JournalCommand, JournalEntry, JournalEvent, Partition, SinkStep,
    SpoutOffset,
};
use producer::Producer;
use rdkafka::consumer::ConsumerGroupMetadata;
pub use seek::seek;
pub use sinks::Sink;
use watch::Watch;

use crate::aside::Aside;
use crate::error::{KafkaError, Result};
use crate::offsets::Offsets;

const TICK: Duration = Duration::from_secs(1);
const PART_BYTES: usize = 512 << 10;
/// Room for a part's key.
const KEY_BYTES: usize = 20;

/// Where each spout stands after the last finished batch.
pub type Bookmarks = BTreeMap<ComponentId, Offsets>;

/// What the journal's thread is told, in the engine's order.
#[derive(Debug)]
pub enum Order {
    Command(JournalCommand),
    /// For the sink with this index in the job.
    Sink(usize, SinkCommand),
    /// The engine has heard `Replaced`, so what follows this was not meant for the term that is over.
    StoodDown,
}

/// What a journal is to do.
pub struct Job {
    pub plan: Arc<Plan>,
    pub fingerprint: Fingerprint,
    /// With none, the journal is kept in memory.
    pub topic: Option<Topic>,
    /// What each Kafka spout reads in this run.
    pub readers: BTreeMap<ComponentId, Subscription>,
    pub sinks: Vec<Sink>,
    /// Shared with the spouts, which start there.
    pub offsets: BTreeMap<ComponentId, JournalOffsets>,
    /// Whether the broker is the one in this process, which cannot describe its topics.
    pub local: bool,
    /// A seek or a redrive, which fails where a host would stand by.
    pub is_errand: bool,
}

impl Job {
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
    job: Job,
    watch: Watch,
    /// As last committed.
    contents: Contents,
    /// Of the journal's topic.
    limits: Limits,
    transactional_id: String,
    producer: Option<Aside<Producer>>,
    groups: BTreeMap<ComponentId, Arc<ConsumerGroupMetadata>>,
    /// Why the open transaction cannot commit.
    doom: Option<KafkaError>,
    /// Whether orders from the last term may still come.
    awaits_engine: bool,
    /// Whether the log has said that this host stands by.
    has_spoken: bool,
}

/// Runs a journal on the calling thread until it is closed.
pub fn run(job: Job, inbox: Receiver<Order>, events: Arc<Events<JournalEvent>>) {
    let mut journal = Journal::new(job, inbox, events.clone());
    let Err(error) = journal.work();
    if !journal.watch.closing {
        events.fail(&error);
    }
    journal.withdraw();
    while journal.answer_while_idle().is_err() || !journal.watch.closing {
        thread::park_timeout(TICK);
    }
    events.send(JournalEvent::Closed);
}

impl Journal {
    fn new(job: Job, inbox: Receiver<Order>, events: Arc<Events<JournalEvent>>) -> Self {
        // Runs that keep their journals in memory have nothing in common, and must not fence each other.
        let own = || format!("{}-journal-{:016x}", job.plan.name, fastrand::u64(..));
        Self {
            transactional_id: job.topic.as_ref().map_or_else(own, |topic| topic.name.clone()),
            limits: Limits::of_client(&job.cluster().unwrap_or_default()),
            job,
            watch: Watch::new(inbox, events),
            contents: Contents::new(),
            producer: None,
            groups: BTreeMap::new(),
            doom: None,
            awaits_engine: false,
            has_spoken: false,
        }
    }

    fn work(&mut self) -> Result<std::convert::Infallible> {
        self.prepare()?;
        loop {
            self.await_turn()?;
            let (was_active, error) = match self.fence_and_read().and_then(|()| self.recover()) {
                Ok(recovery) => {
                    self.watch.events.send(JournalEvent::Active(recovery));
                    let Err(error) = self.lead();
                    (true, error)
                }
                Err(error) => (false, error),
            };
            if !may_pass(&error) || self.job.is_errand {
                return Err(error);
            }
            (self.producer, self.doom) = (None, None);
            if let (Some((election, _)), Some(term)) =
                (&self.watch.election, self.watch.term.take())
            {
                election.resign(term);
            }
            if was_active {
                (self.awaits_engine, self.has_spoken) = (true, false);
                self.watch.events.send(JournalEvent::Replaced(error.to_string()));
            } else {
                self.watch.events.outage(&error);
            }
        }
    }

    fn lead(&mut self) -> Result<std::convert::Infallible> {
        loop {
            self.watch.check()?;
            self.producer.iter_mut().for_each(|producer| producer.serve());
            match self.watch.next_order() {
                Some(Order::Command(JournalCommand::Begin)) => self.doom = self.begin().err(),
                Some(Order::Command(JournalCommand::Commit { entries, finished })) => {
                    self.conclude(&entries, finished)?
                }
                Some(Order::Sink(id, SinkCommand::Write(delivery))) => {
                    let Some(sink) = self.job.sinks.get_mut(id) else { continue };
                    if let (Some(producer), None) = (&mut self.producer, &self.doom) {
                        self.doom = sink.write(&delivery, producer, &mut self.watch).err();
                    }
                    sink.taken(&delivery);
                }
                Some(order) => self.answer(order)?,
                None if self.watch.closing => {}
                None => thread::park_timeout(TICK),
            }
        }
    }

    fn answer_while_idle(&mut self) -> Result<()> {
        while let Some(order) = self.watch.next_order() {
            self.answer(order)?;
        }
        Ok(())
    }

    /// Deals with an order without writing anything.
    fn answer(&mut self, order: Order) -> Result<()> {
        match order {
            Order::Sink(id, order) => match (self.job.sinks.get_mut(id), order) {
                (Some(sink), SinkCommand::Step(SinkStep::Check(delivery))) => {
                    sink.check(&delivery, &mut self.watch)?
                }
                (Some(sink), SinkCommand::Write(delivery)) => sink.taken(&delivery),
                _ => {}
            },
            Order::StoodDown => self.awaits_engine = false,
            Order::Command(_) => {}
        }
        Ok(())
    }

    fn begin(&mut self) -> Result<()> {
        if self.producer.is_none() {
            self.connect()?;
        }
        self.producer.as_mut().map_or(Ok(()), |producer| producer.begin())
    }

    fn conclude(
        &mut self,
        entries: &[JournalEntry],
        finished: Option<FinishedBatch>,
    ) -> Result<()> {
        let (mut contents, mut moved) = (self.contents.clone(), Bookmarks::new());
        entries.iter().for_each(|entry| contents.enter(&self.job.plan, entry));
        if let Some(FinishedBatch { batch, bookmarks }) = finished {
            contents.finish(&batch);
            for SpoutOffset { spout, partition, offset } in bookmarks {
                let place = match partition {
                    Partition::Kafka(topic, number) => (topic, number),
                    Partition::File(name) => (name, 0),
                };
                moved.entry(spout).or_default().insert(place, offset);
            }
        }
        let event = match self.doom.take().map_or_else(|| self.commit(contents, moved), Err) {
            Ok(()) => JournalEvent::Committed,
            // With no rival and no topic to read, there is nothing to win or to find out again.
            Err(error) if may_pass(&error) && self.job.topic.is_none() => {
                self.producer = None;
                JournalEvent::Aborted(error.to_string())
            }
            Err(error) => return Err(error),
        };
        self.watch.events.send(event);
        Ok(())
    }

    /// Ends the open transaction, with the journal's new contents and the offsets that have moved.
    fn commit(&mut self, mut contents: Contents, moved: Bookmarks) -> Result<()> {
        let in_kafka = || moved.iter().filter(|(id, _)| self.job.readers.contains_key(id));
        for (id, offsets) in in_kafka() {
            contents.set_offsets(&self.job.readers[id].group, offsets);
        }
        if let Some(producer) = &mut self.producer {
            if let Some(topic) = &self.job.topic {
                let json = contents.encode()?;
                let size = self.limits.bytes.saturating_sub(KEY_BYTES).clamp(1, PART_BYTES);
                let parts: Vec<_> = json.chunks(size).collect();
                producer.write_journal(&topic.name, &parts, &mut self.watch)?;
            }
            for (id, offsets) in in_kafka() {
                producer.write_offsets(&self.groups[id], offsets, &mut self.watch)?;
            }
            producer.commit(&mut self.watch)?;
        }
        self.contents = contents;
        for (spout, offsets) in moved {
            if let Some(shared) = self.job.offsets.get(&spout) {
                shared.advance(offsets);
            }
        }
        Ok(())
    }

    fn withdraw(&mut self) {
        if let Some(mut producer) = self.producer.take() {
            producer.abort();
        }
        if let Some((election, _)) = self.watch.election.take() {
            election.leave();
        }
    }
}

fn may_pass(error: &KafkaError) -> bool {
    matches!(error, KafkaError::Journal(error) if error.may_pass())
}
