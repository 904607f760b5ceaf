//! The journal as the owner of a source's partitions, under `exactly_once`.
//!
//! The source joins no group and commits nothing. It reads every partition while its host leads, the ranges of
//! unfinished batches first.

use std::ops::Range;
use std::time::Instant;

use polybolt_connector::JournalOffsets;
use polybolt_core::{Partition, Position, Records, SourceEvent};

use super::{Ownership, Reader};
use crate::bookmarks::{Bookmarks, is_other_topic, offsets_of};
use crate::error::Result;
use crate::journal::{Ranges, SharedLineage, merge, range_gone};
use crate::offsets::{Offsets, TopicPartition};
use crate::settings;
use crate::survey::Fault;

pub struct Journalled {
    offsets: JournalOffsets,
    lineage: SharedLineage,
    /// Absent while the host stands by.
    lead: Option<Lead>,
}

/// The state of reading since the last `Lead`.
struct Lead {
    /// The offset range of the unfinished batches in each partition, while those are being replayed.
    replay: Ranges,
    lineage: SharedLineage,
    /// Whether it has to go back in some partition, and so reads nothing until the journal's next term.
    is_over: bool,
    /// Whether some partition's position has yet to be sent to the engine.
    has_unsent_positions: bool,
    metadata_checked_at: Instant,
}

impl Journalled {
    pub fn new(offsets: JournalOffsets, lineage: SharedLineage) -> Self {
        Self { offsets, lineage, lead: None }
    }
}

impl Ownership for Journalled {
    fn start(&mut self, _: &mut Reader) -> Result<bool> {
        Ok(true)
    }

    /// A source that leads already begins again in the same way, so that the engine can cut its batches anew.
    fn lead(&mut self, reader: &mut Reader, ranges: Vec<(Partition, Range<i64>)>) -> Result<()> {
        // Read these before any wait for Kafka, so that they are of the same moment as the ranges.
        let (journalled, lineage) = (self.offsets.get(), self.lineage.get());
        let replay = merge(ranges.into_iter().filter_map(|(partition, range)| match partition {
            Partition::Kafka(topic, number) => Some(((topic, number), range)),
            Partition::File(_) => None,
        }));
        let known = std::mem::replace(&mut reader.topic_ids, lineage.topic_ids());
        let is_new = |(topic, id)| known.get(topic).is_some_and(|known| is_other_topic(known, id));
        // The ends were those of the old topic.
        if !std::mem::take(&mut reader.recreated).is_empty() || reader.topic_ids.iter().any(is_new)
        {
            reader.prepare()?;
        }
        let kafka = reader.spec.subscription.kafka.clone();
        reader.retry_request(|member, timeout| {
            lineage.check_replay(member, &kafka, &replay, timeout)
        })?;
        let mut starts = journalled;
        starts.extend(replay.iter().map(|(tp, range)| (tp.clone(), range.start)));
        let mut new = reader.partitions()?;
        // An earlier term may have read a topic of that name with more partitions.
        starts.retain(|tp, _| new.binary_search(tp).is_ok());
        new.retain(|tp| !starts.contains_key(tp));
        starts.extend(reader.retry_request(|member, timeout| member.earliest(&new, timeout))?);
        reader.assignment.clear();
        let lead = Lead {
            replay,
            lineage: self.lineage.clone(),
            is_over: false,
            has_unsent_positions: true,
            metadata_checked_at: Instant::now(),
        };
        lead.add_partitions(reader, &starts);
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
        self.lead.as_ref().is_some_and(|lead| !lead.has_unsent_positions && !lead.is_over)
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
        let is_troubled = reader.needs_restart
            || !reader.stopped.is_empty()
            || reader.recreated.iter().any(|topic| self.reads_topic(topic));
        if is_troubled && !self.is_over {
            self.resume(reader)?;
        }
        if !self.has_unsent_positions
            && !self.is_over
            && (self.ends_replay(reader) || self.adds_partitions(reader))
        {
            self.resume(reader)?;
        }
        // A replay has to read every range to its end.
        if self.replay.is_empty() && !self.is_over {
            reader.apply_holds()?;
        }
        if self.has_unsent_positions && reader.may_send() {
            self.has_unsent_positions = false;
            send_positions(reader);
        }
        Ok(())
    }

    fn reads_topic(&self, topic: &str) -> bool {
        self.replay.is_empty() || self.replay.keys().any(|(replayed, _)| replayed == topic)
    }

    fn add_partitions(&self, reader: &mut Reader, starts: &Offsets) {
        let lineage = self.lineage.get();
        let bookmarks = starts.iter().map(|(tp, &start)| (tp.clone(), lineage.bookmark(tp, start)));
        reader.add_partitions(&bookmarks.collect(), starts);
    }

    /// Reads on from each partition's position. During a replay it stops at the ends of the replayed ranges.
    fn resume(&mut self, reader: &mut Reader) -> Result<()> {
        reader.replace_consumer()?;
        let Some((starts, highs)) = self.review(reader)? else { return Ok(()) };
        reader.fetch(&starts)?;
        reader.assignment.forget_ends();
        reader.start_watchdog()?;
        if self.replay.is_empty() {
            reader.apply_ends(&highs);
            reader.report_ends(&highs);
            reader.poll_ends()?;
        } else {
            let ends = self.replay.iter().map(|(tp, range)| (tp.clone(), range.end));
            let ends = ends.collect();
            reader.assignment.set_ends(&ends);
            reader.fetch_size.note_ends(&ends);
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

    /// Checks the positions, and moves those whose records were deleted where `on_out_of_range` allows it.
    ///
    /// Returns where to fetch from and the partitions' ends, unless it would have to go back.
    fn review(&mut self, reader: &mut Reader) -> Result<Option<(Bookmarks, Offsets)>> {
        let mut positions = reader.assignment.positions();
        positions.retain(|tp, _| self.replay.is_empty() || self.replay.contains_key(tp));
        // A new topic may lack some of these partitions, so its id is checked first.
        reader.check_topics()?;
        if let Some(tp) = positions.keys().find(|(topic, _)| reader.recreated.contains(topic)) {
            return self.go_back(tp).map(|()| None);
        }
        let survey = reader.survey(&Vec::from_iter(positions.keys().cloned()), &positions)?;
        for (tp, &fault) in &survey.faults {
            match self.replay.get(tp) {
                Some(range) if fault != Fault::Deleted || positions[tp].offset < range.end => {
                    return Err(range_gone(tp, range).into());
                }
                _ => {}
            }
        }
        let mut starts = survey.starts(&reader.spec.subscription)?;
        if let Some((tp, _)) = survey.faults.iter().find(|(_, fault)| **fault != Fault::Deleted) {
            return self.go_back(tp).map(|()| None);
        }
        if self.replay.is_empty() {
            survey.report(&reader.events.name, |_| true);
            self.move_to(reader, &starts);
        } else {
            // A range that has been replayed in full needs no fetch, and may have been deleted since.
            starts.retain(|tp, _| !survey.faults.contains_key(tp));
        }
        Ok(Some((starts, offsets_of(&survey.ends))))
    }

    fn move_to(&mut self, reader: &mut Reader, starts: &Bookmarks) {
        for (tp, start) in starts {
            let Some(index) = reader.assignment.find(&tp.0, tp.1) else { continue };
            reader.assignment.raise_epoch(index, start.leader_epoch);
            self.lineage.raise(tp, start);
            if start.offset > reader.assignment.partitions()[index].next {
                reader.assignment.reach(index, start.offset);
                self.has_unsent_positions = true;
            }
        }
        reader.assignment.take_moved();
    }

    /// Batches cannot go back, so the journal has to find the starts again, in a new term.
    fn go_back(&mut self, tp: &TopicPartition) -> Result<()> {
        if let Some(range) = self.replay.get(tp) {
            return Err(range_gone(tp, range).into());
        }
        self.lineage.ask_for_new_term(&tp.0);
        self.is_over = true;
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
            self.add_partitions(reader, &starts);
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
