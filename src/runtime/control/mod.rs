//! The control socket, in each host's runtime folder.

mod client;
mod server;
mod wire;

pub use client::{ControlError, RunningHost, running_hosts};
pub(super) use server::serve;
pub use wire::Request;
