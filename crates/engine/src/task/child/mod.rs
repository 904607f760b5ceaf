//! The lifecycle of one task's process, bolt or spout: start, timeouts, close, exit and restart.

mod exit;

use std::time::Duration;

use polybolt_core::plan::ProcessSpec;
use polybolt_core::{
    Action, ChildCommand, ChildMessage, ComponentId, Dialect, Level, LogCategory, TaskId,
    TaskSnapshot, TaskState, Time,
};

pub use self::exit::{CrashCause, Death};
use crate::context::{Context, Halt};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum ProcessState {
    /// There is no process, and one starts at this time.
    Down(Time),
    Starting,
    Ready,
    /// Its input is closed.
    Closing,
    /// It was killed, and no process is to follow.
    Dismissed,
    /// There is no process, and none will start.
    Closed,
}

/// Supervises one task's process.
///
/// Its timeouts run on a clock of its own, which stops while the host is not reading its output. So
/// back-pressure never times a process out.
#[derive(Debug)]
pub struct Child {
    pub task: TaskId,
    pub component: ComponentId,
    state: ProcessState,
    pub dialect: Dialect,
    pub was_ever_ready: bool,
    /// It runs beside the task's current process, and has not taken over yet.
    is_replacement: bool,
    /// It gets no more tuples, and closes once it has finished those it has.
    pub is_retiring: bool,
    /// When it last sent a message, or was given something to answer, on its own clock.
    pub last_seen_at: Time,
    timeout: Duration,
    startup_timeout: Duration,
    hold_timeout: Duration,
    /// When it began to start, or to close.
    state_began_at: Time,
    /// No timeout fires before this, because the process asked for more time.
    extended_to: Time,
    /// Why the engine killed it.
    killed: Option<String>,
    /// Its last log line, if that was an error. Storm's clients log their fatal error, and write
    /// nothing to standard error.
    last_error: Option<String>,
    /// When reads were paused, if they are now, and the sum of the earlier pauses.
    reads_paused_since: Option<Time>,
    reads_paused_for: Duration,
    crashes_in_a_row: u32,
    failed_starts: u32,
    restarts: u64,
}

impl Child {
    pub fn new(task: TaskId, component: ComponentId, process: &ProcessSpec) -> Self {
        Self {
            task,
            component,
            state: ProcessState::Down(Time(0)),
            dialect: Dialect::Framed,
            was_ever_ready: false,
            is_replacement: false,
            is_retiring: false,
            last_seen_at: Time(0),
            timeout: process.timeout,
            startup_timeout: process.startup_timeout,
            hold_timeout: process.hold_timeout,
            state_began_at: Time(0),
            extended_to: Time(0),
            killed: None,
            last_error: None,
            reads_paused_since: None,
            reads_paused_for: Duration::ZERO,
            crashes_in_a_row: 0,
            failed_starts: 0,
            restarts: 0,
        }
    }

    /// The id by which the runtime knows its process. A replacement has one of its own.
    pub fn address(&self) -> TaskId {
        if self.is_replacement { self.task.replacement() } else { self.task }
    }

    /// Marks it as a replacement, before its first start. A replacement that fails to start does
    /// not end the run.
    pub fn become_replacement(&mut self) {
        self.is_replacement = true;
        self.was_ever_ready = true;
    }

    /// Closes a replacement that has exited, so that it is not restarted.
    pub fn give_up(&mut self) {
        self.state = ProcessState::Closed;
    }

    /// Makes a replacement the task's own process, once the `old` one is gone.
    pub fn take_over(&mut self, cx: &mut Context, old: Option<&Self>, counts_as_restart: bool) {
        self.is_replacement = false;
        self.restarts += old.map_or(0, |old| old.restarts) + u64::from(counts_as_restart);
        cx.totals[self.component.0].restarts += u64::from(counts_as_restart);
        cx.actions.push(Action::Promote(self.task));
    }

    /// Takes over the history of `old`, which closed when asked. Call it before the first start.
    pub fn inherit(&mut self, old: &Self) {
        self.was_ever_ready = old.was_ever_ready;
        self.restarts = old.restarts;
    }

    /// Whether it can be given work.
    pub fn is_ready(&self) -> bool {
        self.state == ProcessState::Ready && self.killed.is_none()
    }

    pub fn is_closed(&self) -> bool {
        self.state == ProcessState::Closed
    }

    pub fn is_closing_or_closed(&self) -> bool {
        matches!(self.state, ProcessState::Closing | ProcessState::Closed)
    }

    /// Whether back-pressure keeps the host from reading it.
    pub fn reads_are_paused(&self) -> bool {
        self.reads_paused_since.is_some()
    }

    /// The part of a task's snapshot that bolts and spouts share.
    pub fn snapshot(&self) -> TaskSnapshot {
        let state = match self.state {
            ProcessState::Down(_) => TaskState::Down,
            ProcessState::Starting => TaskState::Starting,
            ProcessState::Ready => TaskState::Ready,
            ProcessState::Closing | ProcessState::Dismissed | ProcessState::Closed => {
                TaskState::Closed
            }
        };
        TaskSnapshot {
            task: self.task,
            state,
            restarts: self.restarts,
            executed: 0,
            busy: Duration::ZERO,
            occupied: Duration::ZERO,
            queued: 0,
            held: 0,
            stuck_since: None,
        }
    }

    /// The time on its own clock.
    pub fn clock(&self, cx: &Context) -> Time {
        Time(0) + (self.reads_paused_since.unwrap_or(cx.now) - (Time(0) + self.reads_paused_for))
    }

    /// Takes this span off its own clock, as the host may have left it unread or unfed all that while.
    pub fn excuse(&mut self, span: Duration) {
        if self.reads_paused_since.is_none() {
            self.reads_paused_for += span;
        }
    }

    /// Whether `time` has come on its own clock.
    pub fn clock_reached(&self, cx: &mut Context, time: Time) -> bool {
        self.reads_paused_since.is_none() && cx.due(time + self.reads_paused_for)
    }

    /// Whether a timeout at `time` has expired, allowing for any extension.
    pub fn due(&self, cx: &mut Context, time: Time) -> bool {
        self.clock_reached(cx, time.max(self.extended_to))
    }

    /// Why it should be killed, if it has been silent for its whole `timeout`, after `allowance`.
    pub fn silence(&self, cx: &mut Context, allowance: Duration) -> Option<String> {
        let limit = humantime::format_duration(self.timeout);
        self.due(cx, self.last_seen_at + allowance + self.timeout)
            .then(|| format!("it was silent for {limit} (`timeout`)"))
    }

    /// Whether it is half way to [`silence`](Self::silence).
    pub fn is_half_silent(&self, cx: &mut Context, allowance: Duration) -> bool {
        self.clock_reached(cx, self.last_seen_at + allowance + self.timeout / 2)
    }

    pub fn send(&self, cx: &mut Context, command: ChildCommand) {
        cx.actions.push(Action::Send(self.address(), command));
    }

    pub fn log(&self, cx: &mut Context, level: Level, topic: LogCategory, text: String) {
        cx.log(level, topic, self.component, Some(self.task), text);
    }

    /// Handles the messages that mean the same from bolts and spouts, and returns any other.
    pub fn handle(&mut self, cx: &mut Context, message: ChildMessage) -> Option<ChildMessage> {
        self.last_seen_at = self.clock(cx);
        match message {
            ChildMessage::Handshake(dialect) => self.dialect = dialect,
            ChildMessage::Ready if self.state == ProcessState::Starting => {
                self.state = ProcessState::Ready;
                self.was_ever_ready = true;
            }
            ChildMessage::Extend(span) => {
                self.extended_to = self.extended_to.max(self.last_seen_at + span)
            }
            ChildMessage::Fatal(why) if self.is_replacement => {
                self.kill(cx, format!("it reported a fatal error: {why}"))
            }
            ChildMessage::Fatal(why) => {
                cx.fail_run(Halt::Abort, self.component, &format!("fatal error: {why}"))
            }
            // Storm's own clients report the end of their input as an error.
            ChildMessage::Log(Level::Error, text)
                if self.state == ProcessState::Closing && self.dialect == Dialect::Classic =>
            {
                self.log(cx, Level::Debug, LogCategory::Output, text);
            }
            ChildMessage::Log(level, text) => {
                self.last_error = (level == Level::Error).then(|| text.clone());
                self.log(cx, level, LogCategory::Output, text);
            }
            ChildMessage::ProtocolViolation(text) => {
                self.log(cx, Level::Warn, LogCategory::ProtocolViolation, text)
            }
            ChildMessage::Metric(name, update) => {
                if let Err(text) = cx.reports[self.component.0].add_metric(self.task, &name, update)
                {
                    self.log(cx, Level::Warn, LogCategory::ProtocolViolation, text);
                }
            }
            ChildMessage::Ready => {}
            other => return Some(other),
        }
        None
    }

    /// Resets the restart back-off, because the process has done useful work.
    pub fn succeeded(&mut self) {
        self.crashes_in_a_row = 0;
        self.failed_starts = 0;
        self.last_error = None;
    }

    /// Starts a process when one is due, and ends one that takes too long to start or to close.
    pub fn supervise(&mut self, cx: &mut Context) {
        if let ProcessState::Down(at) = self.state
            && cx.due(at)
        {
            cx.totals[self.component.0].restarts += u64::from(at != Time(0));
            self.restarts += u64::from(at != Time(0));
            cx.actions.push(Action::Start(self.address()));
            self.state = ProcessState::Starting;
            self.state_began_at = self.clock(cx);
        }
        match self.state {
            ProcessState::Starting if self.due(cx, self.state_began_at + self.startup_timeout) => {
                let limit = humantime::format_duration(self.startup_timeout);
                let hint = if self.dialect == Dialect::Classic {
                    ": it never answered a heartbeat"
                } else {
                    ""
                };
                self.kill(cx, format!("it was not ready after {limit} (`startup_timeout`){hint}"));
            }
            ProcessState::Closing if self.due(cx, self.state_began_at + self.hold_timeout) => {
                let limit = humantime::format_duration(self.hold_timeout);
                self.kill(cx, format!("it was still closing after {limit} (`hold_timeout`)"));
            }
            ProcessState::Closing => {
                if let Some(why) = self.silence(cx, Duration::ZERO) {
                    self.kill(cx, why);
                }
            }
            _ => {}
        }
    }

    /// Stops or resumes reading it.
    pub fn set_reading(&mut self, cx: &mut Context, reading: bool) {
        match self.reads_paused_since {
            _ if matches!(self.state, ProcessState::Down(_) | ProcessState::Closed) => return,
            Some(since) if reading => {
                self.reads_paused_since = None;
                self.reads_paused_for += cx.now - since;
            }
            None if !reading => self.reads_paused_since = Some(cx.now),
            _ => return,
        }
        cx.actions.push(Action::SetReading(self.address(), reading));
    }

    pub fn kill(&mut self, cx: &mut Context, why: String) {
        if self.killed.is_none()
            && !matches!(self.state, ProcessState::Down(_) | ProcessState::Closed)
        {
            self.killed = Some(why);
            cx.actions.push(Action::Kill(self.address()));
        }
    }

    /// Kills it for good. Its tuples are not charged.
    pub fn stop(&mut self, cx: &mut Context, why: &str) {
        self.kill(cx, why.to_owned());
        let has_no_process = matches!(self.state, ProcessState::Down(_) | ProcessState::Closed);
        self.state = if has_no_process { ProcessState::Closed } else { ProcessState::Dismissed };
    }

    /// Asks it to finish and exit. No process follows it.
    pub fn close(&mut self, cx: &mut Context) {
        match self.state {
            ProcessState::Down(_) => self.state = ProcessState::Closed,
            ProcessState::Starting => self.stop(cx, "the run ended before it was ready"),
            ProcessState::Ready => {
                cx.actions.push(Action::CloseInput(self.address()));
                self.state = ProcessState::Closing;
                self.last_seen_at = self.clock(cx);
                self.state_began_at = self.last_seen_at;
            }
            ProcessState::Closing | ProcessState::Dismissed | ProcessState::Closed => {}
        }
    }
}
