//! A consumer group as the owner of a source's partitions: it deals them out, and keeps what the engine has finished.

mod commits;
mod membership;
mod rebalance;
mod resets;

use std::collections::BTreeSet;
use std::ops::Range;
use std::time::Duration;

use membership::Membership;
use polybolt_core::Partition;
use rdkafka::consumer::Consumer;
use rebalance::PendingRevoke;

use super::{Ownership, Reader};
use crate::bookmarks::{Bookmarks, offsets_of};
use crate::error::Result;
use crate::offsets::TopicPartition;
use crate::starts::Starts;

/// How long the last commit is retried if it fails.
const LAST_COMMIT_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Group {
    membership: Membership,
    /// The resolved `start`, for the topics in which the group had no offset.
    starts: Bookmarks,
    /// Starts that must be committed before anything is delivered.
    uncommitted_starts: Bookmarks,
    /// Whether the group has assigned our partitions, and no rebalance has begun since.
    is_stable: bool,
    pending_revoke: Option<PendingRevoke>,
    /// Partitions whose fault has been logged, and that have not been assigned since.
    reported: BTreeSet<TopicPartition>,
    /// Whether the consumer is giving up its partitions, to be replaced.
    is_retiring: bool,
}

impl Ownership for Group {
    fn start(&mut self, reader: &mut Reader) -> Result<bool> {
        let subscription = reader.spec.subscription.clone();
        let found = reader.retry_request(|member, timeout| {
            Starts::find(member, &subscription, |_| None, timeout)
        })?;
        if reader.ends == Some(offsets_of(&found.resumed))
            && reader.survey(&found.partitions, &found.resumed)?.faults.is_empty()
        {
            return Ok(false);
        }
        found.report(&reader.events.name, &subscription.group);
        self.starts = found.placed;
        if !reader.spec.awaits_lead {
            self.join(reader)?;
        }
        reader.start_watchdog()?;
        reader.poll_ends()?;
        Ok(true)
    }

    fn lead(&mut self, reader: &mut Reader, _: Vec<(Partition, Range<i64>)>) -> Result<()> {
        if self.membership == Membership::Outside { self.join(reader) } else { Ok(()) }
    }

    fn stand_by(&mut self, reader: &mut Reader) -> Result<()> {
        self.mark_unstable(reader);
        self.membership = Membership::Outside;
        reader.member.consumer.unsubscribe();
        Ok(())
    }

    fn step(&mut self, reader: &mut Reader, is_tick: bool) -> Result<()> {
        commits::take_finished(reader);
        self.review_stopped(reader)?;
        self.leave_recreated(reader)?;
        // A rebalance that has begun restarts the partitions, unless it is an incremental one that leaves them here.
        let needs_restart = std::mem::take(&mut reader.needs_restart);
        if (needs_restart || reader.assignment.has_void()) && self.is_stable {
            self.rejoin(reader)?;
        }
        self.follow_rebalances(reader)?;
        if is_tick {
            self.commit_starts(reader)?;
            commits::store(reader);
        }
        Ok(())
    }

    fn may_read(&self) -> bool {
        self.pending_revoke.is_none() && !self.is_retiring && self.uncommitted_starts.is_empty()
    }

    fn may_end(&self) -> bool {
        self.may_read()
    }

    fn close(&mut self, reader: &mut Reader) -> Result<()> {
        commits::commit_finished(reader, LAST_COMMIT_WAIT)
    }
}
