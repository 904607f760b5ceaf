//! What the journal keeps of event time, so that a replay and a restart see the same watermarks.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

/// Event time at the end of a batch, by the name of each spout.
pub type EventTimes = BTreeMap<String, SpoutTime>;

/// One spout's event time.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct SpoutTime {
    /// The least watermark of its partitions that are not idle, once each has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub watermark: Option<i64>,
    /// All its partitions are idle, so it holds no other spout back.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub idle: bool,
    /// By `TOPIC/NUMBER`, or by a file's name.
    #[serde(default)]
    pub partitions: BTreeMap<String, PartitionTime>,
}

/// One partition's event time. Times are in epoch milliseconds.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct PartitionTime {
    /// The highest time that is believed.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub highest: Option<i64>,
    /// The last record's time, if the next has yet to confirm it.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub unconfirmed: Option<i64>,
    /// When it last gave a record, or was first read.
    #[serde(default)]
    pub heard_at: i64,
}

/// Whether the input has ended for good.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Ending {
    /// More may come.
    #[default]
    Open,
    /// It has. Windows close and timers fire, over as many batches as they need.
    Firing,
    /// That is done, and this is the journal's last batch.
    Final,
}
