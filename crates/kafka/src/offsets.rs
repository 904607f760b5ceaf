//! Queries about partitions and offsets. Each waits for its answer, up to a timeout.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::time::Duration;

use polybolt_config::Start;
use polybolt_connector::lock;
pub use polybolt_connector::{Offsets, TopicPartition};
use polybolt_core::Partition;
use rdkafka::client::Client;
use rdkafka::consumer::{BaseConsumer, Consumer};
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::bookmarks::{Bookmarks, TopicIds, offsets_of, read_bookmarks};
use crate::error::{KafkaError, Result};
use crate::health::{Health, code_of};
use crate::member::{GroupContext, Member};
use crate::native::ClientQueue;
use crate::wait;

/// A blocking call that fills in the offsets of a list.
type Query = fn(
    &BaseConsumer<GroupContext>,
    TopicPartitionList,
    Duration,
) -> KafkaResult<TopicPartitionList>;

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
/// `client` finds the client inside a consumer or a producer. `serve` polls it, so that its errors reach `health`.
pub fn partitions_of<T: Send + Sync + 'static, C: ClientContext + 'static>(
    owner: &Arc<T>,
    client: fn(&T) -> &Client<C>,
    health: &Health,
    topic: &str,
    timeout: Duration,
    serve: impl Fn(),
) -> Result<Vec<(i32, bool)>> {
    let action = format!("look up the topic {topic}");
    let (owner, name) = (owner.clone(), topic.to_owned());
    let fetch =
        move || client(&owner).fetch_metadata(Some(&name), timeout).map_err(|it| code_of(&it));
    let metadata = wait::for_call(health, timeout, &serve, fetch).map_err(|code| {
        serve();
        health.explain(&action, code)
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
            let found = partitions_of(
                &self.consumer,
                Consumer::client,
                self.health(),
                topic,
                timeout,
                || self.serve(),
            )?;
            partitions.extend(found.into_iter().map(|(number, _)| (topic.clone(), number)));
        }
        partitions.sort_unstable();
        Ok(partitions)
    }

    /// Makes a missing topic an outage, for one that was just created: each broker learns of it in its own time.
    pub fn not_known_yet(&self, error: KafkaError) -> KafkaError {
        let KafkaError::MissingTopic { topic, .. } = error else { return error };
        self.explain(&format!("find the new topic {topic}"), Code::LeaderNotAvailable)
    }

    /// The ids of those topics that exist.
    ///
    /// Any broker is asked, for as long as it answers. librdkafka would wait for a controller, which not every cluster
    /// names: its own mock does not.
    pub fn topic_ids(&self, topics: &[String], timeout: Duration) -> Result<TopicIds> {
        let Some(first) = topics.first() else { return Ok(TopicIds::new()) };
        let failed = |code| self.explain(&format!("look up the topic {}", topics.join(", ")), code);
        let (consumer, first) = (self.consumer.clone(), first.clone());
        let any_broker = move || {
            let metadata = consumer.fetch_metadata(Some(&first), timeout);
            let metadata = metadata.map_err(|error| code_of(&error))?;
            fastrand::choice(metadata.brokers()).map(|it| it.id()).ok_or(Code::BrokerNotAvailable)
        };
        let choose = || wait::for_call(self.health(), timeout, || self.serve(), any_broker);
        let known = lock(&self.describer).take();
        let broker = known.map_or_else(choose, Ok).map_err(failed)?;
        let ids = ClientQueue::new(&self.consumer).topic_ids(broker, topics, timeout);
        *lock(&self.describer) = ids.is_ok().then_some(broker);
        ids.map_err(failed)
    }

    /// The group's offsets. Partitions that have none are left out.
    pub fn committed(&self, partitions: &[TopicPartition], timeout: Duration) -> Result<Offsets> {
        Ok(offsets_of(&self.bookmarks(partitions, timeout)?))
    }

    /// The group's offsets, with what their commits say about the logs.
    pub fn bookmarks(&self, partitions: &[TopicPartition], timeout: Duration) -> Result<Bookmarks> {
        let action = format!("read the offsets of the group {}", self.group);
        self.query(&action, partitions, Offset::Invalid, timeout, Consumer::committed_offsets)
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
        self.query("look up offsets", partitions, at, timeout, Consumer::offsets_for_times)
    }

    fn query(
        &self,
        action: &str,
        partitions: &[TopicPartition],
        at: Offset,
        timeout: Duration,
        call: Query,
    ) -> Result<Bookmarks> {
        if partitions.is_empty() {
            return Ok(Bookmarks::new());
        }
        let (consumer, list) = (self.consumer.clone(), list(partitions.iter().map(|tp| (tp, at))));
        let call = move || {
            let answer = call(&consumer, list, timeout);
            answer.and_then(|list| read_bookmarks(&list)).map_err(|error| code_of(&error))
        };
        wait::for_call(self.health(), timeout, || self.serve(), call)
            .map_err(|code| self.explain(action, code))
    }
}
