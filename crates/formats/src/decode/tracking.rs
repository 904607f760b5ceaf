//! What the engine needs of each record for `ordered`, `carry` and relays.

use std::convert::Infallible;

use polybolt_core::plan::{Ordered, Pick, SourceSpec};
use polybolt_core::value::write;
use polybolt_core::{RecordKey, Records, notes};
use twox_hash::XxHash3_64;

use super::put_headers;
use crate::record::Record;

pub struct MetadataWriter {
    hashes_keys: bool,
    takes_notes: bool,
    carry: Vec<(&'static str, Pick)>,
    header_starts: Vec<usize>,
}

impl MetadataWriter {
    pub fn new(source: &SourceSpec, takes_notes: bool) -> Self {
        Self {
            hashes_keys: source.ordered != Ordered::None || source.table.is_some(),
            takes_notes,
            carry: source.carry.clone(),
            header_starts: Vec::new(),
        }
    }

    pub fn needs_headers(&self) -> bool {
        self.carry.iter().any(|(_, pick)| *pick == Pick::Headers)
    }

    /// Adds a record's key hash, its carried fields, and the `notes` on its key and value.
    ///
    /// Keys are compared by their bytes, as in Kafka's partitioner. A hash collision only makes two keys wait for each
    /// other.
    #[inline]
    pub fn add<'n>(
        &mut self,
        record: &Record<'_>,
        notes: impl FnOnce() -> [&'n [u8]; 2],
        records: &mut Records,
    ) {
        if self.hashes_keys {
            let hash = |key| RecordKey::new(XxHash3_64::oneshot(key)).unwrap_or(RecordKey::MAX);
            records.keys.push(record.key.map(hash));
        }
        if self.takes_notes || !self.carry.is_empty() {
            let Ok(()) = records.carried.try_push(|out| {
                self.write_origin(record, notes(), out);
                Ok::<_, Infallible>(())
            });
        }
    }

    fn write_origin(&mut self, record: &Record<'_>, sides: [&[u8]; 2], out: &mut Vec<u8>) {
        let has_notes = sides.iter().any(|side| !side.is_empty());
        if !has_notes && self.carry.is_empty() {
            return;
        }
        write::map(out, self.carry.len() + usize::from(has_notes));
        if has_notes {
            write::text(out, notes::KEY);
            write::list(out, sides.len());
            for side in sides {
                if side.is_empty() { write::nil(out) } else { out.extend_from_slice(side) }
            }
        }
        for (name, pick) in &self.carry {
            write::text(out, name);
            match pick {
                Pick::Topic => write::text(out, record.topic),
                Pick::Partition => write::int(out, record.partition.into()),
                Pick::Offset => write::int(out, record.offset),
                _ => put_headers(out, record.headers, &mut self.header_starts),
            }
        }
    }
}
