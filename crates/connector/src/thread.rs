//! A connector's threads.
//!
//! A thread sleeps by parking. Whatever has work for it unparks it: a command, a librdkafka queue or a reader.

use std::io;
use std::panic::{self, AssertUnwindSafe};
use std::process;
use std::sync::mpsc::{self, Receiver, Sender};
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};

/// The system would not start a thread.
#[derive(Debug, thiserror::Error)]
#[error("cannot start a thread: {0}")]
pub struct ThreadError(#[source] io::Error);

/// Locks a mutex and ignores poisoning. Use it only for data that stays consistent if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a thread that nobody joins. A panic there ends the host.
///
/// Otherwise the host could take the thread's silence for the end of its input.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Thread, ThreadError> {
    let work = move || {
        if panic::catch_unwind(AssertUnwindSafe(work)).is_err() {
            process::exit(1);
        }
    };
    let handle = thread::Builder::new().name(name.to_owned()).spawn(work);
    Ok(handle.map_err(ThreadError)?.thread().clone())
}

/// A thread that takes messages. Dropping it lets the thread end.
#[derive(Debug)]
pub struct Worker<T> {
    sender: Option<Sender<T>>,
    thread: Thread,
}

impl<T: Send + 'static> Worker<T> {
    /// Starts the thread.
    pub fn spawn(
        name: &str,
        work: impl FnOnce(Receiver<T>) + Send + 'static,
    ) -> Result<Self, ThreadError> {
        let (sender, receiver) = mpsc::channel();
        Ok(Self { sender: Some(sender), thread: spawn(name, move || work(receiver))? })
    }

    /// Sends a message and wakes the thread. If the thread has ended, the message is dropped.
    pub fn post(&self, message: T) {
        if let Some(sender) = &self.sender
            && sender.send(message).is_ok()
        {
            self.thread.unpark();
        }
    }
}

impl<T> Drop for Worker<T> {
    fn drop(&mut self) {
        self.sender = None;
        self.thread.unpark();
    }
}

#[cfg(test)]
mod tests {
    use std::env;
    use std::time::Duration;

    use super::*;

    const IS_HOST: &str = "POLYBOLT_TEST_IS_HOST";

    /// It runs itself again, as the process that is to end.
    #[test]
    fn a_panic_on_a_connector_s_thread_ends_the_process() {
        if env::var_os(IS_HOST).is_some() {
            spawn("faulty", || panic!("planted")).unwrap();
            return thread::sleep(Duration::from_secs(20));
        }
        let mut host = process::Command::new(env::current_exe().unwrap());
        host.args([thread::current().name().unwrap(), "--exact", "--nocapture"]).env(IS_HOST, "");

        let ended = host.output().unwrap();

        assert_eq!(ended.status.code(), Some(1));
        assert!(String::from_utf8_lossy(&ended.stderr).contains("planted"));
    }
}
