//! The election of the one active host, for a topology that has no journal to elect it.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;

use polybolt_connector::{Events, spawn};
use polybolt_core::{LeaderState, SourceEvent};
use rdkafka::error::RDKafkaErrorCode as Code;

use crate::error::Result;
use crate::standby::{self, Ballot, Election};

/// This host's candidacy to be the active one. Dropping it withdraws, so that a standby takes over at once.
pub struct Candidacy {
    election: Arc<Election>,
    /// The broker allows no election.
    is_barred: Arc<AtomicBool>,
}

impl Candidacy {
    /// `nudge` is called whenever the leader may have changed.
    pub(crate) fn enter(
        ballot: Ballot,
        events: Arc<Events<SourceEvent>>,
        nudge: impl Fn() + Send + 'static,
    ) -> Result<Option<Self>> {
        let group = ballot.group.clone();
        let is_barred = Arc::new(AtomicBool::new(false));
        let (barred, (sender, entered)) = (is_barred.clone(), mpsc::channel());
        spawn("kafka election", move || {
            let election = Election::enter(ballot, events.clone()).map(Arc::new);
            let watched = election.as_ref().map(Arc::downgrade).unwrap_or_default();
            sender.send(election).ok();
            while let Some(checked) = watched.upgrade().map(|election| election.check()) {
                match checked {
                    // Rights that were granted for the spout's own group alone must go on being enough.
                    Err(error) if error.kafka_code() == Some(Code::GroupAuthorizationFailed) => {
                        tracing::warn!(
                            "this host may not join the group {group}, so it is active unasked; run no second one"
                        );
                        barred.store(true, Ordering::Relaxed);
                    }
                    Err(error) => events.fail(&error),
                    Ok(()) => {}
                }
                nudge();
                thread::park();
            }
        })?;
        let election = entered.recv().ok().transpose()?;
        Ok(election.map(|election| Self { election, is_barred }))
    }

    /// Whether this host leads. It is right even in the first moment after a freeze.
    pub fn leader_state(&self) -> LeaderState {
        match self.election.standing() {
            _ if self.is_barred.load(Ordering::Relaxed) => LeaderState::Leading,
            standby::Standing::Leading(_) => LeaderState::Leading,
            standby::Standing::Behind => LeaderState::StandingBy,
            standby::Standing::Undecided => LeaderState::Undecided,
        }
    }
}

impl Drop for Candidacy {
    fn drop(&mut self) {
        self.election.leave();
    }
}
