//! Where a spout begins in each partition.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use polybolt_config::{Start, Subscription};

use crate::bookmarks::{Bookmark, Bookmarks, topics_hash};
use crate::error::Result;
use crate::member::Member;
use crate::offsets::{TopicPartition, topics_of};

/// Every partition of a subscription, by how its first offset is found.
pub struct Starts {
    /// Those that are in neither map begin at their oldest record, whichever that is by then.
    pub partitions: Vec<TopicPartition>,
    /// Those that have been read before.
    pub resumed: Bookmarks,
    /// Those that the spout's `start` puts elsewhere than at their oldest record.
    pub placed: Bookmarks,
    /// How many offsets `start` passes over in each topic.
    passed_over: BTreeMap<String, i64>,
    /// The topics whose offsets the group is known to have lost, and in which `start` is ignored for that.
    forgotten: Vec<String>,
}

impl Starts {
    /// The group's offsets, or else the `remembered` ones, or else the spout's `start`.
    pub fn find(
        member: &Member,
        subscription: &Subscription,
        remembered: impl Fn(&TopicPartition) -> Option<Bookmark>,
        timeout: Duration,
    ) -> Result<Self> {
        let Subscription { topics, start, .. } = subscription;
        let partitions = member.partitions(topics, timeout)?;
        let known = partitions.iter().filter_map(|tp| Some((tp.clone(), remembered(tp)?)));
        let mut resumed: Bookmarks = known.collect();
        for (tp, committed) in member.bookmarks(&partitions, timeout)? {
            // A tool that restores a group's offsets leaves out which topic they were of.
            let is_copy = |known: &Bookmark| known.offset == committed.offset;
            if committed.topic_id.is_some() || !resumed.get(&tp).is_some_and(is_copy) {
                resumed.insert(tp, committed);
            }
        }
        // If other partitions of a topic have an offset, one that has none is new. It starts at its beginning.
        let begun: BTreeSet<_> = resumed.keys().map(|(topic, _)| topic).collect();
        let is_unread = |(topic, _): &&TopicPartition| !begun.contains(topic);
        let unread = partitions.iter().filter(is_unread).filter(|_| *start != Start::Earliest);
        let mut unread: Vec<_> = unread.cloned().collect();
        // A commit in another topic may show that this one had offsets too. Then `start` must not skip its backlog.
        let hash = topics_hash(subscription);
        let has_run = hash.is_some() && resumed.values().any(|known| known.topics_hash == hash);
        let forgotten = if has_run { topics_of(&std::mem::take(&mut unread)) } else { Vec::new() };
        let placed = member.resolve(start, &unread, timeout)?;
        let mut passed_over = BTreeMap::new();
        for (tp, low) in member.earliest(&unread, timeout)? {
            let behind = placed.get(&tp).map_or(0, |start| (start.offset - low).max(0));
            *passed_over.entry(tp.0).or_default() += behind;
        }
        Ok(Self { partitions, resumed, placed, passed_over, forgotten })
    }

    /// Whether some partition of this topic has been read before.
    pub fn has_begun(&self, topic: &str) -> bool {
        self.resumed.keys().any(|(begun, _)| begun == topic)
    }

    /// Logs what `start` passes over. A group whose offsets Kafka has dropped looks just like a new one.
    pub fn report(&self, spout: &str, group: &str) {
        for topic in &self.forgotten {
            tracing::warn!(
                "{spout}: the group {group} has lost its offsets in {topic}; starting at its oldest record"
            );
        }
        for (topic, count) in self.passed_over.iter().filter(|(_, count)| **count > 0) {
            tracing::warn!(
                "{spout}: the group {group} has no offsets in {topic}, so `start` passes over up to {count} records. \
                 If it has run before, its offsets have expired or were deleted: go back with `polybolt seek`"
            );
        }
    }
}
