//! The tuples that one process or sink has been sent and has not yet answered for.

use std::collections::VecDeque;
use std::ops::Range;

use polybolt_core::{Delivery, TupleId};

use crate::ledger::Tree;
use crate::queue::{Load, Queue, Span, delivery};

/// Read tuples are kept in runs of this many, so that one long-held tuple pins little.
const RUN_LENGTH: usize = 256;

/// Read tuples with consecutive ids; `None` where one has been answered.
#[derive(Debug)]
struct Run {
    first: TupleId,
    trees: Vec<Option<Tree>>,
    open: usize,
}

impl Run {
    fn end(&self) -> TupleId {
        self.first + self.trees.len() as u64
    }
}

#[derive(Debug, Default)]
pub struct Custody {
    next_id: TupleId,
    read: TupleId,
    /// Sent and not yet read. They are kept whole, to go back in the queue after a crash.
    unread: Queue,
    /// Unread ids that are not tuples.
    unread_ticks: VecDeque<TupleId>,
    runs: VecDeque<Run>,
    /// The run that the last look-up hit; the next usually hits it too.
    cursor: usize,
    spent_runs: usize,
    held: usize,
}

impl Custody {
    /// How many ids have been given out.
    pub fn sent(&self) -> TupleId {
        self.next_id
    }

    /// How many ids have been read.
    pub fn read(&self) -> TupleId {
        self.read
    }

    pub fn unread(&self) -> Load {
        self.unread.load()
    }

    /// How many tuples are read and unanswered.
    pub fn held(&self) -> usize {
        self.held
    }

    /// The lowest id that is unanswered or unread.
    pub fn oldest(&self) -> TupleId {
        let first_open = |run: &Run| {
            run.first + run.trees.iter().take_while(|tree| tree.is_none()).count() as u64
        };
        self.runs.front().map_or(self.read, first_open)
    }

    pub fn is_empty(&self) -> bool {
        self.held == 0 && self.unread.is_empty()
    }

    /// The trees of all unanswered tuples.
    pub fn trees(&self) -> impl Iterator<Item = Tree> {
        self.runs
            .iter()
            .flat_map(|run| run.trees.iter().flatten().copied())
            .chain(self.unread.trees())
    }

    /// Numbers spans of one sender.
    pub fn send(&mut self, spans: Vec<Span>) -> Option<Delivery> {
        let delivery = delivery(self.next_id, &spans)?;
        self.next_id = delivery.ids.end;
        for span in spans {
            self.unread.push(span);
        }
        Some(delivery)
    }

    /// Numbers a tick.
    pub fn send_tick(&mut self) -> TupleId {
        self.unread_ticks.push_back(self.next_id);
        self.next_id += 1;
        self.next_id - 1
    }

    /// Notes that every id below `read` has been read, and returns how many tuples that adds.
    pub fn advance(&mut self, read: TupleId) -> usize {
        let read = read.min(self.next_id);
        let before = self.held;
        while self.read < read {
            if self.unread_ticks.pop_front_if(|tick| *tick == self.read).is_some() {
                self.read += 1;
                continue;
            }
            let until = self.unread_ticks.front().map_or(read, |&tick| tick.min(read));
            let Some(span) = self.unread.pop((until - self.read) as usize) else { break };
            self.keep(span.trees());
        }
        self.held - before
    }

    /// The tree of a read, unanswered tuple.
    #[inline]
    pub fn tree(&mut self, id: TupleId) -> Option<Tree> {
        let hit = |run: &Run| run.trees.get(id.wrapping_sub(run.first) as usize).copied();
        if let Some(tree) = self.runs.get(self.cursor).and_then(hit) {
            return tree;
        }
        self.cursor = self.runs.partition_point(|run| run.end() <= id);
        self.runs.get(self.cursor).and_then(hit).flatten()
    }

    /// How many tuples among `ids` are read and unanswered.
    pub fn count(&self, ids: Range<TupleId>) -> usize {
        let tuples = self.runs.iter().flat_map(|run| (run.first..).zip(&run.trees));
        tuples.filter(|(id, tree)| tree.is_some() && ids.contains(id)).count()
    }

    /// Gives up the read, unanswered tuples among `ids`, and returns how many they were.
    pub fn take(&mut self, ids: Range<TupleId>, mut each: impl FnMut(Tree)) -> usize {
        let before = self.held;
        let start = self.runs.partition_point(|run| run.end() <= ids.start);
        for run in self
            .runs
            .range_mut(start..)
            .take_while(|run| run.first < ids.end)
            .filter(|run| run.open > 0)
        {
            let from = ids.start.saturating_sub(run.first) as usize;
            let to = (ids.end.min(run.end()) - run.first) as usize;
            for tree in run.trees[from..to.max(from)].iter_mut().filter_map(Option::take) {
                run.open -= 1;
                self.held -= 1;
                each(tree);
            }
            self.spent_runs += usize::from(run.open == 0);
        }
        while self.runs.pop_front_if(|run| run.open == 0).is_some() {
            self.spent_runs -= 1;
        }
        if self.spent_runs * 2 > self.runs.len() {
            self.runs.retain(|run| run.open > 0);
            self.spent_runs = 0;
        }
        before - self.held
    }

    /// As [`take`](Self::take), into a list.
    pub fn take_trees(&mut self, ids: Range<TupleId>) -> Vec<Tree> {
        let mut trees = Vec::new();
        self.take(ids, |tree| trees.push(tree));
        trees
    }

    /// Gives up the unread tuples, in order.
    pub fn take_unread(&mut self) -> Vec<Span> {
        std::iter::from_fn(|| self.unread.pop(usize::MAX)).collect()
    }

    fn keep(&mut self, mut trees: &[Tree]) {
        while !trees.is_empty() {
            let fits =
                |run: &Run| run.open > 0 && run.end() == self.read && run.trees.len() < RUN_LENGTH;
            if !self.runs.back().is_some_and(fits) {
                self.runs.push_back(Run { first: self.read, trees: Vec::new(), open: 0 });
            }
            let Some(run) = self.runs.back_mut() else { return };
            let (part, rest) = trees.split_at(trees.len().min(RUN_LENGTH - run.trees.len()));
            run.trees.extend(part.iter().copied().map(Some));
            run.open += part.len();
            self.held += part.len();
            self.read += part.len() as u64;
            trees = rest;
        }
    }
}
