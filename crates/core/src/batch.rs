//! Exactly-once batches: what the engine shares with the journal, and with the sinks that commit.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Arc;

use crate::state::{Changes, Restored, Restoring};
use crate::{ComponentId, Delivery, Ending, EventTimes, Partition};

/// A batch's number in its journal, from 1.
pub type Txid = u64;

/// A batch as bolts and sinks see it.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Batch {
    /// Its number.
    pub txid: Txid,
    /// From 1, and higher at each replay.
    pub attempt: u32,
    /// When it was cut, in epoch milliseconds.
    pub time_ms: i64,
    /// The event time that every partition has reached; 0 until there is one.
    pub watermark_ms: i64,
    /// The event time of each spout and partition.
    pub times: Arc<EventTimes>,
    /// Whether the input has ended for good.
    pub ending: Ending,
    /// Random for each journal.
    pub journal_id: Arc<str>,
    /// Whether the journal outlives the run. If not, the txids of other runs say nothing about a store.
    pub is_durable: bool,
    /// For one shard of a state, or for a SQL sink: the last finished batch that gave it tuples, or 0.
    /// A store that holds a lower txid has lost data.
    pub last_written: Txid,
}

/// [`Batch::last_written`] of each store, by its component's name and then by shard. A SQL sink has one shard.
pub type LastWritten = BTreeMap<String, Vec<Txid>>;

/// All that is needed to make a batch again.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct JournalEntry {
    /// The batch, with the last attempt that was journalled.
    pub batch: Batch,
    /// One for each partition that has records in it.
    pub ranges: Vec<OffsetRange>,
    /// The records that were given up.
    pub exclusions: Vec<Exclusion>,
    /// The tuples that were given up at or after an aggregator or a state.
    pub tuple_exclusions: Vec<TupleExclusion>,
    /// Stores behind at most this many aggregators and states may have committed, so nothing more can be left out of
    /// their input. It is `u32::MAX` in an entry of version 1.
    pub sealed_depth: u32,
}

/// A batch's part of one partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct OffsetRange {
    /// The spout that reads it.
    pub spout: ComponentId,
    /// The partition.
    pub partition: Partition,
    /// From its first record to just after its last.
    pub offsets: Range<i64>,
    /// How many of those records the spout did not skip.
    pub records: u64,
}

/// A record that is left out of its batch, with the details for its dead letter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exclusion {
    /// The index of its [`OffsetRange`].
    pub range: usize,
    /// Its offset.
    pub offset: i64,
    /// The component at which it last failed.
    pub component: String,
    /// The start of the last error.
    pub error: String,
    /// How often it was tried.
    pub attempts: u32,
}

/// A tuple that is left out of its batch, with the details for its dead letter.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TupleExclusion {
    /// The component that does not get it.
    pub receiver: String,
    /// A hash of its sender, its stream and its values. Equal tuples have an exclusion each.
    pub hash: u64,
    /// The component at which it last failed.
    pub component: String,
    /// The start of the last error.
    pub error: String,
    /// How often it was tried.
    pub attempts: u32,
}

/// The offset at which a spout resumes a partition.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SpoutOffset {
    /// The spout.
    pub spout: ComponentId,
    /// The partition.
    pub partition: Partition,
    /// The next offset to read.
    pub offset: i64,
}

/// From the engine to the journal. Kafka sinks write in the journal's transactions.
///
/// One transaction is under way at a time. Each ends in `Committed`, `Aborted` or `Replaced`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JournalCommand {
    /// Opens a transaction. Each [`Action::Write`](super::Action::Write) to a Kafka sink until `Commit` is part of it.
    Begin,
    /// Adds rows to the state topic, in the transaction that finishes their batch. Once that is committed they go to
    /// the local copy.
    Write(Arc<Changes>),
    /// Commits the transaction. It comes once every tuple written has been answered.
    Commit {
        /// Batches to journal, in order. One may come again, with a higher attempt.
        entries: Vec<JournalEntry>,
        /// The batch that this transaction finishes, if any.
        finished: Option<FinishedBatch>,
    },
    /// The run is over: give up the lead, and answer `Closed`. An open transaction is aborted.
    Close,
}

/// A batch that every state and SQL sink has committed. Only the Kafka transaction is left.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct FinishedBatch {
    /// The batch.
    pub batch: Batch,
    /// Where every partition of every spout stands after it.
    pub offsets: Vec<SpoutOffset>,
    /// The whole of it, this batch included.
    pub last_written: LastWritten,
}

/// From the journal to the engine.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum JournalEvent {
    /// This host leads now, and has fenced any other.
    Active(Recovery),
    /// The transaction is durable.
    Committed,
    /// The local copy of the state has every batch up to this one. It follows each finished batch, or a few at once, if
    /// the plan has state.
    Stored(Txid),
    /// The local copy is catching up. It comes about once a second, and once more at the end.
    Restoring(Restoring),
    /// The transaction did not commit, for this reason. It may be tried again.
    Aborted(String),
    /// This host no longer leads, for this reason, and stands by. Until the next `Active`, commands are ignored, and tuples are answered and dropped.
    Replaced(String),
    /// Trouble that waiting may cure. It is repeated, at most once a second, while it lasts.
    Outage(String),
    /// Trouble that stops the run.
    Failed(String),
    /// The answer to [`JournalCommand::Close`].
    Closed,
}

/// What the journal held when this host took the lead.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Recovery {
    /// The last batch that was committed everywhere; in a new journal, one whose numbers are all 0.
    pub finished: Batch,
    /// The journalled batches after it, in order.
    pub pending: Vec<JournalEntry>,
    /// As of `finished`.
    pub last_written: LastWritten,
    /// Set if the plan has state in the host.
    pub state: Option<Restored>,
}

/// What a Kafka or SQL sink is told under `exactly_once`, besides [`Action::Write`](super::Action::Write).
///
/// The engine keeps a batch's tuples until it is committed, so a sink keeps none. Between `Begin` and `Commit`,
/// `Durable` only says that tuples were taken, and is the answer even if the transaction is lost already.
#[derive(Debug, Clone)]
pub enum SinkStep {
    /// Write nothing, and answer each tuple with `Durable` if it could be written, or else with `Rejected`. It may come at any time.
    Check(Delivery),
    /// To a SQL sink: opens the batch's transaction, and drops one that is still open.
    Begin(Batch),
    /// To a SQL sink: this host no longer leads, so drop the open transaction. There is no answer.
    Rollback,
    /// To a SQL sink, once every tuple written has been answered. The answer is `Committed` or `Aborted`.
    Commit,
}

/// Names a file of staged tuples. None is used twice.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct SpillId(pub u64);

/// What to do with a file of staged tuples.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Spill {
    /// Add these to its end, making it if need be.
    Append(Vec<Vec<u8>>),
    /// Answer with these parts of it, end to end.
    Read(Vec<Range<u64>>),
    /// It is no longer needed.
    Delete,
}
