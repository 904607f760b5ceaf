use std::fmt;
use std::ops::Range;
use std::time::Duration;

use polybolt_core::{Partition, Txid};
use polybolt_store::CopyError;
use rdkafka::error::RDKafkaErrorCode as Code;

use super::state::BEGIN_AGAIN;

/// The version of the stored format that is written. Every earlier one is read.
pub const JOURNAL_VERSION: u64 = 2;

/// The compacted topics that a journal's transactions write.
#[derive(Debug, Clone, Copy)]
pub enum InternalTopic {
    /// That of the journal itself.
    Journal,
    /// That of the state in the host.
    State,
}

impl InternalTopic {
    fn loss_and_remedy(self) -> &'static str {
        match self {
            Self::Journal => {
                "the journal. Set it to compact, or choose another `exactly_once.topic`"
            }
            Self::State => "the state. Set it to compact",
        }
    }
}

impl fmt::Display for InternalTopic {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Journal => "the journal's topic",
            Self::State => "the state topic",
        })
    }
}

/// What went wrong with the journal of exactly-once batches.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum JournalError {
    #[error(
        "cannot create {kind} {topic}: {code}. \
         Have it made, with one partition and cleanup.policy=compact"
    )]
    Uncreatable { kind: InternalTopic, topic: String, code: Code },
    #[error(
        "{kind} {topic} has cleanup.policy={policy}, so Kafka would delete {}",
        kind.loss_and_remedy()
    )]
    NotCompacted { kind: InternalTopic, topic: String, policy: String },
    #[error(
        "the topic {topic} is not a journal: offset {offset} is some other record. \
         Choose another `exactly_once.topic`"
    )]
    NotAJournal { topic: String, offset: i64 },
    #[error(
        "{kind} {topic} has an open transaction at offset {offset}. If this outlasts \
         transaction.timeout.ms, the broker has left it hanging: see `kafka-transactions.sh find-hanging`"
    )]
    OpenTransaction { kind: InternalTopic, topic: String, offset: i64 },
    #[error(
        "the journal has format version {0}, and this polybolt reads versions 1 to {JOURNAL_VERSION}"
    )]
    Version(u64),
    #[error("the journal is damaged: {0}")]
    Damaged(#[from] serde_json::Error),
    #[error(
        "the state {state} has {stored} shards in the journal, and {wanted} in the topology. \
         Its keys would move away from their data: set `shards: {stored}`, \
         or give the bolt a new name and an empty store"
    )]
    Shards { state: String, stored: u32, wanted: u32 },
    #[error(
        "batch {txid} is unfinished, and has records of {partition} that the spout {spout} does not read here. \
         Finish it first, with the topology and the command (`run` or `redrive`) that began it"
    )]
    UnreadPartition { txid: Txid, spout: String, partition: Partition },
    #[error(
        "this journal has read {topic} as the group {former}, and the group {group} has no offsets \
         there, so records could count twice or be missed. To go on, set `group: {former}`; \
         to start elsewhere, run `polybolt seek`"
    )]
    GroupChanged { topic: String, former: String, group: String },
    #[error(
        "batch {0} is unfinished, and may be committed in part. Run the topology to finish it; \
         or, if its records are gone, give them up with --abandon-batches"
    )]
    Unfinished(Txid),
    #[error(
        "an unfinished batch cannot be replayed: it needs offsets {} to {} of {partition}, \
         which can no longer be read in full. To give those records up, \
         run `polybolt seek` with --abandon-batches",
        offsets.start, offsets.end - 1
    )]
    RangeGone { partition: Partition, offsets: Range<i64> },
    #[error("the topic {0} was truncated or created again while it was being read")]
    WentBack(String),
    #[error("another host is running this topology: stop every one, and try again")]
    AnotherLeads,
    #[error(
        "it was frozen, or cut off from Kafka, for so long that it lost its place in the group {0}"
    )]
    SessionExpired(String),
    #[error(
        "this journal is finished: `--flush` ended its input for good, in batch {0}. {BEGIN_AGAIN}"
    )]
    Finished(Txid),
    #[error(
        "a run with `--flush` was stopped while it closed its windows. \
         Finish that with `polybolt run --until-end --flush`"
    )]
    Flushing,
    #[error(transparent)]
    CopyLost(CopyError),
    #[error("another host has written to the journal")]
    Overtaken,
    #[error("{}: {why}", transaction_failure(*code))]
    Transaction { code: Code, why: String },
    #[error("a transaction outlived transaction.timeout.ms ({})", humantime::format_duration(*.0))]
    Expired(Duration),
    #[error("it was stopped while it waited for Kafka")]
    Interrupted,
}

fn transaction_failure(code: Code) -> &'static str {
    match code {
        Code::Fenced | Code::ProducerFenced | Code::InvalidProducerEpoch => {
            "it was fenced, by another host or because a transaction outlived transaction.timeout.ms"
        }
        _ => "a Kafka transaction failed",
    }
}

impl JournalError {
    /// Whether a new producer may succeed where this one has failed.
    pub(crate) fn is_transient(&self) -> bool {
        match self {
            Self::SessionExpired(_)
            | Self::Overtaken
            | Self::Expired(_)
            | Self::WentBack(_)
            | Self::CopyLost(_) => true,
            Self::Transaction { code, .. } => !matches!(
                code,
                Code::ClusterAuthorizationFailed
                    | Code::GroupAuthorizationFailed
                    | Code::TopicAuthorizationFailed
                    | Code::TransactionalIdAuthorizationFailed
                    | Code::InvalidArgument
                    | Code::InvalidDifferentRecord
                    | Code::InvalidGroupId
                    | Code::InvalidRecord
                    | Code::InvalidTimestamp
                    | Code::InvalidTopic
                    | Code::InvalidTransactionTimeout
                    | Code::MessageBatchTooLarge
                    | Code::MessageSizeTooLarge
                    | Code::UnknownTopic
                    | Code::UnsupportedFeature
                    | Code::UnsupportedForMessageFormat
                    | Code::UnsupportedVersion
            ),
            _ => false,
        }
    }
}
