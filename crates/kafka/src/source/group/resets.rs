//! Starting a partition again, when what has been read of it no longer leads on to its next record.

use rdkafka::consumer::Consumer;

use super::{Group, Membership};
use crate::error::Result;
use crate::source::Reader;
use crate::survey::report_recreated;

impl Group {
    /// Finds out why the client has stopped fetching some partitions. The next assignment then places them.
    pub(super) fn review_stopped(&mut self, reader: &mut Reader) -> Result<()> {
        if reader.stopped.is_empty() {
            return Ok(());
        }
        let mut partitions = Vec::from_iter(std::mem::take(&mut reader.stopped));
        reader.member.forget_stored(&partitions);
        for tp in &partitions {
            reader.assignment.void(tp);
        }
        // A new topic may lack these partitions, so its id is checked first.
        let ids = reader.check_topics()?;
        partitions
            .retain(|(topic, _)| ids.contains_key(topic) && !reader.recreated.contains(topic));
        let survey = reader.survey(&partitions, &reader.assignment.positions())?;
        survey.starts(&reader.spec.subscription)?;
        survey.report(&reader.events.name, |_| true);
        self.reported.extend(survey.faults.into_keys());
        Ok(())
    }

    /// Gives up the partitions once a topic has been created again, and joins with a new consumer.
    ///
    /// The old one would take the new topic's leader epochs, which begin at 0, for outdated ones.
    pub(super) fn leave_recreated(&mut self, reader: &mut Reader) -> Result<()> {
        for topic in std::mem::take(&mut reader.recreated) {
            report_recreated(&reader.events.name, &topic);
            self.starts.retain(|(started, _), _| *started != topic);
            self.uncommitted_starts.retain(|(started, _), _| *started != topic);
            self.is_retiring = true;
            self.mark_unstable(reader);
            reader.member.consumer.unsubscribe();
        }
        if !self.is_retiring || !reader.assignment.partitions().is_empty() {
            return Ok(());
        }
        (self.is_retiring, self.pending_revoke) = (false, None);
        reader.replace_consumer()?;
        // The ends were those of the old topic.
        reader.prepare()?;
        reader.start_watchdog()?;
        reader.poll_ends()?;
        if self.membership == Membership::Outside {
            return Ok(());
        }
        reader.member.subscribe(&reader.spec.subscription.topics)
    }
}
