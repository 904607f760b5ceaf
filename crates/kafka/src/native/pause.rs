use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};

/// Partitions are named this many at a time, until one is unknown.
const PAGE: i32 = 16;

/// Pauses or resumes every partition of these topics that a producer knows. A paused partition still takes records.
pub fn set_paused<'a, C: ProducerContext>(
    producer: &BaseProducer<C>,
    topics: impl Iterator<Item = &'a str>,
    is_paused: bool,
) {
    let client = producer.client().native_ptr();
    let set = if is_paused { rd_kafka_pause_partitions } else { rd_kafka_resume_partitions };
    for topic in topics {
        for first in (0..).step_by(PAGE as usize) {
            let mut list = TopicPartitionList::new();
            list.add_partition_range(topic, first, first + PAGE - 1);
            // SAFETY: the client and the list are alive, and the list is dropped first.
            unsafe { set(client, list.ptr()) };
            if list.elements().iter().any(|entry| entry.error().is_err()) {
                break;
            }
        }
    }
    if !is_paused {
        // SAFETY: the client is alive. With no timeout, a flush only wakes its brokers' threads.
        unsafe { rd_kafka_flush(client, 0) };
    }
}
