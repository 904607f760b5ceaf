//! Rebalances: starting each assigned partition at the right offset, and giving up the revoked ones.

use std::time::{Duration, Instant};

use polybolt_core::{AssignmentId, Position, SourceEvent};
use rdkafka::consumer::Consumer;

use super::{ConsumerLoop, Membership};
use crate::error::{KafkaError, Result};
use crate::member::Rebalance;
use crate::offsets::{Offsets, TopicPartition, to_partition};
use crate::settings;

/// How long a revoke waits for its commit.
const COMMIT_WAIT: Duration = Duration::from_secs(5);

/// Revoked partitions that the engine is finishing. Their [`Rebalance`] stays first in the queue until it is carried
/// out.
pub struct PendingRevoke {
    ids: Vec<AssignmentId>,
    deadline: Instant,
}

impl ConsumerLoop {
    /// Carries out the rebalances that the group waits for, as far as the engine allows.
    pub(super) fn follow_group(&mut self) -> Result<()> {
        loop {
            let Some(rebalance) = self.member.group_events().rebalances.pop_front() else {
                return Ok(());
            };
            let made = match &rebalance {
                Rebalance::Assign(partitions) => self.assign(partitions).map(|()| true),
                Rebalance::Revoke(partitions) => self.revoke(partitions),
            };
            if !matches!(made, Ok(true)) {
                self.member.group_events().rebalances.push_front(rebalance);
            }
            if !made? {
                return Ok(());
            }
            self.commit_starts()?;
        }
    }

    fn assign(&mut self, partitions: &[TopicPartition]) -> Result<()> {
        self.check_first_assignment()?;
        let others = self.starts.keys().filter(|tp| !partitions.contains(tp));
        let asked: Vec<_> = partitions.iter().chain(others).cloned().collect();
        let (committed, lows, highs) = self.retry_request(|member, timeout| {
            let committed = member.committed(&asked, timeout)?;
            Ok((
                committed,
                member.earliest(partitions, timeout)?,
                member.latest(partitions, timeout)?,
            ))
        })?;
        // The start offsets of all partitions are committed together. Otherwise the next host would take the others for
        // new partitions.
        self.starts.retain(|tp, _| !committed.contains_key(tp));
        let mut starts = Offsets::new();
        for tp in partitions {
            let wanted = committed.get(tp).or(self.starts.get(tp)).copied();
            starts.insert(tp.clone(), self.start_within(tp, wanted, lows[tp], highs[tp])?);
            let attached = self.records.attach(&tp.0, tp.1);
            attached
                .map_err(|code| self.member.explain(&format!("read {}", to_partition(tp)), code))?;
        }
        self.member.assign(&starts)?;

        self.uncommitted_starts.extend(self.starts.clone());
        let (mut assigned, mut positions) = (Vec::new(), Vec::new());
        for (tp, start) in starts {
            let committed = committed.get(&tp).copied();
            if committed != Some(start) {
                self.uncommitted_starts.insert(tp.clone(), start);
            }
            let assignment = self.assignment.add(tp.clone(), start, committed);
            assigned.push((assignment, to_partition(&tp)));
            positions.push(Position { assignment, offset: start });
        }
        self.apply_ends(&highs);
        self.is_stable = true;
        self.ended = false;
        self.events.send(SourceEvent::Assigned(assigned));
        self.events.send(SourceEvent::Starts(positions));
        self.report_ends(&highs);
        Ok(())
    }

    /// The offset at which to start a partition that holds `low..high`.
    ///
    /// An offset above `high` may be valid, since `high` stops at an open transaction. The fetch will tell.
    pub(super) fn start_within(
        &mut self,
        tp: &TopicPartition,
        wanted: Option<i64>,
        low: i64,
        high: i64,
    ) -> Result<i64> {
        let was_out_of_range = self.resets.remove(tp);
        let offset = wanted.unwrap_or(low);
        if offset >= low && !(was_out_of_range && offset > high) {
            return Ok(offset);
        }
        let (name, partition) = (&self.events.name, to_partition(tp));
        if !self.spec.subscription.reset_out_of_range {
            return Err(KafkaError::OutOfRange { partition, offset, low, high });
        }
        if offset < low {
            let lost = low - offset;
            tracing::warn!(
                "{name}: lost up to {lost} records of {partition}, which were deleted before they were read; \
                 moving from offset {offset} to {low}"
            );
        } else {
            tracing::warn!(
                "{name}: offset {offset} is past the end of {partition}, which is {high}; starting again from {low}"
            );
        }
        Ok(low)
    }

    /// A fetch found no such offset, and the client has stopped reading that partition.
    pub(super) fn out_of_range(&mut self, tp: TopicPartition, offset: i64) -> Result<()> {
        let one = [tp.clone()];
        let (low, high) = self.retry_request(|member, timeout| {
            Ok((member.earliest(&one, timeout)?[&tp], member.latest(&one, timeout)?[&tp]))
        })?;
        if !(low..=high).contains(&offset) && !self.spec.subscription.reset_out_of_range {
            return Err(KafkaError::OutOfRange { partition: to_partition(&tp), offset, low, high });
        }
        self.resets.insert(tp);
        if self.is_stable { self.rejoin() } else { Ok(()) }
    }

    /// Gives everything up and joins again: the one safe way to restart a partition under every protocol.
    pub(super) fn rejoin(&mut self) -> Result<()> {
        self.mark_unstable();
        self.member.consumer.unsubscribe();
        if self.membership == Membership::Outside {
            return Ok(());
        }
        self.member.subscribe(&self.spec.subscription.topics)
    }

    pub(super) fn mark_unstable(&mut self) {
        self.is_stable = false;
        // What the engine cannot finish in time will have to be read again, here or elsewhere.
        if std::mem::take(&mut self.ended) {
            self.events.send(SourceEvent::Assigned(Vec::new()));
        }
    }

    /// Asks the engine to finish the partitions' records, unless the partitions are `lost` already.
    fn begin_revoke(&mut self, partitions: &[TopicPartition], lost: bool) -> PendingRevoke {
        self.mark_unstable();
        self.inbox.released = false;
        let ids = self.assignment.ids_of(partitions);
        if !lost && !ids.is_empty() {
            self.events.send(SourceEvent::Revoking(ids.clone()));
        }
        let wait = settings::rebalance_timeout(&self.spec.subscription.kafka) / 2;
        PendingRevoke { ids, deadline: Instant::now() + wait }
    }

    /// Returns false while the engine is still finishing the partitions.
    fn revoke(&mut self, partitions: &[TopicPartition]) -> Result<bool> {
        let lost = self.member.is_assignment_lost();
        let PendingRevoke { ids, deadline } = match self.pending_revoke.take() {
            Some(pending_revoke) => pending_revoke,
            None => self.begin_revoke(partitions, lost),
        };
        if self.inbox.released && !lost {
            self.take_finished();
            if let Err(error) = self.commit_finished(COMMIT_WAIT) {
                tracing::warn!("{}: some records will be read again: {error}", self.events.name);
            }
        } else if !ids.is_empty() {
            if !lost && Instant::now() < deadline {
                self.pending_revoke = Some(PendingRevoke { ids, deadline });
                return Ok(false);
            }
            // The client commits what is stored as it lets go, unless the partitions are lost already.
            self.store();
            self.events.send(SourceEvent::Lost(ids.clone()));
        }
        self.assignment.remove(&ids);
        self.uncommitted_starts
            .retain(|(topic, number), _| self.assignment.find(topic, *number).is_some());
        self.records
            .retain(|message| self.assignment.find(message.topic(), message.partition()).is_some());
        self.member.unassign(partitions)?;
        // An incremental revoke need not be followed by an assignment.
        self.is_stable = !self.assignment.partitions().is_empty();
        Ok(true)
    }
}
