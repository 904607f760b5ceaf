//! When a task read its tuples, coarsely, for `hold_timeout`.

use std::collections::VecDeque;
use std::time::Duration;

use polybolt_core::{Time, TupleId};

/// Read times are grouped into this many marks per timeout. That bounds memory, and a timeout fires
/// at most one mark late.
const MARKS_PER_TIMEOUT: u32 = 32;

#[derive(Debug)]
struct Mark {
    /// The ids below this were read by `latest`.
    end: TupleId,
    earliest: Time,
    latest: Time,
}

#[derive(Debug, Default)]
pub struct ReadTimes(VecDeque<Mark>);

impl ReadTimes {
    pub fn note(&mut self, end: TupleId, now: Time, timeout: Duration) {
        match self.0.back_mut() {
            Some(last) if now - last.earliest < timeout / MARKS_PER_TIMEOUT => {
                last.end = end;
                last.latest = now;
            }
            _ => self.0.push_back(Mark { end, earliest: now, latest: now }),
        }
    }

    /// Drops the marks of the ids below `end`.
    pub fn forget(&mut self, end: TupleId) {
        while self.0.pop_front_if(|mark| mark.end <= end).is_some() {}
    }

    /// Drops the marks whose time is `overdue`, and returns the end of their ids.
    pub fn expire(&mut self, mut overdue: impl FnMut(Time) -> bool) -> Option<TupleId> {
        std::iter::from_fn(|| self.0.pop_front_if(|mark| overdue(mark.latest)))
            .last()
            .map(|mark| mark.end)
    }
}
