//! What can go wrong with Kafka.

mod client;
mod feed;
mod journal;
mod state;
mod token;
mod tuple;

use std::sync::Arc;

pub use client::{ClientFailure, OutageCause, PropertyError};
pub use feed::FeedError;
pub use journal::{InternalTopic, JOURNAL_VERSION, JournalError};
use polybolt_connector::ThreadError;
use polybolt_core::Partition;
use polybolt_formats::FormatError;
use polybolt_formats::letters::BadLetter;
use polybolt_formats::registry::RegistryError;
use rdkafka::error::RDKafkaErrorCode;
pub use state::{STATE_VERSION, StateError, TopicFault};
pub use token::{BadOutput, TokenError, TokenFault};
pub use tuple::TupleError;

/// What went wrong with a Kafka spout, sink, election or journal. No text in it holds a secret.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum KafkaError {
    /// An error, with the name of the component that has it.
    #[error("{component}: {error}")]
    In { component: String, error: Box<KafkaError> },

    #[error("bad Kafka properties: {0}")]
    BadProperties(#[from] PropertyError),

    #[error("cannot reach Kafka at {0}")]
    Unreachable(#[source] OutageCause),
    #[error("authentication failed with Kafka at {address}: {cause}")]
    Authentication { address: String, cause: String },
    #[error(transparent)]
    Token(Arc<TokenError>),
    #[error(transparent)]
    Registry(#[from] RegistryError),
    #[error(transparent)]
    Format(#[from] FormatError),
    #[error(transparent)]
    BadLetter(#[from] BadLetter),
    #[error(transparent)]
    Letter(#[from] polybolt_formats::letters::LetterError),
    #[error(transparent)]
    Feed(#[from] FeedError),
    #[error(transparent)]
    Thread(#[from] ThreadError),
    #[error("the topic {0} holds the topology's journal or state")]
    ReservedTopic(String),
    #[error("a tuple that passed its check cannot be written: {0}")]
    Unwritable(#[source] Box<TupleError>),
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
    #[error(transparent)]
    State(#[from] StateError),
    #[error(
        "this topology does not match the one that the host at {host} runs in the group {group}; they differ in: {differences}. \
         Stop every host before changing these, or give this topology another name or group"
    )]
    OtherTopology { group: String, host: String, differences: String },
    #[error(
        "this host may not join the group {0}, so it cannot tell whether another host is active: \
         allow it to read that group"
    )]
    ElectionDenied(String),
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
    ClientDead(#[from] ClientFailure),
    #[error("the start names {0}, which does not exist")]
    NoSuchPartition(Partition),
    #[error("cannot start {partition} at offset {offset}: {}", describe_range(*low, *high))]
    BadStart { partition: Partition, offset: i64, low: i64, high: i64 },
    #[error(
        "offset {offset} of {partition} is out of range: {}. Move the group with `polybolt seek`, \
         or set `on_out_of_range: earliest` under the spout's `kafka`",
        describe_range(*low, *high)
    )]
    OutOfRange { partition: Partition, offset: i64, low: i64, high: i64 },
    #[error(
        "the topic {0} was deleted and created again, so the offsets in it are out of range. Choose new ones \
         with `polybolt seek`, or set `on_out_of_range: earliest` under the spout's `kafka`"
    )]
    Recreated(String),
    #[error(
        "the group {0} has live members: stop every host that runs it, and try again \
         (one that was killed counts until its session times out)"
    )]
    GroupActive(String),
    #[error("the last commit was not made, so some records will be read again: {0}")]
    LastCommit(#[source] Box<KafkaError>),
}

fn describe_range(low: i64, high: i64) -> String {
    if low < high {
        format!("the partition holds offsets {low} to {}", high - 1)
    } else {
        format!("the partition is empty, and its next offset is {high}")
    }
}

impl KafkaError {
    /// Whether the command line or the topology is at fault (exit 2), as opposed to a failure at run time (exit 1).
    pub fn is_usage(&self) -> bool {
        match self {
            Self::In { error, .. } => error.is_usage(),
            Self::Feed(FeedError::Unread { .. } | FeedError::Unreadable { .. })
            | Self::Format(FormatError::FeedWithoutSchema(_))
            | Self::State(StateError::NotKept | StateError::NoSuchBolt(_))
            | Self::BadProperties(_) => true,
            _ => false,
        }
    }

    pub(crate) fn within(self, component: &str) -> Self {
        Self::In { component: component.to_owned(), error: Box::new(self) }
    }

    pub(crate) fn kafka_code(&self) -> Option<RDKafkaErrorCode> {
        if let Self::Kafka { code, .. } = self { Some(*code) } else { None }
    }

    /// Whether waiting may cure it.
    pub(crate) fn is_outage(&self) -> bool {
        use RDKafkaErrorCode as Code;
        match self {
            Self::Unreachable(_) | Self::Journal(JournalError::OpenTransaction { .. }) => true,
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
            _ => false,
        }
    }
}

pub(crate) type Result<T, E = KafkaError> = std::result::Result<T, E>;
