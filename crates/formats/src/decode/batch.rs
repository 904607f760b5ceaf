//! Gathers decoded records into one [`Records`].

use std::convert::Infallible;

use polybolt_connector::Events;
use polybolt_core::plan::{Pick, SourceSpec};
use polybolt_core::value::Tuples;
use polybolt_core::{Origin, Position, Records, SourceEvent, Time, Undecodable};

use super::tracking::Tracker;
use super::{DecodeError, Decoder};
use crate::Format;
use crate::error::FormatError;
use crate::reader::ReadError;
use crate::record::Record;
use crate::settings::Decoding;

/// A batch is full at this many records, skipped ones included.
pub const BATCH_RECORDS: usize = 2048;
/// A batch is full at this size, before or after decoding.
pub const BATCH_BYTES: usize = 512 << 10;

pub struct Batcher {
    decoder: Decoder,
    tracker: Tracker,
    keeps_raws: bool,
    reads_headers: bool,
    skips_undecodable: bool,
    records: Records,
    received_ms: i64,
    count: usize,
    bytes: usize,
    /// The sizes of the last batch, which the next is likely to repeat.
    room: Room,
}

#[derive(Default, Clone, Copy)]
struct Room {
    count: usize,
    tuple_bytes: usize,
    raw_bytes: usize,
}

impl Batcher {
    pub fn new(source: &SourceSpec, decoding: &Decoding) -> Self {
        Self {
            decoder: Decoder::new(source, decoding),
            tracker: Tracker::new(source),
            keeps_raws: source.dead_letters.is_some(),
            reads_headers: source.picks.contains(&Pick::Headers)
                || [&decoding.formats.key, &decoding.formats.value].into_iter().any(may_use_header),
            skips_undecodable: decoding.skip_undecodable,
            records: Records::default(),
            received_ms: 0,
            count: 0,
            bytes: 0,
            room: Room::default(),
        }
    }

    /// If not, a source may leave them out of its records.
    pub fn needs_headers(&self) -> bool {
        self.keeps_raws || self.reads_headers || self.tracker.needs_headers()
    }

    /// Whether a schema registry has yet to answer. No record may be added meanwhile.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.decoder.opens && (self.decoder.key.is_waiting() || self.decoder.value.is_waiting())
    }

    /// Deals with schema registries, without blocking. The calling thread is unparked when one has news.
    pub fn attend(&mut self, events: &Events<SourceEvent>) -> Result<(), FormatError> {
        self.decoder.readers().try_for_each(|reader| reader.attend(events))
    }

    pub fn begin(&mut self, received_at: Time) {
        let Room { count, tuple_bytes, raw_bytes } = self.room;
        let roomy = |bytes: usize| (bytes + bytes / 8).min(2 * BATCH_BYTES);
        let raw_count = if self.keeps_raws { count } else { 0 };
        self.records = Records {
            received_at,
            tuples: Tuples::with_capacity(count, roomy(tuple_bytes)),
            origins: Vec::with_capacity(count),
            raws: Tuples::with_capacity(raw_count, roomy(raw_bytes)),
            ..Records::default()
        };
        (self.received_ms, self.count, self.bytes) = (received_at.epoch_ms(), 0, 0);
    }

    pub fn received_ms(&self) -> i64 {
        self.received_ms
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.count >= BATCH_RECORDS || self.bytes.max(self.records.tuples.size()) >= BATCH_BYTES
    }

    /// `origin` is where the source found the record: in a redrive, the place of its letter.
    ///
    /// If it leaves the batcher [waiting](Self::is_waiting), the record was not added, and must be offered again.
    #[inline]
    pub fn add(&mut self, origin: Origin, record: &Record<'_>) {
        self.count += 1;
        self.bytes += record.size();
        match self.decode(record) {
            Ok(true) => {
                self.records.origins.push(origin);
                self.tracker.add(record, &mut self.records);
                if self.keeps_raws {
                    let Ok(()) = self.records.raws.try_push(|out| {
                        record.pack(out);
                        Ok::<_, Infallible>(())
                    });
                }
            }
            Err(DecodeError::Schema(_, ReadError::Waiting)) => {}
            Err(error) if !self.skips_undecodable => {
                let mut raw = Vec::new();
                record.pack(&mut raw);
                let error = error.to_string();
                self.records.undecodable.push(Undecodable { origin, raw, error });
            }
            Ok(false) | Err(_) => self.records.skipped += 1,
        }
    }

    /// Counts a record that is left out on purpose.
    pub fn skip(&mut self) {
        self.pass();
        self.records.skipped += 1;
    }

    /// Notes work spent on something that is none of this spout's records.
    pub fn pass(&mut self) {
        self.count += 1;
    }

    #[inline]
    fn decode(&mut self, record: &Record<'_>) -> Result<bool, DecodeError> {
        let admitted = self.decoder.admits(record, self.received_ms)?;
        if admitted {
            let event_time = self.decoder.event_time(record)?;
            self.records
                .tuples
                .try_push(|out| self.decoder.write(record, self.received_ms, out))?;
            self.records.event_times.extend(event_time);
        }
        Ok(admitted)
    }

    pub fn finish(&mut self, positions: Vec<Position>) -> Records {
        let mut records = std::mem::take(&mut self.records);
        let used = Room {
            count: records.tuples.len(),
            tuple_bytes: records.tuples.size(),
            raw_bytes: records.raws.size(),
        };
        // The engine may hold a batch for long, so it must not pin much more than it counts.
        if used.tuple_bytes < self.room.tuple_bytes / 2 || used.raw_bytes < self.room.raw_bytes / 2
        {
            records = records.clone();
        }
        if used.count > 0 {
            self.room = used;
        }
        Records { positions, ..records }
    }
}

fn may_use_header(format: &Format) -> bool {
    matches!(format, Format::Schema(format) if format.framing.is_confluent())
}
