//! A small sample of the keys that reach a bolt, to tell a hot key from a slow bolt.

use std::collections::VecDeque;

use polybolt_core::value;

use crate::dataflow::Span;

const SAMPLE_SIZE: usize = 512;
const MAX_PER_SPAN: usize = 4;
/// A smaller sample is too noisy to report.
const MIN_SAMPLE_SIZE: usize = 32;

/// The hashes of recent keys.
#[derive(Debug, Default)]
pub struct KeySample {
    hashes: VecDeque<u64>,
    draws: u64,
}

impl KeySample {
    /// Samples a tuple from each stretch of the span. The position is pseudo-random, so that a
    /// periodic pattern of keys cannot bias it.
    pub fn draw(&mut self, span: &Span, fields: &[usize], scratch: &mut Vec<u8>) {
        let range = span.slice.range.clone();
        let stride = span.len().div_ceil(MAX_PER_SPAN).max(1);
        for first in range.clone().step_by(stride) {
            self.draws = self.draws.wrapping_add(0x9e37_79b9_7f4a_7c15);
            let index = first + (self.draws >> 32) as usize % stride.min(range.end - first);
            if self.hashes.len() == SAMPLE_SIZE {
                self.hashes.pop_front();
            }
            self.hashes.push_back(value::key_hash(span.slice.tuples.get(index), fields, scratch));
        }
    }

    /// The commonest hash, and its share.
    pub fn top(&self) -> Option<(u64, f64)> {
        let mut hashes = Vec::from(self.hashes.clone());
        hashes.sort_unstable();
        let top = hashes.chunk_by(|a, b| a == b).max_by_key(|equal| equal.len())?;
        (hashes.len() >= MIN_SAMPLE_SIZE).then(|| (top[0], top.len() as f64 / hashes.len() as f64))
    }
}
