//! A buffer's state, as `status` and the log show it.

use polybolt_core::{OldestRecord, Origin, RecordStatus, SpoutSnapshot, Time, Totals};

use super::RecordBuffer;
use crate::context::Context;
use crate::dataflow::{Place, Tree};

/// A buffer's oldest record that has neither finished nor been given up.
#[derive(Debug)]
pub struct OldestUnfinished {
    pub origin: Origin,
    pub name: String,
    pub received_at: Time,
    attempts: u32,
    /// Its tree, or else what it waits for.
    pub status: Result<Tree, RecordStatus>,
}

impl RecordBuffer {
    /// How many of its records have been read and are not committed.
    pub fn pending(&self) -> usize {
        self.pages.in_flight().tuples + self.pages.done() + self.detached.len()
    }

    /// Whether it is at `max_pending`.
    pub fn is_capped(&self, cx: &Context) -> bool {
        self.room(cx).tuples == 0
    }

    pub fn is_breaker_open(&self) -> bool {
        self.policy.is_paused()
    }

    pub fn publish_latencies(&mut self, totals: &mut Totals) {
        self.latencies.publish(totals);
    }

    /// The oldest of its records, of the earliest batch. One that only waits for its batch's commit
    /// is given only if that batch has no other, and its status is unknown.
    pub fn oldest(&self, cx: &Context) -> Option<OldestUnfinished> {
        let standing = |tree: Option<Tree>, place: Place| match tree {
            Some(_) if cx.sequencer.is_waiting(place) => Err(RecordStatus::BehindKey),
            _ => tree.ok_or(RecordStatus::Unknown),
        };
        let new = self.pages.sent().map(|it| {
            ((it.batch, it.tree.is_none(), it.received_at), it.origin, Ok((it.tree, it.place)))
        });
        let old = (self.detached.iter())
            .map(|(_, it)| ((it.batch, it.is_over(), it.received_at), it.origin, Err(it)));
        let ((_, _, received_at), origin, record) = new
            .chain(old)
            .min_by_key(|&(age, origin, _)| (age, origin.assignment, origin.offset))?;
        let status = match record {
            Ok((tree, place)) => standing(tree, place),
            Err(it) if it.tree().is_some() || it.is_over() => standing(it.tree(), it.order.place()),
            Err(it) => Err(match &it.last_failure {
                Some(cause) => RecordStatus::Retrying(cause.at, cause.error.clone()),
                None => RecordStatus::BehindKey,
            }),
        };
        let attempts = record.err().map_or(0, |record| record.history.charged);
        let name = self.name(cx, origin);
        Some(OldestUnfinished { origin, name, received_at, attempts, status })
    }

    /// `find` says what the oldest record waits for.
    pub fn snapshot(
        &self,
        cx: &Context,
        find: impl Fn(&OldestUnfinished) -> RecordStatus,
    ) -> SpoutSnapshot {
        let oldest = self.oldest(cx).map(|oldest| OldestRecord {
            place: self.partitions.of(oldest.origin).map(|it| (it.clone(), oldest.origin.offset)),
            received_at: oldest.received_at,
            attempts: oldest.attempts,
            status: find(&oldest),
        });
        SpoutSnapshot {
            breaker_open: self.policy.is_paused(),
            pending: self.pending(),
            retrying: self.detached.waiting(),
            behind_key: self.key_queues.waiting() + cx.sequencer.waiting(self.spout),
            partitions: self.partitions.snapshots(self.unfinished()),
            oldest,
            ..self.latencies.snapshot()
        }
    }
}
