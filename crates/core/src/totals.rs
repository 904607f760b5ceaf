//! The engine's measurements.

use std::time::Duration;

/// What a component has done since the run began. Each kind of component uses its own fields.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Totals {
    /// Records that a spout took up, each once however often it was tried.
    pub read: u64,
    /// Records that a spout passed over on purpose.
    pub skipped: u64,
    /// Records written as dead letters.
    pub dead: u64,
    /// Records or tuples finished; for a sink, written.
    pub acked: u64,
    /// Failures of records or tuples.
    pub failed: u64,
    /// Tuples that a bolt read.
    pub executed: u64,
    /// Tuples that a bolt emitted.
    pub emitted: u64,
    /// Untracked tuples that died with a task.
    pub lost: u64,
    /// Tuples that came too late for a bolt with state.
    pub late: u64,
    /// Records whose time was too far ahead to move the watermark.
    pub skewed: u64,
    /// Processes started in place of others.
    pub restarts: u64,
    /// From a record's receipt to its last ack.
    pub complete_latency: Quantiles,
    /// From a record's own timestamp to its last ack.
    pub end_to_end_latency: Quantiles,
}

/// The middle and the tail of a distribution.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub struct Quantiles {
    /// The median.
    pub p50: Duration,
    /// The 99th percentile.
    pub p99: Duration,
}
