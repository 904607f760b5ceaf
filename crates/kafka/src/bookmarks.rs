//! An offset, with the log in which it means something.
//!
//! A topic that is created again, or a partition that is truncated, uses the same offsets for other records. The topic
//! id tells the first, and the leader epoch (KIP-320) the second.

use std::collections::BTreeMap;
use std::sync::Arc;

use polybolt_config::Subscription;
use rdkafka::error::KafkaResult;
use rdkafka::{Offset, TopicPartitionList};
use serde::{Deserialize, Serialize};

use crate::native;
use crate::offsets::{Offsets, TopicPartition, list, read_list};

const METADATA_VERSION: u64 = 1;

/// As Kafka's tools print it.
pub type TopicId = Arc<str>;
/// The topics that exist. One has no id on a broker before Kafka 2.8.
pub type TopicIds = BTreeMap<String, Option<TopicId>>;
pub type Bookmarks = BTreeMap<TopicPartition, Bookmark>;

/// The next offset to read. What is not known about its log goes unchecked.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Bookmark {
    pub offset: i64,
    pub topic_id: Option<TopicId>,
    /// An epoch whose leader had the records before `offset` as they were read.
    pub leader_epoch: Option<i32>,
    /// For a spout of several topics, their hash. It shows that the group has had offsets in all of them.
    pub topics_hash: Option<u32>,
}

impl From<i64> for Bookmark {
    fn from(offset: i64) -> Self {
        Self { offset, ..Self::default() }
    }
}

impl Bookmark {
    /// Another offset in the same log.
    pub fn at(&self, offset: i64) -> Self {
        Self { offset, ..self.clone() }
    }
}

/// What a spout's bookmarks have as their [`topics_hash`](Bookmark::topics_hash).
pub fn topics_hash(subscription: &Subscription) -> Option<u32> {
    (subscription.topics.len() > 1).then(|| subscription.topics_hash())
}

/// Whether two ids are known, and differ.
pub fn is_other_topic(one: &Option<TopicId>, other: &Option<TopicId>) -> bool {
    one.is_some() && other.is_some() && one != other
}

pub fn offsets_of(bookmarks: &Bookmarks) -> Offsets {
    bookmarks.iter().map(|(tp, bookmark)| (tp.clone(), bookmark.offset)).collect()
}

/// The metadata of a commit.
#[derive(Serialize, Deserialize)]
struct Metadata {
    /// The format's version. Its name tells this from what other programs commit.
    polybolt: u64,
    topic_id: String,
    #[serde(skip_serializing_if = "Option::is_none")]
    topics: Option<u32>,
}

fn encode_metadata(bookmark: &Bookmark) -> Option<String> {
    let (topic_id, topics) = (bookmark.topic_id.as_deref()?.into(), bookmark.topics_hash);
    serde_json::to_string(&Metadata { polybolt: METADATA_VERSION, topic_id, topics }).ok()
}

/// Any program may have made the commit, so metadata that is not understood only names no topic.
fn decode_metadata(bytes: &[u8]) -> Option<Metadata> {
    // Python's client adds a NUL to the metadata that it commits.
    let json = bytes.strip_suffix(b"\0").unwrap_or(bytes);
    serde_json::from_slice(json).ok().filter(|it: &Metadata| it.polybolt == METADATA_VERSION)
}

/// Bookmarks or plain offsets, as librdkafka takes them.
pub fn list_of(
    places: &BTreeMap<TopicPartition, impl Into<Bookmark> + Clone>,
) -> TopicPartitionList {
    let bookmarks: Vec<Bookmark> = places.values().cloned().map(Into::into).collect();
    let mut list = list(places.keys().zip(bookmarks.iter().map(|it| Offset::Offset(it.offset))));
    for (mut entry, bookmark) in list.elements().into_iter().zip(&bookmarks) {
        if let Some(metadata) = encode_metadata(bookmark) {
            entry.set_metadata(metadata);
        }
    }
    native::set_leader_epochs(&mut list, bookmarks.iter().map(|it| it.leader_epoch));
    list
}

/// The entries that have an offset, or the first entry's error.
pub fn read_bookmarks(list: &TopicPartitionList) -> KafkaResult<Bookmarks> {
    let offsets = read_list(list)?;
    let entries = list.elements().into_iter().zip(native::epochs_and_metadata(list));
    let bookmarks = entries.filter_map(|(entry, (leader_epoch, metadata))| {
        let (tp, &offset) = offsets.get_key_value(&(entry.topic().into(), entry.partition()))?;
        let metadata = decode_metadata(metadata);
        let topics_hash = metadata.as_ref().and_then(|it| it.topics);
        let topic_id = metadata.map(|it| it.topic_id.into());
        Some((tp.clone(), Bookmark { offset, topic_id, leader_epoch, topics_hash }))
    });
    Ok(bookmarks.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bookmarks_come_back_from_a_list() {
        let whole = Bookmark {
            offset: 7,
            topic_id: Some("a-b_c".into()),
            leader_epoch: Some(0),
            topics_hash: Some(5),
        };
        let bookmarks = Bookmarks::from([(("t".into(), 0), whole), (("t".into(), 1), 9.into())]);

        let list = list_of(&bookmarks);

        assert_eq!(
            list.elements()[0].metadata(),
            r#"{"polybolt":1,"topic_id":"a-b_c","topics":5}"#
        );
        assert_eq!(read_bookmarks(&list).unwrap(), bookmarks);
    }

    #[test]
    fn the_metadata_of_other_programs_names_no_topic() {
        let others: [&[u8]; 4] =
            [b"", b"\xff", br#"{"topic_id":"a"}"#, br#"{"polybolt":2,"topic_id":"a"}"#];
        assert!(others.into_iter().all(|bytes| decode_metadata(bytes).is_none()));
    }
}
