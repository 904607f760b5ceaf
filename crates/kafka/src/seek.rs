//! Moving a stopped group's offsets.

use std::fmt;
use std::time::{Duration, Instant};

use polybolt_config::{Start, Subscription};
use polybolt_core::Partition;

use crate::background_close::close_in_background;
use crate::error::{KafkaError, Result};
use crate::member::{Member, is_membership_error};
use crate::offsets::to_partition;
use crate::retry::retry_request;

const TIME_LIMIT: Duration = Duration::from_secs(6);

/// What a seek did to one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Moved {
    /// The partition whose offset was set.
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
        let partitions = member.partitions(topics, timeout)?;
        let before = member.committed(&partitions, timeout)?;
        let after = member.resolve(start, &partitions, timeout)?;
        // The coordinator takes a commit from outside the group only while the group is empty.
        member.commit(&after, timeout).map_err(|error| match error.kafka_code() {
            Some(code) if is_membership_error(code) => KafkaError::GroupActive(group.clone()),
            _ => error,
        })?;
        let moved =
            |(tp, &to)| Moved { partition: to_partition(tp), from: before.get(tp).copied(), to };
        Ok(after.iter().map(moved).collect())
    };
    let deadline = Instant::now() + TIME_LIMIT;
    let moved = retry_request(member.health(), attempt, |_| Instant::now() < deadline);
    close_in_background(member);
    moved
}
