//! Committing what the engine has finished: periodically through the client, and at once where it must be durable.

use std::time::{Duration, Instant};

use polybolt_core::SourceEvent;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::ConsumerLoop;
use crate::error::{KafkaError, Result};
use crate::member::is_membership_error;
use crate::retry::retry_request;

const START_WAIT: Duration = Duration::from_secs(3);
const LAST_COMMIT_WAIT: Duration = Duration::from_secs(10);
const LEAVE_WAIT: Duration = Duration::from_secs(2);

impl ConsumerLoop {
    pub(super) fn take_finished(&mut self) {
        for position in self.inbox.finished.drain(..) {
            self.assignment.finish(position);
        }
    }

    /// Stores the offsets for the client's next periodic commit, and handles the outcome of the last ones.
    pub(super) fn store(&mut self) {
        let unstored = self.assignment.take_unstored();
        if !unstored.is_empty() {
            self.member.store(&unstored);
        }
        let (committed, error) = {
            let mut group_events = self.member.group_events();
            (std::mem::take(&mut group_events.committed), group_events.commit_error.take())
        };
        self.assignment.confirm(&committed);
        if let Some(code) =
            error.filter(|&code| code != Code::NoOffset && !is_membership_error(code))
        {
            self.events.outage(&self.member.health().explain(&self.member.commit_action(), code));
        }
    }

    /// Tries once to commit the start offsets. It does not retry, since a rebalance can refuse the commit and must not
    /// wait for it.
    pub(super) fn commit_starts(&mut self) -> Result<()> {
        if self.uncommitted_starts.is_empty() || self.member.is_assignment_lost() {
            return Ok(());
        }
        match self.member.commit(&self.uncommitted_starts, START_WAIT) {
            Ok(()) if self.starts.is_empty() => {
                self.assignment.confirm(&std::mem::take(&mut self.uncommitted_starts))
            }
            // A host that began at the same time may overwrite these with its own, so they are committed again.
            Ok(()) => self.uncommitted_starts.clear(),
            Err(error) => {
                // By the next try, other members may have committed progress in theirs.
                self.uncommitted_starts
                    .retain(|(topic, number), _| self.assignment.find(topic, *number).is_some());
                if !error.kafka_code().is_some_and(is_membership_error) {
                    self.report_if_transient(error)?;
                }
            }
        }
        Ok(())
    }

    /// Commits every finished position, and waits until it is durable or the partitions are lost.
    pub(super) fn commit_finished(&mut self, wait: Duration) -> Result<()> {
        self.store();
        let (offsets, deadline) = (self.assignment.uncommitted(), Instant::now() + wait);
        let member = &self.member;
        let commit = |_| {
            if !offsets.is_empty() && member.is_assignment_lost() {
                return Err(member.explain(&member.commit_action(), Code::AssignmentLost));
            }
            member.commit(&offsets, deadline.saturating_duration_since(Instant::now()))
        };
        retry_request(member.health(), commit, |_| {
            Instant::now() < deadline && !member.is_assignment_lost()
        })?;
        self.assignment.confirm(&offsets);
        Ok(())
    }

    pub(super) fn close(&mut self) {
        self.member.serve();
        self.take_finished();
        let committed = self.commit_finished(LAST_COMMIT_WAIT);
        self.member.leave(LEAVE_WAIT);
        match committed {
            Ok(()) => self.events.send(SourceEvent::Closed),
            Err(error) => self.events.fail(&KafkaError::LastCommit(Box::new(error))),
        }
    }
}
