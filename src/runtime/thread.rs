//! Threads that a run can do without.

use std::{io, thread};

/// Starts a thread that only serves to inspect or control the run. Nobody joins it.
///
/// A panic ends this thread alone, since no record depends on it. [`polybolt_connector::spawn`] ends the host instead:
/// there, the end of a thread could be mistaken for the end of the input.
pub(super) fn spawn_auxiliary(name: &str, work: impl FnOnce() + Send + 'static) -> io::Result<()> {
    thread::Builder::new().name(name.to_owned()).spawn(work)?;
    Ok(())
}
