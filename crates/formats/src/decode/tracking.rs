//! What the engine needs of each record for `ordered` and `carry`.

use std::convert::Infallible;

use polybolt_core::plan::{Ordered, Pick, SourceSpec};
use polybolt_core::value::write;
use polybolt_core::{RecordKey, Records};
use twox_hash::XxHash3_64;

use super::put_headers;
use crate::record::Record;

pub struct MetadataWriter {
    ordered: bool,
    carry: Vec<(&'static str, Pick)>,
    header_starts: Vec<usize>,
}

impl MetadataWriter {
    pub fn new(source: &SourceSpec) -> Self {
        Self {
            ordered: source.ordered != Ordered::None,
            carry: source.carry.clone(),
            header_starts: Vec::new(),
        }
    }

    pub fn needs_headers(&self) -> bool {
        self.carry.iter().any(|(_, pick)| *pick == Pick::Headers)
    }

    /// Adds a record's key hash and carried fields.
    ///
    /// Keys are compared by their bytes, as in Kafka's partitioner. A hash collision only makes two keys wait for each
    /// other.
    #[inline]
    pub fn add(&mut self, record: &Record<'_>, records: &mut Records) {
        if self.ordered {
            let hash = |key| RecordKey::new(XxHash3_64::oneshot(key)).unwrap_or(RecordKey::MAX);
            records.keys.push(record.key.map(hash));
        }
        if !self.carry.is_empty() {
            let Ok(()) = records.carried.try_push(|out| {
                self.write_origin(record, out);
                Ok::<_, Infallible>(())
            });
        }
    }

    fn write_origin(&mut self, record: &Record<'_>, out: &mut Vec<u8>) {
        write::map(out, self.carry.len());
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
