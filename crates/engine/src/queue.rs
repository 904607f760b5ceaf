//! Tuples waiting in the host. They stay in the buffer that they arrived in, and move as spans of
//! it.

use std::collections::VecDeque;
use std::ops::Range;
use std::rc::Rc;

use polybolt_core::{Delivery, Sender, Slice, TupleId};

use crate::bisect::BisectHint;
use crate::tracker::Tree;

/// What a span costs besides its tuples; it matters when each holds only one.
const SPAN_OVERHEAD: usize = 256;

/// Neighbouring tuples of one sender, with their trees.
#[derive(Debug, Clone)]
pub struct Span {
    pub sender: Sender,
    pub slice: Slice,
    pub hint: Option<BisectHint>,
    /// The index in the buffer of the tuple that `trees[0]` and `keys[0]` belong to.
    base: usize,
    trees: Rc<[Tree]>,
    keys: Option<Rc<[u32]>>,
}

impl Span {
    /// `trees` has an entry for each tuple of `slice`.
    pub fn new(sender: Sender, slice: Slice, trees: Rc<[Tree]>) -> Self {
        Self { sender, base: slice.range.start, slice, hint: None, trees, keys: None }
    }

    /// Adds a key for each tuple of a new span.
    pub fn with_keys(self, keys: Vec<u32>) -> Self {
        Self { keys: (!keys.is_empty()).then(|| keys.into()), ..self }
    }

    pub fn len(&self) -> usize {
        self.slice.range.len()
    }

    pub fn trees(&self) -> &[Tree] {
        &self.trees[self.own()]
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
        self.spans.iter().flat_map(Span::trees).copied()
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

    /// Takes what one delivery can carry: tuples with the same sender and the same hint. The first
    /// tuple may exceed `room.bytes`.
    pub fn pop_alike(&mut self, mut room: Load) -> Vec<Span> {
        let mut taken: Vec<Span> = Vec::new();
        while let Some(next) = self.spans.front() {
            if taken
                .first()
                .is_some_and(|first| first.sender != next.sender || first.hint != next.hint)
            {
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
