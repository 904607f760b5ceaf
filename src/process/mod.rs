//! The processes of bolts and spouts, their pipes, their memory and their exits.

mod buffers;
mod memory;
mod stderr;
mod table;
mod terminal;
#[cfg(target_os = "linux")]
mod tree;

pub use buffers::{Inbound, Outbound};
pub use memory::unenforceable;
pub use stderr::Stderr;
pub use table::{Pid, ProcessTable};
#[cfg(target_os = "linux")]
pub use tree::process_tree;
