//! Why tuples failed, and what that means for their records.

use std::time::Duration;

use polybolt_core::{ComponentId, TaskId};

use crate::dataflow::BisectHints;

/// What a failure means for the records behind it.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum FailureKind {
    /// The tuple failed by itself, which costs an attempt.
    Charge,
    /// No retry can cure it.
    Reject,
    /// It failed among others, and is to be tried in a smaller group.
    Suspect,
    /// It is to be tried again after this long, at no charge.
    Later(Duration),
    /// Something else failed, so it is retried at no charge.
    Bystander,
}

impl FailureKind {
    /// Whether it is known to be of this tuple, and of no other.
    pub fn is_own(self) -> bool {
        !matches!(self, Self::Suspect | Self::Bystander)
    }
}

/// Where and why tuples failed. All the records that the failure hits share it.
#[derive(Debug, Clone)]
pub struct FailureCause {
    pub at: ComponentId,
    pub task: TaskId,
    pub error: String,
    pub kind: FailureKind,
    /// How to deliver the records from now on.
    pub hints: BisectHints,
    /// A connection or a timeout caused it.
    pub is_transient: bool,
    /// The tuple reached `hold_timeout`.
    pub is_overdue: bool,
    /// The task has acked a later tuple, so this failure is not one of a row.
    pub is_passed: bool,
    /// Of a turn: the index of the call that failed, if that is known.
    pub call: Option<usize>,
}

impl FailureCause {
    pub fn new(at: ComponentId, task: TaskId, error: String, kind: FailureKind) -> Self {
        let hints = BisectHints::default();
        Self {
            at,
            task,
            error,
            kind,
            hints,
            is_transient: false,
            is_overdue: false,
            is_passed: false,
            call: None,
        }
    }
}
