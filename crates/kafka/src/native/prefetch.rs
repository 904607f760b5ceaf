//! Measuring what a consumer has fetched ahead, and limiting it while the consumer runs.

use std::collections::VecDeque;
use std::ffi::{CStr, CString};

use rdkafka::bindings::*;

use super::{ClientQueue, Message};

/// About what librdkafka allocates for a record, besides its content.
const RECORD_OVERHEAD: usize = 256;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PrefetchLimits {
    /// `fetch.max.bytes`
    pub fetch_bytes: u64,
    /// `queued.min.messages`
    pub queued_records: u64,
}

/// The memory that records took while they waited, measured as they leave the queue.
///
/// A backlog is all that the queue held when the last one had been taken. A partition's share of a fetch arrives at
/// once, so it lies within one backlog.
#[derive(Debug, Default)]
pub struct Backlogs {
    /// How many have been taken whole.
    pub count: u32,
    pub largest_bytes: u64,
    /// The average size of the latest records, or 0 before the first.
    pub record_bytes: u64,
    /// Of the present backlog: the messages that still wait, and the bytes of those taken.
    left: usize,
    bytes: u64,
}

impl Backlogs {
    /// How many messages to take next, so as not to pass the end of the backlog.
    pub(super) fn next_take(&mut self, queue: &ClientQueue, most: usize) -> usize {
        if self.left == 0 {
            (self.left, self.bytes) = (queue.len(), 0);
        }
        self.left.min(most)
    }

    pub(super) fn note(&mut self, asked: usize, taken: &VecDeque<Message>) {
        let size = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        let mut records = taken.iter().filter(|message| message.error().is_none()).peekable();
        // Headers are slow to parse, so the first record's stand for all.
        let mut extra = RECORD_OVERHEAD;
        if let Some(first) = records.peek() {
            first.each_header(|name, value| extra += name.count_bytes() + size(value));
        }
        let (count, bytes) = records.fold((0, 0), |(count, bytes), record| {
            (count + 1, bytes + (size(record.key()) + size(record.value()) + extra) as u64)
        });
        self.record_bytes = bytes.checked_div(count).unwrap_or(self.record_bytes);
        self.bytes += bytes;
        self.largest_bytes = self.largest_bytes.max(self.bytes);
        // The queue also counts what it drops: transaction markers, and records of revoked partitions.
        self.left = if taken.len() < asked { 0 } else { self.left - asked };
        self.count += u32::from(self.left == 0 && self.bytes > 0);
    }
}

impl ClientQueue {
    /// librdkafka has no call for this, but reads both properties anew for each fetch.
    pub(super) fn limit_prefetch(&self, limits: PrefetchLimits) {
        self.set_number(c"fetch.max.bytes", limits.fetch_bytes);
        self.set_number(c"queued.min.messages", limits.queued_records);
    }

    fn set_number(&self, name: &CStr, number: u64) {
        let (value, mut why) = (CString::new(number.to_string()).unwrap_or_default(), [0; 128]);
        // SAFETY: the client is alive. librdkafka calls its properties read-only, since it reads them with no lock. But
        // to set a number frees nothing: it stores one aligned `int`, and either value is right for a fetch meanwhile.
        let outcome = unsafe {
            let properties = rd_kafka_conf(self.client).cast_mut();
            rd_kafka_conf_set(
                properties,
                name.as_ptr(),
                value.as_ptr(),
                why.as_mut_ptr(),
                why.len(),
            )
        };
        debug_assert_eq!(outcome, rd_kafka_conf_res_t::RD_KAFKA_CONF_OK);
    }
}
