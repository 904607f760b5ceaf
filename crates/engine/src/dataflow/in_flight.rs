//! The in-flight set: the tuples that one process or sink has been sent, and has not yet acked or
//! failed.

use std::collections::VecDeque;
use std::ops::Range;

use polybolt_core::{Delivery, TupleId};

use super::queue::delivery;
use super::{Load, Span, SpanQueue, Tag, Tree};

/// Read tuples are kept in blocks of this many, so that one long-held tuple pins little memory.
const BLOCK_LENGTH: usize = 256;

#[derive(Debug, Clone, Copy)]
struct Held {
    tag: Tag,
    /// How many tuples have taken their order from it.
    emits: u32,
}

/// Read tuples with consecutive ids; `None` where one has been answered.
#[derive(Debug)]
struct IdBlock {
    first: TupleId,
    tuples: Vec<Option<Held>>,
    open: usize,
}

impl IdBlock {
    fn end(&self) -> TupleId {
        self.first + self.tuples.len() as u64
    }
}

/// Gives tuples consecutive ids. Each is first unread, then held once the receiver has read it, and
/// is gone once answered.
#[derive(Debug, Default)]
pub struct InFlight {
    next_id: TupleId,
    read: TupleId,
    /// Sent and not yet read. They are kept whole, to go back in the queue after a crash.
    unread: SpanQueue,
    /// Unread ids that are not tuples.
    unread_ticks: VecDeque<TupleId>,
    blocks: VecDeque<IdBlock>,
    /// The block that the last look-up hit. The next usually hits it too.
    cursor: usize,
    /// Blocks with no open tuple that cannot be popped yet, because an older one has some.
    spent_blocks: usize,
    held: usize,
}

impl InFlight {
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
        let first_open = |block: &IdBlock| {
            block.first + block.tuples.iter().take_while(|tree| tree.is_none()).count() as u64
        };
        self.blocks.front().map_or(self.read, first_open)
    }

    pub fn is_empty(&self) -> bool {
        self.held == 0 && self.unread.is_empty()
    }

    /// The trees of all unanswered tuples.
    pub fn trees(&self) -> impl Iterator<Item = Tree> {
        self.blocks
            .iter()
            .flat_map(|block| block.tuples.iter().flatten().map(|held| held.tag.tree))
            .chain(self.unread.trees())
    }

    /// Gives ids to spans of one sender, and returns their delivery.
    pub fn send(&mut self, spans: Vec<Span>) -> Option<Delivery> {
        let delivery = delivery(self.next_id, &spans)?;
        self.next_id = delivery.ids.end;
        for span in spans {
            self.unread.push(span);
        }
        Some(delivery)
    }

    /// Gives a tick its id.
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
            self.keep(span.tags());
        }
        self.held - before
    }

    /// The tag of a read, unanswered tuple.
    pub fn tag(&mut self, id: TupleId) -> Option<Tag> {
        self.find(id).map(|held| held.tag)
    }

    /// The tag of the next tuple that is emitted for a read, unanswered one.
    #[inline]
    pub fn next_emit(&mut self, id: TupleId) -> Option<Tag> {
        let held = self.find(id)?;
        held.emits = held.emits.saturating_add(1);
        Some(held.tag.then(held.emits - 1))
    }

    /// The read, unanswered tuples among `ids` whose trees pass the test.
    pub fn ids_where(
        &self,
        ids: Range<TupleId>,
        mut test: impl FnMut(Tree) -> bool,
    ) -> Vec<TupleId> {
        let tuples = self.blocks.iter().flat_map(|block| (block.first..).zip(&block.tuples));
        tuples
            .filter(|(id, held)| ids.contains(id) && held.is_some_and(|it| test(it.tag.tree)))
            .map(|it| it.0)
            .collect()
    }

    /// How many tuples among `ids` are read and unanswered.
    pub fn count(&self, ids: Range<TupleId>) -> usize {
        let tuples = self.blocks.iter().flat_map(|block| (block.first..).zip(&block.tuples));
        tuples.filter(|(id, tree)| tree.is_some() && ids.contains(id)).count()
    }

    /// Removes the read, unanswered tuples among `ids`, and returns how many they were.
    pub fn take(&mut self, ids: Range<TupleId>, mut each: impl FnMut(Tree)) -> usize {
        let before = self.held;
        let start = self.blocks.partition_point(|block| block.end() <= ids.start);
        for block in self
            .blocks
            .range_mut(start..)
            .take_while(|block| block.first < ids.end)
            .filter(|block| block.open > 0)
        {
            let from = ids.start.saturating_sub(block.first) as usize;
            let to = (ids.end.min(block.end()) - block.first) as usize;
            for held in block.tuples[from..to.max(from)].iter_mut().filter_map(Option::take) {
                block.open -= 1;
                self.held -= 1;
                each(held.tag.tree);
            }
            self.spent_blocks += usize::from(block.open == 0);
        }
        while self.blocks.pop_front_if(|block| block.open == 0).is_some() {
            self.spent_blocks -= 1;
        }
        if self.spent_blocks * 2 > self.blocks.len() {
            self.blocks.retain(|block| block.open > 0);
            self.spent_blocks = 0;
        }
        before - self.held
    }

    /// As [`take`](Self::take), into a list.
    pub fn take_trees(&mut self, ids: Range<TupleId>) -> Vec<Tree> {
        let mut trees = Vec::new();
        self.take(ids, |tree| trees.push(tree));
        trees
    }

    /// Removes the unread tuples, in order.
    pub fn take_unread(&mut self) -> Vec<Span> {
        std::iter::from_fn(|| self.unread.pop(usize::MAX)).collect()
    }

    #[inline]
    fn find(&mut self, id: TupleId) -> Option<&mut Held> {
        if !self.blocks.get(self.cursor).is_some_and(|it| (it.first..it.end()).contains(&id)) {
            self.cursor = self.blocks.partition_point(|block| block.end() <= id);
        }
        let block = self.blocks.get_mut(self.cursor)?;
        block.tuples.get_mut(id.wrapping_sub(block.first) as usize)?.as_mut()
    }

    fn keep(&mut self, mut tags: &[Tag]) {
        while !tags.is_empty() {
            let fits = |block: &IdBlock| {
                block.open > 0 && block.end() == self.read && block.tuples.len() < BLOCK_LENGTH
            };
            if !self.blocks.back().is_some_and(fits) {
                self.blocks.push_back(IdBlock { first: self.read, tuples: Vec::new(), open: 0 });
            }
            let Some(block) = self.blocks.back_mut() else { return };
            let (head, rest) = tags.split_at(tags.len().min(BLOCK_LENGTH - block.tuples.len()));
            block.tuples.extend(head.iter().map(|&tag| Some(Held { tag, emits: 0 })));
            block.open += head.len();
            self.held += head.len();
            self.read += head.len() as u64;
            tags = rest;
        }
    }
}
