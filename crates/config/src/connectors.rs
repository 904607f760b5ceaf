//! What each source reads and each sink writes: the settings that the engine has no use for.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

use polybolt_core::plan::{SinkKind, SourceKind};
use polybolt_formats::{Decoding, Formats};
pub use polybolt_formats::{TokenCommand, TokenSource};

use crate::sql::SqlConfig;

/// The settings of a component that the host runs itself.
#[derive(Debug, Clone)]
pub enum Connector {
    /// A Kafka or file spout.
    Source(SourceConfig),
    /// A sink.
    Sink(SinkConfig),
    /// The sink of a spout's dead letters.
    DeadLetters(LetterStore),
    /// The writer of a repartition topic.
    Hop(HopConfig),
}

/// A Kafka or file spout.
#[derive(Debug, Clone)]
pub struct SourceConfig {
    /// Where its records come from.
    pub from: ReadFrom,
    /// How they become tuples.
    pub decoding: Decoding,
}

/// Where a spout's records come from.
#[derive(Debug, Clone)]
pub enum ReadFrom {
    /// Topics, read as a member of a group.
    Kafka(Subscription),
    /// A record a line.
    File(FileOrStdio),
}

impl ReadFrom {
    pub(crate) fn kind(&self) -> SourceKind {
        match self {
            Self::Kafka(_) => SourceKind::Kafka,
            Self::File(_) => SourceKind::File,
        }
    }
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

/// Where tuples are written.
#[derive(Debug, Clone)]
pub enum SinkConfig {
    /// One JSON object a line.
    File(FileOrStdio),
    /// One row a tuple.
    Sql(Box<SqlConfig>),
    /// One record a tuple.
    Kafka {
        /// The topic.
        topic: Topic,
        /// What its records are made of.
        record: Box<RecordShape>,
    },
}

impl SinkConfig {
    pub(crate) fn kind(&self) -> SinkKind {
        match self {
            Self::File(_) => SinkKind::File,
            Self::Sql(_) => SinkKind::Sql,
            Self::Kafka { .. } => SinkKind::Kafka,
        }
    }

    /// Whether a later tuple can take an earlier one's place, so that their order matters.
    pub(crate) fn has_key(&self) -> bool {
        match self {
            Self::File(_) => false,
            Self::Sql(sql) => !sql.key.is_empty() || sql.is_replica,
            Self::Kafka { record, .. } => record.key.is_some(),
        }
    }
}

/// The fields that become the parts of a Kafka sink's record. Every input has those that are named.
#[derive(Debug, Clone, Default)]
pub struct RecordShape {
    /// The key.
    pub key: Option<String>,
    /// The value; with none, it is the whole tuple as a map.
    pub value: Option<String>,
    /// The topic, if that is not always the same.
    pub topic: Option<String>,
    /// The headers.
    pub headers: Option<String>,
    /// The timestamp.
    pub timestamp: Option<String>,
    /// The name of the value's branch or message.
    pub value_type: Option<String>,
    /// The same for the key.
    pub key_type: Option<String>,
    /// How the key and the value are encoded.
    pub formats: Formats,
}

/// A repartition topic.
#[derive(Debug, Clone)]
pub struct HopConfig {
    /// The topic. The reader's group has the same name.
    pub topic: Topic,
    /// How many partitions it must have.
    pub partitions: u32,
    /// How long it keeps records, if the host creates it.
    pub retention: Duration,
}

/// A place for dead letters.
#[derive(Debug, Clone)]
pub enum LetterStore {
    /// A file.
    File(FileOrStdio),
    /// A topic.
    Kafka(Topic),
}

impl LetterStore {
    pub(crate) fn kind(&self) -> SinkKind {
        match self {
            Self::File(_) => SinkKind::File,
            Self::Kafka(_) => SinkKind::Kafka,
        }
    }
}

/// A file, or what `-` stands for.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum FileOrStdio {
    /// Standard input or output.
    Standard,
    /// An absolute path.
    Path(PathBuf),
}

/// A topic to write to.
#[derive(Debug, Clone)]
pub struct Topic {
    /// The cluster.
    pub kafka: Kafka,
    /// Its name; empty for a sink whose tuples each name their own.
    pub name: String,
}

impl Topic {
    /// Its name, unless each tuple gives one.
    pub fn own_name(&self) -> Option<&str> {
        Some(self.name.as_str()).filter(|name| !name.is_empty())
    }
}
