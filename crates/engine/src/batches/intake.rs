//! Records that the sources have read and no batch holds yet, and the cutting of them into batches.

use std::cmp::Reverse;
use std::collections::{BTreeMap, BinaryHeap, HashMap, VecDeque};
use std::time::Duration;

use polybolt_core::{
    AssignmentId, ComponentId, OffsetRange, Partition, Position, Records, SpoutOffset, Time,
};

use super::cut::{Cut, Page, Run};
use crate::queue::Load;

/// One partition.
#[derive(Debug)]
struct Inlet {
    assignment: AssignmentId,
    /// Each run with the number of its arrival.
    runs: VecDeque<(u64, Run)>,
    read_to: Option<i64>,
    end: Option<i64>,
    /// The latest event time that any batch has had from it.
    reached: Option<i64>,
    /// When it last gave a record.
    heard_at: Time,
    idle: Duration,
}

impl Inlet {
    /// Takes up to `count` records of the first run.
    fn pop(&mut self, count: usize, load: &mut Load) -> Option<Run> {
        let (_, front) = self.runs.front_mut().filter(|_| count > 0)?;
        let run =
            if count < front.len() { front.split_front(count) } else { self.runs.pop_front()?.1 };
        load.tuples -= run.len();
        load.bytes -= run.bytes();
        self.reached = self.reached.max(run.reached());
        Some(run)
    }

    fn pop_below(&mut self, offset: i64, load: &mut Load) -> Vec<Run> {
        std::iter::from_fn(|| self.pop(self.runs.front()?.1.below(offset), load)).collect()
    }

    /// The first offset that no batch holds.
    fn next(&self) -> Option<i64> {
        self.runs.front().map(|(_, run)| run.first().offset).or(self.read_to)
    }

    /// A partition that only waits for its turn behind a backlog is not quiet.
    fn is_quiet(&self, now: Time) -> bool {
        self.runs.is_empty()
            && now - self.heard_at >= self.idle
            && self.end.is_none_or(|end| self.read_to.unwrap_or(0) >= end)
    }
}

type Key = (ComponentId, Partition);

#[derive(Debug, Default)]
pub struct Intake {
    inlets: Vec<Inlet>,
    /// The index of each inlet, in the order of ranks.
    by_name: BTreeMap<Key, usize>,
    by_assignment: HashMap<(ComponentId, AssignmentId), usize>,
    arrivals: u64,
    load: Load,
    /// Some partition has been read further since the last cut.
    moved: bool,
}

impl Intake {
    pub fn load(&self) -> Load {
        self.load
    }

    /// Whether another batch would commit anything.
    pub fn has_news(&self) -> bool {
        self.moved || self.load.tuples > 0
    }

    pub fn assign(&mut self, key: Key, id: AssignmentId, idle: Duration, now: Time) {
        self.by_assignment.insert((key.0, id), self.inlets.len());
        self.by_name.insert(key, self.inlets.len());
        let runs = VecDeque::new();
        self.inlets.push(Inlet {
            assignment: id,
            runs,
            read_to: None,
            end: None,
            reached: None,
            heard_at: now,
            idle,
        });
    }

    pub fn add(&mut self, spout: ComponentId, records: Records, now: Time) {
        for &Position { assignment, offset } in &records.positions {
            if let Some(inlet) = self.inlet(spout, assignment) {
                let before = inlet.read_to.replace(offset.max(inlet.read_to.unwrap_or(offset)));
                self.moved |= before < Some(offset);
            }
        }
        for run in Page::runs(records) {
            let (arrival, size) = (self.arrivals, Load { tuples: run.len(), bytes: run.bytes() });
            let Some(inlet) = self.inlet(spout, run.first().assignment) else { continue };
            inlet.heard_at = now;
            inlet.runs.push_back((arrival, run));
            self.arrivals += 1;
            self.load.tuples += size.tuples;
            self.load.bytes += size.bytes;
        }
    }

    pub fn note_ends(&mut self, spout: ComponentId, ends: &[Position]) {
        for end in ends {
            if let Some(inlet) = self.inlet(spout, end.assignment) {
                inlet.end = Some(end.offset);
            }
        }
    }

    /// Cuts a new batch of the records that came first. The last run may pass `most.bytes`.
    pub fn cut(&mut self, mut most: Load) -> Cut {
        let front = |(index, inlet): (usize, &Inlet)| Some(Reverse((inlet.runs.front()?.0, index)));
        let mut fronts: BinaryHeap<_> = self.inlets.iter().enumerate().filter_map(front).collect();
        let mut taken = vec![Vec::new(); self.inlets.len()];
        while let Some(Reverse((_, index))) = fronts.pop()
            && let Some(run) = self.inlets[index].pop(most.tuples, &mut self.load)
        {
            most = most.minus(Load { tuples: run.len(), bytes: run.bytes() });
            taken[index].push(run);
            fronts.extend(front((index, &self.inlets[index])));
        }
        self.assemble(taken)
    }

    /// Whether the source has read past the extent.
    pub fn covers(&self, extent: &OffsetRange) -> bool {
        self.index_of(extent).is_some_and(|at| self.inlets[at].read_to >= Some(extent.offsets.end))
    }

    /// Cuts a journalled batch again. What it then holds is for the caller to compare.
    pub fn recut(&mut self, extents: &[OffsetRange]) -> Cut {
        let mut taken = vec![Vec::new(); self.inlets.len()];
        for extent in extents {
            if let Some(index) = self.index_of(extent) {
                self.inlets[index].pop_below(extent.offsets.start, &mut self.load);
                taken[index] = self.inlets[index].pop_below(extent.offsets.end, &mut self.load);
            }
        }
        self.assemble(taken)
    }

    /// The event time that all partitions have reached in the batches cut so far, if each has reached one.
    pub fn watermark(&self, now: Time) -> Option<i64> {
        let awaited = self.inlets.iter().filter(|inlet| !inlet.is_quiet(now));
        awaited.map(|inlet| inlet.reached).min().unwrap_or_else(|| {
            // A record that comes now may be as late as `idle`.
            let idle = self.inlets.iter().map(|inlet| inlet.idle).max()?;
            Some(now.epoch_ms().saturating_sub_unsigned(idle.as_millis() as u64))
        })
    }

    fn assemble(&mut self, mut taken: Vec<Vec<Run>>) -> Cut {
        let mut cut = Cut::default();
        for ((spout, partition), &index) in &self.by_name {
            let Some(offset) = self.inlets[index].next() else { continue };
            let bookmark = SpoutOffset { spout: *spout, partition: partition.clone(), offset };
            cut.add(&bookmark, std::mem::take(&mut taken[index]));
            cut.bookmarks.push((self.inlets[index].assignment, bookmark));
        }
        self.moved = false;
        cut
    }

    fn inlet(&mut self, spout: ComponentId, assignment: AssignmentId) -> Option<&mut Inlet> {
        self.inlets.get_mut(*self.by_assignment.get(&(spout, assignment))?)
    }

    fn index_of(&self, extent: &OffsetRange) -> Option<usize> {
        self.by_name.get(&(extent.spout, extent.partition.clone())).copied()
    }
}
