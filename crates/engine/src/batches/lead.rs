//! What the active host keeps of its sources, and of the batches that it has cut.

use std::collections::VecDeque;

use polybolt_core::{Batch, ComponentId, JournalEntry, Time};

use super::intake::Intake;

/// The engine's dealings with one source.
#[derive(Debug, Default)]
pub struct Supply {
    pub assigned: bool,
    pub ended: bool,
    /// Credit that it has used and not got back.
    pub owed: usize,
    /// `StandBy`s that it has not answered. Until then its records are those of an earlier lead.
    pub stale: usize,
}

impl Supply {
    pub fn stand_by(&mut self) {
        *self = Self { owed: self.owed, stale: self.stale + 1, ..Self::default() };
    }
}

/// One spell as the active host.
#[derive(Debug)]
pub struct Lead {
    pub intake: Intake,
    /// Journalled batches that are not yet cut again.
    pub pending: VecDeque<JournalEntry>,
    /// The latest batch cut, and when.
    pub last: Batch,
    pub cut_at: Time,
}

impl Lead {
    /// Whether a journalled batch lacks records of this spout, which must then read on however full the intake is.
    pub fn awaits(&self, spout: ComponentId) -> bool {
        let mut extents = self.pending.iter().flat_map(|entry| &entry.ranges);
        extents.any(|extent| extent.spout == spout && !self.intake.covers(extent))
    }
}
