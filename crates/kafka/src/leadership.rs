//! The election of the one active host, for a topology that has no journal to elect it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use polybolt_connector::{Events, spawn};
use polybolt_core::{LeaderState, SourceEvent};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::election::{Election, ElectionGroup, ElectionState};
use crate::error::Result;

/// This host's part in the election of the active host. Dropping it withdraws, so that a standby takes over at once.
pub struct LeaderElection {
    election: Arc<Election>,
    /// The broker's ACLs keep this host out of the election's group.
    is_unauthorized: Arc<AtomicBool>,
}

impl LeaderElection {
    /// `on_change` is called whenever the leader may have changed.
    pub(crate) fn enter(
        election_group: ElectionGroup,
        events: Arc<Events<SourceEvent>>,
        on_change: impl Fn() + Send + 'static,
    ) -> Result<Option<Self>> {
        let group = election_group.group.clone();
        let is_unauthorized = Arc::new(AtomicBool::new(false));
        let unauthorized = is_unauthorized.clone();
        let (sender, entered) = mpsc::channel();
        spawn("kafka election", move || {
            let election = Election::enter(election_group, events.clone()).map(Arc::new);
            let watched = election.as_ref().map(Arc::downgrade).unwrap_or_default();
            sender.send(election).ok();
            while let Some(checked) = watched.upgrade().map(|election| election.check()) {
                match checked {
                    // A user whose ACLs cover only the spout's own group must still be able to run.
                    Err(error) if error.kafka_code() == Some(Code::GroupAuthorizationFailed) => {
                        tracing::warn!(
                            "this host may not join the group {group}, so it is active unasked; run no second one"
                        );
                        unauthorized.store(true, Ordering::Relaxed);
                    }
                    Err(error) => events.fail(&error),
                    Ok(()) => {}
                }
                on_change();
                thread::park();
            }
        })?;
        let election = entered.recv().ok().transpose()?;
        Ok(election.map(|election| Self { election, is_unauthorized }))
    }

    /// Whether this host leads. The answer is correct even just after the process wakes from a freeze.
    pub fn leader_state(&self) -> LeaderState {
        match self.election.leader_state() {
            _ if self.is_unauthorized.load(Ordering::Relaxed) => LeaderState::Leader,
            ElectionState::Leading(_) => LeaderState::Leader,
            ElectionState::Standby => LeaderState::Standby,
            ElectionState::Undecided => LeaderState::Unknown,
        }
    }
}

impl Drop for LeaderElection {
    fn drop(&mut self) {
        self.election.leave();
    }
}
