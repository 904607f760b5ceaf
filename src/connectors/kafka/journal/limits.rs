//! What a topic takes. One record that the broker refuses ends the whole transaction, so records are tried here first.

use std::time::Duration;

use rdkafka::error::RDKafkaErrorCode as Code;

use crate::connectors::error::Result;
use crate::connectors::kafka::member::Member;
use crate::connectors::kafka::native::{Outgoing, Queue};
use crate::connectors::kafka::settings::number;
use crate::connectors::kafka::writer::Outlet;
use crate::connectors::record::Headers;
use crate::topology::Kafka;

/// librdkafka's `message.max.bytes`.
const CLIENT_BYTES: u64 = 1_000_000;
/// More than Kafka's framing adds to a record, even alone in its batch.
const OVERHEAD: usize = 100;

#[derive(Debug, Clone)]
pub struct Limits {
    /// Of a record's key, value and headers together, and of a batch of records.
    pub bytes: usize,
    /// `cleanup.policy`, unless the broker would not tell.
    pub policy: Option<String>,
}

impl Limits {
    /// The producer's own.
    pub fn of_client(kafka: &Kafka) -> Self {
        let bytes = number(kafka, "message.max.bytes").unwrap_or(CLIENT_BYTES) as usize;
        Self { bytes: bytes.saturating_sub(OVERHEAD), policy: None }
    }

    /// Those of a topic, which must exist, as far as this user may see them.
    pub fn within(&self, member: &Member, topic: &str, timeout: Duration) -> Result<Self> {
        member.places(&[topic.to_owned()], timeout)?;
        let mut settings = match Queue::new(&member.consumer).describe_topic(topic, timeout) {
            Ok(settings) => settings,
            Err(
                Code::TopicAuthorizationFailed
                | Code::ClusterAuthorizationFailed
                | Code::InvalidRequest
                | Code::UnsupportedFeature
                | Code::UnsupportedVersion,
            ) => return Ok(self.clone()),
            Err(code) => return Err(member.explain(&format!("describe the topic {topic}"), code)),
        };
        let most = settings.get("max.message.bytes").and_then(|text| text.parse::<usize>().ok());
        let bytes = most.map_or(self.bytes, |most| self.bytes.min(most.saturating_sub(OVERHEAD)));
        Ok(Self { bytes, policy: settings.remove("cleanup.policy") })
    }

    fn admit(&self, record: Outgoing<'_>, header_bytes: usize) -> Result<(), Code> {
        let size = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        let needs_key = || self.policy.as_ref().is_some_and(|policy| policy.contains("compact"));
        if size(record.key) + size(record.value) + header_bytes > self.bytes {
            Err(Code::MessageSizeTooLarge)
        } else if record.key.is_none() && needs_key() {
            Err(Code::InvalidRecord)
        } else {
            Ok(())
        }
    }
}

impl Outlet for Limits {
    fn write<'a>(&self, records: impl Iterator<Item = Outgoing<'a>>) -> Vec<(usize, Code)> {
        records.filter_map(|record| Some((record.id, self.admit(record, 0).err()?))).collect()
    }

    fn write_with_headers(&self, record: Outgoing<'_>, headers: Headers<'_>) -> Result<(), Code> {
        self.admit(record, headers.0.len())
    }
}
