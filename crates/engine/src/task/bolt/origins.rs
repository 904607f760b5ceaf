//! `carry`: sending each tuple's origin with it.

use polybolt_core::{Carried, notes};

use super::task::BoltTask;
use crate::context::Context;
use crate::dataflow::{Span, SpanQueue};

/// Origins have bounds of their own, because they can outweigh their tuples. For example, each word
/// split from a sentence carries all of the sentence's headers.
const FRAME_BYTES: usize = 128 << 10;
const WINDOW_BYTES: usize = 1 << 20;

impl BoltTask {
    /// How many of the queue's first `most` tuples may be sent now, given the size of their
    /// origins.
    pub fn room_for_origins(&self, cx: &Context, queue: &SpanQueue, most: usize) -> usize {
        if !cx.ledger.has_origins() || self.is_classic() {
            return most;
        }
        let window = (WINDOW_BYTES / self.work.origin_size.max(1)).max(1);
        let mut bytes = 0;
        let most = most.min(window.saturating_sub(self.work.in_flight.unread().tuples));
        let fitting = queue.trees().take(most).take_while(|&tree| {
            let before = bytes;
            let size = |origin: &Carried| origin.len() - notes::of(origin).map_or(0, <[u8]>::len);
            bytes += cx.ledger.origin(tree).map_or(0, size);
            before < FRAME_BYTES
        });
        fitting.count()
    }

    /// The origin of each tuple. It is `None` if none has one, or the task is classic and cannot
    /// receive them.
    pub fn origins(&mut self, cx: &Context, spans: &[Span]) -> Option<Vec<Option<Carried>>> {
        if !cx.ledger.has_origins() || self.is_classic() {
            return None;
        }
        let trees = spans.iter().flat_map(Span::trees);
        let origins: Vec<_> =
            trees.map(|tree| cx.ledger.origin(tree).and_then(notes::removed_from)).collect();
        let bytes: usize = origins.iter().flatten().map(|origin| origin.len()).sum();
        self.work.origin_size = bytes.checked_div(origins.len())?;
        (bytes > 0).then_some(origins)
    }
}
