//! Joins the engine to the world: loading, the runtime folder, children, connectors and signals.

mod children;
mod coalesce;
mod connections;
mod connectors;
mod control;
mod engine_handle;
mod error;
mod folder;
mod host;
mod load;
mod monitor;
mod program;
mod sampler;
mod spill;
mod thread;
mod watch;

pub use connectors::{ConnectorError, probe};
pub use control::{ControlError, Request, RunningHost, running_hosts};
pub use error::RunError;
pub use host::run;
pub use load::{LoadError, load};
pub use monitor::Monitoring;
