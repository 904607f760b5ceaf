//! Which logs a spout's offsets are in, under `exactly_once`.
//!
//! A takeover settles each topic's id for the term. The spout raises the leader epochs as it reads, and every commit
//! stores them. A spout cannot go back within a term, so one that has to asks for a new term.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use polybolt_config::Kafka;
use polybolt_connector::lock;
use polybolt_core::ComponentId;
use serde::{Deserialize, Serialize};

use super::Journal;
use crate::bookmarks::{Bookmark, Bookmarks, TopicId, TopicIds, is_other_topic};
use crate::error::{JournalError, Result};
use crate::member::Member;
use crate::offsets::{TopicPartition, to_partition, topics_of};
use crate::retry::Waiter;
use crate::survey::Survey;

/// The offsets that the unfinished batches cover in each partition.
pub type Ranges = BTreeMap<TopicPartition, Range<i64>>;

/// The id of each topic of one spout, and the leader epoch of each partition.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Lineage(BTreeMap<String, TopicLineage>);

#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
struct TopicLineage {
    id: Option<String>,
    leader_epochs: BTreeMap<i32, i32>,
}

impl TopicLineage {
    fn id(&self) -> Option<TopicId> {
        self.id.as_deref().map(Into::into)
    }
}

impl Lineage {
    pub fn of(bookmarks: &Bookmarks) -> Self {
        let mut topics = BTreeMap::<_, TopicLineage>::new();
        for ((topic, number), bookmark) in bookmarks {
            let lineage = topics.entry(topic.clone()).or_default();
            lineage.id = bookmark.topic_id.as_deref().map(Into::into);
            lineage.leader_epochs.extend(bookmark.leader_epoch.map(|epoch| (*number, epoch)));
        }
        Self(topics)
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn topic_ids(&self) -> TopicIds {
        self.0.iter().map(|(topic, lineage)| (topic.clone(), lineage.id())).collect()
    }

    pub fn bookmark(&self, (topic, number): &TopicPartition, offset: i64) -> Bookmark {
        let Some(lineage) = self.0.get(topic) else { return offset.into() };
        let leader_epoch = lineage.leader_epochs.get(number).copied();
        Bookmark { offset, topic_id: lineage.id(), leader_epoch, topics_hash: None }
    }

    /// Takes over the topics of `newer`, and returns those whose id has changed.
    pub fn update(&mut self, newer: Self) -> Vec<String> {
        let mut recreated = Vec::new();
        for (topic, lineage) in newer.0 {
            let id = lineage.id();
            let older = self.0.insert(topic.clone(), lineage);
            if older.is_some_and(|older| is_other_topic(&older.id(), &id)) {
                recreated.push(topic);
            }
        }
        recreated
    }

    /// Fails unless each range still holds the records that were read there.
    pub fn check_replay(
        &self,
        member: &Member,
        kafka: &Kafka,
        ranges: &Ranges,
        timeout: Duration,
    ) -> Result<()> {
        if ranges.is_empty() {
            return Ok(());
        }
        let mut partitions = member.partitions(&topics_of(ranges.keys()), timeout)?;
        partitions.retain(|tp| ranges.contains_key(tp));
        let ends = ranges.iter().map(|(tp, range)| (tp.clone(), self.bookmark(tp, range.end)));
        let survey = Survey::take(member, kafka, &partitions, &ends.collect(), timeout)?;
        let is_gone = |(tp, range): &(&TopicPartition, &Range<i64>)| {
            survey.faults.contains_key(tp)
                || survey.lows.get(tp).is_none_or(|&low| low > range.start)
        };
        ranges.iter().find(is_gone).map_or(Ok(()), |(tp, range)| Err(range_gone(tp, range).into()))
    }
}

/// One range for each partition, which covers all of its ranges.
pub fn merge(ranges: impl Iterator<Item = (TopicPartition, Range<i64>)>) -> Ranges {
    let mut merged = Ranges::new();
    for (tp, range) in ranges {
        let whole = merged.entry(tp).or_insert_with(|| range.clone());
        *whole = whole.start.min(range.start)..whole.end.max(range.end);
    }
    merged
}

pub fn range_gone(tp: &TopicPartition, offsets: &Range<i64>) -> JournalError {
    JournalError::RangeGone { partition: to_partition(tp), offsets: offsets.clone() }
}

/// What a spout and the journal both know. Clones share it.
#[derive(Debug, Clone, Default)]
pub struct SharedLineage(Arc<Mutex<Term>>);

#[derive(Debug, Default)]
struct Term {
    lineage: Lineage,
    /// A topic in which the spout has to go back.
    went_back: Option<String>,
}

impl SharedLineage {
    pub fn get(&self) -> Lineage {
        lock(&self.0).lineage.clone()
    }

    pub fn begin_term(&self, starts: &Bookmarks) {
        *lock(&self.0) = Term { lineage: Lineage::of(starts), went_back: None };
    }

    /// Notes the epoch that a partition has been read in. One from an earlier term changes nothing.
    pub fn raise(&self, (topic, number): &TopicPartition, read: &Bookmark) {
        if let Some(epoch) = read.leader_epoch
            && let Some(lineage) = lock(&self.0).lineage.0.get_mut(topic)
            && lineage.id.as_deref() == read.topic_id.as_deref()
        {
            let known = lineage.leader_epochs.entry(*number).or_insert(epoch);
            *known = epoch.max(*known);
        }
    }

    pub fn ask_for_new_term(&self, topic: &str) {
        lock(&self.0).went_back = Some(topic.to_owned());
    }
}

impl Journal {
    /// Ends the term if a spout has asked for that. Its journalled batches finish first, as they may not be replayable.
    pub(super) fn check_spouts(&mut self) -> Result<()> {
        if !self.tenure.takes_writes() {
            return Ok(());
        }
        let went_back = self.spec.lineages.iter().find_map(|(&id, shared)| {
            let topic = lock(&shared.0).went_back.clone()?;
            let unfinished = self.tenure.contents().unfinished(&self.spec.plan.component(id).name);
            unfinished.is_none().then_some(topic)
        });
        went_back.map_or(Ok(()), |topic| self.go_back(topic))
    }

    /// Puts the lineages in the proposal, and returns the offsets to commit to each spout's group.
    ///
    /// A spout reads on in a topic that was created again until it notices. Such records must not be journalled, so the
    /// ids are asked for after they were read.
    pub(super) fn seal_proposal(&mut self) -> Result<Vec<(ComponentId, Bookmarks)>> {
        let mut commits = Vec::new();
        for (id, shared) in self.spec.lineages.clone() {
            let lineage = shared.get();
            let Some(mut progress) = self.tenure.stamp(id, &lineage) else { continue };
            if let Some(admin) = self.admins.get(&id)
                && !(progress.moved.is_empty() && progress.further.is_empty())
            {
                let known = lineage.topic_ids();
                let topics = Vec::from_iter(known.keys().cloned());
                let ids = self.control.retry_request(admin.health(), |timeout| {
                    admin.serve();
                    admin.topic_ids(&topics, timeout)
                })?;
                let is_recreated = |topic: &String| {
                    known.get(topic).zip(ids.get(topic)).is_some_and(|(a, b)| is_other_topic(a, b))
                };
                if let Some(topic) = progress.further.into_iter().find(is_recreated) {
                    return self.go_back(topic);
                }
                progress
                    .moved
                    .retain(|(topic, _), _| ids.contains_key(topic) && !is_recreated(topic));
            }
            let bookmark = |(tp, offset)| (Clone::clone(&tp), lineage.bookmark(&tp, offset));
            if !progress.moved.is_empty() {
                commits.push((id, progress.moved.into_iter().map(bookmark).collect()));
            }
        }
        Ok(commits)
    }

    fn go_back<T>(&mut self, topic: String) -> Result<T> {
        if let Some(producer) = &mut self.producer {
            producer.abort();
        }
        Err(JournalError::WentBack(topic).into())
    }
}
