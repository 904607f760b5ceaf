use std::sync::Arc;

use rdkafka::TopicPartitionList;
use rdkafka::bindings::*;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};

/// Keeps a producer from sending to some partitions until it is dropped. They still take records.
pub struct Pause {
    /// It refers to the client, so it is dropped first.
    partitions: TopicPartitionList,
    client: *mut rd_kafka_t,
    _owner: Arc<dyn Send + Sync>,
}

// SAFETY: librdkafka's clients may be used from any thread.
unsafe impl Send for Pause {}

impl Pause {
    pub fn new<C: ProducerContext + 'static>(
        producer: &Arc<BaseProducer<C>>,
        partitions: TopicPartitionList,
    ) -> Self {
        let client = producer.client().native_ptr();
        // SAFETY: the client and the list are alive.
        unsafe { rd_kafka_pause_partitions(client, partitions.ptr()) };
        Self { partitions, client, _owner: producer.clone() }
    }
}

impl Drop for Pause {
    fn drop(&mut self) {
        // A purge of nothing wakes every broker's thread. A flush would leave out those that have yet to connect, and
        // they would seldom look at their partitions before the next pause.
        // SAFETY: the client and the list are alive.
        unsafe {
            rd_kafka_resume_partitions(self.client, self.partitions.ptr());
            rd_kafka_purge(self.client, RD_KAFKA_PURGE_F_NON_BLOCKING);
        }
    }
}
