//! Telling which input each of a batch's rows was made from.
//!
//! A batching bolt anchors each emit to its whole batch. The latest anchor's place would put a key's rows out of order,
//! since a batch's tuples come in any order and the batches of several tasks overlap. So if a stream gets equally many
//! rows for each input, the rows go to the inputs in turn. Where batches are in order, a wrong guess changes nothing.

use std::collections::HashMap;
use std::ops::Range;

use polybolt_core::{Emit, StreamId, TupleId};

/// Past this, emits go on before their handler has returned.
const MAX_WAITING_BYTES: usize = 64 << 20;

/// Emits that wait for their batch's handler to return, since its rows may come in several reports.
#[derive(Debug, Default)]
pub struct WaitingEmits {
    emits: Vec<Emit>,
    bytes: usize,
}

impl WaitingEmits {
    pub fn is_empty(&self) -> bool {
        self.emits.is_empty()
    }

    /// Adds an emit, and returns whether all must go on now.
    pub fn push(&mut self, emit: Emit) -> bool {
        let waits = !self.is_empty() || batches_of(&emit).next().is_some();
        self.bytes += size(&emit);
        let is_due = emit.wants_task_ids || !waits || self.bytes > MAX_WAITING_BYTES;
        self.emits.push(emit);
        is_due
    }

    /// Takes the emits, with their rows counted. It leaves those from a running batch's first row on, unless one of
    /// them has an anchor that is about to be `answered`.
    pub fn take(&mut self, handled: TupleId, answered: &[Range<TupleId>]) -> (Vec<Emit>, Rows) {
        let is_answered = |id: &TupleId| answered.iter().any(|ids| ids.contains(id));
        let tuples = self.emits.iter().enumerate().flat_map(|(at, emit)| {
            (0..emit.tuples.len()).map(move |index| (at, index, emit.anchors.of(index)))
        });
        let cut = (tuples.rev())
            .take_while(|(.., anchors)| !anchors.iter().any(is_answered))
            .filter(|(.., anchors)| is_batch(anchors) && anchors.last() >= Some(&handled))
            .last();
        let left = match cut.map(|(at, index, _)| (at, index)) {
            None => Vec::new(),
            Some((at, 0)) => self.emits.split_off(at),
            Some((at, index)) => {
                let rest = self.emits[at].split_off(index);
                [rest].into_iter().chain(self.emits.drain(at + 1..)).collect()
            }
        };
        self.bytes = left.iter().map(size).sum();
        let (emits, mut rows) = (std::mem::replace(&mut self.emits, left), Rows::default());
        for emit in &emits {
            for anchors in batches_of(emit) {
                rows.0.entry(key(emit.stream, anchors)).or_default().count += 1;
            }
        }
        (emits, rows)
    }
}

/// The rows of each batch on each stream.
#[derive(Debug, Default)]
pub struct Rows(HashMap<(StreamId, Option<TupleId>, usize), Counted>);

#[derive(Debug, Default)]
struct Counted {
    count: usize,
    given: usize,
}

impl Rows {
    /// The input of the next row that has these anchors, if that can be told.
    pub fn next_input(&mut self, stream: StreamId, anchors: &[TupleId]) -> Option<TupleId> {
        let rows = self.0.get_mut(&key(stream, anchors))?;
        let each = rows.count.is_multiple_of(anchors.len()).then(|| rows.count / anchors.len())?;
        rows.given += 1;
        anchors.get((rows.given - 1) / each).copied()
    }
}

fn key(stream: StreamId, anchors: &[TupleId]) -> (StreamId, Option<TupleId>, usize) {
    (stream, anchors.first().copied(), anchors.len())
}

fn size(emit: &Emit) -> usize {
    emit.tuples.size() + batches_of(emit).map(size_of_val).sum::<usize>()
}

fn batches_of(emit: &Emit) -> impl Iterator<Item = &[TupleId]> {
    (0..emit.tuples.len()).map(|index| emit.anchors.of(index)).filter(|ids| is_batch(ids))
}

/// A pair that did not arrive together was joined by hand.
fn is_batch(anchors: &[TupleId]) -> bool {
    anchors.len() > 2 || matches!(anchors, [a, b] if b.wrapping_sub(*a) == 1)
}
