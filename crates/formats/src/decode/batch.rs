//! Gathers decoded records into one [`Records`].

use std::convert::Infallible;
use std::sync::Arc;

use polybolt_connector::Events;
use polybolt_core::plan::{Pick, Plan, SourceSpec};
use polybolt_core::value::Tuples;
use polybolt_core::{Origin, Position, Records, ReturnedTuple, SourceEvent, Time, Undecodable};

use super::Decoder;
use super::error::DecodeError;
use super::tracking::MetadataWriter;
use crate::Format;
use crate::error::FormatError;
use crate::reader::ReadError;
use crate::record::Record;
use crate::settings::Decoding;

/// A batch is full at this many records, skipped ones included.
pub const BATCH_RECORDS: usize = 2048;
/// A batch is full at this size, before or after decoding.
pub const BATCH_BYTES: usize = 512 << 10;

/// Decodes and filters one spout's records, and gathers their tuples into batches.
///
/// For each batch, call [`begin`](Self::begin), then [`add`](Self::add) until it [is full](Self::is_full), then
/// [`finish`](Self::finish).
pub struct Batcher {
    plan: Arc<Plan>,
    decoder: Decoder,
    metadata: MetadataWriter,
    keeps_raws: bool,
    is_table: bool,
    deletes_misses: bool,
    reads_headers: bool,
    skips_undecodable: bool,
    records: Records,
    received_ms: i64,
    count: usize,
    bytes: usize,
    /// The sizes of the last batch, which the next is likely to repeat.
    last_sizes: BatchSizes,
}

#[derive(Default, Clone, Copy)]
struct BatchSizes {
    count: usize,
    tuple_bytes: usize,
    raw_bytes: usize,
}

impl Batcher {
    /// A batcher for the plan's spout with these settings. No registry is contacted yet.
    pub fn new(plan: &Arc<Plan>, source: &SourceSpec, decoding: &Decoding) -> Self {
        let mut decoder = Decoder::new(source, decoding);
        let takes_notes = decoder.readers().any(|reader| reader.is_relayed());
        Self {
            plan: Arc::clone(plan),
            decoder,
            metadata: MetadataWriter::new(source, takes_notes),
            is_table: source.table.is_some(),
            deletes_misses: decoding.deletes_misses,
            keeps_raws: source.dead_letters.is_some(),
            reads_headers: source
                .picks
                .iter()
                .any(|it| matches!(it, Pick::Headers | Pick::HeaderList))
                || decoding.formats.debezium
                || [&decoding.formats.key, &decoding.formats.value].into_iter().any(may_use_header),
            skips_undecodable: decoding.skip_undecodable,
            records: Records::default(),
            received_ms: 0,
            count: 0,
            bytes: 0,
            last_sizes: BatchSizes::default(),
        }
    }

    /// Whether anything reads the records' headers. If not, a source may leave them out.
    pub fn needs_headers(&self) -> bool {
        self.keeps_raws || self.reads_headers || self.metadata.needs_headers()
    }

    /// Whether a schema registry has yet to answer. No record may be added meanwhile.
    #[inline]
    pub fn is_waiting(&self) -> bool {
        self.decoder.needs_parsing
            && (self.decoder.key.is_waiting() || self.decoder.value.is_waiting())
    }

    /// Starts requests to schema registries and handles their responses, without blocking. The calling thread is
    /// unparked when a response arrives.
    pub fn poll_registry(&mut self, events: &Events<SourceEvent>) -> Result<(), FormatError> {
        for reader in self.decoder.readers() {
            reader.poll_registry(events)?;
        }
        Ok(())
    }

    /// Starts an empty batch, whose records were received at this time.
    pub fn begin(&mut self, received_at: Time) {
        let BatchSizes { count, tuple_bytes, raw_bytes } = self.last_sizes;
        let with_headroom = |bytes: usize| (bytes + bytes / 8).min(2 * BATCH_BYTES);
        let raw_count = if self.keeps_raws { count } else { 0 };
        self.records = Records {
            received_at,
            tuples: Tuples::with_capacity(count, with_headroom(tuple_bytes)),
            origins: Vec::with_capacity(count),
            raws: Tuples::with_capacity(raw_count, with_headroom(raw_bytes)),
            ..Records::default()
        };
        self.received_ms = received_at.epoch_ms();
        self.count = 0;
        self.bytes = 0;
    }

    /// When the batch's records were received, in epoch milliseconds.
    pub fn received_ms(&self) -> i64 {
        self.received_ms
    }

    /// Whether the batch has reached [`BATCH_RECORDS`] or [`BATCH_BYTES`].
    #[inline]
    pub fn is_full(&self) -> bool {
        self.count >= BATCH_RECORDS || self.bytes.max(self.records.tuples.size()) >= BATCH_BYTES
    }

    /// Decodes a record into the batch. `origin` is where the source found it: in a redrive, the position of its dead
    /// letter.
    ///
    /// If it leaves the batcher [waiting](Self::is_waiting), the record was not added, and must be offered again.
    #[inline]
    pub fn add(&mut self, origin: Origin, record: &Record<'_>) {
        self.count += 1;
        self.bytes += record.size();
        match self.decode(record) {
            Ok(true) => {
                self.records.origins.push(origin);
                self.metadata.add(record, || self.decoder.notes(record), &mut self.records);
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

    /// The plan that a dead letter's tuple must fit.
    pub(crate) fn plan(&self) -> &Plan {
        &self.plan
    }

    /// Adds the tuple of a dead letter.
    pub(crate) fn add_returned(&mut self, tuple: ReturnedTuple) {
        self.count += 1;
        self.bytes += tuple.record.len();
        self.records.returned.push(tuple);
    }

    /// Counts a record that is left out on purpose.
    pub fn skip(&mut self) {
        self.pass();
        self.records.skipped += 1;
    }

    /// Counts something that is not one of this spout's records, so that the batch still fills up.
    pub fn pass(&mut self) {
        self.count += 1;
    }

    #[inline]
    fn decode(&mut self, record: &Record<'_>) -> Result<bool, DecodeError> {
        let admitted = self.decoder.admits(record, self.received_ms)?;
        let deletes = !admitted
            && self.deletes_misses
            && self.decoder.admits_key(record, self.received_ms)?;
        if admitted || deletes {
            let is_tombstone = deletes || (self.is_table && record.value.is_none());
            let event_time = match self.decoder.event_time(record) {
                Err(_) if is_tombstone => Some(record.timestamp_ms),
                found => found?,
            };
            self.records
                .tuples
                .try_push(|out| self.decoder.write(record, self.received_ms, out))?;
            if let Some(event_time) = event_time {
                self.records.event_times.push(event_time);
            }
            if is_tombstone {
                self.records.tombstones.push(self.records.origins.len());
            }
        }
        Ok(admitted || deletes)
    }

    /// Takes the batch. `positions` says how far the source has read.
    pub fn finish(&mut self, positions: Vec<Position>) -> Records {
        let mut records = std::mem::take(&mut self.records);
        let used = BatchSizes {
            count: records.tuples.len(),
            tuple_bytes: records.tuples.size(),
            raw_bytes: records.raws.size(),
        };
        // The engine may hold a batch for a long time. Cloning sheds spare capacity, which its memory limits do not
        // count.
        if used.tuple_bytes < self.last_sizes.tuple_bytes / 2
            || used.raw_bytes < self.last_sizes.raw_bytes / 2
        {
            records = records.clone();
        }
        if used.count > 0 {
            self.last_sizes = used;
        }
        Records { positions, ..records }
    }
}

fn may_use_header(format: &Format) -> bool {
    matches!(format, Format::Schema(format) if format.framing.is_confluent())
}
