//! Joins the engine to the world: loading, the runtime folder, children, connectors and signals.

mod children;
mod connections;
mod connectors;
mod control;
mod desk;
mod doze;
mod folder;
mod host;
mod load;
mod monitor;
mod program;
mod spill;
mod watch;

use std::io;
use std::path::PathBuf;

pub use connectors::{ConnectorError, probe};
pub use control::{ControlError, Request, RunningHost, running_hosts};
pub use host::run;
pub use load::{LoadError, load};
pub use monitor::Monitoring;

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
    /// The system refused something basic.
    #[error("the system refused a request of the host: {0}")]
    System(#[from] io::Error),
}
