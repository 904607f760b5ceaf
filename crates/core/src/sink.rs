//! What a sink answers to a [`Delivery`](super::Delivery), and what a sink of dead letters is given.

use std::ops::Range;

use serde::{Deserialize, Serialize};

use crate::TupleId;

/// From a sink to the engine. Every id is answered once, by `Durable` or `Rejected`, in any order.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SinkEvent {
    /// These tuples would survive a power cut.
    Durable(Vec<Range<TupleId>>),
    /// This tuple can never be written, for this reason.
    Rejected(TupleId, String),
    /// The answer to [`SinkStep::Commit`](super::SinkStep::Commit): the batch is durable, now or from before.
    Committed,
    /// The other answer to a commit: the batch may not be durable, for this reason, and must be sent again.
    Aborted(String),
    /// From a hop: how many records in its topic no host has finished.
    Lag(u64),
    /// A transient error: the sink keeps its tuples and retries.
    /// It is sent again, at most once a second, while the error lasts.
    Outage(String),
    /// A fatal error: neither retrying nor dropping a tuple would help.
    Failed(String),
}

/// A record that was given up, on its way to a sink as a tuple. The sink chooses the stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub struct DeadLetter<'a> {
    /// The component at which it last failed.
    pub component: &'a str,
    /// The last error.
    pub error: &'a str,
    /// How often it was tried.
    pub attempts: u32,
    /// When it was given up, in epoch milliseconds.
    pub failed_at_ms: i64,
    /// The record, as its source gave it in [`Records::raws`](super::Records::raws). With a `receiver` it is a tuple,
    /// encoded as a [`HopRecord`](super::HopRecord).
    #[serde(with = "serde_bytes")]
    pub raw: &'a [u8],
    /// Set if a tuple was given up, and not its record: the component to which a redrive returns it.
    pub receiver: Option<&'a str>,
}

impl<'a> DeadLetter<'a> {
    /// The letter as a tuple: a msgpack list of its fields.
    pub fn encode(&self) -> Vec<u8> {
        let mut tuple = Vec::new();
        let written = rmp_serde::encode::write(&mut tuple, self);
        debug_assert!(written.is_ok(), "writing plain fields to a Vec cannot fail");
        tuple
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(tuple: &'a [u8]) -> Option<Self> {
        rmp_serde::from_slice(tuple).ok()
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::value;

    #[test]
    fn a_dead_letter_is_a_valid_tuple_that_reads_back_unchanged() {
        for raw in [&b""[..], b"text", &[0xff; 300]] {
            let letter = DeadLetter {
                component: "split",
                error: "é",
                attempts: 3,
                failed_at_ms: -1,
                raw,
                receiver: None,
            };
            let tuple = letter.encode();
            assert_eq!(value::check(&tuple), Ok(&[][..]));
            assert_eq!(DeadLetter::decode(&tuple), Some(letter));
            assert_eq!(DeadLetter::decode(&tuple[..tuple.len() - 1]), None);
        }
    }
}
