//! Why tuples failed, and what that means for their records.

use std::time::Duration;

use polybolt_core::{ComponentId, TaskId};

use crate::bisect::BisectHint;

/// What a failure means for the records behind it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The tuple failed by itself, which costs an attempt.
    Charge,
    /// No retry can cure it.
    Reject,
    /// It failed among others, and is to be tried in a smaller group.
    Suspect(BisectHint),
    /// It is to be tried again after this long, at no charge.
    Later(Duration),
    /// Its task died of something else, so it is retried at no charge.
    Bystander,
}

/// Where and why tuples failed. All the records that the failure hits share it.
#[derive(Debug)]
pub struct FailureCause {
    pub at: ComponentId,
    pub task: TaskId,
    pub error: String,
    pub kind: FailureKind,
}
