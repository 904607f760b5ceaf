//! The partitions that one lead reads: how far batches have taken each, and the event time there.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_core::{AssignmentId, ComponentId, Partition, Position, Records, SpoutOffset, Time};

#[derive(Debug)]
pub struct Inlet {
    pub partition: Partition,
    /// Its position among all partitions, by spout and name. Every replay has the same order.
    pub ordinal: u32,
    /// The first offset that no batch holds.
    pub next: Option<i64>,
    /// The latest event time that any batch has had from it.
    pub reached: Option<i64>,
    read_to: Option<i64>,
    end: Option<i64>,
    /// When it last gave a record.
    heard_at: Time,
    idle: Duration,
}

impl Inlet {
    /// A partition that only waits for its turn behind a backlog is not quiet.
    fn is_quiet(&self, now: Time) -> bool {
        self.next >= self.read_to
            && now - self.heard_at >= self.idle
            && self.end.is_none_or(|end| self.read_to.unwrap_or(0) >= end)
    }
}

#[derive(Debug, Default)]
pub struct Inlets {
    inlets: BTreeMap<(ComponentId, AssignmentId), Inlet>,
    /// Some partition has been read further since the last bookmarks were taken.
    has_moved: bool,
}

impl Inlets {
    pub fn assign(
        &mut self,
        spout: ComponentId,
        new: &[(AssignmentId, Partition)],
        idle: Duration,
        now: Time,
    ) {
        for (id, partition) in new.iter().cloned() {
            let (next, reached, read_to, end) = Default::default();
            let inlet =
                Inlet { partition, ordinal: 0, next, reached, read_to, end, heard_at: now, idle };
            self.inlets.insert((spout, id), inlet);
        }
        let mut all: Vec<_> = self.inlets.iter_mut().map(|(&(spout, _), it)| (spout, it)).collect();
        all.sort_by(|a, b| (a.0, &a.1.partition).cmp(&(b.0, &b.1.partition)));
        (0..).zip(all).for_each(|(ordinal, (_, inlet))| inlet.ordinal = ordinal);
    }

    pub fn get_mut(&mut self, spout: ComponentId, at: AssignmentId) -> Option<&mut Inlet> {
        self.inlets.get_mut(&(spout, at))
    }

    pub fn find(&self, spout: ComponentId, partition: &Partition) -> Option<&Inlet> {
        let own = self.inlets.range((spout, AssignmentId(0))..=(spout, AssignmentId(u32::MAX)));
        own.map(|(_, inlet)| inlet).find(|inlet| inlet.partition == *partition)
    }

    /// Notes what a source has read, before any batch takes it.
    pub fn note_read(&mut self, spout: ComponentId, records: &Records, now: Time) {
        let firsts =
            records.origins.chunk_by(|a, b| a.assignment == b.assignment).map(|run| run[0]);
        let odd = records.undecodable.iter().map(|it| it.origin);
        for first in firsts.chain(odd).chain(records.returned.iter().map(|it| it.origin)) {
            if let Some(inlet) = self.get_mut(spout, first.assignment) {
                inlet.heard_at = now;
                inlet.next = Some(inlet.next.map_or(first.offset, |next| next.min(first.offset)));
            }
        }
        for &Position { assignment, offset } in &records.positions {
            if let Some(inlet) = self.get_mut(spout, assignment) {
                inlet.read_to = inlet.read_to.max(Some(offset));
            }
        }
    }

    pub fn note_ends(&mut self, spout: ComponentId, ends: &[Position]) {
        for end in ends {
            if let Some(inlet) = self.get_mut(spout, end.assignment) {
                inlet.end = Some(end.offset);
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

    /// The event time that all partitions have reached in the batches so far, if each has reached one.
    pub fn watermark(&self, now: Time) -> Option<i64> {
        let awaited = self.inlets.values().filter(|inlet| !inlet.is_quiet(now));
        awaited.map(|inlet| inlet.reached).min().unwrap_or_else(|| {
            // A record that comes now may be as late as `idle`.
            let idle = self.inlets.values().map(|inlet| inlet.idle).max()?;
            Some(now.epoch_ms().saturating_sub_unsigned(idle.as_millis() as u64))
        })
    }
}
