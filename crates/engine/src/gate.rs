//! Keeping batches apart: a component works on one at a time, and tuples of the others wait at its
//! gate.
//!
//! So no tuple needs a tag. Whatever a component emits belongs to the batch that its own gate
//! shows.

use std::collections::BTreeMap;

use polybolt_core::Txid;

use crate::queue::{Load, Span, SpanQueue};

/// How much may wait for one batch. The bound is per batch, so a later batch never blocks an
/// earlier one.
const WAITING: Load = Load { tuples: 65_536, bytes: 4 << 20 };

/// Without `exactly_once` a gate keeps its default: open, at batch 0.
#[derive(Debug, Default)]
pub struct Gate {
    /// The batch that the component is on. It has finished all before.
    pub txid: Txid,
    /// The component has not begun that batch yet.
    pub shut: bool,
    /// The component is a state or a sink, so its tuples always wait here to be staged.
    pub staged: bool,
    /// By batch and lane.
    waiting: BTreeMap<Txid, Vec<SpanQueue>>,
}

impl Gate {
    pub fn new(staged: bool) -> Self {
        Self { staged, shut: true, ..Self::default() }
    }

    /// Whether tuples of this batch go straight to the component's queues.
    pub fn admits(&self, txid: Txid) -> bool {
        !self.shut && self.txid == txid && !self.staged
    }

    pub fn queue(&mut self, txid: Txid, lane: usize) -> &mut SpanQueue {
        let lanes = self.waiting.entry(txid).or_default();
        lanes.resize_with(lanes.len().max(lane + 1), SpanQueue::default);
        &mut lanes[lane]
    }

    pub fn room(&self, txid: Txid) -> Load {
        let queues = self.waiting.get(&txid).into_iter().flatten();
        queues.fold(WAITING, |room, queue| room.minus(queue.load()))
    }

    pub fn has_waiting(&self, txid: Txid) -> bool {
        self.waiting.get(&txid).into_iter().flatten().any(|queue| !queue.is_empty())
    }

    pub fn bytes(&self) -> usize {
        self.waiting.values().flatten().map(|queue| queue.load().bytes).sum()
    }

    /// Takes a batch's tuples, each span with its lane.
    pub fn take(&mut self, txid: Txid) -> impl Iterator<Item = (usize, Span)> + use<> {
        let lanes = self.waiting.remove(&txid).into_iter().flatten().enumerate();
        lanes.flat_map(|(lane, queue)| queue.into_spans().map(move |span| (lane, span)))
    }

    /// Takes the tuples of this batch and all later ones.
    pub fn take_from(&mut self, txid: Txid) -> impl Iterator<Item = Span> + use<> {
        self.waiting.split_off(&txid).into_values().flatten().flat_map(SpanQueue::into_spans)
    }
}
