//! When keys must be looked at although they have no tuple.
//!
//! A key has at most one row in each queue, named by the queue, the time and the key. A row may be too early. So a
//! time that keeps moving on, such as a session's end, is not written again for each tuple.

use std::ops::ControlFlow;

use super::encoding::{NIL, sortable, time_of};
use super::rows::{AGENDA, Rows};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Queue {
    /// What may emit at an event time.
    Event,
    /// Timers that go by the batch's time.
    Batch,
    /// What is only forgotten at an event time.
    Expiry,
}

pub const QUEUES: [Queue; 3] = [Queue::Event, Queue::Batch, Queue::Expiry];

/// A time, or none, in each queue.
pub type Times = [Option<i64>; QUEUES.len()];

#[derive(Debug, Default)]
pub struct Agenda {
    /// No row of a queue has a lower name. Scans begin here, past the rows that the local copy has as deleted.
    floors: [Vec<u8>; QUEUES.len()],
}

impl Agenda {
    /// Shows up to `most` keys that are due before `limit`, with their times. Returns the time of the next, if there
    /// are more. The caller must [`move`](Self::move_key) each.
    pub fn take_due(
        &mut self,
        rows: &mut Rows<'_>,
        queue: Queue,
        limit: i64,
        mut most: usize,
        mut each: impl FnMut(&[u8], i64),
    ) -> Option<i64> {
        let floor = &mut self.floors[queue as usize];
        let (from, mut to) = (floor.clone().max(vec![queue as u8]), name(queue, limit, &[]));
        let mut next = None;
        rows.of_kind(AGENDA).scan(&from, &to.clone(), |row, _| {
            let time = time_of(&row[1..]);
            if most == 0 {
                (to, next) = (row.to_vec(), Some(time));
                return ControlFlow::Break(());
            }
            most -= 1;
            each(row.get(9..).unwrap_or_default(), time);
            ControlFlow::Continue(())
        });
        *floor = to.max(from);
        next
    }

    /// The earliest time in a queue, if it is before `limit`.
    pub fn earliest(&mut self, rows: &mut Rows<'_>, queue: Queue, limit: i64) -> Option<i64> {
        self.take_due(rows, queue, limit, 0, |_, _| {})
    }

    /// Moves a key from one time to another.
    pub fn move_key(
        &mut self,
        rows: &mut Rows<'_>,
        queue: Queue,
        from: Option<i64>,
        to: Option<i64>,
    ) {
        let key = rows.key;
        let mut rows = rows.of_kind(AGENDA);
        if let Some(time) = from.filter(|_| from != to) {
            rows.write_listed(&name(queue, time, key), &[], NIL.len());
        }
        let Some(row) = to.map(|time| name(queue, time, key)) else { return };
        if from != to {
            rows.write_listed(&row, NIL, 0);
        }
        let floor = &mut self.floors[queue as usize];
        if row < *floor {
            *floor = row;
        }
    }
}

fn name(queue: Queue, time: i64, key: &[u8]) -> Vec<u8> {
    [&[queue as u8], &sortable(time)[..], key].concat()
}
