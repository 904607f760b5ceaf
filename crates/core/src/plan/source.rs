//! The spouts that the host runs itself: Kafka and file spouts.

use std::time::Duration;

use super::TableVersion;
use crate::ComponentId;

/// A spout that the host runs itself.
#[derive(Debug, Clone)]
pub struct SourceSpec {
    /// Where its records come from.
    pub kind: SourceKind,
    /// What each field of its stream holds.
    pub picks: Vec<Pick>,
    /// What the watermark is made of.
    pub event_time: EventTime,
    /// How far the order of each key's records is kept.
    pub ordered: Ordered,
    /// The parts of a record that go with all its tuples, by name.
    pub carry: Vec<(&'static str, Pick)>,
    /// What follows a failure.
    pub retry: Retry,
    /// Its sink of dead letters.
    pub dead_letters: Option<ComponentId>,
    /// The bound on its unfinished records.
    pub pending: PendingLimit,
    /// Set if it feeds the table of a join.
    pub table: Option<TableVersion>,
    /// It feeds no other input of a bolt with state.
    pub is_only_table: bool,
}

impl SourceSpec {
    /// A spout whose tuples hold a record's whole value, with every other setting at its default.
    pub fn new(kind: SourceKind) -> Self {
        Self {
            kind,
            picks: vec![Pick::Value(Vec::new())],
            event_time: EventTime::default(),
            ordered: Ordered::None,
            carry: Vec::new(),
            retry: Retry::default(),
            dead_letters: None,
            pending: PendingLimit::default(),
            table: None,
            is_only_table: false,
        }
    }
}

/// How far a source keeps the order of each key's records.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Ordered {
    /// Not at all: the user has turned it off, or no component that [keeps order](super::Component::keeps_order) follows.
    None,
    /// Components that keep order get each key's tuples in their records' order.
    AtSinks,
    /// As `AtSinks`, and a key has only one unfinished record at a time.
    Key,
}

/// What a source reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum SourceKind {
    /// Topics, as a member of a consumer group.
    Kafka,
    /// A file, a record a line.
    File,
}

/// When a spout's records happened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventTime {
    /// Where to read it; with none, it is the record's timestamp.
    pub field: Option<Pick>,
    /// How far a partition's watermark stays behind its highest time.
    pub lag: Duration,
    /// How long the watermark waits for a partition that has nothing new; with none, for ever.
    pub idle: Option<Duration>,
    /// A longer jump ahead counts only once the next record confirms it.
    pub max_skew: Duration,
}

impl Default for EventTime {
    fn default() -> Self {
        let (idle, max_skew) = (Some(Duration::from_secs(60)), Duration::from_secs(3600));
        Self { field: None, lag: Duration::ZERO, idle, max_skew }
    }
}

/// A part of a record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pick {
    /// The decoded value, or with a path a part of it.
    Value(Vec<PathSegment>),
    /// The key, as text or bytes.
    Key,
    /// A key in a format that has parts, or with a path one of them.
    DecodedKey(Vec<PathSegment>),
    /// The name of the value's Avro type or Protobuf message.
    Type,
    /// The same for the key.
    KeyType,
    /// The topic; for a file, its name.
    Topic,
    /// The partition's number; for a file, 0.
    Partition,
    /// The offset; for a file, the line counted from 0.
    Offset,
    /// The record's own time; for a file, the time of receipt.
    Timestamp,
    /// A map of names to bytes.
    Headers,
    /// A list of `[name, value]` pairs, repeats included.
    HeaderList,
    /// The attempt, from 1.
    Attempt,
    /// When the host took the record.
    ReceivedAt,
}

/// One step into a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PathSegment {
    /// An entry of a map.
    Key(String),
    /// An item of a list.
    Index(usize),
}

impl PathSegment {
    /// The key, if it is an entry of a map.
    pub fn key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

/// What follows a record's failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct Retry {
    /// Tries in all; with none, for ever.
    pub attempts: Option<u32>,
    /// The first wait, which doubles.
    pub backoff: Duration,
    /// The longest wait.
    pub max_backoff: Duration,
    /// Different records that may fail in a row before the spout pauses.
    pub breaker: usize,
    /// How long a failure may be taken for an outage without new evidence.
    pub breaker_timeout: Duration,
}

impl Default for Retry {
    fn default() -> Self {
        Self {
            attempts: None,
            backoff: Duration::from_millis(100),
            max_backoff: Duration::from_secs(10),
            breaker: 100,
            breaker_timeout: Duration::from_secs(60),
        }
    }
}

/// A bound on unfinished work.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct PendingLimit {
    /// In records.
    pub count: usize,
    /// In bytes.
    pub bytes: usize,
}

impl Default for PendingLimit {
    fn default() -> Self {
        Self { count: 100_000, bytes: 64 << 20 }
    }
}
