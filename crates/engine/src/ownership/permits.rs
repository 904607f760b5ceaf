//! What each component may do in this round.

use polybolt_core::ComponentId;

#[derive(Debug, Clone, Copy, Default)]
struct Permit {
    /// By the user.
    is_paused: bool,
    /// By an election or a rebalance.
    is_suspended: bool,
    /// By a lagging stage.
    is_held_back: bool,
    keeps_revoked: bool,
}

/// The user decides on pauses. [`Ownership`](super::Ownership) decides all else anew in each round.
#[derive(Debug)]
pub struct Permits {
    permits: Vec<Permit>,
    stands_by: bool,
}

impl Permits {
    pub fn new(components: usize) -> Self {
        Self { permits: vec![Permit::default(); components], stands_by: false }
    }

    /// Returns whether that is a change.
    pub fn set_paused(&mut self, spout: ComponentId, is_paused: bool) -> bool {
        std::mem::replace(&mut self.permits[spout.0].is_paused, is_paused) != is_paused
    }

    pub fn is_paused(&self, spout: ComponentId) -> bool {
        self.permits[spout.0].is_paused
    }

    /// Whether it must start no new work, and get no tick.
    pub fn is_suspended(&self, id: ComponentId) -> bool {
        self.permits[id.0].is_suspended
    }

    /// Whether a spout must take up no new record. Its retries go on, as the next stage may be waiting
    /// for them.
    pub fn is_held_back(&self, spout: ComponentId) -> bool {
        self.permits[spout.0].is_held_back
    }

    /// Whether a spout must send nothing for now.
    pub fn must_wait(&self, spout: ComponentId) -> bool {
        self.is_paused(spout) || self.is_suspended(spout)
    }

    /// Whether a spout must not yet hand back its revoked partitions, even if their records are done.
    pub fn keeps_revoked(&self, spout: ComponentId) -> bool {
        self.permits[spout.0].keeps_revoked
    }

    /// Whether this host owns nothing, so that no bolt here has anything to finish.
    pub fn stands_by(&self) -> bool {
        self.stands_by
    }

    pub(super) fn renew(&mut self) {
        for permit in &mut self.permits {
            *permit = Permit { is_paused: permit.is_paused, ..Permit::default() };
        }
    }

    pub(super) fn suspend(&mut self, id: ComponentId) {
        self.permits[id.0].is_suspended = true;
    }

    pub(super) fn hold_back(&mut self, spout: ComponentId) {
        self.permits[spout.0].is_held_back = true;
    }

    pub(super) fn suspend_all(&mut self) {
        self.permits.iter_mut().for_each(|permit| permit.is_suspended = true);
    }

    pub(super) fn keep_revoked(&mut self, spout: ComponentId) {
        self.permits[spout.0].keeps_revoked = true;
    }

    pub(super) fn set_stands_by(&mut self, stands_by: bool) {
        self.stands_by = stands_by;
    }
}
