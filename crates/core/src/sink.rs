//! What a sink answers to a [`Delivery`](super::Delivery), and what a sink of dead letters is given.

use std::ops::Range;

use rmp::decode;
use rmp::encode::{self, ByteBuf};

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
    /// The other answer: the batch may not be durable, for this reason, and is to be sent again.
    Aborted(String),
    /// From a hop: how many records in its topic no host has finished.
    Lag(u64),
    /// Trouble that waiting may cure; the sink keeps its tuples and tries again. It is repeated, at most once a second, while it lasts.
    Outage(String),
    /// Trouble that neither waiting nor dropping a tuple can cure.
    Failed(String),
}

/// A record that was given up, on its way to a sink as a tuple. The sink chooses the stored format.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct DeadLetter<'a> {
    /// The record, as its source gave it in [`Records::raws`](super::Records::raws).
    pub raw: &'a [u8],
    /// The component at which it last failed.
    pub component: &'a str,
    /// The last error.
    pub error: &'a str,
    /// How often it was tried.
    pub attempts: u32,
    /// When it was given up, in epoch milliseconds.
    pub failed_at_ms: i64,
}

impl<'a> DeadLetter<'a> {
    /// The letter as a tuple.
    pub fn encode(&self) -> Vec<u8> {
        let mut tuple = ByteBuf::new();
        let written = encode::write_array_len(&mut tuple, 5)
            .and_then(|_| encode::write_str(&mut tuple, self.component))
            .and_then(|()| encode::write_str(&mut tuple, self.error))
            .and_then(|()| encode::write_u32(&mut tuple, self.attempts))
            .and_then(|()| encode::write_i64(&mut tuple, self.failed_at_ms))
            .and_then(|()| encode::write_bin(&mut tuple, self.raw));
        let Ok(()) = written;
        tuple.into_vec()
    }

    /// Reads what [`encode`](Self::encode) wrote.
    pub fn decode(mut tuple: &'a [u8]) -> Option<Self> {
        decode::read_array_len(&mut tuple).ok()?;
        let (component, rest) = decode::read_str_from_slice(tuple).ok()?;
        let (error, mut rest) = decode::read_str_from_slice(rest).ok()?;
        let attempts = decode::read_u32(&mut rest).ok()?;
        let failed_at_ms = decode::read_i64(&mut rest).ok()?;
        decode::read_bin_len(&mut rest).ok()?;
        Some(Self { raw: rest, component, error, attempts, failed_at_ms })
    }
}
