//! Finding the one tuple to blame when many fail together.
//!
//! The suspects of a crash or a failed batch are delivered again in smaller groups, each alone in its task.
//! A group that fails is split again, and only a tuple that fails in a group of one is charged.

use polybolt_core::ComponentId;

/// A restart costs far more than a round trip, so a crash is split many ways.
const WAYS_AFTER_CRASH: usize = 64;
/// Here each group costs a call of a batch handler, or a wait for a tick.
const WAYS_WHEN_GROUPS_ARE_SLOW: usize = 4;

/// How suspects are to be delivered.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BisectHint {
    /// The largest group.
    pub group: usize,
    /// A group keeps the task until it is acked, not just handled: the bolt may fail later, at a tick.
    pub until_acked: bool,
}

impl BisectHint {
    /// For the tuples that a task had when it died. `kept` says that it acks later than it handles.
    pub fn after_crash(suspects: usize, repeated: bool, kept: bool) -> Self {
        let ways = if repeated && kept { WAYS_WHEN_GROUPS_ARE_SLOW } else { WAYS_AFTER_CRASH };
        Self { group: suspects.div_ceil(ways).max(1), until_acked: repeated }
    }

    /// For the tuples of a batch that failed.
    pub fn after_batch(suspects: usize) -> Self {
        Self { group: suspects.div_ceil(WAYS_WHEN_GROUPS_ARE_SLOW).max(1), until_acked: true }
    }

    /// The stricter of two.
    pub fn and(self, other: Self) -> Self {
        Self {
            group: self.group.min(other.group),
            until_acked: self.until_acked || other.until_acked,
        }
    }
}

/// The bolts at which a record is a suspect.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BisectHints(Vec<(ComponentId, BisectHint)>);

impl BisectHints {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn at(&self, bolt: ComponentId) -> Option<BisectHint> {
        self.0.iter().find(|(suspected_at, _)| *suspected_at == bolt).map(|(_, hint)| *hint)
    }

    pub fn set(&mut self, bolt: ComponentId, hint: BisectHint) {
        self.0.retain(|(suspected_at, _)| *suspected_at != bolt);
        self.0.push((bolt, hint));
    }

    pub fn merge(&mut self, other: &Self) {
        for &(bolt, hint) in &other.0 {
            self.set(bolt, self.at(bolt).map_or(hint, |own| own.and(hint)));
        }
    }
}
