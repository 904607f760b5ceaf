//! What goes into a step of the engine, and what comes out.

use std::fmt;

use crate::{
    ChildCommand, ChildMessage, ComponentId, ControlCommand, Delivery, JournalCommand,
    JournalEvent, Level, Reply, RequestId, SinkEvent, SinkStep, SourceCommand, SourceEvent, Spill,
    SpillId, TaskId,
};

/// Something that happened outside the engine.
#[derive(Debug)]
pub enum Event {
    /// A task's process said something.
    Child(TaskId, ChildMessage),
    /// A task's process is gone and all its output has been reported. Only then does the engine start another.
    Exited(TaskId, Exit),
    /// News from a source.
    Source(ComponentId, SourceEvent),
    /// News from a sink.
    Sink(ComponentId, SinkEvent),
    /// News from the journal.
    Journal(JournalEvent),
    /// The election has a new result. Where there is an election, the first of these comes before the first step.
    LeaderState(LeaderState),
    /// The user steers the run.
    Control(RequestId, ControlCommand),
    /// What was read from a file of staged tuples, or why that file cannot be used.
    Spilled(SpillId, Result<Vec<u8>, String>),
    /// The user asks the run to end.
    Stop,
}

/// Whether this host has won the election of the active one.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq)]
pub enum LeaderState {
    /// It does not know yet, or no longer.
    #[default]
    Unknown,
    /// Another host is active.
    Standby,
    /// It is active.
    Leader,
}

/// Something for the runtime to do.
#[derive(Debug)]
pub enum Action {
    /// Start a process for the task.
    Start(TaskId),
    /// Write to it.
    Send(TaskId, ChildCommand),
    /// Go on reading its output, or stop. A new process is read.
    SetReading(TaskId, bool),
    /// Close its input once all is written.
    CloseInput(TaskId),
    /// Kill it and its group.
    Kill(TaskId),
    /// Tell a source.
    Source(ComponentId, SourceCommand),
    /// Give tuples to a sink.
    Write(ComponentId, Delivery),
    /// Tell a sink about a batch.
    Transact(ComponentId, SinkStep),
    /// Tell the journal.
    Journal(JournalCommand),
    /// The task's old process is gone, so its replacement process takes the task's own id.
    Promote(TaskId),
    /// Processes that start from now on are to be told that these are the bolt's tasks.
    Renumber(ComponentId, Vec<TaskId>),
    /// Answer a command.
    Reply(RequestId, Reply),
    /// Keep staged tuples on disk.
    Spill(SpillId, Spill),
    /// Tell the user.
    Log(Notice),
    /// The run is over; it failed if there is a reason.
    Finish(Option<String>),
}

/// The end of a process.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Exit {
    /// How it ended.
    pub cause: ExitCause,
    /// Its last lines on standard error.
    pub stderr: String,
    /// A likely cause, if it never answered the handshake.
    pub hint: Option<&'static str>,
}

/// How a process ended.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum ExitCause {
    /// By itself.
    Status(i32),
    /// By the signal of this name.
    Signal(&'static str),
    /// The host killed it for holding this much memory, over this limit.
    OutOfMemory(String),
    /// It broke the protocol in this way.
    Protocol(String),
    /// It could not be started, for this reason.
    Unstartable(String),
}

impl fmt::Display for ExitCause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Status(status) => write!(f, "exited with status {status}"),
            Self::Signal(name) => write!(f, "was killed by {name}"),
            Self::OutOfMemory(held) => write!(f, "was killed because it held {held}"),
            Self::Protocol(why) => write!(f, "broke the protocol: it {why}"),
            Self::Unstartable(why) => write!(f, "could not be started: {why}"),
        }
    }
}

/// A line for the log.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Notice {
    /// How much it matters.
    pub level: Level,
    /// What it is about. Each category of each component has a rate limit of its own.
    pub category: LogCategory,
    /// The component concerned.
    pub component: ComponentId,
    /// The task, if it concerns one.
    pub task: Option<TaskId>,
    /// The message. It may quote a child or a record.
    pub text: String,
}

/// What a [`Notice`] is about.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub enum LogCategory {
    /// What a child logs, or writes to standard error.
    Output,
    /// A protocol violation.
    ProtocolViolation,
    /// A failed tuple or record.
    Failure,
    /// A record given up.
    DeadLetter,
    /// A broker or a disk that is not there for now.
    Outage,
    /// Starts, ends, assignments and stalls.
    Lifecycle,
}
