//! One process of the program under test. Threads serve its pipes, so that nothing it does can block the kit.

use std::ffi::OsString;
use std::io::{self, PipeReader, PipeWriter, Read, Write};
use std::os::fd::AsFd;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command, ExitStatus};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::sync::{Arc, Mutex, PoisonError, Weak};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use nix::sys::signal::{Signal, killpg};
use nix::unistd::Pid;

use super::error::KitError;

const KEPT_STDERR_BYTES: usize = 4096;
const POLL_INTERVAL: Duration = Duration::from_millis(20);

/// The program under test.
pub struct SubjectCommand<'a> {
    /// Never empty.
    pub command: &'a [OsString],
    /// How long it may be silent while an answer is due.
    pub timeout: Duration,
    pub interrupted: Arc<AtomicBool>,
}

/// The result of waiting for output.
pub enum PipeRead {
    Bytes(Vec<u8>),
    Eof,
    Timeout,
}

pub struct SubjectProcess {
    child: Child,
    status: Option<ExitStatus>,
    input: Option<Sender<Vec<u8>>>,
    output: Receiver<Vec<u8>>,
    stderr: Arc<Mutex<Vec<u8>>>,
    stderr_reader: JoinHandle<()>,
    interrupted: Arc<AtomicBool>,
    /// When this is dropped, the writer thread gives up.
    _alive: Arc<()>,
}

impl SubjectProcess {
    pub fn start(
        program: &SubjectCommand<'_>,
        subject: &str,
        byte_by_byte: bool,
    ) -> io::Result<Self> {
        let (stdin, to_child) = io::pipe()?;
        let (from_child, stdout) = io::pipe()?;
        let (errors, stderr) = io::pipe()?;
        let unread = if byte_by_byte { Some(stdin.try_clone()?) } else { None };
        let child = Command::new(&program.command[0])
            .args(&program.command[1..])
            .envs([("POLYBOLT_CHILD", "1"), ("POLYBOLT_SUBJECT", subject)])
            .stdin(stdin)
            .stdout(stdout)
            .stderr(stderr)
            .process_group(0)
            .spawn()?;

        let (input, queued) = mpsc::channel();
        let alive = Arc::new(());
        let owner = Arc::downgrade(&alive);
        thread::spawn(move || write_queued(&queued, to_child, unread, &owner));
        let (chunks, output) = mpsc::sync_channel(16);
        thread::spawn(move || drain(from_child, |bytes| chunks.send(bytes.to_vec()).is_ok()));
        let stderr = Arc::new(Mutex::new(Vec::new()));
        let tail = Arc::clone(&stderr);
        let stderr_reader = thread::spawn(move || drain(errors, |bytes| keep_tail(&tail, bytes)));
        let interrupted = Arc::clone(&program.interrupted);
        Ok(Self {
            child,
            status: None,
            input: Some(input),
            output,
            stderr,
            stderr_reader,
            interrupted,
            _alive: alive,
        })
    }

    pub fn write(&self, bytes: Vec<u8>) {
        // A failed write is ignored: a subject that closed its input fails the case by not answering.
        if let Some(input) = &self.input {
            let _ = input.send(bytes);
        }
    }

    /// Closes its input, after all that was written.
    pub fn close(&mut self) {
        self.input = None;
    }

    pub fn read(&mut self, deadline: Instant) -> Result<PipeRead, KitError> {
        while self.in_time(deadline)? {
            match self.output.recv_timeout(POLL_INTERVAL) {
                Ok(bytes) => return Ok(PipeRead::Bytes(bytes)),
                Err(RecvTimeoutError::Disconnected) => return Ok(PipeRead::Eof),
                Err(RecvTimeoutError::Timeout) => self.reap(),
            }
        }
        Ok(PipeRead::Timeout)
    }

    /// Its exit status, unless it is still running at the deadline.
    pub fn wait(&mut self, deadline: Instant) -> Result<Option<ExitStatus>, KitError> {
        while self.status.is_none() && self.in_time(deadline)? {
            thread::sleep(Duration::from_millis(1));
            self.reap();
        }
        Ok(self.status)
    }

    /// Kills the process, and returns the end of its standard error.
    pub fn kill_and_read_stderr(&mut self) -> String {
        self.kill();
        let deadline = Instant::now() + 10 * POLL_INTERVAL;
        while !self.stderr_reader.is_finished() && Instant::now() < deadline {
            thread::sleep(Duration::from_millis(1));
        }
        String::from_utf8_lossy(&self.stderr.lock().unwrap_or_else(PoisonError::into_inner))
            .into_owned()
    }

    fn in_time(&self, deadline: Instant) -> Result<bool, KitError> {
        if self.interrupted.load(Ordering::Relaxed) {
            return Err(KitError::Interrupted);
        }
        Ok(Instant::now() < deadline)
    }

    /// If the process has exited, records its status and kills its descendants, which may hold its pipes open.
    fn reap(&mut self) {
        if self.status.is_none()
            && let Ok(Some(status)) = self.child.try_wait()
        {
            self.kill_group();
            self.status = Some(status);
        }
    }

    fn kill(&mut self) {
        if self.status.is_none() {
            self.kill_group();
            // It may have left its group.
            let _ = self.child.kill();
            self.status = self.child.wait().ok();
        }
    }

    fn kill_group(&self) {
        // This usually fails, as the group is already empty.
        let _ = killpg(Pid::from_raw(self.child.id().cast_signed()), Signal::SIGKILL);
    }
}

impl Drop for SubjectProcess {
    fn drop(&mut self) {
        self.kill();
    }
}

/// Writes queued bytes to the subject. Given `unread`, the pipe's read end, it writes each byte
/// only after the previous one has been read.
fn write_queued(
    queued: &Receiver<Vec<u8>>,
    mut pipe: PipeWriter,
    unread: Option<PipeReader>,
    owner: &Weak<()>,
) -> io::Result<()> {
    for bytes in queued {
        let Some(unread) = &unread else {
            pipe.write_all(&bytes)?;
            continue;
        };
        for byte in bytes {
            pipe.write_all(&[byte])?;
            while poll(&mut [PollFd::new(unread.as_fd(), PollFlags::POLLIN)], PollTimeout::ZERO)
                != Ok(0)
            {
                if owner.strong_count() == 0 {
                    return Ok(());
                }
                thread::sleep(Duration::from_micros(50));
            }
        }
    }
    Ok(())
}

/// Reads until the end of the pipe, or until `take` returns false.
fn drain(mut pipe: PipeReader, mut take: impl FnMut(&[u8]) -> bool) {
    let mut buffer = vec![0; 1 << 16];
    loop {
        match pipe.read(&mut buffer) {
            Ok(count @ 1..) if take(&buffer[..count]) => {}
            Err(error) if error.kind() == io::ErrorKind::Interrupted => {}
            _ => return,
        }
    }
}

fn keep_tail(tail: &Mutex<Vec<u8>>, bytes: &[u8]) -> bool {
    let mut tail = tail.lock().unwrap_or_else(PoisonError::into_inner);
    tail.extend_from_slice(bytes);
    let excess = tail.len().saturating_sub(KEPT_STDERR_BYTES);
    tail.drain(..excess);
    true
}
