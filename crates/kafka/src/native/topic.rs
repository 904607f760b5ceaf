use std::ffi::c_void;
use std::ptr;
use std::sync::Arc;

use rdkafka::bindings::*;
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::producer::{BaseProducer, Producer, ProducerContext};
use rdkafka::types::RDKafkaRespErr;

use super::{check, topic_name};

/// Leaves the choice of partition to the partitioner.
pub const ANY_PARTITION: i32 = -1;

/// A record with no headers, and the number by which its delivery report will name it.
#[derive(Debug, Clone, Copy)]
pub struct Outgoing<'a> {
    pub id: usize,
    pub key: Option<&'a [u8]>,
    pub value: Option<&'a [u8]>,
}

/// Hands a producer many records in one call, which looks up the topic and the time once.
pub struct TopicWriter {
    topic: *mut rd_kafka_topic_t,
    _owner: Arc<dyn Send + Sync>,
}

// SAFETY: librdkafka's topics may be used from any thread.
unsafe impl Send for TopicWriter {}

impl TopicWriter {
    pub fn new<C: ProducerContext<DeliveryOpaque = usize> + 'static>(
        producer: &Arc<BaseProducer<C>>,
        topic: &str,
    ) -> Result<Self, RDKafkaErrorCode> {
        let (client, name) = (producer.client().native_ptr(), topic_name(topic)?);
        // SAFETY: the client is alive and the name is copied. No settings means the client's own.
        let topic = unsafe { rd_kafka_topic_new(client, name.as_ptr(), ptr::null_mut()) };
        if topic.is_null() {
            return Err(RDKafkaErrorCode::InvalidTopic);
        }
        Ok(Self { topic, _owner: producer.clone() })
    }

    /// Queues copies of the records. Returns those that were not queued, which get no delivery report.
    pub fn write<'a>(
        &self,
        partition: i32,
        records: impl Iterator<Item = Outgoing<'a>>,
    ) -> Vec<(usize, RDKafkaErrorCode)> {
        let mut messages: Vec<_> = records.map(message).collect();
        for part in messages.chunks_mut(i32::MAX as usize) {
            let (start, count) = (part.as_mut_ptr(), part.len() as i32);
            // SAFETY: the topic is alive, and keys and values are borrowed for this call, which only copies them.
            unsafe {
                rd_kafka_produce_batch(self.topic, partition, RD_KAFKA_MSG_F_COPY, start, count)
            };
        }
        let refusal =
            |sent: &rd_kafka_message_t| Some((sent._private.addr(), check(sent.err).err()?));
        messages.iter().filter_map(refusal).collect()
    }
}

fn message(record: Outgoing<'_>) -> rd_kafka_message_t {
    let parts = |bytes: Option<&[u8]>| match bytes {
        Some(bytes) => (bytes.as_ptr().cast_mut().cast::<c_void>(), bytes.len()),
        None => (ptr::null_mut(), 0),
    };
    let ((key, key_len), (payload, len)) = (parts(record.key), parts(record.value));
    rd_kafka_message_t {
        err: RDKafkaRespErr::RD_KAFKA_RESP_ERR_NO_ERROR,
        rkt: ptr::null_mut(),
        partition: ANY_PARTITION,
        payload,
        len,
        key,
        key_len,
        offset: 0,
        _private: ptr::without_provenance_mut(record.id),
    }
}

impl Drop for TopicWriter {
    fn drop(&mut self) {
        // SAFETY: the handle is ours, and its client is alive.
        unsafe { rd_kafka_topic_destroy(self.topic) };
    }
}
