//! The guard: a small process that kills the children's groups when the host is gone, however it went.
//!
//! The host writes it each group's id as the group starts, and the negated id as it ends. End of file is the host's death.

use std::collections::BTreeSet;
use std::io::{self, Read, Write};
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, Stdio};

use nix::sys::signal::{SigSet, Signal, killpg};
use nix::unistd::Pid;

/// The hidden subcommand that calls [`run_guard`].
pub const GUARD_COMMAND: &str = "guard";

/// The body of the guard process.
pub fn run_guard() {
    // A signal meant for every process of the service must not take the guard first. Neither call matters if it fails.
    SigSet::all().thread_block().ok();
    #[cfg(target_os = "linux")]
    nix::sys::prctl::set_name(c"bolt-guard").ok();
    let mut groups = BTreeSet::new();
    let mut word = [0; 4];
    while io::stdin().read_exact(&mut word).is_ok() {
        match i32::from_ne_bytes(word) {
            group @ 2.. => groups.insert(group),
            ended => groups.remove(&ended.wrapping_neg()),
        };
    }
    for group in groups {
        killpg(Pid::from_raw(group), Signal::SIGKILL).ok();
    }
}

/// The host's end of the guard.
#[derive(Debug)]
pub struct Guard(Child);

impl Guard {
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

    pub fn pid(&self) -> Pid {
        Pid::from_raw(self.0.id() as i32)
    }

    pub fn watch(&mut self, group: Pid) {
        self.tell(group.as_raw());
    }

    pub fn forget(&mut self, group: Pid) {
        self.tell(-group.as_raw());
    }

    /// Ends the guard, and waits for it.
    pub fn dismiss(&mut self) {
        self.0.wait().ok();
    }

    fn tell(&mut self, word: i32) {
        // A guard that has died is replaced, and its successor told everything.
        self.0.stdin.as_mut().map(|pipe| pipe.write_all(&word.to_ne_bytes()));
    }
}
