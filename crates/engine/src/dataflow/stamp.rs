//! What a tuple carries of event time.

use polybolt_core::RecordKey;

use crate::time::TIME_LIMIT;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Stamp {
    /// In epoch milliseconds.
    pub time: i64,
    /// That of its record's partition, from just before the record.
    pub watermark: i64,
    /// For a table: a hash of the record's key, or 0. The lowest bit marks a tombstone.
    record: u64,
}

impl Stamp {
    pub const BYTES: usize = 24;
    const TOMBSTONE: u64 = 1;

    /// A stamp that makes no tuple late.
    #[inline]
    pub fn at(time: i64) -> Self {
        Self { time: time.clamp(-TIME_LIMIT, TIME_LIMIT), watermark: i64::MIN, record: 0 }
    }

    #[inline]
    pub fn with_key(self, key: Option<RecordKey>) -> Self {
        Self { record: key.map_or(0, |key| (key.get() & !Self::TOMBSTONE).max(2)), ..self }
    }

    /// For a tuple that replaces no row that its record's key has written.
    #[inline]
    pub fn without_key(self) -> Self {
        Self { record: 0, ..self }
    }

    pub fn as_tombstone(self) -> Self {
        Self { record: self.record | Self::TOMBSTONE, ..self }
    }

    pub fn is_tombstone(self) -> bool {
        self.record & Self::TOMBSTONE != 0
    }

    /// What tells its record's key from others, or 0 if there is no key.
    pub fn record_key(self) -> u64 {
        self.record & !Self::TOMBSTONE
    }

    #[inline]
    pub fn to_bytes(self) -> [[u8; 8]; 3] {
        [self.time.to_le_bytes(), self.watermark.to_le_bytes(), self.record.to_le_bytes()]
    }

    #[inline]
    pub fn from_bytes(bytes: &[u8; Self::BYTES]) -> Self {
        let part = |at: usize| u64::from_le_bytes(bytes.as_chunks().0[at]);
        Self { time: part(0).cast_signed(), watermark: part(1).cast_signed(), record: part(2) }
    }
}
