use std::io;
use std::sync::Arc;

use polybolt_files::FileError;
use polybolt_formats::LineError;

use super::KafkaError;

/// What went wrong with a `--feed`.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs)]
pub enum FeedError {
    #[error("no spout reads the fed topic {topic:?}; the spouts read {read:?}")]
    Unread { topic: String, read: Vec<String> },
    #[error("cannot read the feed {path}: {source}")]
    Unreadable { path: String, source: io::Error },
    #[error(transparent)]
    File(#[from] FileError),
    #[error("{place}: {source}")]
    Line { place: String, source: LineError },
    #[error(
        "the topic {0:?} holds both a join's table and its stream, so at most 3 MiB can be fed to it; \
         give the table a topic of its own"
    )]
    AwaitsItself(String),
    #[error("a feed stopped: {0}")]
    Stopped(#[source] Arc<KafkaError>),
}
