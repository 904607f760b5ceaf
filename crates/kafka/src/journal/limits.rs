//! The limits on a topic's records.
//!
//! One record that the broker refuses aborts the whole transaction, so records are checked here first.

use std::collections::HashMap;
use std::ops::RangeInclusive;
use std::time::Duration;

use polybolt_config::Kafka;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::error::Result;
use crate::member::Member;
use crate::native::{ClientQueue, Outgoing, is_refusal_to_describe};
use crate::settings::number;
use crate::writer::{Extras, Produce};

/// librdkafka's `message.max.bytes`.
const CLIENT_BYTES: u64 = 1_000_000;
/// More than Kafka's framing adds to a record, even alone in its batch.
const OVERHEAD: usize = 100;
/// What the host gives the topics that it creates.
const DELETE_RETENTION: Duration = Duration::from_secs(3600);

#[derive(Debug, Clone)]
pub struct Limits {
    /// The most bytes in a record's key, value and headers together, and also in a batch of records.
    pub bytes: usize,
    /// `cleanup.policy`, unless the broker would not tell.
    pub policy: Option<String>,
    /// `delete.retention.ms`.
    pub delete_retention: Duration,
    /// How far a record's own timestamp may be from the present, in milliseconds.
    skew: RangeInclusive<i64>,
}

impl Limits {
    /// The limits that the producer itself sets.
    pub fn of_client(kafka: &Kafka) -> Self {
        let bytes = number(kafka, "message.max.bytes").unwrap_or(CLIENT_BYTES) as usize;
        Self {
            bytes: bytes.saturating_sub(OVERHEAD),
            policy: None,
            delete_retention: DELETE_RETENTION,
            skew: i64::MIN..=i64::MAX,
        }
    }

    /// These limits, narrowed by the settings of a topic, as far as this user may see them. The topic must exist.
    pub fn of_topic(&self, member: &Member, topic: &str, timeout: Duration) -> Result<Self> {
        member.partitions(&[topic.to_owned()], timeout)?;
        let mut settings = match ClientQueue::new(&member.consumer).describe_topic(topic, timeout) {
            Ok(settings) => settings,
            Err(code) if is_refusal_to_describe(code) => return Ok(self.clone()),
            Err(code) => return Err(member.explain(&format!("describe the topic {topic}"), code)),
        };
        let most = settings.get("max.message.bytes").and_then(|text| text.parse::<usize>().ok());
        let bytes = most.map_or(self.bytes, |most| self.bytes.min(most.saturating_sub(OVERHEAD)));
        let keeps_times =
            settings.get("message.timestamp.type").is_none_or(|kind| kind == "CreateTime");
        let [before, after] = ["before", "after"].map(|side| {
            let most = settings.get(&format!("message.timestamp.{side}.max.ms"));
            most.filter(|_| keeps_times).and_then(|text| text.parse().ok()).unwrap_or(i64::MAX)
        });
        let retention_ms = settings.get("delete.retention.ms").and_then(|text| text.parse().ok());
        let delete_retention = retention_ms.map_or(self.delete_retention, Duration::from_millis);
        Ok(Self {
            bytes,
            policy: settings.remove("cleanup.policy"),
            delete_retention,
            skew: -before..=after,
        })
    }

    fn check(&self, record: Outgoing<'_>, extras: Extras<'_>) -> Result<(), Code> {
        let size = |part: Option<&[u8]>| part.map_or(0, <[u8]>::len);
        let needs_key = || self.policy.as_ref().is_some_and(|policy| policy.contains("compact"));
        let is_untimely =
            |time| !self.skew.contains(&(time - jiff::Timestamp::now().as_millisecond()));
        if size(record.key) + size(record.value) + extras.headers.0.len() > self.bytes {
            Err(Code::MessageSizeTooLarge)
        } else if record.key.is_none() && needs_key() {
            Err(Code::InvalidRecord)
        } else if extras.timestamp_ms.is_some_and(|time| time != 0 && is_untimely(time)) {
            Err(Code::InvalidTimestamp)
        } else {
            Ok(())
        }
    }
}

/// Accepts the records that their topics would, and writes nothing.
pub struct LimitCheck<'a> {
    pub own: &'a Limits,
    /// The limits of the topics that records name themselves.
    pub named: &'a HashMap<String, Limits>,
}

impl Produce for LimitCheck<'_> {
    fn write<'a>(&self, records: impl Iterator<Item = Outgoing<'a>>) -> Vec<(usize, Code)> {
        let refusal = |record| self.own.check(record, Extras::default()).err();
        records.filter_map(|record| Some((record.id, refusal(record)?))).collect()
    }

    fn write_with(&self, record: Outgoing<'_>, extras: Extras<'_>) -> Result<(), Code> {
        let named = extras.topic.and_then(|topic| self.named.get(topic));
        named.unwrap_or(self.own).check(record, extras)
    }
}
