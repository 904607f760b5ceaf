use std::time::Duration;

use polybolt_core::Txid;
use polybolt_core::state::{StateId, StoreError};
use polybolt_store::CopyError;

/// The version of the state topic's format that is written.
pub const STATE_VERSION: u64 = 1;

/// How to go on from a state topic that no longer fits its journal.
pub(super) const BEGIN_AGAIN: &str =
    "To begin again, give the topology a new `name` and its spouts new groups";

/// What went wrong with the state that the host keeps.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum StateError {
    #[error(transparent)]
    Copy(#[from] CopyError),
    #[error(transparent)]
    Unreadable(StoreError),

    #[error("the state topic {0} is missing, and the journal has state in it. {BEGIN_AGAIN}")]
    Missing(String),
    #[error(
        "the state topic {0} was deleted and created again, so the state in it is lost. {BEGIN_AGAIN}"
    )]
    Recreated(String),
    #[error("the journal's state is in the topic {stored}, and this topology keeps it in {wanted}")]
    Moved { stored: String, wanted: String },
    #[error("the state topic {topic} {fault}")]
    Unfit {
        topic: String,
        #[source]
        fault: TopicFault,
    },

    #[error(
        "the journal has the state of a bolt {0}, and the topology keeps none under that name. \
         If the bolt has a new name, run `polybolt state rename FILE {0} NEW`; \
         to delete the state, `polybolt state drop FILE {0}`"
    )]
    Orphaned(String),
    #[error(
        "the state of {bolt} was kept with {aspect}: {stored}, and the topology has {wanted}, which would misread it. \
         Change that back, or delete the state with `polybolt state drop FILE {bolt}`"
    )]
    Reshaped { bolt: String, aspect: String, stored: String, wanted: String },
    #[error(
        "the join {join} is new, and its table {spout} has already been read past its beginning, so rows would be \
         missing. Run `polybolt seek FILE {spout} --to earliest` first, or give the join a spout of its own"
    )]
    TableBegun { join: String, spout: String },
    #[error("the join {0} is new, and a redrive does not read its table. Run the topology first")]
    TableUnread(String),
    #[error("a journal holds the state of at most {} bolts", StateId::MAX)]
    TooMany,

    #[error("this topology has no journal in Kafka, so its state lasts only for a run")]
    NotKept,
    #[error("no state is stored for {bolt}; there is state for: {known}")]
    Unknown { bolt: String, known: String },
    #[error("the topology has no bolt named `{0}` whose state the host keeps")]
    NoSuchBolt(String),
    #[error("{0} has state already. To replace it, first run `polybolt state drop FILE {0}`")]
    Occupied(String),
    #[error(
        "batch {0} is unfinished, and may be committed in part. Run the topology as it was, and stop it with a signal"
    )]
    Unfinished(Txid),
}

/// Why what a state topic holds is not the journal's state.
#[derive(Debug, PartialEq, Eq, thiserror::Error)]
#[allow(missing_docs)]
pub enum TopicFault {
    #[error("has format version {0}, and this polybolt reads version {STATE_VERSION}")]
    Version(u64),
    #[error("has a record that no host wrote, at or before offset {0}")]
    Foreign(i64),
    #[error("has lost its oldest records, or is not a state topic. {BEGIN_AGAIN}")]
    Headless,
    #[error("has lost records before offset {0}. {BEGIN_AGAIN}")]
    Truncated(i64),
    #[error(
        "holds the state of another journal ({0}). To begin again with no state, delete this topic"
    )]
    OtherJournal(String),
    #[error("is behind the journal: it lacks the state as of batch {0}. {BEGIN_AGAIN}")]
    Behind(Txid),
    #[error(
        "is ahead of the journal, which has lost the batches up to {0} that the state includes. {BEGIN_AGAIN}"
    )]
    Ahead(Txid),
    #[error(
        "keeps deletions for only {} (delete.retention.ms), and those that were not read within half of that \
         may be gone. Raise it",
        humantime::format_duration(*.0)
    )]
    Expired(Duration),
}
