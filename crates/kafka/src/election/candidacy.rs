//! Whether this host leads, by what its group has said and how long ago. It does no I/O and reads no clock.

use std::time::{Duration, Instant};

use polybolt_config::Kafka;
use polybolt_core::LeaderState;

use crate::settings;

const HEARTBEAT_MS: u64 = 500;
/// What a rebalance may take besides waiting out a dead member's session.
const REBALANCE_SLACK: Duration = Duration::from_secs(5);

/// Numbers each unbroken period in which this host leads.
pub type Term = u64;

#[derive(Clone, Copy)]
pub struct Timing {
    pub session: Duration,
    pub heartbeat: Duration,
}

impl Timing {
    pub fn of(kafka: &Kafka) -> Self {
        let session = settings::session_timeout(kafka);
        let heartbeat_ms = settings::number(kafka, "heartbeat.interval.ms").unwrap_or(HEARTBEAT_MS);
        let heartbeat_ms = heartbeat_ms.min((session.as_millis() as u64).div_ceil(3));
        Self { session, heartbeat: Duration::from_millis(heartbeat_ms) }
    }
}

pub struct Candidacy {
    timing: Timing,
    /// As the group last said.
    state: LeaderState,
    /// The latest term in which this host led.
    term: Term,
    /// When the candidate last ran.
    awake_at: Instant,
    rebalancing_since: Option<Instant>,
    is_resigning: bool,
    is_leaving: bool,
}

impl Candidacy {
    pub fn new(timing: Timing, now: Instant) -> Self {
        Self {
            timing,
            state: LeaderState::Unknown,
            term: 0,
            awake_at: now,
            rebalancing_since: None,
            is_resigning: false,
            is_leaving: false,
        }
    }

    /// A host that wakes from a freeze is no longer the leader, even if its candidate has not run yet.
    pub fn leader_state(&self, now: Instant) -> LeaderState {
        if self.is_in_doubt(now) { LeaderState::Unknown } else { self.state }
    }

    pub fn term(&self, now: Instant) -> Option<Term> {
        (self.leader_state(now) == LeaderState::Leader).then_some(self.term)
    }

    pub fn is_leaving(&self) -> bool {
        self.is_leaving
    }

    /// It has asked to join the group.
    pub fn begin_session(&mut self, now: Instant) {
        self.awake_at = now;
        self.rebalancing_since = Some(now);
    }

    /// Notes that the candidate runs. Returns false if its session is over, or may be.
    pub fn renew_session(&mut self, now: Instant) -> bool {
        let is_live = !self.is_in_doubt(now);
        if is_live {
            self.awake_at = now;
        }
        is_live
    }

    pub fn end_session(&mut self) {
        self.state = LeaderState::Unknown;
        self.is_resigning = false;
    }

    /// Every rebalance begins with a revocation. The leader changes only when the rebalance ends.
    pub fn revoke(&mut self, now: Instant) {
        self.rebalancing_since = Some(now);
    }

    pub fn assign(&mut self, leads: bool) {
        if leads && self.state != LeaderState::Leader {
            self.term += 1;
        }
        self.state = if leads { LeaderState::Leader } else { LeaderState::Standby };
        self.rebalancing_since = None;
    }

    /// Stops leading if a rebalance has lasted too long, and returns whether it has.
    ///
    /// The client does not watch its session during a rebalance.
    pub fn give_up_on_rebalance(&mut self, now: Instant) -> bool {
        let longest = self.timing.session + REBALANCE_SLACK;
        let is_overdue = self.rebalancing_since.is_some_and(|since| now - since >= longest);
        if is_overdue {
            self.state = LeaderState::Unknown;
        }
        is_overdue
    }

    pub fn resign(&mut self, term: Term) {
        self.is_resigning |= self.state == LeaderState::Leader && self.term == term;
    }

    pub fn withdraw(&mut self) {
        self.is_leaving = true;
    }

    /// The last heartbeat may have been a whole interval before the process last ran.
    fn is_in_doubt(&self, now: Instant) -> bool {
        let Timing { session, heartbeat } = self.timing;
        self.is_resigning || self.is_leaving || now - self.awake_at >= session - heartbeat
    }
}
