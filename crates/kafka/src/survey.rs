//! Checks bookmarks against the logs as they are now, and says where reading goes on.

use std::collections::BTreeMap;
use std::thread;
use std::time::{Duration, Instant};

use polybolt_config::{Kafka, Subscription};
use rdkafka::Offset;
use rdkafka::consumer::Consumer;
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::background_close::CloseInBackground;
use crate::bookmarks::{Bookmark, Bookmarks, TopicIds, is_other_topic, list_of, topics_hash};
use crate::error::{KafkaError, Result};
use crate::health::code_of;
use crate::member::Member;
use crate::native::{ClientQueue, RecordQueue};
use crate::offsets::{Offsets, TopicPartition, list, read_list, to_partition};
use crate::settings::overridden;

const POLL: Duration = Duration::from_millis(50);
/// librdkafka may idle for a second between validating an offset and fetching from it.
const FETCH_DELAY: Duration = Duration::from_secs(2);

/// Why reading cannot go on from a bookmark.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// The topic has another id.
    Recreated,
    /// The log has lost the records from this offset on, and may have others in their place.
    Truncated(i64),
    /// The records from the bookmark on have been deleted.
    Deleted,
    PastTheEnd,
}

/// Some partitions as they are now, and what is wrong with the bookmarks in them.
pub struct Survey {
    pub lows: Offsets,
    /// Each partition's end, with its topic id and its leader's epoch.
    pub ends: Bookmarks,
    pub faults: BTreeMap<TopicPartition, Fault>,
    bookmarks: Bookmarks,
}

impl Survey {
    /// Bookmarks in other partitions than these are ignored.
    pub fn take(
        member: &Member,
        kafka: &Kafka,
        partitions: &[TopicPartition],
        bookmarks: &Bookmarks,
        timeout: Duration,
    ) -> Result<Self> {
        let (lows, ends) =
            (member.earliest(partitions, timeout)?, member.ends(partitions, timeout)?);
        let mut bookmarks = bookmarks.clone();
        bookmarks.retain(|tp, _| ends.contains_key(tp));
        let mut faults = BTreeMap::new();
        let mut beyond = Bookmarks::new();
        let mut of_earlier_leaders = Bookmarks::new();
        for (tp, bookmark) in &bookmarks {
            let (low, end) = (lows[tp], &ends[tp]);
            let is_of_earlier_leader =
                bookmark.leader_epoch.is_some() && bookmark.leader_epoch < end.leader_epoch;
            if is_other_topic(&bookmark.topic_id, &end.topic_id) {
                faults.insert(tp.clone(), Fault::Recreated);
            } else if bookmark.offset < low {
                faults.insert(tp.clone(), Fault::Deleted);
            } else if bookmark.offset > low && is_of_earlier_leader {
                of_earlier_leaders.insert(tp.clone(), bookmark.clone());
            } else if bookmark.offset > end.offset {
                beyond.insert(tp.clone(), bookmark.clone());
            }
        }
        for (tp, offset) in validate(kafka, &member.group, &of_earlier_leaders, timeout)? {
            if offset < bookmarks[&tp].offset {
                faults.insert(tp, Fault::Truncated(offset));
            }
        }
        for (tp, end) in true_ends(kafka, &beyond, timeout)? {
            if end < bookmarks[&tp].offset {
                faults.insert(tp, Fault::PastTheEnd);
            }
        }
        Ok(Self { lows, ends, faults, bookmarks })
    }

    pub fn topic_ids(&self) -> TopicIds {
        self.ends.iter().map(|((topic, _), end)| (topic.clone(), end.topic_id.clone())).collect()
    }

    /// Where each partition goes on: at its bookmark, or as near as a fault allows. With none, at its oldest record.
    ///
    /// A truncation loses no record that was unread, so only the other faults are left to `on_out_of_range`.
    pub fn starts(&self, subscription: &Subscription) -> Result<Bookmarks> {
        let topics_hash = topics_hash(subscription);
        let start = |(tp, end): (&TopicPartition, &Bookmark)| {
            let (low, high) = (self.lows[tp], end.offset);
            let offset = self.bookmarks.get(tp).map_or(low, |bookmark| bookmark.offset);
            let offset = match self.faults.get(tp) {
                None => offset,
                Some(&Fault::Truncated(offset)) => offset,
                Some(_) if subscription.reset_out_of_range => low,
                Some(Fault::Recreated) => return Err(KafkaError::Recreated(tp.0.clone())),
                Some(Fault::Deleted | Fault::PastTheEnd) => {
                    let partition = to_partition(tp);
                    return Err(KafkaError::OutOfRange { partition, offset, low, high });
                }
            };
            Ok((tp.clone(), Bookmark { topics_hash, ..end.at(offset) }))
        };
        self.ends.iter().map(start).collect()
    }

    /// Logs the faults in the partitions that are `wanted`, for a spout that goes on from its [`starts`](Self::starts).
    pub fn report(&self, spout: &str, wanted: impl Fn(&TopicPartition) -> bool) {
        let mut last_recreated = None;
        for (tp, fault) in self.faults.iter().filter(|(tp, _)| wanted(tp)) {
            let (partition, offset) = (to_partition(tp), self.bookmarks[tp].offset);
            let (low, high) = (self.lows[tp], self.ends[tp].offset);
            match fault {
                Fault::Recreated if last_recreated.replace(&tp.0) == Some(&tp.0) => {}
                Fault::Recreated => report_recreated(spout, &tp.0),
                Fault::Truncated(cut) => tracing::warn!(
                    "{spout}: {partition} was truncated: Kafka has lost offsets {cut} to {}, which had been read; \
                     reading what it has there now",
                    offset - 1
                ),
                Fault::Deleted => tracing::warn!(
                    "{spout}: lost up to {} records of {partition}, which were deleted before they were read; \
                     moving from offset {offset} to {low}",
                    low - offset
                ),
                Fault::PastTheEnd => tracing::warn!(
                    "{spout}: offset {offset} is past the end of {partition}, which is {high}; starting again from {low}"
                ),
            }
        }
    }
}

pub fn report_recreated(spout: &str, topic: &str) {
    tracing::warn!(
        "{spout}: the topic {topic} was deleted and created again, so whatever was unread in the old one is lost; \
         starting at the oldest record of the new one"
    );
}

/// The logs' ends past any open transaction, where the spout's own consumer stops.
fn true_ends(kafka: &Kafka, bookmarks: &Bookmarks, timeout: Duration) -> Result<Offsets> {
    if bookmarks.is_empty() {
        return Ok(Offsets::new());
    }
    let kafka = overridden(kafka, [("isolation.level", "read_uncommitted")]);
    let member = CloseInBackground::from(Member::new(&kafka, None)?);
    member.latest(&Vec::from_iter(bookmarks.keys().cloned()), timeout)
}

/// The first record or end that a consumer comes to from each bookmark. It is an earlier one if the log was truncated.
///
/// librdkafka sends OffsetForLeaderEpoch only for a consumer, which then moves to where the epoch ends. Going by the
/// record that follows also clears a bookmark that is past its epoch's end only by transaction markers.
fn validate(
    kafka: &Kafka,
    group: &str,
    bookmarks: &Bookmarks,
    timeout: Duration,
) -> Result<Offsets> {
    let mut found = Offsets::new();
    if bookmarks.is_empty() {
        return Ok(found);
    }
    let kafka = overridden(kafka, [("auto.offset.reset", "earliest"), ("fetch.wait.max.ms", "10")]);
    let member = CloseInBackground::from(Member::new(&kafka, Some(group))?);
    let failed = |code| member.explain("check for truncated logs", code);
    let mut records = RecordQueue::new(ClientQueue::new(&member.consumer));
    for (topic, number) in bookmarks.keys() {
        records.attach(topic, *number).map_err(failed)?;
    }
    member.assign(bookmarks)?;
    // An assignment is validated only if it is made before the leader is known. A seek always is.
    let sought = member.consumer.seek_partitions(list_of(bookmarks), timeout);
    sought.and_then(|list| read_list(&list)).map_err(|error| failed(code_of(&error)))?;
    let mut answered_at = Instant::now();
    while found.len() < bookmarks.len() {
        if answered_at.elapsed() >= timeout + FETCH_DELAY {
            return Err(failed(Code::OperationTimedOut));
        }
        let Some(message) = records.advance() else {
            member.serve();
            thread::park_timeout(POLL);
            continue;
        };
        if let Some(code) = message.error().filter(|&code| code != Code::PartitionEOF) {
            return Err(failed(code));
        }
        let tp = (message.topic().to_owned(), message.partition());
        if bookmarks.contains_key(&tp) && !found.contains_key(&tp) {
            // If this fails, it only fetches more than is needed.
            let _ = member.consumer.pause(&list([(&tp, Offset::Invalid)]));
            found.insert(tp, message.offset());
            answered_at = Instant::now();
        }
    }
    Ok(found)
}
