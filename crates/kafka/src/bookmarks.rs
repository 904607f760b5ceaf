//! An offset, with the log in which it means something.
//!
//! A topic that is created again, or a partition that is truncated, uses the same offsets for other records. The topic
//! id tells the first, and the leader epoch (KIP-320) the second.

use std::collections::BTreeMap;
use std::sync::Arc;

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
}

fn encode_metadata(topic_id: &TopicId) -> String {
    let metadata = Metadata { polybolt: METADATA_VERSION, topic_id: topic_id.to_string() };
    serde_json::to_string(&metadata).unwrap_or_default()
}

/// Any program may have made the commit, so metadata that is not understood only names no topic.
fn decode_metadata(bytes: &[u8]) -> Option<TopicId> {
    // Python's client adds a NUL to the metadata that it commits.
    let json = bytes.strip_suffix(b"\0").unwrap_or(bytes);
    let Metadata { polybolt, topic_id } = serde_json::from_slice(json).ok()?;
    (polybolt == METADATA_VERSION).then(|| topic_id.into())
}

/// Bookmarks or plain offsets, as librdkafka takes them.
pub fn list_of(
    places: &BTreeMap<TopicPartition, impl Into<Bookmark> + Clone>,
) -> TopicPartitionList {
    let bookmarks: Vec<Bookmark> = places.values().cloned().map(Into::into).collect();
    let mut list = list(places.keys().zip(bookmarks.iter().map(|it| Offset::Offset(it.offset))));
    for (mut entry, bookmark) in list.elements().into_iter().zip(&bookmarks) {
        if let Some(topic_id) = &bookmark.topic_id {
            entry.set_metadata(encode_metadata(topic_id));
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
        Some((tp.clone(), Bookmark { offset, topic_id: decode_metadata(metadata), leader_epoch }))
    });
    Ok(bookmarks.collect())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn bookmarks_come_back_from_a_list() {
        let whole = Bookmark { offset: 7, topic_id: Some("a-b_c".into()), leader_epoch: Some(0) };
        let bookmarks = Bookmarks::from([(("t".into(), 0), whole), (("t".into(), 1), 9.into())]);

        let list = list_of(&bookmarks);

        assert_eq!(list.elements()[0].metadata(), r#"{"polybolt":1,"topic_id":"a-b_c"}"#);
        assert_eq!(read_bookmarks(&list).unwrap(), bookmarks);
    }

    #[test]
    fn the_metadata_of_other_programs_names_no_topic() {
        let others: [&[u8]; 4] =
            [b"", b"\xff", br#"{"topic_id":"a"}"#, br#"{"polybolt":2,"topic_id":"a"}"#];
        assert_eq!(others.map(decode_metadata), [const { None }; 4]);
    }
}
