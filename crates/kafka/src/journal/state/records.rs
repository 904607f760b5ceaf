//! The state topic's own records. Their keys begin with the id 0, which no bolt has.

use polybolt_core::Txid;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::error::{STATE_VERSION, TopicFault};

/// The topic's first record. It is written once, so a topic that has it has lost nothing to retention.
pub const ORIGIN_KEY: &[u8] = b"\0\0origin";
/// The last record of each transaction.
pub const MARKER_KEY: &[u8] = b"\0\0marker";

/// Says which transaction a topic, a copy or a journal has got to.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Marker {
    pub journal: String,
    /// Counts the transactions that wrote to the topic, from 1.
    pub serial: u64,
    /// The last finished batch.
    pub txid: Txid,
    /// How many rows this transaction wrote.
    pub rows: u64,
    /// The marker is at this offset or a later one, unless the log has lost records.
    pub offset: i64,
    /// In epoch milliseconds.
    pub time: i64,
}

/// The value of the origin.
#[derive(Serialize, Deserialize)]
pub struct Origin {}

#[derive(Serialize, Deserialize)]
struct Versioned<T> {
    version: u64,
    #[serde(flatten)]
    record: T,
}

pub fn encode(record: &impl Serialize) -> serde_json::Result<Vec<u8>> {
    serde_json::to_vec(&Versioned { version: STATE_VERSION, record })
}

pub fn decode<T: DeserializeOwned>(json: &[u8], offset: i64) -> Result<T, TopicFault> {
    let foreign = |_| TopicFault::Foreign(offset);
    match serde_json::from_slice::<Versioned<Origin>>(json).map_err(foreign)?.version {
        STATE_VERSION => serde_json::from_slice(json).map_err(foreign),
        other => Err(TopicFault::Version(other)),
    }
}
