use std::time::{Instant, SystemTime};

use polybolt_core::Time;

/// The host's time: it starts from the wall clock, and never jumps with it afterwards.
#[derive(Debug, Clone, Copy)]
pub struct Clock {
    started: Instant,
    wall: Time,
}

impl Clock {
    /// Reads the wall clock, once.
    pub fn start() -> Self {
        Self { started: Instant::now(), wall: SystemTime::now().into() }
    }

    /// The wall time at the start, plus the monotonic time since then.
    pub fn now(&self) -> Time {
        self.wall + self.started.elapsed()
    }
}
