//! What a record buffer needs to know from outside: which batch a record joins, and whether more
//! will come.

use polybolt_core::{AssignmentId, ComponentId, Exclusion, Origin, Position, Time};

use crate::context::Context;
use crate::dataflow::{BatchId, Load, Place, Stamp};

/// What may be done with a source's next record.
#[derive(Debug)]
pub enum Admission {
    /// Nothing for now.
    Wait,
    /// It lies between the journalled batches, so it was skipped when they were cut.
    Skip,
    /// The journal says that this batch goes without it.
    Excluded(BatchId, Exclusion),
    /// It joins this batch, with as many of those after it as fit in `room` and lie below `until`.
    Join {
        batch: BatchId,
        room: Load,
        until: i64,
        /// The batch is journalled, so it takes its records whatever the limits.
        is_replay: bool,
    },
}

/// Decides which batch takes a source's records.
pub trait Admit {
    fn admission(&mut self, cx: &mut Context, spout: ComponentId, next: Origin) -> Admission;

    /// Notes that records of one partition have joined a batch, and returns the place of the first.
    fn admit(
        &mut self,
        spout: ComponentId,
        batch: BatchId,
        records: &[Origin],
        bytes: usize,
    ) -> Place;

    /// Gives such records their watermarks.
    fn stamp(
        &mut self,
        cx: &mut Context,
        spout: ComponentId,
        first: (BatchId, Place),
        at: AssignmentId,
        stamps: &mut [Stamp],
    );

    /// Notes that every record below these positions has been admitted or skipped.
    fn pass(&mut self, spout: ComponentId, positions: &[Position]);
}

/// Whether a buffer can expect more records, which would tell an outage from bad ones.
#[derive(Debug, Clone, Copy, Default)]
pub struct Supply {
    /// The input has ended.
    pub has_ended: bool,
    /// The input will end, so nobody waits to resume the run.
    pub is_bounded: bool,
    /// Records wait outside the buffer.
    pub has_backlog: bool,
    /// When a record that may yet lead to the buffer was last taken up.
    pub last_taken_at: Time,
}
