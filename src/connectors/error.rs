use std::io;
use std::sync::Arc;

use rdkafka::error::RDKafkaErrorCode;

use super::formats::LineError;
use super::kafka::TokenError;
use super::kafka::journal::JournalError;
use super::letters::LetterError;
use super::registry::RegistryError;
use crate::model::Partition;

/// What went wrong with a source, a sink or a feed. No text in it holds a secret.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum ConnectorError {
    /// An error, with the name of the component that has it.
    #[error("{component}: {error}")]
    In { component: String, error: Box<ConnectorError> },

    #[error("--feed needs --local")]
    FeedWithoutLocal,
    #[error(
        "--until-end cannot go with `cluster`: no host knows when the others have finished writing to a later stage"
    )]
    EndWithCluster,
    #[error("no spout reads the fed topic {topic:?}; the spouts read {read:?}")]
    FeedUnread { topic: String, read: Vec<String> },
    #[error("cannot read the feed {path}: {source}")]
    FeedFile { path: String, source: io::Error },
    #[error(
        "the feed of {0:?} needs the format's `schema`: LinkedIn's registry does not say which id is the latest"
    )]
    FeedWithoutSchema(String),
    #[error("{place}: {source}")]
    FeedLine { place: String, source: LineError },
    #[error("a feed stopped: {0}")]
    FeedStopped(String),
    #[error("there is nothing to redrive: no spout has dead_letters")]
    NoDeadLetters,
    #[error("dead letters that go to standard output cannot be redriven")]
    LettersOnStdout,
    #[error("it is not {0}")]
    WrongKind(&'static str),
    #[error("bad Kafka properties: {0}")]
    BadProperties(String),

    #[error("cannot start a thread: {0}")]
    Thread(#[source] io::Error),
    #[error("cannot {action} {path}: {source}")]
    File { action: &'static str, path: String, source: io::Error },
    #[error("{path} line {line} is longer than the limit of {limit} bytes (max_frame_bytes)")]
    LongLine { path: String, line: i64, limit: usize },
    #[error("{0} is in UTF-16: save it as UTF-8")]
    Utf16(String),
    #[error("{place} cannot be redriven: {source}. It and the letters after it are kept")]
    BadLetter { place: String, source: LetterError },

    #[error("{database}: {error}")]
    Sql {
        database: String,
        #[source]
        error: Box<super::SqlError>,
    },

    #[error("cannot reach Kafka at {0}")]
    Unreachable(String),
    #[error("authentication failed with Kafka at {0}")]
    Authentication(String),
    #[error(transparent)]
    Token(Arc<TokenError>),
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error("the topic {0} holds the topology's journal")]
    ReservedTopic(String),
    #[error("a tuple that passed its check cannot be written: {0}")]
    Unwritable(String),
    #[error("the topic {topic} does not exist at {brokers}")]
    MissingTopic { topic: String, brokers: String },
    #[error("cannot {action} at {brokers}: {code}")]
    Kafka {
        action: String,
        brokers: String,
        #[source]
        code: RDKafkaErrorCode,
    },
    #[error(transparent)]
    Journal(#[from] JournalError),
    #[error(
        "this topology does not match the one that the host at {host} runs in the group {group}; they differ in: {differences}. \
         Stop every host before changing these, or give this topology another name or group"
    )]
    OtherTopology { group: String, host: String, differences: String },
    #[error(
        "the internal topic {topic} has {has} partitions, and `cluster.partitions` is {wanted}: they do not match. \
         To change the number, let the topic empty, stop every host and delete it"
    )]
    HopPartitions { topic: String, has: usize, wanted: u32 },
    #[error(
        "the internal topic {topic} does not exist, and this host may not create it ({code}): \
         create it with {partitions} partitions and `cleanup.policy=delete`"
    )]
    HopUncreatable {
        topic: String,
        partitions: u32,
        #[source]
        code: RDKafkaErrorCode,
    },
    #[error(
        "the internal topic {0} is compacted, which would drop all but a key's last tuple: \
         set its `cleanup.policy` to `delete`"
    )]
    HopCompacted(String),
    #[error("the Kafka client gave up: {0}")]
    ClientDead(String),
    #[error("the start names {0}, which does not exist")]
    NoSuchPartition(Partition),
    #[error("cannot start {partition} at offset {offset}: {}", holdings(*low, *high))]
    BadStart { partition: Partition, offset: i64, low: i64, high: i64 },
    #[error(
        "offset {offset} of {partition} is out of range: {}. Move the group with `polybolt seek`, \
         or set `on_out_of_range: earliest` under the spout's `kafka`",
        holdings(*low, *high)
    )]
    OutOfRange { partition: Partition, offset: i64, low: i64, high: i64 },
    #[error(
        "the group {0} has live members: stop every host that runs it, and try again \
         (one that was killed counts until its session times out)"
    )]
    GroupActive(String),
    #[error("the last commit was not made, so some records will be read again: {0}")]
    LastCommit(#[source] Box<ConnectorError>),
}

fn holdings(low: i64, high: i64) -> String {
    if low < high {
        format!("the partition holds offsets {low} to {}", high - 1)
    } else {
        format!("the partition is empty, and its next offset is {high}")
    }
}

impl ConnectorError {
    /// Whether the command line or the topology is at fault (exit 2), and not the world (exit 1).
    pub fn is_usage(&self) -> bool {
        match self {
            Self::In { error, .. } => error.is_usage(),
            Self::FeedWithoutLocal
            | Self::EndWithCluster
            | Self::FeedUnread { .. }
            | Self::FeedFile { .. }
            | Self::FeedWithoutSchema(_)
            | Self::NoDeadLetters
            | Self::LettersOnStdout
            | Self::WrongKind(_)
            | Self::BadProperties(_) => true,
            _ => false,
        }
    }

    pub(super) fn within(self, component: &str) -> Self {
        Self::In { component: component.to_owned(), error: Box::new(self) }
    }

    pub(super) fn kafka_code(&self) -> Option<RDKafkaErrorCode> {
        if let Self::Kafka { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether waiting may cure it.
    pub(super) fn is_outage(&self) -> bool {
        use RDKafkaErrorCode as Code;
        use io::ErrorKind as Io;
        match self {
            Self::Unreachable(_) | Self::Journal(JournalError::Undecided { .. }) => true,
            Self::Kafka { code, .. } => !matches!(
                code,
                Code::TopicAuthorizationFailed
                    | Code::GroupAuthorizationFailed
                    | Code::ClusterAuthorizationFailed
                    | Code::InvalidTopic
                    | Code::InvalidGroupId
                    | Code::InvalidSessionTimeout
                    | Code::InconsistentGroupProtocol
                    | Code::UnsupportedAssignor
                    | Code::UnsupportedVersion
                    | Code::UnsupportedFeature
                    | Code::BadCompression
                    | Code::NotImplemented
                    | Code::Fatal
            ),
            Self::File { source, .. } => matches!(
                source.kind(),
                Io::StorageFull | Io::QuotaExceeded | Io::FileTooLarge | Io::WouldBlock
            ),
            _ => false,
        }
    }
}

/// Makes an error of a file operation, for `map_err`.
pub(super) fn failed_to(
    action: &'static str,
    path: impl std::fmt::Display,
) -> impl FnOnce(io::Error) -> ConnectorError {
    move |source| ConnectorError::File { action, path: path.to_string(), source }
}

pub(super) type Result<T, E = ConnectorError> = std::result::Result<T, E>;
