//! Starting processes that cannot outlive the host: its bolts, and commands that it runs for their output.
//!
//! The kernel kills each process when the thread that started it ends.
//! A [guard](run_guard) process then kills whatever else is in its process group.

mod guard;
mod one_shot;
pub mod system;

pub use guard::{GUARD_COMMAND, Guard, run_guard};
pub use one_shot::{OneShot, Output, Termination};
