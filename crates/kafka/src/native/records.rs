//! One queue for the records of all of a consumer's partitions, read in batches.
//!
//! A batch read of the consumer's own queue would swallow its rebalances. With the records apart, that queue
//! can also be served while the records wait, so back-pressure needs no pause.

use std::collections::VecDeque;
use std::ffi::{CStr, c_void};
use std::ptr::{self, NonNull};

use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;

use super::lists::known_epoch;
use super::{Backlogs, ClientQueue, PrefetchLimits, check, topic_name};

/// How many messages one call takes: enough to spread its cost, and few enough to stay in the cache.
const TAKE: usize = 256;

pub struct RecordQueue {
    // Messages come first, to be dropped before the queue lets the client go.
    current: Option<Message>,
    taken: VecDeque<Message>,
    queue: ClientQueue,
    pub backlogs: Backlogs,
}

impl RecordQueue {
    /// Wakes the calling thread when records arrive.
    pub fn new(mut queue: ClientQueue) -> Self {
        queue.wake_this_thread();
        Self {
            current: None,
            taken: VecDeque::with_capacity(TAKE),
            queue,
            backlogs: Backlogs::default(),
        }
    }

    /// Sends a partition's records here, until it is unassigned. Call it before assigning.
    pub fn attach(&self, topic: &str, partition: i32) -> Result<(), RDKafkaErrorCode> {
        let topic = topic_name(topic)?;
        // SAFETY: the client and our queue are alive. The forwarding outlasts the handle, which is ours to destroy.
        unsafe {
            let source = rd_kafka_queue_get_partition(self.queue.client, topic.as_ptr(), partition);
            if source.is_null() {
                return Err(RDKafkaErrorCode::UnknownPartition);
            }
            rd_kafka_queue_forward(source, self.queue.raw);
            rd_kafka_queue_destroy(source);
        }
        Ok(())
    }

    /// A partition's end as of the last fetch from it.
    pub fn high_watermark(&self, topic: &str, partition: i32) -> Option<i64> {
        let (topic, mut low, mut high) = (topic_name(topic).ok()?, 0, 0);
        // SAFETY: the client is alive, and the call keeps none of the pointers.
        let found = unsafe {
            let client = self.queue.client;
            rd_kafka_get_watermark_offsets(client, topic.as_ptr(), partition, &mut low, &mut high)
        };
        (check(found).is_ok() && high >= 0).then_some(high)
    }

    /// Limits the consumer's next fetches.
    pub fn limit(&self, limits: PrefetchLimits) {
        self.queue.limit_prefetch(limits);
    }

    pub fn len(&self) -> usize {
        self.taken.len() + self.queue.len()
    }

    pub fn is_empty(&self) -> bool {
        self.taken.is_empty() && self.queue.is_empty()
    }

    /// The next message, if one is waiting.
    #[inline]
    pub fn advance(&mut self) -> Option<&Message> {
        if self.taken.is_empty() {
            self.take();
        }
        self.current = self.taken.pop_front();
        self.current.as_ref()
    }

    /// Makes the last message the next one again.
    pub fn put_back(&mut self) {
        if let Some(message) = self.current.take() {
            self.taken.push_front(message);
        }
    }

    /// Filters the messages that have been taken from librdkafka. It drops the rest itself once their partition is
    /// unassigned.
    pub fn retain(&mut self, keep: impl FnMut(&Message) -> bool) {
        self.taken.retain(keep);
    }

    fn take(&mut self) {
        let asked = self.backlogs.next_take(&self.queue, TAKE);
        if asked == 0 {
            return;
        }
        let mut messages = [ptr::null_mut(); TAKE];
        // SAFETY: the array has room for `TAKE`, and `&mut self` rules out a second batch read at the same time.
        let count = unsafe {
            rd_kafka_consume_batch_queue(self.queue.raw, 0, messages.as_mut_ptr(), asked)
        };
        let taken = messages.into_iter().take(count.try_into().unwrap_or(0));
        self.taken.extend(taken.filter_map(NonNull::new).map(Message));
        self.backlogs.note(asked, &self.taken);
    }
}

/// A record, or an event of its partition such as its end. Callers only ever borrow it.
pub struct Message(NonNull<rd_kafka_message_t>);

impl Message {
    #[inline]
    fn fields(&self) -> &rd_kafka_message_t {
        // SAFETY: the message is ours until dropped.
        unsafe { self.0.as_ref() }
    }

    /// The error code, if this is an event and not a record. Its value is then the explanation.
    #[inline]
    pub fn error(&self) -> Option<RDKafkaErrorCode> {
        check(self.fields().err).err()
    }

    /// Equal for messages of one partition, and cheaper than its name.
    #[inline]
    pub fn partition_identity(&self) -> (usize, i32) {
        (self.fields().rkt.addr(), self.partition())
    }

    pub fn topic(&self) -> &str {
        let topic = self.fields().rkt;
        if topic.is_null() {
            return "";
        }
        // SAFETY: the message holds a reference to its topic, whose name is a C string.
        unsafe { CStr::from_ptr(rd_kafka_topic_name(topic)) }.to_str().unwrap_or_default()
    }

    #[inline]
    pub fn partition(&self) -> i32 {
        self.fields().partition
    }

    #[inline]
    pub fn offset(&self) -> i64 {
        self.fields().offset
    }

    /// The epoch of the leader that wrote a record. An event has none to ask for.
    #[inline]
    pub fn leader_epoch(&self) -> Option<i32> {
        // SAFETY: the message is alive.
        known_epoch(unsafe { rd_kafka_message_leader_epoch(self.0.as_ptr()) })
    }

    #[inline]
    pub fn timestamp_ms(&self) -> Option<i64> {
        // SAFETY: the message is alive, and the timestamp's type need not be asked for.
        let time = unsafe { rd_kafka_message_timestamp(self.0.as_ptr(), ptr::null_mut()) };
        (time != -1).then_some(time)
    }

    #[inline]
    pub fn key(&self) -> Option<&[u8]> {
        // SAFETY: the message owns that many bytes.
        unsafe { bytes(self.fields().key, self.fields().key_len) }
    }

    #[inline]
    pub fn value(&self) -> Option<&[u8]> {
        // SAFETY: the message owns that many bytes.
        unsafe { bytes(self.fields().payload, self.fields().len) }
    }

    pub fn each_header(&self, mut visit: impl FnMut(&CStr, Option<&[u8]>)) {
        let mut headers = ptr::null_mut();
        // SAFETY: the message owns its headers and all that they point to, and pointers are read only after success.
        unsafe {
            if check(rd_kafka_message_headers(self.0.as_ptr(), &mut headers)).is_err() {
                return;
            }
            for index in 0.. {
                let (mut name, mut value, mut size) = (ptr::null(), ptr::null(), 0);
                let got = rd_kafka_header_get_all(headers, index, &mut name, &mut value, &mut size);
                if check(got).is_err() {
                    return;
                }
                visit(CStr::from_ptr(name), bytes(value, size));
            }
        }
    }
}

impl Drop for Message {
    #[inline]
    fn drop(&mut self) {
        // SAFETY: the message is ours, and its client is alive.
        unsafe { rd_kafka_message_destroy(self.0.as_ptr()) };
    }
}

/// # Safety
/// `start` is null, or points to `length` bytes that stay unchanged for `'a`.
#[inline]
pub(super) unsafe fn bytes<'a>(start: *const c_void, length: usize) -> Option<&'a [u8]> {
    // SAFETY: as the caller promises.
    (!start.is_null()).then(|| unsafe { std::slice::from_raw_parts(start.cast(), length) })
}
