//! Flow control: a task may have about as many unread tuples as it reads in 25 ms.
//!
//! That keeps a fast bolt busy while the host does other work. A slow one gets no backlog that
//! another task could have handled.

use std::time::Duration;

use polybolt_core::Time;

use crate::dataflow::Load;

const HORIZON: Duration = Duration::from_millis(25);
const MAX_TUPLES: usize = 16_384;
const WINDOW_BYTES: usize = 1 << 20;
/// A larger frame falls out of the child's cache before it is handled.
const FRAME: Load = Load { tuples: 1024, bytes: 128 << 10 };
const GROWTH: usize = 4;

#[derive(Debug)]
pub struct FlowControl {
    window: usize,
    least: usize,
    /// Tuples read, and time spent with unread work, since the window was last set.
    read: usize,
    spent: Duration,
    busy_since: Option<Time>,
}

impl FlowControl {
    pub fn new(concurrency: usize) -> Self {
        Self {
            window: 2 * concurrency,
            least: 2 * concurrency,
            read: 0,
            spent: Duration::ZERO,
            busy_since: None,
        }
    }

    pub fn set_concurrency(&mut self, concurrency: usize) {
        self.least = 2 * concurrency;
        self.window = self.window.max(self.least);
    }

    pub fn window(&self) -> usize {
        self.window
    }

    /// What the next frame may hold, given what is unread and how many tuples wait. It is zero if
    /// only a tiny frame would fit.
    pub fn frame(&self, unread: Load, waiting: usize) -> Load {
        let room = Load { tuples: self.window, bytes: WINDOW_BYTES }.minus(unread);
        let frame = Load { tuples: self.window.div_ceil(2), bytes: FRAME.bytes }.min(FRAME);
        let worthwhile =
            room.tuples >= waiting.min(frame.tuples.div_ceil(2)) && room.bytes >= frame.bytes;
        if worthwhile { room.min(frame) } else { Load::default() }
    }

    pub fn sent(&mut self, now: Time) {
        self.busy_since.get_or_insert(now);
    }

    pub fn advanced(&mut self, now: Time, tuples: usize, more_unread: bool) {
        self.read += tuples;
        self.spent += self.busy_since.map_or(Duration::ZERO, |since| now - since);
        self.busy_since = more_unread.then_some(now);
    }

    /// Resizes the window, once enough has been measured.
    pub fn adjust(&mut self) {
        if self.read < self.window && self.spent < HORIZON {
            return;
        }
        let measured =
            (self.read as u128 * HORIZON.as_micros() / self.spent.as_micros().max(1)) as usize;
        // A short stall says little about the bolt, so it at most halves the window.
        let lowest = if self.spent < HORIZON * 10 { self.window / 2 } else { 0 };
        self.window = measured.clamp(lowest, self.window * GROWTH).min(MAX_TUPLES).max(self.least);
        self.read = 0;
        self.spent = Duration::ZERO;
    }
}
