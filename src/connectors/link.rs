//! How a connector's thread hears from the engine, and answers it.
//!
//! A thread sleeps by parking. Whatever has news for it unparks it: a command, a librdkafka queue, a reader.

use std::collections::VecDeque;
use std::ops::Range;
use std::panic::{self, AssertUnwindSafe};
use std::process;
use std::sync::mpsc::{self, Receiver, Sender, TryRecvError};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use super::error::{ConnectorError, Result};
use crate::model::{JournalEvent, Partition, Position, SinkEvent, SourceCommand, SourceEvent};

const OUTAGE_INTERVAL: Duration = Duration::from_secs(1);
/// How often a source says where its partitions end.
pub const ENDS_PERIOD: Duration = Duration::from_secs(1);

/// Locks data that stays whole even if a holder panics.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Starts a thread that nobody joins. A panic there ends the host, which could otherwise take it for the end of the input.
pub fn spawn(name: &str, work: impl FnOnce() + Send + 'static) -> Result<Thread> {
    let work =
        move || panic::catch_unwind(AssertUnwindSafe(work)).unwrap_or_else(|_| process::exit(1));
    let handle = thread::Builder::new().name(name.to_owned()).spawn(work);
    Ok(handle.map_err(ConnectorError::Thread)?.thread().clone())
}

/// The way to a connector's thread. Dropping it lets the thread end.
#[derive(Debug)]
pub struct Mailbox<T> {
    sender: Option<Sender<T>>,
    thread: Thread,
}

impl<T: Send + 'static> Mailbox<T> {
    pub fn spawn(name: &str, work: impl FnOnce(Receiver<T>) + Send + 'static) -> Result<Self> {
        let (sender, receiver) = mpsc::channel();
        Ok(Self { sender: Some(sender), thread: spawn(name, move || work(receiver))? })
    }

    /// A thread that has ended has said why, so a message to it is simply dropped.
    pub fn post(&self, message: T) {
        if self.sender.as_ref().is_some_and(|sender| sender.send(message).is_ok()) {
            self.thread.unpark();
        }
    }
}

impl<T> Drop for Mailbox<T> {
    fn drop(&mut self) {
        self.sender = None;
        self.thread.unpark();
    }
}

/// The two kinds of trouble that sources and sinks report alike.
pub trait Trouble {
    fn outage(why: String) -> Self;
    fn failed(why: String) -> Self;
}

impl Trouble for SourceEvent {
    fn outage(why: String) -> Self {
        Self::Outage(why)
    }

    fn failed(why: String) -> Self {
        Self::Failed(why)
    }
}

impl Trouble for SinkEvent {
    fn outage(why: String) -> Self {
        Self::Outage(why)
    }

    fn failed(why: String) -> Self {
        Self::Failed(why)
    }
}

impl Trouble for JournalEvent {
    fn outage(why: String) -> Self {
        Self::Outage(why)
    }

    fn failed(why: String) -> Self {
        Self::Failed(why)
    }
}

/// The way to the engine.
pub struct Events<E> {
    /// The component's name, for the log.
    pub name: String,
    deliver: Box<dyn Fn(E) + Send + Sync>,
    outage_told: Mutex<Option<Instant>>,
}

impl<E: Trouble> Events<E> {
    pub fn new(name: &str, deliver: impl Fn(E) + Send + Sync + 'static) -> Arc<Self> {
        let deliver = Box::new(deliver);
        Arc::new(Self { name: name.to_owned(), deliver, outage_told: Mutex::default() })
    }

    pub fn send(&self, event: E) {
        (self.deliver)(event);
    }

    pub fn fail(&self, error: &ConnectorError) {
        self.send(E::failed(error.to_string()));
    }

    /// Reports an outage, unless one was reported just now.
    pub fn outage(&self, error: &ConnectorError) {
        let mut told = lock(&self.outage_told);
        if told.is_none_or(|at| at.elapsed() >= OUTAGE_INTERVAL) {
            *told = Some(Instant::now());
            self.send(E::outage(error.to_string()));
        }
    }

    /// Logs the end of an outage, if one was reported.
    pub fn recovered(&self) {
        if lock(&self.outage_told).take().is_some() {
            tracing::info!("{}: the outage is over", self.name);
        }
    }
}

/// What a source is to be under `exactly_once`.
pub enum Role {
    Lead(Vec<(Partition, Range<i64>)>),
    StandBy,
}

/// What the engine has told a source, and the source has not yet acted on.
pub struct Orders {
    inbox: Receiver<SourceCommand>,
    pub credit: usize,
    /// Finished positions, oldest first.
    pub finished: Vec<Position>,
    /// Oldest first. Each is answered.
    pub roles: VecDeque<Role>,
    pub released: bool,
    pub closing: bool,
}

impl Orders {
    pub fn new(inbox: Receiver<SourceCommand>) -> Self {
        Self {
            inbox,
            credit: 0,
            finished: Vec::new(),
            roles: VecDeque::new(),
            released: false,
            closing: false,
        }
    }

    /// Takes in every waiting command. Returns whether the source is to go on.
    pub fn refresh(&mut self) -> bool {
        loop {
            match self.inbox.try_recv() {
                Ok(SourceCommand::Credit(more)) => self.credit = self.credit.saturating_add(more),
                Ok(SourceCommand::Commit(positions)) => self.finished.extend(positions),
                Ok(SourceCommand::Release(positions)) => {
                    self.finished.extend(positions);
                    self.released = true;
                }
                Ok(SourceCommand::Close(positions)) => {
                    self.finished.extend(positions);
                    self.closing = true;
                }
                Ok(SourceCommand::Lead(ranges)) => self.roles.push_back(Role::Lead(ranges)),
                Ok(SourceCommand::StandBy) => self.roles.push_back(Role::StandBy),
                Err(TryRecvError::Empty) => return !self.closing,
                Err(TryRecvError::Disconnected) => {
                    self.closing = true;
                    return false;
                }
            }
        }
    }

    pub fn await_close(&mut self) {
        while self.refresh() {
            thread::park();
        }
    }
}
