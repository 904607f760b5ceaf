//! The guard: a small process that kills the children's groups when the host is gone, however it went.
//!
//! The host writes each group's id to the guard as the group starts, and the negated id as it ends.
//! End of file means that the host has died.
//!
//! The host may die before it learns a new child's id. So the child first writes its own id, which counts until the
//! host's next message.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::os::fd::AsRawFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;

use crate::system;

/// The hidden subcommand that calls [`run_guard`].
pub const GUARD_COMMAND: &str = "guard";
/// Added to an id that a child writes itself. No process id is this large.
const STARTING: i32 = 1 << 30;
/// The host's message after a child has failed to start.
const NO_GROUP: i32 = 0;

/// The body of the guard process.
pub fn run_guard() {
    // A signal meant for every process of the service must not take the guard first. Neither call matters if it fails.
    SigSet::all().thread_block().ok();
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(c"bolt-guard").ok();
    let mut groups = BTreeSet::new();
    let mut starting = None;
    let mut message = [0; 4];
    while io::stdin().read_exact(&mut message).is_ok() {
        let message = i32::from_ne_bytes(message);
        starting = (message > STARTING).then(|| message - STARTING);
        match message {
            STARTING.. => continue,
            group @ 2.. => groups.insert(group),
            ended => groups.remove(&ended.wrapping_neg()),
        };
    }
    for group in groups.into_iter().chain(starting) {
        killpg(Pid::from_raw(group), Signal::SIGKILL).ok();
    }
}

/// The host's end of the guard.
#[derive(Debug)]
pub struct Guard(Child);

impl Guard {
    /// Starts a guard process.
    pub fn start() -> io::Result<Self> {
        // Linux can start this very program even after its file has been replaced.
        let program = if cfg!(target_os = "linux") {
            "/proc/self/exe".into()
        } else {
            std::env::current_exe()?
        };
        let mut command = Command::new(program);
        command.arg0("bolt-guard").arg(GUARD_COMMAND).process_group(0);
        command.stdin(Stdio::piped()).stdout(Stdio::null()).stderr(Stdio::null()).spawn().map(Self)
    }

    /// The guard's own process id.
    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    /// Starts a command that leads a group of its own, and watches that group from before it runs.
    pub fn spawn(&mut self, command: &mut Command) -> io::Result<Child> {
        if let Some(pipe) = &self.0.stdin {
            system::announce(command, pipe.as_raw_fd(), STARTING);
        }
        let child = command.spawn();
        self.send(child.as_ref().map_or(NO_GROUP, |child| child.id().cast_signed()));
        child
    }

    /// Adds a group to those that are killed when the host dies.
    pub fn watch(&mut self, group: Pid) {
        self.send(group.as_raw());
    }

    /// Removes a group that has ended, before its id can be reused.
    pub fn forget(&mut self, group: Pid) {
        self.send(-group.as_raw());
    }

    /// Ends the guard, and waits for it.
    pub fn stop(&mut self) {
        self.0.wait().ok();
    }

    fn send(&mut self, message: i32) {
        // A failed write is harmless: a guard that has died is replaced, and the new one is sent every group.
        if let Some(pipe) = &mut self.0.stdin {
            pipe.write_all(&message.to_ne_bytes()).ok();
        }
    }
}
