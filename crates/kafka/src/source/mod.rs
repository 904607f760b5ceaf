//! The Kafka spout: one thread that serves the group, reads and decodes records, and commits what the engine has finished.
//!
//! Each step handles the engine's commands, then the group's rebalances, and only then reads. So a member that has lost
//! its partitions delivers no more of their records.

mod assignment;
mod commits;
mod end_poller;
mod ending;
mod exactly_once;
mod membership;
mod reading;
mod rebalance;
mod watchdog;

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::thread;
use std::time::{Duration, Instant};

use assignment::Assignment;
use membership::Membership;
use polybolt_config::{HopConfig, Start, Subscription};
use polybolt_connector::{Clock, Events, JournalOffsets, SourceInbox};
use polybolt_core::{ComponentId, SourceEvent};
use polybolt_formats::decode::Batcher;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;
use rebalance::PendingRevoke;

use crate::error::{ClientFailure, KafkaError, Result};
use crate::feed::Feeds;
use crate::hop;
use crate::member::Member;
use crate::native::{ClientQueue, RecordQueue};
use crate::offsets::{Offsets, TopicPartition};
use crate::retry::retry_request;

/// How often to do the work that no event triggers.
const TICK: Duration = Duration::from_millis(200);

/// When a source ends.
pub enum End {
    Never,
    /// At the ends that its topics have when it starts.
    Present,
    /// At the ends that its topics have when the feeds are done. It tells them how far this spout has read.
    Fed(Arc<Feeds>, ComponentId),
}

/// What a source reads, and how.
pub struct ConsumerSpec {
    pub subscription: Subscription,
    pub end: End,
    /// Whether the records are dead letters, whose original records are to be read.
    pub redrive: bool,
    pub batcher: Batcher,
    pub clock: Clock,
    /// Set under `exactly_once`.
    pub journal_offsets: Option<JournalOffsets>,
    /// Whether the source is in its group only while the engine says that this host is the active one.
    pub awaits_lead: bool,
    /// Set if its topic is a repartition topic, which may not exist yet.
    pub hop: Option<HopConfig>,
}

struct ConsumerLoop {
    records: RecordQueue,
    member: Member,
    spec: ConsumerSpec,
    inbox: SourceInbox,
    events: Arc<Events<SourceEvent>>,
    membership: Membership,
    assignment: Assignment,
    /// The resolved `start`, for the topics in which the group had no offset.
    starts: Offsets,
    /// Starts that must be committed before anything is delivered.
    uncommitted_starts: Offsets,
    /// Partitions that were out of range, and are to begin again at their oldest record.
    resets: BTreeSet<TopicPartition>,
    /// Whether the group has assigned our partitions, and no rebalance has begun since.
    is_stable: bool,
    pending_revoke: Option<PendingRevoke>,
    ends: Option<Offsets>,
    ended: bool,
    /// Set when records arrive, so that the watchdog need not check the brokers.
    busy: Arc<AtomicBool>,
    headers: Vec<u8>,
}

/// Runs a source on the calling thread until it is closed.
pub fn run(
    mut member: Member,
    spec: ConsumerSpec,
    inbox: SourceInbox,
    events: Arc<Events<SourceEvent>>,
) {
    member.wake_this_thread();
    let mut source = ConsumerLoop {
        records: RecordQueue::new(ClientQueue::new(&member.consumer)),
        member,
        spec,
        inbox,
        events,
        membership: Membership::Outside,
        assignment: Assignment::default(),
        starts: Offsets::new(),
        uncommitted_starts: Offsets::new(),
        resets: BTreeSet::new(),
        is_stable: false,
        pending_revoke: None,
        ends: None,
        ended: false,
        busy: Arc::default(),
        headers: Vec::new(),
    };
    if let Err(error) = source.run() {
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
    fn run(&mut self) -> Result<()> {
        if let Some(journal_offsets) = self.spec.journal_offsets.clone() {
            return self.run_exactly_once(&journal_offsets);
        }
        if !self.find_offsets()? {
            self.events.send(SourceEvent::Ended);
            self.inbox.await_close();
            return Ok(());
        }
        if !self.spec.awaits_lead {
            self.join()?;
        }
        let topics = self.spec.subscription.topics.clone();
        watchdog::start(&self.member, topics, self.busy.clone(), self.events.clone())?;
        let ends = end_poller::start(&self.member)?;
        if let End::Fed(feeds, _) = &self.spec.end {
            feeds.wake_this_thread();
        }
        let mut ticked = Instant::now();
        while self.inbox.refresh() {
            let is_tick = ticked.elapsed() >= TICK;
            if is_tick {
                ticked = Instant::now();
            }
            self.step(is_tick)?;
            for ends in ends.try_iter() {
                self.report_ends(&ends);
            }
            if !self.may_read() || self.records.is_empty() {
                thread::park_timeout(TICK.saturating_sub(ticked.elapsed()));
            }
        }
        Ok(())
    }

    fn step(&mut self, is_tick: bool) -> Result<()> {
        self.member.serve();
        self.take_finished();
        self.handle_errors()?;
        self.follow_election()?;
        self.follow_group()?;
        if is_tick {
            self.commit_starts()?;
            self.store();
        }
        if self.may_read() && !self.records.is_empty() {
            self.read()?;
        }
        self.poll_registry()?;
        self.look_for_end(is_tick)
    }

    fn may_read(&self) -> bool {
        self.inbox.credit > 0
            && !self.spec.batcher.is_waiting()
            && self.pending_revoke.is_none()
            && self.uncommitted_starts.is_empty()
    }

    /// Looks up the partitions, and where to start and end. Returns false if the group has read to the ends already.
    fn find_offsets(&mut self) -> Result<bool> {
        if let Some(hop) = self.spec.hop.clone() {
            self.retry_request(|member, timeout| hop::ensure(member, &hop, false, timeout))?;
        }
        let Subscription { topics, start, .. } = self.spec.subscription.clone();
        let until_end = matches!(self.spec.end, End::Present);
        let (starts, ends, committed) = self.retry_request(|member, timeout| {
            let mut partitions = member.partitions(&topics, timeout)?;
            let ends = until_end.then(|| member.latest(&partitions, timeout)).transpose()?;
            let committed = member.committed(&partitions, timeout)?;
            // If other partitions of a topic have an offset, one that has none is new. It starts at its beginning.
            let begun: BTreeSet<_> = committed.keys().map(|(topic, _)| topic).collect();
            partitions.retain(|(topic, _)| !begun.contains(topic) && start != Start::Earliest);
            Ok((member.resolve(&start, &partitions, timeout)?, ends, committed))
        })?;
        self.starts = starts;
        self.ends = ends;
        Ok(self.ends != Some(committed))
    }

    /// Retries a request until Kafka answers or the source is told to close. It reports the outage meanwhile.
    fn retry_request<T>(
        &mut self,
        mut request: impl FnMut(&Member, Duration) -> Result<T>,
    ) -> Result<T> {
        let keep_trying = |outage: Option<&KafkaError>| {
            if let Some(error) = outage {
                self.events.outage(error);
            }
            self.inbox.refresh()
        };
        let answer = retry_request(
            self.member.health(),
            |timeout| request(&self.member, timeout),
            keep_trying,
        )?;
        self.events.recovered();
        Ok(answer)
    }

    fn handle_errors(&mut self) -> Result<()> {
        let (errors, stray_record) = {
            let mut group_events = self.member.group_events();
            (
                std::mem::take(&mut group_events.errors),
                std::mem::take(&mut group_events.stray_record),
            )
        };
        if !errors.is_empty()
            && let Some((code, reason)) = self.member.consumer.client().fatal_error()
        {
            return Err(ClientFailure::Fatal { code, reason }.into());
        }
        for code in errors {
            let action = format!("read as a member of the group {}", self.member.group);
            match self.member.health().explain(&action, code) {
                // The watchdog reports lost connections and missing topics, for as long as they last.
                KafkaError::Unreachable(_) | KafkaError::Authentication { .. } => {}
                _ if matches!(code, Code::UnknownTopicOrPartition | Code::UnknownPartition) => {}
                error => self.report_if_transient(error)?,
            }
        }
        if stray_record && self.is_stable { self.rejoin() } else { Ok(()) }
    }

    /// Reports a transient error as an outage, and returns any other.
    fn report_if_transient(&self, error: KafkaError) -> Result<()> {
        if !error.is_outage() && !matches!(error, KafkaError::Authentication { .. }) {
            return Err(error);
        }
        self.events.outage(&error);
        Ok(())
    }
}
