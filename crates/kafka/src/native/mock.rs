use std::ffi::CStr;

use rdkafka::ClientConfig;
use rdkafka::bindings::*;
use rdkafka::client::{Client, DefaultClientContext};
use rdkafka::error::RDKafkaErrorCode;
use rdkafka::types::RDKafkaType;

use super::{check, topic_name};

const BROKER_ID: i32 = 1;

/// librdkafka's mock cluster, with one broker on loopback. The crate's own makes each group wait 3 s to form.
pub struct MockBroker {
    cluster: *mut rd_kafka_mock_cluster_t,
    _owner: Client,
}

// SAFETY: the cluster has a thread of its own, to which each call below posts a request or takes its lock.
unsafe impl Send for MockBroker {}
// SAFETY: as above.
unsafe impl Sync for MockBroker {}

impl MockBroker {
    pub fn start() -> Result<Self, RDKafkaErrorCode> {
        let (config, kind) = (ClientConfig::new(), RDKafkaType::RD_KAFKA_PRODUCER);
        let owner = config
            .create_native_config()
            .and_then(|native| Client::new(&config, native, kind, DefaultClientContext))
            .map_err(|_| RDKafkaErrorCode::CriticalSystemResource)?;
        // SAFETY: the client is alive, and outlives the cluster.
        let cluster = unsafe { rd_kafka_mock_cluster_new(owner.native_ptr(), 1) };
        if cluster.is_null() {
            return Err(RDKafkaErrorCode::CriticalSystemResource);
        }
        // SAFETY: the cluster is alive.
        unsafe { rd_kafka_mock_group_initial_rebalance_delay_ms(cluster, 0) };
        // SAFETY: as above. With no controller, an admin request would wait for ever instead of being refused.
        unsafe { rd_kafka_mock_set_controller_id(cluster, BROKER_ID) };
        Ok(Self { cluster, _owner: owner })
    }

    pub fn address(&self) -> String {
        // SAFETY: the cluster owns this C string.
        let address = unsafe { CStr::from_ptr(rd_kafka_mock_cluster_bootstraps(self.cluster)) };
        address.to_string_lossy().into_owned()
    }

    pub fn create_topic(&self, topic: &str, partitions: i32) -> Result<(), RDKafkaErrorCode> {
        let name = topic_name(topic)?;
        // SAFETY: the cluster is alive, and the name is copied.
        check(unsafe { rd_kafka_mock_topic_create(self.cluster, name.as_ptr(), partitions, 1) })
    }

    #[cfg(test)]
    pub fn delay_answers(&self, delay: std::time::Duration) {
        // SAFETY: the cluster is alive.
        unsafe { rd_kafka_mock_broker_set_rtt(self.cluster, BROKER_ID, delay.as_millis() as i32) };
    }

    /// Has the next produce requests answered with these codes, one each.
    #[cfg(test)]
    pub fn answer_produce_requests(&self, codes: &[rdkafka::types::RDKafkaRespErr]) {
        let (key, count) = (rdkafka::types::RDKafkaApiKey::Produce.into(), codes.len());
        // SAFETY: the cluster is alive, and the codes are copied.
        unsafe { rd_kafka_mock_push_request_errors_array(self.cluster, key, count, codes.as_ptr()) }
    }
}

impl Drop for MockBroker {
    fn drop(&mut self) {
        // SAFETY: the cluster is ours, and its client is dropped after it.
        unsafe { rd_kafka_mock_cluster_destroy(self.cluster) };
    }
}
