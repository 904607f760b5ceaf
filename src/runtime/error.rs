//! The error of a run as a whole.

use std::io;
use std::path::PathBuf;

use super::connectors::ConnectorError;

/// Why a run could not begin or go on.
#[derive(Debug, thiserror::Error)]
pub enum RunError {
    /// A source or sink could not be set up.
    #[error(transparent)]
    Connector(#[from] ConnectorError),
    /// The runtime folder is unusable.
    #[error("cannot use the runtime folder {}: {}; POLYBOLT_RUNTIME_DIR chooses another", .0.display(), .1)]
    Folder(PathBuf, #[source] io::Error),
    /// Two redrives would each remove the same dead letters.
    #[error("another redrive of this topology is running")]
    RedriveRunning,
    /// The system would not report changes to files.
    #[error("cannot watch the bolts' files: {0}")]
    Watch(#[from] notify::Error),
    /// A basic system call failed, such as one that starts a thread or polls the pipes.
    #[error("the system refused a request of the host: {0}")]
    System(#[from] io::Error),
}
