//! Keeps a host out of a group in which another topology runs. Each host's client id ends in its [`Fingerprint`].

use std::time::Duration;

use polybolt_config::{Fingerprint, Kafka};

use crate::error::{KafkaError, Result};
use crate::groups;
use crate::member::Member;
use crate::native::GroupMember;

pub const CLIENT_ID: &str = "client.id";

/// These settings, with the fingerprint added to the client id.
pub fn with_fingerprint(kafka: &Kafka, fingerprint: Fingerprint) -> Kafka {
    let mut kafka = kafka.clone();
    let id = kafka.properties.entry(CLIENT_ID.to_owned()).or_insert_with(|| "polybolt".to_owned());
    *id += &fingerprint.to_string();
    kafka
}

impl Member {
    /// Fails if a group member that may read these topics has another fingerprint than the one in `kafka`.
    ///
    /// The check passes if the broker will not describe the group, as some Kafka-compatible brokers will not.
    pub(super) fn check_fingerprints(
        &self,
        kafka: &Kafka,
        topics: &[String],
        timeout: Duration,
    ) -> Result<()> {
        let Some(own) =
            kafka.properties.get(CLIENT_ID).and_then(|id| Fingerprint::in_client_id(id))
        else {
            return Ok(());
        };
        let members = groups::members(kafka, &self.group, timeout)?;
        let shares_topics = |member: &GroupMember| {
            member.topics.is_empty() || topics.iter().any(|topic| member.topics.contains(topic))
        };
        let mismatch = |member: GroupMember| {
            let differences = own.differences(Fingerprint::in_client_id(&member.client_id)?);
            (!differences.is_empty()).then(|| KafkaError::OtherTopology {
                group: self.group.clone(),
                host: member.host.trim_start_matches('/').to_owned(),
                differences: differences.join("; "),
            })
        };
        members.into_iter().filter(shares_topics).find_map(mismatch).map_or(Ok(()), Err)
    }
}
