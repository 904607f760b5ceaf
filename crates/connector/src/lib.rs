//! What every source and sink has in common.
//!
//! A connector runs on a thread of its own. It takes commands through a handle that never blocks, and answers with
//! [`Events`]. The engine sees only those commands and events, so it cannot tell one connector from another.

mod clock;
mod events;
mod handles;
mod inbox;
mod offsets;
mod retry;
#[cfg(feature = "testing")]
pub mod testing;
mod thread;

use std::error::Error;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

pub use clock::Clock;
pub use events::{ConnectorEvent, Events};
pub use handles::{SinkCommand, SinkHandle, SourceHandle};
pub use inbox::{RoleChange, SourceInbox};
pub use offsets::{JournalOffsets, Offsets, TopicPartition};
use polybolt_core::{SinkEvent, SourceEvent};
pub use retry::{Backoff, retry};
pub use thread::{ThreadError, Worker, lock, spawn};

/// How often a source reports its partitions' end offsets.
pub const ENDS_PERIOD: Duration = Duration::from_secs(1);

/// A reader of records.
pub trait Source {
    /// Why it could not start. Later trouble comes as an event.
    type Error: Error;

    /// Starts to read. It must not wait for a server.
    ///
    /// The source sends records only while it has credit. It answers `Close` with `Closed`, or with `Failed` if it
    /// cannot commit.
    fn start(self, events: Arc<Events<SourceEvent>>) -> Result<SourceHandle, Self::Error>;
}

/// A writer of tuples.
pub trait Sink {
    /// Why it could not start. Later trouble comes as an event.
    type Error: Error;

    /// Starts to take tuples. It must not wait for a server.
    ///
    /// The sink answers each tuple once, with `Durable` or `Rejected`.
    fn start(self, events: Arc<Events<SinkEvent>>) -> Result<SinkHandle, Self::Error>;
}

/// The command line's options that change what the connectors do.
#[derive(Debug, Clone, Default)]
pub struct RunOptions {
    /// Kafka spouts end at the last stable offsets seen at start.
    pub until_end: bool,
    /// The input has then ended for good.
    pub flush: bool,
    /// Every Kafka connection goes to an in-process broker.
    pub local: bool,
    /// Topics of the local broker, each with a file whose lines go into it.
    pub feeds: Vec<(String, PathBuf)>,
    /// Each source reads its dead letters instead.
    pub redrive: bool,
}

impl RunOptions {
    /// Whether the input of Kafka spouts ends for good in this run.
    pub fn flushes(&self) -> bool {
        self.flush || !self.feeds.is_empty()
    }
}
