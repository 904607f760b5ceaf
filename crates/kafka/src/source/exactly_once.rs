//! The Kafka spout under `exactly_once`. It joins no group and commits nothing: it reads every partition while its
//! host leads, the ranges of unfinished batches first.
//!
//! To continue from other offsets it creates a new consumer, so that no record fetched earlier can still arrive.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use polybolt_connector::{JournalOffsets, RoleChange};
use polybolt_core::{Partition, Position, Records, SourceEvent};

use super::{ConsumerLoop, End, TICK, end_poller, watchdog};
use crate::background_close::close_in_background;
use crate::error::{JournalError, Result};
use crate::member::Member;
use crate::native::{ClientQueue, RecordQueue};
use crate::offsets::{Offsets, TopicPartition, to_partition};
use crate::settings;

const METADATA_WAIT: Duration = Duration::from_secs(1);

/// The state of reading during one term as the leader.
struct TermState {
    /// The offset range of the unfinished batches in each partition, while those are being replayed.
    replay: BTreeMap<TopicPartition, Range<i64>>,
    /// Whether some partition's position has yet to be sent to the engine.
    has_unsent_positions: bool,
    metadata_checked_at: Instant,
    end_poller: Option<Receiver<Offsets>>,
}

impl ConsumerLoop {
    pub(super) fn run_exactly_once(&mut self, journal_offsets: &JournalOffsets) -> Result<()> {
        let topics = self.spec.subscription.topics.clone();
        let until_end = matches!(self.spec.end, End::Present);
        self.ends = self.retry_request(|member, timeout| {
            let partitions = member.partitions(&topics, timeout)?;
            until_end.then(|| member.latest(&partitions, timeout)).transpose()
        })?;
        if let End::Fed(feeds, _) = &self.spec.end {
            feeds.wake_this_thread();
        }
        let mut term = None;
        while self.inbox.refresh() {
            match (self.inbox.roles.pop_front(), &mut term) {
                (Some(RoleChange::Lead(ranges)), _) => {
                    term = Some(self.lead(ranges, journal_offsets)?)
                }
                (Some(RoleChange::StandBy), _) => {
                    term = None;
                    let ids = self.assignment.clear();
                    self.replace_consumer(&Offsets::new())?;
                    self.events.send(SourceEvent::Lost(ids));
                }
                (None, Some(term)) => {
                    self.step_as_leader(term)?;
                    if self.inbox.roles.is_empty() && (!self.may_read() || self.records.is_empty())
                    {
                        thread::park_timeout(TICK);
                    }
                }
                (None, None) => {
                    self.member.serve();
                    thread::park_timeout(TICK);
                }
            }
        }
        Ok(())
    }

    fn lead(
        &mut self,
        ranges: Vec<(Partition, Range<i64>)>,
        journal_offsets: &JournalOffsets,
    ) -> Result<TermState> {
        let mut replay = BTreeMap::<TopicPartition, Range<i64>>::new();
        for (partition, range) in ranges {
            let Partition::Kafka(topic, number) = partition else { continue };
            let whole = replay.entry((topic, number)).or_insert_with(|| range.clone());
            *whole = whole.start.min(range.start)..whole.end.max(range.end);
        }
        let topics = self.spec.subscription.topics.clone();
        let (lows, highs) = self.retry_request(|member, timeout| {
            let partitions = member.partitions(&topics, timeout)?;
            Ok((member.earliest(&partitions, timeout)?, member.latest(&partitions, timeout)?))
        })?;
        for (tp, range) in &replay {
            let holds = |(&low, &high)| low <= range.start && range.end <= high;
            if !lows.get(tp).zip(highs.get(tp)).is_some_and(holds) {
                return Err(range_gone(tp, range).into());
            }
        }
        let journalled = journal_offsets.get();
        let mut starts = Offsets::new();
        for (tp, &low) in &lows {
            let wanted = replay.get(tp).map(|range| range.start).or(journalled.get(tp).copied());
            starts.insert(tp.clone(), self.start_within(tp, wanted, low, highs[tp])?);
        }
        self.assignment.clear();
        self.ended = false;
        self.add_partitions(starts);
        let mut term = TermState {
            replay,
            has_unsent_positions: true,
            metadata_checked_at: Instant::now(),
            end_poller: None,
        };
        self.resume_reading(&mut term)?;
        Ok(term)
    }

    fn add_partitions(&mut self, starts: Offsets) {
        let (mut assigned, mut positions) = (Vec::new(), Vec::new());
        for (tp, offset) in starts {
            let assignment = self.assignment.add(tp.clone(), offset, Some(offset));
            assigned.push((assignment, to_partition(&tp)));
            positions.push(Position { assignment, offset });
        }
        self.events.send(SourceEvent::Assigned(assigned));
        self.events.send(SourceEvent::Starts(positions));
    }

    /// Reads on from each partition's position. During a replay it stops at the ends of the replayed ranges.
    fn resume_reading(&mut self, term: &mut TermState) -> Result<()> {
        let wanted = |tp: &TopicPartition| term.replay.is_empty() || term.replay.contains_key(tp);
        let partitions =
            self.assignment.partitions().iter().filter(|assigned| wanted(&assigned.tp));
        let starts: Offsets =
            partitions.map(|assigned| (assigned.tp.clone(), assigned.next)).collect();
        self.replace_consumer(&starts)?;
        self.assignment.forget_ends();
        let topics = self.spec.subscription.topics.clone();
        watchdog::start(&self.member, topics, self.busy.clone(), self.events.clone())?;
        if term.replay.is_empty() {
            let partitions: Vec<_> = starts.into_keys().collect();
            let highs =
                self.retry_request(|member, timeout| member.latest(&partitions, timeout))?;
            self.apply_ends(&highs);
            self.report_ends(&highs);
            term.end_poller = Some(end_poller::start(&self.member)?);
        } else {
            let ends = term.replay.iter().map(|(tp, range)| (tp.clone(), range.end));
            self.assignment.set_ends(&ends.collect());
        }
        Ok(())
    }

    fn replace_consumer(&mut self, starts: &Offsets) -> Result<()> {
        let subscription = &self.spec.subscription;
        let mut member = Member::new(&subscription.kafka, Some(&subscription.group))?;
        member.wake_this_thread();
        self.records = RecordQueue::new(ClientQueue::new(&member.consumer));
        close_in_background(std::mem::replace(&mut self.member, member));
        for tp in starts.keys() {
            let failed = |code| self.member.explain(&format!("read {}", to_partition(tp)), code);
            self.records.attach(&tp.0, tp.1).map_err(failed)?;
        }
        self.member.assign(starts)
    }

    fn step_as_leader(&mut self, term: &mut TermState) -> Result<()> {
        self.member.serve();
        self.inbox.finished.clear();
        self.handle_errors()?;
        if term.has_unsent_positions && self.may_read() {
            term.has_unsent_positions = false;
            self.send_positions();
        }
        if self.may_read() && !self.records.is_empty() {
            self.read()?;
        }
        self.poll_registry()?;
        if !self.resets.is_empty() {
            self.skip_deleted(term)?;
            self.resume_reading(term)?;
        }
        if term.has_unsent_positions {
            return Ok(());
        }
        if !term.replay.is_empty() {
            if !self.assignment.partitions().iter().all(|assigned| assigned.at_end) {
                return Ok(());
            }
            term.replay.clear();
            self.resume_reading(term)?;
        }
        if let Some(end_poller) = &term.end_poller {
            for ends in end_poller.try_iter() {
                self.report_ends(&ends);
            }
        }
        if self.ends.is_none() && self.find_new_partitions(term) {
            self.resume_reading(term)?;
        }
        self.look_for_end(false)
    }

    fn send_positions(&mut self) {
        let partitions = self.assignment.partitions().iter();
        let positions =
            partitions.map(|assigned| Position { assignment: assigned.id, offset: assigned.next });
        let (received_at, positions) = (self.spec.clock.now(), positions.collect());
        self.inbox.credit -= 1;
        self.events.send(SourceEvent::Records(Records {
            received_at,
            positions,
            ..Records::default()
        }));
    }

    /// Moves the partitions that a fetch found out of range, where `on_out_of_range` allows it.
    fn skip_deleted(&mut self, term: &mut TermState) -> Result<()> {
        let partitions: Vec<_> = std::mem::take(&mut self.resets).into_iter().collect();
        let (lows, highs) = self.retry_request(|member, timeout| {
            Ok((member.earliest(&partitions, timeout)?, member.latest(&partitions, timeout)?))
        })?;
        for tp in &partitions {
            let Some(index) = self.assignment.find(&tp.0, tp.1) else { continue };
            let (next, low, high) = (self.assignment.partitions()[index].next, lows[tp], highs[tp]);
            match term.replay.get(tp) {
                Some(range) if next < range.end && next < low => {
                    return Err(range_gone(tp, range).into());
                }
                _ if next > high => return Err(JournalError::WentBack(to_partition(tp)).into()),
                Some(_) => {}
                None => {
                    let start = self.start_within(tp, Some(next), low, high)?;
                    self.assignment.reach(index, start);
                    self.assignment.take_moved();
                    term.has_unsent_positions = true;
                }
            }
        }
        Ok(())
    }

    /// A failed request counts as none found. It is made again later, and the watchdog reports any outage.
    fn find_new_partitions(&mut self, term: &mut TermState) -> bool {
        let subscription = &self.spec.subscription;
        if term.metadata_checked_at.elapsed() < settings::metadata_period(&subscription.kafka) {
            return false;
        }
        let mut partitions =
            self.member.partitions(&subscription.topics, METADATA_WAIT).unwrap_or_default();
        partitions.retain(|(topic, number)| self.assignment.find(topic, *number).is_none());
        let starts = self.member.earliest(&partitions, METADATA_WAIT).unwrap_or_default();
        term.metadata_checked_at = Instant::now();
        term.has_unsent_positions = !starts.is_empty();
        if term.has_unsent_positions {
            self.add_partitions(starts);
        }
        term.has_unsent_positions
    }
}

fn range_gone(tp: &TopicPartition, offsets: &Range<i64>) -> JournalError {
    JournalError::RangeGone { partition: to_partition(tp), offsets: offsets.clone() }
}
