//! A source's state, as `status` and the log show it.

use polybolt_core::{OldestRecord, Origin, RecordStatus, SpoutSnapshot, Time};

use super::SourceState;
use crate::tracker::Tree;

/// A source's oldest unfinished record.
#[derive(Debug)]
pub struct OldestUnfinished {
    pub origin: Origin,
    pub name: String,
    pub received_at: Time,
    attempts: u32,
    /// Its tree, or else what it waits for.
    pub status: Result<Tree, RecordStatus>,
}

impl SourceState {
    /// How many of its records have been read and are not finished.
    pub fn pending(&self) -> usize {
        self.load().tuples + self.batched.0
    }

    /// Whether it is at `max_pending`, or its batches want no more.
    pub fn is_capped(&self) -> bool {
        self.limit.minus(self.load()).tuples == 0 || self.batched.1
    }

    /// Whether it would send more records if it had any.
    pub fn is_starved(&self) -> bool {
        !self.pages.has_unsent() && !self.ended && !self.is_capped()
    }

    pub fn is_breaker_open(&self) -> bool {
        self.breaker.is_open()
    }

    pub fn oldest(&self) -> Option<OldestUnfinished> {
        let new = self
            .pages
            .in_flight()
            .map(|record| (record.origin, record.received_at, Ok(record.tree)));
        let old = self
            .detached
            .iter()
            .map(|(_, record)| (record.origin, record.received_at, Err(record)));
        let (origin, received_at, record) =
            new.chain(old).min_by_key(|&(origin, received_at, _)| {
                (received_at, origin.assignment, origin.offset)
            })?;
        let attempts = record.err().map_or(0, |record| record.charged);
        let status = record.or_else(|record| {
            record.tree().ok_or_else(|| match &record.last_failure {
                Some(cause) => RecordStatus::Retrying(cause.at, cause.error.clone()),
                None => RecordStatus::BehindKey,
            })
        });
        let name = self.partitions.record(origin);
        Some(OldestUnfinished { origin, name, received_at, attempts, status })
    }

    /// `find` says where a tree is, given when its record was received.
    pub fn snapshot(&self, find: impl Fn(Tree, Time) -> RecordStatus) -> SpoutSnapshot {
        let oldest = self.oldest().map(
            |OldestUnfinished { origin, received_at, attempts, status, .. }| OldestRecord {
                place: self
                    .partitions
                    .of(origin)
                    .map(|partition| (partition.clone(), origin.offset)),
                received_at,
                attempts,
                status: status.map_or_else(|waits| waits, |tree| find(tree, received_at)),
            },
        );
        SpoutSnapshot {
            breaker_open: self.breaker.is_open(),
            ended: self.ended,
            pending: self.pending(),
            retrying: self.detached.waiting(),
            behind_key: self.key_queues.waiting(),
            partitions: self.partitions.snapshots(self.unfinished()),
            oldest,
            ..self.latencies.snapshot()
        }
    }
}
