//! Running a short command to its end, from any thread, for what it prints.

use std::io::{self, Read};
use std::os::fd::{AsFd, OwnedFd};
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use mio::unix::pipe::Receiver;
use nix::poll::{PollFd, PollFlags, poll};
use nix::sys::resource::{Resource, getrlimit};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;
use polybolt_core::ExitCause;

use crate::guard::Guard;
use crate::system;

/// How often to check for an exit. The end of the output does not show one, since a grandchild may keep the pipe open.
const EXIT_CHECK_MS: u8 = 10;

/// A command, and its limits.
#[derive(Debug, Clone, Copy)]
pub struct OneShot<'a> {
    /// The program and its arguments; never empty.
    pub command: &'a [String],
    /// Its working folder.
    pub cwd: &'a Path,
    /// Added to the host's environment.
    pub env: &'a [(&'a str, &'a str)],
    /// How long it may run.
    pub timeout: Duration,
    /// After `timeout` it gets SIGINT, and has this long to print a stack trace before it is killed.
    pub grace: Duration,
    /// The most that it may print, on standard output and on standard error.
    pub max_bytes: usize,
}

/// How a command ended, and what it had printed.
#[derive(Debug)]
pub struct Output {
    /// Whether it exited or was killed.
    pub termination: Termination,
    /// Its standard output, cut off just past `max_bytes`.
    pub stdout: Vec<u8>,
    /// Its standard error, cut off in the same way.
    pub stderr: Vec<u8>,
}

/// Why a command is over.
#[derive(Debug)]
pub enum Termination {
    /// It ended by itself.
    Exited(ExitCause),
    /// It was killed at its time limit.
    TimedOut,
    /// It was killed for printing too much.
    TooLong,
}

impl OneShot<'_> {
    /// Runs the command to its end. Its whole process group is killed afterwards, or as soon as the host dies.
    pub fn run(&self) -> io::Result<Output> {
        let mut guard = Guard::start()?;
        let output = self.run_under(&mut guard);
        guard.stop();
        output
    }

    fn run_under(&self, guard: &mut Guard) -> io::Result<Output> {
        let (stdout, child_out) = io::pipe()?;
        let (stderr, child_err) = io::pipe()?;
        let pipes = [stdout, stderr].map(|pipe| Receiver::from(OwnedFd::from(pipe)));
        for pipe in &pipes {
            pipe.set_nonblocking(true)?;
        }
        // `command` keeps the pipes' write ends open until this returns, so the pipes never read as closed.
        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]).current_dir(self.cwd).process_group(0);
        command.envs(self.env.iter().copied());
        command.stdin(Stdio::null()).stdout(child_out).stderr(child_err);
        system::confine(&mut command, getrlimit(Resource::RLIMIT_NOFILE)?);

        let mut child = guard.spawn(&mut command)?;
        let pid = Pid::from_raw(child.id() as i32);
        let output = self.collect_output(pid, &pipes);
        killpg(pid, Signal::SIGKILL).ok();
        child.kill().ok();
        guard.forget(pid);
        child.wait()?;
        output
    }

    fn collect_output(&self, pid: Pid, pipes: &[Receiver; 2]) -> io::Result<Output> {
        let deadline = Instant::now() + self.timeout;
        let mut printed = [Vec::new(), Vec::new()];
        let mut overdue = false;
        let termination = loop {
            // Check for the exit before reading, so that nothing printed before the exit is missed.
            let exit = system::peek_exit_of(pid);
            for (pipe, bytes) in pipes.iter().zip(&mut printed) {
                let room = (self.max_bytes + 1 - bytes.len()) as u64;
                match pipe.take(room).read_to_end(bytes) {
                    Err(error) if error.kind() != io::ErrorKind::WouldBlock => return Err(error),
                    _ => {}
                }
            }
            if printed.iter().any(|bytes| bytes.len() > self.max_bytes) {
                break Termination::TooLong;
            } else if let Some(cause) = exit {
                break if overdue { Termination::TimedOut } else { Termination::Exited(cause) };
            } else if Instant::now() >= deadline + self.grace {
                break Termination::TimedOut;
            } else if !overdue && Instant::now() >= deadline {
                overdue = true;
                killpg(pid, Signal::SIGINT).ok();
            }
            let mut readable =
                pipes.each_ref().map(|pipe| PollFd::new(pipe.as_fd(), PollFlags::POLLIN));
            // An interrupted poll does no harm: the loop only comes round sooner.
            poll(&mut readable, EXIT_CHECK_MS).ok();
        };
        let [stdout, stderr] = printed;
        Ok(Output { termination, stdout, stderr })
    }
}
