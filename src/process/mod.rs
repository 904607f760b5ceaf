//! Child processes, their pipes and their exits. No policy.
//!
//! No child outlives the host: each dies by the kernel's hand when the spawning thread does,
//! and a [guard](run_guard) process then kills whatever else is in its group.

mod buffers;
mod errand;
mod family;
mod guard;
mod stderr;
mod system;
mod terminal;

pub use buffers::{Inbound, Outbound};
pub use errand::{Ending, Errand, Outcome};
pub use family::{Family, Pid, Pipes, SpawnError};
pub use guard::{GUARD_COMMAND, run_guard};
pub use stderr::Stderr;
