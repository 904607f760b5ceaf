//! What passes between the engine and a source of records: a Kafka consumer or a file reader.

use std::fmt;
use std::num::NonZeroU64;
use std::ops::Range;

use crate::value::Tuples;
use crate::{AssignmentId, Time};

/// From a source to the engine.
#[derive(Debug)]
#[allow(clippy::large_enum_variant, reason = "nearly all events are records")]
pub enum SourceEvent {
    /// These partitions are now assigned to the source. This cancels an earlier `Ended`.
    Assigned(Vec<(AssignmentId, Partition)>),
    /// Records, which use up one credit.
    Records(Records),
    /// These partitions are being revoked. The engine finishes what it can of them, and answers with [`SourceCommand::Release`].
    Revoking(Vec<AssignmentId>),
    /// These partitions may have a new owner already: nothing more is committed for them, and there is no answer.
    Lost(Vec<AssignmentId>),
    /// Where the partitions just assigned are read from. It serves only to measure lag before their first record.
    Starts(Vec<Position>),
    /// Where partitions end at present, as far as a reader may see. It comes about once a second, with or without credit.
    ///
    /// Until a file has been read through, its end is an estimate, though always beyond what was read.
    Ends(Vec<Position>),
    /// Every record has been delivered.
    Ended,
    /// Trouble that waiting may cure. It is repeated, at most once a second, while it lasts.
    Outage(String),
    /// The answer to [`SourceCommand::Close`]: the last commit is durable.
    Closed,
    /// Trouble that stops the run. The source still obeys `Close` if it can.
    Failed(String),
}

/// From the engine to a source.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum SourceCommand {
    /// Permission to send this many more [`SourceEvent::Records`]. A source starts with none.
    Credit(usize),
    /// Everything before these positions is finished. Only those that moved are listed.
    Commit(Vec<Position>),
    /// Commit these, and let the revoked partitions go.
    Release(Vec<Position>),
    /// This host is now the leader.
    ///
    /// Under `exactly_once` a source reads nothing until this comes, and it never commits. It answers with `Assigned`,
    /// and gives every partition a new id. The listed ranges are unfinished batches. It reads those first, and delivers
    /// no other record until `Records::positions` has covered them all. Other partitions start at the journal's offsets.
    ///
    /// In any other topology that elects its host, this lets a Kafka source join its consumer group.
    Lead(Vec<(Partition, Range<i64>)>),
    /// These partitions are ahead in event time, and are not read until a later `Hold` leaves them out, or the next
    /// `Lead`. What has been fetched of them may still be delivered.
    Hold(Vec<AssignmentId>),
    /// This host no longer leads: stop reading until the next `Lead`. Unused credit stays.
    StandBy,
    /// Commit these, and close. It also ends a wait for `Release`.
    Close(Vec<Position>),
}

/// A sequence of records with rising offsets.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Partition {
    /// A topic and the number of its partition.
    Kafka(String, i32),
    /// A file, by the name to show. Offsets count lines from 0.
    File(String),
}

impl Partition {
    /// Names the record at `offset` for people.
    pub fn record(&self, offset: i64) -> String {
        match self {
            Self::Kafka(..) => format!("{self} offset {offset}"),
            Self::File(name) => format!("{name} line {}", offset + 1),
        }
    }
}

impl fmt::Display for Partition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Kafka(topic, number) => write!(f, "{topic} partition {number}"),
            Self::File(name) => f.write_str(name),
        }
    }
}

/// The next offset to read in a partition.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Position {
    /// The partition.
    pub assignment: AssignmentId,
    /// The offset.
    pub offset: i64,
}

/// Where and when a record was written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Origin {
    /// Its partition.
    pub assignment: AssignmentId,
    /// Its offset.
    pub offset: i64,
    /// Its own timestamp, or else the time of receipt, in epoch milliseconds.
    pub timestamp_ms: i64,
}

/// A hash of a record's key.
pub type RecordKey = NonZeroU64;

/// What a source read in one go, from any of its partitions, each in order.
///
/// It may have no tuples and only positions, as after a run of skipped records.
#[derive(Debug, Clone, Default)]
pub struct Records {
    /// When they were taken, before decoding.
    pub received_at: Time,
    /// A tuple for each record to deliver. A field that picks `attempt` holds 1.
    pub tuples: Tuples,
    /// The origin of each tuple.
    pub origins: Vec<Origin>,
    /// For each tuple, its event time in epoch milliseconds if the spout has an `event_time.field`; otherwise empty.
    pub event_times: Vec<i64>,
    /// For each tuple, its record as a dead letter would need it; empty if the spout has no dead letters. Opaque to the engine.
    pub raws: Tuples,
    /// For each tuple, its record's key unless that is nil; empty if the spout keeps no order and is no table.
    pub keys: Vec<Option<RecordKey>>,
    /// Of a table: the indexes of the tuples whose records have no value, rising.
    pub tombstones: Vec<usize>,
    /// For each tuple, a map of what the spout carries; empty if that is nothing.
    pub carried: Tuples,
    /// Records that could not be decoded, and are to become dead letters.
    pub undecodable: Vec<Undecodable>,
    /// In a redrive: the letters that hold a tuple.
    pub returned: Vec<ReturnedTuple>,
    /// How many records were passed over on purpose.
    pub skipped: u64,
    /// How far each partition touched has now been read, past skipped records, gaps and transaction markers.
    pub positions: Vec<Position>,
}

/// A record that gave no tuple.
#[derive(Debug, Clone)]
pub struct Undecodable {
    /// Where it is.
    pub origin: Origin,
    /// As in [`Records::raws`].
    pub raw: Vec<u8>,
    /// What is wrong with it.
    pub error: String,
}

/// The tuple of a dead letter, on its way back to the component that it was for.
#[derive(Debug, Clone)]
pub struct ReturnedTuple {
    /// Where the letter is.
    pub origin: Origin,
    /// As in [`DeadLetter::receiver`](super::DeadLetter::receiver).
    pub receiver: String,
    /// The tuple, encoded as a [`HopRecord`](super::HopRecord).
    pub record: Vec<u8>,
}
