//! The part of a plan that describes Kafka and file spouts.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use super::{File, Formats, Pending};
use crate::model::ComponentId;

/// A spout that the host runs itself.
#[derive(Debug, Clone)]
pub struct Source {
    /// Where its records come from.
    pub reader: Reader,
    /// How a record's key and value are decoded.
    pub formats: Formats,
    /// What each field of its stream holds.
    pub picks: Vec<Pick>,
    /// A record that misses any of these is skipped.
    pub conditions: Vec<Condition>,
    /// Whether a record that cannot be decoded is skipped, instead of becoming a dead letter.
    pub skip_undecodable: bool,
    /// What the watermark is made of.
    pub event_time: EventTime,
    /// Whether a key has only one unfinished record at a time.
    pub ordered: bool,
    /// The parts of a record that go with all its tuples, by name.
    pub carry: Vec<(&'static str, Pick)>,
    /// What follows a failure.
    pub retry: Retry,
    /// Its sink of dead letters.
    pub dead_letters: Option<ComponentId>,
    /// The bound on its unfinished records.
    pub pending: Pending,
}

/// When a spout's records happened.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct EventTime {
    /// Where to read it; with none, it is the record's timestamp.
    pub field: Option<Pick>,
    /// How long the watermark waits for a partition that has nothing new.
    pub idle: Duration,
}

impl Default for EventTime {
    fn default() -> Self {
        Self { field: None, idle: Duration::from_secs(60) }
    }
}

/// The kinds of source.
#[derive(Debug, Clone)]
pub enum Reader {
    /// Topics, read as a member of a group.
    Kafka(Subscription),
    /// A record a line.
    File(File),
}

/// How to reach a cluster.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Kafka {
    /// `host:port`, comma-separated.
    pub brokers: String,
    /// librdkafka settings.
    pub properties: BTreeMap<String, String>,
    /// Where its OAUTHBEARER tokens come from.
    pub oauth: Option<TokenCommand>,
    /// The topology's folder, for properties that name files.
    pub folder: PathBuf,
}

/// A command that prints a token and its expiry.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct TokenCommand {
    /// The program and its arguments; never empty.
    pub command: Vec<String>,
    /// Its working folder.
    pub cwd: PathBuf,
    /// How long one run may take.
    pub timeout: Duration,
}

/// What a Kafka spout reads.
#[derive(Debug, Clone)]
pub struct Subscription {
    /// The cluster.
    pub kafka: Kafka,
    /// The topics; never empty.
    pub topics: Vec<String>,
    /// The consumer group.
    pub group: String,
    /// Where to begin when the group has no offset.
    pub start: Start,
    /// Whether an offset that is out of range moves to the earliest, instead of stopping the run.
    pub reset_out_of_range: bool,
}

/// A place in a topic.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Start {
    /// The oldest record.
    Earliest,
    /// After the newest.
    Latest,
    /// The first record at or after this time, in epoch milliseconds.
    Time(i64),
    /// Offsets by topic and partition. A partition that is not listed starts at its oldest record.
    Offsets(BTreeMap<(String, i32), i64>),
}

/// A part of a record.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pick {
    /// The decoded value, or with a path a part of it.
    Value(Vec<Step>),
    /// The key, as text or bytes.
    Key,
    /// A key in a format that has parts, or with a path one of them.
    DecodedKey(Vec<Step>),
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
    /// The attempt, from 1.
    Attempt,
    /// When the host took the record.
    ReceivedAt,
}

/// One step into a value.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    /// An entry of a map.
    Key(String),
    /// An item of a list.
    Index(usize),
}

impl Step {
    /// The key, if it is an entry of a map.
    pub fn key(&self) -> Option<&str> {
        if let Self::Key(key) = self { Some(key) } else { None }
    }
}

/// One entry of a spout's `where`.
#[derive(Debug, Clone)]
pub struct Condition {
    /// What is tested. A test of the whole value sees the record's raw text, before decoding.
    pub pick: Pick,
    /// The test.
    pub test: Test,
}

/// A test of a value.
#[derive(Debug, Clone)]
pub enum Test {
    /// It equals one of these scalars, as keys are equal.
    OneOf(Vec<serde_json::Value>),
    /// It is there and not nil, or the opposite.
    Exists(bool),
    /// It is text (or bytes) in which the pattern is found.
    Matches(regex::bytes::Regex),
    /// It misses this test.
    Not(Box<Test>),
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
}
