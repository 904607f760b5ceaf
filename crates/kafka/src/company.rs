//! Refusing to share a group with hosts of another topology. Each host's client id ends in its [`Fingerprint`].

use std::time::Duration;

use polybolt_config::{Fingerprint, Kafka};

use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::native::{GroupMember, Queue};

pub const CLIENT_ID: &str = "client.id";
const ANSWER_WAIT: Duration = Duration::from_secs(2);

/// The settings of a member that shows its shape.
pub fn shaped(kafka: &Kafka, shape: Fingerprint) -> Kafka {
    let mut kafka = kafka.clone();
    let id = kafka.properties.entry(CLIENT_ID.to_owned()).or_insert_with(|| "polybolt".to_owned());
    *id += &shape.to_string();
    kafka
}

impl Member {
    /// Fails if a member of the group that may read these topics has another shape than `kafka` shows.
    ///
    /// A broker that will not say, as some that only speak Kafka's protocol, keeps nobody from starting.
    pub(super) fn refuse_strangers(&self, kafka: &Kafka, topics: &[String]) -> Result<()> {
        let Some(own) =
            kafka.properties.get(CLIENT_ID).and_then(|id| Fingerprint::in_client_id(id))
        else {
            return Ok(());
        };
        let members = Queue::new(&self.consumer).describe_group(&self.group, ANSWER_WAIT);
        let is_rival = |member: &GroupMember| {
            member.topics.is_empty() || topics.iter().any(|topic| member.topics.contains(topic))
        };
        let refusal = |member: GroupMember| {
            let differences = own.differences(Fingerprint::in_client_id(&member.client_id)?);
            (!differences.is_empty()).then(|| KafkaError::OtherTopology {
                group: self.group.clone(),
                host: member.host.trim_start_matches('/').to_owned(),
                differences: differences.join("; "),
            })
        };
        members.into_iter().flatten().filter(is_rival).find_map(refusal).map_or(Ok(()), Err)
    }
}
