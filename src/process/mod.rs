//! The processes of bolts and spouts, their pipes and their exits. No policy.

mod buffers;
mod family;
mod stderr;
mod terminal;

pub use buffers::{Inbound, Outbound};
pub use family::{Family, Pid};
pub use stderr::Stderr;
