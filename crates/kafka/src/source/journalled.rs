//! The journal as the owner of a source's partitions, under `exactly_once`.
//!
//! The source joins no group and commits nothing. It reads every partition while its host leads, the ranges of
//! unfinished batches first.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::Instant;

use polybolt_connector::JournalOffsets;
use polybolt_core::{Partition, Position, Records, SourceEvent};

use super::{Ownership, Reader};
use crate::error::{JournalError, Result};
use crate::offsets::{Offsets, TopicPartition, to_partition};
use crate::settings;

pub struct Journalled {
    offsets: JournalOffsets,
    /// Absent while the host stands by.
    lead: Option<Lead>,
}

/// The state of reading since the last `Lead`.
struct Lead {
    /// The offset range of the unfinished batches in each partition, while those are being replayed.
    replay: BTreeMap<TopicPartition, Range<i64>>,
    /// Whether some partition's position has yet to be sent to the engine.
    has_unsent_positions: bool,
    metadata_checked_at: Instant,
}

impl Journalled {
    pub fn new(offsets: JournalOffsets) -> Self {
        Self { offsets, lead: None }
    }
}

impl Ownership for Journalled {
    fn start(&mut self, _: &mut Reader) -> Result<bool> {
        Ok(true)
    }

    /// A source that leads already begins again in the same way, so that the engine can cut its batches anew.
    fn lead(&mut self, reader: &mut Reader, ranges: Vec<(Partition, Range<i64>)>) -> Result<()> {
        // Read these before any wait for Kafka, so that they are of the same moment as the ranges.
        let journalled = self.offsets.get();
        let mut replay = BTreeMap::<TopicPartition, Range<i64>>::new();
        for (partition, range) in ranges {
            let Partition::Kafka(topic, number) = partition else { continue };
            let whole = replay.entry((topic, number)).or_insert_with(|| range.clone());
            *whole = whole.start.min(range.start)..whole.end.max(range.end);
        }
        let partitions = reader.partitions()?;
        let bounds = reader.bounds(&partitions)?;
        for (tp, range) in &replay {
            let holds = |(&low, &high)| low <= range.start && range.end <= high;
            if !bounds.0.get(tp).zip(bounds.1.get(tp)).is_some_and(holds) {
                return Err(range_gone(tp, range).into());
            }
        }
        let starts = reader.place(&bounds, |tp| {
            replay.get(tp).map(|range| range.start).or(journalled.get(tp).copied())
        })?;
        reader.assignment.clear();
        reader.add_partitions(&starts, &starts);
        let lead = Lead { replay, has_unsent_positions: true, metadata_checked_at: Instant::now() };
        self.lead.insert(lead).resume(reader)
    }

    fn stand_by(&mut self, reader: &mut Reader) -> Result<()> {
        self.lead = None;
        let ids = reader.assignment.clear();
        reader.replace_consumer()?;
        reader.events.send(SourceEvent::Lost(ids));
        Ok(())
    }

    fn step(&mut self, reader: &mut Reader, _: bool) -> Result<()> {
        reader.inbox.finished.clear();
        self.lead.as_mut().map_or(Ok(()), |lead| lead.step(reader))
    }

    fn may_read(&self) -> bool {
        self.lead.as_ref().is_some_and(|lead| !lead.has_unsent_positions)
    }

    fn may_end(&self) -> bool {
        self.may_read() && self.lead.as_ref().is_some_and(|lead| lead.replay.is_empty())
    }

    fn close(&mut self, _: &mut Reader) -> Result<()> {
        Ok(())
    }
}

impl Lead {
    fn step(&mut self, reader: &mut Reader) -> Result<()> {
        if reader.needs_restart {
            self.skip_deleted(reader)?;
            self.resume(reader)?;
        }
        if !self.has_unsent_positions && (self.ends_replay(reader) || self.adds_partitions(reader))
        {
            self.resume(reader)?;
        }
        if self.has_unsent_positions && reader.may_send() {
            self.has_unsent_positions = false;
            send_positions(reader);
        }
        Ok(())
    }

    /// Reads on from each partition's position. During a replay it stops at the ends of the replayed ranges.
    fn resume(&self, reader: &mut Reader) -> Result<()> {
        let wanted = |tp: &TopicPartition| self.replay.is_empty() || self.replay.contains_key(tp);
        let partitions =
            reader.assignment.partitions().iter().filter(|assigned| wanted(&assigned.tp));
        let starts: Offsets =
            partitions.map(|assigned| (assigned.tp.clone(), assigned.next)).collect();
        reader.replace_consumer()?;
        reader.fetch(&starts)?;
        reader.assignment.forget_ends();
        reader.start_watchdog()?;
        if self.replay.is_empty() {
            let highs = reader.highs(&Vec::from_iter(starts.into_keys()))?;
            reader.apply_ends(&highs);
            reader.report_ends(&highs);
            reader.poll_ends()?;
        } else {
            let ends = self.replay.iter().map(|(tp, range)| (tp.clone(), range.end));
            reader.assignment.set_ends(&ends.collect());
        }
        Ok(())
    }

    fn ends_replay(&mut self, reader: &Reader) -> bool {
        let is_over = !self.replay.is_empty() && reader.assignment.is_at_end();
        if is_over {
            self.replay.clear();
        }
        is_over
    }

    /// Moves the partitions that a fetch found out of range, where `on_out_of_range` allows it.
    fn skip_deleted(&mut self, reader: &mut Reader) -> Result<()> {
        let partitions = Vec::from_iter(std::mem::take(&mut reader.resets));
        let (mut lows, highs) = reader.bounds(&partitions)?;
        let mut positions = Offsets::new();
        for tp in partitions {
            let Some(index) = reader.assignment.find(&tp.0, tp.1) else { continue };
            let next = reader.assignment.partitions()[index].next;
            match self.replay.get(&tp) {
                Some(range) if next < range.end && next < lows[&tp] => {
                    return Err(range_gone(&tp, range).into());
                }
                _ if next > highs[&tp] => {
                    return Err(JournalError::WentBack(to_partition(&tp)).into());
                }
                Some(_) => {}
                None => drop(positions.insert(tp, next)),
            }
        }
        lows.retain(|tp, _| positions.contains_key(tp));
        for (tp, start) in reader.place(&(lows, highs), |tp| positions.get(tp).copied())? {
            let Some(index) = reader.assignment.find(&tp.0, tp.1) else { continue };
            reader.assignment.reach(index, start);
            reader.assignment.take_moved();
            self.has_unsent_positions = true;
        }
        Ok(())
    }

    /// Looks for new partitions now and then. A failed request counts as none found, and the watchdog reports any outage.
    fn adds_partitions(&mut self, reader: &mut Reader) -> bool {
        let subscription = &reader.spec.subscription;
        if reader.ends.is_some()
            || !self.replay.is_empty()
            || self.metadata_checked_at.elapsed() < settings::metadata_period(&subscription.kafka)
        {
            return false;
        }
        let topics = subscription.topics.clone();
        let found = reader.try_request(|member, timeout| member.partitions(&topics, timeout));
        let mut partitions = found.unwrap_or_default();
        partitions.retain(|(topic, number)| reader.assignment.find(topic, *number).is_none());
        let starts = reader
            .try_request(|member, timeout| member.earliest(&partitions, timeout))
            .unwrap_or_default();
        self.metadata_checked_at = Instant::now();
        self.has_unsent_positions = !starts.is_empty();
        if self.has_unsent_positions {
            reader.add_partitions(&starts, &starts);
        }
        self.has_unsent_positions
    }
}

fn send_positions(reader: &mut Reader) {
    let partitions = reader.assignment.partitions().iter();
    let positions =
        partitions.map(|assigned| Position { assignment: assigned.id, offset: assigned.next });
    let (received_at, positions) = (reader.spec.clock.now(), positions.collect());
    reader.inbox.credit -= 1;
    let records = Records { received_at, positions, ..Records::default() };
    reader.events.send(SourceEvent::Records(records));
}

fn range_gone(tp: &TopicPartition, offsets: &Range<i64>) -> JournalError {
    JournalError::RangeGone { partition: to_partition(tp), offsets: offsets.clone() }
}
