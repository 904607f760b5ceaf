//! The journal of exactly-once batches: one thread that takes the lead, and makes every Kafka transaction.
//!
//! [`Tenure`] decides what is done, and in what order. This module does it.

mod contents;
mod control;
mod inspect;
mod limits;
mod lineage;
mod producer;
mod sinks;
mod state;
mod takeover;
mod tenure;
#[cfg(test)]
mod tests;
mod topic;

use std::collections::BTreeMap;
use std::convert::Infallible;
use std::sync::Arc;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::Duration;

#[cfg(feature = "testing")]
pub use contents::reread_journal;
pub use control::{JournalControl, JournalMessage};
pub use inspect::probe;
use limits::Limits;
pub use lineage::{Ranges, SharedLineage, merge, range_gone};
use polybolt_config::{Fingerprint, Kafka, StateConfig, Subscription, Topic};
use polybolt_connector::{Events, JournalOffsets, SinkCommand};
use polybolt_core::plan::Plan;
use polybolt_core::state::Changes;
use polybolt_core::{ComponentId, JournalCommand, JournalEvent, LeaderState, SinkStep};
use producer::TransactionalProducer;
use rdkafka::consumer::ConsumerGroupMetadata;
pub use sinks::TransactionalSink;
use state::StateKeeper;
pub use state::StoredState;
pub use tenure::Purpose;
use tenure::{Input, Proposal, Task, Tenure};

use crate::background_close::CloseInBackground;
use crate::bookmarks::{Bookmarks, offsets_of};
use crate::error::{JournalError, Result};
use crate::member::Member;
use crate::offsets::Offsets;
use crate::retry::Waiter;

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
    /// Set if the host keeps state. Without the journal's topic, its own is not used.
    pub state: Option<StateConfig>,
    /// Whether the input ends for good in this run.
    pub flushes: bool,
    /// What each Kafka spout reads in this run.
    pub readers: BTreeMap<ComponentId, Subscription>,
    pub sinks: Vec<TransactionalSink>,
    /// Shared with the spouts, which start there.
    pub offsets: BTreeMap<ComponentId, JournalOffsets>,
    /// Shared with the Kafka spouts.
    pub lineages: BTreeMap<ComponentId, SharedLineage>,
    /// Whether the broker is the one in this process, which cannot describe its topics.
    pub local: bool,
    pub purpose: Purpose,
}

impl JournalSpec {
    /// How the producer reaches Kafka, unless the topology has no use for it.
    fn cluster(&self) -> Option<Kafka> {
        let writers = self.sinks.iter().map(|it| &it.sink.topic.kafka);
        let mut all = self.readers.values().take(1).map(|reader| &reader.kafka).chain(writers);
        let mut kafka =
            self.topic.as_ref().map(|topic| &topic.kafka).or_else(|| all.next())?.clone();
        for TransactionalSink { sink, .. } in &self.sinks {
            kafka.properties.extend(sink.topic.kafka.properties.clone());
        }
        Some(kafka)
    }

    /// A topic that the producer may ask about.
    fn first_topic(&self) -> String {
        let written = self.topic.iter().chain(self.sinks.iter().map(|it| &it.sink.topic));
        let read = self.readers.values().flat_map(|reader| &reader.topics);
        let mut names = written.filter_map(Topic::own_name).chain(read.map(String::as_str));
        names.next().unwrap_or_default().to_owned()
    }
}

pub struct Journal {
    spec: JournalSpec,
    pub control: JournalControl,
    tenure: Tenure,
    /// The limits of the journal's topic.
    limits: Limits,
    transactional_id: String,
    producer: Option<CloseInBackground<TransactionalProducer>>,
    state: Option<StateKeeper>,
    groups: BTreeMap<ComponentId, Arc<ConsumerGroupMetadata>>,
    /// For each spout, the client that asks for its topics' ids before a commit.
    admins: BTreeMap<ComponentId, CloseInBackground<Member>>,
    /// Whether the log has said that this host stands by, since it was last active.
    has_logged_standby: bool,
}

/// Runs a journal on the calling thread until it is closed.
pub fn run(spec: JournalSpec, inbox: Receiver<JournalMessage>, events: Arc<Events<JournalEvent>>) {
    let mut journal = Journal::new(spec, JournalControl::new(inbox, events.clone()));
    let Err(error) = journal.prepare().and_then(|()| journal.serve());
    if !journal.control.closing {
        events.fail(&error);
    }
    journal.withdraw();
    // The engine still waits for the answers to its tuples.
    loop {
        match journal.control.next_message() {
            Some(JournalMessage::Sink(id, command)) => drop(journal.handle_sink(id, command)),
            Some(_) => {}
            None if journal.control.closing => break,
            None => thread::park_timeout(TICK),
        }
    }
    events.send(JournalEvent::Closed);
}

impl Journal {
    pub fn new(spec: JournalSpec, control: JournalControl) -> Self {
        // Runs that keep their journals in memory have nothing in common, and must not fence each other.
        let own = || format!("{}-journal-{:016x}", spec.plan.name, fastrand::u64(..));
        let is_durable = spec.topic.is_some();
        Self {
            transactional_id: spec.topic.as_ref().map_or_else(own, |topic| topic.name.clone()),
            limits: Limits::of_client(&spec.cluster().unwrap_or_default()),
            tenure: Tenure::new(spec.plan.clone(), spec.readers.clone(), is_durable, spec.purpose),
            spec,
            control,
            producer: None,
            state: None,
            groups: BTreeMap::new(),
            admins: BTreeMap::new(),
            has_logged_standby: false,
        }
    }

    /// For a command: becomes the leader like any host, so that nothing else can commit meanwhile.
    pub fn take_over(&mut self) -> Result<()> {
        self.prepare()?;
        while self.tenure.is_electable() {
            self.turn()?;
        }
        Ok(())
    }

    /// For a seek that has taken over: commits a spout's offsets, to the journal and to its group alike.
    pub fn set_offsets(&mut self, spout: ComponentId, starts: &Bookmarks) -> Result<()> {
        self.reader(spout)?;
        let offsets = self.begin_term(spout, starts);
        self.drive(Input::Starts(OffsetsBySpout::from([(spout, offsets)])))
    }

    /// Settles which logs a spout's offsets are in.
    fn begin_term(&self, spout: ComponentId, starts: &Bookmarks) -> Offsets {
        if let Some(shared) = self.spec.lineages.get(&spout) {
            shared.begin_term(starts);
        }
        offsets_of(starts)
    }

    /// Aborts any open transaction, leaves the election, and saves the local copy of the state.
    pub fn withdraw(&mut self) {
        if let Some(mut producer) = self.producer.take() {
            producer.abort();
        }
        self.control.leave_election();
        if let Some(state) = self.state.take() {
            state.close();
        }
    }

    fn serve(&mut self) -> Result<Infallible> {
        loop {
            self.turn()?;
        }
    }

    /// Handles the next thing that happens, or waits a while for one.
    fn turn(&mut self) -> Result<()> {
        match self.next_input().unwrap_or_else(|error| Some(Input::Failed(error))) {
            Some(input) => self.drive(input),
            None => Ok(()),
        }
    }

    fn next_input(&mut self) -> Result<Option<Input>> {
        self.control.check()?;
        self.check_spouts()?;
        if let Some(state) = self.state.as_mut().filter(|_| !self.tenure.is_electable()) {
            state.check()?;
        }
        if let Some(producer) = &mut self.producer {
            producer.serve();
        }
        Ok(match self.control.next_message() {
            Some(JournalMessage::Command(JournalCommand::Begin)) => Some(Input::Begin),
            Some(JournalMessage::Command(JournalCommand::Commit { entries, finished })) => {
                Some(Input::Commit { entries, finished })
            }
            Some(JournalMessage::Sink(id, command)) => self.handle_sink(id, command)?,
            Some(JournalMessage::ReplacedConfirmed) => Some(Input::Confirmed),
            Some(JournalMessage::Command(JournalCommand::Write(rows))) => self.write_rows(rows),
            Some(JournalMessage::Command(JournalCommand::Close)) => None,
            None if self.control.closing => None,
            None if self.tenure.is_electable() && self.is_elected()? => Some(Input::Elected),
            None => {
                let standby = self.state.as_mut().filter(|_| self.tenure.is_electable());
                if !standby.map_or(Ok(false), |state| state.follow(&self.control))? {
                    thread::park_timeout(TICK);
                }
                None
            }
        })
    }

    fn is_elected(&mut self) -> Result<bool> {
        let state = self.control.take_term();
        if state == LeaderState::Standby && self.spec.purpose != Purpose::Run {
            return Err(JournalError::AnotherLeads.into());
        }
        if state == LeaderState::Standby && !std::mem::replace(&mut self.has_logged_standby, true) {
            tracing::info!("another host is active: standing by");
        }
        Ok(state == LeaderState::Leader)
    }

    /// Tuples that have no transaction to go in are answered and dropped.
    fn handle_sink(&mut self, id: usize, command: SinkCommand) -> Result<Option<Input>> {
        let mut written = Ok(());
        match (self.spec.sinks.get_mut(id), command) {
            (Some(sink), SinkCommand::Step(SinkStep::Check(delivery))) => {
                sink.check(&delivery, &mut self.control)?
            }
            (Some(sink), SinkCommand::Write(delivery)) => {
                if let Some(producer) = &mut self.producer
                    && self.tenure.takes_writes()
                {
                    written = sink.write(&delivery, producer, &mut self.control);
                }
                sink.ack(&delivery);
            }
            _ => {}
        }
        Ok(written.err().map(Input::Spoiled))
    }

    /// Rows that have no transaction to go in are dropped.
    fn write_rows(&mut self, rows: Arc<Changes>) -> Option<Input> {
        let state = self.state.as_mut().filter(|_| self.tenure.takes_writes())?;
        state.write(rows, self.producer.as_deref_mut(), &mut self.control).err().map(Input::Spoiled)
    }

    /// Does the tasks that an input calls for, and those that their answers call for.
    fn drive(&mut self, input: Input) -> Result<()> {
        let mut next = Some(input);
        while let Some(input) = next.take() {
            for task in self.tenure.step(input)? {
                next = self.perform(task).unwrap_or_else(|error| Some(Input::Failed(error)));
            }
        }
        // Only now, so that `Stored` follows `Committed`.
        let finished = self.tenure.contents().finished();
        self.state.as_mut().map_or(Ok(()), |state| state.store(finished, &self.control))
    }

    fn perform(&mut self, task: Task) -> Result<Option<Input>> {
        match task {
            Task::Fence => return self.connect().map(|()| Some(Input::Fenced)),
            Task::Read => return Ok(Some(Input::Read(self.read()?))),
            Task::FindStarts => return Ok(Some(Input::Starts(self.find_starts()?))),
            Task::Begin => return Ok(self.begin().err().map(Input::Spoiled)),
            Task::Commit { is_new } => {
                self.commit(is_new)?;
                self.state.iter_mut().for_each(StateKeeper::note_commit);
                return Ok(Some(Input::Committed));
            }
            Task::Publish(moved) => {
                for (spout, offsets) in moved {
                    if let Some(shared) = self.spec.offsets.get(&spout) {
                        shared.advance(offsets);
                    }
                }
            }
            Task::DropProducer => self.producer = None,
            Task::Resign => self.control.resign(),
            Task::Outage(error) => self.control.outage(&error),
            Task::Tell(mut event) => {
                if let JournalEvent::Active(recovery) = &mut event {
                    recovery.state = self.state.as_ref().map(StateKeeper::restored);
                }
                self.has_logged_standby = false;
                self.control.events.send(event);
            }
        }
        Ok(None)
    }

    fn begin(&mut self) -> Result<()> {
        self.state.iter_mut().for_each(StateKeeper::begin);
        if self.producer.as_ref().is_none_or(|producer| producer.needs_new_epoch()) {
            self.reconnect()?;
        }
        self.producer.as_mut().map_or(Ok(()), |producer| producer.begin())
    }

    /// Ends a transaction with the journal's new contents and the offsets that have moved.
    fn commit(&mut self, is_new: bool) -> Result<()> {
        let commits = self.seal_proposal()?;
        if is_new {
            self.begin()?;
        }
        let (Some(producer), Some(Proposal { contents, .. })) =
            (&mut self.producer, self.tenure.proposal())
        else {
            return Ok(());
        };
        if let Some(state) = &mut self.state {
            state.seal(contents, producer, &mut self.control)?;
        }
        if let Some(topic) = &self.spec.topic {
            let json = contents.encode()?;
            let size = self.limits.bytes.saturating_sub(KEY_BYTES).clamp(1, PART_BYTES);
            let parts: Vec<_> = json.chunks(size).collect();
            producer.write_journal(&topic.name, &parts, &mut self.control)?;
        }
        for (id, offsets) in &commits {
            producer.write_offsets(&self.groups[id], offsets, &mut self.control)?;
        }
        producer.commit(&mut self.control)
    }
}
