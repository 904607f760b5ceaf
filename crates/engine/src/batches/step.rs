//! How far the oldest batch has come in its commit.

use polybolt_core::{ComponentId, Time, TupleId, Txid};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// Bolts that depend on no state are still at work.
    Processing,
    /// Nothing may commit before the journal holds the batch.
    Journalling(Transaction),
    States,
    /// One sink outside Kafka.
    Writing(ComponentId, Transaction),
    Finishing(Transaction),
    /// The batch is given up, but this sink has yet to answer for it.
    Leaving(ComponentId),
}

impl Step {
    pub fn awaits_outcome(&self) -> bool {
        matches!(
            self,
            Self::Journalling(Transaction { phase: TransactionPhase::Committing(_), .. })
        )
    }
}

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Transaction {
    pub phase: TransactionPhase,
    pub aborts: u32,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum TransactionPhase {
    Due(Time),
    Pouring(Vec<Pour>),
    /// With each batch and attempt that it journals.
    Committing(Vec<(Txid, u32)>),
    Committed,
}

impl Default for TransactionPhase {
    fn default() -> Self {
        Self::Due(Time(0))
    }
}

/// A stage on its way to its sink.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Pour {
    pub sink: ComponentId,
    /// The first bucket that is not yet queued.
    pub bucket: u32,
    /// The end of the ids, once all are sent.
    pub end: Option<TupleId>,
}
