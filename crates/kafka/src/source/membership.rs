//! When a source joins its group: only while its host is the active one, and never beside another topology.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use polybolt_connector::{Backoff, RoleChange, retry};
use rdkafka::consumer::Consumer;

use super::{ConsumerLoop, TICK};
use crate::error::Result;
use crate::settings;

/// What a broker may take, after a session has run out, to drop its member.
const SLACK: Duration = Duration::from_secs(2);
const CHECK_BACKOFF: Backoff = Backoff::new(TICK, TICK).interruptible();

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Membership {
    Outside,
    /// It has asked to join, and has had no answer.
    Joining,
    Joined,
}

impl ConsumerLoop {
    pub(super) fn follow_election(&mut self) -> Result<()> {
        while let Some(role) = self.inbox.roles.pop_front() {
            match role {
                RoleChange::Lead(_) => self.join()?,
                RoleChange::StandBy => {
                    self.mark_unstable();
                    self.membership = Membership::Outside;
                    self.member.consumer.unsubscribe();
                }
            }
        }
        Ok(())
    }

    /// Checks the members' fingerprints first, since joining only to leave again would make the others rebalance.
    pub(super) fn join(&mut self) -> Result<()> {
        // A killed host stays listed for one session, so only a mismatch that lasts longer is an error.
        let wait = settings::session_timeout(&self.spec.subscription.kafka) + SLACK;
        let began = Instant::now();
        let mut has_warned = false;
        let may_join = retry(CHECK_BACKOFF, || {
            // A close may have come during the wait that follows the warning.
            if has_warned && !self.inbox.refresh() {
                return ControlFlow::Break(Ok(false));
            }
            let Err(mismatch) = self.check_fingerprints() else {
                return ControlFlow::Break(Ok(true));
            };
            if began.elapsed() >= wait {
                return ControlFlow::Break(Err(mismatch));
            }
            if !has_warned {
                has_warned = true;
                let (name, wait) = (&self.events.name, humantime::format_duration(wait));
                tracing::warn!("{name}: waiting {wait} in case that host is dead: {mismatch}");
            }
            ControlFlow::Continue(())
        })?;
        if !may_join {
            return Ok(());
        }
        self.member.subscribe(&self.spec.subscription.topics)?;
        self.membership = Membership::Joining;
        tracing::info!("{}: joining the group {}", self.events.name, self.member.group);
        Ok(())
    }

    /// Hosts that started at the same moment see each other only at their first assignment.
    pub(super) fn check_first_assignment(&mut self) -> Result<()> {
        if self.membership == Membership::Joining {
            self.check_fingerprints()?;
            self.membership = Membership::Joined;
        }
        Ok(())
    }

    fn check_fingerprints(&self) -> Result<()> {
        let subscription = &self.spec.subscription;
        self.member.check_fingerprints(&subscription.kafka, &subscription.topics)
    }
}
