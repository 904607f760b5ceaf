//! What an operator has while it works on one key.

use polybolt_core::StreamId;

use super::arrivals::{Arrival, Arrivals};
use super::output::Output;
use super::rows::Rows;
use crate::dataflow::{Order, Stamp};

/// How far time has come for a batch. Something is due if its time is below the limit that it goes by.
#[derive(Debug, Clone, Copy)]
pub struct Horizon {
    /// The bolt's watermark before this batch.
    pub previous: i64,
    /// And after it.
    pub watermark: i64,
    /// The limit for what emits. It is below the watermark while more is due than one batch takes.
    pub event: i64,
    /// The limit for what is forgotten. Unlike `event` it does not run on at the end of the input.
    pub expiry: i64,
    /// Once the input has ended: its last watermark. Timers from there on fire only because of the end.
    pub last: Option<i64>,
    pub batch_ms: i64,
}

impl Horizon {
    /// The watermark that a tuple is judged by.
    #[inline]
    pub fn watermark_of(self, stamp: Stamp) -> i64 {
        stamp.watermark.max(self.previous)
    }

    /// The event time that a tuple shows to have come. A time in the future shows no more than the clock does.
    #[inline]
    pub fn reached_by(self, stamp: Stamp) -> i64 {
        stamp.time.min(self.batch_ms).max(self.watermark_of(stamp))
    }
}

/// Orders what a key emits at no tuple's place: by time, by key, and then in turn.
#[derive(Debug, Clone, Copy)]
pub struct Firing {
    key: u32,
    count: u32,
}

impl Firing {
    /// For the key of this number in its batch.
    pub fn new(key: usize) -> Self {
        Self { key: key as u32, count: 0 }
    }

    #[inline]
    pub fn next(&mut self, time: i64) -> Order {
        self.count = self.count.saturating_add(1);
        Order::at_time(time).then(self.key).then(self.count - 1)
    }
}

#[derive(Debug)]
pub struct Scope<'a> {
    pub rows: Rows<'a>,
    pub output: &'a mut Output,
    pub horizon: Horizon,
    pub firing: &'a mut Firing,
    pub arrivals: &'a Arrivals,
}

impl Scope<'_> {
    /// Emits a tuple in the place of another, with that one's time and origin.
    #[inline]
    pub fn pass_on(&mut self, from: Arrival<'_>, tuple: &[u8]) {
        self.output.emit(StreamId(0), from.order, from.stamp, tuple, from.origin);
    }

    /// Emits a tuple of this time.
    #[inline]
    pub fn fire(&mut self, stamp: Stamp, tuple: &[u8], origin: &[u8]) {
        self.output.emit(StreamId(0), self.firing.next(stamp.time), stamp, tuple, origin);
    }
}
