//! Committing what the engine has finished: periodically through the client, and at once where it must be durable.

use std::time::{Duration, Instant};

use polybolt_core::SourceEvent;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::ConsumerLoop;
use crate::error::{KafkaError, Result};
use crate::member::is_membership_error;
use crate::patience::persist;

const START_WAIT: Duration = Duration::from_secs(3);
const LAST_COMMIT_WAIT: Duration = Duration::from_secs(10);
const LEAVE_WAIT: Duration = Duration::from_secs(2);

impl ConsumerLoop {
    pub(super) fn note_finished(&mut self) {
        self.inbox.finished.drain(..).for_each(|position| self.held.finish(position));
    }

    /// Hands the client what its next periodic commit is to hold, and hears how the last ones went.
    pub(super) fn store(&mut self) {
        let unstored = self.held.take_unstored();
        if !unstored.is_empty() {
            self.member.store(&unstored);
        }
        let (committed, error) = {
            let mut notes = self.member.notes();
            (std::mem::take(&mut notes.committed), notes.commit_error.take())
        };
        self.held.confirm(&committed);
        if let Some(code) =
            error.filter(|&code| code != Code::NoOffset && !is_membership_error(code))
        {
            self.events.outage(&self.member.health().explain(&self.member.committing(), code));
        }
    }

    /// Tries once to commit the starts. A rebalance can refuse that, and must not be kept waiting for it.
    pub(super) fn save_starts(&mut self) -> Result<()> {
        if self.unsaved.is_empty() || self.member.has_lost_its_place() {
            return Ok(());
        }
        match self.member.commit(&self.unsaved, START_WAIT) {
            Ok(()) if self.starts.is_empty() => {
                self.held.confirm(&std::mem::take(&mut self.unsaved))
            }
            // A host that began at the same time may overwrite these with its own, so they are committed again.
            Ok(()) => self.unsaved.clear(),
            Err(error) => {
                // By the next try, other members may have committed progress in theirs.
                self.unsaved.retain(|(topic, number), _| self.held.find(topic, *number).is_some());
                if !error.kafka_code().is_some_and(is_membership_error) {
                    self.bear(error)?;
                }
            }
        }
        Ok(())
    }

    /// Commits every finished position, and waits until it is durable or the partitions are lost.
    pub(super) fn commit_finished(&mut self, wait: Duration) -> Result<()> {
        self.store();
        let (offsets, deadline) = (self.held.uncommitted(), Instant::now() + wait);
        let member = &self.member;
        let commit = |_| {
            if !offsets.is_empty() && member.has_lost_its_place() {
                return Err(member.explain(&member.committing(), Code::AssignmentLost));
            }
            member.commit(&offsets, deadline.saturating_duration_since(Instant::now()))
        };
        persist(member.health(), commit, |_| {
            Instant::now() < deadline && !member.has_lost_its_place()
        })?;
        self.held.confirm(&offsets);
        Ok(())
    }

    pub(super) fn close(&mut self) {
        self.member.serve();
        self.note_finished();
        let committed = self.commit_finished(LAST_COMMIT_WAIT);
        self.member.leave(LEAVE_WAIT);
        match committed {
            Ok(()) => self.events.send(SourceEvent::Closed),
            Err(error) => self.events.fail(&KafkaError::LastCommit(Box::new(error))),
        }
    }
}
