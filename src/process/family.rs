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

use super::terminal::Terminal;

/// Larger pipes mean fewer context switches, but Linux allows a user 64 MiB for all of them.
const PIPE_BUDGET: usize = 16 << 20;
const LARGEST_PIPE: usize = 1 << 20;
const DEFAULT_PIPE: usize = 64 << 10;
const DEBUG_VARIABLE: &str = "POLYBOLT_DEBUG";

/// Why a child could not be started.
#[derive(Debug, thiserror::Error)]
pub enum SpawnError {
    /// Its working folder is not there.
    #[error("its folder {} does not exist", .0.display())]
    NoFolder(PathBuf),
    /// The system refused.
    #[error("cannot run `{0}`: {1}")]
    Refused(String, #[source] io::Error),
}

/// The host's ends of a child's pipes; none of them blocks.
#[derive(Debug)]
#[allow(missing_docs)]
pub struct Pipes {
    pub stdin: Sender,
    pub stdout: Receiver,
    pub stderr: Receiver,
}

/// The host's tasks. It must stay on the main thread, which lives as long as the host and inherits its orphans; dropping it kills them.
#[derive(Debug)]
pub struct Family {
    members: BTreeSet<Pid>,
    guard: Guard,
    /// As the host found them: programs that use `select` break under the raised one.
    descriptor_limits: (u64, u64),
    pipe_size: usize,
    /// Set once it has been lent.
    terminal: Option<Terminal>,
}

impl Family {
    /// Prepares for this many children at once.
    pub fn new(children: usize) -> io::Result<Self> {
        let (soft, hard) = getrlimit(Resource::RLIMIT_NOFILE)?;
        setrlimit(Resource::RLIMIT_NOFILE, hard, hard)?;
        let pipe_size = (PIPE_BUDGET / (2 * children.max(1))).clamp(DEFAULT_PIPE, LARGEST_PIPE);
        let guard = Guard::start()?;
        Ok(Self {
            members: BTreeSet::new(),
            guard,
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
        let (program, arguments) = (&process.command[0], &process.command[1..]);
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&process.cwd)
            .env("POLYBOLT_CHILD", "1")
            .envs(&process.env);
        system::confine(&mut command, self.descriptor_limits);
        let refused = |error| SpawnError::Refused(program.clone(), error);
        let pipes = self.connect(&mut command).map_err(refused)?;
        if process.debugged {
            self.ready_for_debugger(&mut command).map_err(refused)?;
        } else {
            // One that the user has exported would have C# bolts wait for a debugger.
            command.process_group(0).env_remove(DEBUG_VARIABLE);
        }
        let pid = Pid::from_raw(self.guard.spawn(&mut command).map_err(refused)?.id() as i32);
        self.members.insert(pid);
        Ok((pid, pipes))
    }

    /// Kills a child and its group. The child is named apart in case it has left the group.
    pub fn kill(&self, pid: Pid) {
        if self.members.contains(&pid) {
            killpg(pid, Signal::SIGKILL).ok();
            kill(pid, Signal::SIGKILL).ok();
        }
    }

    /// The next child that has ended, once the rest of its group is killed. Orphans, which come to PID 1, are reaped on the way.
    pub fn reap(&mut self) -> io::Result<Option<(Pid, ExitCause)>> {
        while let Some((pid, cause)) =
            system::peek_exit(self.members.iter().copied().chain([self.guard.pid()]))
        {
            self.kill(pid);
            let member = self.members.remove(&pid);
            if member {
                self.guard.forget(pid);
            }
            // Its status is known already, and nix reports a real-time signal as an error.
            waitpid(pid, None).ok();
            if member {
                return Ok(Some((pid, cause)));
            } else if pid == self.guard.pid() {
                self.guard = Guard::start()?;
                self.members.iter().for_each(|&member| self.guard.watch(member));
            }
        }
        Ok(None)
    }

    fn ready_for_debugger(&mut self, command: &mut Command) -> io::Result<()> {
        system::detach(command.env(DEBUG_VARIABLE, "1"));
        self.terminal = self.terminal.take().or_else(Terminal::open);
        if let Some(terminal) = &self.terminal {
            command.stderr(terminal.lend()?);
        }
        Ok(())
    }

    fn connect(&self, command: &mut Command) -> io::Result<Pipes> {
        let ((child_in, stdin), (stdout, child_out), (stderr, child_err)) =
            (io::pipe()?, io::pipe()?, io::pipe()?);
        command.stdin(child_in).stdout(child_out).stderr(child_err);
        let pipes = Pipes {
            stdin: OwnedFd::from(stdin).into(),
            stdout: OwnedFd::from(stdout).into(),
            stderr: OwnedFd::from(stderr).into(),
        };
        if self.pipe_size > DEFAULT_PIPE {
            system::enlarge(&pipes.stdin, self.pipe_size);
            system::enlarge(&pipes.stdout, self.pipe_size);
        }
        pipes.stdin.set_nonblocking(true)?;
        pipes.stdout.set_nonblocking(true)?;
        pipes.stderr.set_nonblocking(true)?;
        Ok(pipes)
    }
}

impl Drop for Family {
    fn drop(&mut self) {
        self.members.iter().for_each(|&pid| self.kill(pid));
        for &pid in &self.members {
            self.guard.forget(pid);
            waitpid(pid, None).ok();
        }
        self.guard.dismiss();
    }
}
