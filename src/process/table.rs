//! Starting, killing and reaping children, each with its process group.

use std::collections::BTreeSet;
use std::io;
use std::os::fd::OwnedFd;
use std::os::unix::process::CommandExt;
use std::path::PathBuf;
use std::process::Command;

use mio::unix::pipe::{Receiver, Sender};
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use nix::sys::signal::{Signal, kill, killpg};
use nix::sys::wait::waitpid;
pub use nix::unistd::Pid;

use polybolt_core::ExitCause;
use polybolt_core::plan::ProcessSpec;
use polybolt_subprocess::{Guard, system};

use super::memory::MemoryWatch;
use super::terminal::Terminal;

/// Larger pipes mean fewer context switches, but Linux allows a user 64 MiB for all of them.
const PIPE_BUDGET_BYTES: usize = 16 << 20;
const MAX_PIPE_BYTES: usize = 1 << 20;
const DEFAULT_PIPE_BYTES: usize = 64 << 10;
const DEBUG_VARIABLE: &str = "POLYBOLT_DEBUG";

/// Why a child could not be started.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// Its working folder is not there.
    #[error("its folder {} does not exist", .0.display())]
    NoFolder(PathBuf),
    /// Its pipes could not be made, or its program could not be run.
    #[error("cannot run `{0}`: {1}")]
    Refused(String, #[source] io::Error),
}

/// The host's ends of a child's pipes; none of them blocks.
#[derive(Debug)]
pub struct Pipes {
    pub stdin: Sender,
    pub stdout: Receiver,
    pub stderr: Receiver,
}

/// The host's child processes. Dropping the table kills them.
///
/// It must stay on the main thread, which lives as long as the host and inherits its orphans.
#[derive(Debug)]
pub struct ProcessTable {
    children: BTreeSet<Pid>,
    guard: Guard,
    memory: MemoryWatch,
    /// The soft and hard limits that the host started with. Children get these back, since a raised limit breaks `select`.
    descriptor_limits: (u64, u64),
    pipe_size: usize,
    /// Set once a bolt that is being debugged has been given the terminal.
    terminal: Option<Terminal>,
}

impl ProcessTable {
    /// Prepares for this many children at once.
    pub fn new(children: usize) -> io::Result<Self> {
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
        let pipe_size =
            (PIPE_BUDGET_BYTES / (2 * children.max(1))).clamp(DEFAULT_PIPE_BYTES, MAX_PIPE_BYTES);
        let guard = Guard::start()?;
        Ok(Self {
            children: BTreeSet::new(),
            guard,
            memory: MemoryWatch::start()?,
            descriptor_limits: (soft, hard),
            pipe_size: 1 << pipe_size.ilog2(),
            terminal: None,
        })
    }

    /// Starts a child in a group of its own, out of reach of the terminal's Ctrl-C.
    pub fn spawn(&mut self, process: &ProcessSpec) -> Result<(Pid, Pipes), SpawnError> {
        if !process.cwd.is_dir() {
            return Err(SpawnError::NoFolder(process.cwd.clone()));
        }
        let program = &process.command[0];
        let arguments = &process.command[1..];
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&process.cwd)
            .env("POLYBOLT_CHILD", "1")
            .envs(&process.env);
        system::confine(&mut command, self.descriptor_limits);
        let refused = |error| SpawnError::Refused(program.clone(), error);
        let pipes = self.open_pipes(&mut command).map_err(refused)?;
        if process.debugged {
            self.prepare_for_debugger(&mut command).map_err(refused)?;
        } else {
            // If the user has exported the variable, C# bolts would wait for a debugger.
            command.process_group(0).env_remove(DEBUG_VARIABLE);
        }
        let pid = Pid::from_raw(self.guard.spawn(&mut command).map_err(refused)?.id() as i32);
        self.children.insert(pid);
        self.memory.watch(pid, process.max_memory);
        Ok((pid, pipes))
    }

    /// Kills a child and its group.
    pub fn kill(&self, pid: Pid) {
        if self.children.contains(&pid) {
            kill_group(pid);
        }
    }

    /// Reaps the next child that has ended, after killing the rest of its group.
    ///
    /// A host that is PID 1 inherits orphans. They are reaped too, but not returned.
    pub fn reap(&mut self) -> io::Result<Option<(Pid, ExitCause)>> {
        while let Some((pid, cause)) =
            system::peek_exit(self.children.iter().copied().chain([self.guard.pid()]))
        {
            self.kill(pid);
            let is_child = self.children.remove(&pid);
            if is_child {
                self.guard.forget(pid);
            }
            let cause = match (self.memory.forget(pid), cause) {
                (Some(held), ExitCause::Signal(_)) => ExitCause::OutOfMemory(held),
                (_, cause) => cause,
            };
            // Its status is known already, and nix reports a real-time signal as an error.
            waitpid(pid, None).ok();
            if is_child {
                return Ok(Some((pid, cause)));
            } else if pid == self.guard.pid() {
                self.guard = Guard::start()?;
                for &child in &self.children {
                    self.guard.watch(child);
                }
            }
        }
        Ok(None)
    }

    fn prepare_for_debugger(&mut self, command: &mut Command) -> io::Result<()> {
        system::detach(command.env(DEBUG_VARIABLE, "1"));
        if self.terminal.is_none() {
            self.terminal = Terminal::open();
        }
        if let Some(terminal) = &self.terminal {
            command.stderr(terminal.duplicate()?);
        }
        Ok(())
    }

    fn open_pipes(&self, command: &mut Command) -> io::Result<Pipes> {
        let (child_in, stdin) = io::pipe()?;
        let (stdout, child_out) = io::pipe()?;
        let (stderr, child_err) = io::pipe()?;
        command.stdin(child_in).stdout(child_out).stderr(child_err);
        let pipes = Pipes {
            stdin: OwnedFd::from(stdin).into(),
            stdout: OwnedFd::from(stdout).into(),
            stderr: OwnedFd::from(stderr).into(),
        };
        if self.pipe_size > DEFAULT_PIPE_BYTES {
            system::enlarge(&pipes.stdin, self.pipe_size);
            system::enlarge(&pipes.stdout, self.pipe_size);
        }
        pipes.stdin.set_nonblocking(true)?;
        pipes.stdout.set_nonblocking(true)?;
        pipes.stderr.set_nonblocking(true)?;
        Ok(pipes)
    }
}

/// The child gets a signal of its own, in case it has left its group. It must not have been reaped.
pub(super) fn kill_group(child: Pid) {
    killpg(child, Signal::SIGKILL).ok();
    kill(child, Signal::SIGKILL).ok();
}

impl Drop for ProcessTable {
    fn drop(&mut self) {
        for &pid in &self.children {
            self.kill(pid);
        }
        for &pid in &self.children {
            self.guard.forget(pid);
            self.memory.forget(pid);
            waitpid(pid, None).ok();
        }
        self.guard.stop();
    }
}
