//! When a source joins its group: only while its host is the active one, and never beside another topology.

use std::ops::ControlFlow;
use std::time::{Duration, Instant};

use polybolt_config::Subscription;
use polybolt_connector::{Backoff, retry};

use super::Group;
use crate::error::{KafkaError, Result};
use crate::settings;
use crate::source::{Reader, TICK};

/// What a broker may take, after a session has run out, to drop its member.
const SLACK: Duration = Duration::from_secs(2);
const CHECK_BACKOFF: Backoff = Backoff::new(TICK, Duration::from_secs(1)).interruptible();

#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum Membership {
    #[default]
    Outside,
    /// It has asked to join, and has had no answer.
    Joining,
    Joined,
}

impl Group {
    /// Checks the members' fingerprints first, since joining only to leave again would make the others rebalance.
    pub(super) fn join(&mut self, reader: &mut Reader) -> Result<()> {
        // A killed host stays listed for one session, so only a mismatch that lasts longer is an error.
        let wait = settings::session_timeout(&reader.spec.subscription.kafka) + SLACK;
        let began = Instant::now();
        let mut has_warned = false;
        let may_join = retry(CHECK_BACKOFF, || {
            // A close may have come during the wait that follows the warning.
            if has_warned && !reader.inbox.refresh() {
                return ControlFlow::Break(Ok(false));
            }
            let mismatch = match check_fingerprints(reader) {
                Err(mismatch @ KafkaError::OtherTopology { .. }) => mismatch,
                checked => return ControlFlow::Break(checked.map(|()| true)),
            };
            if began.elapsed() >= wait {
                return ControlFlow::Break(Err(mismatch));
            }
            if !has_warned {
                has_warned = true;
                let (name, wait) = (&reader.events.name, humantime::format_duration(wait));
                tracing::warn!("{name}: waiting {wait} in case that host is dead: {mismatch}");
            }
            ControlFlow::Continue(())
        })?;
        if !may_join {
            return Ok(());
        }
        reader.member.subscribe(&reader.spec.subscription.topics)?;
        self.membership = Membership::Joining;
        tracing::info!("{}: joining the group {}", reader.events.name, reader.member.group);
        Ok(())
    }

    /// Hosts that started at the same moment see each other only at their first assignment.
    pub(super) fn check_first_assignment(&mut self, reader: &mut Reader) -> Result<()> {
        if self.membership == Membership::Joining {
            check_fingerprints(reader)?;
            self.membership = Membership::Joined;
        }
        Ok(())
    }
}

fn check_fingerprints(reader: &mut Reader) -> Result<()> {
    let Subscription { kafka, topics, .. } = &reader.spec.subscription.clone();
    reader.retry_request(|member, timeout| member.check_fingerprints(kafka, topics, timeout))
}
