//! Tuples waiting in the host. They stay in the buffer that they arrived in, and move as spans of
//! it.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use polybolt_core::value::Tuples;
use polybolt_core::{Delivery, Sender, Slice, TupleId};

use super::{BatchId, BisectHint, Ledger, Order, Tree};

/// What a span costs besides its tuples; it matters when each holds only one.
const SPAN_OVERHEAD: usize = 256;

/// What the host knows of a tuple: the attempt that made it, and its order. It is packed, as every
/// tuple has one.
#[derive(Debug, Clone, Copy)]
#[repr(C, packed(4))]
pub struct Tag {
    order: Order,
    pub tree: Tree,
}

impl Tag {
    pub const UNTRACKED: Self = Self { order: Order::NONE, tree: Tree::UNTRACKED };

    #[inline]
    pub fn new(tree: Tree, order: Order) -> Self {
        Self { order, tree }
    }

    #[inline]
    pub fn order(self) -> Order {
        self.order
    }

    /// The tag of the `index`th tuple that was made of this one.
    #[inline]
    pub fn then(self, index: u32) -> Self {
        Self::new(self.tree, self.order().then(index))
    }
}

/// Neighbouring tuples of one sender and one batch, with their tags.
#[derive(Debug, Clone)]
pub struct Span {
    pub sender: Sender,
    pub batch: BatchId,
    pub slice: Slice,
    pub hint: Option<BisectHint>,
    /// Among arrivals: the lane that the router chose, if it chose one.
    pub lane: Option<usize>,
    /// The index in the buffer of the tuple that `tags[0]` and `keys[0]` belong to.
    base: usize,
    tags: Rc<[Tag]>,
    keys: Option<Rc<[u32]>>,
}

impl Span {
    /// `tags` has an entry for each tuple of `slice`.
    pub fn new(sender: Sender, batch: BatchId, slice: Slice, tags: Rc<[Tag]>) -> Self {
        Self {
            sender,
            batch,
            base: slice.range.start,
            slice,
            hint: None,
            lane: None,
            tags,
            keys: None,
        }
    }

    pub fn single(sender: Sender, batch: BatchId, tuple: &[u8], tag: Tag) -> Self {
        Self::new(sender, batch, Tuples::from_iter([tuple]).into(), Rc::new([tag]))
    }

    /// Adds a key for each tuple of a new span.
    pub fn with_keys(self, keys: Vec<u32>) -> Self {
        Self { keys: (!keys.is_empty()).then(|| keys.into()), ..self }
    }

    pub fn len(&self) -> usize {
        self.slice.range.len()
    }

    /// What it costs in memory.
    pub fn size(&self) -> usize {
        self.slice.bytes().len() + SPAN_OVERHEAD
    }

    #[inline]
    pub fn tags(&self) -> &[Tag] {
        &self.tags[self.own()]
    }

    pub fn trees(&self) -> impl Iterator<Item = Tree> {
        self.tags().iter().map(|tag| tag.tree)
    }

    /// Each tuple with its tag.
    #[inline]
    pub fn iter(&self) -> impl Iterator<Item = (&[u8], Tag)> {
        self.slice.iter().zip(self.tags().iter().copied())
    }

    /// The `index`th of several copies, which must not tie in order.
    pub fn copy(&self, index: usize) -> Self {
        if self.tags().iter().all(|tag| tag.order() == Order::NONE) {
            return self.clone();
        }
        let tags = self.tags().iter().map(|tag| tag.then(index as u32)).collect();
        Self::new(self.sender, self.batch, self.slice.clone(), tags)
    }

    /// The span without its void tuples, and their trees for the caller to release.
    pub fn without_void(self, ledger: &Ledger) -> (Option<Self>, Vec<Tree>) {
        if !ledger.has_voids() {
            return (Some(self), Vec::new());
        }
        let mut is_void = ledger.void_test();
        let void: Vec<Tree> = self.trees().filter(|&tree| is_void(tree)).collect();
        (if void.is_empty() { Some(self) } else { self.filter(|tag| !is_void(tag.tree)) }, void)
    }

    /// Keeps the tuples for which `keep` is true. It copies them only if there is another.
    pub fn filter(self, keep: impl FnMut(&Tag) -> bool) -> Option<Self> {
        let kept: Vec<bool> = self.tags().iter().map(keep).collect();
        if !kept.contains(&false) {
            return Some(self);
        }
        let indexes = || (0..kept.len()).filter(|&index| kept[index]);
        let tuple = |index| self.slice.tuples.get(self.slice.range.start + index);
        let tuples: Tuples = indexes().map(tuple).collect();
        let tags = indexes().map(|index| self.tags()[index]).collect();
        let keys = self.keys.iter().flat_map(|keys| indexes().map(|at| keys[self.own()][at]));
        let span =
            Self::new(self.sender, self.batch, tuples.into(), tags).with_keys(keys.collect());
        (span.len() > 0).then_some(Self { hint: self.hint, lane: self.lane, ..span })
    }

    /// Takes the first `count` tuples away.
    pub fn split_front(&mut self, count: usize) -> Self {
        let mut front = self.clone();
        self.slice.range.start += count;
        front.slice.range.end = self.slice.range.start;
        front
    }

    fn own(&self) -> Range<usize> {
        self.slice.range.start - self.base..self.slice.range.end - self.base
    }
}

/// Makes one delivery of spans from one sender. Returns `None` if there are no spans.
pub fn delivery(first_id: TupleId, spans: &[Span]) -> Option<Delivery> {
    let count: usize = spans.iter().map(Span::len).sum();
    let keys = spans.iter().filter_map(|span| Some(&span.keys.as_ref()?[span.own()]));
    Some(Delivery {
        sender: spans.first()?.sender,
        ids: first_id..first_id + count as u64,
        slices: spans.iter().map(|span| span.slice.clone()).collect(),
        keys: keys.flatten().copied().collect(),
    })
}

/// An amount of tuples, or a bound on it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Load {
    pub tuples: usize,
    pub bytes: usize,
}

impl Load {
    pub const UNBOUNDED: Self = Self { tuples: usize::MAX, bytes: usize::MAX };

    /// What is left of this bound after `used`. It is zero once either tuples or bytes run out.
    pub fn minus(self, used: Self) -> Self {
        let left = Self {
            tuples: self.tuples.saturating_sub(used.tuples),
            bytes: self.bytes.saturating_sub(used.bytes),
        };
        if left.tuples == 0 || left.bytes == 0 { Self::default() } else { left }
    }

    pub fn min(self, other: Self) -> Self {
        Self { tuples: self.tuples.min(other.tuples), bytes: self.bytes.min(other.bytes) }
    }
}

#[derive(Debug, Default)]
pub struct SpanQueue {
    spans: VecDeque<Span>,
    tuples: usize,
    bytes: usize,
}

impl SpanQueue {
    pub fn load(&self) -> Load {
        Load { tuples: self.tuples, bytes: self.bytes + self.spans.len() * SPAN_OVERHEAD }
    }

    pub fn len(&self) -> usize {
        self.tuples
    }

    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    pub fn front(&self) -> Option<&Span> {
        self.spans.front()
    }

    pub fn trees(&self) -> impl Iterator<Item = Tree> {
        self.spans.iter().flat_map(Span::trees)
    }

    pub fn into_spans(self) -> impl Iterator<Item = Span> {
        self.spans.into_iter()
    }

    pub fn push(&mut self, span: Span) {
        self.count(&span);
        self.spans.push_back(span);
    }

    pub fn push_front(&mut self, span: Span) {
        self.count(&span);
        self.spans.push_front(span);
    }

    /// Takes up to `count` tuples of the first span.
    pub fn pop(&mut self, count: usize) -> Option<Span> {
        let front = self.spans.front_mut().filter(|_| count > 0)?;
        let span =
            if count < front.len() { front.split_front(count) } else { self.spans.pop_front()? };
        self.tuples -= span.len();
        self.bytes -= span.slice.bytes().len();
        Some(span)
    }

    /// Takes what one delivery can carry: tuples with the same sender, batch and hint. The first
    /// tuple may exceed `room.bytes`.
    pub fn pop_alike(&mut self, mut room: Load) -> Vec<Span> {
        let mut taken: Vec<Span> = Vec::new();
        while let Some(next) = self.spans.front() {
            if taken.first().is_some_and(|first| {
                (first.sender, first.batch, first.hint) != (next.sender, next.batch, next.hint)
            }) {
                break;
            }
            let fitting = next.slice.tuples.fitting(next.slice.range.clone(), room.bytes);
            let count = fitting.max(usize::from(taken.is_empty())).min(room.tuples);
            let Some(span) = self.pop(count) else { break };
            room = room.minus(Load { tuples: span.len(), bytes: span.slice.bytes().len() });
            taken.push(span);
        }
        taken
    }

    fn count(&mut self, span: &Span) {
        self.tuples += span.len();
        self.bytes += span.slice.bytes().len();
    }
}
