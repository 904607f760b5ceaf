//! The processes of bolts and spouts, their pipes and their exits. No policy.

mod buffers;
mod stderr;
mod table;
mod terminal;

pub use buffers::{Inbound, Outbound};
pub use stderr::Stderr;
pub use table::{Pid, ProcessTable};
