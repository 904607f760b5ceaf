//! When a source is a member of its group: never beside another topology, and only while its host is the active one.

use std::thread;
use std::time::{Duration, Instant};

use polybolt_connector::RoleChange;
use rdkafka::consumer::Consumer;

use super::{ConsumerLoop, TICK};
use crate::error::Result;
use crate::settings;

/// What a broker may take, after a session has run out, to drop its member.
const SLACK: Duration = Duration::from_secs(2);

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
                    self.unsettle();
                    self.membership = Membership::Outside;
                    self.member.consumer.unsubscribe();
                }
            }
        }
        Ok(())
    }

    /// Asks who is in the group first, since a host that came only to be refused would disturb the others.
    pub(super) fn join(&mut self) -> Result<()> {
        // One that was killed stays listed for a session, so only one that outlasts that is a refusal.
        let wait = settings::session_timeout(&self.job.subscription.kafka) + SLACK;
        let (began, mut has_warned) = (Instant::now(), false);
        while let Err(refusal) = self.refuse_strangers() {
            if began.elapsed() >= wait {
                return Err(refusal);
            }
            if !std::mem::replace(&mut has_warned, true) {
                let (name, wait) = (&self.events.name, humantime::format_duration(wait));
                tracing::warn!("{name}: waiting {wait} in case that host is dead: {refusal}");
            }
            thread::park_timeout(TICK);
            if !self.inbox.refresh() {
                return Ok(());
            }
        }
        self.member.subscribe(&self.job.subscription.topics)?;
        self.membership = Membership::Joining;
        tracing::info!("{}: joining the group {}", self.events.name, self.member.group);
        Ok(())
    }

    /// Hosts that started at the same moment see each other only at their first assignment.
    pub(super) fn note_assignment(&mut self) -> Result<()> {
        if self.membership == Membership::Joining {
            self.refuse_strangers()?;
            self.membership = Membership::Joined;
        }
        Ok(())
    }

    fn refuse_strangers(&self) -> Result<()> {
        let subscription = &self.job.subscription;
        self.member.refuse_strangers(&subscription.kafka, &subscription.topics)
    }
}
