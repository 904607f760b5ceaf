//! Snapshots.

use super::Engine;
use crate::model::{ComponentSnapshot, Phase, Snapshot};

impl Engine {
    /// All that is measured, as of the last step. It looks at every unfinished record, so about one a second is right.
    pub fn snapshot(&mut self) -> Snapshot {
        let totals = self.totals().iter().cloned();
        let components =
            totals.map(|totals| ComponentSnapshot { totals, ..Default::default() }).collect();
        let phase = match self.started {
            _ if self.cx.halt.is_some() || !self.ending.is_running() => Phase::Ending,
            true => Phase::Running,
            false => Phase::Starting,
        };
        let failure = self.cx.failure.clone();
        Snapshot { at: self.cx.now, phase, failure, components, ..Snapshot::default() }
    }
}
