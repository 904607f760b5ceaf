//! What a keyed bolt keeps for one key. The body is `[value]`, or `[value, latest, timers, collections, waiting]`.

use polybolt_core::value::write;

use super::collections::{Collections, Undo};
use crate::state::agenda::Queue;
use crate::state::encoding::{NIL, Reader, write_time};
use crate::state::head::Due;
use crate::state::rows::Rows;
use crate::state::timeline::Timeline;
use crate::time::TIME_LIMIT;

/// What a timer or a collection takes in the body besides its name, at most.
const LISTING_BYTES: usize = 16;

#[derive(Debug, Clone)]
pub struct Timer {
    pub name: String,
    pub time: i64,
    pub queue: Queue,
}

impl Timer {
    pub fn new(name: &str, time: i64, queue: Queue) -> Self {
        Self { name: name.to_owned(), time: time.clamp(-TIME_LIMIT, TIME_LIMIT), queue }
    }

    /// Appends the calls of its turn.
    pub fn write_calls(&self, out: &mut Vec<u8>) {
        write::list(out, 1);
        write::list(out, 2);
        write::text(out, &self.name);
        write::int(out, self.time);
    }
}

#[derive(Debug, Default)]
pub struct KeyedState {
    /// It is empty for none.
    value: Vec<u8>,
    /// The time from which `ttl` counts.
    pub latest: Option<i64>,
    /// In the order in which they were set.
    pub timers: Vec<Timer>,
    pub collections: Collections,
    pub waiting: Timeline,
}

impl KeyedState {
    #[inline]
    pub fn read(body: &[u8]) -> Self {
        let (mut parts, mut state) = (Reader::new(body), Self::default());
        state.set_value(parts.raw());
        if parts.len() > 0 {
            let timer = |encoded| {
                let mut parts = Reader::new(encoded);
                Some(Timer::new(
                    parts.text()?,
                    parts.int()?,
                    if parts.uint() > 0 { Queue::Batch } else { Queue::Event },
                ))
            };
            (state.latest, state.timers) = (parts.int(), parts.list().filter_map(timer).collect());
            (state.collections, state.waiting) =
                (Collections::read(parts.list()), Timeline::read(0, parts.raw()));
        }
        state
    }

    /// Appends its body, unless it has nothing.
    #[inline]
    pub fn write(&self, ttl: Option<i64>, body: &mut Vec<u8>) -> Due {
        let has_more =
            !self.timers.is_empty() || self.collections.iter().len() > 0 || self.waiting.len() > 0;
        if !has_more && self.value.is_empty() {
            return Due::default();
        }
        let is_short = !has_more && self.latest.is_none();
        write::list(body, if is_short { 1 } else { 5 });
        body.extend_from_slice(self.value());
        if is_short {
            return Due::default();
        }
        write_time(body, self.latest);
        write::list(body, self.timers.len());
        for Timer { name, time, queue } in &self.timers {
            write::list(body, 3);
            write::text(body, name);
            write::int(body, *time);
            write::uint(body, (*queue == Queue::Batch).into());
        }
        self.collections.write(body);
        self.waiting.write(body);
        let earliest = |queue| self.earliest(queue).map(|timer| timer.time);
        let event = earliest(Queue::Event).into_iter().chain(self.waiting.earliest()).min();
        let expiry = self.expiry(ttl).filter(|_| event.is_none()).map(|expiry| expiry - 1);
        let timers = self.timers.iter().filter(|timer| timer.queue == Queue::Event).count();
        Due {
            times: [event, earliest(Queue::Batch), expiry],
            open: timers as u64 + self.waiting.len(),
        }
    }

    #[inline]
    pub fn value(&self) -> &[u8] {
        if self.value.is_empty() { NIL } else { &self.value }
    }

    #[inline]
    pub fn set_value(&mut self, value: &[u8]) {
        if value == NIL { &[] } else { value }.clone_into(&mut self.value);
    }

    /// Of timers with equal times, the one that was set first.
    #[inline]
    pub fn earliest(&self, queue: Queue) -> Option<&Timer> {
        self.timers.iter().filter(|timer| timer.queue == queue).min_by_key(|timer| timer.time)
    }

    pub fn cancel(&mut self, name: &str) {
        self.timers.retain(|timer| timer.name != name);
    }

    /// When it is to be forgotten. A key with a timer is not.
    #[inline]
    pub fn expiry(&self, ttl: Option<i64>) -> Option<i64> {
        Some(self.latest?.saturating_add(ttl?)).filter(|_| self.timers.is_empty())
    }

    pub fn forget(&mut self, rows: &mut Rows<'_>) {
        (self.value, self.latest) = (Vec::new(), None);
        self.collections.remove(rows, &mut Undo::new(), None);
    }

    pub fn listing_bytes(&self) -> usize {
        let names =
            self.timers.iter().map(|it| &it.name).chain(self.collections.iter().map(|it| &it.name));
        names.map(|name| name.len() + LISTING_BYTES).sum()
    }

    /// A copy of what effects can change, for [`restore`](Self::restore).
    pub fn checkpoint(&self) -> Self {
        Self {
            timers: self.timers.clone(),
            collections: self.collections.clone(),
            ..Self::default()
        }
    }

    pub fn restore(&mut self, checkpoint: Self) {
        (self.timers, self.collections) = (checkpoint.timers, checkpoint.collections);
    }
}
