//! One host's source for one topic: what it owns, and what it reads next.

use std::ops::Range;
use std::time::Duration;

use fastrand::Rng;
use polybolt_core::{AssignmentId, Partition, Position, Records, SourceEvent};

use super::EPOCH;
use super::topic::Topic;
use crate::ms;
use crate::scenario::{Input, Scenario};

#[derive(Debug)]
pub struct Owned {
    pub partition: usize,
    pub assignment: AssignmentId,
    position: i64,
    /// The end of its unfinished batches. No partition is read further until all are that far.
    bound: i64,
}

#[derive(Debug, Default)]
pub struct Reader {
    /// It takes the partitions that no host has.
    pub is_member: bool,
    pub credit: usize,
    pub owned: Vec<Owned>,
    /// It reads nothing while it waits for these to be released.
    pub revoking: Vec<AssignmentId>,
    pub has_ended: bool,
    /// It has all partitions and has read them through, so it is to say that the input has ended.
    is_ending: bool,
    poll_at: Duration,
}

impl Reader {
    pub fn new(is_member: bool) -> Self {
        Self { is_member, ..Self::default() }
    }

    pub fn wake_at(&self, topic: &Topic) -> Option<Duration> {
        if !self.revoking.is_empty() {
            return None;
        }
        let free = topic.logs.iter().filter_map(|log| log.free_since).filter(|_| self.is_member);
        let next = |owned: &Owned| {
            let ahead = topic.logs[owned.partition].within(owned.position..self.limit(owned));
            ahead.first().map(|entry| entry.written_at)
        };
        let unread = self.owned.iter().filter(|_| self.credit > 0).filter_map(next);
        let due = free.chain(unread).chain(self.is_ending.then_some(Duration::ZERO)).min()?;
        Some(due.max(self.poll_at))
    }

    pub fn poll(
        &mut self,
        scenario: &Scenario,
        topic: &mut Topic,
        now: Duration,
        rng: &mut Rng,
    ) -> Vec<SourceEvent> {
        self.poll_at = now + ms(rng.u64(1..40));
        if std::mem::take(&mut self.is_ending) {
            self.has_ended = true;
            return vec![SourceEvent::Ended];
        }
        // With other hosts about, it leaves some for them.
        let is_taken = |&number: &usize| {
            let is_free = topic.logs[number].free_since.is_some_and(|since| since <= now);
            self.is_member && is_free && (scenario.hosts == 1 || rng.bool())
        };
        let taken: Vec<_> = (0..topic.logs.len()).filter(is_taken).collect();
        let mut events = Vec::new();
        if !taken.is_empty() {
            taken.iter().for_each(|&number| topic.logs[number].free_since = None);
            events.extend(self.assign(topic, taken, &[]));
        }
        events.extend(self.fetch(scenario, topic, now, rng).map(SourceEvent::Records));
        self.look_for_end(scenario, topic);
        events
    }

    /// Under `exactly_once` it reads every partition, and these unfinished ranges first.
    pub fn lead(
        &mut self,
        scenario: &Scenario,
        topic: &mut Topic,
        ranges: &[(Partition, Range<i64>)],
    ) -> [SourceEvent; 3] {
        self.owned.clear();
        let events = self.assign(topic, (0..topic.logs.len()).collect(), ranges);
        self.look_for_end(scenario, topic);
        events
    }

    /// Gives up these partitions, and returns their numbers.
    pub fn give_up(&mut self, assignments: &[AssignmentId]) -> Vec<usize> {
        self.is_ending = false;
        self.revoking.clear();
        let gone = self.owned.extract_if(.., |owned| assignments.contains(&owned.assignment));
        gone.map(|owned| owned.partition).collect()
    }

    pub fn assignments(&self) -> Vec<AssignmentId> {
        self.owned.iter().map(|owned| owned.assignment).collect()
    }

    pub fn ends(&self, topic: &Topic) -> SourceEvent {
        let end = |it: &Owned| Position {
            assignment: it.assignment,
            offset: topic.logs[it.partition].end,
        };
        SourceEvent::Ends(self.owned.iter().map(end).collect())
    }

    fn assign(
        &mut self,
        topic: &mut Topic,
        numbers: Vec<usize>,
        ranges: &[(Partition, Range<i64>)],
    ) -> [SourceEvent; 3] {
        let (mut assigned, mut starts) = (Vec::new(), Vec::new());
        for number in numbers {
            let (assignment, name) = (topic.new_assignment(), topic.partition(number));
            let log = &topic.logs[number];
            let listed = ranges.iter().filter(|(it, _)| *it == name).map(|(_, range)| range);
            let position = listed.clone().map(|range| range.start).min().unwrap_or(log.committed);
            let bound = listed.map(|range| range.end).max().unwrap_or(position);
            self.owned.push(Owned { partition: number, assignment, position, bound });
            assigned.push((assignment, name));
            starts.push(Position { assignment, offset: position });
        }
        self.has_ended = false;
        [SourceEvent::Assigned(assigned), SourceEvent::Starts(starts), self.ends(topic)]
    }

    fn limit(&self, owned: &Owned) -> i64 {
        let is_replaying = self.owned.iter().any(|it| it.position < it.bound);
        if is_replaying { owned.bound } else { i64::MAX }
    }

    fn fetch(
        &mut self,
        scenario: &Scenario,
        topic: &Topic,
        now: Duration,
        rng: &mut Rng,
    ) -> Option<Records> {
        let left = self.credit.checked_sub(1)?;
        let mut page = Records { received_at: EPOCH + now, ..Records::default() };
        let limits: Vec<_> = self.owned.iter().map(|owned| self.limit(owned)).collect();
        let most = (scenario.records as usize / 16 + 1).max(if rng.bool() { 40 } else { 2 });
        for (owned, limit) in self.owned.iter_mut().zip(limits) {
            let (log, assignment) = (&topic.logs[owned.partition], owned.assignment);
            let ahead = log.within(owned.position..limit).iter().take(rng.usize(0..=most));
            let mut last = None;
            for entry in ahead.take_while(|entry| entry.written_at <= now) {
                topic.decode(scenario, entry, assignment, &mut page);
                last = Some(entry.offset);
            }
            if let Some(last) = last {
                let next = log.within(last + 1..log.end).first();
                owned.position = next.map_or(log.end, |entry| entry.offset);
                page.positions.push(Position { assignment, offset: owned.position });
            }
        }
        (!page.positions.is_empty()).then(|| {
            self.credit = left;
            page
        })
    }

    fn look_for_end(&mut self, scenario: &Scenario, topic: &Topic) {
        let is_read =
            |it: &&Owned| topic.logs[it.partition].within(it.position..i64::MAX).is_empty();
        self.is_ending = scenario.input != Input::Live
            && !self.has_ended
            && self.owned.iter().filter(is_read).count() == topic.logs.len();
    }
}
