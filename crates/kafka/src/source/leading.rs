//! The Kafka spout under `exactly_once`. It joins no group and commits nothing: it reads every partition while its
//! host leads, the ranges of unfinished batches first.
//!
//! Whenever it must go on from other offsets it takes a new consumer, from which nothing fetched earlier can come.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::mpsc::Receiver;
use std::thread;
use std::time::{Duration, Instant};

use polybolt_connector::{JournalOffsets, RoleChange};
use polybolt_core::{Partition, Position, Records, SourceEvent};

use super::{ConsumerLoop, End, TICK, lookout, watchdog};
use crate::aside::discard;
use crate::error::{JournalError, Result};
use crate::member::Member;
use crate::native::{Queue, RecordQueue};
use crate::offsets::{Offsets, Place, partition};
use crate::settings;

const SURVEY_WAIT: Duration = Duration::from_secs(1);

/// One spell of reading.
struct Spell {
    /// Where the unfinished batches end in each partition, while those are being read.
    replay: BTreeMap<Place, Range<i64>>,
    /// Whether the engine has yet to be told where some partition stands.
    untold: bool,
    surveyed_at: Instant,
    lookout: Option<Receiver<Offsets>>,
}

impl ConsumerLoop {
    pub(super) fn work_when_led(&mut self, leading: &JournalOffsets) -> Result<()> {
        let topics = self.job.subscription.topics.clone();
        let until_end = matches!(self.job.end, End::Present);
        self.ends = self.persist(|member, timeout| {
            let places = member.places(&topics, timeout)?;
            until_end.then(|| member.latest(&places, timeout)).transpose()
        })?;
        if let End::Fed(feeds, _) = &self.job.end {
            feeds.wake_this_thread();
        }
        let mut spell = None;
        while self.inbox.refresh() {
            match (self.inbox.roles.pop_front(), &mut spell) {
                (Some(RoleChange::Lead(ranges)), _) => spell = Some(self.lead(ranges, leading)?),
                (Some(RoleChange::StandBy), _) => {
                    spell = None;
                    let ids = self.held.clear();
                    self.read_anew(&Offsets::new())?;
                    self.events.send(SourceEvent::Lost(ids));
                }
                (None, Some(spell)) => {
                    self.led_turn(spell)?;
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
        leading: &JournalOffsets,
    ) -> Result<Spell> {
        let mut replay = BTreeMap::<Place, Range<i64>>::new();
        for (partition, range) in ranges {
            let Partition::Kafka(topic, number) = partition else { continue };
            let whole = replay.entry((topic, number)).or_insert_with(|| range.clone());
            *whole = whole.start.min(range.start)..whole.end.max(range.end);
        }
        let topics = self.job.subscription.topics.clone();
        let (lows, highs) = self.persist(|member, timeout| {
            let places = member.places(&topics, timeout)?;
            Ok((member.earliest(&places, timeout)?, member.latest(&places, timeout)?))
        })?;
        for (place, range) in &replay {
            let holds = |(&low, &high)| low <= range.start && range.end <= high;
            if !lows.get(place).zip(highs.get(place)).is_some_and(holds) {
                return Err(range_gone(place, range).into());
            }
        }
        let bookmarks = leading.get();
        let mut starts = Offsets::new();
        for (place, &low) in &lows {
            let wanted =
                replay.get(place).map(|range| range.start).or(bookmarks.get(place).copied());
            starts.insert(place.clone(), self.start_within(place, wanted, low, highs[place])?);
        }
        self.held.clear();
        self.ended = false;
        self.take_on(starts);
        let mut spell = Spell { replay, untold: true, surveyed_at: Instant::now(), lookout: None };
        self.go_on(&mut spell)?;
        Ok(spell)
    }

    fn take_on(&mut self, starts: Offsets) {
        let (mut assigned, mut positions) = (Vec::new(), Vec::new());
        for (place, offset) in starts {
            let assignment = self.held.add(place.clone(), offset, Some(offset));
            assigned.push((assignment, partition(&place)));
            positions.push(Position { assignment, offset });
        }
        self.events.send(SourceEvent::Assigned(assigned));
        self.events.send(SourceEvent::Starts(positions));
    }

    /// Reads on from where each partition stands: to the ends of the replay if there is one, or else without them.
    fn go_on(&mut self, spell: &mut Spell) -> Result<()> {
        let wanted = |place: &Place| spell.replay.is_empty() || spell.replay.contains_key(place);
        let slots = self.held.slots().iter().filter(|slot| wanted(&slot.place));
        let starts: Offsets = slots.map(|slot| (slot.place.clone(), slot.next)).collect();
        self.read_anew(&starts)?;
        self.held.forget_ends();
        let topics = self.job.subscription.topics.clone();
        watchdog::start(&self.member, topics, self.busy.clone(), self.events.clone())?;
        if spell.replay.is_empty() {
            let places: Vec<_> = starts.into_keys().collect();
            let highs = self.persist(|member, timeout| member.latest(&places, timeout))?;
            self.apply_ends(&highs);
            self.report_ends(&highs);
            spell.lookout = Some(lookout::start(&self.member)?);
        } else {
            let ends = spell.replay.iter().map(|(place, range)| (place.clone(), range.end));
            self.held.set_ends(&ends.collect());
        }
        Ok(())
    }

    fn read_anew(&mut self, starts: &Offsets) -> Result<()> {
        let subscription = &self.job.subscription;
        let mut member = Member::new(&subscription.kafka, Some(&subscription.group))?;
        member.wake_this_thread();
        self.records = RecordQueue::new(Queue::new(&member.consumer));
        discard(std::mem::replace(&mut self.member, member));
        for place in starts.keys() {
            let failed = |code| self.member.explain(&format!("read {}", partition(place)), code);
            self.records.attach(&place.0, place.1).map_err(failed)?;
        }
        self.member.assign(starts)
    }

    fn led_turn(&mut self, spell: &mut Spell) -> Result<()> {
        self.member.serve();
        self.inbox.finished.clear();
        self.heed_errors()?;
        if spell.untold && self.may_read() {
            spell.untold = false;
            self.tell_positions();
        }
        if self.may_read() && !self.records.is_empty() {
            self.read()?;
        }
        self.attend_registry()?;
        if !self.resets.is_empty() {
            self.pass_over_deleted(spell)?;
            self.go_on(spell)?;
        }
        if spell.untold {
            return Ok(());
        }
        if !spell.replay.is_empty() {
            if !self.held.slots().iter().all(|slot| slot.at_end) {
                return Ok(());
            }
            spell.replay.clear();
            self.go_on(spell)?;
        }
        spell.lookout.iter().flat_map(Receiver::try_iter).for_each(|ends| self.report_ends(&ends));
        if self.ends.is_none() && self.find_new_partitions(spell) {
            self.go_on(spell)?;
        }
        self.look_for_end(false)
    }

    fn tell_positions(&mut self) {
        let slots = self.held.slots().iter();
        let positions = slots.map(|slot| Position { assignment: slot.id, offset: slot.next });
        let (received_at, positions) = (self.job.clock.now(), positions.collect());
        self.inbox.credit -= 1;
        self.events.send(SourceEvent::Records(Records {
            received_at,
            positions,
            ..Records::default()
        }));
    }

    /// Moves the partitions that a fetch found out of range, where `on_out_of_range` allows it.
    fn pass_over_deleted(&mut self, spell: &mut Spell) -> Result<()> {
        let places: Vec<_> = std::mem::take(&mut self.resets).into_iter().collect();
        let (lows, highs) = self.persist(|member, timeout| {
            Ok((member.earliest(&places, timeout)?, member.latest(&places, timeout)?))
        })?;
        for place in &places {
            let Some(index) = self.held.find(&place.0, place.1) else { continue };
            let (next, low, high) = (self.held.slots()[index].next, lows[place], highs[place]);
            match spell.replay.get(place) {
                Some(range) if next < range.end && next < low => {
                    return Err(range_gone(place, range).into());
                }
                _ if next > high => return Err(JournalError::WentBack(partition(place)).into()),
                Some(_) => {}
                None => {
                    let start = self.start_within(place, Some(next), low, high)?;
                    self.held.reach(index, start);
                    self.held.take_moved();
                    spell.untold = true;
                }
            }
        }
        Ok(())
    }

    /// A failure to find out is no news: it is asked again, and the watchdog reports any outage.
    fn find_new_partitions(&mut self, spell: &mut Spell) -> bool {
        let subscription = &self.job.subscription;
        if spell.surveyed_at.elapsed() < settings::metadata_period(&subscription.kafka) {
            return false;
        }
        let mut places = self.member.places(&subscription.topics, SURVEY_WAIT).unwrap_or_default();
        places.retain(|(topic, number)| self.held.find(topic, *number).is_none());
        let starts = self.member.earliest(&places, SURVEY_WAIT).unwrap_or_default();
        (spell.surveyed_at, spell.untold) = (Instant::now(), !starts.is_empty());
        if spell.untold {
            self.take_on(starts);
        }
        spell.untold
    }
}

fn range_gone(place: &Place, offsets: &Range<i64>) -> JournalError {
    JournalError::RangeGone { partition: partition(place), offsets: offsets.clone() }
}
