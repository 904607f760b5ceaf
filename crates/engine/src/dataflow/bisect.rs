//! Finding the one tuple to blame when many fail together.
//!
//! The tuples of a crash or a failed batch are suspects. They are delivered again in smaller
//! groups, and each group has its task to itself. A group that fails is split again, and only a
//! tuple that fails in a group of one is charged.

use polybolt_core::ComponentId;

/// A restart costs far more than a round trip, so a crash is split many ways.
const WAYS_AFTER_CRASH: usize = 64;
/// Fewer ways, for when each group costs a call of a batch handler or a wait for a tick.
const WAYS_WHEN_GROUPS_ARE_SLOW: usize = 4;

/// How to deliver suspects so that the next failure narrows them down.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct BisectHint {
    /// The most tuples to deliver together.
    pub group: usize,
    /// The group has the task to itself until it is acked, not just handled. The bolt may fail it
    /// later, at a tick.
    pub until_acked: bool,
}

impl BisectHint {
    /// One tuple at a time, until its handler has returned.
    pub const ALONE: Self = Self { group: 1, until_acked: false };

    /// For the tuples that a task had when it died. `repeated` means that the bolt crashed recently
    /// too, and `kept` that it acks tuples after its handler has returned.
    pub fn after_crash(suspects: usize, repeated: bool, kept: bool) -> Self {
        let ways = if repeated && kept { WAYS_WHEN_GROUPS_ARE_SLOW } else { WAYS_AFTER_CRASH };
        Self { group: suspects.div_ceil(ways).max(1), until_acked: repeated }
    }

    /// For the tuples of a batch that failed.
    pub fn after_batch(suspects: usize) -> Self {
        Self { group: suspects.div_ceil(WAYS_WHEN_GROUPS_ARE_SLOW).max(1), until_acked: true }
    }

    /// For the anchors of a tuple that failed. A bolt that keeps them until a tick must have one
    /// group at a time. One that joins them by hand needs the next group before it can ack.
    pub fn after_sharing(anchors: usize, has_ticks: bool) -> Self {
        Self { until_acked: has_ticks, ..Self::after_batch(anchors) }
    }

    /// The stricter of two.
    fn and(self, other: Self) -> Self {
        Self {
            group: self.group.min(other.group),
            until_acked: self.until_acked || other.until_acked,
        }
    }
}

/// A record's hint for each bolt at which it is a suspect.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct BisectHints(Vec<(ComponentId, BisectHint)>);

impl BisectHints {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn at(&self, bolt: ComponentId) -> Option<BisectHint> {
        self.0.iter().find(|(suspected_at, _)| *suspected_at == bolt).map(|(_, hint)| *hint)
    }

    pub fn only(bolt: ComponentId, hint: BisectHint) -> Self {
        Self(vec![(bolt, hint)])
    }

    /// Adds a hint. One that the bolt has already only gets stricter.
    pub fn tighten(&mut self, bolt: ComponentId, hint: BisectHint) {
        match self.0.iter_mut().find(|(suspected_at, _)| *suspected_at == bolt) {
            Some((_, own)) => *own = own.and(hint),
            None => self.0.push((bolt, hint)),
        }
    }

    pub fn merge(&mut self, other: &Self) {
        for &(bolt, hint) in &other.0 {
            self.tighten(bolt, hint);
        }
    }
}
