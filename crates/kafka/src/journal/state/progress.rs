//! How far a local copy has got in the state topic, and whether it can be trusted. It does no I/O and reads no clock.
//!
//! Compaction removes a deletion `delete.retention.ms` after it removes the row. A copy that has the row and misses
//! the deletion would bring the row back. So the copy has to reach each marker in time, unless it has counted every
//! row since the marker before.

use std::time::Duration;

use polybolt_core::state::MAX_ROW_KEY_BYTES;
use serde::{Deserialize, Serialize};

use super::records::{self, MARKER_KEY, Marker, ORIGIN_KEY, Origin};
use crate::error::TopicFault;

/// What a copy saves with its rows.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Checkpoint {
    /// Reading goes on here, at or before the last record that the copy has. So the last marker is always read anew.
    pub offset: i64,
    marker: Option<Marker>,
    /// Every deletion that the copy still needs is younger than this, in epoch milliseconds.
    whole_at: i64,
}

impl Checkpoint {
    /// For a copy that has just been given the rows of this marker's transaction.
    pub fn at(marker: &Marker) -> Self {
        Self { offset: marker.offset, marker: Some(marker.clone()), whole_at: marker.time }
    }
}

/// One reading of the topic.
pub struct Progress {
    /// An empty copy has none.
    pub checkpoint: Option<Checkpoint>,
    /// The rows since the last marker, once this reading has met one.
    rows: Option<u64>,
    /// `delete.retention.ms`.
    retention: Duration,
}

impl Progress {
    pub fn new(checkpoint: Option<Checkpoint>, retention: Duration) -> Self {
        Self { checkpoint, rows: None, retention }
    }

    /// Notes a record, and returns whether it is a row.
    #[inline]
    pub fn note(
        &mut self,
        offset: i64,
        (key, value): (&[u8], Option<&[u8]>),
        now_ms: impl Fn() -> i64,
    ) -> Result<bool, TopicFault> {
        let is_row = match (&mut self.checkpoint, key, value) {
            (checkpoint, ORIGIN_KEY, Some(json)) => {
                records::decode::<Origin>(json, offset)?;
                checkpoint.get_or_insert(Checkpoint { offset, marker: None, whole_at: now_ms() });
                false
            }
            (None, ..) => return Err(TopicFault::Headless),
            (Some(checkpoint), MARKER_KEY, Some(json)) => {
                let marker = records::decode(json, offset)?;
                let age = now_ms().saturating_sub(checkpoint.whole_at);
                // Half leaves room for clocks that differ, and for records that wait in the client.
                let is_in_time = u128::try_from(age).unwrap_or(0) <= self.retention.as_millis() / 2;
                if !is_counted(checkpoint.marker.as_ref(), &marker, self.rows, offset)?
                    && !is_in_time
                {
                    return Err(TopicFault::Expired(self.retention));
                }
                checkpoint.whole_at = checkpoint.whole_at.max(marker.time);
                (checkpoint.marker, self.rows) = (Some(marker), Some(0));
                false
            }
            (_, [] | [_] | [0, 0, ..], _) | (_, _, Some([])) => {
                return Err(TopicFault::Foreign(offset));
            }
            _ if key.len() > MAX_ROW_KEY_BYTES => return Err(TopicFault::Foreign(offset)),
            _ => {
                self.rows = self.rows.map(|rows| rows + 1);
                true
            }
        };
        if let Some(checkpoint) = &mut self.checkpoint {
            checkpoint.offset = offset;
        }
        Ok(is_row)
    }

    /// At the topic's end: checks that the copy is as of the journal's marker.
    pub fn prove(&self, journal: &str, expected: Option<&Marker>) -> Result<(), TopicFault> {
        let checkpoint = self.checkpoint.as_ref();
        let read = checkpoint.and_then(|it| it.marker.as_ref()).filter(|_| self.rows.is_some());
        let foreign = TopicFault::Foreign(checkpoint.map_or(0, |it| it.offset));
        match (read, expected) {
            (Some(read), _) if read.journal != journal => {
                Err(TopicFault::OtherJournal(read.journal.clone()))
            }
            (Some(_), _) if self.rows != Some(0) => Err(foreign),
            (None, None) if checkpoint.is_some() => Err(foreign),
            _ if read == expected => Ok(()),
            (Some(read), _) if expected.is_none_or(|it| it.serial < read.serial) => {
                Err(TopicFault::Ahead(read.txid))
            }
            _ => Err(TopicFault::Behind(expected.map_or(0, |it| it.txid))),
        }
    }
}

/// Whether the markers show that no record between them was missed.
fn is_counted(
    last: Option<&Marker>,
    marker: &Marker,
    rows: Option<u64>,
    offset: i64,
) -> Result<bool, TopicFault> {
    match last {
        _ if offset < marker.offset => Err(TopicFault::Truncated(offset)),
        Some(last) if last.journal != marker.journal => {
            Err(TopicFault::OtherJournal(marker.journal.clone()))
        }
        // The copy has been there before.
        Some(last) if marker.serial < last.serial || marker == last => Ok(true),
        Some(last) if marker.serial == last.serial => Err(TopicFault::Truncated(offset)),
        Some(last) if marker.serial - 1 == last.serial => match rows {
            Some(rows) if rows > marker.rows => Err(TopicFault::Foreign(offset)),
            rows => Ok(rows == Some(marker.rows)),
        },
        _ => Ok(false),
    }
}
