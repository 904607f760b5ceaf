//! Rebalances: starting each assigned partition at the right offset, and giving up the revoked ones.

use std::time::{Duration, Instant};

use polybolt_core::{AssignmentId, SourceEvent};
use rdkafka::consumer::Consumer;

use super::{Group, Membership, commits};
use crate::bookmarks::{is_other_topic, offsets_of};
use crate::error::Result;
use crate::member::Rebalance;
use crate::offsets::TopicPartition;
use crate::settings;
use crate::source::Reader;

/// How long a revoke retries a commit that fails.
const COMMIT_WAIT: Duration = Duration::from_secs(5);

/// Revoked partitions that the engine is finishing. Their [`Rebalance`] stays first in the queue until it is carried
/// out.
pub struct PendingRevoke {
    ids: Vec<AssignmentId>,
    deadline: Instant,
}

impl Group {
    /// Carries out the rebalances that the group waits for, as far as the engine allows.
    pub(super) fn follow_rebalances(&mut self, reader: &mut Reader) -> Result<()> {
        loop {
            let Some(rebalance) = reader.member.group_events().rebalances.pop_front() else {
                return Ok(());
            };
            let made = match &rebalance {
                Rebalance::Assign(partitions) => self.assign(reader, partitions).map(|()| true),
                Rebalance::Revoke(partitions) => self.revoke(reader, partitions),
            };
            if !matches!(made, Ok(true)) {
                reader.member.group_events().rebalances.push_front(rebalance);
            }
            if !made? {
                return Ok(());
            }
            self.commit_starts(reader)?;
        }
    }

    fn assign(&mut self, reader: &mut Reader, partitions: &[TopicPartition]) -> Result<()> {
        self.check_first_assignment(reader)?;
        if !self.starts.is_empty() {
            // A standby may have found its starts in a topic that has been created again since.
            let ids = reader.check_topics()?;
            self.starts.retain(|(topic, _), start| {
                ids.get(topic).is_some_and(|id| !is_other_topic(id, &start.topic_id))
            });
        }
        let others = self.starts.keys().filter(|tp| !partitions.contains(tp));
        let asked: Vec<_> = partitions.iter().chain(others).cloned().collect();
        let committed =
            reader.retry_request(|member, timeout| member.bookmarks(&asked, timeout))?;
        self.starts.retain(|tp, _| !committed.contains_key(tp));
        let wanted = self.starts.clone().into_iter().chain(committed.clone()).collect();
        let survey = reader.survey(partitions, &wanted)?;
        reader.take_topic_ids(&survey.topic_ids())?;
        reader.topic_ids.extend(survey.topic_ids());
        let starts = survey.starts(&reader.spec.subscription)?;
        let is_news =
            |tp: &TopicPartition| !self.reported.contains(tp) && !reader.recreated.contains(&tp.0);
        survey.report(&reader.events.name, is_news);
        self.reported.retain(|tp| !starts.contains_key(tp));
        reader.fetch(&starts)?;
        reader.add_partitions(&starts, &offsets_of(&committed));
        let highs = offsets_of(&survey.ends);
        reader.apply_ends(&highs);
        reader.report_ends(&highs);

        // The start offsets of all partitions are committed together. Otherwise the next host would take the others for
        // new partitions.
        self.uncommitted_starts.extend(self.starts.clone());
        // So is a commit whose topic id, leader epoch or metadata is missing or outdated.
        let moved = starts.into_iter().filter(|(tp, start)| committed.get(tp) != Some(start));
        self.uncommitted_starts.extend(moved);
        self.is_stable = true;
        Ok(())
    }

    /// Gives everything up and joins again: the one safe way to restart a partition under every protocol.
    pub(super) fn rejoin(&mut self, reader: &mut Reader) -> Result<()> {
        self.mark_unstable(reader);
        reader.member.consumer.unsubscribe();
        if self.membership == Membership::Outside {
            return Ok(());
        }
        reader.member.subscribe(&reader.spec.subscription.topics)
    }

    pub(super) fn mark_unstable(&mut self, reader: &mut Reader) {
        self.is_stable = false;
        // What the engine cannot finish in time will have to be read again, here or elsewhere.
        if std::mem::take(&mut reader.ended) {
            reader.events.send(SourceEvent::Assigned(Vec::new()));
        }
    }

    /// Asks the engine to finish the partitions' records, unless the partitions are `lost` already.
    fn begin_revoke(
        &mut self,
        reader: &mut Reader,
        partitions: &[TopicPartition],
        lost: bool,
    ) -> PendingRevoke {
        self.mark_unstable(reader);
        reader.inbox.released = false;
        let ids = reader.assignment.ids_of(partitions);
        if !lost && !ids.is_empty() {
            reader.events.send(SourceEvent::Revoking(ids.clone()));
        }
        let wait = settings::rebalance_timeout(&reader.spec.subscription.kafka) / 2;
        PendingRevoke { ids, deadline: Instant::now() + wait }
    }

    /// Returns false while the engine is still finishing the partitions.
    fn revoke(&mut self, reader: &mut Reader, partitions: &[TopicPartition]) -> Result<bool> {
        let lost = reader.member.is_assignment_lost();
        let PendingRevoke { ids, deadline } = match self.pending_revoke.take() {
            Some(pending_revoke) => pending_revoke,
            None => self.begin_revoke(reader, partitions, lost),
        };
        if reader.inbox.released && !lost {
            if let Err(error) = commits::commit_finished(reader, COMMIT_WAIT) {
                tracing::warn!("{}: some records will be read again: {error}", reader.events.name);
            }
        } else if !ids.is_empty() {
            if !lost && Instant::now() < deadline {
                self.pending_revoke = Some(PendingRevoke { ids, deadline });
                return Ok(false);
            }
            // The client commits what is stored as it lets go, unless the partitions are lost already.
            commits::store(reader);
            reader.events.send(SourceEvent::Lost(ids.clone()));
        }
        reader.assignment.remove(&ids);
        reader.stopped.retain(|tp| !partitions.contains(tp));
        self.uncommitted_starts
            .retain(|(topic, number), _| reader.assignment.find(topic, *number).is_some());
        reader.records.retain(|message| {
            reader.assignment.find(message.topic(), message.partition()).is_some()
        });
        reader.member.unassign(partitions)?;
        // An incremental revoke need not be followed by an assignment.
        self.is_stable = !reader.assignment.partitions().is_empty();
        Ok(true)
    }
}
