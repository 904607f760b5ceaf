use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;
use std::thread::{self, Thread};
use std::time::Duration;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::consumer::{BaseConsumer, Consumer, ConsumerContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};

use super::check;

/// A handle to one of a client's queues.
pub struct ClientQueue {
    pub(super) raw: *mut rd_kafka_queue_t,
    pub(super) client: *mut rd_kafka_t,
    /// Boxed, because librdkafka holds its address.
    waiter: Option<Box<Thread>>,
    _owner: Arc<dyn Send + Sync>,
}

// SAFETY: librdkafka's queues and clients may be used from any thread.
unsafe impl Send for ClientQueue {}
// SAFETY: as above.
unsafe impl Sync for ClientQueue {}

impl ClientQueue {
    /// A new, empty queue.
    pub fn new<C: ConsumerContext + 'static>(consumer: &Arc<BaseConsumer<C>>) -> Self {
        let client = consumer.client().native_ptr();
        // SAFETY: the client is alive.
        let raw = unsafe { rd_kafka_queue_new(client) };
        Self { raw, client, waiter: None, _owner: consumer.clone() }
    }

    /// The queue that the consumer's `poll` serves.
    pub fn of_consumer<C: ConsumerContext + 'static>(consumer: &Arc<BaseConsumer<C>>) -> Self {
        let client = consumer.client().native_ptr();
        // SAFETY: the client is alive. The first call gives null if it has no group.
        let raw = unsafe {
            let group = rd_kafka_queue_get_consumer(client);
            if group.is_null() { rd_kafka_queue_get_main(client) } else { group }
        };
        Self { raw, client, waiter: None, _owner: consumer.clone() }
    }

    /// The queue that the producer's `poll` serves.
    pub fn of_producer<C: ProducerContext + 'static>(producer: &Arc<BaseProducer<C>>) -> Self {
        let client = producer.client().native_ptr();
        // SAFETY: the client is alive.
        let raw = unsafe { rd_kafka_queue_get_main(client) };
        Self { raw, client, waiter: None, _owner: producer.clone() }
    }

    /// Unparks the calling thread whenever the queue stops being empty. So the thread must empty it before it parks.
    pub fn wake_this_thread(&mut self) {
        unsafe extern "C" fn wake(_: *mut rd_kafka_t, waiter: *mut c_void) {
            // SAFETY: it is the boxed thread below, which lives until the callback is replaced or removed.
            unsafe { &*waiter.cast::<Thread>() }.unpark();
        }
        let old = self.waiter.replace(Box::new(thread::current()));
        let waiter = self.waiter.as_deref().map_or(ptr::null(), ptr::from_ref);
        // SAFETY: the queue is alive. Callbacks run and change under its lock, so the old one is not running after this.
        unsafe { rd_kafka_queue_cb_event_enable(self.raw, Some(wake), waiter.cast_mut().cast()) };
        drop(old);
    }

    pub fn len(&self) -> usize {
        // SAFETY: the queue is alive.
        unsafe { rd_kafka_queue_length(self.raw) }
    }

    pub fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// Starts a commit whose answer comes to this queue. Unlike the crate's, it can be given up.
    pub fn begin_commit(&self, offsets: &TopicPartitionList) -> Result<(), RDKafkaErrorCode> {
        // SAFETY: the client, list and queue are alive, and the list is copied.
        check(unsafe {
            rd_kafka_commit_queue(self.client, offsets.ptr(), self.raw, None, ptr::null_mut())
        })
    }

    /// The answer to a commit, if it comes in time: an error if any partition has one.
    pub fn await_commit(&self, wait: Duration) -> Option<Result<(), RDKafkaErrorCode>> {
        let wait_ms = wait.as_millis().try_into().unwrap_or(i32::MAX);
        // SAFETY: the queue is alive. The list belongs to the event, which is destroyed once, after its last use.
        unsafe {
            let event = rd_kafka_queue_poll(self.raw, wait_ms);
            if event.is_null() {
                return None;
            }
            let mut outcome = check(rd_kafka_event_error(event));
            if let Some(list) = rd_kafka_event_topic_partition_list(event).as_ref() {
                for index in 0..list.cnt {
                    outcome = outcome.and(check((*list.elems.offset(index as isize)).err));
                }
            }
            rd_kafka_event_destroy(event);
            Some(outcome)
        }
    }
}

impl Drop for ClientQueue {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and the callback is removed before the thread that it points to is freed.
        unsafe {
            if self.waiter.is_some() {
                rd_kafka_queue_cb_event_enable(self.raw, None, ptr::null_mut());
            }
            rd_kafka_queue_destroy(self.raw);
        }
    }
}
