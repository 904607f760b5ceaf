//! A consumer group as the owner of a source's partitions: it deals them out, and keeps what the engine has finished.

mod commits;
mod membership;
mod rebalance;

use std::ops::Range;
use std::time::Duration;

use membership::Membership;
use polybolt_core::Partition;
use rdkafka::consumer::Consumer;
use rebalance::PendingRevoke;

use super::{Ownership, Reader};
use crate::error::Result;
use crate::offsets::Offsets;
use crate::starts::Starts;

/// How long the last commit is retried if it fails.
const LAST_COMMIT_WAIT: Duration = Duration::from_secs(10);

#[derive(Default)]
pub struct Group {
    membership: Membership,
    /// The resolved `start`, for the topics in which the group had no offset.
    starts: Offsets,
    /// Starts that must be committed before anything is delivered.
    uncommitted_starts: Offsets,
    /// Whether the group has assigned our partitions, and no rebalance has begun since.
    is_stable: bool,
    pending_revoke: Option<PendingRevoke>,
}

impl Ownership for Group {
    fn start(&mut self, reader: &mut Reader) -> Result<bool> {
        let subscription = reader.spec.subscription.clone();
        let Starts { resumed, placed, .. } = reader.retry_request(|member, timeout| {
            Starts::find(member, &subscription, |_| None, timeout)
        })?;
        if reader.ends == Some(resumed) {
            return Ok(false);
        }
        self.starts = placed;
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
        // A rebalance that has begun will restart the partitions anyway.
        if std::mem::take(&mut reader.needs_restart) && self.is_stable {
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
        self.pending_revoke.is_none() && self.uncommitted_starts.is_empty()
    }

    fn may_end(&self) -> bool {
        self.may_read()
    }

    fn close(&mut self, reader: &mut Reader) -> Result<()> {
        commits::commit_finished(reader, LAST_COMMIT_WAIT)
    }
}
