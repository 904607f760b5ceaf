//! Committing what the engine has finished: periodically through the client, and at once where it must be durable.

use std::time::{Duration, Instant};

use rdkafka::error::RDKafkaErrorCode as Code;

use super::Group;
use crate::bookmarks::offsets_of;
use crate::error::Result;
use crate::member::is_membership_error;
use crate::retry::retry_request;
use crate::source::Reader;

pub(super) fn take_finished(reader: &mut Reader) {
    for position in reader.inbox.finished.drain(..) {
        reader.assignment.finish(position);
    }
}

/// Stores the offsets for the client's next periodic commit, and handles the outcome of the last ones.
pub(super) fn store(reader: &mut Reader) {
    let unstored = reader.assignment.take_unstored();
    if !unstored.is_empty() {
        reader.member.store(&unstored);
    }
    let (committed, error) = {
        let mut group_events = reader.member.group_events();
        (std::mem::take(&mut group_events.committed), group_events.commit_error.take())
    };
    reader.assignment.confirm(&committed);
    if let Some(code) = error.filter(|&code| code != Code::NoOffset && !is_membership_error(code)) {
        reader.events.outage(&reader.member.health().explain(&reader.member.commit_action(), code));
    }
}

impl Group {
    /// Tries once to commit the start offsets. It does not retry, since a rebalance can refuse the commit and must not
    /// wait for it.
    pub(super) fn commit_starts(&mut self, reader: &mut Reader) -> Result<()> {
        if self.uncommitted_starts.is_empty() || reader.member.is_assignment_lost() {
            return Ok(());
        }
        match reader.try_request(|member, timeout| member.commit(&self.uncommitted_starts, timeout))
        {
            Ok(()) if self.starts.is_empty() => reader
                .assignment
                .confirm(&offsets_of(&std::mem::take(&mut self.uncommitted_starts))),
            // A host that began at the same time may overwrite these with its own, so they are committed again.
            Ok(()) => self.uncommitted_starts.clear(),
            Err(error) => {
                // By the next try, other members may have committed progress in theirs.
                self.uncommitted_starts
                    .retain(|(topic, number), _| reader.assignment.find(topic, *number).is_some());
                if !error.kafka_code().is_some_and(is_membership_error) {
                    reader.report_if_transient(error)?;
                }
            }
        }
        Ok(())
    }
}

/// Commits every finished position, and waits until it is durable or the partitions are lost.
///
/// It gives up after `wait` only if it cannot connect or the broker refuses. A broker that is merely slow gets as long
/// as it needs.
pub(super) fn commit_finished(reader: &mut Reader, wait: Duration) -> Result<()> {
    take_finished(reader);
    // The other topics are committed even if one of them is new.
    let checked = reader.check_topics_briefly();
    // The client must hold no earlier offset, or its own commit could follow this one and undo it.
    reader.assignment.note_question();
    reader.assignment.vouch();
    store(reader);
    let (offsets, deadline) = (reader.assignment.uncommitted(), Instant::now() + wait);
    let member = &reader.member;
    let commit = |timeout| {
        if !offsets.is_empty() && member.is_assignment_lost() {
            return Err(member.explain(&member.commit_action(), Code::AssignmentLost));
        }
        member.commit(&offsets, timeout)
    };
    let (health, events) = (member.health(), &reader.events);
    retry_request(health, commit, |outage| {
        if let Some(error) = outage {
            events.outage(error);
        }
        let is_slow =
            outage.is_none_or(|error| error.kafka_code().is_none()) && health.may_answer_soon();
        (Instant::now() < deadline || is_slow) && !member.is_assignment_lost()
    })?;
    reader.assignment.confirm(&offsets_of(&offsets));
    checked
}
