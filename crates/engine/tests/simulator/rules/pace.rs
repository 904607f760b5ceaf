//! What one engine may cost: its wakes and its memory.

use std::time::Duration;

use super::{Rule, Verdict};
use crate::ms;

/// A queue's limit plus one read, with room to spare. A flood is three times this.
const MAX_BYTES: usize = 8 << 20;
/// In a second: steps that nothing caused and that did nothing.
const MAX_IDLE_STEPS: usize = 500;
const MAX_STEPS_IN_AN_INSTANT: usize = 10_000;

#[derive(Debug, Default)]
pub struct Pace {
    /// Each count, and since when it runs.
    idle: (Duration, usize),
    instant: (Duration, usize),
    pub most_bytes: usize,
}

impl Pace {
    pub fn has_begun(&self) -> bool {
        self.instant.1 > 0
    }

    /// Notes a step, after which the engine holds this many bytes.
    pub fn step(&mut self, is_idle: bool, bytes: usize, verdict: &mut Verdict) {
        let now = verdict.now;
        if now >= self.idle.0 + ms(1000) {
            self.idle = (now, 0);
        }
        if now > self.instant.0 {
            self.instant = (now, 0);
        }
        self.idle.1 += usize::from(is_idle);
        self.instant.1 += 1;
        let (idle, instant) = (self.idle.1, self.instant.1);
        let is_calm = idle <= MAX_IDLE_STEPS && instant <= MAX_STEPS_IN_AN_INSTANT;
        verdict.require(is_calm, Rule::NoSpin, || {
            format!("a host took {idle} idle steps in a second, and {instant} steps in no time")
        });
        self.most_bytes = self.most_bytes.max(bytes);
        verdict
            .require(bytes <= MAX_BYTES, Rule::MemoryIsBounded, || format!("{bytes} bytes held"));
    }
}
