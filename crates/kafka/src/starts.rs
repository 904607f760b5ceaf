//! Where a spout begins in each partition.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;
use std::time::Duration;

use polybolt_config::{Start, Subscription};

use crate::error::{KafkaError, Result};
use crate::member::Member;
use crate::offsets::{Offsets, TopicPartition, to_partition};

/// Every partition of a subscription, by how its first offset is found.
pub struct Starts {
    /// Those that have been read before.
    pub resumed: Offsets,
    /// Those that the spout's `start` puts elsewhere than at their oldest record.
    pub placed: Offsets,
    /// Those that begin at their oldest record, whichever that is by then.
    pub oldest: Vec<TopicPartition>,
}

impl Starts {
    /// The group's offsets, or else the `remembered` ones, or else the spout's `start`.
    pub fn find(
        member: &Member,
        Subscription { topics, start, .. }: &Subscription,
        remembered: impl Fn(&TopicPartition) -> Option<i64>,
        timeout: Duration,
    ) -> Result<Self> {
        let mut partitions = member.partitions(topics, timeout)?;
        let known = partitions.iter().filter_map(|tp| Some((tp.clone(), remembered(tp)?)));
        let mut resumed: Offsets = known.collect();
        resumed.extend(member.committed(&partitions, timeout)?);
        partitions.retain(|tp| !resumed.contains_key(tp));
        // If other partitions of a topic have an offset, one that has none is new. It starts at its beginning.
        let begun: BTreeSet<_> = resumed.keys().map(|(topic, _)| topic).collect();
        let (oldest, unread): (Vec<_>, Vec<_>) = (partitions.into_iter())
            .partition(|(topic, _)| *start == Start::Earliest || begun.contains(topic));
        Ok(Self { placed: member.resolve(start, &unread, timeout)?, resumed, oldest })
    }

    /// Whether some partition of this topic has been read before.
    pub fn has_begun(&self, topic: &str) -> bool {
        self.resumed.keys().any(|(begun, _)| begun == topic)
    }
}

/// Checks an offset against those that its partition `holds`, and moves it if `on_out_of_range` allows that.
pub fn within_range(
    (spout, subscription): (&str, &Subscription),
    tp: &TopicPartition,
    offset: i64,
    holds: RangeInclusive<i64>,
) -> Result<i64> {
    if holds.contains(&offset) {
        return Ok(offset);
    }
    let (partition, (low, high)) = (to_partition(tp), holds.into_inner());
    if !subscription.reset_out_of_range {
        return Err(KafkaError::OutOfRange { partition, offset, low, high });
    }
    if offset < low {
        let lost = low - offset;
        tracing::warn!(
            "{spout}: lost up to {lost} records of {partition}, which were deleted before they were read; \
             moving from offset {offset} to {low}"
        );
    } else {
        tracing::warn!(
            "{spout}: offset {offset} is past the end of {partition}, which is {high}; starting again from {low}"
        );
    }
    Ok(low)
}
