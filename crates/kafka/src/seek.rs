//! Moving a stopped group's offsets.

use std::fmt;
use std::time::{Duration, Instant};

use polybolt_config::{Start, Subscription};
use polybolt_core::Partition;

use crate::aside::discard;
use crate::error::{KafkaError, Result};
use crate::member::{Member, is_membership_error};
use crate::offsets::partition;
use crate::patience::persist;

const PATIENCE: Duration = Duration::from_secs(6);

/// What a seek did to one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moved {
    /// The partition.
    pub partition: Partition,
    /// The group's offset before, if it had one.
    pub from: Option<i64>,
    /// Its offset now.
    pub to: i64,
}

impl fmt::Display for Moved {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.from {
            Some(from) => write!(f, "{}: from offset {from} to {}", self.partition, self.to),
            None => write!(f, "{}: from no offset to {}", self.partition, self.to),
        }
    }
}

pub fn seek(subscription: &Subscription, start: &Start) -> Result<Vec<Moved>> {
    let Subscription { kafka, topics, group, .. } = subscription;
    let member = Member::new(kafka, Some(group))?;
    member.health().await_token_command();
    let attempt = |timeout| {
        let places = member.places(topics, timeout)?;
        let before = member.committed(&places, timeout)?;
        let after = member.resolve(start, &places, timeout)?;
        // The coordinator takes a commit from outside the group only while the group is empty.
        member.commit(&after, timeout).map_err(|error| match error.kafka_code() {
            Some(code) if is_membership_error(code) => KafkaError::GroupActive(group.clone()),
            _ => error,
        })?;
        let moved = |(place, &to)| Moved {
            partition: partition(place),
            from: before.get(place).copied(),
            to,
        };
        Ok(after.iter().map(moved).collect())
    };
    let deadline = Instant::now() + PATIENCE;
    let moved = persist(member.health(), attempt, |_| Instant::now() < deadline);
    discard(member);
    moved
}
