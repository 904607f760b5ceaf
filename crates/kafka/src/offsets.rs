//! Questions about partitions and offsets. Each waits for its answer, up to a timeout.

use std::collections::BTreeMap;
use std::time::Duration;

use polybolt_config::Start;
use polybolt_core::Partition;
use rdkafka::client::Client;
use rdkafka::consumer::Consumer;
use rdkafka::error::{KafkaResult, RDKafkaErrorCode as Code};
use rdkafka::{ClientContext, Offset, TopicPartitionList};

use crate::error::{KafkaError, Result};
use crate::health::{Health, code_of};
use crate::member::Member;

/// A topic and the number of one of its partitions.
pub type Place = (String, i32);
pub type Offsets = BTreeMap<Place, i64>;

pub fn partition((topic, number): &Place) -> Partition {
    Partition::Kafka(topic.clone(), *number)
}

pub fn list<'a>(offsets: impl IntoIterator<Item = (&'a Place, Offset)>) -> TopicPartitionList {
    let mut list = TopicPartitionList::new();
    for ((topic, number), offset) in offsets {
        // It refuses only a negative offset, which then stays unset.
        let _ = list.add_partition(topic, *number).set_offset(offset);
    }
    list
}

pub fn list_of(offsets: &Offsets) -> TopicPartitionList {
    list(offsets.iter().map(|(place, &offset)| (place, Offset::Offset(offset))))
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

/// The partitions of a topic, or why it cannot be used. `serve` lets the client's errors reach `health`.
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
    pub fn places(&self, topics: &[String], timeout: Duration) -> Result<Vec<Place>> {
        let mut places = Vec::new();
        for topic in topics {
            let client = self.consumer.client();
            let found = partitions_of(client, self.health(), topic, timeout, || self.serve())?;
            places.extend(found.into_iter().map(|(number, _)| (topic.clone(), number)));
        }
        places.sort_unstable();
        Ok(places)
    }

    /// The group's offsets. Partitions that have none are left out.
    pub fn committed(&self, places: &[Place], timeout: Duration) -> Result<Offsets> {
        let action = format!("read the offsets of the group {}", self.group);
        let ask = |list| self.consumer.committed_offsets(list, timeout);
        self.ask(&action, places, Offset::Invalid, ask)
    }

    /// The offset of each partition's oldest record.
    pub fn earliest(&self, places: &[Place], timeout: Duration) -> Result<Offsets> {
        self.bound(places, Offset::Beginning, timeout)
    }

    /// Each partition's end: by default its last stable offset, before any open transaction.
    pub fn latest(&self, places: &[Place], timeout: Duration) -> Result<Offsets> {
        self.bound(places, Offset::End, timeout)
    }

    /// Where `start` is in each partition now.
    pub fn resolve(&self, start: &Start, places: &[Place], timeout: Duration) -> Result<Offsets> {
        match start {
            Start::Earliest => self.earliest(places, timeout),
            Start::Latest => self.latest(places, timeout),
            Start::Time(time) => {
                // The ends come first, so that a record written meanwhile is not passed.
                let mut offsets = self.latest(places, timeout)?;
                offsets.extend(self.look_up(places, Offset::Offset((*time).max(0)), timeout)?);
                Ok(offsets)
            }
            Start::Offsets(given) => self.resolve_given(given, places, timeout),
        }
    }

    fn resolve_given(
        &self,
        given: &Offsets,
        places: &[Place],
        timeout: Duration,
    ) -> Result<Offsets> {
        let (mut offsets, ends) = (self.earliest(places, timeout)?, self.latest(places, timeout)?);
        let of_these_topics = |place: &Place| places.iter().any(|(topic, _)| *topic == place.0);
        for (place, &offset) in given.iter().filter(|(place, _)| of_these_topics(place)) {
            let partition = partition(place);
            let (Some(&low), Some(&high)) = (offsets.get(place), ends.get(place)) else {
                return Err(KafkaError::NoSuchPartition(partition));
            };
            if !(low..=high).contains(&offset) {
                return Err(KafkaError::BadStart { partition, offset, low, high });
            }
            offsets.insert(place.clone(), offset);
        }
        Ok(offsets)
    }

    /// Unlike a time, a bound is there in every partition.
    fn bound(&self, places: &[Place], bound: Offset, timeout: Duration) -> Result<Offsets> {
        let offsets = self.look_up(places, bound, timeout)?;
        if places.iter().all(|place| offsets.contains_key(place)) {
            Ok(offsets)
        } else {
            Err(self.health().explain("look up offsets", Code::OffsetNotAvailable))
        }
    }

    fn look_up(&self, places: &[Place], at: Offset, timeout: Duration) -> Result<Offsets> {
        self.ask("look up offsets", places, at, |list| {
            self.consumer.offsets_for_times(list, timeout)
        })
    }

    fn ask(
        &self,
        action: &str,
        places: &[Place],
        at: Offset,
        call: impl FnOnce(TopicPartitionList) -> KafkaResult<TopicPartitionList>,
    ) -> Result<Offsets> {
        if places.is_empty() {
            return Ok(Offsets::new());
        }
        let answer = call(list(places.iter().map(|place| (place, at))));
        answer
            .and_then(|list| read_list(&list))
            .map_err(|error| self.explain(action, code_of(&error)))
    }
}
