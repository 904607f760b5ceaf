//! A source's consumer, and the partitions that it has been told to read.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::sync::mpsc::Receiver;
use std::time::Duration;

use polybolt_connector::{Events, SourceInbox};
use polybolt_core::{AssignmentId, Position, SourceEvent};
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::assignment::Assignment;
use super::fetch_size::FetchSize;
use super::topic_watch::TopicWatch;
use super::{ConsumerSpec, End, watchdog};
use crate::background_close::close_in_background;
use crate::bookmarks::{Bookmarks, TopicIds, offsets_of};
use crate::error::{ClientFailure, KafkaError, Result};
use crate::hop;
use crate::member::Member;
use crate::native::{ClientQueue, RecordQueue};
use crate::offsets::{Offsets, TopicPartition, to_partition};
use crate::retry::retry_request;
use crate::survey::Survey;
use crate::wait::Timeouts;

pub struct Reader {
    pub records: RecordQueue,
    pub fetch_size: FetchSize,
    pub member: Member,
    pub spec: ConsumerSpec,
    pub inbox: SourceInbox,
    pub events: Arc<Events<SourceEvent>>,
    pub assignment: Assignment,
    /// Partitions that the client has stopped fetching, as it found them out of range or truncated.
    pub stopped: BTreeSet<TopicPartition>,
    /// Partitions that the present consumer has been told not to fetch.
    pub paused: Vec<AssignmentId>,
    /// Of the topics that have been assigned here.
    pub topic_ids: TopicIds,
    /// Topics that have a new id, and are to begin again at their oldest record.
    pub recreated: Vec<String>,
    pub topic_watch: Option<TopicWatch>,
    /// Whether some partition's records no longer come, until it is assigned again.
    pub needs_restart: bool,
    /// Where the source is to end, once that is known.
    pub ends: Option<Offsets>,
    pub ended: bool,
    pub end_poller: Option<Receiver<Offsets>>,
    /// Set when records arrive, so that the watchdog need not check the brokers.
    pub busy: Arc<AtomicBool>,
    pub headers: Vec<u8>,
    timeouts: Timeouts,
}

impl Reader {
    pub fn new(
        mut member: Member,
        spec: ConsumerSpec,
        inbox: SourceInbox,
        events: Arc<Events<SourceEvent>>,
    ) -> Self {
        member.wake_this_thread();
        Self {
            records: RecordQueue::new(ClientQueue::new(&member.consumer)),
            fetch_size: FetchSize::new(&spec.subscription.kafka),
            member,
            spec,
            inbox,
            events,
            assignment: Assignment::default(),
            stopped: BTreeSet::new(),
            paused: Vec::new(),
            topic_ids: TopicIds::new(),
            recreated: Vec::new(),
            topic_watch: None,
            needs_restart: false,
            ends: None,
            ended: false,
            end_poller: None,
            busy: Arc::default(),
            headers: Vec::new(),
            timeouts: Timeouts::default(),
        }
    }

    /// Checks that the topics exist, and finds where to end.
    pub fn prepare(&mut self) -> Result<()> {
        if let Some(hop) = self.spec.hop.clone() {
            self.retry_request(|member, timeout| hop::ensure(member, &hop, false, timeout))?;
        }
        let partitions = self.partitions()?;
        match &self.spec.end {
            End::Never => {}
            End::Present => self.ends = Some(self.highs(&partitions)?),
            End::Fed(feeds, _) => feeds.wake_this_thread(),
        }
        Ok(())
    }

    /// Reports outages for as long as the present consumer lasts, and watches the topics' ids from now on.
    pub fn start_watchdog(&mut self) -> Result<()> {
        let topics = self.spec.subscription.topics.clone();
        if self.topic_watch.is_none() {
            self.topic_watch = Some(TopicWatch::start(&self.spec.subscription)?);
        }
        watchdog::start(&self.member, topics, self.busy.clone(), self.events.clone())
    }

    /// Takes a new consumer, so that no record fetched earlier can still arrive.
    pub fn replace_consumer(&mut self) -> Result<()> {
        let subscription = &self.spec.subscription;
        let mut member = Member::new(&subscription.kafka, Some(&subscription.group))?;
        member.wake_this_thread();
        self.records = RecordQueue::new(ClientQueue::new(&member.consumer));
        close_in_background(std::mem::replace(&mut self.member, member));
        self.end_poller = None;
        self.stopped.clear();
        self.paused.clear();
        self.needs_restart = false;
        Ok(())
    }

    /// Whether the engine and the decoder have room for more records.
    pub fn may_send(&self) -> bool {
        self.inbox.credit > 0 && !self.spec.batcher.is_waiting()
    }

    /// Every partition of the source's topics.
    pub fn partitions(&mut self) -> Result<Vec<TopicPartition>> {
        let topics = self.spec.subscription.topics.clone();
        self.retry_request(|member, timeout| member.partitions(&topics, timeout))
    }

    pub fn highs(&mut self, partitions: &[TopicPartition]) -> Result<Offsets> {
        self.retry_request(|member, timeout| member.latest(partitions, timeout))
    }

    /// Checks the bookmarks in these partitions.
    pub fn survey(
        &mut self,
        partitions: &[TopicPartition],
        bookmarks: &Bookmarks,
    ) -> Result<Survey> {
        let kafka = self.spec.subscription.kafka.clone();
        self.retry_request(|member, timeout| {
            Survey::take(member, &kafka, partitions, bookmarks, timeout)
        })
    }

    /// Gives the partitions new ids, and tells the engine.
    pub fn add_partitions(&mut self, starts: &Bookmarks, committed: &Offsets) {
        let (mut assigned, mut positions) = (Vec::new(), Vec::new());
        for (tp, start) in starts {
            let assignment =
                self.assignment.add(tp.clone(), start.clone(), committed.get(tp).copied());
            assigned.push((assignment, to_partition(tp)));
            positions.push(Position { assignment, offset: start.offset });
        }
        self.ended = false;
        self.events.send(SourceEvent::Assigned(assigned));
        self.events.send(SourceEvent::Starts(positions));
    }

    /// Has the consumer fetch these partitions.
    pub fn fetch(&mut self, starts: &Bookmarks) -> Result<()> {
        self.records.limit(self.fetch_size.restart(&offsets_of(starts)));
        for tp in starts.keys() {
            let failed = |code| self.member.explain(&format!("read {}", to_partition(tp)), code);
            self.records.attach(&tp.0, tp.1).map_err(failed)?;
        }
        self.member.assign(starts)
    }

    /// Retries a request until Kafka answers or the source is told to close. It reports the outage meanwhile.
    pub fn retry_request<T>(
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

    /// Makes a request once, and gives it up for a close, a change of role or a rebalance.
    pub fn try_request<T>(
        &mut self,
        request: impl FnOnce(&Member, Duration) -> Result<T>,
    ) -> Result<T> {
        let Self { member, inbox, timeouts, .. } = self;
        let keep_waiting = |_| inbox.refresh() && inbox.roles.is_empty() && !member.has_rebalance();
        timeouts.attempt(member.health(), |timeout| request(member, timeout), keep_waiting)
    }

    /// Runs the client's callbacks, and handles the errors that they bring.
    pub fn serve(&mut self) -> Result<()> {
        self.member.serve();
        let errors = {
            let mut group_events = self.member.group_events();
            self.needs_restart |= std::mem::take(&mut group_events.stray_record);
            std::mem::take(&mut group_events.errors)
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
        Ok(())
    }

    /// Reports a transient error as an outage, and returns any other.
    pub fn report_if_transient(&self, error: KafkaError) -> Result<()> {
        if !error.is_outage() && !matches!(error, KafkaError::Authentication { .. }) {
            return Err(error);
        }
        self.events.outage(&error);
        Ok(())
    }
}
