//! The tuples of the simulation.

use polybolt_core::value::{self, write};

/// A record's number, and a hash of the path that this tuple has taken.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Tuple {
    pub record: u64,
    pub path: u64,
    pub attempt: u64,
}

impl Tuple {
    pub fn encode(self) -> Vec<u8> {
        let mut bytes = Vec::new();
        write::list(&mut bytes, 3);
        for number in [self.record, self.path, self.attempt] {
            write::uint(&mut bytes, number);
        }
        bytes
    }

    /// Padding reads as zeroes.
    pub fn decode(bytes: &[u8]) -> Self {
        let mut numbers =
            value::fields(bytes).map(|mut field| rmp::decode::read_int(&mut field).unwrap_or(0));
        let mut next = || numbers.next().unwrap_or(0);
        Self { record: next(), path: next(), attempt: next() }
    }

    pub fn step(self, by: u64) -> Self {
        Self { path: self.path * 1009 + by + 1, ..self }
    }
}
