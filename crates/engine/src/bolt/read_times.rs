//! When a task read its tuples, coarsely, for `hold_timeout`.

use std::collections::VecDeque;
use std::time::Duration;

use polybolt_core::{Time, TupleId};

/// A tuple may be held this fraction of the timeout too long; in return there are only so many marks.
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

    /// The ids below `end` need no more watching.
    pub fn forget(&mut self, end: TupleId) {
        while self.0.pop_front_if(|mark| mark.end <= end).is_some() {}
    }

    /// The end of the ids that were read at times for which `overdue` holds.
    pub fn expire(&mut self, mut overdue: impl FnMut(Time) -> bool) -> Option<TupleId> {
        std::iter::from_fn(|| self.0.pop_front_if(|mark| overdue(mark.latest)))
            .last()
            .map(|mark| mark.end)
    }
}
