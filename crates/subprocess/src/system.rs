//! The system calls that have no suitable safe wrapper.
#![allow(unsafe_code)]

use std::io;
use std::os::fd::{AsFd, AsRawFd, BorrowedFd, RawFd};
use std::os::unix::process::CommandExt;
use std::process::Command;

use nix::sys::resource::{Resource, setrlimit};
use nix::sys::signal::{SigHandler, Signal, signal};
use nix::unistd::{Pid, getpid, getppid, setsid};
use polybolt_core::ExitCause;

/// Makes the command's process die with this thread, and inherit only its three pipes.
///
/// `soft` and `hard` become its limits on open descriptors.
pub fn confine(command: &mut Command, (soft, hard): (u64, u64)) {
    let host = getpid();
    let after_fork = move || {
        #[cfg(target_os = "linux")]
        nix::sys::prctl::set_pdeathsig(Signal::SIGKILL)?;
        if getppid() != host {
            return Err(io::ErrorKind::BrokenPipe.into());
        }
        #[cfg(target_os = "linux")]
        close_inherited_on_exec();
        // A script that starts the host in the background has it ignore interrupts, and that is inherited.
        // SAFETY: no handler is installed.
        unsafe { signal(Signal::SIGINT, SigHandler::SigDfl) }?;
        Ok(setrlimit(Resource::RLIMIT_NOFILE, soft, hard)?)
    };
    // SAFETY: the closure only makes system calls; it neither allocates nor locks.
    unsafe { command.pre_exec(after_fork) };
}

/// Gives the command's process a session of its own, and so also a group.
pub fn detach(command: &mut Command) {
    // SAFETY: the closure makes one system call.
    unsafe {
        command.pre_exec(|| {
            setsid()?;
            Ok(())
        })
    };
}

/// Has the command's process write its id plus `mark` to a pipe, before its program runs. Nobody need be reading.
pub fn announce(command: &mut Command, pipe: RawFd, mark: i32) {
    // SAFETY: the closure only makes system calls, installs no handler, and writes from its own stack.
    unsafe {
        command.pre_exec(move || {
            let message = (getpid().as_raw() + mark).to_ne_bytes();
            signal(Signal::SIGPIPE, SigHandler::SigIgn)?;
            libc::write(pipe, message.as_ptr().cast(), message.len());
            signal(Signal::SIGPIPE, SigHandler::SigDfl)?;
            Ok(())
        })
    };
}

/// librdkafka opens some descriptors without close-on-exec.
/// A kernel before 5.11 refuses this call. The child then inherits them, which does no harm.
#[cfg(target_os = "linux")]
fn close_inherited_on_exec() {
    // SAFETY: the call takes three integers and touches no memory.
    unsafe { libc::syscall(libc::SYS_close_range, 3, u32::MAX, libc::CLOSE_RANGE_CLOEXEC) };
}

/// A child that has ended. It is not reaped, so its id, which is also its group's, cannot yet be reused.
///
/// Only this thread's children count: another thread's [one-shot command](crate::OneShot) is its own to reap.
#[cfg(target_os = "linux")]
pub fn peek_exit(_known: impl Iterator<Item = Pid>) -> Option<(Pid, ExitCause)> {
    peek(libc::P_ALL, 0)
}

/// Other systems cannot tell one thread's children from another's, so each known child is asked.
#[cfg(not(target_os = "linux"))]
pub fn peek_exit(mut known: impl Iterator<Item = Pid>) -> Option<(Pid, ExitCause)> {
    known.find_map(|child| Some((child, peek_exit_of(child)?)))
}

/// How one child of this thread has ended, if it has. It is not reaped either.
pub fn peek_exit_of(child: Pid) -> Option<ExitCause> {
    peek(libc::P_PID, child.as_raw().cast_unsigned()).map(|(_, cause)| cause)
}

fn peek(kind: libc::idtype_t, id: libc::id_t) -> Option<(Pid, ExitCause)> {
    let flags = libc::WEXITED | libc::WNOHANG | libc::WNOWAIT;
    #[cfg(target_os = "linux")]
    let flags = flags | libc::__WNOTHREAD;
    // SAFETY: zeroes are a valid `siginfo_t`, `waitid` fills in no more than that, and the fields read are those of SIGCHLD.
    let (pid, code, status) = unsafe {
        let mut info: libc::siginfo_t = std::mem::zeroed();
        libc::waitid(kind, id, &raw mut info, flags);
        (info.si_pid(), info.si_code, info.si_status())
    };
    let cause = match code {
        libc::CLD_EXITED => ExitCause::Status(status),
        _ => {
            ExitCause::Signal(Signal::try_from(status).map_or("a real-time signal", Signal::as_str))
        }
    };
    (pid != 0).then(|| (Pid::from_raw(pid), cause))
}

/// Asks for a larger pipe, which only Linux has. Only speed depends on it.
#[cfg_attr(not(target_os = "linux"), allow(unused_variables))]
pub fn enlarge(pipe: impl AsFd, bytes: usize) {
    #[cfg(target_os = "linux")]
    nix::fcntl::fcntl(pipe, nix::fcntl::FcntlArg::F_SETPIPE_SZ(bytes as i32)).ok();
}

/// Whether everything written to a pipe has been read.
pub fn is_drained(pipe: BorrowedFd<'_>) -> bool {
    let mut waiting: libc::c_int = 0;
    // SAFETY: FIONREAD writes one `int`, and the descriptor is open.
    unsafe { libc::ioctl(pipe.as_raw_fd(), libc::FIONREAD, &raw mut waiting) == 0 && waiting == 0 }
}

/// Whether this process ignores a signal, as `nohup` makes it ignore a hangup.
pub fn is_ignored(signal: libc::c_int) -> bool {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it in.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        libc::sigaction(signal, std::ptr::null(), &raw mut action);
        action.sa_sigaction == libc::SIG_IGN
    }
}
