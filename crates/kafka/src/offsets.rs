//! Queries about partitions and offsets. Each waits for its answer, up to a timeout.

use std::collections::BTreeSet;
use std::time::Duration;

use polybolt_config::Start;
pub use polybolt_connector::{Offsets, TopicPartition};
use polybolt_core::Partition;
use rdkafka::client::Client;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::bookmarks::{Bookmarks, TopicIds, offsets_of, read_bookmarks};
use crate::error::{KafkaError, Result};
use crate::health::{Health, code_of};
use crate::member::Member;
use crate::native::ClientQueue;

/// The partition as the engine and messages name it.
pub fn to_partition((topic, number): &TopicPartition) -> Partition {
    Partition::Kafka(topic.clone(), *number)
}

pub fn list<'a>(
    offsets: impl IntoIterator<Item = (&'a TopicPartition, Offset)>,
) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for ((topic, number), offset) in offsets {
        // It refuses only a negative offset, which then stays unset.
        let _ = list.add_partition(topic, *number).set_offset(offset);
    }
    list
}

/// The topics of these partitions, each once.
pub fn topics_of<'a>(partitions: impl IntoIterator<Item = &'a TopicPartition>) -> Vec<String> {
    let topics: BTreeSet<_> = partitions.into_iter().map(|(topic, _)| topic).collect();
    topics.into_iter().cloned().collect()
}

/// The entries that have an offset, or the first entry's error.
pub fn read_list(list: &TopicPartitionList) -> KafkaResult<Offsets> {
    let mut offsets = Offsets::new();
    for entry in list.elements() {
        entry.error()?;
        if let Offset::Offset(offset) = entry.offset() {
            offsets.insert((entry.topic().to_owned(), entry.partition()), offset);
        }
    }
    Ok(offsets)
}

/// The number of each partition of a topic, and whether it has a leader.
///
/// `serve` polls the client after a failure, so that its errors reach `health`.
pub fn partitions_of<C: ClientContext>(
    client: &Client<C>,
    health: &Health,
    topic: &str,
    timeout: Duration,
    serve: impl Fn(),
) -> Result<Vec<(i32, bool)>> {
    let action = format!("look up the topic {topic}");
    let metadata = client.fetch_metadata(Some(topic), timeout).map_err(|error| {
        serve();
        health.explain(&action, code_of(&error))
    })?;
    let found = metadata.topics().iter().find(|found| found.name() == topic);
    match found.map(|found| (found.error().map(Code::from), found.partitions())) {
        None | Some((Some(Code::UnknownTopicOrPartition), _)) => Err(health.missing(topic)),
        Some((Some(code), _)) => Err(health.explain(&action, code)),
        Some((None, [])) => Err(health.explain(&action, Code::LeaderNotAvailable)),
        Some((None, all)) => Ok(all.iter().map(|each| (each.id(), each.leader() >= 0)).collect()),
    }
}

impl Member {
    pub fn partitions(&self, topics: &[String], timeout: Duration) -> Result<Vec<TopicPartition>> {
        let mut partitions = Vec::new();
        for topic in topics {
            let client = self.consumer.client();
            let found = partitions_of(client, self.health(), topic, timeout, || self.serve())?;
            partitions.extend(found.into_iter().map(|(number, _)| (topic.clone(), number)));
        }
        partitions.sort_unstable();
        Ok(partitions)
    }

    /// The ids of those topics that exist.
    ///
    /// Any broker is asked, for as long as it answers. librdkafka would wait for a controller, which not every cluster
    /// names: its own mock does not.
    pub fn topic_ids(&self, topics: &[String], timeout: Duration) -> Result<TopicIds> {
        let Some(first) = topics.first() else { return Ok(TopicIds::new()) };
        let failed = |code| self.explain(&format!("look up the topic {}", topics.join(", ")), code);
        let any_broker = || {
            let metadata = self.consumer.fetch_metadata(Some(first), timeout);
            let metadata = metadata.map_err(|error| code_of(&error))?;
            fastrand::choice(metadata.brokers()).map(|it| it.id()).ok_or(Code::BrokerNotAvailable)
        };
        let broker = self.describer.take().map_or_else(any_broker, Ok).map_err(failed)?;
        let ids = ClientQueue::new(&self.consumer).topic_ids(broker, topics, timeout);
        self.describer.set(ids.is_ok().then_some(broker));
        ids.map_err(failed)
    }

    /// The group's offsets. Partitions that have none are left out.
    pub fn committed(&self, partitions: &[TopicPartition], timeout: Duration) -> Result<Offsets> {
        Ok(offsets_of(&self.bookmarks(partitions, timeout)?))
    }

    /// The group's offsets, with what their commits say about the logs.
    pub fn bookmarks(&self, partitions: &[TopicPartition], timeout: Duration) -> Result<Bookmarks> {
        let action = format!("read the offsets of the group {}", self.group);
        let query = |list| self.consumer.committed_offsets(list, timeout);
        self.query(&action, partitions, Offset::Invalid, query)
    }

    /// The offset of each partition's oldest record.
    pub fn earliest(&self, partitions: &[TopicPartition], timeout: Duration) -> Result<Offsets> {
        Ok(offsets_of(&self.bound(partitions, Offset::Beginning, timeout)?))
    }

    /// Each partition's end: by default its last stable offset, before any open transaction.
    pub fn latest(&self, partitions: &[TopicPartition], timeout: Duration) -> Result<Offsets> {
        Ok(offsets_of(&self.bound(partitions, Offset::End, timeout)?))
    }

    /// The [`latest`](Self::latest) offsets, each with its topic's id and its present leader's epoch.
    pub fn ends(&self, partitions: &[TopicPartition], timeout: Duration) -> Result<Bookmarks> {
        if partitions.is_empty() {
            return Ok(Bookmarks::new());
        }
        // The ids come first. If a topic is created again meanwhile, the next check will find that.
        let ids = self.topic_ids(&topics_of(partitions), timeout)?;
        let mut ends = self.bound(partitions, Offset::End, timeout)?;
        for ((topic, _), end) in &mut ends {
            let missing = || self.explain(&format!("read {topic}"), Code::UnknownTopicOrPartition);
            end.topic_id.clone_from(ids.get(topic).ok_or_else(missing)?);
        }
        Ok(ends)
    }

    /// Where `start` is in each partition now.
    pub fn resolve(
        &self,
        start: &Start,
        partitions: &[TopicPartition],
        timeout: Duration,
    ) -> Result<Bookmarks> {
        let offsets = self.resolve_offsets(start, partitions, timeout)?;
        let ends = self.ends(partitions, timeout)?.into_iter();
        Ok(ends
            .filter_map(|(tp, end)| Some(end.at(*offsets.get(&tp)?)).map(|at| (tp, at)))
            .collect())
    }

    fn resolve_offsets(
        &self,
        start: &Start,
        partitions: &[TopicPartition],
        timeout: Duration,
    ) -> Result<Offsets> {
        match start {
            Start::Earliest => self.earliest(partitions, timeout),
            Start::Latest => self.latest(partitions, timeout),
            Start::Time(time) => {
                // Read the ends first, so that a record written meanwhile is not skipped.
                let mut offsets = self.latest(partitions, timeout)?;
                let found = self.look_up(partitions, Offset::Offset((*time).max(0)), timeout)?;
                offsets.extend(offsets_of(&found));
                Ok(offsets)
            }
            Start::Offsets(given) => self.resolve_given(given, partitions, timeout),
        }
    }

    fn resolve_given(
        &self,
        given: &Offsets,
        partitions: &[TopicPartition],
        timeout: Duration,
    ) -> Result<Offsets> {
        let (mut offsets, ends) =
            (self.earliest(partitions, timeout)?, self.latest(partitions, timeout)?);
        let of_these_topics =
            |tp: &TopicPartition| partitions.iter().any(|(topic, _)| *topic == tp.0);
        for (tp, &offset) in given.iter().filter(|(tp, _)| of_these_topics(tp)) {
            let partition = to_partition(tp);
            let (Some(&low), Some(&high)) = (offsets.get(tp), ends.get(tp)) else {
                return Err(KafkaError::NoSuchPartition(partition));
            };
            if !(low..=high).contains(&offset) {
                return Err(KafkaError::BadStart { partition, offset, low, high });
            }
            offsets.insert(tp.clone(), offset);
        }
        Ok(offsets)
    }

    /// Every partition has an earliest and a latest offset, so a missing one is an error.
    fn bound(
        &self,
        partitions: &[TopicPartition],
        bound: Offset,
        timeout: Duration,
    ) -> Result<Bookmarks> {
        let offsets = self.look_up(partitions, bound, timeout)?;
        if partitions.iter().all(|tp| offsets.contains_key(tp)) {
            Ok(offsets)
        } else {
            Err(self.health().explain("look up offsets", Code::OffsetNotAvailable))
        }
    }

    fn look_up(
        &self,
        partitions: &[TopicPartition],
        at: Offset,
        timeout: Duration,
    ) -> Result<Bookmarks> {
        self.query("look up offsets", partitions, at, |list| {
            self.consumer.offsets_for_times(list, timeout)
        })
    }

    fn query(
        &self,
        action: &str,
        partitions: &[TopicPartition],
        at: Offset,
        call: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
    ) -> Result<Bookmarks> {
        if partitions.is_empty() {
            return Ok(Bookmarks::new());
        }
        let answer = call(list(partitions.iter().map(|tp| (tp, at))));
        answer
            .and_then(|list| read_bookmarks(&list))
            .map_err(|error| self.explain(action, code_of(&error)))
    }
}
