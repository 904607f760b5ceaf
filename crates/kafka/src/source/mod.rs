//! The Kafka spout: one thread that serves the group, reads and decodes records, and commits what the engine has finished.
//!
//! Each turn obeys the engine, then the group, and only then reads, so that a member that has lost its
//! partitions delivers no more of them.

mod commits;
mod ending;
mod held;
mod joining;
mod leading;
mod lookout;
mod reading;
mod rebalance;
mod watchdog;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::{Duration, Instant};

use held::Held;
use joining::Membership;
use polybolt_config::{HopConfig, Start, Subscription};
use polybolt_connector::{Clock, Events, JournalOffsets, SourceInbox};
use polybolt_core::{ComponentId, SourceEvent};
use polybolt_formats::decode::Batcher;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rebalance::Revocation;

use crate::error::{KafkaError, Result};
use crate::feed::Feeds;
use crate::hop;
use crate::member::Member;
use crate::native::{Queue, RecordQueue};
use crate::offsets::{Offsets, Place};
use crate::patience::persist;

/// The period of chores that no event announces.
const TICK: Duration = Duration::from_millis(200);

/// When a source ends.
pub enum End {
    Never,
    /// At the ends that its topics have when it starts.
    Present,
    /// At the ends that its topics have when the feeds are done. It tells them how far this spout has read.
    Fed(Arc<Feeds>, ComponentId),
}

/// What a source is to do.
pub struct Job {
    pub subscription: Subscription,
    pub end: End,
    /// Whether the records are dead letters, to be opened.
    pub redrive: bool,
    pub batcher: Batcher,
    pub clock: Clock,
    /// Set under `exactly_once`.
    pub leading: Option<JournalOffsets>,
    /// It is in its group only while the engine says that this host is the active one.
    pub awaits_lead: bool,
    /// Set if its topic is an internal one, which may have yet to be made.
    pub hop: Option<HopConfig>,
}

struct ConsumerLoop {
    records: RecordQueue,
    member: Member,
    job: Job,
    inbox: SourceInbox,
    events: Arc<Events<SourceEvent>>,
    membership: Membership,
    held: Held,
    /// The resolved `start`, for the topics in which the group had no offset.
    starts: Offsets,
    /// Starts that must be committed before anything is delivered.
    unsaved: Offsets,
    /// Partitions that were out of range, and are to begin again at their oldest record.
    resets: BTreeSet<Place>,
    /// Whether the group has said which partitions are ours, and has not begun to change its mind.
    settled: bool,
    revocation: Option<Revocation>,
    ends: Option<Offsets>,
    ended: bool,
    /// Set when records arrive, which spares the watchdog its question.
    busy: Arc<AtomicBool>,
    headers: Vec<u8>,
}

/// Runs a source on the calling thread until it is closed.
pub fn run(mut member: Member, job: Job, inbox: SourceInbox, events: Arc<Events<SourceEvent>>) {
    member.wake_this_thread();
    let mut source = ConsumerLoop {
        records: RecordQueue::new(Queue::new(&member.consumer)),
        member,
        job,
        inbox,
        events,
        membership: Membership::Outside,
        held: Held::default(),
        starts: Offsets::new(),
        unsaved: Offsets::new(),
        resets: BTreeSet::new(),
        settled: false,
        revocation: None,
        ends: None,
        ended: false,
        busy: Arc::default(),
        headers: Vec::new(),
    };
    if let Err(error) = source.work() {
        // An outage ends the work only when a close cuts the waiting short.
        if !(source.inbox.closing && error.is_outage()) {
            source.events.fail(&error);
        }
        while source.inbox.refresh() {
            source.member.serve();
            thread::park_timeout(TICK);
        }
    }
    source.close();
}

impl ConsumerLoop {
    fn work(&mut self) -> Result<()> {
        if let Some(leading) = self.job.leading.clone() {
            return self.work_when_led(&leading);
        }
        if !self.survey()? {
            self.events.send(SourceEvent::Ended);
            self.inbox.await_close();
            return Ok(());
        }
        if !self.job.awaits_lead {
            self.join()?;
        }
        let topics = self.job.subscription.topics.clone();
        watchdog::start(&self.member, topics, self.busy.clone(), self.events.clone())?;
        let ends = lookout::start(&self.member)?;
        if let End::Fed(feeds, _) = &self.job.end {
            feeds.wake_this_thread();
        }
        let mut ticked = Instant::now();
        while self.inbox.refresh() {
            let is_tick = ticked.elapsed() >= TICK;
            if is_tick {
                ticked = Instant::now();
            }
            self.turn(is_tick)?;
            ends.try_iter().for_each(|ends| self.report_ends(&ends));
            if !self.may_read() || self.records.is_empty() {
                thread::park_timeout(TICK.saturating_sub(ticked.elapsed()));
            }
        }
        Ok(())
    }

    fn turn(&mut self, is_tick: bool) -> Result<()> {
        self.member.serve();
        self.note_finished();
        self.heed_errors()?;
        self.follow_election()?;
        self.follow_group()?;
        if is_tick {
            self.save_starts()?;
            self.store();
        }
        if self.may_read() && !self.records.is_empty() {
            self.read()?;
        }
        self.attend_registry()?;
        self.look_for_end(is_tick)
    }

    fn may_read(&self) -> bool {
        self.inbox.credit > 0
            && !self.job.batcher.is_waiting()
            && self.revocation.is_none()
            && self.unsaved.is_empty()
    }

    /// Finds the topics, their ends and the start. Returns whether there is anything to join the group for.
    fn survey(&mut self) -> Result<bool> {
        if let Some(hop) = self.job.hop.clone() {
            self.persist(|member, timeout| hop::ensure(member, &hop, false, timeout))?;
        }
        let Subscription { topics, start, .. } = self.job.subscription.clone();
        let until_end = matches!(self.job.end, End::Present);
        let (starts, ends, committed) = self.persist(|member, timeout| {
            let mut places = member.places(&topics, timeout)?;
            let ends = until_end.then(|| member.latest(&places, timeout)).transpose()?;
            let committed = member.committed(&places, timeout)?;
            // Beside partitions that have an offset, one that has none is new, and starts at its beginning.
            let begun: BTreeSet<_> = committed.keys().map(|(topic, _)| topic).collect();
            places.retain(|(topic, _)| !begun.contains(topic) && start != Start::Earliest);
            Ok((member.resolve(&start, &places, timeout)?, ends, committed))
        })?;
        (self.starts, self.ends) = (starts, ends);
        Ok(self.ends != Some(committed))
    }

    /// Asks until Kafka answers, reporting the outage meanwhile, or until the source is told to close.
    fn persist<T>(&mut self, mut ask: impl FnMut(&Member, Duration) -> Result<T>) -> Result<T> {
        let go_on = |outage: Option<&KafkaError>| {
            outage.inspect(|error| self.events.outage(error));
            self.inbox.refresh()
        };
        let answer = persist(self.member.health(), |timeout| ask(&self.member, timeout), go_on)?;
        self.events.recovered();
        Ok(answer)
    }

    fn heed_errors(&mut self) -> Result<()> {
        let (errors, stray_record) = {
            let mut notes = self.member.notes();
            (std::mem::take(&mut notes.errors), std::mem::take(&mut notes.stray_record))
        };
        if !errors.is_empty()
            && let Some((_, why)) = self.member.consumer.client().fatal_error()
        {
            return Err(KafkaError::ClientDead(why));
        }
        for code in errors {
            let action = format!("read as a member of the group {}", self.member.group);
            match self.member.health().explain(&action, code) {
                // The watchdog reports connections and topics, for as long as they are away.
                KafkaError::Unreachable(_) | KafkaError::Authentication(_) => {}
                _ if matches!(code, Code::UnknownTopicOrPartition | Code::UnknownPartition) => {}
                error => self.bear(error)?,
            }
        }
        if stray_record && self.settled { self.rejoin() } else { Ok(()) }
    }

    /// Reports trouble that may pass, and returns any other.
    fn bear(&self, error: KafkaError) -> Result<()> {
        if !error.is_outage() && !matches!(error, KafkaError::Authentication(_)) {
            return Err(error);
        }
        self.events.outage(&error);
        Ok(())
    }
}
