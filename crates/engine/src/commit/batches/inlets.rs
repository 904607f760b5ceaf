//! The partitions that one lead reads: how far batches have taken each, and the event time there.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::{
    AssignmentId, ComponentId, EventTimes, Partition, PartitionTime, Position, Records,
    SpoutOffset, Time,
};

use crate::time::Lead;

/// A source tells where its partitions end about once a second. A longer silence is no sign that they are quiet.
const ENDS_VALID_FOR: Duration = Duration::from_secs(3);

#[derive(Debug)]
pub struct Inlet {
    pub partition: Partition,
    /// Its position among all partitions, by spout and name. Every replay has the same order.
    pub ordinal: u32,
    /// The first offset that no batch holds.
    pub next: Option<i64>,
    pub clock: PartitionTime,
    pub lead: Lead,
    read_to: Option<i64>,
    /// Its end as first told in this lead, and as last told, with when.
    first_end: Option<i64>,
    end: Option<(i64, Time)>,
    /// How long it had been known to have nothing new, at that time.
    quiet: (Duration, Time),
    /// It has given no record in this lead.
    pub is_silent: bool,
}

impl Inlet {
    /// How the journal names it.
    pub fn name(&self) -> String {
        match &self.partition {
            Partition::Kafka(topic, number) => format!("{topic}/{number}"),
            Partition::File(name) => name.clone(),
        }
    }

    /// A partition that only waits for its turn behind a backlog is not at its end.
    pub fn is_at_end(&self) -> bool {
        self.next >= self.read_to
            && self.end.is_some_and(|(end, _)| self.read_to.unwrap_or(0) >= end)
    }

    pub fn has_unread(&self) -> bool {
        self.end.is_some() && !self.is_at_end()
    }

    /// Whether batches have all that it had when this lead began.
    pub fn is_loaded(&self) -> bool {
        self.first_end.is_some_and(|end| self.next >= Some(end))
    }

    /// How long it has had nothing new, while the broker answered.
    pub fn quiet(&self, now: Time) -> Duration {
        let is_told = self.end.is_some_and(|(_, told_at)| now - told_at <= ENDS_VALID_FOR);
        self.quiet.0 + if is_told && self.is_at_end() { now - self.quiet.1 } else { Duration::ZERO }
    }
}

#[derive(Debug, Default)]
pub struct Inlets {
    inlets: BTreeMap<(ComponentId, AssignmentId), Inlet>,
    /// Some partition has been read further since the last bookmarks were taken.
    has_moved: bool,
}

impl Inlets {
    /// `times` are those that the last finished batch has of this spout.
    pub fn assign(
        &mut self,
        spout: (ComponentId, &str),
        new: &[(AssignmentId, Partition)],
        times: &EventTimes,
        now: Time,
    ) {
        for (id, partition) in new.iter().cloned() {
            let (next, clock, lead, read_to, first_end, end) = Default::default();
            let quiet = (Duration::ZERO, now);
            let mut inlet = Inlet {
                partition,
                ordinal: 0,
                next,
                clock,
                lead,
                read_to,
                first_end,
                end,
                quiet,
                is_silent: true,
            };
            let journalled = times.get(spout.1).and_then(|time| time.partitions.get(&inlet.name()));
            inlet.clock = journalled
                .copied()
                .unwrap_or(PartitionTime { heard_at: now.epoch_ms(), ..inlet.clock });
            self.inlets.insert((spout.0, id), inlet);
        }
        let mut all: Vec<_> = self.inlets.iter_mut().map(|(&(spout, _), it)| (spout, it)).collect();
        all.sort_by(|a, b| (a.0, &a.1.partition).cmp(&(b.0, &b.1.partition)));
        (0..).zip(all).for_each(|(ordinal, (_, inlet))| inlet.ordinal = ordinal);
    }

    pub fn get_mut(&mut self, spout: ComponentId, at: AssignmentId) -> Option<&mut Inlet> {
        self.inlets.get_mut(&(spout, at))
    }

    pub fn of(&self, spout: ComponentId) -> impl Iterator<Item = &Inlet> + Clone {
        self.inlets
            .range((spout, AssignmentId(0))..=(spout, AssignmentId(u32::MAX)))
            .map(|(_, inlet)| inlet)
    }

    pub fn of_mut(
        &mut self,
        spout: ComponentId,
    ) -> impl Iterator<Item = (AssignmentId, &mut Inlet)> {
        let own = self.inlets.range_mut((spout, AssignmentId(0))..=(spout, AssignmentId(u32::MAX)));
        own.map(|(&(_, id), inlet)| (id, inlet))
    }

    pub fn find(&self, spout: ComponentId, partition: &Partition) -> Option<&Inlet> {
        self.of(spout).find(|inlet| inlet.partition == *partition)
    }

    /// Notes what a source has read, before any batch takes it.
    pub fn note_read(&mut self, spout: ComponentId, records: &Records, now: Time) {
        let firsts =
            records.origins.chunk_by(|a, b| a.assignment == b.assignment).map(|run| run[0]);
        let odd = records.undecodable.iter().map(|it| it.origin);
        for first in firsts.chain(odd).chain(records.returned.iter().map(|it| it.origin)) {
            if let Some(inlet) = self.get_mut(spout, first.assignment) {
                (inlet.quiet, inlet.is_silent, inlet.clock.heard_at) =
                    ((Duration::ZERO, now), false, now.epoch_ms());
                inlet.next = Some(inlet.next.map_or(first.offset, |next| next.min(first.offset)));
            }
        }
        for &Position { assignment, offset } in &records.positions {
            if let Some(inlet) = self.get_mut(spout, assignment) {
                inlet.read_to = inlet.read_to.max(Some(offset));
            }
        }
    }

    pub fn note_ends(&mut self, spout: ComponentId, ends: &[Position], now: Time) {
        for end in ends {
            if let Some(inlet) = self.get_mut(spout, end.assignment) {
                inlet.quiet = (inlet.quiet(now), now);
                inlet.first_end.get_or_insert(end.offset);
                inlet.end = Some((end.offset, now));
            }
        }
    }

    /// Notes that no record below these positions is left for a later batch.
    pub fn pass(&mut self, spout: ComponentId, positions: &[Position]) {
        for &Position { assignment, offset } in positions {
            if let Some(inlet) = self.inlets.get_mut(&(spout, assignment)) {
                self.has_moved |= inlet.next < Some(offset);
                inlet.next = inlet.next.max(Some(offset));
            }
        }
    }

    /// Whether another batch would commit anything, even with no record.
    pub fn has_moved(&self) -> bool {
        self.has_moved
    }

    /// Where every partition stands now.
    pub fn bookmarks(&mut self) -> Vec<SpoutOffset> {
        self.has_moved = false;
        let bookmark = |(&(spout, _), inlet): (&(ComponentId, _), &Inlet)| {
            Some(SpoutOffset { spout, partition: inlet.partition.clone(), offset: inlet.next? })
        };
        self.inlets.iter().filter_map(bookmark).collect()
    }
}
