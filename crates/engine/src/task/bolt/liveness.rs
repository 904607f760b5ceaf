//! The clocks of `timeout` and `hold_timeout`, and what has been sent to make a task show its
//! progress. Times are on the child's clock.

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
pub struct Liveness {
    read_times: VecDeque<Mark>,
    progressed_at: Time,
    active_at: Time,
    /// How many ids had been sent at the last flush.
    flushed: TupleId,
    /// How many ids had been sent at the last heartbeat, and when that was.
    heartbeat: (TupleId, Time),
}

impl Liveness {
    /// Notes that the ids below `end` have been read.
    pub fn note_read(&mut self, end: TupleId, now: Time, hold_timeout: Duration) {
        self.progressed_at = now;
        match self.read_times.back_mut() {
            Some(last) if now - last.earliest < hold_timeout / MARKS_PER_TIMEOUT => {
                last.end = end;
                last.latest = now;
            }
            _ => self.read_times.push_back(Mark { end, earliest: now, latest: now }),
        }
    }

    /// Notes that it has been given something to read, having had nothing.
    pub fn note_work(&mut self, now: Time) {
        self.progressed_at = now;
    }

    /// When it last read anything, or was given something to read.
    pub fn progressed_at(&self) -> Time {
        self.progressed_at
    }

    pub fn note_activity(&mut self, now: Time) {
        self.active_at = now;
    }

    /// When it last got or answered for a tuple.
    pub fn active_at(&self) -> Time {
        self.active_at
    }

    /// The end of the ids from `oldest` on whose read time is `overdue`. Each is reported once.
    pub fn expire(
        &mut self,
        oldest: TupleId,
        mut overdue: impl FnMut(Time) -> bool,
    ) -> Option<TupleId> {
        while self.read_times.pop_front_if(|mark| mark.end <= oldest).is_some() {}
        std::iter::from_fn(|| self.read_times.pop_front_if(|mark| overdue(mark.latest)))
            .last()
            .map(|mark| mark.end)
    }

    /// Whether a flush would cover anything new. If so, it counts as sent.
    pub fn take_flush(&mut self, sent: TupleId) -> bool {
        std::mem::replace(&mut self.flushed, sent) < sent
    }

    pub fn note_heartbeat(&mut self, sent: TupleId, now: Time) {
        self.heartbeat = (sent, now);
    }

    /// How many ids the last heartbeat covered, and when it was sent.
    pub fn heartbeat(&self) -> (TupleId, Time) {
        self.heartbeat
    }
}
