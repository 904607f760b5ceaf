//! Elects one active host among those that run a topology. The others stand by.
//!
//! The candidates form a consumer group that reads nothing, and the one that is assigned partition 0 leads.
//! The `range` assignor gives that to the lowest member id, and an id begins with the time at which its candidate
//! joined.
//! So the oldest candidate leads, and neither a new host nor one that comes back displaces it.
//!
//! A candidate needs partition 0 of all its topics. So two that have a topic in common never both lead, and two that
//! have none in common both do.

mod candidacy;
mod candidate;
#[cfg(test)]
mod tests;

use std::sync::{Arc, Mutex};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

pub use candidacy::Term;
use candidacy::{Candidacy, Timing};
use candidate::Candidate;
use polybolt_config::Kafka;
use polybolt_connector::{ConnectorEvent, Events, lock, spawn};
use polybolt_core::LeaderState;

use crate::error::{KafkaError, Result};

const LEAVE_WAIT: Duration = Duration::from_secs(2);
const LEAVE_POLL: Duration = Duration::from_millis(2);

/// The consumer group in which the election is held.
pub struct ElectionGroup {
    pub kafka: Kafka,
    pub group: String,
    /// The topics that only one host may read at a time.
    pub topics: Vec<String>,
    /// The host has made sure of the topics, so a broker that lacks one has yet to learn of it.
    pub topics_exist: bool,
}

/// This host's part in the election of the active host. Dropping it withdraws, so that a standby takes over at once.
pub struct LeaderElection {
    candidacy: Arc<Mutex<Candidacy>>,
    candidate: Thread,
}

impl LeaderElection {
    /// Joins the election. Outages go to `events`.
    ///
    /// `on_change` is called whenever the leader may have changed, and with the error if one ends the candidacy.
    pub(crate) fn enter<E: ConnectorEvent + 'static>(
        election_group: ElectionGroup,
        events: Arc<Events<E>>,
        on_change: impl Fn(Option<KafkaError>) + Send + 'static,
    ) -> Result<Self> {
        let timing = Timing::of(&election_group.kafka);
        let candidacy = Arc::new(Mutex::new(Candidacy::new(timing, Instant::now())));
        let on_change = Box::new(on_change);
        let candidate =
            Candidate { election_group, timing, candidacy: candidacy.clone(), events, on_change };
        Ok(Self { candidacy, candidate: spawn("kafka standby", move || candidate.run())? })
    }

    /// Whether this host leads. The answer is correct even just after the process wakes from a freeze.
    pub fn leader_state(&self) -> LeaderState {
        lock(&self.candidacy).leader_state(Instant::now())
    }

    /// The term in which this host leads, if it does.
    pub(crate) fn term(&self) -> Option<Term> {
        lock(&self.candidacy).term(Instant::now())
    }

    /// Gives up this term, if it still runs, and joins again behind the other candidates.
    pub(crate) fn resign(&self, term: Term) {
        lock(&self.candidacy).resign(term);
        self.candidate.unpark();
    }
}

impl Drop for LeaderElection {
    /// Waits briefly for the group to learn of it, so that a standby need not wait for the session to expire.
    fn drop(&mut self) {
        let deadline = Instant::now() + LEAVE_WAIT;
        lock(&self.candidacy).withdraw();
        self.candidate.unpark();
        // The candidate's thread holds the other reference until it has left.
        while Arc::strong_count(&self.candidacy) > 1 && Instant::now() < deadline {
            thread::sleep(LEAVE_POLL);
        }
    }
}
