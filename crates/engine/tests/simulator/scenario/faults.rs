//! What goes wrong by chance, or at a set time.

use std::time::Duration;

use polybolt_core::ControlCommand;

/// Nothing goes wrong by chance after this long, so that a run can be expected to end.
pub const FAULT_PERIOD: Duration = Duration::from_secs(12);

/// How likely each is at a call of a handler. None of them uses up a record's last attempt.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Chances {
    pub fail: f64,
    pub hang: f64,
    /// It asks for a later try.
    pub postpone: f64,
    /// It emits and acks only after `hold_timeout`; at most once for a record.
    pub late: f64,
    pub double_ack: f64,
    /// An aggregator or a state raises, before or after it has done its work.
    pub mishap: f64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Fault {
    /// A process is killed.
    Crash,
    /// A process stands still, for less than `timeout`.
    Stall,
    /// A process fails every call for as long as it lives.
    Wedge,
    /// Some partitions are revoked or lost.
    Rebalance,
    /// The sinks and the journal answer nothing for a while.
    SinkOutage,
    /// A host is stopped, and another is started.
    Signal,
    HostKill,
    /// The leader is replaced, perhaps by itself.
    Takeover,
    /// The next transaction is aborted.
    Abort,
    /// The next commit takes effect, and its answer is lost.
    LostAnswer,
    /// These two are not faults, but are scheduled in the same way.
    Command(ControlCommand),
    Snapshot,
}
